//go:build !purego

package csv

import "golang.org/x/sys/cpu"

var classify, extract = classifyWords, extractBits

func init() {
	if cpu.X86.HasAVX2 && cpu.X86.HasBMI1 && cpu.X86.HasPOPCNT && cpu.X86.HasPCLMULQDQ {
		classify, extract = classifyAVX2, extractBMI
	}
}

//go:noescape
func classifyAVX2(blocks []block, data []byte, delimiter, quote byte)

// extractBMI may write a few more marks and ends than it counts.
//
//go:noescape
func extractBMI(blocks []block, at int32, marks []int32, first int32, ends []int32) (m, e int)
