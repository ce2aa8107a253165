package operator

import (
	"github.com/eventflux-go/eventflux/internal/aggregate"
	"github.com/eventflux-go/eventflux/internal/plan"
	"github.com/eventflux-go/eventflux/internal/state"
	"github.com/eventflux-go/eventflux/vec"
)

// contents is what a window keeps for each group, in the first words of the group's record: totals, or
// the rows themselves.
type contents interface {
	width() int
	// add takes rows into their groups, and returns those that it did not refuse.
	add(b *Batch, sel []int32, groups aggregate.Groups, firstOrdinal int64) []int32
	merge(dstID state.ID, dst, src state.Record)
	emit(*closedGroups)
	free([]state.Record)
}

// closedGroups lists groups to emit.
type closedGroups struct {
	windowBounds
	ids       []state.ID
	seqs      []int64
	recordsOf func(dst []state.Record, ids []state.ID) []state.Record
	records   []state.Record
	loadKeys  func(ids []state.ID, cols []*vec.Vector, at []int32, arena *vec.Arena)
}

func (c *closedGroups) add(id state.ID, start, end, seq int64) {
	c.windowBounds.add(start, end)
	c.ids, c.seqs = append(c.ids, id), append(c.seqs, seq)
}

// extend gives one window to the groups that were just appended to ids.
func (c *closedGroups) extend(start, end, seq int64) {
	from, n := len(c.seqs), len(c.ids)
	c.starts, c.ends, c.seqs = vec.Resize(c.starts, n), vec.Resize(c.ends, n), vec.Resize(c.seqs, n)
	starts, ends, seqs := c.starts[from:n], c.ends[from:n], c.seqs[from:n]
	for i := range starts {
		starts[i], ends[i], seqs[i] = start, end, seq
	}
}

// record returns that of one group, by its place in the list.
func (c *closedGroups) record(i int) state.Record {
	c.records = c.recordsOf(c.records, c.ids[i:i+1])
	return c.records[0]
}

func (c *closedGroups) reset() {
	c.windowBounds.reset()
	c.ids, c.seqs = c.ids[:0], c.seqs[:0]
}

// setWindows fills the sequence numbers of a batch, and its last three columns.
func (c *closedGroups) setWindows(out *output, w *plan.Windowing) {
	copy(out.Seq, c.seqs)
	c.fill(out.Cols, w)
}

// totals keeps a group's aggregates, and emits one row for it.
type totals struct {
	Site
	*accumulation
	node *plan.Aggregate
	out  *output
}

func newTotals(node *plan.Aggregate, site Site) *totals {
	return &totals{Site: site, accumulation: newAccumulation(node, site), node: node, out: newOutput(node.Schema())}
}

func (t *totals) width() int                                  { return t.set.Width() }
func (t *totals) merge(dstID state.ID, dst, src state.Record) { t.set.Merge(dstID, dst, src) }
func (t *totals) free(records []state.Record)                 { t.set.Free(records...) }

func (t *totals) add(b *Batch, sel []int32, groups aggregate.Groups, firstOrdinal int64) []int32 {
	return t.set.Add(t.rowsOf(b, groups, firstOrdinal), sel)
}

func (t *totals) emit(c *closedGroups) {
	out, keys := t.out, len(t.node.Keys)
	out.reset(len(c.ids))
	c.loadKeys(c.ids, out.Cols[:keys], out.Sel, &out.arena)
	c.setWindows(out, t.node.Window)
	c.records = c.recordsOf(c.records, c.ids)
	t.set.Results(out.Cols[keys:], c.records, out.Sel, &out.arena, out.noteFailure)
	out.send(t.Site)
}

// accumulation feeds batches to a set of aggregates.
type accumulation struct {
	set   *aggregate.Set
	hop   *aggregate.Hop // the same set, if it is one
	rows  aggregate.Rows
	batch *Batch
}

func newAccumulation(node *plan.Aggregate, site Site) *accumulation {
	a := &accumulation{}
	if node.Window != nil && node.Window.Kind == plan.Hop {
		a.hop = aggregate.NewHop(site.State, node.Calls)
		a.set = a.hop.Set
	} else {
		a.set = aggregate.NewSet(site.State, node.Calls, node.Retracts)
	}
	a.rows.Fail = func(row int32, err error) { site.fail(a.batch, row, err) }
	return a
}

func (a *accumulation) rowsOf(b *Batch, groups aggregate.Groups, firstOrdinal int64) *aggregate.Rows {
	a.batch, a.rows.Cols, a.rows.Groups, a.rows.FirstOrdinal = b, b.Cols, groups, firstOrdinal
	return &a.rows
}

// heldRows keeps a group's rows in a list, and emits them in order of arrival. Its words are the first
// and the last row.
type heldRows struct {
	Site
	window  plan.Windowing
	rows    *state.Rows
	out     *output
	added   aggregate.Groups
	listed  arrivals
	pending closedGroups // of rows, not of groups
}

// The spare words of a held row.
const (
	heldNext = iota
	heldOrdinal
	heldWords
)

func newHeldRows(node *plan.Hold, site Site) *heldRows {
	rows := state.NewRows(site.State.In("held"), plan.Nullable(node.Input.Schema()), heldWords)
	return &heldRows{Site: site, window: node.Windowing, rows: rows, out: newOutput(node.Schema())}
}

func (*heldRows) width() int { return 2 }

// free has nothing to do, since emit and merge both take the rows away.
func (*heldRows) free([]state.Record) {}

func (h *heldRows) add(b *Batch, sel []int32, groups aggregate.Groups, firstOrdinal int64) []int32 {
	h.added.Resize(b.Rows)
	h.rows.Add(b.Cols, sel, h.added.IDs, h.added.Records)
	for _, row := range sel {
		id := uint64(h.added.IDs[row])
		h.added.Records[row][heldOrdinal] = uint64(firstOrdinal) + uint64(row)
		h.merge(state.None, groups.Records[row], state.Record{id, id})
	}
	return sel
}

func (h *heldRows) merge(_ state.ID, dst, src state.Record) {
	if dst[0] == 0 {
		dst[0] = src[0]
	} else {
		h.rows.Edit(state.ID(dst[1]))[heldNext] = src[0]
	}
	dst[1] = src[1]
}

func (h *heldRows) emit(c *closedGroups) {
	for i := range c.ids {
		h.listed.list = h.listed.list[:0]
		for id := state.ID(c.record(i)[0]); id != state.None; {
			row := h.rows.Get(id)
			h.listed.list, id = append(h.listed.list, arrival{row[heldOrdinal], id}), state.ID(row[heldNext])
			h.Store.Trim()
		}
		h.listed.sort()
		for _, row := range h.listed.list {
			if h.pending.add(row.id, c.starts[i], c.ends[i], c.seqs[i]); len(h.pending.ids) == h.BatchRows {
				h.flush()
			}
		}
	}
	h.flush()
}

func (h *heldRows) flush() {
	out, rows := h.out, &h.pending
	if len(rows.ids) == 0 {
		return
	}
	out.reset(len(rows.ids))
	h.rows.Load(rows.ids, out.Cols, out.Sel, &out.arena)
	rows.setWindows(out, &h.window)
	h.rows.RemoveAll(rows.ids)
	rows.reset()
	out.send(h.Site)
	h.Store.Trim()
}
