package operator

import (
	"slices"

	"github.com/eventflux-go/eventflux/internal/expr"
	"github.com/eventflux-go/eventflux/internal/plan"
	"github.com/eventflux-go/eventflux/internal/state"
	"github.com/eventflux-go/eventflux/vec"
)

// windowJoin runs an [orderedJoin] over batches. Pairs are queued as candidates, so that the rest of the condition
// is tested a batch at a time.
type windowJoin struct {
	Site
	*timeline
	orderedJoin
	pairQueue
	node  *plan.WindowJoin
	sides [2]*keeper
	// lingers says that nothing shows when a row leaves, so it may stay until a new row would meet it or the batch ends.
	lingers bool
	// isChained says that its rows carry their time, or that some only pass through to a later join.
	isChained bool

	keyCols      []*vec.Vector
	sels         [2][]int32
	sided, keyed []int32
	idle         []state.ID
	forgets      bool // its keys that have no rows
}

func newWindowJoin(node *plan.WindowJoin, site Site) *windowJoin {
	j := &windowJoin{
		Site: site, node: node, forgets: true,
		pairQueue:   pairQueue{pairs: newOutput(node.Schema()), emitted: &site.State.Numbers("join")[0]},
		orderedJoin: newOrderedJoin(node, site.State, state.WordsOf[keyLists]()),
	}
	j.isChained = node.Stamp != plan.NoColumn || node.Passes != plan.NoColumn
	j.lingers = !node.Retracts && node.Closes == plan.Nowhere &&
		!slices.ContainsFunc(node.Windows[:], func(w plan.Keeping) bool { return w.Kind.IsBatch() })
	j.timeline = newTimeline(node.Input, node.Time, site, j.inOrder)
	for side, name := range []string{"left", "right"} {
		own := site
		own.State = site.State.In(name)
		j.sides[side] = newKeeper(node.Windows[side], node.Input, side*node.Widths[plan.Left], node.Widths[side], own)
		j.sides[side].inBulk = j.lingers
		j.setRows(side, j.sides[side].rows)
	}
	if node.Residual != nil {
		j.residual, j.retests = expr.Compile(node.Residual), node.Residual.Repeatable()
	}
	return j
}

func (j *windowJoin) inOrder(b *Batch) {
	j.Store.Trim()
	if len(b.Sel) > 0 {
		j.begin(b)
	}
	for _, row := range b.Sel {
		now, seq, side := j.timeOf(b, row), b.Seq[row], vec.Bit(b.Cols[j.node.IsRight].Bools[row])
		isDue := min(j.sides[plan.Left].timers.Next(), j.sides[plan.Right].timers.Next()) <= now
		if isDue && (!j.lingers || j.meetsExpired(side, row, now)) {
			j.advance(now, seq)
		}
		if j.isChained && j.letsBy(b, row) {
			continue
		}
		k, key := j.sides[side], j.keyOf.IDs[row]
		id, f := k.take(b, row, now)
		if len(k.left) > 0 {
			j.evict(side, seq)
		}
		if f == fateRefused {
			j.noteIdle(key)
			continue
		}
		if j.isChained && j.node.Held != plan.NoColumn && side == plan.Left {
			k.row(id).passing = !b.Cols[j.node.Held].Bools[row]
		}
		j.link(side, id, key)
		if j.meet(side, id, key, vec.Insert, seq); f == fatePassing {
			j.withdraw(side, seq, id)
		} else if k.Kind == plan.KeepLengthBatch && k.closeIfFull(row) {
			j.evict(side, seq)
		}
	}
	if last := len(b.Sel) - 1; j.lingers && last >= 0 {
		j.advance(j.timeOf(b, b.Sel[last]), b.Seq[b.Sel[last]])
	}
	passed := j.passed(b.Marks)
	times := passed.Time
	for len(times) > 0 && times[len(times)-1] == EndOfInput && j.node.Closes != plan.AfterLeftBatch {
		times = times[:len(times)-1] // which leaves the windows as they are
	}
	if len(times) > 0 {
		j.advance(times[len(times)-1], passed.Seq[0])
	}
	j.end()
	j.pairs.sendMarks(j.Site, b.Marks)
}

// meetsExpired reports whether the oldest partner of a row has outstayed its time.
func (j *windowJoin) meetsExpired(side int, row int32, now int64) bool {
	other := j.sides[1-side]
	for _, oldest := range j.partners(side, j.keyOf.IDs[row]) {
		return other.Kind == plan.KeepTime && oldest.time <= now-other.Size
	}
	return false
}

// letsBy notes a row's time, and passes it on if it is of neither side.
func (j *windowJoin) letsBy(b *Batch, row int32) bool {
	if j.node.Stamp != plan.NoColumn {
		j.stamp = b.Cols[j.node.Stamp].Ints[row]
	}
	if j.node.Passes == plan.NoColumn || !b.Cols[j.node.Passes].Bools[row] {
		return false
	}
	j.passAt, j.passing = append(j.passAt, int32(len(j.candidates))), append(j.passing, row)
	j.queue(windowPair{isSign: true}, b.Seq[row])
	return true
}

// begin stores a batch's rows, and finds their keys.
func (j *windowJoin) begin(b *Batch) {
	sel := b.Sel
	if j.input = b; j.node.Passes != plan.NoColumn {
		j.sided = vec.Where(j.sided, sel, b.Cols[j.node.Passes].Bools, false)
		sel = j.sided
	}
	for side, k := range j.sides {
		j.sels[side] = vec.Where(j.sels[side], sel, b.Cols[j.node.IsRight].Bools, side == plan.Right)
		k.begin(b, j.sels[side])
	}
	for _, key := range j.node.Keys {
		if v := b.Cols[key]; v.HasNulls() {
			j.keyed = vec.Where(j.keyed, sel, v.Nulls, false)
			sel = j.keyed
		}
	}
	j.keyOf.Resize(b.Rows)
	clear(j.keyOf.IDs)
	j.keyCols = columnsAt(columnsAt(j.keyCols[:0], b, j.node.Windows[plan.Left].Partition), b, j.node.Keys)
	j.byKey.Upsert(j.keyCols, sel, j.keyOf.IDs, j.keyOf.Records)
	j.forgets = j.byKey.Len() > state.FewKeys
	for side, rows := range j.held {
		if rows.Len() > state.CachedRecords {
			j.fetchNeighbours(side, sel, b.Cols[j.node.IsRight].Bools)
		}
	}
}

// fetchNeighbours brings into the processor's cache the rows of a side that new ones will follow or meet first.
func (j *windowJoin) fetchNeighbours(side int, sel []int32, isRight []bool) {
	j.ids = j.ids[:0]
	for _, row := range sel {
		lists := state.As[keyLists](j.keyOf.Records[row])
		id := lists.first[side]
		if vec.Bit(isRight[row]) == side {
			id = lists.last[side]
		}
		if id != state.None {
			j.ids = append(j.ids, id)
		}
	}
	j.held[side].Fetch(j.ids)
}

func (j *windowJoin) end() {
	j.removeIdleKeys()
	for _, k := range j.sides {
		k.end()
	}
	j.flush()
}

// noteIdle notes a key that has no rows. It must last until the end of the batch, since later rows may have found it.
func (j *windowJoin) noteIdle(key state.ID) {
	if j.forgets && key != state.None && j.lists(key).isEmpty() {
		j.idle = append(j.idle, key)
	}
}

func (j *windowJoin) removeIdleKeys() {
	still := j.idle[:0]
	for _, key := range j.idle {
		if lists := j.lists(key); lists.isEmpty() {
			lists.first[plan.Left] = key // anything but None, so that a key which was noted twice is removed once
			still = append(still, key)
		}
	}
	j.byKey.RemoveAll(still)
	j.idle = j.idle[:0]
}

// advance fires the timers that are due, in the order of their times.
func (j *windowJoin) advance(now, seq int64) {
	for {
		left, right := j.sides[plan.Left].timers.Next(), j.sides[plan.Right].timers.Next()
		if min(left, right) > min(now, lastTime) {
			return
		}
		side := vec.Bit(right < left)
		at, due := j.sides[side].fire(now)
		if !due {
			return
		}
		if j.stamp = at; j.node.Retracts || j.node.Closes == plan.AfterLeftBatch {
			j.evict(side, j.seqOf(at, seq))
		} else { // nothing shows when they left
			j.evict(side, seq)
		}
	}
}

// evict withdraws the rows that have just left a window.
func (j *windowJoin) evict(side int, seq int64) {
	k := j.sides[side]
	if k.closed && side == plan.Left && j.node.Closes == plan.AfterLeftBatch {
		pair := windowPair{side: side, isSign: true}
		pair.rows[side] = k.witness
		j.queue(pair, seq)
	}
	j.withdraw(side, seq, k.left...)
}

func (j *windowJoin) withdraw(side int, seq int64, ids ...state.ID) {
	k := j.sides[side]
	for _, id := range ids {
		if j.node.Retracts {
			j.meet(side, id, k.peek(id).key, vec.Delete, seq)
		}
		k.retire(id)
		j.noteIdle(j.unlink(side, id))
	}
}

// Tick implements [Ticker].
func (j *windowJoin) Tick(seq int64, _ bool) {
	if j.Deadline() <= j.Now {
		j.advance(j.Now, seq)
		j.end()
	}
}

// Deadline implements [Ticker].
func (j *windowJoin) Deadline() int64 {
	return min(j.deadline(j.sides[plan.Left]), j.deadline(j.sides[plan.Right]))
}
