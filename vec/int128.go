package vec

import (
	"cmp"
	"math/bits"
)

// Int128 is a two's-complement integer: the unscaled value of a DECIMAL.
type Int128 struct {
	Lo uint64
	Hi int64
}

// Int128From widens n.
func Int128From(n int64) Int128 { return Int128{Lo: uint64(n), Hi: n >> 63} }

// Int64 narrows a, and reports whether it fits.
func (a Int128) Int64() (int64, bool) { return int64(a.Lo), a.Hi == int64(a.Lo)>>63 }

// Add returns a + b, wrapping on overflow.
func (a Int128) Add(b Int128) Int128 {
	lo, carry := bits.Add64(a.Lo, b.Lo, 0)
	return Int128{Lo: lo, Hi: a.Hi + b.Hi + int64(carry)}
}

// Neg returns -a.
func (a Int128) Neg() Int128 { return Int128{Lo: ^a.Lo, Hi: ^a.Hi}.Add(Int128{Lo: 1}) }

// Abs returns the magnitude of a.
func (a Int128) Abs() Int128 {
	if a.Hi < 0 {
		return a.Neg()
	}
	return a
}

// Compare returns -1, 0 or 1 as a is less than, equal to or greater than b.
func (a Int128) Compare(b Int128) int {
	if a.Hi != b.Hi {
		return cmp.Compare(a.Hi, b.Hi)
	}
	return cmp.Compare(a.Lo, b.Lo)
}
