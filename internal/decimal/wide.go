package decimal

import (
	"math"
	"math/bits"

	"github.com/eventflux-go/eventflux/vec"
)

// wide is an unsigned 256-bit integer, least significant word first. It holds any product of two decimals.
type wide [4]uint64

func widen(magnitude vec.Int128) wide { return wide{magnitude.Lo, uint64(magnitude.Hi)} }

func (n wide) times(m uint64) (result wide, carry uint64) {
	for i, word := range n {
		hi, lo := bits.Mul64(word, m)
		result[i], carry = bits.Add64(lo, carry, 0)
		carry += hi
	}
	return result, carry
}

// product multiplies two magnitudes.
func product(a, b vec.Int128) wide {
	sum, _ := widen(a).times(b.Lo)
	upper, _ := widen(a).times(uint64(b.Hi))
	var carry uint64
	for i := range 3 {
		sum[i+1], carry = bits.Add64(sum[i+1], upper[i], carry)
	}
	return sum
}

// divide is long division by a magnitude, a word at a time.
func (n wide) divide(d vec.Int128) (q wide, rest vec.Int128) {
	if d.Hi == 0 {
		for i := 3; i >= 0; i-- {
			if rest.Lo|n[i] != 0 {
				q[i], rest.Lo = bits.Div64(rest.Lo, n[i], d.Lo)
			}
		}
		return q, rest
	}
	// With the divisor's top bit set, a guess from the top words is at most 2 too large (Knuth, algorithm D).
	up := bits.LeadingZeros64(uint64(d.Hi))
	down := 64 - up
	d1, d0 := uint64(d.Hi)<<up|d.Lo>>down, d.Lo<<up
	r1, r0 := n[3]>>down, n[3]<<up|n[2]>>down
	next := [3]uint64{n[0] << up, n[1]<<up | n[0]>>down, n[2]<<up | n[1]>>down}
	for i := 2; i >= 0; i-- {
		guess := uint64(math.MaxUint64)
		if r1 < d1 {
			guess, _ = bits.Div64(r1, r0, d1)
		}
		for ; ; guess-- {
			p, _ := wide{d0, d1}.times(guess)
			lo, borrow := bits.Sub64(next[i], p[0], 0)
			hi, borrow := bits.Sub64(r0, p[1], borrow)
			if _, borrow = bits.Sub64(r1, p[2], borrow); borrow == 0 {
				q[i], r1, r0 = guess, hi, lo
				break
			}
		}
	}
	return q, vec.Int128{Lo: r0>>up | r1<<down, Hi: int64(r1 >> up)}
}
