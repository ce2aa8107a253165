package aggregate

import (
	"errors"
	"slices"
	"strconv"

	"github.com/eventflux-go/eventflux/internal/state"
	"github.com/eventflux-go/eventflux/vec"
)

// Set computes a query's aggregates. Its operator owns the groups, and lends it the first Width words
// of each one's record. Keeping a group's accumulators side by side costs a row one cache miss, and one
// page of a spilled state, however many aggregates there are.
type Set struct {
	calls    []*runningCall
	direct   []*runningCall // those that are not DISTINCT
	distinct []*distinctValues
	width    int

	// The direct calls are summaries, whose words come first, or collections.
	summaries    []accumulator
	summaryWidth int
	collections  []collection
	holders      []accumulator // the calls that are not selfContained

	in       input
	out      output
	admitted []int32
	accepted []int32
	turns    turns
}

type runningCall struct {
	Call
	accumulator
}

// Groups names the group of each row of a batch.
type Groups struct {
	IDs     []state.ID
	Records []state.Record // for writing, unless only results are read
}

// Resize makes room for n rows.
func (g *Groups) Resize(n int) { g.IDs, g.Records = vec.Resize(g.IDs, n), vec.Resize(g.Records, n) }

// Rows is the input of [Set.Add].
type Rows struct {
	Cols []*vec.Vector
	Groups
	// FirstOrdinal plus a row's index is greater than the same for any row that came earlier.
	FirstOrdinal int64
	// OutOfTurn marks, for [MostlyInTurn], the rows that may leave before others of their groups that came earlier.
	OutOfTurn []bool
	// Fail is told of each row that is refused.
	Fail func(row int32, err error)
}

// NewSet returns a set. If it retracts, rows can leave their groups, and groups cannot be merged.
func NewSet(in state.Scope, calls []Call, retracts bool) *Set {
	return newSet(in, calls, 0, Departure(vec.Bit(retracts)), false)
}

// NewSliding returns a set for [Set.Slide], whose words follow some of its owner's.
func NewSliding(in state.Scope, calls []Call, after int, rows Departure) *Set {
	return newSet(in, calls, after, rows, false)
}

// newSet builds a set that rows can leave one at a time, or a group at a time, or not at all.
func newSet(in state.Scope, calls []Call, after int, rows Departure, groupsLeave bool) *Set {
	s, rowsLeave := &Set{calls: make([]*runningCall, len(calls)), width: after}, rows != Never
	calls = slices.Clone(calls)
	for i := range calls {
		if calls[i].Func == approxCount { // a bit for each coupon would not tell when its last row has left
			calls[i].Distinct = rowsLeave || groupsLeave
		}
	}
	build := func(i int, retracts bool) accumulator {
		at := site{calls[i], in.In("call" + strconv.Itoa(i)), s.width, retracts, rows}
		if at.Distinct {
			at.order = AnyOrder
		}
		c := &runningCall{calls[i], calls[i].Func.build(at)}
		if s.calls[i], s.width = c, s.width+c.width(); !c.Distinct {
			s.direct = append(s.direct, c)
		}
		if _, ok := c.accumulator.(interface{ holdsNothing() }); !ok {
			s.holders = append(s.holders, c.accumulator)
		}
		return c.accumulator
	}
	for i, call := range calls {
		if !call.Distinct && !call.Func.collects {
			s.summaries = append(s.summaries, build(i, rowsLeave))
		}
	}
	s.summaryWidth = s.width
	for i, call := range calls {
		if call.Distinct {
			build(i, rowsLeave || groupsLeave)
		} else if call.Func.collects {
			s.collections = append(s.collections, build(i, rowsLeave || groupsLeave).(collection))
		}
	}
	s.shareDistinctValues(in, rowsLeave)
	return s
}

// Width returns the number of words that the set needs in each record.
func (s *Set) Width() int { return s.width }

var errOverflow = errors.New("this row would take a sum out of the range of its type")

// Add takes the selected rows into their groups. It returns those that it did not refuse, in a slice
// that lasts until the next call.
func (s *Set) Add(rows *Rows, sel []int32) (accepted []int32) {
	if !s.mayOverflow(rows, sel) {
		s.apply(rows, sel, 1)
		return sel
	}
	s.accepted = s.accepted[:0]
	for i, row := range sel {
		if one := sel[i : i+1]; s.mayOverflow(rows, one) {
			rows.Fail(row, errOverflow)
		} else {
			s.apply(rows, one, 1)
			s.accepted = append(s.accepted, row)
		}
	}
	return s.accepted
}

// Retract takes out rows that were added before.
func (s *Set) Retract(rows *Rows, sel []int32) { s.apply(rows, sel, -1) }

func (s *Set) mayOverflow(rows *Rows, sel []int32) bool {
	for _, c := range s.direct {
		if guard, ok := c.accumulator.(guarded); ok && guard.mayOverflow(s.inputOf(c, rows, 1), s.admit(c, rows.Cols, sel)) {
			return true
		}
	}
	return false
}

func (s *Set) apply(rows *Rows, sel []int32, weight int64) {
	for _, c := range s.direct {
		c.add(s.inputOf(c, rows, weight), s.admit(c, rows.Cols, sel))
	}
	for _, d := range s.distinct {
		d.apply(rows, sel, weight)
	}
}

func (s *Set) inputOf(c *runningCall, rows *Rows, weight int64) *input {
	in := &s.in
	*in = input{records: rows.Records, weight: weight, firstOrdinal: rows.FirstOrdinal, outOfTurn: rows.OutOfTurn}
	if c.Arg != NoColumn {
		in.arg = rows.Cols[c.Arg]
	}
	if c.Order != NoColumn {
		in.order = rows.Cols[c.Order]
	}
	return in
}

// admit returns the rows that count for a call: those that pass its filter, with an argument that is not NULL.
func (s *Set) admit(c *runningCall, cols []*vec.Vector, sel []int32) []int32 {
	if c.Filter != NoColumn {
		s.admitted = cols[c.Filter].True(s.admitted, sel)
		sel = s.admitted
	}
	if c.Arg != NoColumn && !c.Func.seesNulls && cols[c.Arg].HasNulls() {
		s.admitted = vec.Where(s.admitted, sel, cols[c.Arg].Nulls, false)
		sel = s.admitted
	}
	return sel
}

// Merge adds the rows of src to a group, and leaves src as it is.
func (s *Set) Merge(dstID state.ID, dst, src state.Record) {
	s.MergeSummaries(dst, src)
	for _, c := range s.collections {
		c.merge(dst, src)
	}
	for _, d := range s.distinct {
		d.merge(dstID, dst, src)
	}
}

// Results sets the selected rows of one column for each call, from records[row]. A result that does not
// fit its type is left NULL, and goes to fail.
func (s *Set) Results(cols []*vec.Vector, records []state.Record, sel []int32, arena *vec.Arena, fail func(int32, error)) {
	out := &s.out
	out.records, out.arena, out.onError = records, arena, fail
	for i, c := range s.calls {
		out.values = cols[i]
		c.result(out, sel)
	}
}

// Free releases what a group holds outside its record, before that is removed.
func (s *Set) Free(records ...state.Record) {
	for _, c := range s.holders {
		for _, record := range records {
			c.free(record)
		}
	}
	for _, d := range s.distinct {
		for _, record := range records {
			d.free(record)
		}
	}
}

// OnlySummarises reports whether a group takes no more room, or time to merge, for having many rows.
func (s *Set) OnlySummarises() bool { return len(s.summaries) == len(s.calls) }
