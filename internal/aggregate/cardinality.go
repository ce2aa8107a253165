package aggregate

import (
	"cmp"
	"math"
	"math/bits"

	"github.com/zeebo/xxh3"

	"github.com/eventflux-go/eventflux/internal/state"
	"github.com/eventflux-go/eventflux/vec"
)

// cardinality estimates a count of distinct values, by Flajolet and Martin's method with Lang's estimator. A
// value's hash picks a coupon: one of some columns, on a level that is half as likely as the one below. The
// estimate follows from just the number of coupons seen. So, unlike HyperLogLog's, it is found in constant time,
// and values can leave.
//
// Its words are a bag and that number. The bag has blocks of a bit for each coupon, or, if rows can leave, each
// coupon by itself with a count. Both give the same estimate.
type cardinality struct {
	at       int
	retracts bool
	bags     *state.Bags
	sought   uint64
	probe    state.Probe

	arena     vec.Arena
	estimates []int64 // by the number of coupons, worked out when first needed
}

const (
	couponColumns = 1 << 12 // for a standard error of 1.1%
	couponLevels  = 48
	blockWords    = 4 // after the block's number; a group of a billion values then takes 20 KiB
)

func newCardinality(s site) accumulator {
	c := &cardinality{at: s.at, retracts: s.retracts, bags: state.NewBags(s.scope, 1+blockWords*vec.Bit(!s.retracts))}
	c.probe = func(record state.Record) int { return cmp.Compare(c.sought, record[0]) }
	return c
}

func (*cardinality) width() int { return 2 }

func (c *cardinality) add(in *input, sel []int32) {
	c.arena.Reset()
	for _, row := range sel {
		words, hash := in.records[row][c.at:], xxh3.HashString(in.arg.Item(row, &c.arena).Data)
		coupon := uint64(min(bits.LeadingZeros64(hash), couponLevels-1))*couponColumns + hash%couponColumns
		if c.retracts {
			c.take(words, coupon, nil, in.weight)
			continue
		}
		var block [blockWords]uint64
		block[coupon/64%blockWords] = 1 << (coupon % 64)
		c.take(words, coupon/64/blockWords, block[:], 1)
	}
}

func (c *cardinality) take(words []uint64, key uint64, block []uint64, copies int64) {
	c.sought = key
	record, before := c.bags.Add(&words[0], copies, c.probe)
	if record[0] = key; c.retracts {
		words[1] += uint64(min(before+copies, 1) - min(before, 1))
	}
	for i, word := range block {
		words[1] += uint64(bits.OnesCount64(word &^ record[1+i]))
		record[1+i] |= word
	}
}

func (c *cardinality) merge(dst, src state.Record) { c.pour(dst, src, 1) }

func (c *cardinality) pour(dst, src state.Record, weight int64) {
	c.bags.Each(src[c.at], func(record state.Record, copies int64) { c.take(dst[c.at:], record[0], record[1:], copies*weight) })
}

func (c *cardinality) result(out *output, sel []int32) {
	for _, row := range sel {
		coupons := int(out.records[row][c.at+1])
		if missing := coupons + 1 - len(c.estimates); missing > 0 {
			c.estimates = append(c.estimates, make([]int64, missing)...)
		}
		if c.estimates[coupons] == 0 && coupons > 0 {
			c.estimates[coupons] = estimate(float64(coupons))
		}
		out.values.Ints[row] = c.estimates[coupons]
	}
}

func (c *cardinality) free(record state.Record) { c.bags.Clear(record[c.at], func(state.Record) {}) }

// estimate finds, by Newton's method, how many values are expected to give a number of coupons.
func estimate(coupons float64) int64 {
	filled := coupons / couponColumns
	each := max(filled, (math.Exp2(filled)-1)/2) // values for each column, from below
	for range 6 {
		var expected, slope float64
		for level := range couponLevels {
			chance := math.Ldexp(1, -1-level)
			seen := -math.Expm1(-each * chance)
			expected, slope = expected+seen, slope+chance*(1-seen)
		}
		each += (filled - expected) / slope
	}
	return int64(math.Round(each * couponColumns))
}
