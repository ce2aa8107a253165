package csv

import (
	"bytes"
	"strings"
	"unicode/utf8"

	"github.com/eventflux-go/eventflux/connector"
	"github.com/eventflux-go/eventflux/formats/internal/decode"
	"github.com/eventflux-go/eventflux/vec"
)

// decoder first finds every field of a batch, and then reads them a column at a time.
//
// Invariant: field i of a selected row lies between marks[firsts[row]+i] and the mark after it.
type decoder struct {
	*decode.Result
	index
	scanner scanner
	layout  *layout
	data    []byte
	firsts  []int32
}

func (d *decoding) NewDecoder(needs []connector.Need) connector.Decoder {
	return &decoder{Result: decode.NewResult(d.schema, needs, d.spelling)}
}

func (d *decoder) Decode(data []byte, l connector.Layout, limit int) *connector.Decoded {
	d.Begin(limit)
	d.data, d.layout = data, l.(*layout)
	d.findRecords(limit)
	if d.unplain != 0 && !utf8.Valid(data[:d.Consumed]) {
		for row, span := range d.Spans {
			if !utf8.Valid(data[span.Start:span.End]) {
				d.Reject(int32(row), true, errNotUTF8)
			}
		}
	}
	sel := d.Select()
	for i, c := range d.Columns {
		if c.Need == connector.NeedNever && c.Infallible() {
			continue
		}
		c.Reset(d.Rows)
		c.Values.Plain = c.Type.Kind == vec.String && d.unplain|d.doubled == 0
		if c.Need == connector.NeedNow || !c.Infallible() {
			d.read(c, d.layout.positions[i], sel)
		}
	}
	return d.Finish()
}

func (d *decoder) Complete(sel []int32) {
	for i, c := range d.Columns {
		if c.Need == connector.NeedLater && c.Infallible() {
			d.read(c, d.layout.positions[i], sel)
		}
	}
}

func (d *decoder) findRecords(limit int) {
	d.marks, d.firsts, d.unplain, d.doubled, d.spanning = d.marks[:0], d.firsts[:0], 0, 0, 0
	for d.Consumed < len(d.data) && len(d.Spans) < limit {
		first := int32(len(d.marks))
		d.restart(d.Consumed)
		for more := true; more && len(d.Spans) < limit; {
			indexed := d.advance(d.data, d.layout)
			first, more = d.addIndexed(first, limit)
			more = more && indexed
		}
		d.marks, d.Consumed = d.marks[:first+1], int(d.marks[first])+1
		if d.Consumed < len(d.data) && len(d.Spans) < limit {
			d.addUnusual(first)
		}
	}
	if n := d.Consumed; 0 < n && n < len(d.data) && d.data[n-1] == '\r' && d.data[n] == '\n' {
		d.Consumed++
	}
	if read := d.data[:d.Consumed]; d.spanning != 0 {
		d.Lines = bytes.Count(read, []byte("\n")) + bytes.Count(read, []byte("\r")) - bytes.Count(read, []byte("\r\n"))
	}
}

// addIndexed adds the records that the latest stripe ended, and returns the mark before the next one.
// That is not usual if it may span lines without the right number of fields.
func (d *decoder) addIndexed(first int32, limit int) (next int32, usual bool) {
	data, marks, l := d.data, d.marks, d.layout
	for _, last := range d.ends {
		start, end := marks[first]+1, marks[last]
		switch fields := int(last - first); {
		case start == end:
			d.Lines -= vec.Bit(start > 0 && data[start-1] == '\r' && data[start] == '\n')
		case l.fits(fields) && !l.mayBeFiller[data[start]]:
			d.Spans, d.firsts = append(d.Spans, connector.Span{Start: start, End: end}), append(d.firsts, first)
		case l.fits(fields) || d.spanning == 0:
			d.add(connector.Span{Start: start, End: end}, first, fields, nil)
		default:
			return first, false
		}
		d.Lines++
		if first = last; len(d.Spans) == limit {
			break
		}
	}
	return first, len(marks)-int(first) <= l.most
}

// addUnusual adds the next record, which the index could not take.
func (d *decoder) addUnusual(first int32) {
	start, rest := int32(d.Consumed), d.data[d.Consumed:]
	end := d.scanner.whole(d.layout, rest)
	for _, mark := range d.scanner.marks {
		d.marks = append(d.marks, start+mark)
	}
	d.marks = append(d.marks, start+int32(end))
	d.add(connector.Span{Start: start, End: start + int32(end)}, first, d.scanner.fields, d.scanner.fault)
	d.Consumed += min(end+1, len(rest))
	d.unplain, d.doubled, d.spanning = 1, 1, 1 // for all that is known
}

func (d *decoder) add(span connector.Span, first int32, fields int, fault error) {
	record := d.data[span.Start:span.End]
	if d.layout.isFiller(vec.View(record)) {
		return
	}
	if fault == nil && !d.layout.fits(fields) {
		fault = d.layout.miscounted(record, fields)
	}
	if fault != nil {
		d.Reject(int32(len(d.Spans)), true, fault)
	}
	d.Spans, d.firsts = append(d.Spans, span), append(d.firsts, first)
}

// read fills the given rows of a column from the field at a position.
func (d *decoder) read(c *decode.Column, position int, sel []int32) {
	if position == absent {
		for _, row := range sel {
			c.SetNull(row)
		}
		return
	}
	for rest := sel; len(rest) > 0; rest = rest[1:] {
		if rest = rest[d.readUsual(c.Texts, position, rest):]; len(rest) == 0 {
			break
		}
		mark := int(d.firsts[rest[0]]) + position
		d.readAny(c, rest[0], vec.View(d.data[d.marks[mark]+1:d.marks[mark+1]]))
	}
	c.Convert(sel)
}

// readUsual takes fields for as long as they are their own text, or that in quotes. It returns how many were.
func (d *decoder) readUsual(texts []string, position int, sel []int32) int {
	data, marks, firsts := vec.View(d.data), d.marks[min(position, len(d.marks)):], d.firsts
	careful, quote := &d.layout.needsCare, d.layout.quote
	for i, row := range sel {
		first := firsts[row]
		s := data[marks[first]+1 : marks[first+1]]
		if s == "" {
			return i
		}
		if careful[s[0]] {
			if len(s) < 3 || s[0] != quote || s[1] == guardMark {
				return i
			}
			// Spaces may follow the closing quote too, and then it is among what is left.
			if s = s[1 : len(s)-1]; d.doubled != 0 && strings.IndexByte(s, quote) >= 0 {
				return i
			}
		}
		texts[row] = s
	}
	return len(sel)
}

func (d *decoder) readAny(c *decode.Column, row int32, field string) {
	kind := c.Type.Kind
	s, wasQuoted := unquote(field, d.layout.quote, &d.Arena)
	if !wasQuoted && (d.layout.trim || kind != vec.String) {
		s = strings.Trim(s, " ")
	}
	if d.layout.guard && s != "" && s[0] == guardMark && needsGuard(s) {
		s = s[1:]
	}
	if c.Texts[row] = s; s == "" && (!wasQuoted || kind != vec.String && kind != vec.Bytes) {
		c.SetNull(row)
	}
}
