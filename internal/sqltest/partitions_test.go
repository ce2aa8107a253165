package sqltest

import (
	"maps"
	"slices"
	"strings"
	"testing"

	"pgregory.net/rapid"
)

// In these queries # is the input. Only the partition keeps keys apart: one that names the key rolls it up.
var (
	// timedQueries take v and the event time ts, and give both.
	timedQueries = []string{
		"SELECT v, ts FROM # WHERE v <> 3",
		"SELECT DISTINCT v, ts FROM #",
		"SELECT v, ts FROM # WHERE v IN (SELECT n FROM T)",
		"SELECT v, ts FROM # WHERE NOT EXISTS (SELECT 1 FROM T WHERE n = v)",
		"SELECT v + n AS v, ts FROM # JOIN (SELECT n FROM T WHERE n > 1) ON n = v",
		"SELECT v, ts FROM # UNION ALL SELECT v + 1, ts FROM S",
		"SELECT sum(v) OVER (ORDER BY ts ROWS 2 PRECEDING) AS v, ts FROM #",
		"SELECT lag(v) OVER (PARTITION BY v % 2 ORDER BY ts) AS v, ts FROM #",
		"SELECT count(*) AS v, window_time AS ts FROM TUMBLE(#, ts, INTERVAL '5' SECOND) GROUP BY window_start, window_end, window_time",
		"SELECT count(*) AS v, window_time AS ts FROM TUMBLE(#, ts, INTERVAL '5' SECOND) GROUP BY window_time, CUBE (v)",
		"SELECT count(*) AS v, window_time AS ts FROM TUMBLE(S, ts, INTERVAL '5' SECOND) GROUP BY window_time, ROLLUP (k, v)",
		"SELECT v, ts FROM # MATCH_RECOGNIZE (ORDER BY ts MEASURES b.v AS v, MATCH_ROWTIME() AS ts PATTERN (a b) DEFINE b AS v > PREV(v))",
		"SELECT v, ts FROM # MATCH_RECOGNIZE (PARTITION BY v ORDER BY ts MEASURES MATCH_ROWTIME() AS ts PATTERN (a b+?) DEFINE a AS TRUE)",
	}
	// untimedQueries take and give only v.
	untimedQueries = []string{
		"SELECT DISTINCT v FROM #",
		"SELECT DISTINCT v % 3 AS v FROM # LIMIT 2",
		"SELECT v FROM # LIMIT 3 OFFSET 1",
		"SELECT v FROM # UNION SELECT v - 1 FROM S",
		"SELECT v FROM # INTERSECT SELECT v * 2 FROM S",
		"SELECT sum(v) AS v FROM # WINDOW length(3)",
		"SELECT max(v) AS v FROM # WINDOW lengthBatch(2)",
		"SELECT count(*) AS v FROM # WINDOW lengthBatch(3) GROUP BY ROLLUP (v)",
		"SELECT count(*) + grouping(k) AS v FROM S WINDOW lengthBatch(3) GROUP BY ROLLUP (k) ORDER BY 1 DESC LIMIT 1",
		"SELECT count(*) AS v FROM S WINDOW length(3) GROUP BY ROLLUP (k)",
		"SELECT count(*) + grouping(k) AS v FROM S WINDOW session(2 SECONDS) GROUP BY ROLLUP (k)",
		"SELECT count(*) AS v FROM S WINDOW time(5 SECONDS) GROUP BY ROLLUP (k)",
		"SELECT count(*) AS v FROM (SELECT * FROM S) a WINDOW length(2) JOIN S b WINDOW length(2) ON a.v < b.v GROUP BY ROLLUP (a.k)",
		"SELECT DISTINCT count(*) AS v FROM # WINDOW length(4) GROUP BY v",
		"SELECT row_number() OVER (ORDER BY PROCTIME()) + v AS v FROM #",
		"SELECT lead(v) OVER (ORDER BY PROCTIME()) AS v FROM #",
		"SELECT v FROM # QUALIFY row_number() OVER (PARTITION BY v % 2 ORDER BY PROCTIME()) = 1",
		"SELECT a.v + b.v AS v FROM # AS a WINDOW length(2) JOIN S AS b WINDOW length(2) ON a.v < b.v",
		"WITH W AS (SELECT v FROM #) SELECT b.v FROM PATTERN (EVERY (a=W -> b=W[v > a.v]))",
	}
	// revisingQueries can only come last.
	revisingQueries = []string{
		"SELECT v FROM #",
		"SELECT coalesce((SELECT max(n) FROM T WHERE n = v), 0) AS v FROM #",
		"SELECT sum(n) AS v FROM (SELECT count(*) * v AS n FROM # GROUP BY v) HAVING count(*) > 0",
		"SELECT 100 * count(*) + grouping(v) AS v FROM # GROUP BY ROLLUP (v) HAVING count(*) > 0",
		"SELECT sum(v) + grouping(k) AS v FROM S GROUP BY ROLLUP (k) ORDER BY 1 DESC LIMIT 1",
		"SELECT v FROM # EXCEPT SELECT v + 2 FROM S",
		"SELECT v FROM # INTERSECT ALL SELECT v + 1 FROM S",
		"SELECT v FROM (SELECT v FROM # UNION ALL SELECT v + 3 FROM S ORDER BY v DESC LIMIT 3)",
		"SELECT v FROM (SELECT v, rank() OVER (ORDER BY v) AS place FROM #) WHERE place <= 2",
		"SELECT coalesce(a.v, -b.v) AS v FROM # AS a FULL JOIN (SELECT DISTINCT v FROM S) AS b ON a.v = b.v + 1",
	}
)

func TestPartitionsMatchEachKeyAlone(test *testing.T) {
	rapid.Check(test, func(t *rapid.T) {
		events, input := drawEvents(t), "S"
		timed := rapid.SliceOfN(rapid.SampledFrom(timedQueries), 0, 2).Draw(t, "timed")
		rest := slices.Concat(
			rapid.SliceOfN(rapid.SampledFrom(untimedQueries), 0, 2).Draw(t, "untimed"),
			rapid.SliceOfN(rapid.SampledFrom(revisingQueries), 0, 1).Draw(t, "revising"))
		if len(rest) == 0 {
			rest = []string{"SELECT v FROM #"}
		}
		var query string
		for _, layer := range slices.Concat(timed, rest) {
			query = strings.Replace(layer, "#", input, 1)
			input = "(" + query + ")"
		}
		run := func(events []event, statement string) []string {
			const neverLate = 10_000
			return drawSettings(t).Outcome(test, eventsCase(events, neverLate,
				"CREATE TABLE T (n INT); INSERT INTO T VALUES (1), (2), (5); CREATE STREAM Out (v BIGINT) CHANGES;\n"+statement).Disk())
		}
		var want []string
		byKey := map[string][]event{}
		for _, e := range events {
			byKey[e.key] = append(byKey[e.key], e)
		}
		for _, key := range slices.Sorted(maps.Keys(byKey)) {
			want = append(want, run(byKey[key], "INSERT INTO Out "+query)...)
		}
		got := run(events, "PARTITION WITH (k OF S) BEGIN INSERT INTO Out "+query+"; END")
		slices.Sort(got)
		if slices.Sort(want); !slices.Equal(got, want) {
			t.Fatalf("%s\ngave %s\nwant %s", query, got, want)
		}
	})
}
