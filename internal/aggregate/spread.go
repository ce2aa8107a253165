package aggregate

import (
	"math"

	"github.com/eventflux-go/eventflux/internal/state"
)

// spread is a variance, or with root a standard deviation.
type spread struct{ sample, root bool }

func spreadFunction(name string, kind spread) *Function {
	return &Function{
		Name: name, Takes: "a number", Types: onlyNumbers, CountsRepeats: true,
		build: func(s site) accumulator {
			if s.retracts {
				return exactSpread{spread: kind, at: s.at}
			}
			return runningSpread{spread: kind, at: s.at}
		},
	}
}

// set writes a result, given the sum of the squared distances of count values from their mean.
func (s spread) set(out *output, row int32, count, squares float64) {
	if s.sample {
		count--
	}
	switch {
	case count <= 0:
		out.values.SetNull(row)
	case s.root:
		out.values.Floats[row] = math.Sqrt(squares / count)
	default:
		out.values.Floats[row] = squares / count
	}
}

// moments is Welford's state, which stays accurate when the values are large and close together.
type moments struct{ count, mean, squares float64 }

const momentWords = 3

// join is Chan's formula. The conversions forbid fused operations, which would round differently from
// one processor to the next.
func (a moments) join(b moments) moments {
	if b.count == 0 {
		return a
	}
	count, gap := a.count+b.count, b.mean-a.mean
	share := float64(gap * (b.count / count))
	return moments{count, a.mean + share, a.squares + b.squares + float64(a.count*share*gap)}
}

type runningSpread struct {
	selfContained
	spread
	at int
}

func (runningSpread) width() int { return momentWords }

func (s runningSpread) load(record state.Record) moments {
	words := record[s.at:]
	return moments{math.Float64frombits(words[0]), math.Float64frombits(words[1]), math.Float64frombits(words[2])}
}

func (s runningSpread) addTo(record state.Record, more moments) {
	m, words := s.load(record).join(more), record[s.at:]
	words[0], words[1], words[2] = math.Float64bits(m.count), math.Float64bits(m.mean), math.Float64bits(m.squares)
}

func (s runningSpread) add(in *input, sel []int32) {
	for _, row := range sel {
		s.addTo(in.records[row], moments{count: 1, mean: in.arg.Floats[row]})
	}
}

func (s runningSpread) merge(dst, src state.Record) { s.addTo(dst, s.load(src)) }

func (s runningSpread) result(out *output, sel []int32) {
	for _, row := range sel {
		m := s.load(out.records[row])
		s.set(out, row, m.count, m.squares)
	}
}

// exactSpread serves values that come and go, where running Welford's step backwards would leave the
// error of an outlier behind. Its words are a count, the sum, and the sum of squares.
type exactSpread struct {
	selfContained
	retractsOnly
	spread
	at int
}

func (exactSpread) width() int { return 1 + 2*len(exactFloat{}) }

func (s exactSpread) sums(record state.Record) (values, squares *exactFloat) {
	return (*exactFloat)(record[s.at+1:]), (*exactFloat)(record[s.at+1+len(exactFloat{}):])
}

func (s exactSpread) add(in *input, sel []int32) {
	for _, row := range sel {
		record, x := in.records[row], in.arg.Floats[row]
		record[s.at] += uint64(in.weight)
		values, squares := s.sums(record)
		values.add(x, in.weight)
		squares.addProduct(x, x, in.weight)
	}
}

func (s exactSpread) result(out *output, sel []int32) {
	for _, row := range sel {
		n := float64(out.records[row][s.at])
		values, squares := s.sums(out.records[row])
		s.set(out, row, n, max(0, centred(n, values, values, squares)))
	}
}

// centred returns the sum of products of n pairs' distances from their means. n·Σxy - Σx·Σy cancels, so it is
// worked out to twice a float's precision.
func centred(n float64, x, y, xy *exactFloat) float64 {
	sumX, lowX := x.split()
	sumY, lowY := sumX, lowX
	if y != x {
		sumY, lowY = y.split()
	}
	sumXY, lowXY := xy.split()
	left, leftLost := product(n, sumXY)
	right, rightLost := product(sumX, sumY)
	lost := math.FMA(n, lowXY, leftLost) - math.FMA(sumX, lowY, math.FMA(sumY, lowX, rightLost))
	return (left - right + lost) / n
}

func (e *exactFloat) addProduct(a, b float64, weight int64) {
	rounded, lost := product(a, b)
	e.add(rounded, weight)
	e.add(lost, weight)
}

// product returns a·b rounded, and what the rounding lost.
func product(a, b float64) (rounded, lost float64) {
	rounded = float64(a * b)
	return rounded, math.FMA(a, b, -rounded)
}
