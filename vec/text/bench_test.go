package text_test

import (
	"math/rand/v2"
	"testing"

	"github.com/eventflux-go/eventflux/vec"
	"github.com/eventflux-go/eventflux/vec/text"
)

// BenchmarkColumns times one value, in columns too long for the branch predictor to learn.
func BenchmarkColumns(b *testing.B) {
	const rows = vec.MaxRows
	r := rand.New(rand.NewPCG(1, 2))
	for name, v := range map[string]*vec.Vector{
		"int":        column(vec.BigInt.Type(), func() int64 { return r.Int64N(1e8) >> r.IntN(20) }),
		"long":       column(vec.BigInt.Type(), func() int64 { return 1.7e12 + r.Int64N(1e9) }),
		"price":      column(vec.Double.Type(), func() float64 { return float64(r.IntN(1e6)) / 100 }),
		"double":     column(vec.Double.Type(), r.Float64),
		"decimal":    column(decimal(12, 2), func() vec.Int128 { return vec.Int128From(r.Int64N(1e6)) }),
		"timestamp":  column(vec.Timestamp.Type(), func() int64 { return 1.7724084e15 + r.Int64N(6e4)*1000 }),
		"randomtime": column(vec.TimestampTZ.Type(), func() int64 { return r.Int64N(2e12) * 1000 }),
	} {
		printer, texts := text.NewPrinter(v.Type, text.ISO), make([]string, rows)
		for i := range texts {
			texts[i] = vec.View(printer.Append(make([]byte, 0, text.Room), v, int32(i)))
		}
		b.Run("parse/"+name, func(b *testing.B) {
			p := text.NewParser(v.Type, text.Options{Padded: true})
			for i := 0; i < b.N; i += rows {
				p.Parse(v, texts, vec.All(rows), nil, func(_ int32, err error) { b.Fatal(err) })
			}
		})
		b.Run("print/"+name, func(b *testing.B) {
			buf := make([]byte, 0, text.Room)
			for i := range b.N {
				buf = printer.Append(buf[:0], v, int32(i%rows))
			}
		})
	}
}

func column[T vec.Value](t vec.Type, next func() T) *vec.Vector {
	values := make([]T, vec.MaxRows)
	for i := range values {
		values[i] = next()
	}
	return vec.Of(t, values...)
}
