package plan

import (
	"slices"

	"github.com/eventflux-go/eventflux/internal/aggregate"
	"github.com/eventflux-go/eventflux/internal/expr"
)

// Moving is an aggregate and the sliding window that is its input, a [Slide] or a [Retain], as one node.
type Moving struct {
	*Aggregate
	// Kept is how many of the input's first columns are needed again when a row leaves.
	Kept int
}

func (m *Moving) window() Stateful { return m.Input.(Stateful) }

// Inputs implements [Node].
func (m *Moving) Inputs() []*Node { return m.Input.Inputs() }

// UsesEventTime implements [Stateful].
func (m *Moving) UsesEventTime() bool { return m.window().UsesEventTime() }

// Bound implements [Stateful].
func (m *Moving) Bound() string { return m.window().Bound() + "; " + m.Aggregate.Bound() }

func (m *Moving) String() string { return m.Aggregate.String() + " of " + m.Input.String() }

// prune has nothing left to drop.
func (*Moving) prune(wanted []bool) (moved []int) { return Indexes(len(wanted)) }

func (m *Moving) meaning(in []meaning) meaning {
	return ownMeaning(m, []meaning{m.Aggregate.meaning([]meaning{m.Input.meaning(in)})}, "moving")
}

// fuseSliding makes a [Moving] of each aggregate that directly reads a sliding window.
func fuseSliding(root Node) Node {
	return bottomUp(root, func(n Node) Node {
		a, ok := n.(*Aggregate)
		if !ok || a.Emit != EachRow || !a.Retracts || slices.ContainsFunc(a.Calls, func(c aggregate.Call) bool { return c.Func.Lists }) {
			return n
		}
		project, ok := a.Input.(*Project)
		if !ok {
			project = Widen(a.Input)
		}
		switch w := project.Input.(type) {
		case *Slide:
			return withinWindow(a, project, nil, &w.Time)
		case *Retain:
			if w.Kind != KeepJoined {
				return withinWindow(a, project, w.Order.places(), slices.Concat(placesOf(w.Partition), placesOf(w.Key), []*int{&w.External})...)
			}
		}
		return n
	})
}

// withinWindow moves a projection from between an aggregate and a window to before that, if it can. The places
// are those of the columns that the window reads: of stored rows, and only of those that come.
func withinWindow(a *Aggregate, between *Project, stored []*int, coming ...*int) Node {
	window := between.Input
	input := window.Inputs()[0]
	width := len((*input).Schema())
	isAppended := func(e *expr.Expr) bool { return e.Op == expr.Column && e.Index >= width }
	if slices.ContainsFunc(between.Exprs, func(e *expr.Expr) bool {
		return e.Fallible() || !e.Repeatable() || !isAppended(e) && e.Any(isAppended)
	}) {
		return a
	}

	before := &Project{Unary: Unary{*input}}
	var appended []*int
	move := func(exprs []*expr.Expr, places ...*int) {
		for _, place := range places {
			if *place == NoColumn {
				continue
			}
			if e := exprs[*place]; isAppended(e) {
				*place, appended = e.Index-width, append(appended, place)
			} else if *place = slices.IndexFunc(before.Exprs, e.Equal); *place < 0 {
				*place = before.Add(e.String(), e)
			}
		}
	}
	columns, others := Columns((*input).Schema()), placesOf(a.Keys)
	for i := range a.Calls {
		if c := &a.Calls[i]; c.Func == aggregate.Latest {
			others = append(others, c.Columns()...)
		} else {
			move(between.Exprs, c.Columns()...)
		}
	}
	move(columns, stored...)
	kept := len(before.Exprs)
	move(between.Exprs, others...)
	move(columns, coming...)
	for _, place := range appended {
		*place += len(before.Exprs)
	}
	*input, a.Input = before, window
	return &Moving{a, kept}
}
