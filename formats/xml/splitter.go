package xml

import (
	"encoding/binary"
	"math/bits"
	"slices"
	"strings"

	"github.com/eventflux-go/eventflux/vec"
)

// layout tells records from what surrounds them.
type layout struct {
	record   string   // if it is set, elements of other names only surround records
	wrappers []string // else these do, and any other element is a record
}

func (l *layout) surrounds(name string) bool {
	if l.record != "" {
		return name != l.record && local(name) != l.record
	}
	return slices.Contains(l.wrappers, name)
}

// splitter cuts an input into items: records, and the markup between them. It looks only at tags with
// the record's own name, so that a mistake within a record stays there. A record that lacks its end tag
// ends where the next starts a line, indented no further.
type splitter struct {
	*layout
	at     int    // how far it has looked into the item
	closer string // of the comment or the like that it is in
	depth  int    // of the open elements that have the record's name
	name   []byte
	indent int
}

// next returns the end of the item at the start of data, with the spaces before it. If that is not
// whole it returns -1, and may be called again with more.
func (s *splitter) next(data string) (end int, isRecord bool) {
	for {
		if s.closer != "" {
			i := strings.Index(data[s.at:], s.closer)
			if i < 0 {
				s.at = max(s.at, len(data)-len(s.closer))
				return -1, false
			}
			if s.at, s.closer = s.at+i+len(s.closer), ""; s.depth == 0 {
				return s.done(s.at, false)
			}
		}
		if s.depth > 0 {
			s.at += skipOtherTags(vec.ViewBytes(data[s.at:]), s.name[0])
		}
		s.at += textSize(data[s.at:])
		tag := data[s.at:]
		if s.depth == 0 && tag != "" && skipSpaces(data[:s.at]) != "" {
			return s.done(len(trimSpaces(data[:s.at])), s.record == "")
		}
		if len(tag) < 2 {
			return -1, false
		}
		closing := vec.Bit(tag[1] == '/')
		switch name := tag[1+closing:]; {
		case tag[1] == '!' || tag[1] == '?':
			opening, closer := special(tag)
			if closer == "" {
				return -1, false
			}
			s.at, s.closer = s.at+opening, closer
		case s.depth > 0 && len(name) > len(s.name) && (inName[name[len(s.name)]] || name[:len(s.name)] != string(s.name)):
			s.at++
		case s.depth > 0 && len(name) <= len(s.name):
			return -1, false
		default:
			if end, isRecord = s.tag(data, closing == 1); end != 0 {
				return end, isRecord
			}
		}
	}
}

// skipOtherTags returns a length of b that has no comment or the like, and no tag whose name has the
// given initial. It tests eight places at a time.
func skipOtherTags(b []byte, initial byte) (n int) {
	const ones = 0x0101010101010101
	zero := func(w uint64) uint64 { return (w - ones) &^ w }
	initials, le := uint64(initial)*ones, binary.LittleEndian
	for ; len(b) >= 10; b, n = b[8:], n+8 {
		opens, next := le.Uint64(b)^'<'*ones, le.Uint64(b[1:])
		found := zero(opens|(next^initials)) | zero(opens|(le.Uint64(b[2:])^initials)|(next^'/'*ones)) |
			zero(opens|(next^'!'*ones)) | zero(opens|(next^'?'*ones))
		if found &= 0x80 * ones; found != 0 {
			return n + bits.TrailingZeros64(found)/8
		}
	}
	return n
}

// tag deals with a tag between records, or one with the record's name. It returns 0 if the item goes on.
func (s *splitter) tag(data string, closing bool) (end int, isRecord bool) {
	before := data[:s.at]
	size, intact := tagSize(data[s.at:])
	if size < 0 {
		return -1, false
	}
	line := trimIndent(before)
	name, _ := cutName(data[s.at+1+vec.Bit(closing):])
	s.at += size
	opens := !closing && name != "" && (!intact || data[s.at-2] != '/')
	switch indent := len(before) - len(line); {
	case s.depth == 0 && name != "" && s.surrounds(name):
		return s.done(s.at, !intact)
	case s.depth == 0 && opens:
		s.name, s.indent, s.depth = append(s.name[:0], name...), indent, 1
	case s.depth == 0 || s.depth == 1 && closing:
		return s.done(s.at, true)
	case closing:
		s.depth--
	case indent <= s.indent && strings.HasSuffix(line, "\n"):
		return s.done(len(line)-1, true)
	case opens:
		s.depth++
	}
	return 0, false
}

func (s *splitter) done(end int, isRecord bool) (int, bool) {
	s.at, s.depth = 0, 0
	return end, isRecord
}

// tagSize returns the length of the tag at the start of s, or -1. A broken tag stops before the next.
func tagSize(s string) (size int, intact bool) {
	var quote byte
	for i := 1; i < len(s); i++ {
		switch c := s[i]; {
		case c == '<':
			return len(trimSpaces(s[:i])), false
		case c == '>' && quote == 0:
			return i + 1, true
		case c == quote:
			quote = 0
		case isQuote(c) && quote == 0:
			quote = c
		}
	}
	return -1, false
}
