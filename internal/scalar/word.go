package scalar

import (
	"encoding/binary"
	"math/bits"
	"strings"

	"github.com/eventflux-go/eventflux/vec"
)

// The hot text functions take eight bytes at a step, because a branch on each byte is often mispredicted.

const (
	lowBits  = 0x0101010101010101
	highBits = 0x8080808080808080
)

var littleEndian = binary.LittleEndian

func wordAt(s string, i int) uint64 { return littleEndian.Uint64(vec.ViewBytes(s)[i : i+8]) }

// lastBytes returns the last n bytes of s, from 0 to 7, as the low end of a word. s has at least 8.
func lastBytes(s string, n int) uint64 { return wordAt(s, len(s)-8) >> 8 >> (uint(56-8*n) & 63) }

// shortWord returns a text of fewer than 8 bytes as the low end of a word.
func shortWord(s string) uint64 {
	b, n := vec.ViewBytes(s), len(s)
	switch {
	case n >= 4:
		return uint64(littleEndian.Uint32(b)) | uint64(littleEndian.Uint32(b[n-4:]))<<(uint(8*n-32)&63)
	case n > 0:
		return uint64(b[0]) | uint64(b[n/2])<<(uint(n/2*8)&63) | uint64(b[n-1])<<(uint(8*n-8)&63)
	}
	return 0
}

// tail returns the bytes of s that follow its whole words.
func tail(s string) uint64 {
	if len(s) < 8 {
		return shortWord(s)
	}
	return lastBytes(s, len(s)&7)
}

// equalBytes returns a word with a 1 in each byte in which a and b agree.
func equalBytes(a, b uint64) uint64 {
	x := a ^ b
	return ^(x&^highBits + ^uint64(highBits) | x) & highBits >> 7
}

// countOnes adds up the bytes of a result of equalBytes.
func countOnes(marks uint64) int { return int(marks * lowBits >> 56) }

// flipCase changes the case of the 26 letters from first on, in a word of ASCII.
func flipCase(w uint64, first byte) uint64 {
	from := w + lowBits*uint64(0x80-first)
	return w ^ from&^(from-lowBits*26)&highBits>>2
}

// appendWithout appends s without the byte c, which is not 0. dst has room for len(s)+8 more bytes.
func appendWithout(dst []byte, s string, c byte) []byte {
	n, pattern := len(dst), lowBits*uint64(c)
	dst = dst[:n+len(s)+8]
	for i := 0; i <= len(s); i += 8 {
		var w uint64
		if i+8 <= len(s) {
			w = wordAt(s, i)
		} else {
			w = tail(s)
		}
		marks := equalBytes(w, pattern)
		kept := 8 - countOnes(marks)
		// Two are squeezed out whether or not there are any, so that the loop is seldom entered.
		for w, marks = squeeze(squeeze(w, marks)); marks != 0; {
			w, marks = squeeze(w, marks)
		}
		littleEndian.PutUint64(dst[n:n+8], w)
		n += kept
	}
	return dst[:n-8+len(s)&7]
}

// squeeze removes the lowest marked byte, if there is one.
func squeeze(w, marks uint64) (_, _ uint64) {
	below := (marks - 1) &^ marks
	return w&below | w>>8&^below, marks & (marks - 1) >> 8
}

// fieldByByte returns field n, from 0, of a text that is split at the byte c, which is not 0.
func fieldByByte(s string, c byte, n int64) (field string, found bool) {
	start, pattern := 0, lowBits*uint64(c)
	for i := 0; i <= len(s); i += 8 {
		var w uint64
		if i+8 <= len(s) {
			w = wordAt(s, i)
		} else {
			w = tail(s)
		}
		marks := equalBytes(w, pattern)
		if count := int64(countOnes(marks)); count < n {
			n -= count
			continue
		}
		for ; n > 0; n-- {
			start, marks = i+bits.TrailingZeros64(marks)/8+1, marks&(marks-1)
		}
		if marks != 0 {
			return s[start : i+bits.TrailingZeros64(marks)/8], true
		}
	}
	return s[start:], n == 0
}

// nthField returns field n, from 0, of a text that is split at separator.
func nthField(s, separator string, n int64) (field string, found bool) {
	switch {
	case n < 0 || separator == "":
		return s, n == 0
	case len(separator) == 1 && separator[0] != 0:
		return fieldByByte(s, separator[0], n)
	}
	for found = true; n >= 0 && found; n-- {
		field, s, found = strings.Cut(s, separator)
	}
	return field, n < 0
}

// countCharacters counts the bytes of valid UTF-8 that do not continue a character.
func countCharacters(s string) int {
	continuations := func(w uint64) int { return countOnes(w &^ (w << 1) & highBits >> 7) }
	n := len(s) - continuations(tail(s))
	for i := 0; i+8 <= len(s); i += 8 {
		n -= continuations(wordAt(s, i))
	}
	return n
}
