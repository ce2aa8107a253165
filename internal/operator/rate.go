package operator

import (
	"github.com/eventflux-go/eventflux/internal/plan"
	"github.com/eventflux-go/eventflux/internal/state"
	"github.com/eventflux-go/eventflux/vec"
)

// periods cuts the clock into lengths from the app's start. Only a period that something waits for has its end noted.
type periods struct {
	*Env
	length     int64  // 0 if periods are counted in rows
	start, end *int64 // 0 until they are known
}

// Deadline implements [Ticker]. It asks for a tick at once, until it has learnt when the app started.
func (p periods) Deadline() int64 {
	switch {
	case p.length > 0 && *p.start == 0:
		return 1
	case *p.end == 0:
		return state.Never
	}
	return *p.end
}

// ended reports, once, that the period which was waited for is over.
func (p periods) ended() bool {
	if *p.start == 0 {
		*p.start = p.Now
	}
	if *p.end == 0 || p.Now < *p.end {
		return false
	}
	*p.end = 0
	return true
}

func (p periods) await() {
	if p.length > 0 && *p.end == 0 && *p.start != 0 {
		*p.end = plan.PeriodEnd(*p.start, p.Now, p.length)
	}
}

// rate emits all, the first or the last of each period's rows.
//
// Invariant: between batches, queue has the rows that will be emitted if the period ends now, oldest first.
type rate struct {
	view
	clock          periods
	node           *plan.Rate
	rows           *state.Rows
	queue          *state.Timers
	inPeriod, seen *int64 // rows

	ids      []state.ID
	records  []state.Record
	released []state.ID
	seqs     []int64
	late     *output
}

func newRate(node *plan.Rate, site Site) Operator {
	numbers := site.State.Numbers("rate")
	clock := periods{site.Env, node.Length, &numbers[0], &numbers[1]}
	if node.Mode == plan.RateSnapshot {
		return newSnapshot(node.Schema(), clock, site)
	}
	return &rate{
		view: view{Site: site}, clock: clock, node: node, inPeriod: &numbers[2], seen: &numbers[3], late: newOutput(node.Schema()),
		rows: state.NewRows(site.State, plan.Nullable(node.Schema()), 0), queue: state.NewTimers(site.State),
	}
}

// Waiting implements [Waiter].
func (r *rate) Waiting() int64 { return int64(r.rows.Len()) }

// Deadline implements [Ticker].
func (r *rate) Deadline() int64 { return r.clock.Deadline() }

// Tick implements [Ticker].
func (r *rate) Tick(seq int64, _ bool) {
	if r.clock.ended() {
		r.endPeriod(seq)
	}
}

func (r *rate) endPeriod(seq int64) {
	*r.inPeriod = 0
	r.release(*r.seen, seq)
	r.flush()
}

func (r *rate) Push(b *Batch) {
	if len(b.Sel) > 0 {
		r.Tick(b.Seq[b.Sel[0]], false)
		r.clock.await()
		r.Store.Trim()
		if r.node.Mode == plan.RateAll {
			r.gather(b)
		} else {
			r.sample(b)
		}
	}
	if end := b.Marks.end(); end.Seq != nil {
		r.endPeriod(end.Seq[0])
		r.late.sendMarks(r.Site, end)
	}
}

// count notes a row, and reports whether it is the last of a period of rows.
func (r *rate) count() bool {
	if *r.inPeriod++; *r.inPeriod == r.node.Rows {
		*r.inPeriod = 0
	}
	return *r.inPeriod == 0
}

func (r *rate) gather(b *Batch) {
	before := *r.seen
	r.hold(b, b.Sel)
	for i, row := range b.Sel {
		if r.count() {
			r.release(before+int64(i)+1, b.Seq[row])
		}
	}
	r.flush()
}

// sample passes on the first or the last rows in place.
func (r *rate) sample(b *Batch) {
	wantsLast := r.node.Mode == plan.RateLast
	r.selected = r.selected[:0]
	for _, row := range b.Sel {
		isFirst := *r.inPeriod == 0
		if isLast := r.count(); wantsLast && isLast || !wantsLast && isFirst {
			r.selected = append(r.selected, row)
		}
	}
	if overtaken, held := r.queue.Pop(*r.seen); held {
		r.rows.Remove(overtaken.ID)
	}
	if wantsLast && *r.inPeriod > 0 {
		r.hold(b, b.Sel[len(b.Sel)-1:])
	}
	r.out = *b
	r.out.Sel, r.out.Marks, r.out.Horizon = r.selected, Marks{}, nil
	r.out.Origin = Origin{Schema: r.late.Origin.Schema, Cols: b.Cols}
	r.Next.Push(&r.out)
}

func (r *rate) hold(b *Batch, sel []int32) {
	r.ids, r.records = vec.Resize(r.ids, b.Rows), vec.Resize(r.records, b.Rows)
	r.rows.Add(b.Cols, sel, r.ids, r.records)
	for _, row := range sel {
		*r.seen++
		r.queue.Add(state.Timer{Time: *r.seen, ID: r.ids[row]})
	}
}

func (r *rate) release(upTo, seq int64) {
	for row, held := r.queue.Pop(upTo); held; row, held = r.queue.Pop(upTo) {
		if r.released, r.seqs = append(r.released, row.ID), append(r.seqs, seq); len(r.released) == r.BatchRows {
			r.flush()
		}
	}
}

func (r *rate) flush() {
	if len(r.released) == 0 {
		return
	}
	out := r.late
	out.reset(len(r.released))
	r.rows.Load(r.released, out.Cols, out.Sel, &out.arena)
	copy(out.Seq, r.seqs)
	for _, id := range r.released {
		r.rows.Remove(id)
	}
	r.released, r.seqs = r.released[:0], r.seqs[:0]
	out.send(r.Site)
	r.Store.Trim()
}
