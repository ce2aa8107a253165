package operator

import (
	"slices"

	"github.com/eventflux-go/eventflux/internal/plan"
	"github.com/eventflux-go/eventflux/internal/state"
	"github.com/eventflux-go/eventflux/vec"
)

// panes groups rows by windows at fixed times. A row is added once, to its pane, however many windows it is
// in. A pane leaves when the first of those closes: to be emitted, or for an [overlap] that keeps it longer.
//
// Invariant: byGroup has a group for each pane and key with rows that have been in no window yet. byStart has
// each such pane, with its groups as a list in order of arrival, and exactly one timer, at the next end of a
// window that holds it. Timers are readings of the grid's clock.
type panes struct {
	*windowed
	grid
	byGroup *state.Map
	byStart *state.Map
	lists   *state.Lists
	// overlaps says that a group has its ordinal after its contents, since a window has those of several panes.
	overlaps bool
	// closeWindow takes the panes that are due at the end of a window.
	closeWindow func(end, seq int64)

	starts     *vec.Vector
	paneIDs    []state.ID
	paneSlots  []state.Record
	firsts     []int32 // the rows that are in another pane than the one before
	runs       []int32 // their places among the rows
	fresh, due []state.ID
	keyOut     []*vec.Vector
}

// The words of a pane.
const (
	paneGroups = iota
	paneStart
	paneRows
	paneWords
)

func newPanes(base *windowed, key vec.Schema) *panes {
	start := vec.Schema{{Type: vec.BigInt.Type(), NotNull: true}}
	overlaps := base.window.Kind == plan.Hop || base.window.Kind == plan.Cumulate
	p := &panes{
		windowed: base, overlaps: overlaps, grid: newGrid(base.window), starts: vec.New(start[0].Type, 0),
		byGroup: state.NewMap(base.State.In("groups"), slices.Concat(start, key), base.own+vec.Bit(overlaps)),
		byStart: state.NewMap(base.State.In("panes"), start, paneWords), lists: state.NewLists(base.State, "lists"),
	}
	p.closeUpTo, p.closeWindow = p.closeWindows, p.emitPane
	p.closed.recordsOf, p.closed.loadKeys = p.byGroup.GetAll, p.loadGroupKeys
	p.nextClose = func() int64 { return p.clock.instant(p.timers.Next()) }
	if overlaps {
		p.closeWindow = newOverlap(p, base.contents.(*totals), key).closeWindow // rows are held only in windows that are given
	}
	return p
}

func (p *panes) loadGroupKeys(ids []state.ID, cols []*vec.Vector, at []int32, arena *vec.Arena) {
	p.keyOut = append(append(p.keyOut[:0], nil), cols...)
	p.byGroup.LoadKeys(ids, p.keyOut, at, arena)
}

func (p *panes) Push(b *Batch) {
	marks := b.Marks
	for sel := b.Sel; len(sel) > 0; {
		p.Store.Trim()
		rest := p.place(b, sel, marks)
		p.add(b)
		if sel = rest; len(sel) > 0 {
			var before Marks
			before, marks = marks.splitAt(b.Seq[sel[0]])
			p.advance(before)
		}
	}
	*p.ordinals += int64(b.Rows)
	p.advance(marks)
}

// place finds the panes of rows, and lists in onTime those that count. Usually that is a whole batch,
// since a row cannot be in a window that closed before it came. It stops at one that is in both an open
// window and one that has yet to be emitted but must not see it, and returns the rows from there on.
func (p *panes) place(b *Batch, sel []int32, marks Marks) (rest []int32) {
	p.starts.Reset(b.Rows)
	starts, onTime, horizons, watermark := p.starts.Ints, p.onTime[:0], p.horizons(b), p.watermark.get()
	at := p.paneOf(p.clock.read(p.timeOf(b, sel[0])))
	if p.clock.zone == nil && p.window.Time != plan.NoColumn && p.placeNear(at, b.Cols[p.window.Time].Ints, horizons, sel) {
		p.onTime = append(p.onTime[:0], sel...)
		return nil
	}
	for i, row := range sel {
		t, horizon := p.timeOf(b, row), watermark
		if reading := p.clock.read(t); !p.holds(at, reading) {
			at = p.paneOf(reading)
		}
		if len(horizons) > 0 {
			horizon = max(horizon, horizons[row])
		}
		if at.first > at.last {
			continue
		}
		if closed := p.clock.read(horizon); at.first <= closed {
			if at.last <= closed {
				p.fail(b, row, Late{Time: t, Watermark: horizon})
				continue
			}
			if before, _ := marks.splitAt(b.Seq[row]); p.clock.read(before.Latest()) >= p.nextEnd(at, watermark) {
				rest = sel[i:]
				break
			}
			p.fail(b, row, Late{Time: t, Watermark: horizon, Partly: true})
		}
		starts[row], onTime = at.start, append(onTime, row)
	}
	p.onTime = onTime
	return rest
}

// placeNear is place without a branch, for rows that are all in time, and in one pane or the next. It reports whether
// they were.
func (p *panes) placeNear(at pane, times, horizons []int64, sel []int32) bool {
	next := p.paneOf(at.start + p.width)
	starts, width, misfits := p.starts.Ints[:len(times)], uint64(p.width), 0
	if at.first > at.last || next.first > next.last || at.first <= p.watermark.get() || uint64(times[sel[len(sel)-1]]-at.start) >= 2*width {
		return false
	}
	for _, row := range sel {
		after := uint64(times[row] - at.start)
		start, end := at.start, at.first
		if after >= width {
			start, end = next.start, next.first
		}
		starts[row], misfits = start, misfits|vec.Bit(after >= 2*width)
		if int(row) < len(horizons) {
			misfits |= vec.Bit(end <= horizons[row])
		}
	}
	return misfits == 0
}

func (p *panes) add(b *Batch) {
	if len(p.onTime) == 0 {
		return
	}
	p.keyCols = columnsAt(append(p.keyCols[:0], p.starts), b, p.keys)
	p.groups.Resize(b.Rows)
	added := p.byGroup.Upsert(p.keyCols, p.onTime, p.groups.IDs, p.groups.Records)
	for i := 0; p.overlaps && i < len(added); i++ {
		p.groups.Records[added[i]][p.own] = uint64(*p.ordinals) + uint64(added[i])
	}
	if accepted := p.contents.add(b, p.onTime, p.groups, *p.ordinals); len(accepted) > 0 {
		p.findPanes(accepted)
		p.enlist(accepted, added) // since a group's first row is never refused
	}
}

// findPanes cuts rows into runs within one pane, and sets the pane of the first of each.
func (p *panes) findPanes(rows []int32) {
	starts, runs, n := p.starts.Ints, vec.Resize(p.runs, len(rows)+1), 1
	before := starts[rows[0]]
	runs[0] = 0
	for i, row := range rows {
		runs[n] = int32(i)
		n, before = n+vec.Bit(starts[row] != before), starts[row]
	}
	p.runs, p.firsts, runs[n] = runs[:n+1], vec.Resize(p.firsts, n), int32(len(rows))
	vec.Gather(p.firsts, rows, runs[:n])
	p.paneIDs, p.paneSlots = vec.Resize(p.paneIDs, len(starts)), vec.Resize(p.paneSlots, len(starts))
	for _, row := range p.byStart.Upsert(p.keyCols[:1], p.firsts, p.paneIDs, p.paneSlots) {
		p.paneSlots[row][paneStart] = uint64(starts[row])
		p.timers.Add(state.Timer{Time: p.nextEnd(p.paneOf(starts[row]), p.watermark.get()), Order: starts[row], ID: p.paneIDs[row]})
	}
}

// enlist counts rows in their panes, and lists there the groups that some of them added.
func (p *panes) enlist(rows, added []int32) {
	p.fresh = vec.Resize(p.fresh, len(added))
	vec.Gather(p.fresh, p.groups.IDs, added)
	from := 0
	for i, first := range p.firsts {
		pane, last, to := p.paneSlots[first], rows[p.runs[i+1]-1], from
		for to < len(added) && added[to] <= last {
			to++
		}
		if pane[paneRows] += uint64(p.runs[i+1] - p.runs[i]); to > from {
			p.lists.Append(&pane[paneGroups], p.fresh[from:to])
		}
		from = to
	}
	*p.waiting += int64(len(rows))
}

func (p *panes) closeWindows(marks Marks) {
	now := p.clock.read(marks.Latest())
	for end := p.timers.Next(); end <= now && end != state.Never; end = p.timers.Next() {
		p.due = p.due[:0]
		for timer, due := p.timers.Pop(end); due; timer, due = p.timers.Pop(end) {
			if timer.ID != state.None { // else it is an overlap's
				p.due = append(p.due, timer.ID)
			}
		}
		p.closeWindow(end, marks.reaching(p.clock.instant(end)))
	}
	p.flush()
}

// emitPane closes a window that is one pane. Many small ones can share a batch.
func (p *panes) emitPane(end, seq int64) {
	from, to := p.bounds(end)
	groups, _, rows := p.takePane(p.due[0])
	for *p.waiting -= rows; groups != 0; {
		p.Store.Trim()
		p.closed.ids = p.lists.Take(&groups, p.closed.ids, p.BatchRows)
		if p.closed.extend(from, to, seq); len(p.closed.ids) == p.BatchRows {
			p.flush()
		}
	}
}

func (p *panes) takePane(id state.ID) (groups state.List, start, rows int64) {
	pane := p.byStart.Get(id)
	groups, start, rows = pane[paneGroups], int64(pane[paneStart]), int64(pane[paneRows])
	p.byStart.Remove(id)
	return groups, start, rows
}

func (p *panes) flush() {
	if len(p.closed.ids) == 0 {
		return
	}
	p.contents.emit(&p.closed)
	p.leaving = p.byGroup.EditAll(p.leaving, p.closed.ids)
	p.contents.free(p.leaving)
	p.byGroup.RemoveAll(p.closed.ids)
	p.closed.reset()
}
