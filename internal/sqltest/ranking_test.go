package sqltest

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strings"
	"testing"

	"pgregory.net/rapid"
)

// sortKey is a key of ORDER BY, and how the naive tests compare events by it.
type sortKey struct {
	sql     string
	compare func(a, b event) int
}

// byValue orders by an expression that rises with v.
func byValue(sql string, sign, null int) sortKey {
	place := func(e event) int { return cmp.Or(sign*e.v, null*100) }
	return sortKey{sql, func(a, b event) int { return place(a) - place(b) }}
}

var sortKeys = []sortKey{
	byValue("v", 1, 1), byValue("v DESC", -1, -1), byValue("v NULLS FIRST", 1, -1), byValue("v DESC NULLS LAST", -1, 1),
	byValue("(3 - v) * 0.5E0", -1, 1), byValue("v * 10000000000000000000000.0 DESC", -1, -1),
	byValue("'a long common prefix ' || CAST(v AS STRING) DESC NULLS LAST", -1, 1),
	byValue("9223372036854775801 + v", 1, 1), byValue("-9223372036854775802 - v NULLS FIRST", -1, -1),
	{"k DESC", func(a, b event) int { return strings.Compare(b.key, a.key) }},
	{"ts DESC", func(a, b event) int { return b.time - a.time }},
}

func drawOrder(t *rapid.T) (order sortKey) {
	keys := rapid.SliceOfN(rapid.SampledFrom(sortKeys), 1, 2).Draw(t, "order")
	var written []string
	for _, key := range keys {
		written = append(written, key.sql)
	}
	return sortKey{strings.Join(written, ", "), func(a, b event) int {
		return cmp.Or(keys[0].compare(a, b), keys[len(keys)-1].compare(a, b))
	}}
}

// naiveRanking is a ranking and its recomputation from all rows.
type naiveRanking struct {
	function       string
	order          sortKey
	first, last    int
	byKey, numbers bool
}

func drawRanking(t *rapid.T) naiveRanking {
	return naiveRanking{
		function: rapid.SampledFrom([]string{"row_number", "rank", "dense_rank"}).Draw(t, "function"), order: drawOrder(t),
		first: rapid.SampledFrom([]int{1, 1, 1, 2}).Draw(t, "first"),
		last:  rapid.SampledFrom([]int{0, 1, 1, 2, 3, 8}).Draw(t, "last"),
		byKey: rapid.Bool().Draw(t, "by key"), numbers: rapid.Bool().Draw(t, "numbers"),
	}
}

func (n naiveRanking) query(from string, partition ...string) string {
	if n.byKey {
		partition = append(partition, "k")
	}
	by, place := "PARTITION BY "+strings.Join(partition, ", "), "0"
	if partition == nil {
		by = ""
	}
	if n.numbers {
		place = "place"
	}
	return fmt.Sprintf(`INSERT INTO Out SELECT concat_ws(' ', k, coalesce(v, 0), CAST(ts AS BIGINT) / 1000, %s) AS r FROM (
		SELECT *, %s() OVER (%s ORDER BY %s) AS place FROM %s) WHERE place BETWEEN %d AND %d`,
		place, n.function, by, n.order.sql, from, n.first, n.last)
}

func (n naiveRanking) rows(events []event) (rows []string) {
	events = slices.Clone(events)
	slices.SortStableFunc(events, n.order.compare)
	before := map[string][]event{}
	for _, e := range events {
		key := e.key[:len(e.key)*map[bool]int{true: 1}[n.byKey]]
		counted := slices.Clone(before[key])
		if before[key] = append(before[key], e); n.function != "row_number" {
			counted = slices.DeleteFunc(counted, func(other event) bool { return n.order.compare(other, e) == 0 })
		}
		if n.function == "dense_rank" {
			counted = slices.CompactFunc(counted, func(a, b event) bool { return n.order.compare(a, b) == 0 })
		}
		if place := len(counted) + 1; n.first <= place && place <= n.last {
			rows = append(rows, fmt.Sprintf(`{"r":"%s %d %d %d"}`, e.key, e.v, e.time, map[bool]int{true: place}[n.numbers]))
		}
	}
	return slices.Sorted(slices.Values(rows))
}

func TestTopRowsMatchNaive(test *testing.T) {
	rapid.Check(test, func(t *rapid.T) {
		events, n, settings := drawEvents(t), drawRanking(t), drawSettings(t)
		settings.EachStep = rapid.Bool().Draw(t, "each step")
		c := eventsCase(events, 0, "CREATE STREAM Out (r STRING) CHANGES; "+n.query("S"))
		mustEqual(t, settings.Outcome(test, c.Disk()), n.rows(events))
	})
}

// The table keeps the latest row of each slot, so most rows are retracted, and some are there several times.
func TestTopRowsOfChangelogMatchNaive(test *testing.T) {
	rapid.Check(test, func(t *rapid.T) {
		events, n, settings := drawEvents(t), drawRanking(t), drawSettings(t)
		settings.EachStep = rapid.Bool().Draw(t, "each step")
		slots, table := rapid.IntRange(1, 20).Draw(t, "slots"), map[int]event{}
		for i, e := range events {
			table[(i+1)%slots] = event{key: e.key, v: e.v}
		}
		held := slices.SortedFunc(maps.Values(table), func(a, b event) int {
			return cmp.Or(strings.Compare(a.key, b.key), sortKeys[0].compare(a, b))
		})
		c := eventsCase(events, 0, fmt.Sprintf(`CREATE STREAM Out (r STRING) CHANGES;
			CREATE TABLE T (slot BIGINT PRIMARY KEY, k STRING, v INT, ts TIMESTAMP(3));
			INSERT INTO T SELECT row_number() OVER () %% %d, k, v, TIMESTAMP '1970-01-01 00:00:00' FROM S; %s`,
			slots, n.query("(SELECT k, v, ts FROM T)")))
		mustEqual(t, settings.Outcome(test, c.Disk()), n.rows(held))
	})
}

func TestWindowRankingMatchesNaive(test *testing.T) {
	rapid.Check(test, func(t *rapid.T) {
		events, n, delay := drawEvents(t), drawRanking(t), rapid.IntRange(0, 6).Draw(t, "allowed")
		const size = 10
		windows, watermark := map[int][]event{}, -1000
		var want []string
		for _, e := range events {
			if end := (e.time+100*size)/size*size - 99*size; end <= watermark {
				want = append(want, fmt.Sprintf("kept LateEvent in.csv:%d", e.line))
			} else {
				windows[end] = append(windows[end], e)
			}
			watermark = max(watermark, e.time-delay)
		}
		for _, rows := range windows {
			want = append(want, n.rows(rows)...)
		}
		c := eventsCase(events, delay, n.query(fmt.Sprintf("TABLE(TUMBLE(TABLE S, DESCRIPTOR(ts), %d))", size*1000), "window_start"))
		got := withoutCauses(drawSettings(t).Outcome(test, c.Disk()))
		mustEqual(t, got, withoutCauses(Settings{}.Outcome(test, c.Disk())))
		mustEqual(t, slices.Sorted(slices.Values(got)), slices.Sorted(slices.Values(want)))
	})
}

func TestLimitAppendsWhatEntersAsOfEachRow(test *testing.T) {
	rapid.Check(test, func(t *rapid.T) {
		events, order := drawEvents(t), drawOrder(t)
		limit, offset := rapid.IntRange(0, 4).Draw(t, "limit"), rapid.IntRange(0, 2).Draw(t, "offset")
		var want []string
		var shown []event
		for i := range events {
			sorted := slices.SortedStableFunc(slices.Values(events[:i+1]), order.compare)
			sorted = sorted[min(offset, i+1):min(offset+limit, i+1)]
			for _, e := range sorted {
				if !slices.Contains(shown, e) {
					want = append(want, fmt.Sprintf(`{"k":%q,"at":%d}`, e.key, e.time*1000))
				}
			}
			shown = sorted
		}
		query := fmt.Sprintf("INSERT INTO Out SELECT k, CAST(ts AS BIGINT) AS at FROM S ORDER BY %s LIMIT %d OFFSET %d",
			order.sql, limit, offset)
		mustEqual(t, drawSettings(t).Outcome(test, eventsCase(events, 0, query).Disk()), want)
	})
}
