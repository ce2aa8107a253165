// Package timer is a source of ticks.
package timer

import (
	"context"
	"time"

	"github.com/eventflux-go/eventflux/clock"
	"github.com/eventflux-go/eventflux/connector"
	"github.com/eventflux-go/eventflux/option"
)

const tick = "tick\n"

var interval = option.Duration("timer.interval", "The time between ticks.").Default("1000")

// Source ticks.
var Source = &connector.Source{
	Name:     "timer",
	Doc:      "Gives a row at each interval, whose one STRING column holds `tick`. It takes no format.",
	Options:  option.Spec{interval},
	Delivery: connector.BestEffort,
	Check: func(s connector.Stream) error {
		if interval.Get(s.Options) == 0 {
			return interval.Errorf("timer.interval must be more than 0")
		}
		return nil
	},
	Open: func(_ context.Context, config connector.SourceConfig) (*connector.Input, error) {
		layout, _, err := config.Decoding.Sniff([]byte(tick), true)
		open := func(context.Context, connector.Position) (connector.Reader, error) {
			every := interval.Get(config.Options)
			return &reader{config.Clock, layout, every, config.Clock.Now().Add(every)}, nil
		}
		return &connector.Input{Partitions: []connector.Partition{{Name: "timer", Live: true, Open: open}}}, err
	},
}

// reader counts from when it was opened, so ticks neither drift nor get lost while the app is held back.
type reader struct {
	clock  clock.Clock
	layout connector.Layout
	every  time.Duration
	due    time.Time
}

func (r *reader) Read(ctx context.Context, chunk *connector.Chunk) error {
	for r.due.After(r.clock.Now()) {
		if err := clock.Sleep(ctx, r.clock, r.due.Sub(r.clock.Now())); err != nil {
			return err
		}
	}
	room := max(1, (cap(chunk.Data)-connector.Padding)/len(tick))
	ticks := min(room, 1+int(r.clock.Now().Sub(r.due)/r.every))
	r.due = r.due.Add(time.Duration(ticks) * r.every)
	for range ticks {
		chunk.Append([]byte(tick))
	}
	chunk.Layout, chunk.Origin = r.layout, "timer"
	return nil
}

func (*reader) Close() error { return nil }
