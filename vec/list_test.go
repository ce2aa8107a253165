package vec

import (
	"math"
	"testing"
)

// Checkpoints hold these bytes, and the names of saved state depend on the type's.
func TestStoredFormOfNestedValues(t *testing.T) {
	typ := RowOf(Schema{{Name: "m", Type: MapOf(String.Type(), Double.Type())}, {Name: `a "b`, Type: ArrayOf(Int.Type())}})
	if want := `ROW<m MAP<STRING, DOUBLE>, "a ""b" ARRAY<INT>>`; typ.String() != want || typ != RowOf(typ.Parts()) {
		t.Errorf("got %v, want the one %s", typ, want)
	}
	var b Builder
	values := Of(Double.Type(), 7, math.Copysign(0, -1), 2)
	outer := b.Open()
	for i, key := range []string{"y", "y", "x"} {
		b.Add(Item{Data: key})
		b.AddRow(values, int32(i))
	}
	b.MakeMap(String)
	b.Close(outer)
	b.Add(Item{Null: true})
	const (
		keys    = "xy" + "\x02\x00\x00\x00\x04\x00\x00\x00"
		numbers = "\x00\x00\x00\x00\x00\x00\x00\x40\x00\x00\x00\x00\x00\x00\x00\x00" + "\x10\x00\x00\x00\x20\x00\x00\x00"
		want    = keys + numbers + "\x14\x00\x00\x00\x44\x00\x00\x00" + "\x54\x00\x00\x00\x55\x00\x00\x00"
	)
	got := List(b.Finish(new(Arena)))
	if got != want {
		t.Errorf("got %q, want %q", got, want)
	}
	if k, _ := List(got.At(0).Data).Entries(); got.Len() != 2 || k != keys || !got.At(1).Null || !got.At(2).Null || !got.At(-1).Null {
		t.Errorf("%q is misread", got)
	}
}
