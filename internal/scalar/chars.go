package scalar

import (
	"github.com/eventflux-go/eventflux/internal/scalar/wide"
	"github.com/eventflux-go/eventflux/vec"
)

// chars is a text that is measured in characters.
type chars struct {
	s     string
	bytes bool // each character is one byte
}

func (r row) chars(i int) chars {
	v := r.Args[i]
	return chars{v.Strings[r.at], v.Plain || v.Type.Kind == vec.Bytes}
}

func (t chars) count() int64 {
	if t.bytes {
		return int64(len(t.s))
	}
	return int64(wide.CountCharacters(t.s))
}

// offset returns the number of bytes in the first n characters. n may be negative or past the end.
func (t chars) offset(n int64) int {
	if t.bytes || n >= int64(len(t.s)) {
		return int(min(max(n, 0), int64(len(t.s))))
	}
	for i := range t.s {
		if n <= 0 {
			return i
		}
		n--
	}
	return len(t.s)
}

func (t chars) take(n int64) string { return t.s[:t.offset(n)] }
func (t chars) skip(n int64) chars  { return chars{t.s[t.offset(n):], t.bytes} }

// positionOf returns the position, from 1, of the character at a byte offset; and 0 for the offset -1.
func (t chars) positionOf(offset int) int64 {
	if offset < 0 {
		return 0
	}
	return chars{t.s[:offset], t.bytes}.count() + 1
}
