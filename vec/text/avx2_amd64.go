//go:build !purego

package text

import "golang.org/x/sys/cpu"

var useAVX2 = cpu.X86.HasAVX2

// These do what [Parser.usualIntegers] and [stampReader.usualTimestamps] do, for fewer spellings. They
// load more than a text holds, and so stop at one that lies too near the end of a page of memory.

// integersAVX2 reads integers of up to 16 characters.
//
//go:noescape
func integersAVX2(out []int64, in []string, sel []int32, largest int64) int

// timestampsAVX2 reads timestamps within r's minute that have up to six places and no offset.
//
//go:noescape
func timestampsAVX2(out []int64, in []string, sel []int32, r *stampReader) int
