package json

import (
	"encoding/binary"
	"math"
	"slices"
	"unsafe"

	"github.com/eventflux-go/eventflux/clock"
	"github.com/eventflux-go/eventflux/connector"
	"github.com/eventflux-go/eventflux/formats/json/internal/scan"
	"github.com/eventflux-go/eventflux/internal/template"
	"github.com/eventflux-go/eventflux/vec"
	"github.com/eventflux-go/eventflux/vec/text"
)

// encoder writes a row at a time. The steps repeat with each row, so the branch that picks among them
// is always predicted.
type encoder struct {
	*encoding
	insert, delete, update []*step
	variables              *template.Binder
}

// step writes a literal and then, unless it writes nothing, a value.
type step struct {
	literal [literalSize]byte // stored in one go, and then cut to its length
	length  int
	hole
	writes  writes
	quoted  int    // 1 if the value is put in quotes
	null    string // what NULL is written as
	printer *text.Printer
	nested  text.Appender
	scratch []byte
	vec.Vector
}

// literalSize is the most that one step writes of a literal.
const literalSize = 32

// writes names the code that writes a value.
type writes uint8

const (
	writesNothing writes = iota
	writesInteger
	writesString
	writesTimestamp
	writesFloat
	writesBoolean
	writesInstant // as the user's mode has it
	writesJSON
	writesNested
	writesOther // whose text needs no escapes
)

func (e *encoding) NewEncoder(c clock.Clock) connector.Encoder {
	enc := &encoder{encoding: e}
	enc.insert, enc.delete, enc.update = e.steps(vec.Insert), e.steps(vec.Delete), e.steps(vec.UpdateAfter)
	if e.template != nil {
		enc.variables = e.template.NewBinder(c)
	}
	return enc
}

func (e *encoding) steps(change vec.Change) (steps []*step) {
	f := e.forms[change]
	for i, literal := range f.literals {
		var s *step
		for ; s == nil || literal != ""; literal = literal[s.length:] {
			s = new(step)
			s.length = copy(s.literal[:], literal)
			steps = append(steps, s)
		}
		if i < len(f.holes) {
			s.hole = f.holes[i]
			e.choose(s)
		}
	}
	return steps
}

// choose decides how a step writes its values.
func (e *encoding) choose(s *step) {
	t := s.typ
	style, quoted := text.ISO, !t.Kind.IsNumber() && t.Kind != vec.Boolean
	switch kind := t.Kind; {
	case kind.IsInteger():
		s.writes = writesInteger
	case kind.Storage() == vec.Floats && !s.inString:
		s.writes = writesFloat
	case kind == vec.Boolean:
		s.writes = writesBoolean
	case kind == vec.JSON && e.dynamic && !s.inString:
		s.writes, quoted = writesJSON, false
	case kind.IsNested():
		s.writes, s.nested, quoted = writesNested, text.NewJSONAppender(t, e.specialAppender), false
	case kind == vec.String || kind == vec.JSON:
		s.writes = writesString
	case kind == vec.TimestampTZ && e.instants != "":
		s.writes, quoted = writesInstant, e.instants != milli && e.instants != micro
		if e.instants == utcWithoutSuffix {
			style = text.SQL
		}
	case kind.IsTimestamp():
		s.writes = writesTimestamp
	default:
		s.writes = writesOther
	}
	s.printer = text.NewPrinter(t, style)
	if !s.inString {
		s.quoted, s.null = vec.Bit(quoted), "null"
	}
}

// specialAppender writes the values inside nested ones whose spelling depends on an option.
func (e *encoding) specialAppender(t vec.Type) text.Appender {
	if t.Kind != vec.JSON && t.Kind != vec.TimestampTZ {
		return nil
	}
	steps := []*step{{hole: hole{typ: t}}}
	e.choose(steps[0])
	return func(dst []byte, v *vec.Vector, row int32) []byte {
		steps[0].Vector = *v
		return e.appendRecord(dst, steps, row, row)
	}
}

func (e *encoder) Encode(records *connector.Records) {
	batch, data, ends := records.Batch, records.Data[:0], records.Ends[:0]
	columns := batch.Cols
	if e.variables != nil {
		columns = e.variables.Bind(batch)
	}
	bind(e.insert, columns)
	if len(batch.Changes) == 0 {
		for _, row := range batch.Sel {
			data = e.appendRecord(data, e.insert, row, row)
			ends = append(ends, len(data))
		}
		records.Data, records.Ends = data, ends
		return
	}
	bind(e.delete, columns)
	bind(e.update, columns)
	var before int32
	for _, row := range batch.Sel {
		steps := e.insert
		switch batch.Changes[row] {
		case vec.UpdateBefore:
			before = row
			continue
		case vec.UpdateAfter:
			steps = e.update
		case vec.Delete:
			steps = e.delete
		}
		data = e.appendRecord(data, steps, before, row)
		ends = append(ends, len(data))
	}
	records.Data, records.Ends = data, ends
}

func bind(steps []*step, columns []*vec.Vector) {
	for _, s := range steps {
		if s.writes != writesNothing {
			s.Vector = *columns[s.column]
		}
	}
}

func (e *encoding) appendRecord(dst []byte, steps []*step, before, after int32) []byte {
	for _, s := range steps {
		const room = literalSize + 8 // and a short integer
		if cap(dst)-len(dst) < room {
			dst = slices.Grow(dst, room)
		}
		spare := unsafe.Add(unsafe.Pointer(unsafe.SliceData(dst)), len(dst))
		*(*[literalSize]byte)(spare) = s.literal
		dst = dst[:len(dst)+s.length]
		row := after
		if s.before {
			row = before
		}
		if s.IsNull(row) {
			dst = append(dst, s.null...)
			continue
		}
		switch s.writes {
		case writesNothing:
		case writesInteger:
			if n := s.Ints[row]; uint64(n) < text.ShortInts {
				digits, size := text.ShortInt(uint64(n))
				binary.LittleEndian.PutUint64((*[8]byte)(unsafe.Add(spare, s.length))[:], digits)
				dst = dst[:len(dst)+size]
			} else {
				dst = text.AppendInt(dst, n)
			}
		case writesString:
			if dst = s.quote(dst); s.Plain {
				dst = s.quote(append(dst, s.Strings[row]...))
			} else {
				dst = s.quote(appendEscaped(dst, s.Strings[row]))
			}
		case writesTimestamp:
			dst = s.quote(s.printer.AppendTimestamp(s.quote(dst), s.Ints[row]))
		case writesFloat:
			if f := s.Floats[row]; math.Abs(f) <= math.MaxFloat64 {
				dst = text.AppendFloat(dst, f, 32<<vec.Bit(s.typ.Kind == vec.Double))
			} else {
				dst = append(text.AppendFloat(append(dst, '"'), f, 64), '"')
			}
		case writesBoolean:
			dst = text.AppendBool(dst, s.Bools[row])
		case writesInstant:
			dst = s.quote(appendInstant(s.quote(dst), s.Ints[row], e.instants, s.printer))
		case writesJSON:
			dst = text.AppendCompact(dst, s.Strings[row])
		case writesNested:
			if s.inString {
				s.scratch = s.nested(s.scratch[:0], &s.Vector, row)
				dst = appendEscaped(dst, vec.View(s.scratch))
			} else {
				dst = s.nested(dst, &s.Vector, row)
			}
		default:
			dst = s.quote(s.printer.Append(s.quote(dst), &s.Vector, row))
		}
	}
	return dst
}

func (s *step) quote(dst []byte) []byte { return append(dst, '"')[:len(dst)+s.quoted] }

// appendEscaped appends s as the inside of a JSON string.
func appendEscaped(dst []byte, s string) []byte {
	const hex = "0123456789abcdef"
	for {
		n := scan.Ordinary(vec.ViewBytes(s))
		if dst = append(dst, s[:n]...); n == len(s) {
			return dst
		}
		if c := s[n]; shortEscapes[c] != 0 {
			dst = append(dst, '\\', shortEscapes[c])
		} else {
			dst = append(dst, '\\', 'u', '0', '0', hex[c>>4], hex[c&15])
		}
		s = s[n+1:]
	}
}

var shortEscapes = [256]byte{'"': '"', '\\': '\\', '\b': 'b', '\f': 'f', '\n': 'n', '\r': 'r', '\t': 't'}
