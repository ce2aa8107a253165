package operator

import (
	"slices"

	"github.com/eventflux-go/eventflux/internal/aggregate"
	"github.com/eventflux-go/eventflux/internal/plan"
	"github.com/eventflux-go/eventflux/internal/state"
	"github.com/eventflux-go/eventflux/vec"
)

// versions emits a group's totals for each row that is inserted, at that row's position. For
// [plan.FirstRow] it emits only each new key.
type versions struct {
	*running
	out      *output
	results  []*vec.Vector
	emitted  []int32
	gone     []state.ID
	part     Batch
	mostRows int // in a part
}

func newVersions(r *running) *versions {
	v := &versions{running: r, out: newOutput(r.node.Schema()), mostRows: vec.MaxRows}
	if slices.ContainsFunc(r.node.Calls, func(c aggregate.Call) bool { return c.Func.Lists }) {
		v.mostRows = 16 // each may have a result of 16 MiB
	}
	v.results = v.out.Cols[len(r.node.Keys):]
	return v
}

func (v *versions) Push(b *Batch) {
	for sel := range slices.Chunk(b.Sel, v.mostRows) {
		v.part = *b
		v.part.Sel = sel
		added := v.begin(&v.part)
		if v.node.Emit == plan.FirstRow {
			v.emitted = append(v.emitted, added...)
		} else {
			v.addInTurns(&v.part)
		}
		v.send()
	}
	*v.ordinals += int64(b.Rows)
	if totals := v.missingTotals(b.Marks); totals != nil && v.node.Emit == plan.EachRow && !v.node.Retracts && len(totals.Sel) > 0 {
		v.begin(totals)
		v.emit(totals.Sel)
		v.send()
	}
	v.marks.sendMarks(v.Site, b.Marks)
}

func (v *versions) begin(b *Batch) (added []int32) {
	added = v.find(b)
	out := v.out
	out.arena.Reset()
	copy(out.Cols, v.keyCols)
	for _, result := range v.results {
		result.Reset(b.Rows)
	}
	out.Rows, out.Seq, out.Horizon, v.emitted = b.Rows, b.Seq, b.Horizon, v.emitted[:0]
	return added
}

// addInTurns cuts a batch wherever a row meets a group whose totals have yet to be read. The rows between
// two cuts are then added and read as one vector.
func (v *versions) addInTurns(b *Batch) {
	sel, records, stamp := b.Sel, v.groups.Records, v.own+runningStamp
	for len(sel) > 0 {
		*v.turn++
		n, turn := 0, uint64(*v.turn)
		for ; n < len(sel) && records[sel[n]][stamp] != turn; n++ {
			if b.change(sel[n]).Weight() > 0 {
				records[sel[n]][stamp] = turn
			}
		}
		v.apply(b, sel[:n], -1)
		v.emit(v.apply(b, sel[:n], 1))
		sel = sel[n:]
	}
	if v.node.Retracts {
		v.removeGone(b)
	}
}

func (v *versions) emit(rows []int32) {
	v.set.Results(v.results, v.groups.Records, rows, &v.out.arena, v.out.noteFailure)
	v.emitted = append(v.emitted, rows...)
}

func (v *versions) removeGone(b *Batch) {
	v.count(b, b.Sel)
	v.gone = v.gone[:0]
	for _, row := range b.Sel {
		if record := v.groups.Records[row]; v.isGone(record) {
			record[v.own+runningRows], v.gone = 1, append(v.gone, v.groups.IDs[row]) // so that no other row lists it again
			v.set.Free(record)
		}
	}
	v.byKey.RemoveAll(v.gone)
}

func (v *versions) send() {
	v.out.Sel = v.emitted
	v.out.send(v.Site)
}

// Tick implements [Ticker].
func (v *versions) Tick(int64, bool) {
	for id := v.nextExpired(); id != state.None; id = v.nextExpired() {
		v.remove(id)
	}
}
