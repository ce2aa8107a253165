package operator

import (
	"github.com/eventflux-go/eventflux/internal/plan"
	"github.com/eventflux-go/eventflux/internal/state"
)

// timeline gives an operator its rows in the order of their times: as they come if that is the clock, and else
// once the watermark has reached them.
type timeline struct {
	env     *Env
	column  int
	next    Operator
	waiting *slide
	// upcoming has the marks of the batch that is being put in order.
	upcoming Marks
}

// pushFunc is a function as an [Operator].
type pushFunc func(*Batch)

func (f pushFunc) Push(b *Batch) { f(b) }

func newTimeline(input plan.Node, column int, site Site, inOrder pushFunc) *timeline {
	t := &timeline{env: site.Env, column: column, next: inOrder}
	if column != plan.NoColumn {
		site.Next, site.State = inOrder, site.State.In("order")
		t.waiting = newSlide(&plan.Slide{Unary: plan.Unary{Input: input}, Time: column, ArrivalsOnly: true}, site)
		t.next = t.waiting
	}
	return t
}

func (t *timeline) Push(b *Batch) {
	t.upcoming = b.Marks
	t.next.Push(b)
	t.upcoming = Marks{}
}

func (t *timeline) timeOf(b *Batch, row int32) int64 {
	if t.column == plan.NoColumn {
		return t.env.Now
	}
	return b.Cols[t.column].Ints[row]
}

// passed returns those of some marks that move this time on.
func (t *timeline) passed(marks Marks) Marks {
	if t.column == plan.NoColumn {
		return marks.end()
	}
	return marks
}

// seqOf returns the sequence number of a timer, which is seen to be due at seq.
func (t *timeline) seqOf(time, seq int64) int64 {
	if t.column != plan.NoColumn && time <= t.upcoming.Latest() {
		return t.upcoming.reaching(time)
	}
	return seq
}

// deadline returns when the clock next makes rows leave a window.
func (t *timeline) deadline(k *keeper) int64 {
	if t.column != plan.NoColumn || !k.Kind.IsTimed() || k.timers.Next() == lastTime {
		return state.Never
	}
	return k.timers.Next()
}

// Waiting implements [Waiter].
func (t *timeline) Waiting() int64 {
	if t.waiting == nil {
		return 0
	}
	return t.waiting.Waiting()
}
