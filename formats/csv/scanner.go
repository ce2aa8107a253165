package csv

import (
	"bytes"
	"errors"
	"fmt"
	"strings"

	"github.com/eventflux-go/eventflux/vec"
)

// scanner is the definition of where a record and its fields end. The framer and the decoder take
// short cuts where they can, and come here for all else.
//
// A record may span lines only if it is flawless: properly quoted, with the right number of fields.
// Otherwise it ends with its first line. So an unclosed quote costs one line, and the verdict is the
// same for a decoder whose data stops at any later line end.
type scanner struct {
	*layout
	state     state
	at        int     // how far it has looked
	firstEnd  int     // the end of the first line, if that lay within quotes; never 0
	marks     []int32 // the positions of the delimiters, if there are not too many
	fields    int
	fault     error
	committed bool // the record goes on, whatever its flaws
}

type state uint8

const (
	fieldStart state = iota // nothing but spaces so far
	unquoted
	quoted
	afterQuote // which closed the field, unless another follows
	afterField // among the spaces after a closing quote
	broken
)

var (
	errStrayQuote = errors.New("a quote stands in the middle of a field; quote the whole field and double the quote, " +
		"or set 'csv.quote' to a character that the input does not use")
	errUnclosedQuote = errors.New("a quote is opened and never properly closed")
	errNotUTF8       = errors.New("the row is not UTF-8; save the input as UTF-8")
)

// reset readies s for a new record.
func (s *scanner) reset(l *layout) { *s = scanner{layout: l, fields: 1, marks: s.marks[:0]} }

// scan returns the position of the line end that closes the record at the start of data. If there is
// none yet it returns -1, and may be called again with more.
func (s *scanner) scan(data []byte) int {
	for ; s.at < len(data); s.at++ {
		if s.state == quoted && s.skipQuoted(data) {
			break
		}
		switch c := data[s.at]; {
		case isLineEnd(c):
			return s.finish(s.at)
		case s.state == broken:
		case c == s.delimiter:
			if s.state, s.fields = fieldStart, s.fields+1; s.fields <= s.most {
				s.marks = append(s.marks, int32(s.at))
			} else if s.firstEnd > 0 {
				return s.finish(s.at)
			}
		case c == s.quote && s.state == quoted:
			s.state = afterQuote
		case c == s.quote && (s.state == fieldStart || s.state == afterQuote):
			s.state = quoted
		case c != s.quote && s.state <= unquoted:
			if c != ' ' {
				s.state = unquoted
			}
		case c == ' ':
			s.state = afterField
		default:
			if s.state = broken; s.firstEnd > 0 {
				return s.finish(s.at)
			}
		}
	}
	return -1
}

// skipQuoted moves to the next quote, or reports that data ends before one.
func (s *scanner) skipQuoted(data []byte) (ended bool) {
	within, _, found := bytes.Cut(data[s.at:], []byte{s.quote})
	if s.firstEnd == 0 && !s.committed {
		if end := lineEnd(within); end < len(within) {
			s.firstEnd = s.at + end
		}
	}
	s.at += len(within)
	return !found
}

// finish judges a record that can go no further than end, and returns where it does end.
func (s *scanner) finish(end int) int {
	switch {
	case s.firstEnd > 0 && (s.state == quoted || s.state == broken || !s.fits(s.fields)):
		s.fault, end = errUnclosedQuote, s.firstEnd
	case s.state == quoted:
		s.fault = errUnclosedQuote
	case s.state == broken:
		s.fault = errStrayQuote
	}
	return end
}

// whole returns the end of the record at the start of data, after which nothing will come.
func (s *scanner) whole(l *layout, data []byte) int {
	s.reset(l)
	if end := s.scan(data); end >= 0 {
		return end
	}
	return s.finish(len(data))
}

// lineEnd returns the position of the first line end in data, or its length.
func lineEnd(data []byte) int {
	for i, c := range data {
		if isLineEnd(c) {
			return i
		}
	}
	return len(data)
}

// unquote returns the text of a well-formed field, and whether it was quoted.
func unquote(field string, quote byte, arena *vec.Arena) (s string, wasQuoted bool) {
	s = strings.Trim(field, " ")
	if len(s) < 2 || s[0] != quote {
		return field, false
	}
	s = s[1 : len(s)-1]
	next := strings.IndexByte(s, quote)
	if next < 0 {
		return s, true
	}
	buf := arena.Reserve(len(s) + 8) // the parsers read whole words
	for ; next >= 0; next = strings.IndexByte(s, quote) {
		buf, s = append(buf, s[:next+1]...), s[next+2:]
	}
	return arena.Keep(append(buf, s...)), true
}

// miscounted explains a record that has the wrong number of fields.
func (l *layout) miscounted(record []byte, fields int) error {
	err := fmt.Errorf("the row has %s where %d are expected", count(fields, "field"), l.fewest)
	if i := bytes.IndexAny(record, usualDelimiters); fields == 1 && i >= 0 && record[i] != l.delimiter {
		return fmt.Errorf("%w; if %q separates them, set 'csv.delimiter'", err, record[i])
	}
	if fields > l.most {
		return fmt.Errorf("%w; a field that holds %q must be quoted", err, l.delimiter)
	}
	return err
}

func count(n int, noun string) string { return fmt.Sprintf("%d %s%s", n, noun, "s"[:vec.Bit(n != 1)]) }
