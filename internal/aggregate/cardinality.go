package aggregate

import (
	"cmp"
	"math"
	"math/bits"

	"github.com/zeebo/xxh3"

	"github.com/eventflux-go/eventflux/internal/expr"
	"github.com/eventflux-go/eventflux/internal/scalar"
	"github.com/eventflux-go/eventflux/internal/state"
	"github.com/eventflux-go/eventflux/vec"
)

// cardinality estimates a count of distinct values, by Flajolet and Martin's method with Lang's estimator. A
// value's hash picks a coupon: one of some columns, on a level that is half as likely as the one below. The
// estimate follows from just the number of coupons seen. So, unlike HyperLogLog's, it is found in constant time,
// and values can leave.
//
// Its words are that number and a bag of blocks with a bit for each coupon. If rows can leave, it is instead
// given the coupons as by DISTINCT, and only counts them. Both give the same estimate.
type cardinality struct {
	at       int
	retracts bool
	blocks   *state.Bags
	sought   uint64
	probe    state.Probe

	estimates []int64 // by the number of coupons, worked out when first needed
}

const (
	couponColumns = 1 << 12 // for a standard error of 1.1%
	couponLevels  = 48
	blockWords    = 4 // after the block's number; a group of a billion values then takes 20 KiB
)

func couponOf(value vec.Item) int64 {
	hash := xxh3.HashString(value.Data)
	return int64(min(bits.LeadingZeros64(hash), couponLevels-1))*couponColumns + int64(hash%couponColumns)
}

func lowerToCoupon(u *Use) (*Function, error) {
	kernel := func(c *scalar.Call) {
		for _, row := range c.Sel {
			c.Out.Ints[row] = couponOf(c.Args[0].Item(row, c.Arena))
		}
	}
	if len(u.Args) == 1 {
		u.Args[0] = expr.Apply("coupon", &scalar.Bound{Result: vec.BigInt.Type(), New: func() scalar.Kernel { return kernel }}, u.Args[0])
	}
	return u.Func, nil
}

func newCardinality(s site) accumulator {
	c := &cardinality{at: s.at, retracts: s.retracts, blocks: state.NewBags(s.scope, 1+blockWords)}
	c.probe = func(record state.Record) int { return cmp.Compare(c.sought, record[0]) }
	return c
}

func (*cardinality) width() int { return 2 }

func (c *cardinality) add(in *input, sel []int32) {
	if c.retracts {
		count{at: c.at}.add(in, sel)
		return
	}
	for _, row := range sel {
		coupon := uint64(in.arg.Ints[row])
		block := [1 + blockWords]uint64{coupon / 64 / blockWords}
		block[1+coupon/64%blockWords] = 1 << (coupon % 64)
		c.take(in.records[row], block[:])
	}
}

func (c *cardinality) take(record, block state.Record) {
	c.sought = block[0]
	held, _ := c.blocks.Add(&record[c.at+1], 1, c.probe)
	held[0] = block[0]
	for i, word := range block[1:] {
		record[c.at] += uint64(bits.OnesCount64(word &^ held[1+i]))
		held[1+i] |= word
	}
}

func (c *cardinality) merge(dst, src state.Record) {
	c.blocks.Each(src[c.at+1], func(block state.Record, _ int64) { c.take(dst, block) })
}

func (c *cardinality) result(out *output, sel []int32) {
	for _, row := range sel {
		coupons := int(out.records[row][c.at])
		if missing := coupons + 1 - len(c.estimates); missing > 0 {
			c.estimates = append(c.estimates, make([]int64, missing)...)
		}
		if c.estimates[coupons] == 0 && coupons > 0 {
			c.estimates[coupons] = estimate(float64(coupons))
		}
		out.values.Ints[row] = c.estimates[coupons]
	}
}

func (c *cardinality) free(record state.Record) {
	c.blocks.Clear(record[c.at+1], func(state.Record) {})
}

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
