package operator

import (
	"github.com/eventflux-go/eventflux/internal/plan"
	"github.com/eventflux-go/eventflux/internal/state"
	"github.com/eventflux-go/eventflux/vec"
)

// openBatch turns a stream into the changelog of a window's open batch. The end of input leaves that as it is.
type openBatch struct {
	*keeper
	*timeline
	out    *output
	queued []state.ID
}

func newOpenBatch(node *plan.OpenBatch, site Site) *openBatch {
	o := &openBatch{keeper: newKeeper(node.Keeping, node.Input, 0, len(node.Input.Schema()), site), out: newOutput(node.Schema())}
	o.timeline = newTimeline(node.Input, node.Time, site, o.inOrder)
	return o
}

func (o *openBatch) inOrder(b *Batch) {
	o.Store.Trim()
	o.begin(b, b.Sel)
	for _, row := range b.Sel {
		now, seq := o.timeOf(b, row), b.Seq[row]
		o.advance(now, seq)
		id, f := o.take(b, row, now)
		if o.queue(vec.Delete, seq, o.left...); f == fateHeld {
			o.queue(vec.Insert, seq, id)
		}
		if o.closeIfFull(row) {
			o.queue(vec.Delete, seq, o.left...)
		}
	}
	passed := o.passed(b.Marks)
	for i, time := range passed.Time {
		if time != EndOfInput {
			o.advance(time, passed.Seq[i])
		}
	}
	o.end()
	o.flush()
	o.out.sendMarks(o.Site, b.Marks.end())
}

func (o *openBatch) advance(now, seq int64) {
	for at, due := o.expire(now); due; at, due = o.expire(now) {
		o.queue(vec.Delete, o.seqOf(at, seq), o.left...)
	}
}

func (o *openBatch) queue(change vec.Change, seq int64, ids ...state.ID) {
	for _, id := range ids {
		if change == vec.Delete {
			o.retire(id)
		}
		o.queued, o.out.Seq, o.out.Changes = append(o.queued, id), append(o.out.Seq, seq), append(o.out.Changes, change)
		if len(o.queued) == o.BatchRows {
			o.flush()
		}
	}
}

func (o *openBatch) flush() {
	if out := o.out; len(o.queued) > 0 {
		out.reset(len(o.queued))
		o.rows.Load(o.queued, out.Cols, out.Sel, &out.arena)
		for i, id := range o.queued {
			out.Cols[o.width+plan.SlidingArrival].Ints[i], out.Cols[o.width+plan.SlidingHeld].Bools[i] = o.peek(id).arrival, true
		}
		out.send(o.Site)
		o.queued, out.Seq, out.Changes = o.queued[:0], out.Seq[:0], out.Changes[:0]
	}
	o.free()
	o.Store.Trim()
}

// Tick implements [Ticker].
func (o *openBatch) Tick(seq int64, _ bool) {
	if o.Deadline() <= o.Now {
		o.advance(o.Now, seq)
		o.end()
		o.flush()
	}
}

// Deadline implements [Ticker].
func (o *openBatch) Deadline() int64 { return o.deadline(o.keeper) }
