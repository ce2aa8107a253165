package text

import (
	"math"
	"strings"

	"github.com/eventflux-go/eventflux/vec"
)

// Appender appends the text of a row of v, which is not NULL.
type Appender func(dst []byte, v *vec.Vector, row int32) []byte

// NewJSONAppender returns what writes values of type t as JSON, on one line. It is not safe for concurrent
// use. If special is not nil it is asked first, for t and the types inside it but STRING and integers, and may answer nil.
func NewJSONAppender(t vec.Type, special func(vec.Type) Appender) Appender {
	if special != nil {
		if chosen := special(t); chosen != nil {
			return chosen
		}
	}
	if t.Kind.IsNested() {
		write := newListWriter(t, special)
		return func(dst []byte, v *vec.Vector, row int32) []byte { return write(dst, vec.List(v.Strings[row])) }
	}
	switch p := NewPrinter(t, ISO); {
	case t.Kind == vec.String:
		return func(dst []byte, v *vec.Vector, row int32) []byte { return appendQuoted(dst, v.Strings[row]) }
	case t.Kind == vec.JSON:
		return func(dst []byte, v *vec.Vector, row int32) []byte { return AppendCompact(dst, v.Strings[row]) }
	case t.Kind.Storage() == vec.Floats:
		size := floatBits(t.Kind)
		return func(dst []byte, v *vec.Vector, row int32) []byte {
			if f := v.Floats[row]; math.Abs(f) <= math.MaxFloat64 {
				return AppendFloat(dst, f, size)
			}
			return p.appendInQuotes(dst, v, row)
		}
	case t.Kind.IsNumber() || t.Kind == vec.Boolean:
		return p.Appender()
	default:
		return p.appendInQuotes
	}
}

// appendInQuotes is for values whose text needs no escapes.
func (p *Printer) appendInQuotes(dst []byte, v *vec.Vector, row int32) []byte {
	return append(p.Append(append(dst, '"'), v, row), '"')
}

// itemWriter writes the items at one place in a nested type.
type itemWriter struct {
	label   []byte // of a field
	value   *vec.Vector
	spelled Appender
	isKey   bool // of a MAP, and so in quotes
}

func (w *itemWriter) append(dst []byte, it vec.Item) []byte {
	switch kind := w.value.Type.Kind; {
	case it.Null:
		return append(dst, "null"...)
	case kind == vec.String:
		return appendQuoted(dst, it.Data)
	case kind.IsInteger() && !w.isKey:
		return AppendInt(dst, it.Int())
	}
	w.value.SetItem(0, it)
	return w.spelled(dst, w.value, 0)
}

func newListWriter(t vec.Type, special func(vec.Type) Appender) func(dst []byte, l vec.List) []byte {
	var parts []itemWriter
	for i, part := range t.Parts() {
		label := append(appendQuoted([]byte{"{,"[min(i, 1)]}, strings.ToValidUTF8(part.Name, "\uFFFD")), ':')
		spelled := NewJSONAppender(part.Type, special)
		parts = append(parts, itemWriter{label: label, value: vec.New(part.Type, 1), spelled: spelled})
	}
	switch t.Kind {
	case vec.Array:
		return func(dst []byte, l vec.List) []byte {
			dst = append(dst, '[')
			for i := range l.Len() {
				dst = parts[0].append(appendComma(dst, i), l.At(i))
			}
			return append(dst, ']')
		}
	case vec.Map:
		parts[0].spelled, parts[0].isKey = NewPrinter(t.Key(), ISO).appendInQuotes, true
		return func(dst []byte, l vec.List) []byte {
			keys, values := l.Entries()
			dst = append(dst, '{')
			for i := range keys.Len() {
				dst = parts[1].append(append(parts[0].append(appendComma(dst, i), keys.At(i)), ':'), values.At(i))
			}
			return append(dst, '}')
		}
	}
	return func(dst []byte, l vec.List) []byte {
		for i := range parts {
			dst = parts[i].append(append(dst, parts[i].label...), l.At(i))
		}
		return append(dst, '}')
	}
}

// appendComma appends what goes before item i.
func appendComma(dst []byte, i int) []byte { return append(dst, ',')[:len(dst)+min(i, 1)] }
