package pgwire_test

import (
	"bytes"
	"fmt"
	"math/big"
	"strings"
	"testing"
	"testing/iotest"
	"time"

	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/pgtype"
	"pgregory.net/rapid"
)

const thingAsText = `t|-9007199254740993|1.5|-2.25|-12345678901234567890.00120|it's a "tab"` + "\t" + `\ é` + "\n" + `|\x00ff5c|{"a":[1,2]}|1969-07-20|` +
	`23:40:01.250|1999-12-31 23:59:59.123|2026-03-01 10:00:00.000001+00|1 day 02:00:00|1 year 2 mons|` +
	`{"a b",NULL,"","null","q\"\\"}|{1,-2}|{"k":1}|{"x":1,"y":2}`

func thing(id int) []any {
	price, _ := new(big.Int).SetString("-123456789012345678900012", 10)
	return []any{
		id, true, int64(-9007199254740993), float32(1.5), -2.25, pgtype.Numeric{Int: price, Exp: -4, Valid: true}, "it's a \"tab\"\t\\ é\n",
		[]byte{0, 255, '\\'}, `{"a":[1,2]}`, time.Date(1969, 7, 20, 0, 0, 0, 0, time.UTC), pgtype.Time{Microseconds: 85201250000, Valid: true},
		time.Date(1999, 12, 31, 23, 59, 59, 123456000, time.UTC), time.Date(2026, 3, 1, 11, 0, 0, 1000, time.FixedZone("", 3600)),
		26 * time.Hour, pgtype.Interval{Months: 14, Valid: true}, []*string{new("a b"), nil, new(""), new("null"), new(`q"\`)}, []int64{1, -2},
		`{"k":1}`, `{"x":1,"y":2}`,
	}
}

var thingColumns = strings.Fields("id ok big f d price s raw doc day at ts tz took term tags counts scores place")

func TestEveryTypeBothWays(t *testing.T) {
	t.Parallel()
	c := serve(t).connect("")
	const insert = "INSERT INTO Things VALUES ($1, $2, $3, $4, $5, $6, $7, $8, $9, $10, $11, $12, $13, $14, $15, $16, $17, $18, $19)"
	c.want(insert, "", thing(1)...)
	_, err := c.CopyFrom(c.patience(), pgx.Identifier{"public", "things"}, thingColumns, pgx.CopyFromRows([][]any{thing(2)}))
	check(t, err)

	// What was read as text, and as binary, is sent back in that form.
	for format := range int16(2) {
		result := c.PgConn().ExecParams(c.patience(), "SELECT id + 2 + $1, * EXCEPT (id) FROM Things WHERE id = 1",
			[][]byte{{'0' + byte(format)}}, nil, nil, []int16{format}).Read()
		check(t, result.Err)
		check(t, c.PgConn().ExecParams(c.patience(), insert, result.Rows[0], nil, []int16{format}, nil).Read().Err)
	}
	for i, options := range []string{"", "(FORMAT csv, HEADER)", "BINARY", "WITH CSV DELIMITER ';' QUOTE '''' NULL 'none'"} {
		var data bytes.Buffer
		_, err := c.PgConn().CopyTo(c.patience(), &data, fmt.Sprintf("COPY (SELECT %d, * EXCEPT (id) FROM Things WHERE id = 1) TO STDOUT %s", 5+i, options))
		check(t, err)
		_, err = c.PgConn().CopyFrom(c.patience(), iotest.OneByteReader(&data), "COPY Things FROM STDIN "+options)
		check(t, err)
	}
	for id := 1; id <= 8; id++ {
		c.want("SELECT * FROM Things WHERE id = $1", fmt.Sprint(id, "|", thingAsText), id)
	}

	rows, _ := c.Query(c.patience(), "SELECT ok, big, f, price::DOUBLE, raw, doc, day, ts, tz, took, tags, scores FROM Things WHERE id = 1")
	values, err := pgx.CollectOneRow(rows, func(row pgx.CollectableRow) ([]any, error) { return row.Values() })
	check(t, err)
	values[8] = values[8].(time.Time).UTC()
	same(t, fmt.Sprint(values), `[true -9007199254740993 1.5 -1.2345678901234567e+19 [0 255 92] map[a:[1 2]] 1969-07-20 00:00:00 +0000 UTC `+
		`1999-12-31 23:59:59.123 +0000 UTC 2026-03-01 10:00:00.000001 +0000 UTC {7200000000 1 0 true} [a b <nil>  null q"\] map[k:1]]`)

	c.want(insert, "", append([]any{9}, make([]any, len(thingColumns)-1)...)...)
	c.want("SELECT * FROM Things WHERE id = 9", "9"+strings.Repeat("|NULL", len(thingColumns)-1))
	c.want("SELECT count(*) FROM Things WHERE ts < $1 AND price > $2", "8",
		time.Date(1999, 12, 31, 23, 59, 59, 123001000, time.UTC), "-12345678901234567890.001201")
	c.want("INSERT INTO Things (id, ts) VALUES (0, $1)", "22003...", pgtype.Timestamp{InfinityModifier: pgtype.Infinity, Valid: true})
}

func TestDecimalsAgreeWithPgx(t *testing.T) {
	t.Parallel()
	c := serve(t).connect("")
	rapid.Check(t, func(t *rapid.T) {
		written := rapid.StringMatching(`-?(0|[1-9][0-9]{0,18})(\.[0-9]{1,18})?`).Draw(t, "number")
		var sent, got pgtype.Numeric
		if err := sent.Scan(written); err != nil || sent.Int.Sign() == 0 {
			t.Skip()
		}
		var text string
		err := c.QueryRow(t.Context(), "SELECT $1::DECIMAL(38,18), ($1::DECIMAL(38,18))::STRING", sent).Scan(&got, &text)
		value, _ := got.Value()
		want, _ := new(big.Rat).SetString(written)
		if err != nil || text != want.FloatString(18) || value != text {
			t.Fatalf("got %v and %s, %v", value, text, err)
		}
	})
}

func TestEachWayToQuery(t *testing.T) {
	t.Parallel()
	s := serve(t)
	for i, mode := range []string{"cache_statement", "cache_describe", "describe_exec", "exec", "simple_protocol"} {
		c := s.connect("default_query_exec_mode=" + mode)
		check(t, c.Ping(c.patience()))
		c.want("INSERT INTO Orders VALUES ($1, $2)", "", "o'"+mode, 5)
		c.want("SELECT total + $2 FROM Totals WHERE customer = $1 LIMIT $3", "7", "o'"+mode, 2, 1)
		c.want("INSERT INTO Things (id, raw, tz, ok, d) VALUES ($1, $2, $3, $4, $5)", "", i, []byte{0, 1}, time.Unix(1, 0), true, 1.5)
		c.want("SELECT raw, tz, ok, d FROM Things WHERE id = $1", `\x0001|1970-01-01 00:00:01+00|t|1.5`, i)
		c.want("SELECT 'é', nope FROM Totals", "42703 at 13: there is no column 'nope'")
	}
}

func TestCommands(t *testing.T) {
	t.Parallel()
	c := serve(t).connect("application_name=till")
	for _, step := range [][2]string{
		{"SHOW application_name", "till"}, {"SET application_name TO 'it''s'", ""}, {"show Application_Name", "it's"},
		{"SET extra_float_digits = 3", ""}, {"SET TIME ZONE 'UTC'", ""}, {"SET TIME ZONE 'Asia/Tokyo'", "22023..."}, {"SET nope = 1", "42704..."},
		{"SHOW transaction isolation level", "read committed"}, {"SHOW VIEWS", "Totals"}, {"select current_schema()", "public"},
		{"SELECT pg_catalog.version()", "PostgreSQL 15..."}, {"BEGIN ISOLATION LEVEL SERIALIZABLE", "0A000..."},
		{"BEGIN READ ONLY", ""}, {"INSERT INTO Orders VALUES ('a', 1)", "25006..."}, {"ROLLBACK", ""},
		{"START TRANSACTION", ""}, {"INSERT INTO Orders VALUES ('a', 1)", ""}, {"COMMIT", ""},
		{"BEGIN", ""}, {"INSERT INTO Orders VALUES ('a', 1)", ""}, {"ROLLBACK", "0A000 at 0: the transaction has ended, but its changes stay..."},
		{"SELECT * FROM Orders", "42809 at 15: 'Orders' is a stream, which keeps no rows"},
		{"CREATE VIEW v AS SELECT 1 + total FROM Totals", ""}, {"SELECT * FROM v", "3"},
		{"DROP VIEW v", ""}, {"CREATE VIEW v AS SELECT customer FROM Totals", ""},
		{"SELECT * FROM v", "0A000 at 0: cached plan must not change result type"}, {"SELECT * FROM v", "a"},
		{"SET statement_timeout = '20ms'", ""}, {"SUBSCRIBE Orders", "57014..."}, {"RESET ALL", ""}, {"SHOW statement_timeout", "0"},
	} {
		c.want(step[0], step[1])
	}
}

func TestWhatIsAnsweredIsDurable(t *testing.T) {
	t.Parallel()
	c := serve(t, "checkpoint-interval", "1h").connect("")
	afterPowerCut := func(want string) { serveFrom(t, c.disk.Crash(1)).connect("").want("SELECT total FROM Totals", want) }
	c.want("INSERT INTO Orders VALUES ('a', 1)", "")
	afterPowerCut("1")
	var batch pgx.Batch
	for range 500 {
		batch.Queue("INSERT INTO Orders VALUES ($1, $2)", "a", 2)
	}
	check(t, c.SendBatch(c.patience(), &batch).Close())
	afterPowerCut("1001")
	_, err := c.CopyFrom(c.patience(), pgx.Identifier{"Orders"}, []string{"amount", "customer"},
		pgx.CopyFromSlice(100_000, func(int) ([]any, error) { return []any{1, "a"}, nil }))
	check(t, err)
	c.want("CREATE STREAM Later (n INT)", "")
	afterPowerCut("101001")
}

func (c client) copy(statement, data string) string {
	tag, err := c.PgConn().CopyFrom(c.patience(), strings.NewReader(data), statement)
	if err != nil {
		return describe(err)
	}
	return tag.String()
}

func TestCopy(t *testing.T) {
	t.Parallel()
	c := serve(t).connect("")
	for _, step := range [][3]string{
		{"", "1\ta\\tb\\\\\\101\\x42\r\n2\t\\N\n3\t\n\\.\n", "COPY 3"},
		{"(FORMAT csv, HEADER true)", "\uFEFFn,note\r\n4,\"x\r\n,y\"\r\n,\r\n\r\n5,\"\"", "COPY 3"},
		{"CSV", "", "COPY 0"},
		{"", "6\tkept?\nseven\tx\n", `22P02 at 0: row 2: column 'n': "seven" is not a valid INT`},
		{"", "6\n", "22P04 at 0: row 1: it has 1 fields, and there are 2 columns"},
		{"", "6\t\xff\n", "22P02..."},
		{"CSV", "6,a\n7,b,c\n", "22P04 at 0: row 2..."},
		{"CSV", "6,\"a\n", "22P04 at 0: row 1..."},
		{"BINARY", "6,a\n", "22P04..."},
		{"(FREEZE)", "", "0A000 at 24: the option FREEZE is not supported with FORMAT text"},
	} {
		same(t, c.copy("COPY Notes FROM STDIN "+step[0], step[1]), step[2])
	}
	same(t, c.copy("COPY Notes (note) FROM STDIN CSV", "p\n\n \nq\n"), "COPY 4")
	c.want("SELECT * FROM Notes", "1|a\tb\\AB; 2|NULL; 3|; 4|x\r\n,y; NULL|NULL; 5|; NULL|p; NULL|NULL; NULL| ; NULL|q")
	same(t, c.copy("COPY Orders FROM STDIN CSV", "a,1\n,2\n"), "23502 at 0: row 2: column 'customer': it cannot be NULL")
	same(t, c.copy("COPY Orders (amount) FROM STDIN", "1\n"), "23502...")
	same(t, c.copy("COPY Totals FROM STDIN", ""), "42809...")

	// One of any length is all or nothing.
	long := strings.Repeat(strings.Repeat("a", 97)+",1\n", 100_000)
	same(t, c.copy("COPY Orders FROM STDIN CSV", long+"a,x\n"), "22P02 at 0: row 100001...")
	same(t, c.copy("COPY Orders FROM STDIN CSV", long), "COPY 100000")
	c.want("SELECT total FROM Totals", "100000")

	// One that asks not to be says how far it came.
	_, taken, _ := strings.Cut(c.copy("COPY Orders FROM STDIN (FORMAT csv, ATOMIC false)", long+"a,x\n"), "; the first ")
	same(t, taken, c.sql("SELECT total - 100000 FROM Totals")+" rows were taken")
}

func TestCopyGivesBackAnyText(t *testing.T) {
	t.Parallel()
	c, round := serve(t).connect(""), 0
	rapid.Check(t, func(t *rapid.T) {
		notes := rapid.SliceOfN(rapid.Ptr(rapid.StringOfN(rapid.RuneFrom([]rune("a \t\r\n\\.N,\"é")), 0, 5, -1), true), 1, 6).Draw(t, "notes")
		options := rapid.SampledFrom([]string{"", "CSV", "BINARY", "DELIMITER ','"}).Draw(t, "options")
		round += 2
		var data bytes.Buffer
		_, err := c.PgConn().CopyTo(t.Context(), &data, fmt.Sprintf("COPY (SELECT %d, * FROM (VALUES %s)) TO STDOUT %s", round, asValues(notes), options))
		if got := c.copy("COPY Notes FROM STDIN "+options, data.String()); err != nil || got != fmt.Sprint("COPY ", len(notes)) {
			t.Fatal(got, err)
		}
		if got, want := c.sql("SELECT note FROM Notes WHERE n = $1", round), c.sql("SELECT * FROM (VALUES "+asValues(notes)+")"); got != want {
			t.Fatalf("got %q, want %q", got, want)
		}
	})
}

func asValues(texts []*string) string {
	var rows []string
	for _, text := range texts {
		if rows = append(rows, "(NULL)"); text != nil {
			rows[len(rows)-1] = "('" + *text + "')"
		}
	}
	return strings.Join(rows, ", ")
}

func TestFollowAndCancel(t *testing.T) {
	t.Parallel()
	s := serve(t)
	c, other := s.connect(""), s.connect("")
	other.want("INSERT INTO Orders VALUES ('a', 1)", "")
	rows, _ := c.Query(c.patience(), "SUBSCRIBE SELECT total FROM Totals WHERE customer = $1", "a")
	next := func(want string) {
		t.Helper()
		rows.Next()
		values, err := rows.Values()
		check(t, err)
		same(t, fmt.Sprint(values), want)
	}
	next("[insert 1]")
	other.want("INSERT INTO Orders VALUES ('b', 1), ('a', 2)", "")
	next("[old 1]")
	next("[new 3]")
	check(t, c.PgConn().CancelRequest(c.patience()))
	rows.Close()
	same(t, describe(rows.Err()), "57014 at 0: the statement was canceled")
	c.want("SELECT 1", "1")
}
