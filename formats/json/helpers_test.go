package json

import (
	"errors"
	"fmt"
	"io"
	"slices"
	"strings"
	"testing"

	"github.com/eventflux-go/eventflux/connector"
	"github.com/eventflux-go/eventflux/option"
	"github.com/eventflux-go/eventflux/vec"
	"github.com/eventflux-go/eventflux/vec/text"
)

const testDepth = 8

// schemaOf reads "id BIGINT!, name STRING", where ! is NOT NULL.
func schemaOf(columns string) (schema vec.Schema) {
	for column := range strings.SplitSeq(columns, ", ") {
		name, kind, _ := strings.Cut(column, " ")
		kind, notNull := strings.CutSuffix(kind, "!")
		field := vec.Field{Name: name, NotNull: notNull, Type: vec.Type{Kind: vec.Decimal, Precision: 6, Scale: 2}}
		for k := range vec.IntervalMonths {
			if k.String() == kind && k != vec.Decimal {
				field.Type = k.Type()
			}
		}
		schema = append(schema, field)
	}
	return schema
}

func streamOf(columns string, options option.Values) connector.Stream {
	return connector.Stream{Name: "S", Schema: schemaOf(columns), Options: options}
}

func decodingOf(t testing.TB, stream connector.Stream, messages bool) connector.Decoding {
	t.Helper()
	d, err := Format.Decoding(connector.DecodeConfig{Stream: stream, Messages: messages, MaxDepth: testDepth})
	if err != nil {
		t.Fatal(err)
	}
	return d
}

func needAll(n int) []connector.Need { return slices.Repeat([]connector.Need{connector.NeedNow}, n) }

// padded returns s followed by padding that would carry a careless reader on.
func padded(s string) []byte {
	return []byte(s + strings.Repeat(`1"}`+"\n", connector.Padding/4))[: len(s) : len(s)+connector.Padding]
}

// outcome is what became of one record.
type outcome struct {
	raw    string
	values string // joined by |, or "malformed" or "misfit"
	cause  error
}

func show(v *vec.Vector, row int32) string {
	if v.IsNull(row) {
		return "NULL"
	}
	return string(text.NewPrinter(v.Type, text.ISO).Append(nil, v, row))
}

// decodeAll decodes a chunk, and checks the promises that hold for any input.
func decodeAll(t testing.TB, d connector.Decoder, data []byte, l connector.Layout, limit int) (all []outcome) {
	t.Helper()
	for len(data) > 0 {
		before := string(data)
		out := d.Decode(data, l, limit)
		d.Complete(out.Sel)
		if out.Consumed == 0 || out.Rows > limit || len(out.Sel)+len(out.Rejects) != out.Rows || string(data) != before ||
			out.Lines != strings.Count(before[:out.Consumed], "\n") {
			t.Fatalf("Decode(%q) = %+v", before, out)
		}
		results := make([]outcome, out.Rows)
		for row, span := range out.Spans {
			results[row].raw = before[span.Start:span.End]
		}
		for _, r := range out.Rejects {
			results[r.Row].values, results[r.Row].cause = map[bool]string{true: "malformed", false: "misfit"}[r.Malformed], r.Cause
		}
		for _, row := range out.Sel {
			var values []string
			for _, v := range out.Cols {
				if v == nil {
					continue
				}
				values = append(values, show(v, row))
				if v.Plain && strings.ContainsFunc(show(v, row), func(r rune) bool { return r < ' ' || r > '~' || r == '"' || r == '\\' }) {
					t.Fatalf("%q is said to be plain", show(v, row))
				}
			}
			results[row].values = strings.Join(values, "|")
		}
		all, data = append(all, results...), data[out.Consumed:]
	}
	return all
}

// trickle gives at most size bytes a read.
type trickle struct {
	io.Reader
	size int
}

func (r trickle) Read(p []byte) (int, error) { return r.Reader.Read(p[:min(len(p), r.size)]) }

// read decodes an input as the engine would, if it came in pieces of the given size.
func read(t testing.TB, d connector.Decoding, input string, piece, maxRecord int) (all []outcome) {
	t.Helper()
	config := connector.SourceConfig{Decoding: d, MaxRecord: maxRecord}
	splitter := connector.NewSplitter(config, "in", trickle{strings.NewReader(input), piece})
	decoder := d.NewDecoder(needAll(len(d.(*decoding).schema)))
	for chunk := new(connector.Chunk); ; {
		switch err := splitter.Read(chunk); {
		case errors.Is(err, io.EOF):
			return all
		case err != nil:
			t.Fatal(err)
		case !chunk.Oversized:
			all = append(all, decodeAll(t, decoder, chunk.Data, chunk.Layout, 1+piece%5)...)
		case !chunk.More:
			all = append(all, outcome{values: "oversized"})
		}
	}
}

func valuesOf(outcomes []outcome) string {
	var values []string
	for _, o := range outcomes {
		values = append(values, o.values)
	}
	return strings.Join(values, " ")
}

func (o outcome) String() string { return fmt.Sprintf("%q: %s (%v)", o.raw, o.values, o.cause) }
