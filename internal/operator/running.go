package operator

import (
	"slices"

	"github.com/eventflux-go/eventflux/internal/aggregate"
	"github.com/eventflux-go/eventflux/internal/expr"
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
		r.groups.Records[row][r.own+runningRows] += uint64(b.change(row).Weight())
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

// missingTotals adds the groups that have a result even without rows, if the marks end the input and they are
// not there. It returns a batch whose selected rows stand for those. The rows are not to be added.
func (r *running) missingTotals(marks Marks) *Batch {
	totals := r.node.Totals
	if len(r.node.Keys) == 0 {
		totals = [][]*expr.Expr{nil}
	}
	if marks.Latest() != EndOfInput || totals == nil {
		return nil
	}
	b := &Batch{Batch: vec.Batch{Cols: make([]*vec.Vector, len(r.node.Input.Schema())), Rows: len(totals), Sel: vec.All(len(totals))}}
	b.Seq = slices.Repeat(marks.end().Seq, b.Rows)
	for i, column := range r.node.Keys {
		b.Cols[column] = vec.New(totals[0][i].Type, 0)
		for _, total := range totals {
			b.Cols[column].Append(total[i].Value, vec.All(1), &vec.Arena{})
		}
	}
	b.Sel = slices.Clone(r.find(b))
	for _, row := range b.Sel {
		r.groups.Records[row][r.own+runningRows] = 1 // so that it stays
	}
	return b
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
