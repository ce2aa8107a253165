package operator

import (
	"slices"

	"github.com/eventflux-go/eventflux/internal/plan"
	"github.com/eventflux-go/eventflux/internal/state"
	"github.com/eventflux-go/eventflux/vec"
)

// join pairs the rows of two inputs by key. It stores each row as it comes, and when the round is drained
// lets them meet in the order that they entered the app, or for a join as of a time, in the order of that.
//
// Invariant: byKey has each key that a stored row has, with a list for each side of the rows that can still
// be met, oldest first. A listed row knows how many on the other side match it.
type join struct {
	Site
	node  *plan.Join
	byKey *state.Map
	lists state.View[joinKey]
	sides [2]*joinSide
	pairs *pairing
	// settles is true if a left row leaves its list at its first match.
	settles bool

	events   runs
	arrivals []joinRow
	// early has the rows that wait for the watermark, in a join as of a time.
	early     *state.Timers
	watermark int64

	thinned Marks
	present []int32
	ids     []state.ID
	keys    struct {
		ids     []state.ID
		records []state.Record
	}
	cols []*vec.Vector
}

type joinSide struct {
	plan.Side
	*join
	index int
	rows  *state.Rows
	rowLinks
	// Rows that stay for good leave out what their key holds. inKeys has that key, or -1, for each stored column, and
	// inRows has the rest, as columns of the input.
	inKeys, inRows []int
	loading        []*vec.Vector
	// unlists is false if a row stays for good, and so needs no link to the previous one.
	unlists bool
	// stamps is true if its rows match only later ones, which can then skip the newest part of a list.
	stamps bool
	// cursor is the next row that a probe will meet.
	cursor state.ID
	// twins leads from a key and a row's values to the latest listed row that has them, if the input retracts.
	twins        *state.Map
	twinKey      *vec.Vector
	vacated      vacancy
	timers       *state.Timers
	nextDue      int64
	run          expiringRun
	due, rowKeys []state.ID
	ordinals     *int64
	watermark    int64
	// ttl, if not 0, is how long it keeps a row. Its timers then go by the clock, and not by the watermark.
	ttl int64
}

// joinRow is a row that has yet to meet the other side.
type joinRow struct {
	id, key, twins   state.ID
	weight           int8
	change           vec.Change // set if its side retracts
	horizon, expires int64
}

func newJoin(node *plan.Join, site Site) *join {
	j := &join{Site: site, node: node, early: state.NewTimers(site.State.In("early")), watermark: NoTime, settles: settlesRows(node)}
	j.byKey = state.NewMap(site.State.In("keys"), plan.KeyFields(node.Sides[plan.Left].Input, node.Sides[plan.Left].Keys), state.WordsOf[joinKey]())
	j.lists = state.ViewOf[joinKey](j.byKey)
	for index, name := range []string{"left", "right"} {
		in := site.State.In(name)
		s := &joinSide{
			Side: node.Sides[index], join: j, index: index, timers: state.NewTimers(in), ordinals: &in.Numbers("side")[0], watermark: NoTime,
		}
		retracts := s.Side.Input.Updating() && node.Version == plan.AllRows
		if s.Expires == plan.NoColumn {
			s.ttl = node.TTL.Microseconds()
		}
		spare := state.WordsOf[listedRow]()
		if s.stamps = s.Time != plan.NoColumn && node.Sides[1-index].Grace < s.Shift; s.stamps {
			spare = state.WordsOf[stampedRow]()
		} else if retracts || s.Expires != plan.NoColumn || s.ttl > 0 {
			spare = state.WordsOf[chainedRow]()
		} else if node.Version != plan.AllRows || s.counts() {
			spare = state.WordsOf[linkedRow]()
		}
		s.unlists, s.nextDue = spare > state.WordsOf[listedRow](), s.timers.Next()
		s.inKeys = slices.Repeat([]int{-1}, len(s.Columns))
		if !s.unlists && !s.Passing {
			s.inKeys = s.InKeys()
		}
		for i, column := range s.Columns {
			if s.inKeys[i] < 0 {
				s.inRows = append(s.inRows, column)
			}
		}
		s.rows = state.NewRows(in, plan.KeyFields(s.Side.Input, s.inRows), spare)
		s.rowLinks = newRowLinks(s.rows, spare)
		if retracts {
			s.twinKey = vec.New(vec.BigInt.Type(), 0)
			s.twins = state.NewMap(in.In("twins"), append(s.Stored(), vec.Field{Type: s.twinKey.Type, NotNull: true}), 2)
		}
		j.sides[index] = s
	}
	j.pairs = newPairing(j)
	return j
}

// Input implements [Junction].
func (j *join) Input(index int) Operator { return j.sides[index] }

// Push stores rows, which then wait for Drain.
func (s *joinSide) Push(b *Batch) {
	if sel := s.admit(b); len(sel) > 0 {
		s.store(b, sel)
	}
	s.events.endRun()
	marks := b.Marks
	if len(marks.Seq) > 1 && !s.node.PassesTime && !s.sides[1-s.index].Preserved && marks.Latest() != EndOfInput {
		marks = s.thin(marks) // nothing shows just when the watermark moves
	}
	s.events.addMarks(marks, len(s.sides)+s.index)
}

// admit returns the rows that count, and reports those that may have missed a match by coming late.
func (s *joinSide) admit(b *Batch) []int32 {
	if s.Time == plan.NoColumn || len(b.Sel) == 0 {
		return b.Sel
	}
	if len(b.Changes) == 0 && b.allFrom(b.Cols[s.Time].Ints, s.Shift, s.watermark) {
		return b.Sel
	}
	s.present = s.present[:0]
	for _, row := range b.Sel {
		t, horizon := b.Cols[s.Time].Ints[row], max(b.horizon(row), s.watermark)
		switch change := b.change(row); {
		case change == vec.UpdateBefore: // its next version ends it
		case change != vec.Delete && t+s.Shift < horizon:
			s.FailInput(s.index, b, row, Late{Time: t, Watermark: horizon})
		default:
			s.present = append(s.present, row)
		}
	}
	return s.present
}

func (s *joinSide) store(b *Batch, sel []int32) {
	s.Store.Trim()
	s.ids, s.keys.ids, s.keys.records = vec.Resize(s.ids, b.Rows), vec.Resize(s.keys.ids, b.Rows), vec.Resize(s.keys.records, b.Rows)
	s.cols = columnsAt(s.cols[:0], b, s.Keys)
	s.byKey.Upsert(s.cols, sel, s.keys.ids, s.keys.records)
	first := len(s.arrivals)
	s.arrivals = slices.Grow(s.arrivals, len(sel))[:first+len(sel)]
	arrivals := s.arrivals[first:]
	s.describe(arrivals, b, sel)

	s.cols = columnsAt(s.cols[:0], b, s.inRows)
	s.rows.Add(s.cols, sel, s.ids, s.keys.records)
	for i, row := range sel {
		arrivals[i].id, state.As[listedRow](s.keys.records[row]).key = s.ids[row], arrivals[i].key
	}
	if s.node.Version != plan.AllRows {
		s.await(b, sel, arrivals)
		s.arrivals = s.arrivals[:first]
		return
	}
	if s.twins != nil {
		s.findTwins(b, sel, arrivals)
	}
	events, seqs, input := s.events.extend(len(sel)), b.Seq, s.index^vec.Bit(s.node.RightFirst)
	for i, row := range sel {
		events[i] = mergeItem{seqs[row], int64(first + i), input}
	}
}

// describe fills in all but the IDs of some rows, whose keys are at hand.
func (s *joinSide) describe(arrivals []joinRow, b *Batch, sel []int32) {
	keys, records := s.keys.ids, s.keys.records
	for i, row := range sel {
		state.As[joinKey](records[row]).users++
		arrival := &arrivals[i] // filled in place, since copying a struct just written stalls the processor
		arrival.key, arrival.weight, arrival.horizon, arrival.expires = keys[row], int8(b.change(row).Weight()), b.horizon(row), EndOfInput
	}
	refuseNulls := func(v *vec.Vector) {
		for i := 0; v.HasNulls() && i < len(sel); i++ {
			if v.Nulls[sel[i]] {
				arrivals[i].expires = unmatchable
			}
		}
	}
	if s.Expires != plan.NoColumn {
		times, grace := b.Cols[s.Expires].Ints, s.Grace
		for i, row := range sel {
			arrivals[i].expires = times[row] + grace
		}
		refuseNulls(b.Cols[s.Expires])
	}
	for i := 0; i < len(s.Keys) && !s.node.NullsMatch; i++ {
		refuseNulls(b.Cols[s.Keys[i]])
	}
}

// unmatchable is when a row with a NULL key or time bound expires.
const unmatchable = NoTime

func (s *joinSide) findTwins(b *Batch, sel []int32, arrivals []joinRow) {
	s.twinKey.Reset(b.Rows)
	for i, row := range sel {
		s.twinKey.Ints[row] = int64(arrivals[i].key)
	}
	s.cols = append(s.cols, s.twinKey)
	s.twins.Upsert(s.cols, sel, s.ids, s.keys.records)
	for i, row := range sel {
		arrivals[i].twins, arrivals[i].change = s.ids[row], b.change(row)
		s.keys.records[row][1]++ // the rows that wait to use it
	}
}

// Drain implements [Junction].
func (j *join) Drain() {
	for _, s := range j.sides {
		if s.ttl > 0 && s.nextDue <= j.Now {
			s.expire(j.Now, 0)
		}
	}
	for _, event := range j.events.merged() {
		if event.input < len(j.sides) {
			j.sides[event.input^vec.Bit(j.node.RightFirst)].arrive(&j.arrivals[event.value], event.seq)
		} else {
			j.sides[event.input-len(j.sides)].advance(event.value, event.seq)
		}
	}
	for _, s := range j.sides {
		s.endRun()
	}
	j.arrivals = j.arrivals[:0]
	j.pairs.finish()
}

// Renumber implements [Junction].
func (j *join) Renumber(number Renumbering) {
	j.events.renumber(func(rank int, seq int64) int64 {
		if rank < len(j.sides) {
			return number(rank^vec.Bit(j.node.RightFirst), seq)
		}
		return number(rank-len(j.sides), seq)
	})
}

// arrive has a row meet the other side, and then lists it, or takes its twin off the list.
func (s *joinSide) arrive(row *joinRow, seq int64) {
	other, id := s.sides[1-s.index], row.id
	// What the other side can no longer send need not be waited for, unless it is to be retracted.
	keeps := !s.Passing && row.expires != unmatchable && (s.twins != nil || row.expires >= other.watermark && other.watermark != EndOfInput)
	if s.twins != nil {
		if id = s.useTwin(row, keeps); id != row.id {
			s.pairs.discard(s.index, row.id)
		}
	}
	at := &step{side: int8(s.index), weight: row.weight, row: id, seq: seq, horizon: row.horizon}
	if !other.Passing && row.expires != unmatchable {
		s.probe(row, at)
	}

	switch at.kind = passed; {
	case !keeps:
	case s.twins != nil && other.Passing && s.revise(row, id, seq):
		at.kind = met
	case row.weight < 0:
		s.unlist(id)
	default:
		if s.list(id, row.key); s.Expires != plan.NoColumn {
			s.schedule(id, row.expires)
		} else if s.ttl > 0 {
			s.schedule(id, s.Now+s.ttl)
		}
		if at.kind = met; !s.counts() && !other.counts() {
			return
		}
	}
	s.pairs.add(at)
}

// useTwin records an insert's values, or returns the listed row that a delete stands for.
func (s *joinSide) useTwin(row *joinRow, keeps bool) state.ID {
	twins, id := s.twins.Edit(row.twins), row.id
	switch {
	case !keeps:
	case row.weight > 0:
		s.chained.Edit(id).fellow, twins[0] = state.ID(twins[0]), uint64(id)
	default:
		id = state.ID(twins[0])
		twins[0] = uint64(s.chained.Get(id).fellow)
	}
	if twins[1]--; twins[0] == 0 && twins[1] == 0 {
		s.twins.Remove(row.twins)
	}
	return id
}

// advance moves a side's watermark, which expires rows of the other.
func (s *joinSide) advance(to, seq int64) {
	other := s.sides[1-s.index]
	if s.watermark = max(s.watermark, to); other.nextDue < to && other.ttl == 0 {
		other.expire(to-1, seq)
	}

	both := min(s.watermark, other.watermark)
	if s.node.Version == plan.AllRows && (s.Passing || other.Passing) {
		both = s.sides[vec.Bit(!s.sides[plan.Left].Passing)].watermark // a table holds no stream back
	}
	if both <= s.join.watermark {
		return
	}
	if s.join.watermark = both; s.node.Version != plan.AllRows {
		s.release(seq)
	}
	if both == EndOfInput {
		s.pairs.marks.Add(seq, both)
	} else if s.node.PassesTime {
		s.pairs.marks.Add(seq, both-s.node.HoldBack)
	}
}

// Waiting implements [Waiter].
func (j *join) Waiting() (rows int64) {
	for _, s := range j.sides {
		if s.Expires != plan.NoColumn || s.Passing {
			rows += int64(s.rows.Len())
		}
	}
	return rows
}
