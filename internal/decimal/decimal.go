// Package decimal is exact arithmetic on the unscaled values of DECIMAL columns. Scales live in the
// types, so callers say by how many digits a result is shifted. Nothing here allocates. A result is
// reported as not ok when it has more than 38 digits.
package decimal

import (
	"math/bits"

	"github.com/eventflux-go/eventflux/vec"
)

// Rounding says what becomes of digits that are dropped.
type Rounding uint8

// The roundings.
const (
	HalfAway Rounding = iota // to the nearest value, and away from zero on a tie
	Truncate                 // toward zero
	Floor                    // down
	Ceil                     // up
)

const (
	maxDigits  = vec.MaxDecimalDigits
	wordDigits = 19 // 10^19 is the largest power of ten in a uint64
)

var powersOfTen = func() (powers [maxDigits + 1]vec.Int128) {
	powers[0].Lo = 1
	for i := 1; i < len(powers); i++ {
		hi, lo := bits.Mul64(powers[i-1].Lo, 10)
		powers[i] = vec.Int128{Lo: lo, Hi: powers[i-1].Hi*10 + int64(hi)}
	}
	return powers
}()

// Fits reports whether v has at most precision digits.
func Fits(v vec.Int128, precision uint8) bool { return below(v.Abs(), powersOfTen[precision]) }

// below compares two magnitudes.
func below(a, b vec.Int128) bool {
	_, borrow := bits.Sub64(a.Lo, b.Lo, 0)
	_, borrow = bits.Sub64(uint64(a.Hi), uint64(b.Hi), borrow)
	return borrow != 0
}

// Rescale returns v * 10^shift.
func Rescale(v vec.Int128, shift int, mode Rounding) (vec.Int128, bool) {
	if n, narrow := v.Int64(); narrow && uint(shift) < wordDigits {
		return Mul64(n, int64(powersOfTen[shift].Lo)), true
	}
	return quotient(widen(v.Abs()), shift, powersOfTen[0], v.Hi < 0, mode)
}

// Mul returns a * b * 10^shift, rounded half away from zero.
func Mul(a, b vec.Int128, shift int) (vec.Int128, bool) {
	x, narrowA := a.Int64()
	y, narrowB := b.Int64()
	if narrowA && narrowB && shift == 0 {
		return Mul64(x, y), true
	}
	return quotient(product(a.Abs(), b.Abs()), shift, powersOfTen[0], a.Hi^b.Hi < 0, HalfAway)
}

// Mul64 returns a * b, which never has more than 38 digits.
func Mul64(a, b int64) vec.Int128 {
	hi, lo := bits.Mul64(uint64(a), uint64(b))
	return vec.Int128{Lo: lo, Hi: int64(hi) - a>>63&b - b>>63&a}
}

// Div returns a * 10^shift / b, rounded half away from zero. b is not zero, and shift is not negative.
func Div(a, b vec.Int128, shift int) (vec.Int128, bool) {
	n, d, negative := a.Abs(), b.Abs(), a.Hi^b.Hi < 0
	if n.Hi|d.Hi != 0 || n.Lo >= 1<<63 || shift > wordDigits {
		return quotient(widen(n), shift, d, negative, HalfAway)
	}
	hi, lo := bits.Mul64(n.Lo, powersOfTen[shift].Lo)
	lo, rest := bits.Div64(hi%d.Lo, lo, d.Lo)
	roundUp := vec.Int128{Lo: uint64(vec.Bit(rest >= d.Lo-rest))}
	return withSign(vec.Int128{Lo: lo, Hi: int64(hi / d.Lo)}.Add(roundUp), negative), true
}

func withSign(magnitude vec.Int128, negative bool) vec.Int128 {
	if negative {
		return magnitude.Neg()
	}
	return magnitude
}

// Compare returns -1, 0 or 1 as a * 10^shift is less than, equal to or greater than b.
func Compare(a, b vec.Int128, shift int) int {
	if shift < 0 {
		return -Compare(b, a, -shift)
	}
	if scaled, ok := Rescale(a, shift, Truncate); ok {
		return scaled.Compare(b)
	}
	return a.Compare(vec.Int128{}) // it is further from zero than any b
}

// DivInt returns v * 10^extraScale / n, rounded half away from zero. n is not zero.
func DivInt(v vec.Int128, n int64, extraScale uint8) (vec.Int128, bool) {
	return Div(v, vec.Int128From(n), int(extraScale))
}

// Mod returns the remainder of a / b, with the sign of a. b is not zero.
func Mod(a, b vec.Int128) vec.Int128 {
	_, rest := widen(a.Abs()).divide(b.Abs())
	return withSign(rest, a.Hi < 0)
}

// quotient returns ±n * 10^shift / d. d is 1 if shift is negative.
func quotient(n wide, shift int, d vec.Int128, negative bool, mode Rounding) (vec.Int128, bool) {
	for ; shift > 0; shift -= min(shift, wordDigits) {
		var carry uint64
		if n, carry = n.times(powersOfTen[min(shift, wordDigits)].Lo); carry != 0 {
			return vec.Int128{}, false
		}
	}
	var rest, lost vec.Int128
	inexact := false
	for ; shift < -maxDigits; shift += min(-shift-maxDigits, maxDigits) {
		n, lost = n.divide(powersOfTen[min(-shift-maxDigits, maxDigits)])
		inexact = inexact || lost != vec.Int128{}
	}
	if shift < 0 {
		d = powersOfTen[-shift]
	}
	if d != powersOfTen[0] {
		n, rest = n.divide(d)
	}
	v := vec.Int128{Lo: n[0], Hi: int64(n[1])}
	if n[2]|n[3] != 0 || v.Hi < 0 {
		return vec.Int128{}, false
	}
	inexact = inexact || rest != vec.Int128{}
	outward := mode == Floor && negative || mode == Ceil && !negative
	if outward && inexact || mode == HalfAway && !below(rest.Add(rest), d) {
		v = v.Add(powersOfTen[0])
	}
	return withSign(v, negative), below(v, powersOfTen[maxDigits])
}
