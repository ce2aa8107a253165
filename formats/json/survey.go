package json

import (
	"slices"

	"github.com/eventflux-go/eventflux/connector"
	"github.com/eventflux-go/eventflux/formats/json/internal/scan"
	"github.com/eventflux-go/eventflux/vec"
)

// Sieve picks out, as fast as records are decoded, those that have a member which a schema lacks.
type Sieve struct {
	decoder decoder // which only finds the records
	walker  *scan.Walker
}

// NewSieve returns a sieve that knows the keys of a schema and of the rows within it, as they are spelled.
func NewSieve(schema vec.Schema, maxDepth int) *Sieve {
	s := &Sieve{walker: scan.NewWalker(maxDepth)}
	s.walker.Closed = true
	s.add(nil, vec.RowOf(schema))
	return s
}

func (s *Sieve) add(path []scan.Step, t vec.Type) {
	switch {
	case t.Kind == vec.Row:
		for _, field := range t.Parts() {
			s.add(append(slices.Clip(path), scan.Step{Key: field.Name}), field.Type)
		}
	case t.Kind == vec.Array && t.Element().Kind.IsNested():
		s.add(append(slices.Clip(path), scan.Step{Array: true, Index: -1}), t.Element())
	default:
		s.walker.Add(path, new(scan.Cells), false)
	}
}

// Sift returns the places of such records in a chunk, and of malformed ones, in order.
func (s *Sieve) Sift(data []byte, l connector.Layout) (caught []connector.Span) {
	d := &s.decoder
	for at := int32(0); int(at) < len(data); at += int32(d.Consumed) {
		d.Spans = d.Spans[:0]
		d.findRecords(data[at:], l.(layout), vec.MaxRows)
		rows := s.walker.Walk(&d.text, d.Spans)
		slices.Sort(rows)
		for _, row := range rows {
			caught = append(caught, connector.Span{Start: at + d.Spans[row].Start, End: at + d.Spans[row].End})
		}
	}
	return caught
}
