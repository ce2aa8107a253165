package scan

import (
	"math/rand/v2"
	"slices"
	"testing"
)

func TestClassify(t *testing.T) {
	const offset = 4096
	twins := []func([]byte, int32, []uint64, []int32) (int, bool){classifyWords}
	if useAVX2 {
		twins = append(twins, classifyAVX2)
	}
	r := rand.New(rand.NewPCG(1, 2))
	for range 300 {
		blocks := make([]byte, blockSize*(1+r.IntN(8)))
		highest := []int{'~', 0x7F, 0x80, 0xFF}[r.IntN(4)]
		wantSpecials, wantEnds := make([]uint64, len(blocks)/blockSize), []int32{}
		for i, rarity := 0, 1+r.IntN(100); i < len(blocks); i++ {
			c := byte(r.IntN(highest + 1))
			if r.IntN(rarity) == 0 {
				c = '\n'
			}
			if blocks[i] = c; c < ' ' || c == '"' || c == '\\' {
				wantSpecials[i/blockSize] |= 1 << (i % blockSize)
			}
			if c == '\n' {
				wantEnds = append(wantEnds, int32(offset+i))
			}
		}
		for _, classify := range twins {
			specials, ends := make([]uint64, len(wantSpecials)), make([]int32, len(blocks)+2)
			lines, wide := classify(blocks, offset, specials, ends)
			if ends = ends[:lines]; wide != (slices.Max(blocks) > '~') ||
				!slices.Equal(specials, wantSpecials) || !slices.Equal(ends, wantEnds) {
				t.Fatalf("%q: got %x and %v, want %x and %v", blocks, specials, ends, wantSpecials, wantEnds)
			}
		}
	}
}
