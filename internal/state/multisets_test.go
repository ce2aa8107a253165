package state

import (
	"math/rand/v2"
	"slices"
	"testing"

	"github.com/eventflux-go/eventflux/vfs"
)

func TestMultisetsAgreeWithASortedList(t *testing.T) {
	dice, sets := rand.New(rand.NewPCG(7, 0)), NewMultisets(open(t, vfs.NewMem(), nil, 1<<30).Scope(""))
	useAssembly := assemblySwitch(t)
	for _, keys := range []uint64{2, 20, 500, 1 << 40} {
		var root uint64
		var model []uint64
		for step := range 30_000 {
			useAssembly(step%2 == 0)
			if grows := step/6000%2 == 0; len(model) == 0 || dice.IntN(10) < 1 != grows {
				key := dice.Uint64N(keys)
				at, _ := slices.BinarySearch(model, key)
				model = slices.Insert(model, at, key)
				sets.Add(&root, key, 1)
			} else {
				at := dice.IntN(len(model)) * dice.IntN(2) // often the least, so that whole nodes empty
				sets.Add(&root, model[at], -1)
				model = slices.Delete(model, at, at+1)
			}
			if len(model) == 0 {
				continue
			}
			if rank := dice.IntN(len(model)); sets.At(root, int64(rank)) != model[rank] || sets.Last(root) != model[len(model)-1] {
				t.Fatalf("with %d keys, step %d gives the wrong one", keys, step)
			}
		}
		var all []uint64
		sets.Each(root, func(key uint64, copies int64) { all = append(all, slices.Repeat([]uint64{key}, int(copies))...) })
		if !slices.Equal(all, model) {
			t.Errorf("with %d keys, Each differs", keys)
		}
		sets.Clear(root)
	}
	for _, nodes := range sets.nodes[1:] {
		if nodes.Len() != 0 {
			t.Errorf("%d nodes are left", nodes.Len())
		}
	}
}
