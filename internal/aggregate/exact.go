package aggregate

import (
	"math"
	"math/bits"

	"github.com/eventflux-go/eventflux/internal/state"
)

// exactFloat is a sum of floats with no rounding, so that taking a value out leaves no trace of it.
// It is one two's-complement integer, in units of the smallest float, that is wide enough for 2^64 of
// the largest; and then a count of each infinity. A NaN counts as both.
type exactFloat [exactLimbs + 2]uint64

const (
	exactLimbs       = 34
	positiveInfinity = exactLimbs
	negativeInfinity = exactLimbs + 1

	fractionBits  = 52
	leastExponent = -1074
)

func (e *exactFloat) add(x float64, weight int64) {
	if math.IsNaN(x) || math.IsInf(x, 0) {
		if !math.IsInf(x, -1) {
			e[positiveInfinity] += uint64(weight)
		}
		if !math.IsInf(x, 1) {
			e[negativeInfinity] += uint64(weight)
		}
		return
	}
	raw := math.Float64bits(math.Abs(x))
	mantissa, position := raw&(1<<fractionBits-1), raw>>fractionBits
	if position > 0 { // else it is subnormal, and has no implicit bit
		mantissa, position = mantissa|1<<fractionBits, position-1
	}
	step := bits.Add64
	if (x < 0) != (weight < 0) {
		step = bits.Sub64
	}
	limb, shift := position/64, position%64
	var carry uint64
	e[limb], carry = step(e[limb], mantissa<<shift, 0)
	e[limb+1], carry = step(e[limb+1], mantissa>>(64-shift), carry)
	for limb += 2; carry != 0 && limb < exactLimbs; limb++ {
		e[limb], carry = step(e[limb], 0, carry)
	}
}

// round returns the float nearest to the sum.
func (e *exactFloat) round() float64 {
	switch up, down := e[positiveInfinity] != 0, e[negativeInfinity] != 0; {
	case up && down:
		return math.NaN()
	case up:
		return math.Inf(1)
	case down:
		return math.Inf(-1)
	case int64(e[exactLimbs-1]) < 0:
		var negated exactFloat
		var borrow uint64
		for i, limb := range e[:exactLimbs] {
			negated[i], borrow = bits.Sub64(0, limb, borrow)
		}
		return -negated.round()
	}
	top := exactLimbs - 1
	for top > 0 && e[top] == 0 {
		top--
	}
	if top == 0 {
		return math.Ldexp(float64(e[0]), leastExponent)
	}
	zeros := bits.LeadingZeros64(e[top])
	leading, rest := e[top]<<zeros|e[top-1]>>(64-zeros), e[top-1]<<zeros
	for _, limb := range e[:top-1] {
		rest |= limb
	}
	// The lowest bit stands in for all that follow, which is enough to settle a tie.
	return math.Ldexp(float64(leading|min(rest, 1)), top*64-zeros+leastExponent)
}

// split returns the sum to twice a float's precision.
func (e *exactFloat) split() (high, low float64) {
	high = e.round()
	rest := *e
	rest.add(high, -1)
	return high, rest.round()
}

// retractsOnly is embedded by accumulators that are used only where rows leave, and so never merged.
type retractsOnly struct{}

func (retractsOnly) merge(_, _ state.Record) {
	panic("aggregate: merge of an accumulator that retracts")
}

// exactFloatSum is the sum or mean of floats that come and go. Its words are a count and the sum.
type exactFloatSum struct {
	selfContained
	retractsOnly
	at   int
	mean bool
}

func (exactFloatSum) width() int { return 1 + len(exactFloat{}) }

func (s exactFloatSum) add(in *input, sel []int32) {
	for _, row := range sel {
		record := in.records[row]
		record[s.at] += uint64(in.weight)
		(*exactFloat)(record[s.at+1:]).add(in.arg.Floats[row], in.weight)
	}
}

func (s exactFloatSum) result(out *output, sel []int32) {
	for _, row := range sel {
		record := out.records[row]
		out.setSumOrMean(row, record[s.at], (*exactFloat)(record[s.at+1:]).round(), s.mean)
	}
}
