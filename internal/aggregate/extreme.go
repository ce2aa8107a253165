package aggregate

import (
	"cmp"
	"math"

	"github.com/eventflux-go/eventflux/internal/state"
	"github.com/eventflux-go/eventflux/vec"
)

// newExtreme builds a minimum or maximum. One that lasts forever takes no notice of rows that leave.
func newExtreme(side int, forever bool) func(site) accumulator {
	return func(s site) accumulator {
		switch {
		case s.retracts && !forever:
			return newRetractingChoice(s, side)
		case s.Param.Kind.Storage() == vec.Ints && side == state.Lowest:
			return intExtreme{at: s.at, flip: math.MaxInt64}
		case s.Param.Kind.Storage() == vec.Ints:
			return intExtreme{at: s.at, flip: 1 << 63}
		}
		return newChosen(s, side, false)
	}
}

// newByArrival builds FIRST or LAST.
func newByArrival(side int) func(site) accumulator {
	return func(s site) accumulator {
		if s.retracts {
			return newRetractingChoice(s, side)
		}
		return newChosen(s, side, true)
	}
}

func newRetractingChoice(s site, side int) accumulator {
	switch {
	case s.order == OldestFirst:
		return newCandidates(s, side)
	case s.order == MostlyInTurn && !s.Func.ByArrival:
		return newMostlyInTurn(s, side)
	}
	return sortedEnd{newSortedValues(s), side}
}

// newLatest takes no notice of rows that leave: a sliding window reads it just after each arrival.
func newLatest(s site) accumulator { return newChosen(s, state.Highest, true) }

// intExtreme flips bits so that the best value is the largest unsigned one, and the zero of a new group
// loses to all. Then a row needs no branch. Its words are that value, and whether there is one.
type intExtreme struct {
	selfContained
	at   int
	flip uint64
}

func (intExtreme) width() int { return 2 }

func (e intExtreme) add(in *input, sel []int32) {
	if in.weight < 0 {
		return
	}
	records, values := in.records, in.arg.Ints
	for _, row := range sel {
		words := (*[2]uint64)(records[row][e.at:])
		words[0], words[1] = max(words[0], uint64(values[row])^e.flip), 1
	}
}

func (e intExtreme) merge(dst, src state.Record) {
	dst[e.at], dst[e.at+1] = max(dst[e.at], src[e.at]), dst[e.at+1]|src[e.at+1]
}

func (e intExtreme) result(out *output, sel []int32) {
	for _, row := range sel {
		if record := out.records[row]; record[e.at+1] == 0 {
			out.values.SetNull(row)
		} else {
			out.values.Ints[row] = int64(record[e.at] ^ e.flip)
		}
	}
}

// chosen keeps the value of one row: the lowest or highest, by value or by arrival. Its words are a tag
// and the value. The tag is zero without a row, and else twice the row's ordinal, plus 2, plus 1 if the
// value is not NULL.
type chosen struct {
	at        int
	cell      state.Cell
	better    int // the result of a comparison that a new row wins
	byArrival bool
	isText    bool
	scratch   *vec.Vector
	arena     vec.Arena
}

func newChosen(s site, side int, byArrival bool) *chosen {
	return &chosen{
		at: s.at, cell: state.NewCell(s.scope, s.Param), better: 2*side - 1, byArrival: byArrival,
		isText: s.Param.Kind.Storage() == vec.Strings, scratch: vec.New(s.Param, 1),
	}
}

func (c *chosen) width() int { return 1 + c.cell.Width() }

func (c *chosen) add(in *input, sel []int32) {
	if in.weight < 0 {
		return
	}
	for i, row := range sel {
		c.fetchAhead(in.records, sel, i)
		tag := uint64(in.ordinal(row)+1)<<1 | uint64(vec.Bit(!in.arg.IsNull(row)))
		c.offer(in.records[row][c.at:], tag, in.arg, row)
	}
}

// fetchAhead asks for the string of a row some way after sel[i], so that the cache misses of many groups overlap.
func (c *chosen) fetchAhead(records []state.Record, sel []int32, i int) {
	const distance = 12
	if c.isText && i+distance < len(sel) {
		c.cell.Fetch(records[sel[i+distance]][c.at+1:])
	}
}

func (c *chosen) offer(words []uint64, tag uint64, v *vec.Vector, row int32) {
	switch {
	case words[0] == 0:
	case c.byArrival && cmp.Compare(tag, words[0]) != c.better:
		return
	case !c.byArrival && c.cell.Compare(v, row, words[1:]) != c.better:
		return
	}
	if words[0] = tag; tag&1 != 0 {
		c.cell.Store(words[1:], v, row)
	}
}

func (c *chosen) merge(dst, src state.Record) {
	if tag := src[c.at]; tag != 0 {
		c.arena.Reset()
		c.cell.Load(src[c.at+1:], c.scratch, 0, &c.arena)
		c.offer(dst[c.at:], tag, c.scratch, 0)
	}
}

func (c *chosen) result(out *output, sel []int32) {
	for i, row := range sel {
		c.fetchAhead(out.records, sel, i)
		if words := out.records[row][c.at:]; words[0]&1 == 0 {
			out.values.SetNull(row)
		} else {
			c.cell.Load(words[1:], out.values, row, out.arena)
		}
	}
}

func (c *chosen) free(record state.Record) { c.cell.Free(record[c.at+1:]) }
