package operator

import (
	"math"

	"github.com/eventflux-go/eventflux/internal/aggregate"
	"github.com/eventflux-go/eventflux/internal/state"
	"github.com/eventflux-go/eventflux/vec"
)

// partQueues gives each key of a hopping window a queue of parts: its groups, in order of the last window that they are in.
//
// Invariant: a key's collections hold all of its parts. For summaries the queue is two stacks. A part in the front, as
// the oldest always is, has those of itself and all newer parts in the front; the key has those of the parts in the back.
type partQueues struct {
	*overlap
	hop   *aggregate.Hop
	parts *state.Table

	borrowed        []uint64
	turning, wanted []state.ID
	ends            []state.Record
}

// The words of a part, after those that it shares with a group. A key has as many.
const (
	partLast = iota + groupWords
	partOlder
	partNewer
	partWords

	keyFront  = partLast // that of the newest part in the front
	keyOldest = partOlder
	keyNewest = partNewer
)

const noOrdinal = math.MaxUint64

func newPartQueues(o *overlap, hop *aggregate.Hop) (_ *partQueues, keyWords int) {
	return &partQueues{overlap: o, hop: hop, parts: state.NewTable(o.State, "parts", o.own+partWords)}, o.own + partWords
}

// partsAt lists the part at one end of each key's queue.
func (o *partQueues) partsAt(keys []state.Record, end int) []state.ID {
	o.wanted = vec.Resize(o.wanted, len(keys))
	for i, key := range keys {
		o.wanted[i] = state.ID(key[o.own+end])
	}
	return o.wanted
}

// fetchNewest brings the newest part of each key into the processor's cache.
func (o *partQueues) fetchNewest(keys []state.Record) {
	if o.parts.Len() > state.CachedRecords {
		o.parts.Fetch(o.partsAt(keys, keyNewest))
	}
}

func (o *partQueues) admit(groups []state.Record, added []int32, last int64) {
	for _, row := range added {
		key := o.groups.Records[row][o.own:]
		key[groupOrdinal], key[keyFront] = noOrdinal, uint64(last)
	}
	o.fetchNewest(o.groups.Records)
	o.hop.Enter(o.groups, groups)
	for row, group := range groups {
		o.enqueue(o.groups.Records[row], group, last)
	}
}

func (o *partQueues) summarise(dst, src state.Record) {
	o.hop.MergeSummaries(dst, src)
	dst[o.own+groupOrdinal] = min(dst[o.own+groupOrdinal], src[o.own+groupOrdinal])
}

// enqueue makes a group one of a key's parts. Only a late one has others to pass, as many as it is panes late;
// and only in that many windows of each turn can it reach the front, where it changes all older parts.
func (o *partQueues) enqueue(key, group state.Record, last int64) {
	queue := key[o.own:]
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
		part := o.parts.Edit(older)
		if last > front {
			o.summarise(part, group)
		}
		o.hop.Join(part, group)
		return
	}
	id, part := o.parts.Add()
	copy(part, group[:o.own+groupWords])
	part[o.own+partLast] = uint64(last)
	if newer != state.None && o.lastOf(newer) <= front {
		o.summarise(part, o.parts.Get(newer))
	}
	o.link(queue, older, id)
	o.link(queue, id, newer)
}

func (o *partQueues) lastOf(part state.ID) int64 { return int64(o.parts.Get(part)[o.own+partLast]) }

// link makes two parts of a queue neighbours. Either may be None.
func (o *partQueues) link(queue []uint64, older, newer state.ID) {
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

func (o *partQueues) ordinals(keys []arrival, records []state.Record) {
	o.ends = o.parts.GetAll(o.ends, o.partsAt(records, keyOldest))
	for i, key := range records {
		keys[i].ordinal = min(key[o.own+groupOrdinal], o.ends[i][o.own+groupOrdinal])
	}
}

// contents lends records that last until leave.
func (o *partQueues) contents(records []state.Record) {
	o.ends, o.borrowed = o.parts.GetAll(o.ends, o.partsAt(records, keyOldest)), vec.Resize(o.borrowed, len(records)*o.own)
	for i, key := range records {
		records[i] = o.borrowed[i*o.own:][:o.own]
		o.hop.Borrow(records[i], key)
		o.hop.MergeSummaries(records[i], o.ends[i])
	}
}

func (o *partQueues) leave(ids []state.ID, records []state.Record) {
	for ; len(o.borrowed) > 0; o.borrowed = o.borrowed[:len(o.borrowed)-o.own] {
		o.hop.ClearSummaries(o.borrowed[len(o.borrowed)-o.own:])
	}
	o.expire(ids, records)
	o.leaving = o.leaving[:0]
	for i, key := range records {
		if key[o.own+keyOldest] == uint64(state.None) {
			o.leaving, records[i] = append(o.leaving, key), nil
		}
	}
	o.hop.Free(o.leaving...)
	o.turnOver()
}

// expire removes the parts that were in their last window, and lists the queues that are to be turned over.
func (o *partQueues) expire(ids []state.ID, records []state.Record) {
	keys, oldest := &o.groups, o.partsAt(records, keyOldest)
	keys.Resize(0)
	o.ends = o.parts.GetAll(o.ends, oldest)
	for i, part := range o.ends {
		if int64(part[o.own+partLast]) <= o.end {
			oldest[len(keys.IDs)] = oldest[i]
			keys.IDs, keys.Records = append(keys.IDs, ids[i]), append(keys.Records, records[i])
		}
	}
	o.ends = o.parts.EditAll(o.ends, oldest[:len(keys.IDs)])
	o.hop.Leave(*keys, o.ends)
	o.hop.Free(o.ends...)
	o.fetchNewest(keys.Records)
	for i, part := range o.ends {
		key, next := keys.Records[i], state.ID(part[o.own+partNewer])
		queue := key[o.own:]
		o.parts.Remove(state.ID(queue[keyOldest]))
		if o.link(queue, state.None, next); next != state.None && int64(queue[keyFront]) <= o.end {
			newest := state.ID(queue[keyNewest])
			o.hop.ClearSummaries(key)
			queue[groupOrdinal], queue[keyFront], o.turning = noOrdinal, uint64(o.lastOf(newest)), append(o.turning, newest)
		}
	}
}

// turnOver makes the back of some queues their front, from the newest part to the oldest. It takes a step in
// each by turns, so that their cache misses overlap.
func (o *partQueues) turnOver() {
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
