package operator

import (
	"github.com/eventflux-go/eventflux/internal/plan"
	"github.com/eventflux-go/eventflux/vec"
)

// assign repeats each row for each of its windows. It keeps nothing, and finds no row late.
type assign struct {
	copier
	grid
	windows windowBounds
}

func newAssign(node *plan.Assign, site Site) Operator {
	if assignsInPlace(node) {
		return &tumble{view: view{Site: site}, grid: newGrid(node.Windowing), appended: newOutput(node.Fields())}
	}
	a := &assign{copier: copier{Site: site, out: newOutput(node.Schema())}, grid: newGrid(node.Windowing)}
	a.fill = func() {
		a.windows.fill(a.out.Cols, &a.Windowing)
		a.windows.reset()
	}
	return a
}

func (a *assign) Push(b *Batch) {
	for _, row := range b.Sel {
		t := a.Now
		if a.Time != plan.NoColumn {
			t = b.Cols[a.Time].Ints[row]
		}
		p := a.paneOf(a.clock.read(t))
		for end := p.first; end <= p.last; end += a.Slide {
			if !a.isRepeat(end) {
				a.windows.add(a.bounds(end))
				a.add(b, row)
			}
		}
	}
	a.finish(b)
}

func assignsInPlace(node *plan.Assign) bool {
	return node.Kind == plan.Tumble && node.Time != plan.NoColumn
}

// tumble is [assign] for rows that each have one window, and so can stay where they are.
type tumble struct {
	view
	grid
	appended *output
	cols     []*vec.Vector
}

func (t *tumble) Push(b *Batch) {
	if t.out = *b; len(b.Sel) > 0 {
		t.appended.reset(b.Rows)
		for sel := b.Sel; len(sel) > 0; {
			sel = t.fillWindow(b.Cols[t.Time].Ints, sel)
		}
		t.cols = append(append(t.cols[:0], b.Cols...), t.appended.Cols...)
		t.out.Cols = t.cols
	}
	t.Next.Push(&t.out)
}

// fillWindow gives the first row's window to those that follow it there, and returns the rest.
func (t *tumble) fillWindow(times []int64, sel []int32) (rest []int32) {
	from, to := t.bounds(t.paneOf(t.clock.read(times[sel[0]])).last)
	cols, last := t.appended.Cols, to-t.Instant()
	starts, ends, lasts := cols[plan.WindowStart].Ints, cols[plan.WindowEnd].Ints, cols[plan.WindowTime].Ints
	for i, row := range sel {
		if uint64(times[row]-from) >= uint64(to-from) && i > 0 {
			return sel[i:]
		}
		starts[row], ends[row], lasts[row] = from, to, last
	}
	return nil
}
