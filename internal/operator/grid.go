package operator

import (
	"github.com/eventflux-go/eventflux/internal/plan"
	"github.com/eventflux-go/eventflux/vec"
)

// grid is the geometry of windows at fixed times. It cuts time into panes: the longest stretches that no
// window starts or ends within. Its times are readings of its clock, unless they are called instants.
type grid struct {
	plan.Windowing
	width int64
	clock wallClock
}

// pane is a stretch of time, with the ends of the first and last window that hold it. Those between are
// a slide apart. In a gap between hopping windows, first is after last.
type pane struct{ start, first, last int64 }

func newGrid(w plan.Windowing) grid {
	g := grid{w, 1, newWallClock(w)}
	if w.Kind != plan.Given {
		g.width = w.Slide
		for rest := w.Size; rest != 0; {
			g.width, rest = rest, g.width%rest
		}
	}
	return g
}

// floor returns the latest time up to t that is origin plus a multiple of step.
func floor(t, origin, step int64) int64 {
	rest := (t - origin) % step
	return t - rest - rest>>63&step
}

func (g *grid) paneOf(t int64) pane {
	start := floor(t, g.Offset, g.width)
	switch g.Kind {
	case plan.Given:
		return pane{t, t + g.Size, t + g.Size}
	case plan.Cumulate:
		return pane{start, start + g.Slide, floor(t, g.Offset, g.Size) + g.Size}
	default:
		return pane{start, floor(t, g.Offset+g.Size, g.Slide) + g.Slide, floor(t, g.Offset, g.Slide) + g.Size}
	}
}

func (g *grid) holds(p pane, t int64) bool { return uint64(t-p.start) < uint64(g.width) }

// bounds returns the instants at which a window starts and ends.
func (g *grid) bounds(end int64) (from, to int64) {
	start := end - g.Size
	if g.Kind == plan.Cumulate {
		start = floor(end-1, g.Offset, g.Size)
	}
	return g.clock.instant(start), g.clock.instant(end)
}

// isRepeat reports whether a window ends at the same instant as the one before, because clocks skipped the time
// between. That one has all of its rows, so it is left out.
func (g *grid) isRepeat(end int64) bool {
	return g.Zone != "" && g.clock.instant(end-g.Slide) == g.clock.instant(end)
}

// nextEnd returns the end of a pane's first window that is open at a watermark: an instant before its last end.
func (g *grid) nextEnd(p pane, watermark int64) int64 {
	if now := g.clock.read(watermark); p.first <= now {
		return floor(now, p.first, g.Slide) + g.Slide
	}
	return p.first
}

// windowBounds has the window of each of some rows.
type windowBounds struct{ starts, ends []int64 }

func (b *windowBounds) add(start, end int64) {
	b.starts, b.ends = append(b.starts, start), append(b.ends, end)
}
func (b *windowBounds) reset() { b.starts, b.ends = b.starts[:0], b.ends[:0] }

// fill sets the last three columns.
func (b *windowBounds) fill(cols []*vec.Vector, w *plan.Windowing) {
	cols = cols[len(cols)-plan.WindowColumns:]
	copy(cols[plan.WindowStart].Ints, b.starts)
	copy(cols[plan.WindowEnd].Ints, b.ends)
	times, instant := cols[plan.WindowTime].Ints[:len(b.ends)], w.Instant()
	for i, end := range b.ends {
		times[i] = end - instant
	}
}
