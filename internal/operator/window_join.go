package operator

import (
	"slices"

	"github.com/eventflux-go/eventflux/internal/aggregate"
	"github.com/eventflux-go/eventflux/internal/expr"
	"github.com/eventflux-go/eventflux/internal/plan"
	"github.com/eventflux-go/eventflux/internal/state"
	"github.com/eventflux-go/eventflux/vec"
)

// windowJoin pairs each row with those that the other side's window holds. Pairs are queued as candidates, so that
// the rest of the condition is tested a batch at a time.
//
// Invariant: each held row whose key has no NULL is in its side's list for that key, oldest first.
type windowJoin struct {
	Site
	*timeline
	node     *plan.WindowJoin
	sides    [2]*keeper
	byKey    *state.Map
	residual *expr.Program
	emitted  *int64

	keyOf   aggregate.Groups
	keyCols []*vec.Vector
	sels    [2][]int32
	keyed   []int32
	idle    []state.ID

	out        *output
	candidates []windowPair
	// matched says that the row whose candidates are being tested has found a partner.
	matched    bool
	ids        []state.ID
	at, chosen []int32
}

// keyLists has each side's rows with one key.
type keyLists struct{ first, last [2]state.ID }

// windowPair is a candidate. One that lacks a row follows all others of the row that it has, and stands if none of
// those did.
type windowPair struct {
	rows   [2]state.ID
	side   int // of the row that came or left
	change vec.Change
	closes bool // it only shows that a batch has closed
}

func newWindowJoin(node *plan.WindowJoin, site Site) *windowJoin {
	keys := plan.KeyFields(node.Input, slices.Concat(node.Windows[plan.Left].Partition, node.Keys))
	j := &windowJoin{
		Site: site, node: node, out: newOutput(node.Schema()), emitted: &site.State.Numbers("join")[0],
		byKey: state.NewMap(site.State.In("keys"), keys, state.WordsOf[keyLists]()),
	}
	j.timeline = newTimeline(node.Input, node.Time, site, j.inOrder)
	for side, name := range []string{"left", "right"} {
		own := site
		own.State = site.State.In(name)
		j.sides[side] = newKeeper(node.Windows[side], node.Input, side*node.Widths[plan.Left], node.Widths[side], own)
	}
	if node.Residual != nil {
		j.residual = expr.Compile(node.Residual)
	}
	return j
}

func (j *windowJoin) lists(key state.ID) *keyLists { return state.As[keyLists](j.byKey.Edit(key)) }

func (j *windowJoin) inOrder(b *Batch) {
	j.Store.Trim()
	if len(b.Sel) > 0 {
		j.begin(b)
	}
	for _, row := range b.Sel {
		now, seq, side := j.timeOf(b, row), b.Seq[row], vec.Bit(b.Cols[j.node.IsRight].Bools[row])
		j.advance(now, seq)
		k, key := j.sides[side], j.keyOf.IDs[row]
		id, f := k.take(b, row, now)
		if j.evict(side, seq); f == fateRefused {
			j.noteIdle(key)
			continue
		}
		j.link(side, id, key)
		if j.meet(side, id, vec.Insert, seq); f == fatePassing {
			j.withdraw(side, seq, id)
		} else if k.closeIfFull(row) {
			j.evict(side, seq)
		}
	}
	if passed := j.passed(b.Marks); len(passed.Seq) > 0 && (passed.Latest() != EndOfInput || j.node.ShowsCloses) {
		j.advance(passed.Latest(), passed.Seq[0])
	}
	j.end()
	j.out.sendMarks(j.Site, b.Marks)
}

// begin stores a batch's rows, and finds their keys.
func (j *windowJoin) begin(b *Batch) {
	for side, k := range j.sides {
		j.sels[side] = vec.Where(j.sels[side], b.Sel, b.Cols[j.node.IsRight].Bools, side == plan.Right)
		k.begin(b, j.sels[side])
	}
	sel := b.Sel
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
}

func (j *windowJoin) end() {
	j.idle = removeIdle(j.byKey, j.idle, func(l *keyLists) bool { return l.first == [2]state.ID{} })
	for _, k := range j.sides {
		k.end()
	}
	j.flush()
}

func (j *windowJoin) noteIdle(key state.ID) {
	if key != state.None && j.lists(key).first == [2]state.ID{} {
		j.idle = append(j.idle, key)
	}
}

func (j *windowJoin) advance(now, seq int64) {
	for side, k := range j.sides {
		for at, due := k.expire(now); due; at, due = k.expire(now) {
			j.evict(side, j.seqOf(at, seq))
		}
	}
}

// evict withdraws the rows that have just left a window.
func (j *windowJoin) evict(side int, seq int64) {
	k := j.sides[side]
	if k.closed && side == plan.Left && j.node.ShowsCloses {
		j.queue(windowPair{rows: [2]state.ID{k.left[0]}, closes: true}, seq)
	}
	j.withdraw(side, seq, k.left...)
}

func (j *windowJoin) link(side int, id, key state.ID) {
	if key == state.None {
		return
	}
	k, lists := j.sides[side], j.lists(key)
	row := k.row(id)
	if row.key, row.before, lists.last[side] = key, lists.last[side], id; row.before == state.None {
		lists.first[side] = id
	} else {
		k.row(row.before).after = id
	}
}

func (j *windowJoin) withdraw(side int, seq int64, ids ...state.ID) {
	k := j.sides[side]
	for _, id := range ids {
		if j.node.Retracts {
			j.meet(side, id, vec.Delete, seq)
		}
		k.retire(id)
		row := *k.peek(id)
		if row.key == state.None {
			continue
		}
		lists := j.lists(row.key)
		if row.before == state.None {
			lists.first[side] = row.after
		} else {
			k.row(row.before).after = row.after
		}
		if row.after == state.None {
			lists.last[side] = row.before
		} else {
			k.row(row.after).before = row.before
		}
		j.noteIdle(row.key)
	}
}

// meet queues the candidates of a row.
func (j *windowJoin) meet(side int, id state.ID, change vec.Change, seq int64) {
	pair, other := windowPair{side: side, change: change}, 1-side
	if pair.rows[side] = id; j.sides[side].peek(id).key != state.None {
		pair.rows[other] = j.lists(j.sides[side].peek(id).key).first[other]
	}
	for ; pair.rows[other] != state.None; pair.rows[other] = j.sides[other].peek(pair.rows[other]).after {
		j.queue(pair, seq)
	}
	if j.node.Preserved[side] {
		j.queue(pair, seq)
	}
}

func (j *windowJoin) queue(pair windowPair, seq int64) {
	j.candidates, j.out.Seq = append(j.candidates, pair), append(j.out.Seq, seq)
	if j.node.Retracts {
		j.out.Changes = append(j.out.Changes, pair.change)
	}
	if len(j.candidates) == j.BatchRows {
		j.flush()
	}
}

func (j *windowJoin) flush() {
	if out := j.out; len(j.candidates) > 0 {
		out.reset(len(j.candidates))
		j.load()
		j.choose(j.test())
		out.send(j.Site)
		j.candidates, out.Seq, out.Changes = j.candidates[:0], out.Seq[:0], out.Changes[:0]
	}
	for _, k := range j.sides {
		k.free()
	}
	j.Store.Trim()
}

func (j *windowJoin) load() {
	for side, k := range j.sides {
		cols := j.out.Cols[k.first : k.first+k.width]
		arrivals := j.out.Cols[len(j.out.Cols)-len(plan.PairFields)+side].Ints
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

// test returns the candidates that have two rows and pass the condition.
func (j *windowJoin) test() []int32 {
	out := j.out
	j.at = j.at[:0]
	for i, pair := range j.candidates {
		if pair.rows[1-pair.side] != state.None {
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
	appended := j.out.Cols[j.node.Widths[plan.Left]+j.node.Widths[plan.Right]:]
	j.chosen = j.chosen[:0]
	for i, pair := range j.candidates {
		row, stands := j.sides[pair.side].row(pair.rows[pair.side]), len(passed) > 0 && int(passed[0]) == i
		switch {
		case pair.closes:
			appended[plan.SlidingArrival].Ints[i], j.chosen = 0, append(j.chosen, int32(i))
		case stands:
			passed, j.matched = passed[1:], j.node.Preserved[pair.side]
		case pair.rows[1-pair.side] == state.None:
			if pair.change == vec.Insert {
				row.padded = !j.matched
			}
			stands, j.matched = row.padded, false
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
