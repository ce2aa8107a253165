// Package encode writes rows as values between fixed texts, which is all that CSV, XML and plain text do.
package encode

import (
	"slices"

	"github.com/eventflux-go/eventflux/clock"
	"github.com/eventflux-go/eventflux/connector"
	"github.com/eventflux-go/eventflux/vec"
	"github.com/eventflux-go/eventflux/vec/text"
)

// Escape appends s in the form that its place needs. Plain is [vec.Vector.Plain].
type Escape func(dst []byte, s string, plain bool) []byte

// Cell says how one value is written.
type Cell struct {
	Type vec.Type
	// Before and After surround the value. Null takes the place of all three.
	Before, After, Null string
	// Escape is nil if the value's text is safe as it is.
	Escape Escape
}

// Values gives a vector for each cell.
type Values func(*vec.Batch) []*vec.Vector

// Encoding is a [connector.Encoding] whose records are Cells followed by End.
type Encoding struct {
	Head  []byte
	Media string
	Cells []Cell
	End   string
	// NewValues is called once for each encoder. If it is nil, the cells are the batch's columns.
	NewValues func(clock.Clock) Values
}

func (e *Encoding) Header() []byte      { return e.Head }
func (e *Encoding) ContentType() string { return e.Media }

func (e *Encoding) NewEncoder(c clock.Clock) connector.Encoder {
	enc := &encoder{end: newLiteral(e.End), values: func(b *vec.Batch) []*vec.Vector { return b.Cols }}
	if e.NewValues != nil {
		enc.values = e.NewValues(c)
	}
	for _, spec := range e.Cells {
		enc.cells = append(enc.cells, cell{
			before: newLiteral(spec.Before), after: newLiteral(spec.After), null: newLiteral(spec.Null),
			method: methodOf(spec), escape: spec.Escape, printer: text.NewPrinter(spec.Type, text.ISO),
		})
	}
	return enc
}

type encoder struct {
	cells   []cell
	end     literal
	values  Values
	scratch []byte
}

type cell struct {
	before, after, null literal
	method              method
	escape              Escape
	printer             *text.Printer
	vector              *vec.Vector
}

// method is how a cell's value is written. The common ones skip the printer's dispatch on the type.
type method uint8

const (
	printed method = iota
	printedAndEscaped
	escaped
	integer
	timestamp
)

func methodOf(c Cell) method {
	switch kind := c.Type.Kind; {
	case c.Escape != nil && kind == vec.String:
		return escaped
	case c.Escape != nil:
		return printedAndEscaped
	case kind.IsInteger():
		return integer
	case kind.IsTimestamp():
		return timestamp
	}
	return printed
}

func (e *encoder) Encode(records *connector.Records) {
	batch, cells := records.Batch, e.cells
	for i, v := range e.values(batch) {
		cells[i].vector = v
	}
	data, ends := records.Data[:0], records.Ends[:0]
	for _, row := range batch.Sel {
		if len(batch.Changes) > 0 && batch.Changes[row] == vec.UpdateBefore {
			continue
		}
		for i := range cells {
			c := &cells[i]
			v := c.vector
			if v.IsNull(row) {
				data = c.null.append(data)
				continue
			}
			switch data = c.before.append(data); c.method {
			case integer:
				data = text.AppendInt(data, v.Ints[row])
			case timestamp:
				data = c.printer.AppendTimestamp(data, v.Ints[row])
			case escaped:
				data = c.escape(data, v.Strings[row], v.Plain)
			case printed:
				data = c.printer.Append(data, v, row)
			case printedAndEscaped:
				e.scratch = c.printer.Append(e.scratch[:0], v, row)
				data = c.escape(data, vec.View(e.scratch), false)
			}
			if c.after.text != "" {
				data = c.after.append(data)
			}
		}
		data = e.end.append(data)
		ends = append(ends, len(data))
	}
	records.Data, records.Ends = data, ends
}

// literal is a fixed text. A short one is written with one store, which is cheaper than a call to copy it.
type literal struct {
	text  string
	short [16]byte
}

func newLiteral(s string) literal {
	return literal{s, [16]byte(slices.Grow([]byte(s), 16)[:16])}
}

func (l *literal) append(dst []byte) []byte {
	if n := len(dst); len(l.text) <= len(l.short) && n+len(l.short) <= cap(dst) {
		*(*[16]byte)(dst[n : n+16]) = l.short
		return dst[:n+len(l.text)]
	}
	return append(dst, l.text...)
}
