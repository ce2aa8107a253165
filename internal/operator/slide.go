package operator

import (
	"github.com/eventflux-go/eventflux/internal/plan"
	"github.com/eventflux-go/eventflux/internal/state"
	"github.com/eventflux-go/eventflux/vec"
)

// slide turns a stream into the changelog of its recent rows. In event time a row first waits for the
// watermark, so that rows enter in the order of their times whatever order they came in.
//
// Invariant: each stored row has one timer: in early until it enters, and then in held until it leaves.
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
	ids     []state.ID
	records []state.Record
	out     *output
	moves   []state.ID
	orders  []int64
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
	s.rows.Add(b.Cols, s.onTime, s.ids, s.records)
	for _, row := range s.onTime {
		if byClock {
			s.enter(s.ids[row], s.Now, b.Seq[row])
			continue
		}
		s.records[row][0] = uint64(b.Seq[row])
		s.early.Add(state.Timer{Time: b.Cols[s.node.Time].Ints[row], Order: *s.arrivals, ID: s.ids[row]})
		*s.arrivals++
		*s.waiting++
	}

	s.watermark.raise(b.Marks.Latest())
	for timer, due := s.early.Pop(s.watermark.get()); due; timer, due = s.early.Pop(s.watermark.get()) {
		seq := int64(s.rows.Get(timer.ID)[0])
		if timer.Time > before {
			seq = max(seq, b.Marks.reaching(timer.Time))
		}
		*s.waiting--
		s.enter(timer.ID, timer.Time, seq)
	}
	s.flush()
	s.out.sendMarks(s.Site, b.Marks)
}

func (s *slide) evict(now, seq int64) {
	for timer, due := s.held.Pop(now); due; timer, due = s.held.Pop(now) {
		s.move(timer.ID, vec.Delete, timer.Order, seq)
	}
}

func (s *slide) enter(id state.ID, now, seq int64) {
	s.evict(now, seq)
	if *s.entries++; !s.node.ArrivalsOnly {
		s.held.Add(state.Timer{Time: now + s.node.Length, Order: *s.entries, ID: id})
	}
	s.move(id, vec.Insert, *s.entries, seq)
}

func (s *slide) move(id state.ID, change vec.Change, order, seq int64) {
	out := s.out
	if len(s.moves) == 0 {
		out.Seq, out.Changes = out.Seq[:0], out.Changes[:0]
	}
	s.moves, s.orders, out.Seq, out.Changes = append(s.moves, id), append(s.orders, order), append(out.Seq, seq), append(out.Changes, change)
	if len(s.moves) == s.BatchRows {
		s.flush()
	}
}

func (s *slide) flush() {
	if len(s.moves) == 0 {
		return
	}
	out := s.out
	out.reset(len(s.moves))
	s.rows.Load(s.moves, out.Cols, out.Sel, &out.arena)
	copy(out.Cols[len(out.Cols)-1].Ints, s.orders)
	for i, id := range s.moves {
		if out.Changes[i] == vec.Delete || s.node.ArrivalsOnly {
			s.rows.Remove(id)
		}
	}
	if s.moves, s.orders = s.moves[:0], s.orders[:0]; s.node.ArrivalsOnly {
		out.Changes = out.Changes[:0]
	}
	out.send(s.Site)
	s.Store.Trim()
}
