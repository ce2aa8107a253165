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
// Invariant: each stored row is in a run, which is a list in order of time, and has one timer at its first row.
type timeOrder struct {
	*over
	rows      *state.Rows
	early     *state.Timers
	watermark savedTime
	runs      *int64

	onTime []int32
	added  aggregate.Groups
	run    []sortEntry
	spare  radixSort
	// The rows that have been released, and how many come before the last run of peers.
	ids     []state.ID
	seqs    []int64
	settled int
}

// earlyRow is the spare words of a row.
type earlyRow struct {
	due, seq int64 // due is the watermark that releases it
	next     state.ID
}

func newTimeOrder(o *over) *timeOrder {
	in := o.State.In("early")
	numbers := in.Numbers("order")
	return &timeOrder{
		over: o, early: state.NewTimers(in), watermark: savedTime{&numbers[0]}, runs: &numbers[1],
		rows: state.NewRows(in, plan.Nullable(o.node.Input.Schema()), state.WordsOf[earlyRow]()),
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
	t.out.Releasing = b.Marks
	t.release(b.Marks, before)
	if t.fadesByEventTime() && t.watermark.get() != EndOfInput {
		t.expire(t.watermark.get())
	}
	t.out.sendMarks(t.Site, b.Marks)
}

// hold stores a batch's rows as one sorted run, which costs much less than a timer for each.
func (t *timeOrder) hold(b *Batch, watermark int64) {
	t.Store.Trim()
	times, wait := b.Cols[t.node.Time].Ints, int64(vec.Bit(t.node.HasPeers()))
	onTime, earliest := t.onTime[:0], int64(EndOfInput)
	for _, row := range b.Sel {
		if horizon := max(watermark, b.horizon(row)); times[row] < horizon {
			t.fail(b, row, Late{Time: times[row], Watermark: horizon})
		} else {
			onTime, earliest = append(onTime, row), min(earliest, times[row])
		}
	}
	if t.onTime = onTime; len(onTime) == 0 {
		return
	}
	t.added.Resize(b.Rows)
	t.rows.Add(b.Cols, onTime, t.added.IDs, t.added.Records)
	run, differ := vec.Resize(t.run, len(onTime)), uint64(0)
	for i, row := range onTime {
		run[i] = sortEntry{uint64(times[row] - earliest), t.added.IDs[row], row}
		differ |= run[i].word
	}
	t.spare.sort(run, differ)
	next := state.None
	for _, e := range slices.Backward(run) {
		*state.As[earlyRow](t.added.Records[e.at]), next = earlyRow{times[e.at] + wait, b.Seq[e.at], next}, e.id
	}
	t.run, *t.runs = run, *t.runs+1
	t.early.Add(state.Timer{Time: earliest + wait, Order: *t.runs, ID: next})
	if t.node.Sorted {
		t.watermark.raise(times[onTime[len(onTime)-1]])
	}
}

// release merges the runs, as far as the watermark.
func (t *timeOrder) release(marks Marks, before int64) {
	watermark, hasPeers, last := t.watermark.get(), t.node.HasPeers(), int64(NoTime)
	seq, mark := int64(0), 0
	for run, due := t.early.Pop(watermark); due; run, due = t.early.Pop(watermark) {
		for id, until := run.ID, max(run.Time, min(watermark, t.early.Next()-1)); id != state.None; {
			row := *state.As[earlyRow](t.rows.Get(id))
			if row.due > until {
				t.early.Add(state.Timer{Time: row.due, Order: run.Order, ID: id})
				break
			}
			if row.due != last || !hasPeers {
				if len(t.ids) >= t.BatchRows {
					t.flush()
				}
				t.settled, last = len(t.ids), row.due
			}
			if seq = max(seq, row.seq); row.due > before && !t.node.Sorted {
				for marks.Time[mark] < row.due {
					mark++
				}
				seq = max(seq, marks.Seq[mark])
			}
			t.ids, t.seqs, id = append(t.ids, id), append(t.seqs, seq), row.next
		}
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
	t.rows.RemoveAll(t.ids[start:end])
	t.compute(adds, true)
	t.out.send(t.Site)
}
