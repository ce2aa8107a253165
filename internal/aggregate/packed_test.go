package aggregate

import (
	"cmp"
	"math"
	"strings"
	"testing"

	"pgregory.net/rapid"

	"github.com/eventflux-go/eventflux/internal/scalar"
	"github.com/eventflux-go/eventflux/vec"
)

func drawTwo(t *rapid.T) (v *vec.Vector) {
	switch rapid.IntRange(0, 3).Draw(t, "kind") {
	case 0:
		v = vec.Of(vec.BigInt.Type(), rapid.SliceOfN(rapid.Int64(), 2, 2).Draw(t, "integers")...)
	case 1:
		floats := rapid.OneOf(rapid.Float64(), rapid.SampledFrom([]float64{math.NaN(), math.Inf(1), math.Inf(-1), math.Copysign(0, -1)}))
		v = vec.Of(vec.Double.Type(), rapid.SliceOfN(floats, 2, 2).Draw(t, "floats")...)
	case 2:
		decimals := rapid.Custom(func(t *rapid.T) vec.Int128 {
			return vec.Int128{Lo: rapid.Uint64().Draw(t, "low"), Hi: rapid.Int64Range(-2, 1).Draw(t, "high")}
		})
		v = vec.Of(vec.Decimal.Type(), rapid.SliceOfN(decimals, 2, 2).Draw(t, "decimals")...)
	default:
		v = vec.Of(vec.Bytes.Type(), rapid.SliceOfN(rapid.StringMatching("[\x00\x01aÿ]{0,3}"), 2, 2).Draw(t, "strings")...)
	}
	for row := range int32(2) {
		if rapid.IntRange(0, 7).Draw(t, "null") == 7 {
			v.SetNull(row)
		}
	}
	return v
}

func TestPackedRowsSortAsTheirKeysAndKeepTheirValues(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		var arena vec.Arena
		p, order := packing{nullKeys: true, nullValue: true}, 0
		c := &scalar.Call{Sel: vec.All(2), Out: vec.New(vec.Bytes.Type(), 2), Arena: &arena}
		for range rapid.IntRange(0, 3).Draw(t, "keys") {
			key, v := Sort{Descending: rapid.Bool().Draw(t, "descending"), NullsFirst: rapid.Bool().Draw(t, "nulls first")}, drawTwo(t)
			p.keys, c.Args = append(p.keys, key), append(c.Args, v)
			if a, b := v.Item(0, &arena), v.Item(1, &arena); a.Null || b.Null {
				order = cmp.Or(order, (vec.Bit(a.Null)-vec.Bit(b.Null))*(1-2*vec.Bit(key.NullsFirst)))
			} else {
				order = cmp.Or(order, vec.CompareItems(v.Type.Kind, a, b)*(1-2*vec.Bit(key.Descending)))
			}
		}
		value := drawTwo(t)
		c.Args = append(c.Args, value)
		p.pack(c)
		if got := strings.Compare(c.Out.Strings[0], c.Out.Strings[1]); order != 0 && got != order {
			t.Fatalf("%q compare as %d, want %d", c.Out.Strings, got, order)
		}
		back := vec.New(value.Type, 2)
		for row := range int32(2) {
			if setValue(back, row, p.valueIn(c.Out.Strings[row])); back.Item(row, &arena) != value.Item(row, &arena) {
				t.Fatalf("%q does not give back %v", c.Out.Strings[row], value.Item(row, &arena))
			}
		}
	})
}
