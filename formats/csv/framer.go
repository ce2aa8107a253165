package csv

import (
	"bytes"

	"github.com/eventflux-go/eventflux/connector"
)

// framer runs the scanner over as few records as it can. Its scanner stands in the first record that
// is not yet whole.
type framer struct{ scanner }

func (l *layout) NewFramer() connector.Framer {
	f := new(framer)
	f.reset(l)
	return f
}

func (f *framer) Frame(data []byte) int {
	whole, leapt := 0, false
	for {
		if f.at == 0 {
			whole += f.linesWithoutQuotes(data[whole:])
			if !leapt {
				whole, leapt = whole+f.lateBoundary(data[whole:]), true
			}
		}
		end := f.scan(data[whole:])
		if end < 0 {
			break
		}
		whole += end + 1
		f.reset(f.layout)
	}
	// A last CR may be half of a line end. Holding it back keeps lines countable, and no row waits.
	if whole > 0 && whole == len(data) && data[whole-1] == '\r' {
		whole--
	}
	return whole
}

// linesWithoutQuotes returns the length of the whole lines before the first quote.
func (f *framer) linesWithoutQuotes(data []byte) int {
	before, _, _ := bytes.Cut(data, []byte{f.quote})
	n := len(before)
	for n > 0 && !isLineEnd(before[n-1]) {
		n--
	}
	return n
}

// lateBoundary returns the start of a record near the end of data, or else 0. A line that could not be
// the rest of a quoted field starts a record, whatever came before.
func (f *framer) lateBoundary(data []byte) int {
	const lookBack = 4096 // enough for a few long rows
	if len(data) < 2*lookBack {
		return 0
	}
	if start := f.boundaryAfter(data, len(data)-lookBack/8); start > 0 {
		return start
	}
	return f.boundaryAfter(data, len(data)-lookBack)
}

func (f *framer) boundaryAfter(data []byte, start int) int {
	defer f.reset(f.layout)
	for start += lineEnd(data[start:]) + 1; start < len(data); {
		line := data[start:][:lineEnd(data[start:])]
		f.reset(f.layout)
		if f.state, f.firstEnd = quoted, 1; f.scan(line) >= 0 {
			return start
		}
		start += len(line) + 1
	}
	return 0
}

func (f *framer) Skip(piece []byte) int {
	if !f.committed {
		// A whole row on the next line shows an unclosed quote, rather than one huge field.
		if first := lineEnd(piece); first < len(piece) {
			next := bytes.TrimLeft(piece[first:], "\r\n")
			if f.whole(f.layout, next[:lineEnd(next)]); f.fault == nil && f.fits(f.fields) {
				return first + 1
			}
		}
		f.reset(f.layout)
	}
	f.at, f.committed = 0, true
	if end := f.scan(piece); end >= 0 {
		return end + 1
	}
	return -1
}
