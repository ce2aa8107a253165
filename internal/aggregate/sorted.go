package aggregate

import (
	"math"

	"github.com/eventflux-go/eventflux/internal/expr"
	"github.com/eventflux-go/eventflux/internal/state"
	"github.com/eventflux-go/eventflux/vec"
)

// sortedValues keeps all of a group's values in order: their own, or that of their arrival. Those that fit in a word
// are in a multiset, and others in a bag.
type sortedValues struct {
	at        int
	byArrival bool
	words     *state.Multisets
	bag       *bag
}

// Its words.
const (
	sortedRoot = iota
	sortedCount
	sortedWords
)

func newSortedValues(s site) *sortedValues {
	const digitsInWord = 18
	v, storage := &sortedValues{at: s.at, byArrival: s.Func.ByArrival}, s.Param.Kind.Storage()
	if v.byArrival || storage == vec.Strings || storage == vec.Decimals && s.Param.Precision > digitsInWord {
		v.bag = newBag(s.scope, s.Param)
	} else {
		v.words = state.NewMultisets(s.scope)
	}
	return v
}

const signBit = 1 << 63

// wordOf returns a word that compares as the value of a row does.
func wordOf(v *vec.Vector, row int32) uint64 {
	switch {
	case len(v.Ints) > 0:
		return uint64(v.Ints[row]) ^ signBit
	case len(v.Decimals) > 0:
		return v.Decimals[row].Lo ^ signBit
	case len(v.Bools) > 0:
		return uint64(vec.Bit(v.Bools[row]))
	case math.IsNaN(v.Floats[row]):
		return math.MaxUint64
	}
	return expr.OrderedBits(math.Float64bits(v.Floats[row]))
}

// setWord undoes wordOf.
func setWord(v *vec.Vector, row int32, word uint64) {
	switch {
	case len(v.Ints) > 0:
		v.Ints[row] = int64(word ^ signBit)
	case len(v.Decimals) > 0:
		v.Decimals[row] = vec.Int128From(int64(word ^ signBit))
	case len(v.Bools) > 0:
		v.Bools[row] = word != 0
	default:
		v.Floats[row] = expr.FloatOfOrdered(word)
	}
}

func (*sortedValues) width() int { return sortedWords }

func (v *sortedValues) add(in *input, sel []int32) {
	for _, row := range sel {
		words := in.records[row][v.at:]
		if words[sortedCount] += uint64(in.weight); v.bag == nil {
			v.words.Add(&words[sortedRoot], wordOf(in.arg, row), in.weight)
		} else {
			v.bag.put(&words[sortedRoot], in.ordinal(row)*int64(vec.Bit(v.byArrival)), in.arg, row, in.weight)
		}
	}
}

func (v *sortedValues) merge(dst, src state.Record) { v.pour(dst, src, 1) }

func (v *sortedValues) pour(dst, src state.Record, weight int64) {
	dst, src = dst[v.at:], src[v.at:]
	if dst[sortedCount] += src[sortedCount] * uint64(weight); v.bag == nil {
		v.words.Each(src[sortedRoot], func(word uint64, copies int64) { v.words.Add(&dst[sortedRoot], word, copies*weight) })
		return
	}
	v.bag.Each(src[sortedRoot], func(record state.Record, copies int64) {
		v.bag.put(&dst[sortedRoot], int64(record[bagNumber]), v.bag.load(record), 0, copies*weight)
	})
}

func (v *sortedValues) count(record state.Record) int64 { return int64(record[v.at+sortedCount]) }

// load sets a row to the value that has rank others before it.
func (v *sortedValues) load(record state.Record, rank int64, to *vec.Vector, row int32, arena *vec.Arena) {
	switch root := record[v.at+sortedRoot]; {
	case v.bag != nil:
		v.bag.cell.Load(v.bag.At(root, rank)[bagValue:], to, row, arena)
	case rank == v.count(record)-1:
		setWord(to, row, v.words.Last(root))
	default:
		setWord(to, row, v.words.At(root, rank))
	}
}

func (v *sortedValues) free(record state.Record) {
	if v.bag != nil {
		v.bag.clear(record[v.at+sortedRoot])
	} else {
		v.words.Clear(record[v.at+sortedRoot])
	}
}

// sortedEnd gives the lowest or the highest. Any value is that once those before it have left.
type sortedEnd struct {
	*sortedValues
	side int
}

func (e sortedEnd) result(out *output, sel []int32) {
	for _, row := range sel {
		if n := e.count(out.records[row]); n == 0 {
			out.values.SetNull(row)
		} else {
			e.load(out.records[row], (n-1)*int64(e.side), out.values, row, out.arena)
		}
	}
}
