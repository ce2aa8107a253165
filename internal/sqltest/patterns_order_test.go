package sqltest

import (
	"cmp"
	"slices"
	"strings"
	"testing"

	"pgregory.net/rapid"
)

func TestLaterOrderKeysMatchSortedInput(test *testing.T) {
	rapid.Check(test, func(t *rapid.T) {
		events, delay := drawEvents(t), rapid.SampledFrom([]int{0, 1, 3, 20}).Draw(t, "delay")
		pattern := rapid.SampledFrom([]string{
			"PATTERN (a b) DEFINE b AS v < PREV(v)",
			"ALL ROWS PER MATCH PATTERN (a b*) DEFINE b AS v <= PREV(v)",
			"AFTER MATCH SKIP TO NEXT ROW PATTERN (a b+?) WITHIN INTERVAL '2' SECOND DEFINE b AS v <> a.v",
		}).Draw(t, "pattern")
		run := func(events []event, order string) []string {
			return drawSettings(t).Outcome(test, eventsCase(events, delay, "INSERT INTO Out SELECT * FROM S MATCH_RECOGNIZE "+
				"(PARTITION BY k ORDER BY "+order+" MEASURES a.v AS one, b.v AS other, b.ts AS at "+pattern+")").Disk())
		}
		var onTime []event
		latest := -1000
		for _, e := range events {
			if latest = max(latest, e.time); e.time >= latest-delay {
				onTime = append(onTime, e)
			}
		}
		got := slices.DeleteFunc(run(events, "ts, v DESC NULLS LAST"), func(line string) bool { return strings.HasPrefix(line, "kept LateEvent") })
		slices.SortStableFunc(onTime, func(a, b event) int { return cmp.Or(a.time-b.time, b.v-a.v) })
		want := run(onTime, "ts")
		slices.Sort(got)
		if slices.Sort(want); !slices.Equal(got, want) {
			t.Fatalf("gave %s\nwant %s", got, want)
		}
	})
}
