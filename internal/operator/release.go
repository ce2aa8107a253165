package operator

import (
	"github.com/eventflux-go/eventflux/internal/plan"
	"github.com/eventflux-go/eventflux/internal/state"
)

// release emits rows as they leave a window, in numbered batches.
type release struct {
	*keeper
	*timeline
	batches *int64 // that have closed
	out     *output
	queued  outgoing
	numbers []int64
	marks   Marks
}

func newRelease(node *plan.Release, site Site) Operator {
	switch {
	case node.Kind == plan.KeepTime && node.UsesEventTime():
		return newDelay(node, site)
	case node.Kind.IsBatch() && len(node.Partition)+len(node.Apart) == 0:
		return newBatches(node, site)
	}
	r := newKeptRelease(node, site)
	r.timeline = newTimeline(node.Input, node.Time, site, r.inOrder)
	return r
}

func newKeptRelease(node *plan.Release, site Site) *release {
	return &release{
		keeper:  newKeeper(node.Keeping, node.Input, 0, len(node.Input.Schema()), site),
		batches: &site.State.Numbers("release")[0], out: newOutput(node.Schema()),
	}
}

func (r *release) inOrder(b *Batch) {
	r.Store.Trim()
	r.beginFresh(b)
	for _, row := range b.Sel {
		now, seq := r.timeOf(b, row), b.Seq[row]
		r.advance(now, seq)
		if r.take(b, row, now); r.closed || r.closeIfFull(row) {
			r.emitBatch(seq)
		}
	}
	r.follow(b.Marks)
	r.finish(b.Marks)
}

// follow closes the batches that some marks make due.
func (r *release) follow(marks Marks) {
	if passed := r.passed(marks); len(passed.Seq) > 0 {
		r.advance(passed.Latest(), passed.Seq[0])
	}
}

func (r *release) finish(marks Marks) {
	if end := marks.end(); end.Seq != nil {
		r.marks.Add(end.Seq[0], EndOfInput)
	}
	r.end()
	r.flush()
}

func (r *release) advance(now, seq int64) {
	for at, due := r.expire(now); due; at, due = r.expire(now) {
		r.emitBatch(r.seqOf(at, seq))
	}
}

func (r *release) emitBatch(seq int64) {
	for _, id := range r.left {
		r.emit(id, seq)
	}
	*r.batches++
	r.marks.Add(seq, *r.batches)
}

func (r *release) emit(id state.ID, seq int64) {
	r.enqueue(&r.queued, id)
	r.numbers = append(r.numbers, *r.batches+1)
	r.out.Seq = append(r.out.Seq, seq)
	if r.retire(id); len(r.numbers) == r.BatchRows {
		r.flush()
	}
}

func (r *release) flush() {
	if out := r.out; len(r.numbers) > 0 {
		r.queued.drain(out, r.rows, r.cols)
		for _, bound := range out.Cols[r.width:] {
			copy(bound.Ints, r.numbers)
		}
		out.send(r.Site)
		r.numbers, out.Seq = r.numbers[:0], out.Seq[:0]
	}
	r.out.sendMarks(r.Site, r.marks)
	r.marks.Reset()
	r.free()
	r.Store.Trim()
}

// Tick implements [Ticker].
func (r *release) Tick(seq int64, _ bool) {
	if r.Deadline() <= r.Now {
		r.advance(r.Now, seq)
		r.end()
		r.flush()
	}
}

// Deadline implements [Ticker].
func (r *release) Deadline() int64 { return r.deadline(r.keeper) }

// Waiting implements [Waiter].
func (r *release) Waiting() int64 { return int64(r.rows.Len()) + r.timeline.Waiting() }
