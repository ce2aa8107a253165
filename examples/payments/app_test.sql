-- Three declines within a minute are reported, once that minute is over. Two are not.
INSERT INTO Payments VALUES
  ('2026-03-01 09:00:05', 'card-1', 'Book Nook', 10.00, FALSE),
  ('2026-03-01 09:00:10', 'card-2', 'Book Nook', 99.00, FALSE),
  ('2026-03-01 09:00:20', 'card-1', 'Book Nook', 20.00, FALSE),
  ('2026-03-01 09:00:30', 'card-2', 'Book Nook', 99.00, FALSE),
  ('2026-03-01 09:00:40', 'card-1', 'Book Nook', 12.50, FALSE);
EXPECT OutputStream EMPTY;

INSERT INTO Payments VALUES ('2026-03-01 09:01:05', 'card-2', 'Book Nook', 99.00, FALSE);
EXPECT OutputStream VALUES ('2026-03-01 09:00:00', 'card-1', 3, 42.50);

END INPUT;
EXPECT OutputStream EMPTY;
