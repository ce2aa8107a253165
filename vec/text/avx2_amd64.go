//go:build !purego

package text

import "golang.org/x/sys/cpu"

var useAVX2 = cpu.X86.HasAVX2 && cpu.X86.HasBMI2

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

// fractionsAVX2 is [Parser.readFraction] for each row, and reports whether all were usual. It takes more
// leading zeros, and leaves as unusual a text that lies too near the start of a page.
//
//go:noescape
func fractionsAVX2(out []fraction, in []string, sel []int32, mark byte) bool

// findAVX2 is [ByteSet.find].
//
//go:noescape
func findAVX2(out []int32, in []string, sel []int32, s *ByteSet) int

// These do [Printer.Spell] for integers that [shortInt] takes, and for timestamps within p's minute. They return how many
// rows they have done, in whole groups of four.

//go:noescape
func spellIntsAVX2(job *spelling) int

//go:noescape
func spellTimestampsAVX2(job *spelling, p *Printer) int

// keepWideAVX2 copies whole blocks, but for those of ASCII that follow an ASCII byte, and returns the size
// of the copy. That is UTF-8, or the start of it, exactly if the original is.
//
//go:noescape
func keepWideAVX2(dst, blocks []byte) int
