package sqltest

import (
	"cmp"
	"fmt"
	"maps"
	"math"
	"slices"
	"strconv"
	"strings"
	"testing"

	"pgregory.net/rapid"
)

// totalsSQL has an aggregate of each family, and totalsOf recomputes them from all of a group's rows.
// Those in unorderedSQL also work where rows have no order.
const (
	totalsSQL = `concat_ws(' ', first(v), last(v), string_agg(v, '-'), CAST(array_agg(v) AS STRING), ` + unorderedSQL + `)`

	unorderedSQL = `concat_ws(' ', count(*), count(DISTINCT v), count(DISTINCT v, second(ts) % 3), approx_count_distinct(v),
	sum(v), min(v), max(repeat(CAST(v AS STRING), 20)), CAST(sum(v * 0.5E0) * 2 AS INT), CAST(round(var_pop(v) * count(v) * count(v)) AS INT),
	arg_max(v, ts), arg_min(v, ts), listagg(v) WITHIN GROUP (ORDER BY ts DESC), string_agg(DISTINCT v, '' ORDER BY v DESC),
	median(v), median(DISTINCT v), percentile_disc(0.25) WITHIN GROUP (ORDER BY v DESC), approx_percentile(v, 0.75), mode(v),
	CAST(round(covar_pop(v, second(ts)) * count(v) * count(v)) AS INT), bit_and(v), bit_or(v), bit_xor(v),
	sum(DISTINCT v) FILTER (WHERE v > 2))`
)

func valuesOf(rows []event) (values []int) {
	for _, e := range rows {
		if e.v != 0 {
			values = append(values, e.v)
		}
	}
	return values
}

func joined(values []int, separator string) string {
	return strings.ReplaceAll(strings.Trim(fmt.Sprint(values), "[]"), " ", separator)
}

func totalsOf(rows []event) string {
	if len(rows) == 0 {
		return unorderedOf(rows)
	}
	var all []int
	for _, e := range rows {
		all = append(all, e.v)
	}
	totals := "[" + strings.ReplaceAll(joined(all, ","), "0", "null") + "] " + unorderedOf(rows)
	if values := valuesOf(rows); values != nil {
		return fmt.Sprintf("%d %d %s %s", values[0], values[len(values)-1], joined(values, "-"), totals)
	}
	return totals
}

func unorderedOf(rows []event) string {
	sorted := slices.Sorted(slices.Values(valuesOf(rows)))
	n, distinct := len(sorted), slices.Compact(slices.Clone(sorted))
	if n == 0 {
		return fmt.Sprint(len(rows), 0, 0, 0)
	}
	timed := slices.DeleteFunc(slices.Clone(rows), func(e event) bool { return e.v == 0 })
	slices.SortFunc(timed, func(a, b event) int { return cmp.Or(b.time-a.time, a.v-b.v) })
	byTime := func(a, b event) int { return cmp.Or(a.time-b.time, a.v-b.v) }

	var sum, squares, seconds, products, large, or, xor, mode int
	and, pairs, counts := -1, map[[2]int]bool{}, map[int]int{}
	for _, e := range timed {
		second := (e.time%60 + 60) % 60
		sum, squares, seconds, products = sum+e.v, squares+e.v*e.v, seconds+second, products+e.v*second
		and, or, xor, pairs[[2]int{e.v, second % 3}] = and&e.v, or|e.v, xor^e.v, true
		counts[e.v]++
	}
	for _, v := range distinct {
		if v > 2 {
			large += v
		}
		if counts[v] > counts[mode] {
			mode = v
		}
	}
	median := func(values []int) string {
		return fmt.Sprintf("%.1f", float64(values[len(values)/2]+values[(len(values)-1)/2])/2)
	}
	descending := slices.Clone(distinct)
	slices.Reverse(descending)
	totals := []any{
		len(rows), len(distinct), len(pairs), len(distinct),
		sum, sorted[0], strings.Repeat(strconv.Itoa(sorted[n-1]), 20), sum, n*squares - sum*sum,
		slices.MaxFunc(timed, byTime).v, slices.MinFunc(timed, byTime).v, joined(valuesOf(timed), ","), joined(descending, ""),
		median(sorted), median(distinct), sorted[n-int(math.Ceil(0.25*float64(n)))],
		fmt.Sprint(sorted[int(math.Ceil(0.75*float64(n)))-1], ".0"), mode,
		n*products - sum*seconds, and, or, xor,
	}
	if large > 0 {
		totals = append(totals, large)
	}
	return strings.TrimSpace(fmt.Sprintln(totals...))
}

// A pane's distinct values enter and leave a window a run at a time, and these have several runs.
func TestHopOfManyDistinctValues(t *testing.T) {
	var events []event
	for i := range 5000 {
		events = append(events, event{key: "a", v: 1 + i%3000, time: i / 2500})
	}
	c := eventsCase(events, 0, "INSERT INTO Out SELECT count(DISTINCT v) AS n FROM S WINDOW SLIDING(2 SECONDS, 1 SECOND)")
	if got, want := (Settings{}).Outcome(t, c.Disk()), []string{`{"n":2500}`, `{"n":3000}`, `{"n":2500}`}; !slices.Equal(got, want) {
		t.Errorf("got %v, want %v", got, want)
	}
}

// Each event replaces the one before it that has its key and slot.
func TestRetractingTotalsMatchNaive(test *testing.T) {
	rapid.Check(test, func(t *rapid.T) {
		events, slots := drawEvents(t), rapid.SampledFrom([]int{1, 3, 10}).Draw(t, "slots")
		groups := map[string]map[int]event{}
		for _, e := range events {
			if groups[e.key] == nil {
				groups[e.key] = map[int]event{}
			}
			groups[e.key][(e.time+600)%slots] = e
		}
		var want []string
		for key, held := range groups {
			want = append(want, fmt.Sprintf(`{"k":%q,"totals":%q}`, key, unorderedOf(slices.Collect(maps.Values(held)))))
		}
		slices.Sort(want)

		query := fmt.Sprintf(`CREATE STREAM Out (k STRING, totals STRING) CHANGES; INSERT INTO Out SELECT k, %s FROM (
			SELECT k, nullif(last(coalesce(v, 0)), 0) AS v, last(ts) AS ts FROM S GROUP BY k, second(ts) %% %d) GROUP BY k`, unorderedSQL, slots)
		settings := drawSettings(t)
		settings.EachStep = rapid.Bool().Draw(t, "each step")
		mustEqual(t, settings.Outcome(test, eventsCase(events, 0, query).Disk()), want)
	})
}
