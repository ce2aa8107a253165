package scan

import (
	"math/bits"
	"unicode/utf16"
	"unicode/utf8"
	"unsafe"

	fastutf8 "github.com/segmentio/asm/utf8"

	"github.com/eventflux-go/eventflux/vec"
)

// The methods in this file read one piece of JSON that starts at pos, and return where it ends. They
// return broken if it breaks the grammar. Those that may meet space are told where the record ends.
const broken = -1

func (t *Text) space(pos, end int) int {
	for c := t.at(pos); c <= ' ' && pos < end && (c == ' ' || c == '\n' || c == '\t' || c == '\r'); c = t.at(pos) {
		pos++
	}
	return pos
}

// value reads any value that nests no deeper than depth.
func (t *Text) value(pos, end, depth int) (int, Kind) {
	word := wordAt(t.base, pos)
	switch byte(word) {
	case '"':
		return t.quoted(pos + 1)
	case '{', '[':
		return t.container(pos, end, depth), Nested
	case 'n':
		return t.keyword(pos, "null"), Null
	case 't':
		return t.keyword(pos, "true"), Word
	case 'f':
		return t.keyword(pos, "false"), Word
	}
	return t.number(pos)
}

func (t *Text) keyword(pos int, word string) int {
	if end := pos + len(word); view(t.base, pos, end) == word {
		return end
	}
	return broken
}

// Closer returns the bracket that matches an opening one.
func Closer(opener byte) byte { return opener + 2 }

func (t *Text) container(pos, end, depth int) int {
	if depth == 0 {
		return broken
	}
	last := Closer(t.at(pos))
	if pos = t.space(pos+1, end); t.at(pos) == last {
		return pos + 1
	}
	for {
		if last == '}' {
			if pos, _, _ = t.key(pos, end); pos == broken {
				return broken
			}
		}
		if pos, _ = t.value(pos, end, depth-1); pos == broken {
			return broken
		}
		switch pos = t.space(pos, end); t.at(pos) {
		case last:
			return pos + 1
		case ',':
			pos = t.space(pos+1, end)
		default:
			return broken
		}
	}
}

// key reads all that comes before the value of an object's member.
func (t *Text) key(pos, end int) (_ int, name string, kind Kind) {
	if t.at(pos) != '"' {
		return broken, "", Missing
	}
	stop, kind := t.quoted(pos + 1)
	if stop == broken {
		return broken, "", Missing
	}
	colon := t.space(stop, end)
	if t.at(colon) != ':' {
		return broken, "", Missing
	}
	return t.space(colon+1, end), view(t.base, pos+1, stop-1), kind
}

func (t *Text) number(pos int) (int, Kind) {
	pos += vec.Bit(t.at(pos) == '-')
	end, kind := pos+1, Integer
	if t.at(pos) != '0' {
		if end = t.digits(pos); end == broken {
			return broken, Missing
		}
	}
	long := end-pos > maxWholeDigits
	if t.at(end) == '.' {
		if end, kind = t.digits(end+1), Fraction; end == broken {
			return broken, Missing
		}
	}
	if t.at(end)|0x20 == 'e' {
		sign := t.at(end + 1)
		return t.digits(end + 1 + vec.Bit(sign == '+' || sign == '-')), Word
	}
	if long {
		kind = Word
	}
	return end, kind
}

func (t *Text) digits(pos int) int {
	end := pos
	for n := 8; n == 8; end += n {
		n = leadingDigits(wordAt(t.base, end))
	}
	if end == pos {
		return broken
	}
	return end
}

// quoted reads the rest of a string, from a character boundary to past the closing quote.
func (t *Text) quoted(pos int) (int, Kind) {
	for kind := Plain; ; {
		pos = t.nextSpecial(pos)
		switch c := t.at(pos); {
		case c == '"':
			return pos + 1, kind
		case c == '\\':
			size := 2
			if escapes[t.at(pos+1)] == 0 {
				if _, size = codePoint(view(t.base, pos, pos+12)); size == 0 {
					return broken, Missing
				}
			}
			pos, kind = pos+size, Escaped
		case c < ' ':
			return broken, Missing
		default:
			start := pos
			for syntax(wordAt(t.base, pos)) == 0 {
				pos += 8
			}
			pos += bits.TrailingZeros64(syntax(wordAt(t.base, pos))) >> 3
			if kind = max(kind, Unicode); !fastutf8.Valid(vec.ViewBytes(view(t.base, start, pos))) {
				return broken, Missing
			}
		}
	}
}

// escapes maps the letter of a two-byte escape to the byte that it stands for.
var escapes = [256]byte{'"': '"', '\\': '\\', '/': '/', 'b': '\b', 'f': '\f', 'n': '\n', 'r': '\r', 't': '\t'}

// codePoint decodes the \u escape, or the surrogate pair of them, that s starts with. The size is 0 if
// there is neither.
func codePoint(s string) (r rune, size int) {
	switch r = codeUnit(s); {
	case r < 0:
		return 0, 0
	case !utf16.IsSurrogate(r):
		return r, 6
	}
	if r = utf16.DecodeRune(r, codeUnit(s[6:])); r == utf8.RuneError {
		return 0, 0
	}
	return r, 12
}

// codeUnit is negative unless s starts with a \u escape.
func codeUnit(s string) rune {
	if s[:2] != `\u` {
		return -1
	}
	return rune(hex[s[2]])<<12 | rune(hex[s[3]])<<8 | rune(hex[s[4]])<<4 | rune(hex[s[5]])
}

var hex = func() (values [256]int8) {
	for c := range values {
		values[c] = -1
	}
	for i := range int8(16) {
		values["0123456789abcdef"[i]], values["0123456789ABCDEF"[i]] = i, i
	}
	return values
}()

// Unescape returns the value of an [Escaped] string of this text, and whether it is [Plain] or [Unicode].
func (t *Text) Unescape(s string, arena *vec.Arena) (string, Kind) {
	const run = 32 // bytes are copied in runs of a fixed size, whose surplus is then overwritten
	out := arena.Reserve(len(s) + run)[:len(s)+run]
	pos := int(uintptr(unsafe.Pointer(unsafe.StringData(s))) - uintptr(t.base))
	end, n, kind := pos+len(s), 0, Plain
	for {
		*(*[run]byte)(out[n:]) = *(*[run]byte)(unsafe.Add(t.base, pos))
		size := bits.TrailingZeros64(t.specialsAt(pos) | 1<<run)
		pos, n = pos+size, n+size
		switch {
		case pos == end:
			return arena.Keep(out[:n]), kind
		case size == run:
		case t.at(pos) != '\\': // beyond ASCII, so only a backslash or the closing quote ends this run
			size = bits.TrailingZeros64(syntax(wordAt(t.base, pos))) >> 3
			*(*[8]byte)(out[n:]) = *(*[8]byte)(unsafe.Add(t.base, pos))
			pos, n, kind = pos+size, n+size, Unicode
		case t.at(pos+1) == '/':
			out[n] = '/'
			pos, n = pos+2, n+1
		case t.at(pos+1) == 'u':
			r, size := codePoint(view(t.base, pos, end))
			pos, n, kind = pos+size, n+utf8.EncodeRune(out[n:], r), Unicode
		default:
			out[n] = escapes[t.at(pos+1)]
			pos, n, kind = pos+2, n+1, Unicode
		}
	}
}
