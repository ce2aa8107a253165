package aggregate

import (
	"math"
	"math/big"
	"testing"

	"pgregory.net/rapid"
)

func TestExactFloatRoundsTheTrueSumAndDoesNotDrift(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		kept, gone := rapid.SliceOf(rapid.Float64()).Draw(t, "kept"), rapid.SliceOf(rapid.Float64()).Draw(t, "gone")
		gone = append(gone, math.NaN(), math.Inf(1), math.Inf(-1), math.MaxFloat64, math.SmallestNonzeroFloat64)
		var sum exactFloat
		for _, x := range gone {
			sum.add(x, 1)
		}
		truth := new(big.Float).SetPrec(64 * exactLimbs)
		for _, x := range kept {
			sum.add(x, 1)
			truth.Add(truth, big.NewFloat(x))
		}
		if got := sum.round(); !math.IsNaN(got) {
			t.Fatalf("with a NaN in it, the sum is %v", got)
		}
		for _, x := range gone {
			sum.add(x, -1)
		}
		if want, _ := truth.Float64(); sum.round() != want {
			t.Fatalf("got %v, want %v", sum.round(), want)
		}
	})
}
