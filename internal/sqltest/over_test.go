package sqltest

import (
	"fmt"
	"regexp"
	"slices"
	"strings"
	"testing"

	"pgregory.net/rapid"

	"github.com/eventflux-go/eventflux/internal/aggregate"
)

// naiveFrame is a frame, and whether the row at some distance before another, or after it, is in its frame.
type naiveFrame struct {
	sql   string
	holds func(rows, seconds int) bool
}

func drawFrame(t *rapid.T) naiveFrame {
	n := rapid.IntRange(0, 5).Draw(t, "length")
	return rapid.SampledFrom([]naiveFrame{
		{"", func(_, seconds int) bool { return seconds >= 0 }},
		{"ROWS UNBOUNDED PRECEDING", func(rows, _ int) bool { return rows >= 0 }},
		{fmt.Sprintf("ROWS BETWEEN %d PRECEDING AND CURRENT ROW", n), func(rows, _ int) bool { return 0 <= rows && rows <= n }},
		{fmt.Sprintf("RANGE INTERVAL '%d' SECOND PRECEDING", n), func(_, seconds int) bool { return 0 <= seconds && seconds <= n }},
	}).Draw(t, "frame")
}

const inParentheses = `\((?:[^()]|\((?:[^()]|\([^()]*\))*\))*\)`

var eachAggregate = regexp.MustCompile(
	`\b(` + strings.Join(aggregate.Names(), "|") + `)` + inParentheses + `( (WITHIN GROUP|FILTER) ` + inParentheses + `)?`)

// overQuery has every kind of window function, over two windows. naiveOver answers it for rows in order of time.
func overQuery(frame naiveFrame, offset int) string {
	return fmt.Sprintf(`SELECT concat_ws(' | ', k, %s, concat_ws(' ', coalesce(first_value(v) OVER w, 0), coalesce(last_value(v) OVER w, 0),
		coalesce(lag(v, %d, -1) OVER w, 0), coalesce(lead(v, %[2]d, -1) OVER w, 0), coalesce(lead(v, 2) OVER w, 0),
		row_number() OVER w, rank() OVER w, dense_rank() OVER (ORDER BY ts))) AS r
		FROM S WINDOW w AS (PARTITION BY k ORDER BY ts %s)`, eachAggregate.ReplaceAllString(totalsSQL, "$0 OVER w"), offset, frame.sql)
}

func naiveOver(events []event, frame naiveFrame, offset int) (want []string) {
	times := 0
	for i, e := range events {
		if i == 0 || events[i-1].time != e.time {
			times++
		}
		partition := slices.DeleteFunc(slices.Clone(events), func(other event) bool { return other.key != e.key })
		at := slices.Index(partition, e)
		var held []event
		for j, other := range partition {
			if frame.holds(at-j, e.time-other.time) {
				held = append(held, other)
			}
		}
		valueAt := func(j, otherwise int) int {
			if j < 0 || j >= len(partition) {
				return otherwise
			}
			return partition[j].v
		}
		want = append(want, fmt.Sprintf(`{"r":"%s | %s | %d %d %d %d %d %d %d %d"}`, e.key, totalsOf(held), held[0].v, held[len(held)-1].v,
			valueAt(at-offset, -1), valueAt(at+offset, -1), valueAt(at+2, 0),
			at+1, 1+slices.IndexFunc(partition, func(other event) bool { return other.time == e.time }), times))
	}
	return want
}

func TestOverMatchesNaive(test *testing.T) {
	rapid.Check(test, func(t *rapid.T) {
		events, delay := drawEvents(t), rapid.IntRange(0, 6).Draw(t, "allowed")
		frame, offset := drawFrame(t), rapid.IntRange(0, 3).Draw(t, "offset")
		var naive naiveWindows
		var onTime []event
		late := naive.run(events, delay, func(e event) bool {
			if e.time >= naive.watermark {
				onTime = append(onTime, e)
			}
			return e.time < naive.watermark
		})
		slices.SortStableFunc(onTime, func(a, b event) int { return a.time - b.time })

		c := eventsCase(events, delay, "INSERT INTO Out "+overQuery(frame, offset))
		got := withoutCauses(drawSettings(t).Outcome(test, c.Disk()))
		mustEqual(t, got, withoutCauses(Settings{}.Outcome(test, c.Disk())))
		mustEqual(t, slices.Sorted(slices.Values(got)), slices.Sorted(slices.Values(append(naiveOver(onTime, frame, offset), late...))))
	})
}
