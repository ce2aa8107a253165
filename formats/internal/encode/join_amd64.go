//go:build !purego

package encode

import "golang.org/x/sys/cpu"

var join = joinCopies

func init() {
	if cpu.X86.HasAVX2 {
		join = joinAVX2
	}
}

//go:noescape
func joinAVX2(dst []byte, pieces []piece, ends []int) int
