package aggregate

import (
	"math/bits"

	"github.com/eventflux-go/eventflux/internal/state"
	"github.com/eventflux-go/eventflux/vec"
)

// bitwise is BIT_OR; or BIT_AND, which is the same with all bits flipped; or BIT_XOR. Its words are a count
// and the result. If rows can leave an OR, there follows how many of them have each bit.
type bitwise struct {
	selfContained
	at          int
	flip        uint64
	xor, counts bool
}

func bitwiseFunction(name string, kind bitwise) *Function {
	return &Function{
		Name: name, Takes: "an integer", CountsRepeats: kind.xor,
		Types: func(arg vec.Type) (param, result vec.Type, ok bool) {
			if arg.Kind == vec.Null {
				arg = vec.Int.Type()
			}
			return arg, arg, arg.Kind.IsInteger()
		},
		build: func(s site) accumulator {
			return bitwise{at: s.at, flip: kind.flip, xor: kind.xor, counts: s.retracts && !kind.xor}
		},
	}
}

func (b bitwise) width() int { return 2 + 64*vec.Bit(b.counts) }

func (b bitwise) add(in *input, sel []int32) {
	for _, row := range sel {
		b.addTo(in.records[row][b.at:], uint64(in.weight), uint64(in.arg.Ints[row])^b.flip)
	}
}

func (b bitwise) addTo(words []uint64, count, value uint64) {
	switch words[0] += count; {
	case b.xor:
		words[1] ^= value
	case !b.counts:
		words[1] |= value
	default:
		for ; value != 0; value &= value - 1 {
			bit := bits.TrailingZeros64(value)
			words[2+bit] += count
			words[1] = words[1]&^(1<<bit) | min(words[2+bit], 1)<<bit
		}
	}
}

func (b bitwise) merge(dst, src state.Record) { b.addTo(dst[b.at:], src[b.at], src[b.at+1]) }

func (b bitwise) result(out *output, sel []int32) {
	for _, row := range sel {
		if words := out.records[row][b.at:]; words[0] == 0 {
			out.values.SetNull(row)
		} else {
			out.values.Ints[row] = int64(words[1] ^ b.flip)
		}
	}
}
