package engine

import (
	"github.com/eventflux-go/eventflux/internal/operator"
	"github.com/eventflux-go/eventflux/internal/plan"
	"github.com/eventflux-go/eventflux/vec"
)

// Observer follows a run. Its methods are called one at a time.
type Observer interface {
	// Rows is lent the rows of each watched stream, in order.
	Rows(*plan.Stream, *vec.Batch)
	// Reached says that so many of the script's actions have had all their effects.
	Reached(actions int)
}

// tap hands a stream's rows to an observer.
type tap struct {
	observer Observer
	stream   *plan.Stream
}

func (t tap) Push(b *operator.Batch) {
	if len(b.Sel) > 0 {
		t.observer.Rows(t.stream, &b.Batch)
	}
}

func (e *Engine) reached(actions int) {
	if e.Observer != nil && e.halted == nil {
		e.Observer.Reached(actions)
	}
}
