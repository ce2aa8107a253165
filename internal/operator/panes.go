package operator

import (
	"slices"

	"github.com/eventflux-go/eventflux/internal/plan"
	"github.com/eventflux-go/eventflux/internal/state"
	"github.com/eventflux-go/eventflux/vec"
)

// panes groups rows by windows at fixed times. A row is added once, to its pane, however many windows
// it is in; a window's panes are merged when it closes.
//
// Invariant: byKey has a group for each pane and key with rows in an open window. byStart has each such
// pane, with its groups as a list in order of arrival, and exactly one timer, at the next end of a window
// that holds it.
type panes struct {
	*windowed
	grid
	byKey   *state.Map
	byStart *state.Map

	starts    *vec.Vector
	paneIDs   []state.ID
	paneSlots []state.Record
	due       []state.ID
	listed    []arrival
	copied    *output // keys, on their way from one pane to another
	copiedIDs []state.ID
	keyOut    []*vec.Vector
}

// The words of a group, after its contents, and those of a pane.
const (
	groupNext = iota
	groupOrdinal
	groupRows
	groupWords
)

const (
	paneFirst = iota
	paneLast
	paneStart
	paneWords
)

// scratchPane is the start of the pane in which a hopping window is put together.
const scratchPane = NoTime

func newPanes(base *windowed, key vec.Schema) *panes {
	start := vec.Schema{{Type: vec.BigInt.Type(), NotNull: true}}
	key = slices.Concat(start, key)
	p := &panes{
		windowed: base, grid: newGrid(base.window), starts: vec.New(start[0].Type, 0), copied: newOutput(key),
		byKey:   state.NewMap(base.State.In("groups"), key, base.own+groupWords),
		byStart: state.NewMap(base.State.In("panes"), start, paneWords),
	}
	p.closeUpTo, p.closed.recordOf = p.closeWindows, p.byKey.Get
	p.closed.loadKeys = func(ids []state.ID, cols []*vec.Vector, at []int32, arena *vec.Arena) {
		p.keyOut = append(append(p.keyOut[:0], nil), cols...)
		p.byKey.LoadKeys(ids, p.keyOut, at, arena)
	}
	return p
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
	at := p.paneOf(p.timeOf(b, sel[0]))
	for i, row := range sel {
		t, horizon := p.timeOf(b, row), watermark
		if !p.holds(at, t) {
			at = p.paneOf(t)
		}
		if len(horizons) > 0 {
			horizon = max(horizon, horizons[row])
		}
		if at.first > at.last {
			continue
		}
		if at.first <= horizon {
			if at.last <= horizon {
				p.fail(b, row, Late{Time: t, Watermark: horizon})
				continue
			}
			if before, _ := marks.splitAt(b.Seq[row]); before.Latest() >= p.nextEnd(at, watermark) {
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

func (p *panes) add(b *Batch) {
	if len(p.onTime) == 0 {
		return
	}
	p.keyCols = columnsAt(append(p.keyCols[:0], p.starts), b, p.keys)
	for _, row := range p.upsert(p.keyCols, p.onTime) {
		p.groups.Records[row][p.own+groupOrdinal] = uint64(*p.ordinals) + uint64(row)
	}
	accepted := p.contents.add(b, p.onTime, p.groups, *p.ordinals)
	records, rows := p.groups.Records, p.own+groupRows
	for _, row := range accepted {
		records[row][rows]++
	}
	*p.waiting += int64(len(accepted))
}

// upsert sets the group of each row, given its pane's start and its key. It returns the rows that added one.
func (p *panes) upsert(key []*vec.Vector, sel []int32) (added []int32) {
	rows := key[0].Len()
	p.groups.Resize(rows)
	p.paneIDs, p.paneSlots = vec.Resize(p.paneIDs, rows), vec.Resize(p.paneSlots, rows)
	added = p.byKey.Upsert(key, sel, p.groups.IDs, p.groups.Records)
	for _, row := range p.byStart.Upsert(key[:1], added, p.paneIDs, p.paneSlots) {
		start := key[0].Ints[row]
		if p.paneSlots[row][paneStart] = uint64(start); start != scratchPane {
			p.timers.Add(state.Timer{Time: p.nextEnd(p.paneOf(start), p.watermark.get()), Order: start, ID: p.paneIDs[row]})
		}
	}
	for _, row := range added {
		pane, id := p.paneSlots[row], uint64(p.groups.IDs[row])
		if pane[paneLast] == 0 {
			pane[paneFirst] = id
		} else {
			p.byKey.Edit(state.ID(pane[paneLast]))[p.own+groupNext] = id
		}
		pane[paneLast] = id
	}
	return added
}

func (p *panes) closeWindows(marks Marks) {
	for end := p.timers.Next(); end <= marks.Latest() && end != state.Never; end = p.timers.Next() {
		p.due = p.due[:0]
		for timer, due := p.timers.Pop(end); due; timer, due = p.timers.Pop(end) {
			p.due = append(p.due, timer.ID)
		}
		p.closeWindow(end, marks.reaching(end))
	}
	p.flush()
}

// closeWindow emits the window whose panes are due.
func (p *panes) closeWindow(end, seq int64) {
	whole := p.due[0]
	switch {
	case len(p.due) == 1:
	case p.Kind == plan.Cumulate: // every later window has all of these panes, so they can stay merged
		for _, id := range p.due[1:] {
			p.mergePane(p.startOfPane(whole), id)
			p.remove(id, false)
		}
		p.due = p.due[:1]
	default:
		for _, id := range p.due {
			if scratch := p.mergePane(scratchPane, id); scratch != state.None {
				whole = scratch
			}
		}
	}

	start := p.startOf(end)
	emit := func(id state.ID) {
		if p.closed.add(id, start, end, seq); len(p.closed.ids) == p.BatchRows {
			p.flush()
		}
	}
	if p.Kind != plan.Hop && p.Kind != plan.Cumulate {
		// Nothing else needs the groups, so many small windows can share a batch.
		p.eachGroup(whole, emit)
		p.byStart.Remove(whole)
		return
	}
	p.listed = p.listed[:0]
	p.eachGroup(whole, func(id state.ID) { p.listed = append(p.listed, arrival{p.byKey.Get(id)[p.own+groupOrdinal], id}) })
	sortByArrival(p.listed)
	for _, group := range p.listed {
		emit(group.id)
	}
	p.flush()

	if whole != p.due[0] {
		p.remove(whole, false)
	}
	for _, id := range p.due {
		if start := p.startOfPane(id); p.paneOf(start).last > end {
			p.timers.Add(state.Timer{Time: end + p.Slide, Order: start, ID: id})
		} else {
			p.remove(id, true)
		}
	}
}

func (p *panes) flush() {
	if len(p.closed.ids) == 0 {
		return
	}
	p.contents.emit(&p.closed)
	if p.Kind != plan.Hop && p.Kind != plan.Cumulate {
		for _, id := range p.closed.ids {
			p.removeGroup(id, true)
		}
	}
	p.closed.reset()
}

func (p *panes) startOfPane(id state.ID) int64 { return int64(p.byStart.Get(id)[paneStart]) }

// eachGroup visits a pane's groups. The visitor may remove them, and holds no record between visits.
func (p *panes) eachGroup(pane state.ID, visit func(state.ID)) {
	for id := state.ID(p.byStart.Get(pane)[paneFirst]); id != state.None; {
		p.Store.Trim()
		next := state.ID(p.byKey.Get(id)[p.own+groupNext])
		visit(id)
		id = next
	}
}

// mergePane adds a pane's groups to the pane with the given start, and returns that if it gained a group.
func (p *panes) mergePane(into int64, pane state.ID) (gained state.ID) {
	merge := func() {
		key := p.copied
		key.reset(len(p.copiedIDs))
		p.byKey.LoadKeys(p.copiedIDs, key.Cols, key.Sel, &key.arena)
		for row := range key.Rows {
			key.Cols[0].Ints[row] = into
		}
		for _, row := range p.upsert(key.Cols, key.Sel) {
			gained, p.groups.Records[row][p.own+groupOrdinal] = p.paneIDs[row], ^uint64(0)
		}
		for row, id := range p.copiedIDs {
			dst, src := p.groups.Records[row], p.byKey.Get(id)
			p.contents.merge(p.groups.IDs[row], dst, src)
			dst[p.own+groupOrdinal] = min(dst[p.own+groupOrdinal], src[p.own+groupOrdinal])
			dst[p.own+groupRows] += src[p.own+groupRows]
		}
		p.copiedIDs = p.copiedIDs[:0]
	}
	p.eachGroup(pane, func(id state.ID) {
		if p.copiedIDs = append(p.copiedIDs, id); len(p.copiedIDs) == p.BatchRows {
			merge()
		}
	})
	merge()
	return gained
}

// remove deletes a pane. Done says that its rows have been in their last window, and not just moved on.
func (p *panes) remove(pane state.ID, done bool) {
	p.eachGroup(pane, func(id state.ID) { p.removeGroup(id, done) })
	p.byStart.Remove(pane)
}

func (p *panes) removeGroup(id state.ID, done bool) {
	record := p.byKey.Edit(id)
	if done {
		*p.waiting -= int64(record[p.own+groupRows])
	}
	p.contents.free(record)
	p.byKey.Remove(id)
}
