package scalar

import (
	"fmt"
	"math/rand/v2"
	"slices"
	"testing"

	"github.com/eventflux-go/eventflux/internal/datefmt"
	"github.com/eventflux-go/eventflux/vec"
)

// benchRows is large enough that the branch predictor cannot learn a batch.
const benchRows = vec.MaxRows

func column[T vec.Value](t vec.Type, value func() T) Arg {
	values := make([]T, benchRows)
	for i := range values {
		values[i] = value()
	}
	return Arg{Type: t, Const: vec.Of(t, values...)}
}

func fixed[T vec.Value](kind vec.Kind, value T) Arg {
	return Arg{Type: kind.Type(), Const: vec.Of(kind.Type(), value)}
}

type hotCall struct {
	name string
	run  func()
}

// hotCalls returns calls that matter for speed, on data like an auction's bids.
func hotCalls(tb testing.TB) (calls []hotCall) {
	r := rand.New(rand.NewPCG(1, 1))
	word := func(s string) Arg { return fixed(vec.String, s) }
	number := func(n int64) Arg { return fixed(vec.BigInt, n) }
	money := vec.Type{Kind: vec.Decimal, Precision: 12, Scale: 2}
	var (
		price  = column(vec.BigInt.Type(), func() int64 { return r.Int64N(1e8) })
		rate   = column(vec.Double.Type(), r.Float64)
		amount = column(money, func() vec.Int128 { return vec.Int128From(1 + r.Int64N(1e8)) })
		ts     = column(vec.Timestamp.Type(), func() int64 { return 1772362025e6 + r.Int64N(datefmt.Hour) })
		extra  = column(vec.String.Type(), func() string {
			return fmt.Sprintf("%016x%016x%016x%016x", r.Uint64(), r.Uint64(), r.Uint64(), r.Uint64())[r.IntN(8):]
		})
		channel = column(vec.String.Type(), func() string {
			return [...]string{"Apple", "Google", "Facebook", "Baidu",
				fmt.Sprint("channel-", r.IntN(1e4))}[min(r.IntN(8), 4)]
		})
		url = column(vec.String.Type(), func() string {
			s := fmt.Sprintf("https://www.shop.example/%x/%x/%x/item.htm?query=1", r.IntN(1e6), r.IntN(1e5), r.IntN(1e6))
			return s + [...]string{fmt.Sprint("&channel_id=", r.IntN(1e8)), ""}[r.IntN(2)]
		})
	)
	prepare := func(name string, bind func([]Arg) (*Bound, error), args ...Arg) {
		c := &Call{Sel: vec.All(benchRows), Arena: new(vec.Arena),
			OnError: func(_ int32, err error) { tb.Fatal(name, err) }}
		for i, arg := range args {
			if arg.Const.Len() == 1 {
				c.Args = append(c.Args, gather(arg.Const, make([]int32, benchRows)...))
			} else {
				c.Args, args[i].Const = append(c.Args, gather(arg.Const, c.Sel...)), nil
			}
		}
		b, err := bind(slices.Clone(args))
		if err != nil {
			tb.Fatal(err)
		}
		k := b.New()
		c.Out = vec.New(b.Result, benchRows)
		calls = append(calls, hotCall{name, func() {
			c.Arena.Reset()
			c.Out.Reset(benchRows)
			k(c)
		}})
	}
	call := func(name, function string, args ...Arg) { prepare(name, Lookup(function).Bind, args...) }
	cast := func(name string, arg Arg, to vec.Type) {
		prepare(name, func([]Arg) (*Bound, error) { return Cast(arg.Type, to, false) }, arg)
	}
	call("int_add", "+", price, price)
	call("int_mod_constant", "%", price, number(123))
	call("int_mod_column", "%", price, column(price.Type, func() int64 { return 123 }))
	call("int_less", "<", price, number(5e7))
	call("int_in", "in", price, number(1), number(20), number(300), number(4000), number(50000))
	call("double_multiply", "*", rate, fixed(vec.Double, 0.908))
	call("double_less", "<", rate, fixed(vec.Double, 0.5))
	call("double_round", "round", rate, number(2))
	call("decimal_add", "+", amount, amount)
	call("decimal_multiply", "*", amount, amount)
	call("decimal_divide", "/", amount, amount)
	cast("cast_int_double", price, vec.Double.Type())
	cast("cast_int_int", price, vec.Int.Type())
	cast("cast_int_text", price, vec.String.Type())
	cast("cast_decimal_double", amount, vec.Double.Type())
	cast("cast_timestamp_date", ts, vec.Date.Type())
	call("extract_hour", "extract", word("hour"), ts)
	call("extract_year", "extract", word("year"), ts)
	call("date_trunc", "date_trunc", word("minute"), ts)
	call("date_format", "date_format", ts, word("yyyy-MM-dd HH:mm"))
	call("length", "length", extra)
	call("replace_remove", "replace", extra, word("c"), word(""))
	call("replace_word", "replace", url, word("item"), word("thing"))
	call("lower", "lower", channel)
	call("text_equal", "=", channel, word("Apple"))
	call("text_in", "in", channel, word("Apple"), word("Baidu"), word("Bing"))
	call("substring", "substring", url, number(9), number(16))
	call("concat", "concat", channel, word("-"), channel)
	call("split_index", "split_index", url, word("/"), number(4))
	call("like_prefix", "like", channel, word("chan%"))
	call("like_inner", "like", url, word("%query=2%"))
	call("like_any_character", "like", url, word("%channel_id=%"))
	call("ilike", "ilike", channel, word("%book%"))
	call("regexp_extract", "regexp_extract", url, word("[?&]channel_id=([^&]*)"), number(1))
	call("regexp_replace", "regexp_replace", channel, word(`\d+`), word("#"))
	call("parse_url", "parse_url", url, word("host"))
	call("json_value", "json_value", word(`{"id":7,"tags":["a","b"]}`), word("$.tags[1]"))
	call("md5", "md5", channel)
	return calls
}

func TestKernelsDoNotAllocate(t *testing.T) {
	for _, c := range hotCalls(t) {
		c.run() // so that the arena grows
		if n := testing.AllocsPerRun(1, c.run); n > 2 {
			t.Errorf("%s: %v allocations for a batch", c.name, n)
		}
	}
}

func BenchmarkKernels(b *testing.B) {
	for _, c := range hotCalls(b) {
		b.Run(c.name, func(b *testing.B) {
			for b.Loop() {
				c.run()
			}
			b.ReportMetric(float64(b.Elapsed())/float64(b.N*benchRows), "ns/row")
		})
	}
}
