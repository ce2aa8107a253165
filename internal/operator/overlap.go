package operator

import (
	"math"
	"slices"

	"github.com/eventflux-go/eventflux/internal/aggregate"
	"github.com/eventflux-go/eventflux/internal/plan"
	"github.com/eventflux-go/eventflux/internal/state"
	"github.com/eventflux-go/eventflux/vec"
)

// overlap puts hopping and cumulating windows together from panes, at a cost for each group and each result
// that does not depend on how many panes a window has. A cumulating window only gains panes, so each key has
// just a total. A hopping one also loses them, so each key has a queue of parts: its groups, in order of the
// last window that they are in.
//
// Invariant: byKey and live have each key with rows in the next window, which has a timer. A key's collections
// hold all of its parts. For summaries the queue is two stacks. A part in the front, as the oldest always is,
// has those of itself and all newer parts in the front; the key has those of the parts in the back.
type overlap struct {
	*panes
	set   *aggregate.Set
	byKey *state.Map
	live  state.Array
	parts *state.Table

	moving   []state.ID
	keys     *output
	listed   arrivals
	borrowed []uint64
	turning  []state.ID
}

// The words of a part, after those that it shares with a group. A key has as many.
const (
	partLast = iota + sharedWords
	partOlder
	partNewer
	partWords

	keyFront  = partLast // that of the newest part in the front; for Cumulate, the key's last window
	keyOldest = partOlder
	keyNewest = partNewer
)

const noOrdinal = math.MaxUint64

// groupOfKey names a key to the aggregates. It counts down, so that no part or pane's group has the same name.
func groupOfKey(id state.ID) state.ID { return ^id }

func newOverlap(p *panes, set *aggregate.Set, key vec.Schema) *overlap {
	o := &overlap{
		panes: p, set: set, keys: newOutput(key), live: state.NewArray(p.State, "live"),
		byKey: state.NewMap(p.State.In("keys"), key, p.own+partWords), parts: state.NewTable(p.State, "parts", p.own+partWords),
	}
	p.closeWindow, p.closed.recordOf, p.closed.loadKeys = o.closeWindow, o.byKey.Get, o.byKey.LoadKeys
	if p.Kind == plan.Hop {
		p.heirs, p.closed.recordOf = o.parts, o.whole
	}
	return o
}

func (o *overlap) closeWindow(end, seq int64) {
	for _, pane := range o.due {
		last := o.paneOf(o.startOfPane(pane)).last
		o.eachGroup(pane, func(id state.ID) {
			if o.moving = append(o.moving, id); len(o.moving) == o.BatchRows {
				o.admit(last)
			}
		})
		o.admit(last)
		o.byStart.Remove(pane)
	}

	o.listed.list = o.listed.list[:0]
	for i := range o.byKey.Len() {
		o.Store.Trim()
		id := state.ID(o.live.Get(i))
		key := o.byKey.Get(id)[o.own:]
		ordinal := key[groupOrdinal]
		if oldest := state.ID(key[keyOldest]); oldest != state.None {
			ordinal = min(ordinal, o.parts.Get(oldest)[o.own+groupOrdinal])
		}
		o.listed.list = append(o.listed.list, arrival{ordinal, id})
	}
	o.listed.sort()
	kept := 0
	for keys := range slices.Chunk(o.listed.list, o.BatchRows) {
		o.Store.Trim()
		if !o.isRepeat(end) {
			o.emit(keys, end, seq)
		}
		for _, key := range keys {
			if o.expire(key.id, end) {
				o.live.Set(kept, uint64(key.id))
				kept++
			}
		}
		o.turnOver()
	}
	if kept > 0 {
		o.timers.Add(state.Timer{Time: end + o.Slide, Order: NoTime})
	}
}

// admit moves groups from their pane to their keys.
func (o *overlap) admit(last int64) {
	o.keys.reset(len(o.moving))
	o.groups.Resize(len(o.moving))
	o.loadGroupKeys(o.moving, o.keys.Cols, o.keys.Sel, &o.keys.arena)
	known := o.byKey.Len()
	for i, row := range o.byKey.Upsert(o.keys.Cols, o.keys.Sel, o.groups.IDs, o.groups.Records) {
		o.live.Set(known+i, uint64(o.groups.IDs[row]))
		key := o.groups.Records[row][o.own:]
		key[groupOrdinal], key[keyFront] = noOrdinal, uint64(last)
	}
	for row, id := range o.moving {
		name, key, group := groupOfKey(o.groups.IDs[row]), o.groups.Records[row], o.byGroup.Edit(id)
		if o.Kind == plan.Hop {
			o.set.Pour(name, key, group, 1)
			o.enqueue(key, group, last)
		} else {
			o.summarise(key, group)
			o.takeOver(name, key, group)
		}
		o.byGroup.Remove(id)
	}
	o.moving = o.moving[:0]
}

func (o *overlap) summarise(dst, src state.Record) {
	o.set.MergeSummaries(dst, src)
	dst[o.own+groupOrdinal] = min(dst[o.own+groupOrdinal], src[o.own+groupOrdinal])
}

// takeOver moves a group's collections and count of rows to a record that has its summaries already.
func (o *overlap) takeOver(name state.ID, dst, group state.Record) {
	o.set.Pour(name, dst, group, 1)
	dst[o.own+groupRows] += group[o.own+groupRows]
	o.set.Free(group)
}

// enqueue makes a group one of a key's parts. Only a late one has others to pass, as many as it is panes late;
// and only in that many windows of each turn can it reach the front, where it changes all older parts.
func (o *overlap) enqueue(key, group state.Record, last int64) {
	queue, id := key[o.own:], state.ID(group[o.own+groupHeir])
	older, newer := state.ID(queue[keyNewest]), state.None
	for older != state.None && o.lastOf(older) > last {
		older, newer = state.ID(o.parts.Get(older)[o.own+partOlder]), older
	}
	front := int64(queue[keyFront])
	if last > front {
		o.summarise(key, group)
	}
	for at := older; last <= front && at != state.None; {
		part := o.parts.Edit(at)
		o.summarise(part, group)
		at = state.ID(part[o.own+partOlder])
	}
	if older != state.None && o.lastOf(older) == last {
		if last > front {
			o.summarise(o.parts.Edit(older), group)
		}
		o.takeOver(older, o.parts.Edit(older), group)
		o.parts.Remove(id)
		return
	}
	part := o.parts.Edit(id)
	copy(part, group[:o.own+sharedWords])
	part[o.own+partLast] = uint64(last)
	if newer != state.None && o.lastOf(newer) <= front {
		o.summarise(part, o.parts.Get(newer))
	}
	o.link(queue, older, id)
	o.link(queue, id, newer)
}

func (o *overlap) lastOf(part state.ID) int64 { return int64(o.parts.Get(part)[o.own+partLast]) }

// link makes two parts of a queue neighbours. Either may be None.
func (o *overlap) link(queue []uint64, older, newer state.ID) {
	if older == state.None {
		queue[keyOldest] = uint64(newer)
	} else {
		o.parts.Edit(older)[o.own+partNewer] = uint64(newer)
	}
	if newer == state.None {
		queue[keyNewest] = uint64(older)
	} else {
		o.parts.Edit(newer)[o.own+partOlder] = uint64(older)
	}
}

func (o *overlap) emit(keys []arrival, end, seq int64) {
	from, to := o.bounds(end)
	for _, key := range keys {
		o.closed.add(key.id, from, to, seq)
	}
	o.borrowed = slices.Grow(o.borrowed[:0], len(keys)*o.own)
	o.contents.emit(&o.closed)
	o.closed.reset()
	for rest := o.borrowed; len(rest) > 0; rest = rest[o.own:] {
		o.set.ClearSummaries(rest)
	}
}

// whole returns the contents of all of a key's parts, in a record that lasts until they are emitted.
func (o *overlap) whole(id state.ID) state.Record {
	key := o.byKey.Get(id)
	o.borrowed = o.borrowed[:len(o.borrowed)+o.own]
	record := o.borrowed[len(o.borrowed)-o.own:]
	o.set.Borrow(record, key)
	o.set.MergeSummaries(record, o.parts.Get(state.ID(key[o.own+keyOldest])))
	return record
}

// expire removes what was in its last window, and reports whether the key has more.
func (o *overlap) expire(id state.ID, end int64) (remains bool) {
	key := o.byKey.Edit(id)
	queue := key[o.own:]
	oldest := state.ID(queue[keyOldest])
	if oldest == state.None && int64(queue[keyFront]) > end || oldest != state.None && o.lastOf(oldest) > end {
		return true
	}
	if oldest != state.None {
		part := o.parts.Edit(oldest)
		next := state.ID(part[o.own+partNewer])
		if remains = next != state.None; remains {
			o.set.Pour(groupOfKey(id), key, part, -1)
			if o.link(queue, state.None, next); part[o.own+partLast] == queue[keyFront] {
				o.set.ClearSummaries(key)
				o.turning = append(o.turning, state.ID(queue[keyNewest]))
				queue[groupOrdinal], queue[keyFront] = noOrdinal, uint64(o.lastOf(state.ID(queue[keyNewest])))
			}
		}
		o.release(part)
		o.parts.Remove(oldest)
	}
	if !remains {
		o.release(key)
		o.byKey.Remove(id)
	}
	return remains
}

// turnOver makes the back of some queues their front, from the newest part to the oldest. It takes a step in
// each by turns, so that their cache misses overlap.
func (o *overlap) turnOver() {
	for len(o.turning) > 0 {
		o.Store.Trim()
		next := o.turning[:0]
		for _, id := range o.turning {
			part := o.parts.Get(id)
			if older := state.ID(part[o.own+partOlder]); older != state.None {
				o.summarise(o.parts.Edit(older), part)
				next = append(next, older)
			}
		}
		o.turning = next
	}
}
