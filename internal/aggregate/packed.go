package aggregate

import (
	"encoding/binary"
	"errors"
	"fmt"
	"math/bits"
	"slices"
	"strings"

	"github.com/eventflux-go/eventflux/internal/expr"
	"github.com/eventflux-go/eventflux/internal/scalar"
	"github.com/eventflux-go/eventflux/internal/state"
	"github.com/eventflux-go/eventflux/vec"
)

// packing turns several arguments into one of BYTES, which sorts as they do. So a function of several needs
// no more from a [Set] than any other, and DISTINCT works for it. The bytes are part of saved state.
//
// Each argument starts with a tag. The last is the value: it ascends, and a string in it is left as it is.
// If there are keys before it, its offset follows as four bytes.
type packing struct {
	keys  []Sort
	value *expr.Expr
	// nullKeys and nullValue keep rows with such a NULL. Otherwise the whole is NULL, and the row is skipped.
	nullKeys, nullValue bool
}

// The tags. An integer's is above or below tagValue by its number of bytes, which keeps small ones short.
const (
	tagNullFirst = 0x00
	tagValue     = 0x80
	tagNullLast  = 0xFF
)

var be = binary.BigEndian

func (p packing) expr() *expr.Expr {
	name, args := "pack", []*expr.Expr{} // the name tells unlike packings apart
	for _, key := range p.keys {
		name, args = name+strings.ToLower(strings.ReplaceAll(key.direction(), " ", "_")), append(args, key.Expr)
		if key.direction() == "" && len(p.keys) > 1 {
			name += "_asc"
		}
	}
	name += strings.Repeat("_null_keys", vec.Bit(p.nullKeys)) + strings.Repeat("_null_value", vec.Bit(p.nullValue))
	bound := &scalar.Bound{Result: vec.Bytes.Type(), SeesNulls: true, New: func() scalar.Kernel { return p.pack }}
	return expr.Apply(name, bound, append(args, p.value)...)
}

func (p packing) pack(c *scalar.Call) {
	const usualSize = 64
	keys, value := c.Args[:len(p.keys)], c.Args[len(p.keys)]
	for _, row := range c.Sel {
		if !p.nullValue && value.IsNull(row) ||
			!p.nullKeys && slices.ContainsFunc(keys, func(key *vec.Vector) bool { return key.IsNull(row) }) {
			c.Out.SetNull(row)
			continue
		}
		packed := c.Arena.Reserve(usualSize)
		for i, key := range keys {
			packed = p.keys[i].append(packed, key, row)
		}
		offset := len(packed)
		if packed = appendValue(packed, value, row); offset > 0 {
			packed = be.AppendUint32(packed, uint32(offset))
		}
		c.Out.Strings[row] = c.Arena.Keep(packed)
	}
}

func (s Sort) append(dst []byte, v *vec.Vector, row int32) []byte {
	start := len(dst)
	switch {
	case v.IsNull(row) && s.NullsFirst:
		return append(dst, tagNullFirst)
	case v.IsNull(row):
		return append(dst, tagNullLast)
	case v.Type.Kind.Storage() == vec.Strings: // it has to end where no longer one does
		dst = append(append(dst, tagValue), strings.ReplaceAll(v.Strings[row], "\x00", "\x00\xFF")...)
		dst = append(dst, 0, 0)
	default:
		dst = appendValue(dst, v, row)
	}
	for i := start; s.Descending && i < len(dst); i++ {
		dst[i] = ^dst[i]
	}
	return dst
}

func appendValue(dst []byte, v *vec.Vector, row int32) []byte {
	if v.IsNull(row) {
		return append(dst, tagNullLast)
	}
	switch v.Type.Kind.Storage() {
	case vec.Bools:
		return appendInt(dst, int64(vec.Bit(v.Bools[row])))
	case vec.Ints:
		return appendInt(dst, v.Ints[row])
	case vec.Floats:
		return appendInt(dst, int64(expr.OrderedBits(vec.CanonicalBits(v.Floats[row]))^signBit))
	case vec.Decimals:
		return be.AppendUint64(appendInt(dst, v.Decimals[row].Hi), v.Decimals[row].Lo)
	}
	return append(append(dst, tagValue), v.Strings[row]...)
}

func appendInt(dst []byte, n int64) []byte {
	size := (bits.Len64(uint64(magnitude(n))) + 7) / 8
	dst = append(dst, byte(tagValue+size)^byte(n>>63))
	return be.AppendUint64(dst, uint64(n)<<(64-8*size))[:len(dst)+size]
}

func cutInt(s string) (n int64, rest string) {
	n = int64(int8(^s[0])) >> 7 // all ones if it is negative
	size := int(s[0]^byte(n)) - tagValue
	for _, b := range vec.ViewBytes(s[1 : 1+size]) {
		n = n<<8 | int64(b)
	}
	return n, s[1+size:]
}

// valueIn returns the part of a packed row that is its value.
func (p packing) valueIn(packed string) string {
	if len(p.keys) == 0 {
		return packed
	}
	end := len(packed) - 4
	return packed[be.Uint32(vec.ViewBytes(packed[end:])):end]
}

// setValue is the inverse of appendValue. A string is shared with value.
func setValue(v *vec.Vector, row int32, value string) {
	storage := v.Type.Kind.Storage()
	switch {
	case value[0] == tagNullLast:
		v.SetNull(row)
		return
	case storage == vec.Strings:
		v.Strings[row] = value[1:]
		return
	}
	switch n, rest := cutInt(value); storage {
	case vec.Bools:
		v.Bools[row] = n != 0
	case vec.Ints:
		v.Ints[row] = n
	case vec.Floats:
		v.Floats[row] = floatOf(n)
	default:
		v.Decimals[row] = vec.Int128{Hi: n, Lo: be.Uint64(vec.ViewBytes(rest))}
	}
}

func floatOf(n int64) float64 { return expr.FloatOfOrdered(uint64(n) ^ signBit) }

// lowerCount makes one argument of those of COUNT(DISTINCT a, b).
func lowerCount(u *Use) (*Function, error) {
	if len(u.Args) < 2 {
		return u.Func, nil
	}
	if !u.Distinct {
		return nil, errors.New("takes several arguments only with DISTINCT")
	}
	last := len(u.Args) - 1
	p := packing{value: u.Args[last]}
	for _, arg := range u.Args[:last] {
		p.keys = append(p.keys, Sort{Expr: arg})
	}
	u.Args = []*expr.Expr{p.expr()}
	return u.Func, nil
}

// argExtreme returns ARG_MIN or ARG_MAX: the value in the least or greatest of the packed rows.
func argExtreme(name string, side int) *Function {
	return &Function{Name: name, lower: func(u *Use) (*Function, error) {
		if len(u.Args) != 2 {
			return nil, errors.New("takes two arguments: a value, and what to choose it by")
		}
		if by := u.Args[1].Type; !hasOrder(by) {
			return nil, fmt.Errorf("chooses by %s, and this is %v", orderable, by)
		}
		p := packing{keys: []Sort{{Expr: u.Args[1]}}, value: u.Args[0]}
		u.Args = []*expr.Expr{p.expr()}
		return &Function{Name: name, Types: giving(p.value.Type), build: func(s site) accumulator {
			return &unpacking{accumulator: newExtreme(side, false)(s), packing: p, packed: vec.New(s.Param, 0)}
		}}, nil
	}}
}

// unpacking gives the value in the packed row that another accumulator finds.
type unpacking struct {
	accumulator
	packing
	packed *vec.Vector
}

func (u *unpacking) result(out *output, sel []int32) {
	values := out.values
	u.packed.Reset(values.Len())
	out.values = u.packed
	u.accumulator.result(out, sel)
	for _, row := range sel {
		if u.packed.IsNull(row) {
			values.SetNull(row)
		} else {
			setValue(values, row, u.valueIn(u.packed.Strings[row]))
		}
	}
}

var (
	argMin = argExtreme("arg_min", state.Lowest)
	argMax = argExtreme("arg_max", state.Highest)
)
