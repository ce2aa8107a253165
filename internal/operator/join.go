package operator

import (
	"math"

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
	sides [2]*joinSide
	pairs *pairing

	events   runs
	arrivals []joinRow
	// early has the rows that wait for the watermark, in a join as of a time.
	early     *state.Timers
	watermark int64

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
	// twins leads from a key and a row's values to the latest listed row that has them, if the input retracts.
	twins     *state.Map
	twinKey   *vec.Vector
	timers    *state.Timers
	latest    int64 // of its timers
	nextDue   int64
	ordinals  *int64
	watermark int64
}

// The words of a key: the ends of each side's list, and the number of stored rows that have it.
const (
	keyUsers = 2
	keyWords = 3
)

// The spare words of a stored row. The last is only there if its side retracts.
const (
	rowLinks = iota // the previous row above the next; before it is listed, whether it is a delete
	rowKey          // its key above the number of its matches
	rowTwin         // the row with the same values that was listed before it
)

// joinRow is a row that has yet to meet the other side.
type joinRow struct {
	id, key, twins   state.ID
	weight           int8
	horizon, expires int64
}

func newJoin(node *plan.Join, site Site) *join {
	j := &join{Site: site, node: node, early: state.NewTimers(site.State.In("early")), watermark: NoTime}
	j.byKey = state.NewMap(site.State.In("keys"), plan.KeyFields(node.Sides[plan.Left].Input, node.Sides[plan.Left].Keys), keyWords)
	for index, name := range []string{"left", "right"} {
		in := site.State.In(name)
		s := &joinSide{
			Side: node.Sides[index], join: j, index: index, timers: state.NewTimers(in), ordinals: &in.Numbers("side")[0], watermark: NoTime,
		}
		retracts := s.Side.Input.Updating() && node.Version == plan.AllRows
		s.rows, s.nextDue, s.latest = state.NewRows(in, s.Stored(), rowTwin+vec.Bit(retracts)), s.timers.Next(), NoTime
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
	s.events.addMarks(b.Marks, len(s.sides)+s.index)
}

// admit returns the rows that count, and reports those that may have missed a match by coming late.
func (s *joinSide) admit(b *Batch) []int32 {
	if s.Time == plan.NoColumn || len(b.Sel) == 0 {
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
	for _, row := range sel {
		s.keys.records[row][keyUsers]++
		arrival := joinRow{key: s.keys.ids[row], weight: int8(b.change(row).Weight()), horizon: b.horizon(row), expires: EndOfInput}
		if s.Expires != plan.NoColumn {
			if arrival.expires = b.Cols[s.Expires].Ints[row] + s.Grace; b.Cols[s.Expires].IsNull(row) {
				arrival.expires = unmatchable
			}
		}
		s.arrivals = append(s.arrivals, arrival)
	}
	arrivals := s.arrivals[first:]
	for _, key := range s.cols {
		for i := 0; key.HasNulls() && !s.node.NullsMatch && i < len(sel); i++ {
			if key.Nulls[sel[i]] {
				arrivals[i].expires = unmatchable
			}
		}
	}

	s.cols = columnsAt(s.cols[:0], b, s.Columns)
	s.rows.Add(s.cols, sel, s.ids, s.keys.records)
	for i, row := range sel {
		arrivals[i].id, s.keys.records[row][rowKey] = s.ids[row], uint64(arrivals[i].key)<<32
	}
	if s.node.Version != plan.AllRows {
		s.await(b, sel, arrivals)
		s.arrivals = s.arrivals[:first]
		return
	}
	if s.twins != nil {
		s.findTwins(b, sel, arrivals)
	}
	for i, row := range sel {
		s.events.items = append(s.events.items, mergeItem{b.Seq[row], int64(first + i), s.index})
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
		arrivals[i].twins = s.ids[row]
		s.keys.records[row][1]++ // the rows that wait to use it
	}
}

// await makes rows wait until the watermark is past their time. Their order settles ties: a version goes
// before the rows that should see it. A delete has no time of its own, and takes effect at the watermark.
func (s *joinSide) await(b *Batch, sel []int32, arrivals []joinRow) {
	second := (s.index == plan.Left) == (s.node.Version == plan.AtOrBefore)
	for i, row := range sel {
		t, record := max(arrivals[i].horizon, s.watermark), s.keys.records[row]
		if arrivals[i].weight > 0 || !b.Cols[s.Time].IsNull(row) && b.Cols[s.Time].Ints[row] > t {
			t = b.Cols[s.Time].Ints[row]
		}
		record[rowLinks] = uint64(vec.Bit(arrivals[i].weight < 0) | vec.Bit(arrivals[i].expires == unmatchable)<<1)
		*s.ordinals++
		s.early.Add(state.Timer{Time: t, Order: int64(vec.Bit(second))<<62 | *s.ordinals, ID: arrivals[i].id})
	}
}

// Drain implements [Junction].
func (j *join) Drain() {
	for _, event := range j.events.merged() {
		if event.input < len(j.sides) {
			j.sides[event.input].arrive(&j.arrivals[event.value], event.seq)
		} else {
			j.sides[event.input-len(j.sides)].advance(event.value, event.seq)
		}
	}
	j.arrivals = j.arrivals[:0]
	j.pairs.finish()
}

// arrive has a row meet the other side, and then lists it, or takes its twin off the list.
func (s *joinSide) arrive(row *joinRow, seq int64) {
	other, id := s.sides[1-s.index], row.id
	// What the other side can no longer send need not be waited for, unless it is to be retracted.
	keeps := !s.Passing && row.expires != unmatchable && (s.twins != nil || row.expires >= other.watermark && other.watermark != EndOfInput)
	if s.twins != nil {
		if id = s.useTwin(row, keeps); id != row.id {
			s.pairs.add(step{kind: discard, side: int8(s.index), row: row.id})
		}
	}
	at := step{side: int8(s.index), weight: row.weight, row: id, seq: seq, horizon: row.horizon}
	if !other.Passing && row.expires != unmatchable {
		for at.other = state.ID(s.byKey.Get(row.key)[other.index] >> 32); at.other != state.None; {
			next := state.ID(other.rows.Get(at.other)[rowLinks])
			s.pairs.add(at)
			at.other = next
		}
	}

	switch at.kind = met; {
	case !keeps:
		at.kind = passed
	case row.weight < 0:
		at.kind = passed
		s.unlist(id)
	default:
		s.list(id, row.key)
		s.schedule(id, row.expires)
	}
	s.pairs.add(at)
}

// useTwin records an insert's values, or returns the listed row that a delete stands for.
func (s *joinSide) useTwin(row *joinRow, keeps bool) state.ID {
	twins, id := s.twins.Edit(row.twins), row.id
	switch {
	case !keeps:
	case row.weight > 0:
		s.rows.Edit(id)[rowTwin], twins[0] = twins[0], uint64(id)
	default:
		id = state.ID(twins[0])
		twins[0] = s.rows.Get(id)[rowTwin]
	}
	if twins[1]--; twins[0] == 0 && twins[1] == 0 {
		s.twins.Remove(row.twins)
	}
	return id
}

func (s *joinSide) list(id, key state.ID) {
	ends := &s.byKey.Edit(key)[s.index]
	if last := state.ID(*ends); last == state.None {
		*ends = uint64(id) << 32
	} else {
		s.rows.Edit(last)[rowLinks] |= uint64(id)
		s.rows.Edit(id)[rowLinks] = uint64(last) << 32
	}
	*ends = *ends&^math.MaxUint32 | uint64(id)
}

func (s *joinSide) unlist(id state.ID) {
	record := s.rows.Get(id)
	previous, next, key := record[rowLinks]>>32, record[rowLinks]&math.MaxUint32, state.ID(record[rowKey]>>32)
	if previous == 0 {
		setHigh(&s.byKey.Edit(key)[s.index], next)
	} else {
		setLow(&s.rows.Edit(state.ID(previous))[rowLinks], next)
	}
	if next == 0 {
		setLow(&s.byKey.Edit(key)[s.index], previous)
	} else {
		setHigh(&s.rows.Edit(state.ID(next))[rowLinks], previous)
	}
}

func setLow(word *uint64, half uint64)  { *word = *word&^math.MaxUint32 | half }
func setHigh(word *uint64, half uint64) { *word = *word&math.MaxUint32 | half<<32 }

func (s *joinSide) schedule(id state.ID, expires int64) {
	if s.Expires == plan.NoColumn {
		return
	}
	// Where nothing shows when a row goes, it may stay a moment longer, so that timers come in order.
	const moment = 1_000_000
	if !s.Preserved && expires < s.latest && expires > s.latest-moment {
		expires = s.latest
	}
	*s.ordinals++
	s.timers.Add(state.Timer{Time: expires, Order: *s.ordinals, ID: id})
	s.latest, s.nextDue = expires, min(s.nextDue, expires)
}

// advance moves a side's watermark, which expires rows of the other.
func (s *joinSide) advance(to, seq int64) {
	other := s.sides[1-s.index]
	if s.watermark = max(s.watermark, to); other.nextDue < to {
		for timer, due := other.timers.Pop(to - 1); due; timer, due = other.timers.Pop(to - 1) {
			other.unlist(timer.ID)
			s.pairs.add(step{kind: expiredRow, side: int8(other.index), weight: 1, row: timer.ID, seq: seq, horizon: NoTime})
		}
		other.nextDue = other.timers.Next()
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

// release lets the rows that the watermark has passed meet, in a join as of a time.
func (j *join) release(seq int64) {
	for timer, due := j.early.Pop(j.watermark - 1); due; timer, due = j.early.Pop(j.watermark - 1) {
		s := j.sides[vec.Bit((timer.Order>>62 == 1) != (j.node.Version == plan.AtOrBefore))]
		record := s.rows.Edit(timer.ID)
		row := joinRow{id: timer.ID, key: state.ID(record[rowKey] >> 32), weight: 1, horizon: NoTime, expires: EndOfInput}
		isDelete := record[rowLinks]&1 != 0
		if record[rowLinks]&2 != 0 {
			row.expires = unmatchable
		}
		if record[rowLinks] = 0; s.index == plan.Left {
			s.arrive(&row, seq)
			continue
		}
		if old := state.ID(j.byKey.Get(row.key)[plan.Right]); old != state.None {
			s.unlist(old)
			j.pairs.add(step{kind: discard, side: plan.Right, row: old})
		}
		if isDelete || row.expires == unmatchable {
			j.pairs.add(step{kind: discard, side: plan.Right, row: row.id})
		} else {
			s.list(row.id, row.key)
		}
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

func (s *joinSide) remove(id state.ID) {
	key := state.ID(s.rows.Get(id)[rowKey] >> 32)
	s.rows.Remove(id)
	users := &s.byKey.Edit(key)[keyUsers]
	if *users--; *users == 0 {
		s.byKey.Remove(key)
	}
}
