package engine

import (
	"time"

	"github.com/eventflux-go/eventflux/internal/operator"
	"github.com/eventflux-go/eventflux/internal/plan"
	"github.com/eventflux-go/eventflux/internal/state"
	"github.com/eventflux-go/eventflux/vec"
)

// trigger is the origin of a trigger's rows. Each is an input event of its own, which comes after all else that
// is due at its time.
type trigger struct {
	operator.Operator
	*plan.Trigger
	start, fired *int64 // saved
	due          int64
	// overdue is when this run began. Of the firings before that, only the first is made up for.
	overdue int64
}

func (g *graph) addTrigger(s *plan.Stream) *vertex {
	t := &trigger{Trigger: s.Trigger, due: state.Never}
	g.triggers = append(g.triggers, t)
	return g.add(&vertex{scope: savedName(s), make: func(site operator.Site) operator.Operator {
		numbers := site.State.Numbers("trigger")
		t.Operator, t.start, t.fired = site.Next, &numbers[0], &numbers[1]
		return t
	}})
}

func (e *Engine) startTriggers() {
	for _, t := range e.graph.triggers {
		if *t.start == 0 {
			*t.start = e.env.Now
		}
		t.due, t.overdue = t.Next(*t.start, *t.fired), e.env.Now
	}
	e.fireTriggers()
}

// nextTrigger returns the trigger that is due first, or nil.
func (g *graph) nextTrigger() (next *trigger) {
	for _, t := range g.triggers {
		if next == nil || t.due < next.due {
			next = t
		}
	}
	return next
}

func (e *Engine) fireTriggers() {
	for t := e.graph.nextTrigger(); t != nil && t.due <= e.env.Now && e.halted == nil; t = e.graph.nextTrigger() {
		row := vec.Batch{Cols: []*vec.Vector{vec.Of(vec.BigInt.Type(), time.UnixMicro(t.due).UnixMilli())}, Rows: 1, Sel: vec.All(1)}
		*t.fired, e.unsaved = max(t.due, t.overdue), true
		t.due = t.Next(*t.start, *t.fired)
		t.Push(&operator.Batch{Batch: row, Seq: []int64{e.nextSeq()}})
		e.endRound(true)
	}
}

// closeTriggers ends their streams, once all other input has ended.
func (e *Engine) closeTriggers() {
	for _, t := range e.graph.triggers {
		t.due = state.Never
		t.Push(marksOnly(e.nextSeq(), operator.EndOfInput))
		e.settle(true)
	}
}
