//go:build !purego

package state

import "golang.org/x/sys/cpu"

var (
	useAVX2   = cpu.X86.HasAVX2 && cpu.X86.HasBMI1 && cpu.X86.HasBMI2 && cpu.X86.HasPOPCNT
	useAVX512 = useAVX2 && cpu.X86.HasAVX512BW && cpu.X86.HasAVX512VL && cpu.X86.HasAVX512DQ
)

// Each of these has a twin in Go, which says what it does. They take keys of at most [lanes] words. None can handle a
// page fault: it guesses None there, or else stops, and returns how many rows it has done.

// locateAVX2 is [hashRows] and [index.fetch].
//
//go:noescape
func locateAVX2(x *index, hashes []uint32, lines []*line, seed uint64, encoded []uint64, width int)

// guessAVX2 is [Map.guess], but also looks in the next line.
//
//go:noescape
func guessAVX2(t *Table, hashes []uint32, lines []*line, block []int32, ids []ID, records []Record)

// misguessedAVX2 is [Map.misguessed].
//
//go:noescape
func misguessedAVX2(m *Map, start int, block []int32, ids []ID, records []Record) int

// settleAVX2 is [Map.settleOne], for as long as keys have no long string and need no new page. It needs room in m.added.
//
//go:noescape
func settleAVX2(m *Map, missed, sel []int32, ids []ID, records []Record) (done int)

// findAVX2 is [Table.find] for each ID.
//
//go:noescape
func findAVX2(t *Table, pages []*page, dst []Record, ids []ID) (done int)

// reuseAVX2 is [Table.reuse].
//
//go:noescape
func reuseAVX2(t *Table, free []uint64, sel []int32, ids []ID, records []Record) (done int)

// countUpToAVX512 is [countUpTo], given a bit for each of 24 words that is a key.
//
//go:noescape
func countUpToAVX512(entries []uint64, keyLanes uint32, key uint64) int

// gatherAVX2 is [Map.gather].
//
//go:noescape
func gatherAVX2(r *Rows, dst []uint64, ids []ID) (done int)

// eraseAVX2 is [index.remove].
//
//go:noescape
func eraseAVX2(x *index, hashes []uint32, ids []ID) (done int)

// packStringsAVX512 is [packStrings].
//
//go:noescape
func packStringsAVX512(out []uint64, stride, size int, strings []string, sel []int32) (anyLong bool)

// fillAVX2 is [layout.fill] for each selected row, of any width but 0.
//
//go:noescape
func fillAVX2(records []Record, sel []int32, encoded []uint64, width int)
