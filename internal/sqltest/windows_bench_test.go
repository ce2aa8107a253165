package sqltest

import (
	"fmt"
	"testing"
)

// BenchmarkHop shows how little the cost of a hop depends on its length. Every key has a row in every slide.
func BenchmarkHop(b *testing.B) {
	const rows = 1_000_000
	for _, keys := range []int{10, 250} {
		events := make([]event, rows)
		for i := range events {
			events[i] = event{key: fmt.Sprint(i % keys), v: 1 + i*7919%1009, time: i / keys}
		}
		for _, call := range []string{"max(v)", "count(DISTINCT v)", "median(v)"} {
			for _, slides := range []int{5, 600} {
				c := eventsCase(events, 0, fmt.Sprintf("INSERT INTO Out SELECT k, %s AS total FROM S WINDOW SLIDING(%d SECONDS, 1 SECOND) GROUP BY k", call, slides))
				b.Run(fmt.Sprintf("keys=%d/%s/slides=%d", keys, call, slides), func(b *testing.B) {
					for b.Loop() {
						if _, err := (Settings{}).Run(b.Context(), c.Disk()); err != nil {
							b.Fatal(err)
						}
					}
				})
			}
		}
	}
}
