package operator

import (
	"slices"

	"github.com/eventflux-go/eventflux/internal/aggregate"
	"github.com/eventflux-go/eventflux/internal/plan"
	"github.com/eventflux-go/eventflux/internal/state"
	"github.com/eventflux-go/eventflux/vec"
)

// timeOrder holds the rows of an [over] until none that come before them, or are their peers, can still arrive.
//
// Invariant: each stored row has one timer, at the watermark that releases it.
type timeOrder struct {
	*over
	rows      *state.Rows
	early     *state.Timers
	watermark savedTime
	arrivals  *int64

	onTime []int32
	added  aggregate.Groups
	// The rows that have been released, and how many come before the last run of peers.
	ids     []state.ID
	seqs    []int64
	settled int
}

func newTimeOrder(o *over) *timeOrder {
	in := o.State.In("early")
	numbers := in.Numbers("order")
	return &timeOrder{
		over: o, early: state.NewTimers(in), watermark: savedTime{&numbers[0]}, arrivals: &numbers[1],
		rows: state.NewRows(in, plan.Nullable(o.node.Input.Schema()), 1), // spare: its sequence number
	}
}

// Waiting implements [Waiter].
func (t *timeOrder) Waiting() int64 { return int64(t.rows.Len()) }

func (t *timeOrder) Push(b *Batch) {
	before := t.watermark.get()
	if len(b.Sel) > 0 {
		t.hold(b, before)
	}
	t.watermark.raise(b.Marks.Latest())
	t.release(b.Marks, before)
	if t.fadesByEventTime() && t.watermark.get() != EndOfInput {
		t.expire(t.watermark.get())
	}
	t.out.sendMarks(t.Site, b.Marks)
}

func (t *timeOrder) hold(b *Batch, watermark int64) {
	t.Store.Trim()
	times, wait := b.Cols[t.node.Time].Ints, int64(vec.Bit(t.node.HasPeers()))
	t.onTime = t.onTime[:0]
	for _, row := range b.Sel {
		if horizon := max(watermark, b.horizon(row)); times[row] < horizon {
			t.fail(b, row, Late{Time: times[row], Watermark: horizon})
		} else {
			t.onTime = append(t.onTime, row)
		}
	}
	t.added.Resize(b.Rows)
	t.rows.Add(b.Cols, t.onTime, t.added.IDs, t.added.Records)
	for _, row := range t.onTime {
		t.added.Records[row][0] = uint64(b.Seq[row])
		t.early.Add(state.Timer{Time: times[row] + wait, Order: *t.arrivals, ID: t.added.IDs[row]})
		*t.arrivals++
	}
	if t.node.Sorted {
		t.watermark.raise(times[b.Sel[len(b.Sel)-1]])
	}
}

func (t *timeOrder) release(marks Marks, before int64) {
	watermark, hasPeers, last := t.watermark.get(), t.node.HasPeers(), int64(NoTime)
	var seq int64
	for timer, due := t.early.Pop(watermark); due; timer, due = t.early.Pop(watermark) {
		if timer.Time != last || !hasPeers {
			if len(t.ids) >= t.BatchRows {
				t.flush()
			}
			t.settled, last = len(t.ids), timer.Time
		}
		if seq = max(seq, int64(t.rows.Get(timer.ID)[0])); timer.Time > before && !t.node.Sorted {
			seq = max(seq, marks.reaching(timer.Time))
		}
		t.ids, t.seqs = append(t.ids, timer.ID), append(t.seqs, seq)
	}
	t.flush()
}

// flush emits the released rows. A run of peers that no batch holds is gone over twice: all must be added
// before any is read.
func (t *timeOrder) flush() {
	start := 0
	if len(t.ids) > t.BatchRows {
		t.emit(0, t.settled, true)
		start = t.settled
	}
	fits := len(t.ids)-start <= t.BatchRows
	for first := start; first < len(t.ids) && !fits; first += t.BatchRows {
		t.load(first, min(first+t.BatchRows, len(t.ids)))
		t.compute(true, false)
		for _, row := range t.refused {
			t.rows.Remove(t.ids[first+int(row)])
			t.ids[first+int(row)] = state.None
		}
	}
	if !fits {
		t.ids = slices.DeleteFunc(t.ids, func(id state.ID) bool { return id == state.None })
	}
	for first := start; first < len(t.ids); first += t.BatchRows {
		t.emit(first, min(first+t.BatchRows, len(t.ids)), fits)
	}
	t.ids, t.seqs, t.settled = t.ids[:0], t.seqs[:0], 0
}

func (t *timeOrder) load(start, end int) {
	out := t.out
	out.reset(end - start)
	t.rows.Load(t.ids[start:end], out.Cols, out.Sel, &out.arena)
	copy(out.Seq, t.seqs[start:end])
}

func (t *timeOrder) emit(start, end int, adds bool) {
	if start == end {
		return
	}
	t.load(start, end)
	for _, id := range t.ids[start:end] {
		t.rows.Remove(id)
	}
	t.compute(adds, true)
	t.out.send(t.Site)
}
