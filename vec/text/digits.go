package text

import (
	"encoding/binary"
	"unsafe"

	"github.com/eventflux-go/eventflux/vec"
)

// Digits are handled eight at a time, in a word whose lowest byte is the first character. XOR with
// zeros turns characters into digit values, and back.
const (
	ones  = 0x0101010101010101
	zeros = '0' * ones
)

var pow10 = func() (powers [20]uint64) {
	powers[0] = 1
	for i := 1; i < len(powers); i++ {
		powers[i] = 10 * powers[i-1]
	}
	return powers
}()

// word returns the eight bytes from s[at] on. The caller knows that they can be read.
func word(s string, at int) uint64 {
	return binary.LittleEndian.Uint64((*[8]byte)(unsafe.Add(unsafe.Pointer(unsafe.StringData(s)), at))[:])
}

// shortWord returns the 1 to 8 bytes of s without reading past them.
func shortWord(s string) uint64 {
	n := uint(len(s))
	if n < 4 {
		return uint64(s[0]) | uint64(s[n/2])<<(n/2*8) | uint64(s[n-1])<<((n-1)*8)
	}
	b := vec.ViewBytes(s)
	return uint64(binary.LittleEndian.Uint32(b)) | uint64(binary.LittleEndian.Uint32(b[n-4:]))<<((n-4)*8&63)
}

// firstDigits returns the values of the first 1 to 8 characters of w, behind leading zeros.
func firstDigits(w uint64, n int) uint64 { return (w ^ zeros) << (uint(-8*n) & 63) }

// nonDigits is zero if every byte of w is below 10. Its lowest set bit is in the first that is not.
func nonDigits(w uint64) uint64 { return (w + 0x76*ones | w) & (0x80 * ones) }

// pack returns the number that eight digit values spell.
func pack(w uint64) uint64 {
	w = w * (10<<8 + 1) >> 8 & 0x00FF00FF00FF00FF
	w = w * (100<<16 + 1) >> 16 & 0x0000FFFF0000FFFF
	return w * (10000<<32 + 1) >> 32
}

// unpack returns the eight digit values of a number below 1e8.
func unpack(n uint64) uint64 {
	high := n * 109951163 >> 40 // n / 10000
	return uint64(quads[high]) | uint64(quads[n-high*10000])<<32
}

// quads holds the four digit values of each number. Multiplying instead takes twice as long.
var quads = func() (digits [10000]uint32) {
	for n := range uint32(len(digits)) {
		digits[n] = digits[n/10]>>8 | n%10<<24
	}
	return digits
}()

func isDigit(c byte) bool { return c-'0' < 10 }

// cutDigits splits s after its leading digits.
func cutDigits(s string) (digits, rest string) {
	n := 0
	for n < len(s) && isDigit(s[n]) {
		n++
	}
	return s[:n], s[n:]
}

// cutLetters splits s after its leading ASCII letters.
func cutLetters(s string) (letters, rest string) {
	n := 0
	for n < len(s) && (s[n]|0x20)-'a' < 26 {
		n++
	}
	return s[:n], s[n:]
}

// cutSign splits off a leading + or -.
func cutSign(s string) (negative bool, rest string) {
	if s != "" && (s[0] == '-' || s[0] == '+') {
		return s[0] == '-', s[1:]
	}
	return false, s
}

// valueOf returns the value of a run of digits, or about 1e10 if it is larger.
func valueOf(digits string) (n int64) {
	for i := range len(digits) {
		n = min(n, 1e9)*10 + int64(digits[i]-'0')
	}
	return n
}
