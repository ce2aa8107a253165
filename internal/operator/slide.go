package operator

import (
	"sort"

	"github.com/eventflux-go/eventflux/internal/plan"
	"github.com/eventflux-go/eventflux/internal/state"
	"github.com/eventflux-go/eventflux/vec"
)

// slide turns a stream into the changelog of its recent rows. In event time a row first waits for the
// watermark, so that rows enter in the order of their times whatever order they came in.
//
// Invariant: between batches each stored row has one timer: in early until it enters, and then in held until it leaves.
type slide struct {
	Site
	node        *plan.Slide
	rows        *state.Rows
	early, held *state.Timers
	watermark   savedTime
	arrivals    *int64
	entries     *int64
	waiting     *int64

	onTime  []int32
	byTime  arrivals
	cols    []*vec.Vector // of the batch at hand
	ids     []state.ID
	records []state.Record
	out     *output
	moves   outgoing
	orders  []int64
	left    []state.ID
}

func newSlide(node *plan.Slide, site Site) *slide {
	numbers := site.State.Numbers("slide")
	return &slide{
		Site: site, node: node, out: newOutput(node.Schema()),
		rows:  state.NewRows(site.State, plan.Nullable(node.Input.Schema()), 1), // spare: its sequence number
		early: state.NewTimers(site.State.In("early")), held: state.NewTimers(site.State.In("held")),
		watermark: savedTime{&numbers[0]}, arrivals: &numbers[1], entries: &numbers[2], waiting: &numbers[3],
	}
}

// Waiting implements [Waiter].
func (s *slide) Waiting() int64 { return *s.waiting }

func (s *slide) Push(b *Batch) {
	s.Store.Trim()
	byClock, before := s.node.Time == plan.NoColumn, s.watermark.get()
	s.onTime, s.ids, s.records = s.onTime[:0], vec.Resize(s.ids, b.Rows), vec.Resize(s.records, b.Rows)
	for _, row := range b.Sel {
		if horizon := max(before, b.horizon(row)); !byClock && b.Cols[s.node.Time].Ints[row] < horizon {
			s.fail(b, row, Late{Time: b.Cols[s.node.Time].Ints[row], Watermark: horizon})
		} else {
			s.onTime = append(s.onTime, row)
		}
	}
	s.cols = b.Cols[:min(len(b.Cols), len(s.out.Cols)-1)]
	if s.watermark.raise(b.Marks.Latest()); byClock {
		s.store(s.onTime, nil)
		for _, row := range s.onTime {
			s.enter(s.ids[row], row, s.Now, b.Seq[row])
		}
	} else {
		s.enterInOrder(b, before)
	}
	s.flush()
	s.out.sendMarks(s.Site, b.Marks)
}

// store keeps the rows of the batch at hand that will be needed after it: those that enter now, and those that wait.
func (s *slide) store(entering, waiting []int32) {
	if !s.node.ArrivalsOnly {
		s.rows.Add(s.cols, entering, s.ids, s.records)
	}
	s.rows.Add(s.cols, waiting, s.ids, s.records)
}

// enterInOrder merges the rows that the watermark has reached: those of a batch, and those that have waited.
func (s *slide) enterInOrder(b *Batch, before int64) {
	var times []int64
	if len(s.onTime) > 0 {
		times = b.Cols[s.node.Time].Ints
	}
	s.byTime.sortRows(s.onTime, times)
	watermark := s.watermark.get()
	ready := sort.Search(len(s.onTime), func(i int) bool { return times[s.onTime[i]] > watermark })
	s.store(s.onTime[:ready], s.onTime[ready:])
	for _, row := range s.onTime[ready:] {
		s.records[row][0] = uint64(b.Seq[row])
		s.early.Add(state.Timer{Time: times[row], Order: *s.arrivals, ID: s.ids[row]})
		*s.arrivals++
		*s.waiting++
	}

	mark := 0
	enter := func(id state.ID, row int32, time, seq int64) {
		if time > before {
			for b.Marks.Time[mark] < time {
				mark++
			}
			seq = max(seq, b.Marks.Seq[mark])
		}
		s.enter(id, row, time, seq)
	}
	enterWaiting := func(now int64) (next int64) {
		timer, due := s.early.Pop(now)
		for ; due; timer, due = s.early.Pop(now) {
			*s.waiting--
			enter(timer.ID, notFresh, timer.Time, int64(s.rows.Get(timer.ID)[0]))
		}
		return timer.Time
	}
	next := s.early.Next()
	for _, row := range s.onTime[:ready] {
		if next <= times[row] {
			next = enterWaiting(times[row])
		}
		enter(s.ids[row], row, times[row], b.Seq[row])
	}
	enterWaiting(watermark)
}

func (s *slide) evict(now, seq int64) {
	for timer, due := s.held.Pop(now); due; timer, due = s.held.Pop(now) {
		s.moves.addStored(timer.ID)
		s.left = append(s.left, timer.ID)
		s.moved(vec.Delete, timer.Order, seq)
	}
}

// notFresh is the place in the batch at hand of a row that came earlier.
const notFresh = -1

func (s *slide) enter(id state.ID, row int32, now, seq int64) {
	if *s.entries++; !s.node.ArrivalsOnly {
		s.evict(now, seq)
		s.held.Add(state.Timer{Time: now + s.node.Length, Order: *s.entries, ID: id})
	}
	if row != notFresh {
		s.moves.addFresh(row)
	} else if s.moves.addStored(id); s.node.ArrivalsOnly {
		s.left = append(s.left, id)
	}
	s.moved(vec.Insert, *s.entries, seq)
}

// moved completes the row that was queued last.
func (s *slide) moved(change vec.Change, order, seq int64) {
	s.orders = append(s.orders, order)
	if s.out.Seq = append(s.out.Seq, seq); !s.node.ArrivalsOnly {
		s.out.Changes = append(s.out.Changes, change)
	}
	if len(s.orders) == s.BatchRows {
		s.flush()
	}
}

func (s *slide) flush() {
	if len(s.orders) == 0 {
		return
	}
	out := s.out
	s.moves.drain(out, s.rows, s.cols)
	copy(out.Cols[len(out.Cols)-1].Ints, s.orders)
	s.rows.RemoveAll(s.left)
	out.send(s.Site)
	s.left, s.orders, out.Seq, out.Changes = s.left[:0], s.orders[:0], out.Seq[:0], out.Changes[:0]
	s.Store.Trim()
}
