package vec_test

import (
	"math/rand/v2"
	"strings"
	"testing"

	"github.com/eventflux-go/eventflux/vec"
)

func TestClonesOutliveTheirOriginals(t *testing.T) {
	r := rand.New(rand.NewPCG(1, 2))
	var arena vec.Arena
	for range 200 {
		buffer := make([]byte, 20_000)
		for i := range buffer {
			buffer[i] = byte(r.Uint32())
		}
		texts, want, longest := make([]string, 100), make([]string, 100), 1+r.IntN(300)
		for i := range texts {
			texts[i] = vec.View(buffer[r.IntN(len(buffer)-longest):][:r.IntN(longest)])
			want[i] = strings.Clone(texts[i])
		}
		arena.Reset()
		arena.CloneAll(texts, vec.All(100)[:50])
		arena.CloneAll(texts, vec.All(100)[50:])
		clear(buffer)
		for i := range texts {
			if texts[i] != want[i] {
				t.Fatalf("string %d is %q, want %q", i, texts[i], want[i])
			}
		}
	}
}

func TestAnArenaStopsWhatPassesItsLimit(t *testing.T) {
	var arena vec.Arena
	for _, limit := range []int{5000, 300, 1000, 100_000, 999} {
		kept := 0
		fits := arena.Within(limit, func() {
			for ; kept < 10; kept++ {
				arena.Clone(strings.Repeat("x", 100))
			}
		})
		if fits != (limit >= 1000) || kept != min(limit/100, 10) {
			t.Errorf("with a limit of %d it kept %d strings, and fits is %v", limit, kept, fits)
		}
	}
	if arena.Within(1, func() { defer func() { _ = recover() }(); arena.Clone("ab") }) {
		t.Error("a panic that is caught hides the overflow")
	}
	arena.Clone("there is no limit afterwards")
}
