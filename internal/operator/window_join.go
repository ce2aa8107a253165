package operator

import (
	"cmp"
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
	node     *plan.WindowJoin
	sides    [2]*keeper
	residual *expr.Program
	// retests says that the condition gives the same when a pair goes. If not, any candidate is deleted.
	retests bool
	// lingers says that nothing shows when a row leaves, so that can wait until another would meet it.
	lingers bool
	emitted *int64

	keyCols []*vec.Vector
	sels    [2][]int32
	keyed   []int32
	idle    []state.ID
	forgets bool // its keys that have no rows

	out        *output
	candidates []windowPair
	// matched says that the row whose candidates are being tested has found a partner.
	matched    bool
	ids        []state.ID
	at, chosen []int32

	// isChained is false if the node has no use for what follows.
	isChained bool
	// stamp is the time of what is being handled, and stamps has that of each candidate, if the node asks for it.
	stamp  int64
	stamps []int64
	// Some candidates stand for rows of the batch at hand that only pass.
	input                  *Batch
	sided, passAt, passing []int32
}

// windowPair is a candidate. One that lacks a row follows all others of the row that it has, and stands if none of
// those did.
type windowPair struct {
	rows   [2]state.ID
	side   int // of the row that came or left
	change vec.Change
	isSign bool // it is no pair, but shows that a batch has closed, or passes
}

func newWindowJoin(node *plan.WindowJoin, site Site) *windowJoin {
	j := &windowJoin{
		Site: site, node: node, out: newOutput(node.Schema()), emitted: &site.State.Numbers("join")[0], forgets: true,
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
		if min(j.sides[plan.Left].timers.Next(), j.sides[plan.Right].timers.Next()) <= now && (!j.lingers || j.meetsExpired(side, row, now)) {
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
	j.out.sendMarks(j.Site, b.Marks)
}

// meetsExpired reports whether the first partner of a row has outstayed its time.
func (j *windowJoin) meetsExpired(side int, row int32, now int64) bool {
	other := j.sides[1-side]
	for _, first := range j.partners(side, j.keyOf.IDs[row]) {
		return other.Kind == plan.KeepTime && first.time <= now-other.Size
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

// meet queues the candidates of a row.
func (j *windowJoin) meet(side int, id, key state.ID, change vec.Change, seq int64) {
	pair := windowPair{side: side, change: change}
	pair.rows[side] = id
	queued := j.node.Preserved[side]
	for partner := range j.partners(side, key) {
		both := pair
		both.rows[1-side], queued = partner, true
		j.queue(both, seq)
	}
	if j.node.Preserved[side] {
		j.queue(pair, seq)
	}
	if j.node.Closes == plan.AfterEachRow && queued && change == vec.Insert && j.sides[side].Kind != plan.KeepJoined {
		pair.isSign = true
		j.queue(pair, seq)
	}
}

func (j *windowJoin) queue(pair windowPair, seq int64) {
	j.candidates, j.out.Seq = append(j.candidates, pair), append(j.out.Seq, seq)
	if j.node.Retracts {
		j.out.Changes = append(j.out.Changes, cmp.Or(pair.change, vec.Insert))
	}
	if j.node.Stamp != plan.NoColumn {
		j.stamps = append(j.stamps, j.stamp)
	}
	if len(j.candidates) == j.BatchRows {
		j.flush()
	}
}

func (j *windowJoin) flush() {
	if out := j.out; len(j.candidates) > 0 {
		out.reset(len(j.candidates))
		j.load()
		j.carry()
		j.choose(j.test())
		out.send(j.Site)
		j.candidates, out.Seq, out.Changes = j.candidates[:0], out.Seq[:0], out.Changes[:0]
	}
	for _, k := range j.sides {
		k.free()
	}
	j.Store.Trim()
}

func (j *windowJoin) appended() []*vec.Vector {
	return j.out.Cols[j.node.Widths[plan.Left]+j.node.Widths[plan.Right]:]
}

func (j *windowJoin) load() {
	for side, k := range j.sides {
		cols := j.out.Cols[k.first : k.first+k.width]
		arrivals := j.appended()[plan.PairArrivals+side].Ints
		j.ids, j.at = j.ids[:0], j.at[:0]
		clear(arrivals)
		for i, pair := range j.candidates {
			if id := pair.rows[side]; id != state.None {
				j.ids, j.at, arrivals[i] = append(j.ids, id), append(j.at, int32(i)), k.peek(id).arrival
				continue
			}
			for _, v := range cols {
				v.SetNull(int32(i))
			}
		}
		k.rows.Load(j.ids, cols, j.at, &j.out.arena)
	}
}

// carry fills in the times, and the rows that pass.
func (j *windowJoin) carry() {
	copy(j.appended()[plan.PairTime].Ints, j.stamps)
	for i, v := range j.appended()[plan.PairCarried:] {
		for row := range v.NullMask() {
			v.Nulls[row] = true
		}
		if len(j.passing) > 0 {
			v.Copy(j.passAt, j.input.Cols[j.node.Carried[i]], j.passing)
		}
	}
	for i := 0; i < j.node.Widths[plan.Left] && len(j.passing) > 0; i++ {
		j.out.Cols[i].Copy(j.passAt, j.input.Cols[i], j.passing)
	}
	j.stamps, j.passAt, j.passing = j.stamps[:0], j.passAt[:0], j.passing[:0]
}

// test returns the candidates that have two rows and pass the condition.
func (j *windowJoin) test() []int32 {
	out := j.out
	j.at = j.at[:0]
	for i, pair := range j.candidates {
		if pair.rows[1-pair.side] != state.None && (j.retests || pair.change == vec.Insert) {
			j.at = append(j.at, int32(i))
		}
	}
	if out.Sel = j.at; j.residual == nil || len(j.at) == 0 {
		return j.at
	}
	results, failures := j.residual.Eval(out.Cols, out.Rows, out.Sel, j.Now)
	j.at = j.drop(j.at, &out.Batch, failures)
	return results[0].True(j.at, j.at)
}

// choose selects the pairs that passed, and the padded rows that stand.
func (j *windowJoin) choose(passed []int32) {
	appended := j.appended()
	j.chosen = j.chosen[:0]
	for i, pair := range j.candidates {
		if pair.isSign {
			appended[plan.SlidingArrival].Ints[i], j.chosen = 0, append(j.chosen, int32(i))
			continue
		}
		row, stands := j.sides[pair.side].row(pair.rows[pair.side]), len(passed) > 0 && int(passed[0]) == i
		switch {
		case stands:
			passed, j.matched = passed[1:], j.node.Preserved[pair.side]
		case pair.rows[1-pair.side] == state.None:
			if pair.change == vec.Insert {
				row.padded = !j.matched
			}
			stands, j.matched = row.padded, false
		case pair.change == vec.Delete:
			stands = !j.retests
		}
		if stands {
			*j.emitted++
			appended[plan.SlidingArrival].Ints[i], appended[plan.SlidingHeld].Bools[i] = *j.emitted, !row.passing
			j.chosen = append(j.chosen, int32(i))
		}
	}
	j.out.Sel = j.chosen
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
