REPLAY Payments FROM 'payments.jsonl';
EXPECT OutputStream FILE 'declines.jsonl';
