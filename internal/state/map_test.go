package state

import (
	"fmt"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"

	"github.com/eventflux-go/eventflux/vec"
	"github.com/eventflux-go/eventflux/vfs"
)

// randomKeys returns a batch of keys, each of which follows from a number below distinct, and those numbers.
func randomKeys(dice *rand.Rand, fields vec.Schema, distinct, longest int) (cols []*vec.Vector, numbers []int) {
	numbers = make([]int, 1+dice.IntN(1500))
	for _, f := range fields {
		cols = append(cols, vec.New(f.Type, len(numbers)))
	}
	for row := range numbers {
		n := dice.IntN(distinct)
		numbers[row] = n
		for i, v := range cols {
			switch digits := fmt.Sprint(n, ";"); {
			case i > 0 && !fields[i].NotNull && n%7 == i:
				v.SetNull(int32(row))
			case v.Type.Kind == vec.BigInt:
				v.Ints[row] = int64(n * (i + 1))
			case i == 0:
				v.Strings[row] = digits + strings.Repeat("x", n%longest)
			default:
				v.Strings[row] = strings.Repeat(digits, longest)[:n%longest]
			}
		}
	}
	return cols, numbers
}

// Keys of every width are added and removed in bulk, by assembly and by Go in turns.
func TestMapAgainstAGoMap(t *testing.T) {
	useAssembly := assemblySwitch(t)
	for seed := range uint64(40) {
		dice, fields := rand.New(rand.NewPCG(seed, 1)), vec.Schema{}
		for range 1 + dice.IntN(4) {
			fields = append(fields, vec.Field{Type: testKey[dice.IntN(2)].Type, NotNull: dice.IntN(2) == 0})
		}
		spare, distinct, longest := 1+dice.IntN(12), 1<<(2+dice.IntN(14)), 1+dice.IntN(60)
		store := open(t, vfs.NewMem(), nil, int64(dice.IntN(200))*PageSize)
		m, model := NewMap(store.Scope(""), fields, spare), map[int]ID{}
		for range 20 {
			useAssembly(dice.IntN(4) > 0)
			cols, numbers := randomKeys(dice, fields, distinct, longest)
			ids, records, fresh := make([]ID, len(numbers)), make([]Record, len(numbers)), []int32{}
			added := m.Upsert(cols, vec.All(len(numbers)), ids, records)
			for row, n := range numbers {
				if words := records[row][:spare]; model[n] == None && slices.Max(words) == 0 {
					model[n], fresh, words[spare-1] = ids[row], append(fresh, int32(row)), uint64(n+1)
				}
				if ids[row] != model[n] || m.Get(ids[row])[spare-1] != uint64(n+1) || m.Find(cols, int32(row)) != ids[row] {
					t.Fatalf("seed %d: key %d has the wrong record", seed, n)
				}
			}
			if !slices.Equal(added, fresh) || m.Len() != len(model) {
				t.Fatalf("seed %d: added %v, want %v; %d keys, want %d", seed, added, fresh, m.Len(), len(model))
			}
			var gone []ID
			for _, n := range numbers[:dice.IntN(len(numbers))] {
				if model[n] != None {
					gone = append(gone, model[n])
					delete(model, n)
				}
			}
			store.Trim()
			m.RemoveAll(gone)
		}
		if listed := slices.Collect(m.All()); len(listed) != len(model) {
			t.Fatalf("seed %d: the index has %d keys, want %d", seed, len(listed), len(model))
		}
	}
}
