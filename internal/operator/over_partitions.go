package operator

import (
	"github.com/eventflux-go/eventflux/internal/aggregate"
	"github.com/eventflux-go/eventflux/internal/plan"
	"github.com/eventflux-go/eventflux/internal/state"
	"github.com/eventflux-go/eventflux/vec"
)

// partitions has a record for each key of a PARTITION BY.
//
// Invariant: if they have a life, each has one timer, at or before its expiry, which is moved on only when it fires.
type partitions struct {
	store     *state.Store
	keys      []int
	byKey     *state.Map
	timers    *state.Timers
	life      int64
	touchedAt int // the word after the owner's

	groups  aggregate.Groups
	added   []int32
	keyCols []*vec.Vector
	started *int64
}

func newPartitions(site Site, input plan.Node, keys []int, words int, life int64) *partitions {
	in := site.State.In("partitions")
	return &partitions{
		store: site.Store, keys: keys, timers: state.NewTimers(in), life: life, touchedAt: words,
		started: &in.Numbers("started")[0],
		byKey:   state.NewMap(in, plan.KeyFields(input, keys), words+vec.Bit(life > 0)),
	}
}

// find sets the partition of each selected row.
func (p *partitions) find(b *Batch, sel []int32) {
	p.groups.Resize(b.Rows)
	p.keyCols = columnsAt(p.keyCols[:0], b, p.keys)
	p.added = p.byKey.Upsert(p.keyCols, sel, p.groups.IDs, p.groups.Records)
}

// touch renews the life of the partitions that were just found.
func (p *partitions) touch(sel []int32, timeOf func(row int32) int64) {
	if p.life == 0 {
		return
	}
	for _, row := range p.added {
		*p.started++
		p.timers.Add(state.Timer{Time: timeOf(row) + p.life, Order: *p.started, ID: p.groups.IDs[row]})
	}
	for _, row := range sel {
		p.groups.Records[row][p.touchedAt] = uint64(timeOf(row))
	}
}

// nextExpired returns a partition that has outlived its life, or None. The caller removes it.
func (p *partitions) nextExpired(now int64) state.ID {
	for timer, due := p.timers.Pop(now); due; timer, due = p.timers.Pop(now) {
		p.store.Trim()
		if timer.Time = int64(p.byKey.Get(timer.ID)[p.touchedAt]) + p.life; timer.Time <= now {
			return timer.ID
		}
		p.timers.Add(timer)
	}
	return state.None
}

// expireThen is the tick of a changelog. It empties the partitions that have expired, flushes if there were any or
// the step ends, and then removes them.
func (p *partitions) expireThen(now int64, endsStep bool, empty func(state.ID), flush func()) {
	var expired []state.ID
	for id := p.nextExpired(now); id != state.None; id = p.nextExpired(now) {
		empty(id)
		expired = append(expired, id)
	}
	if endsStep || expired != nil {
		flush()
	}
	for _, id := range expired {
		p.byKey.Remove(id)
		p.store.Trim()
	}
}

// rowQueue is a partition's stored rows, oldest first. The first spare word of each leads to the next.
type rowQueue struct {
	first, last state.ID
	count       int64
}

func (q *rowQueue) push(rows *state.Rows, id state.ID) {
	if q.count++; q.count == 1 {
		q.first = id
	} else {
		rows.Edit(q.last)[0] = uint64(id)
	}
	q.last = id
}

func (q *rowQueue) pop(rows *state.Rows) (id state.ID) {
	id, q.first, q.count = q.first, state.ID(rows.Get(q.first)[0]), q.count-1
	return id
}
