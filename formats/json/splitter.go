package json

import (
	"github.com/eventflux-go/eventflux/connector"
	"github.com/eventflux-go/eventflux/formats/json/internal/scan"
	"github.com/eventflux-go/eventflux/vec/text"
)

// splitter finds the records of the layouts that do not keep to lines, by matching brackets. It starts
// afresh after each record, so the framer and a decoder agree wherever the input is cut.
//
// A broken record may never close. It is then taken to end before the first line that looks like the
// start of a record: one that opens an object and is indented no more than the broken one.
type splitter struct {
	layout layout
	pos    int  // the next byte to read
	spent  bool // the last call of Frame left nothing over
	record
}

// record is what a splitter knows of the record that it is in, or of the gap before it.
type record struct {
	begun      bool
	start, end int    // end is just past the last byte that is not a space
	last       byte   // that byte
	open       []byte // the closing brackets that are due
	bare       bool   // it starts with no bracket, so a delimiter ends it
	inString   bool
	escaped    bool // the byte before was a backslash in a string
	margin     int  // the spaces that this line starts with, or -1 once they are past
	indent     int  // the margin of the first line
	broken     bool
	fallback   int // where it ends if it turns out to be broken, or 0
}

// maxFallbackDepth bounds how often falling back can make the splitter read the same bytes.
const maxFallbackDepth = 16

func newSplitter(l layout) *splitter { return &splitter{layout: l, record: record{margin: -1}} }

// next reads on to the end of a record. If data ends first, it can be called again with more.
func (s *splitter) next(data []byte) (_ connector.Span, found bool) {
	for s.pos < len(data) {
		if !s.inString && len(s.open) > 0 && s.pos == s.end {
			if s.skim(data); s.pos == len(data) {
				break
			}
		}
		if s.inString {
			s.readString(data)
			continue
		}
		c := data[s.pos]
		switch {
		case c == '\n' && s.bare && len(s.open) == 0:
			return s.cut(s.end), true
		case c == '\n':
			s.margin = 0
		case isSpace(c):
			if s.margin >= 0 {
				s.margin++
			}
		case !s.begun && s.separates(c):
			s.last, s.margin = c, -1
		case s.endsAt(c):
			return s.cut(s.end), true
		}
		s.pos++
	}
	return connector.Span{}, false
}

// separates reports whether c, in the gap between two records, belongs to neither.
func (s *splitter) separates(c byte) bool {
	return c == ',' || s.layout == array && (c == ']' || c == '[' && s.last == ']')
}

// endsAt takes in a byte that is neither a space nor inside a string, and reports whether the record is over.
func (s *splitter) endsAt(c byte) bool {
	depth := len(s.open)
	switch {
	case !s.begun:
		s.begun, s.start, s.bare, s.indent = true, s.pos, c != '{' && c != '[', s.margin
		if s.indent < 0 {
			s.indent = 1 // as if it came right after the array's bracket
		}
	case depth == 0 && s.layout == array && (c == ',' || c == ']'):
		return true
	case depth > 0 && c == '{' && 0 <= s.margin && s.margin <= s.indent:
		if s.fallback == 0 && depth <= maxFallbackDepth {
			s.fallback = s.end
		}
		mayNest := s.last == ':' || s.open[depth-1] == ']' && (s.last == '[' || s.last == ',')
		if s.broken || !mayNest {
			s.fallBack()
			return true
		}
	}
	s.last, s.end, s.margin = c, s.pos+1, -1
	switch c {
	case '"':
		s.inString = true
	case '{', '[':
		s.open = append(s.open, scan.Closer(c))
	case '}', ']':
		if depth > 0 && s.open[depth-1] == c {
			s.open = s.open[:depth-1]
			return depth == 1 && !s.bare
		}
		s.broken = true
	}
	return false
}

// skim takes a shortcut over bytes that open and close nothing.
func (s *splitter) skim(data []byte) {
	n, inString := scan.Skim(data[s.pos:])
	for s.end += n; !inString && s.end > s.pos && isSpace(data[s.end-1]); {
		s.end--
	}
	switch {
	case inString:
		s.last = '"'
	case s.end > s.pos:
		s.last = data[s.end-1]
	}
	s.pos, s.inString = s.end, inString
}

func isSpace(c byte) bool { return c == ' ' || c == '\n' || c == '\t' || c == '\r' }

func (s *splitter) readString(data []byte) {
	if !s.escaped {
		s.pos += text.Ordinary(data[s.pos:])
	}
	if s.end = s.pos; s.pos == len(data) {
		return
	}
	c := data[s.pos]
	if c == '\n' {
		s.inString, s.escaped, s.broken = false, false, true
		return
	}
	s.inString, s.escaped = c != '"' || s.escaped, c == '\\' && !s.escaped
	s.pos++
	s.end++
}

func (s *splitter) fallBack() {
	if s.fallback > 0 && len(s.open) > 0 {
		s.end = s.fallback
	}
}

func (s *splitter) cut(end int) connector.Span {
	span := connector.Span{Start: int32(s.start), End: int32(end)}
	s.pos, s.record = max(end, 0), record{open: s.open[:0], margin: -1}
	return span
}

// shift forgets the first n bytes of the data.
func (s *splitter) shift(n int) {
	s.pos, s.start, s.end, s.fallback = s.pos-n, s.start-n, s.end-n, max(s.fallback-n, 0)
}

// split appends the spans of up to limit records of data, and returns how many bytes they and their
// gaps take up. An array that is never closed gets an empty span for a last record.
func (s *splitter) split(spans []connector.Span, data []byte, limit int) ([]connector.Span, int) {
	for len(spans) < limit && s.pos < len(data) {
		span, found := s.next(data)
		switch {
		case found:
		case s.begun:
			s.fallBack()
			span = s.cut(s.end)
		case s.layout == array && s.last != ']': // only the end of the input comes in a gap
			span = connector.Span{Start: int32(s.pos), End: int32(s.pos)}
		default:
			continue
		}
		spans = append(spans, span)
	}
	return spans, s.pos
}

func (s *splitter) Frame(data []byte) (end int) {
	for span, found := s.next(data); found; span, found = s.next(data) {
		end = int(span.End)
	}
	s.shift(end)
	s.spent = end == len(data)
	return end
}

// Unfinished implements [connector.Bracketed].
func (s *splitter) Unfinished() bool { return s.layout == array && s.spent }

func (s *splitter) Skip(piece []byte) int {
	s.fallback = 0
	if _, found := s.next(piece); !found {
		s.shift(len(piece))
		return -1
	}
	end := s.pos
	s.shift(end)
	return end
}
