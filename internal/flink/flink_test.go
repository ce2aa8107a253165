package flink_test

import (
	"errors"
	"flag"
	"strings"
	"testing"

	"github.com/eventflux-go/eventflux/internal/diag"
	"github.com/eventflux-go/eventflux/internal/flink"
)

var update = flag.Bool("update", false, "rewrite the expected script")

const kafkaSource = `CREATE STREAM k (id INT, ts TIMESTAMP, WATERMARK FOR ts AS ts)
	WITH (type = source, extension = kafka, format = json, kafka.brokers = '127.0.0.1:9092', kafka.topic = 't'`

func TestRefusals(t *testing.T) {
	t.Chdir(t.TempDir())
	writeEvents(t, 1)
	write(t, "array.json", `[{"id":1}]`)
	write(t, "cr.json", "{\"id\":1}\r{\"id\":2}\r")
	recognize := func(pattern string) string {
		return "SELECT * FROM Trades MATCH_RECOGNIZE (ORDER BY ts MEASURES a.id AS id PATTERN (" + pattern + ") DEFINE a AS qty > 0)"
	}
	for _, test := range [][2]string{
		{"SELECT crc32(who) FROM Trades", "nothing that means the same as crc32(STRING)"},
		{"SELECT mode(qty) FROM Trades", "no aggregate that gives the same answer as mode"},
		{"SELECT corr(id, qty) FROM Trades", "the same answer as corr"},
		{"CREATE TABLE t (id INT); CREATE STREAM s (id INT); INSERT INTO s VALUES (1); INSERT INTO t VALUES (1)", "tables first"},
		{"SELECT ARRAY[qty] = ARRAY[1] FROM Trades", "the same as =(ARRAY<BIGINT>, ARRAY<BIGINT>)"},
		{"SELECT DISTINCT ARRAY[qty] FROM Trades", "not put in order or told apart"},
		{"SELECT ARRAY[ts] FROM Trades", "ARRAY<TIMESTAMP(3)> is not translated"},
		{"SELECT lead(x) OVER (ORDER BY ts) FROM (SELECT ts, random() AS x FROM Trades)", "computes its input twice"},
		{"SELECT lag(t.id) OVER (ORDER BY t.ts) FROM Trades t LEFT JOIN Quotes u ON u.ts BETWEEN t.ts AND t.ts", "the same time"},
		{"SELECT count(*) FROM k WINDOW session(1 MINUTE);" + strings.Replace(kafkaSource, "TIMESTAMP", "TIMESTAMP(3)", 1) + ")", "a millisecond"},
		{"SELECT who LIKE item FROM Trades", "must be a constant"},
		{"SELECT regexp_replace(who, 'a*', 'b') FROM Trades", "a match can be empty"},
		{"SELECT ts AT TIME ZONE 'Europe/Paris' FROM Trades", "a repeated hour"},
		{"SELECT who, sum(qty) FROM Trades WINDOW lengthBatch(3) GROUP BY who", "lengthBatch only for each group"},
		{"SELECT sum(qty) FROM Trades WINDOW timeBatch(1 MINUTE)", "timeBatch"},
		{"SELECT t.id FROM Trades t WINDOW time(1 MINUTE) JOIN Quotes u JOIN Quotes v", "nothing that means the same as 'join"},
		{"SELECT count(*) FROM Trades t WINDOW lengthBatch(3) JOIN Quotes u JOIN Quotes v", "at each close of the join"},
		{"SELECT who, sum(qty) FROM Trades WINDOW length(3) GROUP BY who", "PARTITION WITH"},
		{"SELECT max(qty) FROM Trades WINDOW time(1 MINUTE)", "only count, sum and avg"},
		{"SELECT count(*) FROM Trades WINDOW tumbling(1 DAY, 'Europe/Paris')", "time zone"},
		{"SELECT count(*) FROM Trades WINDOW sliding(5 SECONDS, 2 SECONDS)", "whole number of its slides"},
		{"SELECT sum(id) FROM (SELECT id FROM Trades UNION ALL SELECT id FROM Quotes)", "order of arrival"},
		{"SELECT t.id FROM Trades t ASOF JOIN Quotes u ON t.item = u.item AND t.ts > u.ts", "just before"},
		{"SELECT * FROM v UNION ALL SELECT * FROM v; CREATE VIEW v AS SELECT uuid() AS u FROM Trades", "random values"},
		{recognize("a b+"), "end in a greedy repeat"},
		{recognize("a b? c"), "? or {n,m}"},
		{recognize("a b+? c+ d"), "one such repeat follows another"},
		{recognize("a+? b c*? d"), "one such repeat follows another"},
		{recognize("a (b | c)"), "no alternatives"},
		{strings.Replace(recognize("a b"), "BY ts", "BY ts, qty", 1), "further keys in the ORDER BY"},
		{"SELECT b.id FROM SEQUENCE (a=Trades{3,20} -> b=Trades[qty > 0])", "one at a time"},
		{"SELECT a.id FROM PATTERN (a=Trades -> b=Trades)", "use EVERY"},
		{"SELECT a.id FROM PATTERN (EVERY (a=Trades -> b=Trades[qty > a.qty]))", "add WITHIN"},
		{"SELECT lag(id) OVER (ORDER BY ts) FROM k;" + kafkaSource + ")", "TIMESTAMP(3)"},
		{"SELECT id FROM k;" + strings.ReplaceAll(kafkaSource, "\n", "") + ", error.strategy = keep)", "no error strategy 'keep'"},
		{"SELECT id FROM k;" + strings.ReplaceAll(kafkaSource, "\n", "") + ", json.lossless = true)", "the same as 'json.lossless'"},
		{"CREATE STREAM s (id INT) WITH (type = source, extension = stdin, format = json); SELECT id FROM s", "source 'stdin'"},
		{"CREATE STREAM s (id INT) WITH (type = source, extension = file, format = json, file.path = 'array.json')", "one object a line"},
		{"CREATE STREAM s (id INT) WITH (type = source, extension = file, format = json, file.path = 'cr.json')", "LF or CRLF"},
	} {
		_, err := flink.Compile(compiled(t, test[0]+";"+streams, nil).App)
		problems, ok := errors.AsType[*diag.List](err)
		if !ok || len(problems.Problems) != 1 || !strings.HasPrefix(err.Error(), "app.sql:1:") ||
			!strings.Contains(problems.Problems[0].Message, test[1]) {
			t.Errorf("%s\ngot %v, want %q", test[0], err, test[1])
		}
	}
}

func TestSettingsOfTheLocalEngineAreRefused(t *testing.T) {
	for key, value := range map[string]string{"workers": "2", "error.strategy": "drop", "clock": "virtual"} {
		if _, err := flink.Compile(compiled(t, "SELECT 1", map[string]string{key: value}).App); !errors.As(err, new(*diag.List)) {
			t.Errorf("%s: %v", key, err)
		}
	}
}

// TestConnectors pins the definitions that no cluster here can run.
func TestConnectors(t *testing.T) {
	const name = "testdata/connectors"
	a := compiled(t, read(t, name+".sql"), nil)
	shown, err := flink.Explain(a.App)
	if must(t, err); *update {
		write(t, name+".flink.sql", shown)
	}
	if shown != read(t, name+".flink.sql") {
		t.Errorf("the script has changed; -update rewrites %s:\n%s", name+".flink.sql", shown)
	}
	script, err := flink.Compile(a.App)
	must(t, err)
	for _, secret := range []string{`password="it''s \"hush\"";`, `'password' = 'hush''hush'`} {
		if !strings.Contains(script.String(), secret) || strings.Contains(shown, "hush") {
			t.Errorf("%s should be in the script, and not in what is shown", secret)
		}
	}
}
