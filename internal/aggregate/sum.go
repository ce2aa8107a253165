package aggregate

import (
	"fmt"
	"math"

	"github.com/eventflux-go/eventflux/internal/decimal"
	"github.com/eventflux-go/eventflux/internal/state"
	"github.com/eventflux-go/eventflux/vec"
)

func newSum(mean bool) func(site) accumulator {
	return func(s site) accumulator {
		// A mean has no need to refuse a row. With retractions or DISTINCT a sum cannot: it would later be asked to take
		// the row out, or has already noted its value. So its result fails instead, while it is out of range.
		whole, refuses := wholeSum{at: s.at, mean: mean, param: s.Param, returns: s.Result}, !mean && !s.retracts && !s.Distinct
		switch {
		case s.Param.Kind == vec.Double && s.retracts:
			return exactFloatSum{at: s.at, mean: mean}
		case s.Param.Kind == vec.Double:
			return floatSum{at: s.at, mean: mean}
		case s.Param.Kind == vec.Decimal && refuses:
			return &guardedDecimalSum{decimalSum{whole}}
		case s.Param.Kind == vec.Decimal:
			return &decimalSum{whole}
		case refuses:
			return &guardedIntSum{intSum{whole}}
		}
		return &intSum{whole}
	}
}

// wholeSum is what the exact sums have in common. After a count they keep a total that is a word wider than a value,
// so no order of adding, merging and retracting can wrap it.
type wholeSum struct {
	selfContained
	at             int
	mean           bool
	param, returns vec.Type
}

func (s *wholeSum) setResult(out *output, row int32, count int64, sum vec.Int128, fits bool) {
	switch {
	case count == 0:
		out.values.SetNull(row)
		return
	case s.returns.Kind == vec.Double:
		out.values.Floats[row] = decimal.Float(sum, 0) / float64(count)
		return
	case s.mean && fits:
		sum, fits = decimal.DivInt(sum, count, s.returns.Scale-s.param.Scale)
	}
	switch {
	case !fits || !s.holds(sum):
		out.fail(row, fmt.Errorf("the aggregate does not fit %v", s.returns))
	case s.returns.Kind == vec.Decimal:
		out.values.Decimals[row] = sum
	default:
		out.values.Ints[row] = int64(sum.Lo)
	}
}

func (s *wholeSum) holds(sum vec.Int128) bool {
	if s.returns.Kind == vec.Decimal {
		return decimal.Fits(sum, s.returns.Precision)
	}
	_, fits := sum.Int64()
	return fits
}

// mayReachTop is for the top words of a total and a value. Below 2^60 and 2^47, a whole batch stays in range.
func mayReachTop(total, value int64) int64 { return magnitude(total)>>60 | magnitude(value)>>47 }

// magnitude is |n|, less one if n is negative.
func magnitude(n int64) int64 { return n ^ n>>63 }

// floatSum adds floats in the order that they arrive. Its words are a count and the sum.
type floatSum struct {
	selfContained
	at   int
	mean bool
}

func (floatSum) width() int { return 2 }

func (s floatSum) add(in *input, sel []int32) {
	records, values := in.records, in.arg.Floats
	for _, row := range sel {
		s.addTo(records[row], 1, values[row])
	}
}

func (s floatSum) addTo(record state.Record, count uint64, sum float64) {
	words := (*[2]uint64)(record[s.at:])
	words[0] += count
	words[1] = math.Float64bits(math.Float64frombits(words[1]) + sum)
}

func (s floatSum) merge(dst, src state.Record) {
	s.addTo(dst, src[s.at], math.Float64frombits(src[s.at+1]))
}

func (s floatSum) result(out *output, sel []int32) {
	for _, row := range sel {
		record := out.records[row]
		out.setSumOrMean(row, record[s.at], math.Float64frombits(record[s.at+1]), s.mean)
	}
}

func (out *output) setSumOrMean(row int32, count uint64, sum float64, mean bool) {
	switch {
	case count == 0:
		out.values.SetNull(row)
	case mean:
		out.values.Floats[row] = sum / float64(count)
	default:
		out.values.Floats[row] = sum
	}
}
