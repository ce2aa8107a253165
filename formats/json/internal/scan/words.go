package scan

import (
	"bytes"
	"encoding/binary"
	"math/bits"
	"unsafe"

	"github.com/eventflux-go/eventflux/vec"
	"github.com/eventflux-go/eventflux/vec/text"
)

// These test eight bytes at once, and answer in the top bit of each.
const (
	ones = 0x0101010101010101
	tops = 0x80 * ones
)

func byteAt(base unsafe.Pointer, pos int) byte { return *(*byte)(unsafe.Add(base, pos)) }

func wordAt(base unsafe.Pointer, pos int) uint64 {
	return binary.LittleEndian.Uint64((*[8]byte)(unsafe.Add(base, pos))[:])
}

// view is unsafe.String without its checks.
func view(base unsafe.Pointer, start, end int) string {
	header := struct {
		data unsafe.Pointer
		size int
	}{unsafe.Add(base, start), end - start}
	return *(*string)(unsafe.Pointer(&header))
}

// slot returns &s[i] without a bounds check.
func slot[T any](s []T, i int) *T {
	return (*T)(unsafe.Add(unsafe.Pointer(unsafe.SliceData(s)), i*int(unsafe.Sizeof(s[0]))))
}

// leadingDigits counts the digits that a word starts with.
func leadingDigits(word uint64) int {
	word ^= '0' * ones
	return bits.TrailingZeros64((word+(0x80-10)*ones|word)&tops) >> 3
}

// classifyWords sets a bit of specials for each special byte of blocks. It stores the positions of the
// line ends, plus offset, and returns how many there are and whether any byte is above '~'.
func classifyWords(blocks []byte, offset int32, specials []uint64, lineEnds []int32) (lines int, wide bool) {
	const gather = 0x0002040810204081 // moves the top bits to the last byte
	var above uint64
	for i := range specials[:len(blocks)/blockSize] {
		var marks uint64
		for at := 0; at < blockSize; at += 8 {
			word := wordAt(unsafe.Pointer(&blocks[i*blockSize]), at)
			marks, above = marks>>8|text.Specials(word)*gather&(0xFF<<56), above|word|(word+ones)
		}
		specials[i] = marks
	}
	for pos := 0; ; pos++ {
		gap := bytes.IndexByte(blocks[pos:], '\n')
		if gap < 0 {
			return lines, above&tops != 0
		}
		pos += gap
		lineEnds[lines] = offset + int32(pos)
		lines++
	}
}

// matchWords puts first the rows in which a literal of up to 16 bytes comes next, and counts them. The
// literal's array must have all 16.
func matchWords(text unsafe.Pointer, rows []cursor, literal []byte) (n int) {
	want0, want1 := binary.LittleEndian.Uint64(literal[:8]), binary.LittleEndian.Uint64(literal[8:16])
	mask0, mask1 := uint64(1)<<(8*len(literal))-1, uint64(1)<<(8*max(len(literal)-8, 0))-1
	for i, c := range rows {
		at, first := unsafe.Add(text, c.pos), slot(rows, n)
		rows[i], *first = *first, c
		n += vec.Bit((wordAt(at, 0)^want0)&mask0|(wordAt(at, 8)^want1)&mask1 == 0)
	}
	return n
}

// Skim passes over text, which starts outside a string, without reaching a bracket outside one, a line
// end inside one, or a backslash. It may stop at any earlier place, and without AVX2 does so at once.
func Skim(text []byte) (n int, inString bool) {
	if !useAVX2 {
		return 0, false
	}
	return skimAVX2(text)
}
