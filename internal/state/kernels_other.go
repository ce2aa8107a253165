//go:build !amd64 || purego

package state

var useAVX2, useAVX512 = false, false

func locateAVX2(*index, []uint32, []*line, uint64, []uint64, int)  { panic("no AVX2") }
func guessAVX2(*Table, []uint32, []*line, []int32, []ID, []Record) { panic("no AVX2") }
func misguessedAVX2(*Map, int, []int32, []ID, []Record) int        { panic("no AVX2") }
func settleAVX2(*Map, []int32, []int32, []ID, []Record) int        { panic("no AVX2") }
func findAVX2(*Table, []*page, []Record, []ID) int                 { panic("no AVX2") }
func reuseAVX2(*Table, []uint64, []int32, []ID, []Record) int      { panic("no AVX2") }
func countUpToAVX512([]uint64, uint32, uint64) int                 { panic("no AVX-512") }
func gatherAVX2(*Rows, []uint64, []ID) int                         { panic("no AVX2") }
func eraseAVX2(*index, []uint32, []ID) int                         { panic("no AVX2") }
func packStringsAVX512([]uint64, int, int, []string, []int32) bool { panic("no AVX-512") }
func fillAVX2([]Record, []int32, []uint64, int)                    { panic("no AVX2") }
