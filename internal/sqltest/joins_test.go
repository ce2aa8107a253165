package sqltest

import (
	"fmt"
	"slices"
	"strings"
	"testing"

	"pgregory.net/rapid"
)

// timedPair is the streams L and R, without the rows that are late for a join on time.
type timedPair struct {
	Case
	sides [2][]event
	late  []string
}

func drawTimedPair(t *rapid.T) (p timedPair) {
	p.Files = map[string]string{}
	for side, name := range []string{"L", "R"} {
		events, delay := drawEvents(t), rapid.IntRange(0, 6).Draw(t, "allowed")
		events = events[:min(len(events), 25)]
		for i := range events {
			events[i].v = events[i].line // which tells the rows apart
		}
		c := eventsCase(events, delay, "")
		p.SQL += strings.NewReplacer("STREAM S", "STREAM "+name, "in.csv", name+".csv").Replace(c.SQL)
		p.Files[name+".csv"] = c.Files["in.csv"]

		watermark := -1 << 30
		for _, e := range events {
			if e.time < watermark {
				p.late = append(p.late, fmt.Sprintf("kept LateEvent %s.csv:%d", name, e.line))
			} else {
				p.sides[side] = append(p.sides[side], e)
			}
			watermark = max(watermark, e.time-delay)
		}
	}
	return p
}

// check compares the pairs as a bag, and also holds their order to be the same under any settings.
func (p timedPair) check(t *rapid.T, test *testing.T, from string, pairs [][2]int) {
	p.SQL += "INSERT INTO Out SELECT coalesce(L.v, 0) AS l, coalesce(R.v, 0) AS r FROM " + from + ";"
	want := slices.Clone(p.late)
	for _, pair := range pairs {
		want = append(want, fmt.Sprintf(`{"l":%d,"r":%d}`, pair[0], pair[1]))
	}
	got := withoutCauses(drawSettings(t).Outcome(test, p.Disk()))
	mustEqual(t, got, withoutCauses(Settings{}.Outcome(test, p.Disk())))
	mustEqual(t, slices.Sorted(slices.Values(got)), slices.Sorted(slices.Values(want)))
}

func TestIntervalJoinMatchesNaive(test *testing.T) {
	rapid.Check(test, func(t *rapid.T) {
		p, kind := drawTimedPair(t), rapid.SampledFrom([]string{"INNER", "LEFT", "RIGHT", "FULL"}).Draw(t, "kind")
		low := rapid.IntRange(-8, 4).Draw(t, "low")
		high := low + rapid.IntRange(0, 10).Draw(t, "width")
		var pairs [][2]int
		matched := [2]map[int]bool{{}, {}}
		for _, l := range p.sides[0] {
			for _, r := range p.sides[1] {
				if l.key == r.key && l.time+low <= r.time && r.time <= l.time+high && (l.v+r.v)%5 != 0 {
					pairs, matched[0][l.v], matched[1][r.v] = append(pairs, [2]int{l.v, r.v}), true, true
				}
			}
		}
		for side, name := range []string{"LEFT", "RIGHT"} {
			for _, e := range p.sides[side] {
				if (kind == name || kind == "FULL") && !matched[side][e.v] {
					pairs = append(pairs, [2]int{})
					pairs[len(pairs)-1][side] = e.v
				}
			}
		}
		bound := fmt.Sprintf(rapid.SampledFrom([]string{
			"R.ts BETWEEN L.ts + INTERVAL '%d' SECOND AND L.ts + INTERVAL '%d' SECOND",
			"R.ts - L.ts >= INTERVAL '%d' SECOND AND L.ts >= R.ts - INTERVAL '%d' SECOND",
		}).Draw(t, "spelling"), low, high)
		p.check(t, test, "L "+kind+" JOIN R ON L.k = R.k AND (L.v + R.v) % 5 <> 0 AND "+bound, pairs)
	})
}

// The rows of one key are many, and few of them match, so that probes go on for several chunks.
func TestSemiJoinMatchesNaive(test *testing.T) {
	rapid.Check(test, func(t *rapid.T) {
		var events []event
		for i := range rapid.IntRange(40, 90).Draw(t, "rows") {
			events = append(events, event{key: "a", time: i + rapid.IntRange(0, 3).Draw(t, "ahead"), v: i + 1})
		}
		low, every := rapid.IntRange(-60, 30).Draw(t, "low"), rapid.IntRange(2, 60).Draw(t, "every")
		high, negated := low+rapid.IntRange(0, 60).Draw(t, "width"), rapid.Bool().Draw(t, "negated")
		from, to := rapid.Bool().Draw(t, "from"), negated || rapid.Bool().Draw(t, "to") // so that it is append-only
		var want []string
		for _, l := range events {
			if negated != slices.ContainsFunc(events, func(r event) bool {
				return (l.v+r.v)%every == 0 && (!from || r.time >= l.time+low) && (!to || r.time <= l.time+high)
			}) {
				want = append(want, fmt.Sprintf(`{"v":%d}`, l.v))
			}
		}
		exists := fmt.Sprintf("EXISTS (SELECT 1 FROM S r WHERE l.k = r.k AND (l.v + r.v) %% %d = 0", every)
		if from {
			exists += fmt.Sprintf(" AND r.ts >= l.ts + INTERVAL '%d' SECOND", low)
		}
		if to {
			exists += fmt.Sprintf(" AND r.ts <= l.ts + INTERVAL '%d' SECOND", high)
		}
		if negated {
			exists = "NOT " + exists
		}
		c := eventsCase(events, 3, "INSERT INTO Out SELECT v FROM S l WHERE "+exists+")")
		got := drawSettings(t).Outcome(test, c.Disk())
		mustEqual(t, got, Settings{}.Outcome(test, c.Disk()))
		mustEqual(t, slices.Sorted(slices.Values(got)), slices.Sorted(slices.Values(want)))
	})
}

func TestAsOfJoinMatchesNaive(test *testing.T) {
	rapid.Check(test, func(t *rapid.T) {
		p, kind := drawTimedPair(t), rapid.SampledFrom([]string{"", "LEFT"}).Draw(t, "kind")
		comparison := rapid.SampledFrom([]string{">", ">="}).Draw(t, "comparison")
		var pairs [][2]int
		for _, l := range p.sides[0] {
			latest := event{time: -1 << 30}
			for _, r := range p.sides[1] {
				if r.key == l.key && r.time >= latest.time && (r.time < l.time || r.time == l.time && comparison == ">=") {
					latest = r
				}
			}
			if latest.v != 0 || kind == "LEFT" {
				pairs = append(pairs, [2]int{l.v, latest.v})
			}
		}
		p.check(t, test, "L ASOF "+kind+" JOIN R ON L.k = R.k AND L.ts "+comparison+" R.ts", pairs)
	})
}
