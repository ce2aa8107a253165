package operator

import (
	"cmp"

	"github.com/eventflux-go/eventflux/internal/expr"
	"github.com/eventflux-go/eventflux/internal/plan"
	"github.com/eventflux-go/eventflux/internal/state"
	"github.com/eventflux-go/eventflux/vec"
)

// pairQueue has the candidates of a [windowJoin], until they are tested and sent a batch at a time.
type pairQueue struct {
	residual *expr.Program
	// retests says that the condition gives the same when a pair goes. If not, any candidate is deleted.
	retests bool
	emitted *int64

	pairs      *output
	candidates []windowPair
	// matched says that the row whose candidates are being tested has found a partner.
	matched    bool
	ids        []state.ID
	at, chosen []int32

	// stamp is the time of what is being handled, and stamps has that of each candidate, if the node asks for it.
	stamp  int64
	stamps []int64
	// The candidates at passAt stand for the rows of input that are in passing, which are of neither side.
	input           *Batch
	passAt, passing []int32
}

// windowPair is a candidate. One that lacks a row follows all others of the row that it has, and stands if none of
// those did.
type windowPair struct {
	rows   [2]state.ID
	side   int // of the row that came or left
	change vec.Change
	isSign bool // it is no pair, but shows that a batch has closed, or passes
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
	j.candidates, j.pairs.Seq = append(j.candidates, pair), append(j.pairs.Seq, seq)
	if j.node.Retracts {
		j.pairs.Changes = append(j.pairs.Changes, cmp.Or(pair.change, vec.Insert))
	}
	if j.node.Stamp != plan.NoColumn {
		j.stamps = append(j.stamps, j.stamp)
	}
	if len(j.candidates) == j.BatchRows {
		j.flush()
	}
}

func (j *windowJoin) flush() {
	if out := j.pairs; len(j.candidates) > 0 {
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
	return j.pairs.Cols[j.node.Widths[plan.Left]+j.node.Widths[plan.Right]:]
}

func (j *windowJoin) load() {
	for side, k := range j.sides {
		cols := j.pairs.Cols[k.first : k.first+k.width]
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
		k.rows.Load(j.ids, cols, j.at, &j.pairs.arena)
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
		j.pairs.Cols[i].Copy(j.passAt, j.input.Cols[i], j.passing)
	}
	j.stamps, j.passAt, j.passing = j.stamps[:0], j.passAt[:0], j.passing[:0]
}

// test returns the candidates that have two rows and pass the condition.
func (j *windowJoin) test() []int32 {
	out := j.pairs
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
	j.pairs.Sel = j.chosen
}
