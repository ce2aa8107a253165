package operator

import (
	"github.com/eventflux-go/eventflux/internal/expr"
	"github.com/eventflux-go/eventflux/internal/plan"
	"github.com/eventflux-go/eventflux/internal/state"
	"github.com/eventflux-go/eventflux/vec"
)

// retain turns a stream into the changelog of the rows that a sliding window holds.
type retain struct {
	*keeper
	arrivalsOnly bool
	out          *output
	moves        outgoing
	orders       []int64
	held         []bool
}

func newRetain(node *plan.Retain, site Site) Operator {
	if node.KeepsNothing() {
		exprs := plan.Columns(node.Input.Schema())
		for _, field := range plan.SlidingFields {
			exprs = append(exprs, expr.Null(field.Type))
		}
		return NewProject(exprs, site)
	}
	k := newKeeper(node.Keeping, node.Input, 0, len(node.Input.Schema()), site)
	return &retain{keeper: k, arrivalsOnly: node.ArrivalsOnly, out: newOutput(node.Schema())}
}

func (r *retain) Push(b *Batch) {
	r.Store.Trim()
	r.beginFresh(b)
	for _, row := range b.Sel {
		id, f := r.take(b, row, 0)
		for _, evicted := range r.left {
			r.leave(evicted, b, row)
		}
		if f != fateRefused {
			r.move(id, vec.Insert, b, row)
		}
		if f == fatePassing {
			r.leave(id, b, row)
		} else if f == fateHeld && r.Kind == plan.KeepFirstUnique { // it will never be deleted
			r.retire(id)
		}
	}
	r.end()
	r.flush()
	r.out.sendMarks(r.Site, b.Marks)
}

func (r *retain) leave(id state.ID, b *Batch, cause int32) {
	if !r.arrivalsOnly {
		r.move(id, vec.Delete, b, cause)
	}
	r.retire(id)
}

func (r *retain) move(id state.ID, change vec.Change, b *Batch, cause int32) {
	out, row := r.out, r.enqueue(&r.moves, id)
	r.orders = append(r.orders, row.arrival)
	r.held = append(r.held, !row.passing)
	out.Seq = append(out.Seq, b.Seq[cause])
	out.Horizon = append(out.Horizon, b.horizon(cause))
	if !r.arrivalsOnly {
		out.Changes = append(out.Changes, change)
	}
	if len(r.orders) == r.BatchRows {
		r.flush()
	}
}

func (r *retain) flush() {
	if out := r.out; len(r.orders) > 0 {
		r.moves.drain(out, r.rows, r.cols)
		copy(out.Cols[r.width+plan.SlidingArrival].Ints, r.orders)
		copy(out.Cols[r.width+plan.SlidingHeld].Bools, r.held)
		out.send(r.Site)
		r.orders, r.held, out.Seq, out.Horizon, out.Changes = r.orders[:0], r.held[:0], out.Seq[:0], out.Horizon[:0], out.Changes[:0]
	}
	r.free()
	r.Store.Trim()
}
