//go:build !purego

package scan

import "golang.org/x/sys/cpu"

var hasAVX2 = cpu.X86.HasAVX2 && cpu.X86.HasBMI1 && cpu.X86.HasBMI2 && cpu.X86.HasPOPCNT

func classify(blocks []byte, offset int32, specials []uint64, lineEnds []int32) int {
	if hasAVX2 {
		return classifyAVX2(blocks, offset, specials, lineEnds)
	}
	return classifyWords(blocks, offset, specials, lineEnds)
}

// classifyAVX2 is [classifyWords], but it may write two more line ends than it counts.
//
//go:noescape
func classifyAVX2(blocks []byte, offset int32, specials []uint64, lineEnds []int32) int
