package apptest

import (
	"fmt"
	"strconv"
	"strings"

	"github.com/eventflux-go/eventflux/clock"
	"github.com/eventflux-go/eventflux/connector"
	"github.com/eventflux-go/eventflux/formats/json"
	"github.com/eventflux-go/eventflux/internal/plan"
	"github.com/eventflux-go/eventflux/vec"
	"github.com/eventflux-go/eventflux/vec/text"
)

// row is one row, in both the ways that a test may expect it.
type row struct{ tuple, json string }

func (r row) as(e *plan.Expectation) string {
	if e.File != "" {
		return r.json
	}
	return r.tuple
}

// speller writes the rows of one stream. Rows are compared as text, so each value has one spelling.
type speller struct {
	schema   vec.Schema
	printers []*text.Printer
	encoder  connector.Encoder
}

func newSpeller(s *plan.Stream) (*speller, error) {
	encoding, err := json.Format.Encoding(connector.EncodeConfig{Stream: connector.Stream{Name: s.Name, Schema: s.Schema}, Envelope: connector.Plain})
	if err != nil {
		return nil, err
	}
	sp := &speller{schema: s.Schema, encoder: encoding.NewEncoder(clock.Wall{})}
	for _, f := range s.Schema {
		sp.printers = append(sp.printers, text.NewPrinter(f.Type, text.SQL))
	}
	return sp, nil
}

func (s *speller) row(b *vec.Batch, i int32) row {
	records := connector.Records{Batch: &vec.Batch{Cols: b.Cols, Rows: b.Rows, Sel: []int32{i}}}
	s.encoder.Encode(&records)
	return row{s.tuple(b.Cols, i), strings.TrimSpace(string(records.Data))}
}

// tuple writes a row as VALUES would have it.
func (s *speller) tuple(cols []*vec.Vector, i int32) string {
	values := make([]string, len(cols))
	for column, v := range cols {
		switch kind := s.schema[column].Type.Kind; {
		case v.IsNull(i):
			values[column] = "NULL"
		case kind == vec.Bytes:
			values[column] = fmt.Sprintf("X'%X'", v.Strings[i])
		default:
			values[column] = literal(kind, string(s.printers[column].Append(nil, v, i)))
		}
	}
	return "(" + strings.Join(values, ", ") + ")"
}

// doubleDigits is as many as a DOUBLE is sure of, so that 0.1 + 0.2 is 0.3.
const doubleDigits = 15

func literal(kind vec.Kind, value string) string {
	switch {
	case kind == vec.Boolean:
		return strings.ToUpper(value)
	case !kind.IsNumber() || strings.ContainsAny(value, "NI"): // NaN and Infinity
		return "'" + strings.ReplaceAll(value, "'", "''") + "'"
	case kind == vec.Double:
		f, _ := strconv.ParseFloat(value, 64)
		return strconv.FormatFloat(f, 'g', doubleDigits, 64)
	}
	return value
}
