package json

import (
	"bytes"

	"github.com/eventflux-go/eventflux/connector"
)

// layout is how an input arranges its records.
type layout uint8

const (
	lines   layout = iota // one a line
	objects               // one after another, each over any number of lines
	array                 // the elements of an array, whose opening bracket is the preamble
)

const spaces = " \t\r\n"

func (d *decoding) Sniff(head []byte, final bool) (connector.Layout, int, error) {
	content := bytes.TrimLeft(head, spaces)
	line, _, whole := bytes.Cut(content, []byte("\n"))
	switch line = bytes.TrimRight(line, spaces); {
	case len(line) <= 1 && !whole, d.messages && line[0] == '{' && !whole:
		if !final {
			return nil, 0, connector.ErrShortHead
		}
	case line[0] == '[':
		return array, len(head) - len(content) + 1, nil
	case line[0] == '{' && (len(line) == 1 || d.messages && goesOn(line)):
		return objects, 0, nil
	}
	return lines, 0, nil
}

// goesOn reports whether a line leaves an object open, at a place where a line may end.
func goesOn(line []byte) bool {
	s := newSplitter(objects)
	_, found := s.next(line)
	return !found && !s.inString
}

func (l layout) NewFramer() connector.Framer {
	if l == lines {
		return new(lineFramer)
	}
	return newSplitter(l)
}

type lineFramer struct{ searched int }

func (f *lineFramer) Frame(data []byte) (end int) {
	if i := bytes.LastIndexByte(data[f.searched:], '\n'); i >= 0 {
		end = f.searched + i + 1
	}
	f.searched = len(data) - end
	return end
}

func (f *lineFramer) Skip(piece []byte) int {
	f.searched = 0
	if i := bytes.IndexByte(piece, '\n'); i >= 0 {
		return i + 1
	}
	return -1
}
