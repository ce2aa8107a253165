package operator

import (
	"cmp"

	"github.com/eventflux-go/eventflux/internal/plan"
	"github.com/eventflux-go/eventflux/internal/state"
	"github.com/eventflux-go/eventflux/vec"
)

// EventJoin runs an [orderedJoin] with [plan.Expiring] rules, an event at a time. It stores only keys and times: its
// listener keeps the values, under the IDs of the rows. So it is never saved, and its store must not be trimmed.
//
// Invariant: each held row is in its side's queue, or in its tree if it came far out of order. Both are ordered by
// time and then by arrival, and under a window of some length all times are equal.
type EventJoin struct {
	orderedJoin
	plan.Expiring
	to        JoinListener
	preserved [2]bool
	length    int
	span      uint64
	queues    [2]timeQueue
	arrivals  int64
}

// JoinListener is told all that an [EventJoin] does, in order.
type JoinListener interface {
	// Entered gives the arriving row its ID, which is small and is reused once the row has left.
	Entered(side int, id state.ID)
	// Paired is told of the arriving row, and of one that the other side holds.
	Paired(side int, id, partner state.ID)
	// Departed is called once for each row. Padded says that the row is a result by itself.
	Departed(side int, id state.ID, why Departure, matched, padded bool)
}

// Departure is why a row left a join.
type Departure uint8

// The departures.
const (
	Evicted   Departure = iota // its side held too many rows
	Outlived                   // it became older than the window
	Replaced                   // its key held too many rows
	Spent                      // it has made its one pair
	Exhausted                  // nothing more will come
)

type timeQueue struct {
	head, tail state.ID // a row's links[0] is the one before it
	root       uint64
	tree       *state.Forest
	// disorder is the most that a row has come behind the latest time.
	latest   int64
	disorder uint64
}

// countedLists is a key's lists with their lengths.
type countedLists struct {
	keyLists
	rows [2]uint32
}

// NewEventJoin returns the operator for a join with [plan.Expiring] rules.
func NewEventJoin(node *plan.WindowJoin, in state.Scope, to JoinListener) *EventJoin {
	j := &EventJoin{
		orderedJoin: newOrderedJoin(node, in, state.WordsOf[countedLists]()),
		Expiring:    *node.Expiring, to: to, preserved: node.Preserved,
	}
	if window := node.Windows[plan.Left]; window.Kind == plan.KeepTime {
		j.span = uint64(window.Size)
	} else {
		j.length = int(window.Size)
	}
	for side, name := range []string{"left", "right"} {
		j.setRows(side, state.NewRows(in.In(name), nil, state.WordsOf[keptRow]()))
		j.queues[side] = timeQueue{tree: j.held[side].Forest(), latest: NoTime}
	}
	j.keyOf.Resize(1)
	return j
}

// Len returns the number of rows that a side holds.
func (j *EventJoin) Len(side int) int { return j.held[side].Len() }

func (j *EventJoin) counted(key state.ID) *countedLists {
	return state.As[countedLists](j.byKey.Edit(key))
}

// Arrive pairs and holds a row, whose key is the first row of some columns and has no NULL. Its time must be zero
// under a window of some length.
func (j *EventJoin) Arrive(side int, keyCols []*vec.Vector, time int64) {
	j.byKey.Upsert(keyCols, vec.All(1), j.keyOf.IDs, j.keyOf.Records)
	key, lists := j.keyOf.IDs[0], state.As[countedLists](j.keyOf.Records[0])
	id, record := j.held[side].Reserve()
	row := state.As[keptRow](record)
	j.arrivals++
	row.id, row.time, row.arrival = id, time, j.arrivals
	j.link(side, id, key)
	lists.rows[side]++
	j.enqueue(side, row)
	j.to.Entered(side, id)

	for other, partner := range j.partners(side, key) {
		if apart := uint64(max(time, partner.time) - min(time, partner.time)); apart > j.span {
			if partner.time > time && apart-j.span > j.queues[1-side].disorder {
				break // its side is far ahead, and so are all that came after it
			}
			continue
		}
		if row.matched = true; !partner.matched {
			j.row(1-side, other).matched = true
		}
		if !j.Anti {
			j.to.Paired(side, id, other)
		}
		if j.OneShot[1-side] {
			j.remove(1-side, other, Spent)
		}
		if j.OneShot[side] {
			j.remove(side, id, Spent)
			return
		}
	}
	if most := j.PerKey[side]; most > 0 && int(lists.rows[side]) > most {
		j.remove(side, lists.first[side], Replaced)
	}
	if j.length > 0 && j.Len(side) > j.length {
		j.remove(side, j.queues[side].head, Evicted)
	}
}

// Expire removes the rows that are older than the window: by time, then left before right, then by arrival. It
// returns the earliest time that is still held, or [state.Never].
func (j *EventJoin) Expire(now int64) (earliest int64) {
	for {
		side, first := plan.Left, j.first(plan.Left)
		if right := j.first(plan.Right); right != nil && (first == nil || right.time < first.time) {
			side, first = plan.Right, right
		}
		switch {
		case first == nil:
			return state.Never
		case first.time >= now || uint64(now-first.time) <= j.span:
			return first.time
		}
		j.remove(side, first.id, Outlived)
	}
}

// Drain removes all rows: those of the left side and then those of the right, each in the order that they came.
func (j *EventJoin) Drain() {
	for side := range j.queues {
		var rows arrivals
		for row := j.first(side); row != nil; row = j.first(side) {
			rows.list = append(rows.list, arrival{uint64(row.arrival), row.id})
			j.dequeue(side, row)
		}
		rows.sort()
		for _, row := range rows.list {
			j.release(side, row.id, Exhausted)
		}
	}
}

func (j *EventJoin) remove(side int, id state.ID, why Departure) {
	j.dequeue(side, j.row(side, id))
	j.release(side, id, why)
}

func (j *EventJoin) release(side int, id state.ID, why Departure) {
	matched, key := j.row(side, id).matched, j.unlink(side, id)
	lists := j.counted(key)
	if lists.rows[side]--; lists.isEmpty() {
		j.byKey.Remove(key)
	}
	j.held[side].Remove(id)
	j.to.Departed(side, id, why, matched, j.preserved[side] && !matched)
}

func (r *keptRow) compareTimes(other *keptRow) int {
	return cmp.Or(cmp.Compare(r.time, other.time), cmp.Compare(r.arrival, other.arrival))
}

func (r *keptRow) probe(node state.Record) int { return r.compareTimes(state.As[keptRow](node)) }

// first returns the earliest row of a side, or nil.
func (j *EventJoin) first(side int) (row *keptRow) {
	q := &j.queues[side]
	if q.head != state.None {
		row = j.row(side, q.head)
	}
	if q.root != 0 {
		if stray := state.As[keptRow](q.tree.End(q.root, state.Lowest)); row == nil || stray.compareTimes(row) < 0 {
			return stray
		}
	}
	return row
}

func (j *EventJoin) enqueue(side int, row *keptRow) {
	const longestWalk = 32
	q := &j.queues[side]
	q.latest = max(q.latest, row.time)
	q.disorder = max(q.disorder, uint64(q.latest-row.time))
	before, after := q.tail, state.None
	for walked := 0; before != state.None && j.row(side, before).time > row.time; walked++ {
		if walked == longestWalk {
			row.outOfTurn = true
			q.tree.Link(&q.root, row.id, row.probe)
			return
		}
		before, after = state.ID(j.row(side, before).links[0]), before
	}
	row.links[0], row.next = uint64(before), after
	j.splice(side, before, after, row.id, row.id)
}

func (j *EventJoin) dequeue(side int, row *keptRow) {
	if q := &j.queues[side]; row.outOfTurn {
		q.tree.Unlink(&q.root, row.probe)
		return
	}
	before := state.ID(row.links[0])
	j.splice(side, before, row.next, row.next, before)
}

// splice makes next follow the row before, and previous precede the row after. None stands for an end of the queue.
func (j *EventJoin) splice(side int, before, after, next, previous state.ID) {
	q := &j.queues[side]
	if before == state.None {
		q.head = next
	} else {
		j.row(side, before).next = next
	}
	if after == state.None {
		q.tail = previous
	} else {
		j.row(side, after).links[0] = uint64(previous)
	}
}
