package text

import (
	"math"
	"math/bits"
	"strconv"

	"github.com/eventflux-go/eventflux/vec"
)

// AppendFloat appends the fewest digits that read back as the same float of 32 or 64 bits. A whole
// number ends in ".0". There is an exponent only below 1e-6 and from 1e21. The other values are NaN,
// Infinity and -Infinity.
func AppendFloat(dst []byte, f float64, bitSize int) []byte {
	size := math.Abs(f)
	// Decimals of up to 15 digits are all distinct doubles, so one that reads back is the shortest.
	if millionths := int64(size*1e6 + 0.5); size < 1e9 && bitSize == 64 && float64(millionths)/1e6 == size {
		dst, out := appendWhole(dst, f, millionths/1e6)
		digits := unpack(uint64(millionths)%1e6) >> 8
		le.PutUint64(out[:], digits^zeros^'0'^'.')
		return dst[:len(dst)+(bits.Len64(digits|1<<8)+7)/8]
	}
	raw, width := math.Float64bits(size), 24+29*vec.Bit(bitSize == 64)
	mantissa, halvings := (raw&(1<<52-1)|1<<52)>>((53-width)&63), 1022+width-int(raw>>52)
	// The floats below a power of two are closer than those above. A double in range is then short anyway.
	if halvings < 0 || size < 1e-6 || mantissa == 1<<23 {
		return appendAnyFloat(dst, f, bitSize)
	}
	digits, places := shortest(mantissa, halvings)
	whole := int64(size)
	dst, out := appendWhole(dst, f, whole)

	// Write at least 16 places. Where there are more, the number is below 1, and all but 17 are leading zeros.
	few := min(places, 16)
	digits = (digits - uint64(whole)*pow10[few]) * pow10[16-few]
	high, lead := digits/1e8, (places-few)&7
	middle, low := unpack(high%1e8), unpack(digits%1e8)
	le.PutUint64(out[:], zeros)
	out[lead] = '0' + byte(high/1e8)
	out[0] = '.'
	le.PutUint64(out[lead+1:], middle|zeros)
	le.PutUint64(out[lead+9:], low|zeros)
	needless := bits.LeadingZeros64(low)>>3 + bits.LeadingZeros64(middle)>>3&-vec.Bit(low == 0)
	return dst[:len(dst)+1+max(16+lead-needless, 1)]
}

// appendWhole appends the sign of f and its whole part, and is then [room].
func appendWhole(dst []byte, f float64, whole int64) ([]byte, *[32]byte) {
	dst, out := room(dst)
	out[0] = '-'
	return room(AppendInt(dst[:len(dst)+vec.Bit(math.Signbit(f))], whole))
}

// shortest returns the decimal with the fewest significant digits that rounds to mantissa / 2^halvings, which
// is at least 1e-6. It is the Schubfach method, in a range where one exact product does all the work.
func shortest(mantissa uint64, halvings int) (digits uint64, places int) {
	// With this many places, neighbouring floats are from 1 to 10 units apart.
	places = (halvings*315653 + 1<<20 - 1) >> 20 // times log10(2), rounded up
	reach, shift := pow5[places], uint(halvings-places+1)&63
	hi, lo := bits.Mul64(2*mantissa, reach)
	unit := uint64(1) << shift
	whole, part := hi<<((64-shift)&63)|lo>>shift, lo&(unit-1)

	// So at most one multiple of ten is within reach. Failing that, the nearest whole number is.
	last := whole % 10
	above := last*unit + part
	down, up := uint64(vec.Bit(above < reach)), uint64(vec.Bit(10*unit-above < reach))
	nearest := uint64(vec.Bit(2*part+whole&1 > unit))
	return whole + (10*up-last)&-(down|up) + nearest&^(down|up), places
}

func appendAnyFloat(dst []byte, f float64, bitSize int) []byte {
	switch size := math.Abs(f); {
	case math.IsNaN(f):
		return append(dst, "NaN"...)
	case math.IsInf(f, 0):
		return append(dst, "-Infinity"[vec.Bit(f > 0):]...)
	case size >= 1e21 || size < 1e-6 && size != 0:
		return strconv.AppendFloat(dst, f, 'e', -1, bitSize)
	}
	if dst = strconv.AppendFloat(dst, f, 'f', -1, bitSize); f == math.Trunc(f) {
		dst = append(dst, ".0"...)
	}
	return dst
}
