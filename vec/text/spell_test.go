package text

import (
	"math"
	"math/rand/v2"
	"slices"
	"testing"

	"github.com/eventflux-go/eventflux/vec"
)

func TestSpellAgreesWithAppend(t *testing.T) {
	r, hasAVX512 := rand.New(rand.NewPCG(1, 2)), useAVX512
	defer func() { useAVX512 = hasAVX512 }()
	for _, kind := range []vec.Kind{vec.BigInt, vec.Timestamp, vec.TimestampTZ} {
		p, twin := NewPrinter(kind.Type(), ISO), NewPrinter(kind.Type(), ISO)
		var texts []string
		var buffer []byte
		for round := range 4000 {
			useAVX512 = hasAVX512 && round%2 == 0
			v, longest, start := vec.New(kind.Type(), 1+r.IntN(60)), 1+r.IntN(19), r.Int64N(4e15)-1e15
			for row := range v.Ints {
				n := int64(pow10[r.IntN(longest)])
				switch v.Ints[row] = []int64{r.Int64N(n), n - 1, n, r.Int64N(n) / 1e8 * 1e8, r.Int64N(n)/1e8*1e8 - 1}[r.IntN(5)]; {
				case kind.IsTimestamp():
					v.Ints[row] = start + int64(row)*1e6
					v.Ints[row] -= v.Ints[row] % int64(pow10[r.IntN(7)])
				case r.IntN(200) == 0:
					v.Ints[row] = math.MinInt64
				case r.IntN(longest) > 8:
					v.Ints[row] *= -1
				}
			}
			rows, rarity := slices.Clone(vec.All(len(v.Ints))), 1+r.IntN(30)
			rows = slices.DeleteFunc(rows, func(int32) bool { return r.IntN(rarity) == 0 })
			texts, buffer = p.Spell(texts, buffer[:0], v, rows)
			for i, row := range rows {
				if want := string(twin.Append(nil, v, row)); texts[i] != want {
					t.Fatalf("%v %d is %q, want %q", kind, v.Ints[row], texts[i], want)
				}
			}
		}
	}
}
