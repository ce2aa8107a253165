package operator

import (
	"slices"

	"github.com/eventflux-go/eventflux/internal/aggregate"
	"github.com/eventflux-go/eventflux/internal/plan"
	"github.com/eventflux-go/eventflux/internal/state"
	"github.com/eventflux-go/eventflux/vec"
)

// running is what the aggregates without a window have in common.
//
// Invariant: byKey has a group for each key whose rows' weights sum above zero. With a time to live, each
// has one timer, at or before its expiry, which is moved on only when it fires.
type running struct {
	Site
	*accumulation
	node     *plan.Aggregate
	byKey    *state.Map
	own      int // the first word of a group's record after its accumulators
	timers   *state.Timers
	ttl      int64
	ordinals *int64 // rows seen so far, selected or not
	// turn counts the stretches of input within which a group is visited once. A group's stamp is the
	// turn of its last visit, so none has to be cleared.
	turn *int64

	groups  aggregate.Groups
	keyCols []*vec.Vector
	scratch []int32
	marks   output
}

// The words of a group, after its accumulators. Only one with a time to live has the last.
const (
	runningRows = iota
	runningStamp
	runningTouched
)

func newRunning(node *plan.Aggregate, site Site) Operator {
	numbers := site.State.Numbers("running")
	r := &running{
		Site: site, accumulation: newAccumulation(node, site), node: node, timers: state.NewTimers(site.State),
		ttl: node.TTL.Microseconds(), ordinals: &numbers[0], turn: &numbers[1],
	}
	r.own = r.set.Width()
	r.byKey = state.NewMap(site.State.In("groups"), plan.KeyFields(node.Input, node.Keys), r.own+runningTouched+vec.Bit(r.ttl > 0))
	if node.Emit == plan.Changes {
		return &changelog{running: r}
	}
	return newVersions(r)
}

// find sets the group of each selected row, and returns the rows that added one.
func (r *running) find(b *Batch) (added []int32) {
	r.Store.Trim()
	r.groups.Resize(b.Rows)
	r.keyCols = columnsAt(r.keyCols[:0], b, r.node.Keys)
	added = r.byKey.Upsert(r.keyCols, b.Sel, r.groups.IDs, r.groups.Records)
	if r.ttl > 0 {
		for _, row := range added {
			r.timers.Add(state.Timer{Time: r.Now + r.ttl, Order: *r.ordinals + int64(row), ID: r.groups.IDs[row]})
		}
		for _, row := range b.Sel {
			r.groups.Records[row][r.own+runningTouched] = uint64(r.Now)
		}
	}
	return added
}

// count adds the weights of a changelog's rows to their groups.
func (r *running) count(b *Batch, sel []int32) {
	for _, row := range sel {
		weight := int64(1)
		if len(b.Changes) > 0 {
			weight = b.Changes[row].Weight()
		}
		r.groups.Records[row][r.own+runningRows] += uint64(weight)
	}
}

// apply takes the rows with one weight into or out of their groups, and returns those that it accepted.
func (r *running) apply(b *Batch, sel []int32, weight int64) []int32 {
	if len(b.Changes) > 0 {
		r.scratch = withWeight(r.scratch, b, sel, weight)
		sel = r.scratch
	} else if weight < 0 {
		return nil
	}
	rows := r.rowsOf(b, r.groups, *r.ordinals)
	if weight < 0 {
		r.set.Retract(rows, sel)
		return sel
	}
	return r.set.Add(rows, sel)
}

// isGone reports whether a group's last row has left. Without GROUP BY there is a result even then.
func (r *running) isGone(record state.Record) bool {
	return r.node.Retracts && record[r.own+runningRows] == 0 && len(r.node.Keys) > 0 &&
		!slices.ContainsFunc(r.node.Calls, func(c aggregate.Call) bool { return c.Func.Forever != nil })
}

func (r *running) remove(id state.ID) {
	r.set.Free(r.byKey.Edit(id))
	r.byKey.Remove(id)
}

// emptyInput returns a batch whose one row stands for the group of an aggregate without GROUP BY, if the
// marks end an input that had no row. The row is not to be added.
func (r *running) emptyInput(marks Marks) *Batch {
	if marks.Latest() != EndOfInput || len(r.node.Keys) > 0 || *r.turn > 0 {
		return nil
	}
	return &Batch{Batch: vec.Batch{Rows: 1, Sel: vec.All(1)}, Seq: marks.end().Seq}
}

// Deadline implements [Ticker].
func (r *running) Deadline() int64 { return r.timers.Next() }

// nextExpired returns a group that has outlived its time to live, or None.
func (r *running) nextExpired() state.ID {
	for timer, due := r.timers.Pop(r.Now); due; timer, due = r.timers.Pop(r.Now) {
		r.Store.Trim()
		if timer.Time = int64(r.byKey.Get(timer.ID)[r.own+runningTouched]) + r.ttl; timer.Time <= r.Now {
			return timer.ID
		}
		r.timers.Add(timer)
	}
	return state.None
}
