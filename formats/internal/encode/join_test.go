package encode

import (
	"bytes"
	"math/rand/v2"
	"slices"
	"testing"
)

func TestAssemblyAgreesWithItsTwin(t *testing.T) {
	r := rand.New(rand.NewPCG(1, 2))
	pages := make([]byte, 4*4096)
	for i := range pages {
		pages[i] = byte(r.Uint32())
	}
	whole := string(pages)
	some := func() string { return whole[r.IntN(len(whole)-400):][:r.IntN(1+r.IntN(400))] }
	for range 200 {
		var pieces []piece
		var ends []int
		for range r.IntN(20) {
			for range 1 + r.IntN(4) {
				pieces = append(pieces, piece{newFrame(some(), some()), some()})
			}
			ends = append(ends, len(pieces))
		}
		wantEnds := slices.Clone(ends)
		got, want := make([]byte, 3, 1<<17), make([]byte, 3, 1<<17)
		got, want = got[:join(got, pieces, ends)], want[:joinCopies(want, pieces, wantEnds)]
		if !bytes.Equal(got, want) || !slices.Equal(ends, wantEnds) {
			t.Fatalf("got %q with ends %v, want %q with %v", got, ends, want, wantEnds)
		}
	}
}
