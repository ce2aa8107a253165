package decimal

import (
	"bytes"
	"math"
	"math/bits"
	"strconv"

	"github.com/eventflux-go/eventflux/vec"
)

// exactPowers is the largest n for which 10^n is exactly a float64.
const exactPowers = 22

// Float returns the float64 nearest to v / 10^scale.
func Float(v vec.Int128, scale uint8) float64 { return ShiftedFloat(v, -int(scale)) }

// ShiftedFloat returns the float64 nearest to v * 10^shift, which may be infinite.
func ShiftedFloat(v vec.Int128, shift int) float64 {
	if n, ok := v.Int64(); ok && uint64(n+1<<53) <= 1<<54 && uint(-shift) <= exactPowers {
		return float64(n) / math.Pow10(-shift) // both are exact, so there is one rounding
	}
	if n := v.Abs(); uint(-shift) <= wordDigits && n != (vec.Int128{}) {
		return math.Copysign(ratio(n, powersOfTen[-shift].Lo), float64(v.Hi))
	}
	high, low := widen(v.Abs()).divide(powersOfTen[wordDigits])
	var buf [48]byte
	text := append(strconv.AppendUint(buf[:0], high[0], 10), "0000000000000000000"...)
	for i := len(text) - 1; low.Lo > 0; i-- {
		text[i], low.Lo = byte('0'+low.Lo%10), low.Lo/10
	}
	text = strconv.AppendInt(append(text, 'e'), int64(shift), 10)
	f, _ := strconv.ParseFloat(vec.View(text), 64) // the text is well formed
	return math.Copysign(f, float64(v.Hi))
}

// ratio returns the float64 nearest to n / d. It finds a quotient of 63 or 64 bits, whose last bit is
// set if anything was left over, so that converting it rounds as the exact one would.
func ratio(n vec.Int128, d uint64) float64 {
	hi, lo, exponent := uint64(n.Hi), n.Lo, 0
	if hi == 0 {
		hi, lo, exponent = lo, 0, -64
	}
	up, widened := bits.LeadingZeros64(hi)-1, bits.LeadingZeros64(d)
	if up < 0 { // only when lo is 0
		hi, lo = hi>>1, hi<<63
	} else {
		hi, lo = hi<<up|lo>>(64-up), lo<<up
	}
	q, rest := bits.Div64(hi, lo, d<<widened)
	return math.Ldexp(float64(q|min(rest, 1)), exponent+widened-up)
}

// FromFloat returns x * 10^shift. It takes x to be the shortest decimal that reads back as the same
// float of bitSize bits, so that 1.005 rounds as it is written and not as the 1.00499… that is stored.
func FromFloat(x float64, bitSize, shift int, mode Rounding) (vec.Int128, bool) {
	if math.IsNaN(x) || math.IsInf(x, 0) {
		return vec.Int128{}, false
	}
	if mode == HalfAway && bitSize == 64 && 0 <= shift && shift <= exactPowers {
		// Below 2^40 the product is off by less than 0.001, which matters only next to a tie.
		scaled := x * math.Pow10(shift)
		if nearest := math.RoundToEven(scaled); math.Abs(scaled) < 1<<40 && math.Abs(scaled-nearest) < 0.499 {
			return vec.Int128From(int64(nearest)), true
		}
	}
	var buf [32]byte
	mantissa, power, _ := bytes.Cut(strconv.AppendFloat(buf[:0], math.Abs(x), 'e', -1, bitSize), []byte("e"))
	exponent, _ := strconv.Atoi(vec.View(power))
	digits := uint64(mantissa[0] - '0')
	for _, c := range mantissa[min(2, len(mantissa)):] {
		digits, exponent = digits*10+uint64(c-'0'), exponent-1
	}
	return quotient(wide{digits}, exponent+shift, powersOfTen[0], x < 0, mode)
}
