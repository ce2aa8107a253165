package xml

import (
	"encoding/binary"
	"errors"
	"fmt"
	"slices"
	"strconv"
	"strings"
	"unicode/utf8"

	"github.com/eventflux-go/eventflux/vec"
	"github.com/eventflux-go/eventflux/vec/text"
)

// isChar reports whether XML 1.0 can hold r.
func isChar(r rune) bool {
	return r == '\t' || r == '\n' || r == '\r' || r >= ' ' && utf8.ValidRune(r) && r != 0xFFFE && r != 0xFFFF
}

var errNotUTF8 = errors.New("it is not UTF-8; save the input as UTF-8")

// checkChars finds the bytes that no XML may have.
func checkChars(s string) error {
	const ones = 0x0101010101010101
	var unusual uint64 // has a high bit for a control character or one beyond ASCII
	b := vec.ViewBytes(s)
	for ; len(b) >= 8; b = b[8:] {
		w := binary.LittleEndian.Uint64(b)
		unusual |= w - ' '*ones | w
	}
	if unusual&(0x80*ones) == 0 {
		s = vec.View(b)
	}
	if !utf8.ValidString(s) {
		return errNotUTF8
	}
	for i := range len(s) {
		if c := rune(s[i]); isForbidden[c] {
			return fmt.Errorf("it has the control character %U", c)
		}
	}
	return nil
}

var isForbidden = func() (table [256]bool) {
	for c := range table {
		table[c] = !isChar(rune(c))
	}
	return table
}()

// place is where characters stand, which decides what they mean.
type place string

// The places, as the bytes that do not stand for themselves there.
const (
	inElement   place = "&\r"
	inAttribute place = "&\r\n\t"
	inCDATA     place = "\r"
)

// index returns the position in s of the first byte that does not stand for itself, or else its length.
func (p place) index(s string) int {
	const shortSearch = 256 // so that a long text with many references is not searched to its end for each
	for from := 0; from < len(s); from += shortSearch {
		part := s[from:min(len(s), from+shortSearch)]
		first := uint(len(part))
		for i := range len(p) {
			first = min(first, uint(strings.IndexByte(part, p[i])))
		}
		if int(first) < len(part) {
			return from + int(first)
		}
	}
	return len(s)
}

// appendMeaning appends the text that s stands for: references resolved, and line ends made one kind.
func appendMeaning(dst []byte, s string, p place) ([]byte, error) {
	for {
		i := p.index(s)
		if i == len(s) {
			return append(dst, s...), nil
		}
		r, size := '\n', 1+vec.Bit(strings.HasPrefix(s[i:], "\r\n"))
		if s[i] == '&' {
			if r, size = reference(s[i:]); size == 0 {
				return dst, fmt.Errorf("the & in %s starts no known reference; write it as &amp;", text.Quote(s[i:min(len(s), i+12)]))
			}
		} else if p == inAttribute {
			r = ' '
		}
		dst, s = utf8.AppendRune(append(dst, s[:i]...), r), s[i+size:]
	}
}

var entityNames, entityChars = []string{"amp", "lt", "gt", "quot", "apos"}, `&<>"'`

// reference reads the reference at the start of s. Its size is 0 if it is not one.
func reference(s string) (r rune, size int) {
	name, _, closed := strings.Cut(s[1:], ";")
	if i := slices.Index(entityNames, name); i >= 0 {
		r = rune(entityChars[i])
	}
	if number, ok := strings.CutPrefix(name, "#"); ok {
		hex, isHex := strings.CutPrefix(number, "x")
		n, _ := strconv.ParseUint(hex, 10+6*vec.Bit(isHex), 31) // gives no character if it fails
		r = rune(n)
	}
	if !closed || !isChar(r) {
		return 0, 0
	}
	return r, len(name) + 2
}

// escapes holds what is written for the ASCII bytes that are not safe in both elements and attributes.
var escapes = func() (table [256]string) {
	for c := range rune(' ') {
		if table[c] = string(utf8.RuneError); isChar(c) {
			table[c] = fmt.Sprintf("&#%d;", c)
		}
	}
	for i, name := range entityNames {
		table[entityChars[i]] = "&" + name + ";"
	}
	return table
}()

// needsLook holds the bytes that start a character which may need an escape.
var needsLook = func() (table [256]bool) {
	for c := range table {
		table[c] = escapes[c] != "" || c == 0xEF
	}
	return table
}()

// appendEscaped appends s as XML. A character that XML cannot hold becomes U+FFFD.
func appendEscaped(dst []byte, s string) []byte {
	done := 0
	for i := range len(s) {
		if !needsLook[s[i]] {
			continue
		}
		if escape := escapes[s[i]]; escape != "" {
			dst, done = append(append(dst, s[done:i]...), escape...), i+1
		} else if r, size := utf8.DecodeRuneInString(s[i:]); !isChar(r) {
			dst, done = utf8.AppendRune(append(dst, s[done:i]...), utf8.RuneError), i+size
		}
	}
	return append(dst, s[done:]...)
}
