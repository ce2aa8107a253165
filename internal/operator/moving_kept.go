package operator

import (
	"slices"

	"github.com/eventflux-go/eventflux/internal/aggregate"
	"github.com/eventflux-go/eventflux/internal/plan"
	"github.com/eventflux-go/eventflux/internal/state"
	"github.com/eventflux-go/eventflux/vec"
)

// keptGroups is the window of a [moving] aggregate, if that holds rows by a rule. Where it is partitioned by the keys
// of the groups, or counts those, it does so in the groups' own records.
type keptGroups struct {
	*keeper
	departures
	leaving []state.ID
	// The columns that it appends to the rows that enter, and all those of the rows that leave.
	appended, loaded *output
	// latest is the word of a group that has the greatest external time of its rows.
	latest int
}

func newKeptGroups(node *plan.Moving, window *plan.Retain, site Site, makeGroups func(int, aggregate.Departure) *state.Map) *keptGroups {
	k := newKeeper(window.Keeping, window.Input, 0, node.Kept, site)
	isGroups := func(keys []int) bool {
		return len(keys) > 0 && slices.Equal(slices.Sorted(slices.Values(keys)), slices.Sorted(slices.Values(node.Keys)))
	}
	rows, timeWords, latest := aggregate.AnyOrder, vec.Bit(k.Kind == plan.KeepExternalTime), 0
	if k.Kind == plan.KeepExternalTime || k.Kind == plan.KeepSorted {
		rows = aggregate.MostlyInTurn
	}
	switch {
	case len(k.Key) > 0 && isGroups(slices.Concat(k.Partition, k.Key)):
		k.counters = makeGroups(state.WordsOf[keyCounter](), aggregate.OldestFirst)
		k.shared = k.counters
	case isGroups(k.windowKey):
		if k.Kind == plan.KeepLength {
			rows = aggregate.OldestFirst
		}
		latest = state.WordsOf[keptWindow]()
		k.setWindows(makeGroups(latest+timeWords, rows))
		k.shared = k.windows
	default:
		makeGroups(timeWords, rows)
	}
	loaded := newOutput(slices.Concat(window.Input.Schema()[:node.Kept], plan.SlidingFields))
	return &keptGroups{keeper: k, appended: newOutput(plan.SlidingFields), loaded: loaded, latest: latest}
}

func (k *keptGroups) enter(b *Batch, rows *aggregate.Rows) []int32 {
	if k.shared == k.windows {
		k.windowOf = rows.Groups
	} else if k.shared != nil {
		k.counterOf = rows.Groups
	}
	k.beginFresh(b)
	k.appended.reset(b.Rows)
	rows.Cols = append(rows.Cols, k.appended.Cols...)
	arrivals, held := k.appended.Cols[plan.SlidingArrival].Ints, k.appended.Cols[plan.SlidingHeld].Bools
	d := &k.departures
	d.begin(d.entering[:0])
	k.leaving, rows.OutOfTurn = k.leaving[:0], vec.Resize(rows.OutOfTurn, b.Rows)
	for _, row := range b.Sel {
		id, f := k.take(b, row, 0)
		if k.leaving = append(k.leaving, k.left...); f == fateRefused {
			continue
		}
		r := state.As[keptRow](k.added.Records[row])
		r.key, r.outOfTurn = rows.IDs[row], k.isOutOfTurn(r, row, rows.Records[row])
		arrivals[row], held[row], rows.OutOfTurn[row] = *k.arrivals, f == fateHeld, r.outOfTurn
		d.entering = append(d.entering, row)
		d.steps = append(d.steps, aggregate.Step{Left: int32(len(k.leaving)), Entered: int32(len(d.entering))})
		if f == fatePassing {
			k.leaving = append(k.leaving, id)
		} else if k.Kind == plan.KeepFirstUnique { // it will never leave
			k.retire(id)
		}
	}
	k.end()
	k.free()
	d.groups = vec.Resize(d.groups, len(k.leaving))
	return d.entering
}

// isOutOfTurn reports whether a row that was just taken may leave before another of its group.
func (k *keptGroups) isOutOfTurn(r *keptRow, row int32, group state.Record) bool {
	switch k.Kind {
	case plan.KeepSorted:
		w := state.As[keptWindow](k.windowOf.Records[row])
		return w.head == state.None || w.tail != r.id
	case plan.KeepExternalTime:
		latest := savedTime{state.As[int64](group[k.latest:])}
		latest.raise(r.time)
		return r.time < latest.get()
	default:
		return false
	}
}

func (k *keptGroups) leave(m *aggregate.Moves) (more bool) {
	from, to := k.next(m, k.BatchRows)
	ids, loaded, appended := k.leaving[from:to], k.loaded, k.loaded.Cols[k.width:]
	loaded.reset(len(ids))
	k.rows.Load(ids, loaded.Cols, loaded.Sel, &loaded.arena)
	arrivals, held := appended[plan.SlidingArrival].Ints, appended[plan.SlidingHeld].Bools
	m.Leaving.OutOfTurn = vec.Resize(m.Leaving.OutOfTurn, len(ids))
	for i, id := range ids {
		row := k.peek(id)
		m.Leaving.IDs[i], arrivals[i], held[i], m.Leaving.OutOfTurn[i] = row.key, row.arrival, !row.passing, row.outOfTurn
	}
	k.rows.RemoveAll(ids)
	copy(m.Leaving.Cols, loaded.Cols[:k.width])
	copy(m.Leaving.Cols[len(m.Leaving.Cols)-len(appended):], appended)
	return to < len(k.leaving)
}

func (k *keptGroups) forget(groups []state.ID) []state.ID {
	switch k.shared {
	case nil:
		return groups
	case k.windows:
		groups, k.emptied = append(groups, k.emptied...), k.emptied[:0]
		return onlyIdle(k.windows, groups, (*keptWindow).isIdle)
	}
	groups, k.idle = append(groups, k.idle...), k.idle[:0]
	return onlyIdle(k.counters, groups, (*keyCounter).isIdle)
}
