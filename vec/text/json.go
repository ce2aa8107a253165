package text

import (
	"iter"
	"math/bits"

	"github.com/go-json-experiment/json/jsontext"

	"github.com/eventflux-go/eventflux/vec"
)

// The functions in this file step through JSON that is known to be valid, and so check nothing.

func skipSpace(doc string, pos int) int {
	for doc[pos] <= ' ' {
		pos++
	}
	return pos
}

// skipComma moves from the end of a value to the next in its array or object, or to the closing bracket.
func skipComma(doc string, pos int) int {
	if pos = skipSpace(doc, pos); doc[pos] == ',' {
		return skipSpace(doc, pos+1)
	}
	return pos
}

func isCloser(c byte) bool { return c|0x20 == '}' }

// skipString moves from an opening quote to past the closing one.
func skipString(doc string, pos int) (end int, escaped bool) {
	const ones, tops = 0x0101010101010101, 0x8080808080808080
	for pos++; ; pos++ {
		for ; pos+8 <= len(doc); pos += 8 {
			w := le.Uint64(vec.ViewBytes(doc[pos : pos+8]))
			if marks := (((w ^ '"'*ones) - ones) | ((w ^ '\\'*ones) - ones)) &^ w & tops; marks != 0 {
				pos += bits.TrailingZeros64(marks) >> 3
				break
			}
		}
		switch doc[pos] {
		case '"':
			return pos + 1, escaped
		case '\\':
			pos, escaped = pos+1, true
		}
	}
}

func readString(doc string, pos int, arena *vec.Arena) (content string, end int) {
	end, escaped := skipString(doc, pos)
	if !escaped {
		return doc[pos+1 : end-1], end
	}
	const padding = 8 // see [Options.Padded]
	unescaped, _ := jsontext.AppendUnquote(arena.Reserve(end-pos+padding), vec.ViewBytes(doc[pos:end]))
	return arena.Keep(unescaped), end
}

// readKey reads all that comes before the value of an object's member.
func readKey(doc string, pos int, arena *vec.Arena) (key string, next int) {
	key, pos = readString(doc, pos, arena)
	return key, skipSpace(doc, skipSpace(doc, pos)+1)
}

func skipValue(doc string, pos int) int {
	for depth := 0; ; {
		switch c := doc[pos]; {
		case c == '"':
			pos, _ = skipString(doc, pos)
		case c|0x20 == '{':
			pos, depth = pos+1, depth+1
		case isCloser(c):
			pos, depth = pos+1, depth-1
		case depth > 0:
			pos++
		default:
			for pos < len(doc) && doc[pos] > ' ' && doc[pos] != ',' && !isCloser(doc[pos]) {
				pos++
			}
		}
		if depth == 0 {
			return pos
		}
	}
}

// Members yields the key and the text of each member of an object, or each element of an array with an
// empty key. The value must be one of those, valid, and without space before it. Keys may lie in arena.
func Members(value string, arena *vec.Arena) iter.Seq2[string, string] {
	return func(yield func(key, member string) bool) {
		for pos, key := skipSpace(value, 1), ""; !isCloser(value[pos]); {
			if value[0] == '{' {
				key, pos = readKey(value, pos, arena)
			}
			end := skipValue(value, pos)
			if !yield(key, value[pos:end]) {
				return
			}
			pos = skipComma(value, end)
		}
	}
}

// AppendCompact appends a valid JSON value without its spaces, which may include line ends.
func AppendCompact(dst []byte, value string) []byte {
	done := 0
	for pos := 0; pos < len(value); {
		switch c := value[pos]; {
		case c == '"':
			pos, _ = skipString(value, pos)
		case c <= ' ':
			dst, done, pos = append(dst, value[done:pos]...), pos+1, pos+1
		default:
			pos++
		}
	}
	return append(dst, value[done:]...)
}
