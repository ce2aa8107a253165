//go:build !amd64 || purego

package scan

func classify(blocks []byte, offset int32, specials []uint64, lineEnds []int32) int {
	return classifyWords(blocks, offset, specials, lineEnds)
}
