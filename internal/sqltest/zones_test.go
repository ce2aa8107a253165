package sqltest

import (
	"fmt"
	"testing"
	"time"

	"pgregory.net/rapid"
)

var clockChanges = []struct{ zone, at string }{
	{"Europe/Paris", "2026-03-29 01:00:00"},
	{"Europe/Paris", "2026-10-25 01:00:00"},
	{"America/Havana", "2026-03-08 05:00:00"}, // at midnight
	{"America/Havana", "2026-11-01 05:00:00"},
	{"Australia/Lord_Howe", "2026-04-04 15:00:00"}, // by half an hour
	{"Australia/Lord_Howe", "2026-10-03 15:30:00"},
	{"Pacific/Apia", "2011-12-30 10:00:00"}, // by a day
	{"Asia/Kathmandu", "2026-06-01 00:00:00"},
}

// The reference watches the zone's clocks a quarter of an hour at a time, and notes when they first reach each time.
func TestZonedWindowsMatchNaive(test *testing.T) {
	const tick, hour, day = 900, 3600, 86400
	rapid.Check(test, func(t *rapid.T) {
		change := rapid.SampledFrom(clockChanges).Draw(t, "change")
		zone, _ := time.LoadLocation(change.zone)
		middle, _ := time.Parse(time.DateTime, change.at)
		events, stretch := drawEvents(t), rapid.SampledFrom([]int{300, 900, 3600}).Draw(t, "stretch")
		for i := range events {
			events[i].time = int(middle.Unix()) + events[i].time*stretch
		}
		slide := rapid.SampledFrom([]int{tick, 3 * tick, hour, 6 * hour, day}).Draw(t, "slide")
		kind, size, lengths := rapid.SampledFrom([]string{"TUMBLE", "HOP", "CUMULATE"}).Draw(t, "kind"), slide, ""
		if kind != "TUMBLE" {
			size, lengths = slide*rapid.IntRange(1, 6).Draw(t, "slides"), fmt.Sprintf("%d, ", slide*1000)
		}
		period := map[bool]int{false: slide, true: size}[kind == "CUMULATE"]

		reached, shown := map[int]int{}, 0
		for now := int(middle.Unix()) - 10*day; now < int(middle.Unix())+50*day; now += tick {
			_, offset := time.Unix(int64(now), 0).In(zone).Zone()
			if size <= hour && hour%period == 0 {
				offset = (offset + day) % period
			}
			for shown = max(shown, now+offset-2*day); shown <= now+offset; shown += tick {
				reached[shown] = now
			}
		}
		var naive naiveWindows
		delay := rapid.IntRange(0, 6).Draw(t, "allowed") * stretch
		want := naive.run(events, delay, func(e event) (late bool) {
			for start := (e.time - size - day) / period * period; start < e.time+day; start += period {
				for end := start + slide; end <= start+size; end += slide {
					switch w := (window{e.key, reached[start], reached[end]}); {
					case kind != "CUMULATE" && end != start+size, e.time < w.start, e.time >= w.end, reached[end-slide] == w.end:
					case w.end <= naive.watermark:
						late = true
					default:
						naive.open[w] = append(naive.open[w], e)
					}
				}
			}
			return late
		})
		query := windowQuery(t, fmt.Sprintf("%s(TABLE S, DESCRIPTOR(ts), %s%d, '%s')", kind, lengths, size*1000, change.zone))
		got := withoutCauses(drawSettings(t).Outcome(test, eventsCase(events, delay, query).Disk()))
		mustEqual(t, got, want)
	})
}
