package aggregate

import (
	"cmp"

	"github.com/eventflux-go/eventflux/internal/state"
	"github.com/eventflux-go/eventflux/vec"
)

// bag keeps values, with their repeats, in the order of a number that comes with each and then in their own.
type bag struct {
	*state.Bags
	cell state.Cell

	number int64 // with values and row, what probe seeks
	values *vec.Vector
	row    int32
	probe  state.Probe

	loaded *vec.Vector
	arena  vec.Arena
}

// The words of a record in a bag.
const (
	bagNumber = iota
	bagValue
)

func newBag(in state.Scope, t vec.Type) *bag {
	b := &bag{cell: state.NewCell(in, t), loaded: vec.New(t, 1)}
	b.Bags = state.NewBags(in, bagValue+b.cell.Width())
	b.probe = func(record state.Record) int {
		if order := cmp.Compare(b.number, int64(record[bagNumber])); order != 0 {
			return order
		}
		return b.cell.Compare(b.values, b.row, record[bagValue:])
	}
	return b
}

// put adds or removes copies of a row's value, and returns how many there were before.
func (b *bag) put(root *uint64, number int64, values *vec.Vector, row int32, copies int64) (before int64) {
	b.number, b.values, b.row = number, values, row
	record, before := b.Add(root, copies, b.probe)
	switch before {
	case 0:
		record[bagNumber] = uint64(number)
		b.cell.Store(record[bagValue:], values, row)
	case -copies:
		b.cell.Free(record[bagValue:])
	}
	return before
}

// load returns a record's value as row 0 of a vector that lasts until the next call.
func (b *bag) load(record state.Record) *vec.Vector {
	b.arena.Reset()
	b.cell.Load(record[bagValue:], b.loaded, 0, &b.arena)
	return b.loaded
}

func (b *bag) clear(root uint64) {
	b.Clear(root, func(record state.Record) { b.cell.Free(record[bagValue:]) })
}

// collector is the base of accumulators that keep a group's values in a bag, whose root is their first word.
// They differ in take, which is given their words and copies of a value to add or, if negative, remove.
type collector struct {
	*bag
	at        int
	byArrival bool
	take      func(words []uint64, number int64, values *vec.Vector, row int32, copies int64)
}

func newCollector(s site) *collector {
	return &collector{bag: newBag(s.scope, s.Param), at: s.at, byArrival: s.Func.ByArrival}
}

func (c *collector) add(in *input, sel []int32) {
	var number int64
	for _, row := range sel {
		if c.byArrival {
			number = in.ordinal(row)
		}
		c.take(in.records[row][c.at:], number, in.arg, row, in.weight)
	}
}

func (c *collector) merge(dst, src state.Record) { c.pour(dst, src, 1) }

func (c *collector) pour(dst, src state.Record, weight int64) {
	c.Each(src[c.at], func(record state.Record, copies int64) {
		c.take(dst[c.at:], int64(record[bagNumber]), c.load(record), 0, copies*weight)
	})
}

func (c *collector) free(record state.Record) { c.clear(record[c.at]) }

// mode finds the commonest value. Its second word is a bag of each value once, under minus its count.
type mode struct{ *collector }

func lowerMode(u *Use) (*Function, error) {
	if u.WithinGroup && len(u.Args) == 0 && len(u.OrderBy) == 1 && !u.OrderBy[0].Descending {
		u.Args, u.OrderBy = append(u.Args, u.OrderBy[0].Expr), nil
	}
	return u.Func, nil
}

func newMode(s site) accumulator {
	m := mode{newCollector(s)}
	m.take = func(words []uint64, _ int64, values *vec.Vector, row int32, copies int64) {
		before := m.put(&words[0], 0, values, row, copies)
		if before > 0 {
			m.put(&words[1], -before, values, row, -1)
		}
		if before+copies > 0 {
			m.put(&words[1], -before-copies, values, row, 1)
		}
	}
	return m
}

func (mode) width() int { return 2 }

func (m mode) result(out *output, sel []int32) {
	for _, row := range sel {
		if root := out.records[row][m.at+1]; root == 0 {
			out.values.SetNull(row)
		} else {
			m.cell.Load(m.At(root, 0)[bagValue:], out.values, row, out.arena)
		}
	}
}

func (m mode) free(record state.Record) {
	m.clear(record[m.at])
	m.clear(record[m.at+1])
}
