package aggregate

import (
	"math"
	"testing"

	"pgregory.net/rapid"

	"github.com/eventflux-go/eventflux/internal/state"
	"github.com/eventflux-go/eventflux/vec"
)

func TestApproxCountIsCloseAndSmall(t *testing.T) {
	for retracts, mostBytes := range map[bool]int64{false: 24 << 10, true: 2560 << 10} {
		store := state.NewStore(nil, 1<<30, nil)
		call := Call{Func: approxCount, Filter: NoColumn, Order: NoColumn, Param: vec.BigInt.Type(), Result: vec.BigInt.Type()}
		set, values, result := NewSet(store.Scope("test"), []Call{call}, retracts), vec.New(call.Param, 1), vec.New(call.Result, 1)
		rows := &Rows{Cols: []*vec.Vector{values}, Groups: Groups{IDs: []state.ID{1}, Records: []state.Record{make(state.Record, set.Width())}}}
		var arena vec.Arena
		for n := int64(1); n <= 1<<20; n++ {
			arena.Reset()
			values.Ints[0] = n
			values.Ints[0] = couponOf(values.Item(0, &arena))
			if set.Add(rows, vec.All(1)); n&(n-1) != 0 {
				continue
			}
			set.Results([]*vec.Vector{result}, rows.Records, vec.All(1), nil, nil)
			if got := result.Ints[0]; math.Abs(float64(got-n)) > 0.033*float64(n) {
				t.Errorf("%d values are counted as %d", n, got)
			}
		}
		if store.Resident() > mostBytes {
			t.Errorf("a million values take %d bytes, want at most %d", store.Resident(), mostBytes)
		}
		if err := store.Close(); err != nil {
			t.Fatal(err)
		}
	}
}

func TestCoarseValuesAreCloseAndInOrder(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		a, b := rapid.Float64Range(-1e300, 1e300).Draw(t, "a"), rapid.Float64().Draw(t, "b")
		if math.Abs(coarsen(a)-a) > 0.004*math.Abs(a)+1e-308 || a < b && coarsen(a) > coarsen(b) || math.IsInf(coarsen(b), 0) {
			t.Fatalf("%g and %g become %g and %g", a, b, coarsen(a), coarsen(b))
		}
	})
}
