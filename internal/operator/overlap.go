package operator

import (
	"slices"

	"github.com/eventflux-go/eventflux/internal/plan"
	"github.com/eventflux-go/eventflux/internal/state"
	"github.com/eventflux-go/eventflux/vec"
)

// overlap puts hopping and cumulating windows together from panes, at a cost for each group and each result
// that does not grow with the number of panes in a window.
//
// Invariant: byKey and live have each key with rows in the next window, which has a timer.
type overlap struct {
	*panes
	byKey   *state.Map
	live    *int64 // a list
	windows keyWindows
	// spans is the most windows that are open together, and lastRows has for each the rows that are in no later one.
	spans    int64
	lastRows state.Array
	// end is that of the window that is closing.
	end int64

	ids, kept []state.ID
	keys      *output
	listed    arrivals
	records   []state.Record
}

// The words of a group after its contents.
const (
	groupOrdinal = iota
	groupWords
)

// keyWindows keeps, in the record of each key of an [overlap], what its open windows hold.
type keyWindows interface {
	// admit gives each group to the key in the same row of [windowed.groups], for the windows up to last. It is told
	// which keys are new.
	admit(groups []state.Record, added []int32, last int64)
	// ordinals sets that of each key's first row in the closing window.
	ordinals(keys []arrival, records []state.Record)
	// contents replaces the record of each key with one of what the closing window holds, for reading.
	contents(records []state.Record)
	// leave drops what was only in that window, and sets the record of each key that has no more to nil.
	leave(ids []state.ID, records []state.Record)
}

func newOverlap(p *panes, t *totals, key vec.Schema) *overlap {
	spans, width := (p.Size+p.Slide-1)/p.Slide, 0
	o := &overlap{
		panes: p, keys: newOutput(key), live: &p.State.Numbers("live")[0], spans: spans, lastRows: state.NewArray(p.State, "last rows"),
	}
	switch {
	case p.Kind == plan.Cumulate:
		o.windows, width = newSlots(o, t.set, 1)
	case t.set.OnlySummarises() && spans <= mostSlots && int(spans)*p.own <= mostSlotWords:
		o.windows, width = newSlots(o, t.set, spans)
	default:
		o.windows, width = newPartQueues(o, t.hop)
	}
	o.byKey = state.NewMap(p.State.In("keys"), key, width)
	p.closed.loadKeys = o.byKey.LoadKeys
	p.closed.recordsOf = func(dst []state.Record, ids []state.ID) []state.Record {
		dst = o.byKey.GetAll(dst, ids)
		o.windows.contents(dst)
		return dst
	}
	return o
}

func (o *overlap) closeWindow(end, seq int64) {
	live := state.List(*o.live)
	o.end = end
	for _, pane := range o.due {
		o.admitPane(pane, &live)
	}
	o.listKeys(&live)
	for keys := range slices.Chunk(o.listed.list, o.BatchRows) {
		o.Store.Trim()
		o.ids = vec.Resize(o.ids, len(keys))
		for i, key := range keys {
			o.ids[i] = key.id
		}
		if !o.isRepeat(end) {
			from, to := o.bounds(end)
			o.closed.ids = append(o.closed.ids, o.ids...)
			o.closed.extend(from, to, seq)
			o.contents.emit(&o.closed)
			o.closed.reset()
		}
		o.leave(&live)
	}
	turn := o.turnOf(end, o.spans)
	*o.waiting -= int64(o.lastRows.Get(turn))
	o.lastRows.Set(turn, 0)
	if *o.live = int64(live); live != 0 {
		o.timers.Add(state.Timer{Time: end + o.Slide, Order: NoTime})
	}
}

// turnOf returns the place of a window in a ring of some length, which open windows take by turns.
func (o *overlap) turnOf(end, length int64) int {
	return int((end - floor(end, 0, length*o.Slide)) / o.Slide)
}

func (o *overlap) admitPane(pane state.ID, live *state.List) {
	groups, start, rows := o.takePane(pane)
	last := o.paneOf(start).last
	turn := o.turnOf(last, o.spans)
	for o.lastRows.Set(turn, o.lastRows.Get(turn)+uint64(rows)); groups != 0; {
		o.Store.Trim()
		o.ids = o.lists.Take(&groups, o.ids[:0], o.BatchRows)
		o.admit(live, last)
	}
}

// admit moves the groups at hand from their pane to their keys.
func (o *overlap) admit(live *state.List, last int64) {
	o.keys.reset(len(o.ids))
	o.groups.Resize(len(o.ids))
	o.loadGroupKeys(o.ids, o.keys.Cols, o.keys.Sel, &o.keys.arena)
	added := o.byKey.Upsert(o.keys.Cols, o.keys.Sel, o.groups.IDs, o.groups.Records)
	o.kept = vec.Resize(o.kept, len(added))
	for i, row := range added {
		o.kept[i] = o.groups.IDs[row]
	}
	o.lists.Append(live, o.kept)
	o.records = o.byGroup.EditAll(o.records, o.ids)
	o.windows.admit(o.records, added, last)
	o.byGroup.RemoveAll(o.ids)
}

// listKeys takes the keys, in the order of their first rows.
func (o *overlap) listKeys(live *state.List) {
	o.listed.list = vec.Resize(o.listed.list, o.byKey.Len())
	for keys := range slices.Chunk(o.listed.list, o.BatchRows) {
		o.Store.Trim()
		o.ids = o.lists.Take(live, o.ids[:0], len(keys))
		for i, id := range o.ids {
			keys[i].id = id
		}
		o.records = o.byKey.GetAll(o.records, o.ids)
		o.windows.ordinals(keys, o.records)
	}
	o.listed.sort()
}

// leave takes the keys at hand past the closing window.
func (o *overlap) leave(live *state.List) {
	o.records = o.byKey.EditAll(o.records, o.ids)
	o.windows.leave(o.ids, o.records)
	gone, kept, n := o.ids, vec.Resize(o.kept, len(o.ids)), 0
	for i, id := range o.ids {
		kept[n], gone[i-n] = id, id
		n += vec.Bit(o.records[i] != nil)
	}
	o.kept = kept[:n]
	o.lists.Append(live, o.kept)
	o.byKey.RemoveAll(gone[:len(gone)-n])
}
