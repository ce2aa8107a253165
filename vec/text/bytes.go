package text

import (
	"slices"
	"unicode/utf8"

	fastutf8 "github.com/segmentio/asm/utf8"

	"github.com/eventflux-go/eventflux/vec"
)

// ByteSet is a set of ASCII bytes, and perhaps all the others too.
type ByteSet struct {
	byLow [16]byte // for each value of the low four bits, a bit for each value of the high three
	wide  uint32   // all ones if it has the bytes beyond ASCII
}

// NewByteSet returns the set of the bytes that has accepts. It takes the answer for 0x80 for all above.
func NewByteSet(has func(c byte) bool) *ByteSet {
	s := &ByteSet{wide: -uint32(vec.Bit(has(utf8.RuneSelf)))}
	for c := range byte(utf8.RuneSelf) {
		s.byLow[c&15] |= byte(vec.Bit(has(c))) << (c >> 4)
	}
	return s
}

func (s *ByteSet) has(c byte) bool {
	return uint32(s.byLow[c&15]>>(c>>4)&1)|s.wide&uint32(c>>7) != 0
}

// Find returns the rows whose text has a byte of the set. It reuses dst, which may be rows itself.
func (s *ByteSet) Find(dst []int32, texts []string, rows []int32) []int32 {
	if dst = vec.Resize(dst, len(rows)); useAVX2 {
		return dst[:findAVX2(dst, texts, rows, s)]
	}
	return dst[:s.find(dst, texts, rows)]
}

func (s *ByteSet) find(dst []int32, texts []string, rows []int32) (n int) {
	for _, row := range rows {
		dst[n] = row
		n += vec.Bit(slices.ContainsFunc(vec.ViewBytes(texts[row]), s.has))
	}
	return n
}

var unplain = NewByteSet(func(c byte) bool { return c < ' ' || c > '~' || c == '"' || c == '\\' })

// ArePlain reports whether the texts of the given rows keep the promise of [vec.Vector.Plain].
func ArePlain(texts []string, rows []int32) bool {
	var found [32]int32
	for some := range slices.Chunk(rows, len(found)) {
		if len(unplain.Find(found[:], texts, some)) > 0 {
			return false
		}
	}
	return true
}

// wideBlock is the unit in which [UTF8Checker] leaves out ASCII.
const wideBlock = 32

// UTF8Checker validates long texts in which ASCII and other characters alternate unpredictably. The zero
// value is ready to use.
type UTF8Checker struct{ kept []byte }

// Valid reports whether data is UTF-8.
func (u *UTF8Checker) Valid(data []byte) bool {
	if !useAVX2 {
		return utf8.Valid(data)
	}
	whole := len(data) &^ (wideBlock - 1)
	u.kept = vec.Resize(u.kept, len(data))
	return fastutf8.Valid(append(u.kept[:keepWideAVX2(u.kept, data[:whole])], data[whole:]...))
}
