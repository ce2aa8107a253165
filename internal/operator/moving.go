package operator

import (
	"slices"

	"github.com/eventflux-go/eventflux/internal/aggregate"
	"github.com/eventflux-go/eventflux/internal/plan"
	"github.com/eventflux-go/eventflux/internal/state"
	"github.com/eventflux-go/eventflux/vec"
)

// moving gives each row that enters a sliding window the totals of its group there, at that row's position. The window
// keeps a row's group in place of its keys, so that those are looked up once and stored once.
//
// Invariant: byKey has each group that the window holds a row of, or remembers. After any words of the window's and
// its accumulators comes the number of those rows.
type moving struct {
	Site
	*timeline
	node   *plan.Moving
	window groupedWindow
	byKey  *state.Map
	set    *aggregate.Set
	// lasts says that a group stays when its last row has left.
	lasts bool

	moves   aggregate.Moves
	emptied []state.ID
	out     *output
}

// groupedWindow is a sliding window that knows the group of each row.
type groupedWindow interface {
	// enter offers it a batch's rows, whose groups are given. It appends its own columns to theirs, and returns those
	// that it accepted.
	enter(b *Batch, rows *aggregate.Rows) []int32
	// leave sets the next part of the moves that those cause, but for the records of the rows that leave.
	leave(*aggregate.Moves) (more bool)
	// forget takes groups that may have no rows, and returns those that it need not remember, and any others.
	forget(groups []state.ID) []state.ID
}

func newMoving(node *plan.Moving, site Site) *moving {
	input, time := *node.Inputs()[0], plan.NoColumn
	m := &moving{Site: site, node: node, out: newOutput(node.Schema())}
	m.lasts = len(node.Keys) == 0 || slices.ContainsFunc(node.Calls, func(c aggregate.Call) bool { return c.Func.Forever != nil })
	makeGroups := func(after int, rows aggregate.Departure) *state.Map {
		m.set = aggregate.NewSliding(site.State, node.Calls, after, rows)
		m.byKey = state.NewMap(site.State.In("groups"), plan.KeyFields(input, node.Keys), m.set.Width()+1)
		return m.byKey
	}
	if retain, ok := node.Input.(*plan.Retain); ok && (retain.Kind != plan.KeepLength || len(retain.Partition) > 0) {
		m.window = newKeptGroups(node, retain, site, makeGroups)
	} else if makeGroups(0, aggregate.OldestFirst); ok {
		m.window = &recentGroups{recent: newRecent(site, input.Schema()[:node.Kept], byArrival, retain.Size, true)}
	} else {
		slide := node.Input.(*plan.Slide)
		time, m.window = slide.Time, &recentGroups{recent: newRecent(site, input.Schema()[:node.Kept], slide.Time, slide.Length, true)}
	}
	m.moves.Leaving.Cols = make([]*vec.Vector, len(input.Schema())+len(plan.SlidingFields))
	m.timeline = newTimeline(input, time, site, m.inOrder)
	return m
}

func (m *moving) inOrder(b *Batch) {
	if len(b.Sel) > 0 {
		m.Store.Trim()
		m.add(b)
		m.removeEmptied()
		m.out.send(m.Site)
	}
	m.out.sendMarks(m.Site, b.Marks)
}

func (m *moving) add(b *Batch) {
	out, entering, leaving, count := m.out, &m.moves.Entering, &m.moves.Leaving, m.set.Width()
	keys, results := columnsAt(out.Cols[:0], b, m.node.Keys), out.Cols[len(m.node.Keys):]
	entering.Resize(b.Rows)
	added := m.byKey.Upsert(keys, b.Sel, entering.IDs, entering.Records)
	entering.Cols = append(entering.Cols[:0], b.Cols...)
	out.Rows, out.Sel, out.Seq, out.Horizon = b.Rows, m.window.enter(b, entering), b.Seq, b.Horizon
	out.arena.Reset()
	for _, result := range results {
		result.Reset(b.Rows)
	}
	for _, row := range out.Sel {
		entering.Records[row][count]++
	}
	for i := 0; i < len(added) && len(out.Sel) < len(b.Sel); i++ {
		m.emptied = append(m.emptied, entering.IDs[added[i]])
	}
	for {
		more := m.window.leave(&m.moves)
		leaving.Records = m.byKey.EditAll(leaving.Records, leaving.IDs)
		n := len(m.emptied)
		m.emptied = vec.Resize(m.emptied, n+len(leaving.IDs))
		for i, record := range leaving.Records {
			record[count]--
			m.emptied[n] = leaving.IDs[i]
			n += vec.Bit(record[count] == 0)
		}
		m.emptied = m.emptied[:n]
		if m.set.Slide(&m.moves, results, &out.arena, out.noteFailure); !more {
			return
		}
		m.Store.Trim()
		for _, row := range out.Sel {
			entering.Records[row] = m.byKey.Edit(entering.IDs[row])
		}
	}
}

func (m *moving) removeEmptied() {
	gone := slices.DeleteFunc(m.window.forget(m.emptied), func(id state.ID) bool {
		record := m.byKey.Edit(id)
		if m.lasts || record[m.set.Width()] != 0 {
			return true
		}
		record[m.set.Width()] = 1 // so that it is listed once
		m.set.Free(record)
		return false
	})
	m.byKey.RemoveAll(gone)
	m.emptied = gone[:0]
}

// recentGroups is a window whose rows leave in the order that they came.
type recentGroups struct {
	*recent
	groups vec.Vector
}

func (r *recentGroups) enter(b *Batch, rows *aggregate.Rows) []int32 {
	groups := integers(&r.groups, vec.Resize(r.groups.Ints, b.Rows)).Ints
	for _, row := range b.Sel {
		groups[row] = int64(rows.IDs[row])
	}
	r.admit(b, &r.groups)
	rows.Cols = append(rows.Cols, &r.arrivals)
	return b.Sel
}

func (r *recentGroups) leave(m *aggregate.Moves) (more bool) {
	more, taken := r.evict(m), r.taken.Cols
	copy(m.Leaving.Cols, taken[:r.width])
	m.Leaving.Cols[len(m.Entering.Cols)-1], m.Leaving.IDs = taken[r.width], vec.Resize(m.Leaving.IDs, r.taken.Rows)
	for i, group := range taken[r.width+1].Ints {
		m.Leaving.IDs[i] = state.ID(group)
	}
	return more
}

func (*recentGroups) forget(groups []state.ID) []state.ID { return groups }
