package scan

import "github.com/eventflux-go/eventflux/vec"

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
	switch t.at(pos) {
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
