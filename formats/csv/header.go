package csv

import (
	"fmt"
	"math"
	"slices"
	"strings"

	"github.com/eventflux-go/eventflux/connector"
	"github.com/eventflux-go/eventflux/vec"
	"github.com/eventflux-go/eventflux/vec/text"
)

// maxTitleRows bounds the rows above a header.
const maxTitleRows = 50

// heading is a row of the input, read as if it were the header.
type heading struct {
	line      string
	end       int // in the input. The line end is left to the decoder, since half of it may be yet to come.
	delimiter byte
	names     []string
	padded    bool // a space follows each delimiter
	matches   int  // the columns that it has a field for
}

// Sniff finds the header. That is the first row to name every column. Failing that it is the one that
// names most, as soon as a row of the same width follows. No record thus waits for a later one.
func (d *decoding) Sniff(head []byte, final bool) (connector.Layout, int, error) {
	if !d.header {
		return d.headless, 0, nil
	}
	var first, best heading
	delimiters, widest := d.delimiters, 0
	for at, rows := 0, 0; rows <= maxTitleRows && (at < len(head) || !final); {
		h, ok := d.bestReading(head, at, delimiters, final)
		if !ok {
			return nil, 0, connector.ErrShortHead
		}
		from := at
		at = h.end + 1
		if hint, ok := strings.CutPrefix(strings.Trim(h.line, `"`), "sep="); ok && hint != "" && rows == 0 {
			if len(delimiters) > 1 {
				delimiters = hint[:1]
			}
			continue
		}
		if strings.Trim(h.line, " "+usualDelimiters+delimiters) == "" {
			continue
		}
		if rows++; rows == 1 {
			first = h
		}
		switch {
		case h.matches == len(d.schema):
			return d.accept(h)
		case h.matches > best.matches && len(h.names) > widest:
			best = h
		case best.matches > 0:
			if next, _ := d.read(head, from, best.delimiter, true); len(next.names) == len(best.names) {
				return d.accept(best)
			}
		case !slices.Contains(h.names, ""):
			widest = max(widest, len(h.names)) // below a full row, a column's name is more likely a value
		}
	}
	switch {
	case best.matches > 0:
		return d.accept(best)
	case first.line == "":
		return d.headless, len(head), nil
	}
	return nil, 0, d.noHeader(first)
}

// bestReading reads a row with the delimiter that finds most columns, or else most fields.
func (d *decoding) bestReading(head []byte, at int, delimiters string, final bool) (best heading, ok bool) {
	for _, delimiter := range []byte(delimiters) {
		h, ok := d.read(head, at, delimiter, final)
		if !ok {
			return h, false
		}
		if best.delimiter == 0 || h.matches > best.matches || h.matches == best.matches && len(h.names) > len(best.names) {
			best = h
		}
	}
	return best, true
}

// read reads the row that starts at an offset, unless head may end within it.
func (d *decoding) read(head []byte, at int, delimiter byte, final bool) (h heading, ok bool) {
	var s scanner
	s.reset(&layout{delimiter: delimiter, quote: d.quote, most: math.MaxInt})
	rest := head[at:]
	end := s.scan(rest)
	if end < 0 && !final {
		return h, false
	}
	if end < 0 {
		end = s.finish(len(rest))
	}
	h = heading{line: string(rest[:end]), end: at + end, delimiter: delimiter, padded: len(s.marks) > 0}
	if s.fault != nil {
		return h, true
	}
	start, arena := 0, new(vec.Arena)
	for _, mark := range append(s.marks, int32(end)) {
		field := h.line[start:mark]
		h.padded = h.padded && (start == 0 || strings.HasPrefix(field, " "))
		name, _ := unquote(field, d.quote, arena)
		h.names, start = append(h.names, name), int(mark)+1
	}
	h.matches = d.countMatches(h.names)
	return h, true
}

func (d *decoding) countMatches(names []string) (n int) {
	for _, source := range d.sources {
		switch {
		case source.name != "":
			n += vec.Bit(len(find(source.name, names)) > 0)
		case source.position >= len(names):
			return 0
		default:
			n++
		}
	}
	return n
}

// accept returns the layout that a header gives, unless reading by it would hide a mistake.
func (d *decoding) accept(h heading) (connector.Layout, int, error) {
	positions, err := d.locate(h.names)
	if err != nil {
		return nil, 0, err
	}
	l := d.newLayout(h.delimiter, positions, h.padded)
	l.fewest, l.most, l.names = len(h.names), len(h.names), h.names
	for l.fewest > slices.Max(positions)+1 && h.names[l.fewest-1] == "" {
		l.fewest--
	}
	if len(h.names) > 1 || d.schema[0].Type.Kind != vec.String { // else a value may well equal the name
		l.header = h.line
		l.mayBeFiller[h.line[0]], l.mayBeFiller[byteOrderMark[0]] = true, true
	}
	return l, h.end, nil
}

func (d *decoding) noHeader(first heading) error {
	var wanted []string
	for _, source := range d.sources {
		if source.name == "" {
			source.name = fmt.Sprint("position ", source.position)
		}
		wanted = append(wanted, source.name)
	}
	for _, name := range wanted {
		if err := nearMiss(name, first.names); err != nil {
			return err
		}
	}
	return fmt.Errorf("no header has the columns %s, and the first row is %s; if there is no header set 'csv.header' "+
		"to false, for other names use 'csv.mapping.<column>', and for another separator 'csv.delimiter'",
		strings.Join(wanted, ", "), text.Quote(first.line))
}
