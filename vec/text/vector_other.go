//go:build !amd64 || purego

package text

const useAVX2 = false

func integersAVX2([]int64, []string, []int32, int64) int          { panic("no AVX2") }
func timestampsAVX2([]int64, []string, []int32, *stampReader) int { panic("no AVX2") }
func fractionsAVX2([]fraction, []string, []int32, byte) bool      { panic("no AVX2") }
func findAVX2([]int32, []string, []int32, *ByteSet) int           { panic("no AVX2") }
func keepWideAVX2(_, _ []byte) int                                { panic("no AVX2") }
func spellIntsAVX2(*spelling) int                                 { panic("no AVX2") }
func spellTimestampsAVX2(*spelling, *Printer) int                 { panic("no AVX2") }

var useAVX512 = false

func integersAVX512([]int64, []string, int64) int          { panic("no AVX-512") }
func timestampsAVX512([]int64, []string, *stampReader) int { panic("no AVX-512") }
func spellIntsAVX512(*spelling) int                        { panic("no AVX-512") }
func spellTimestampsAVX512(*spelling, *Printer) int        { panic("no AVX-512") }
