package scalar

import (
	"fmt"
	"maps"
	"math"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"
	"unicode/utf8"

	"github.com/go-json-experiment/json/jsontext"

	"github.com/eventflux-go/eventflux/internal/datefmt"
	"github.com/eventflux-go/eventflux/internal/decimal"
	"github.com/eventflux-go/eventflux/vec"
	"github.com/eventflux-go/eventflux/vec/text"
)

// The tests of this file hold every function and cast to the promises of [Bound] and [vec.Vector].

// samples has awkward values of each type.
var samples = func() []*vec.Vector {
	const first, last, now = datefmt.MinMicros, datefmt.MaxMicros, 1772362025250001
	decimals := func(precision, scale uint8) *vec.Vector {
		limit, _ := decimal.Rescale(vec.Int128From(5), int(precision)-1, decimal.Truncate)
		largest := limit.Add(limit).Add(vec.Int128From(-1))
		return vec.Of(vec.Type{Kind: vec.Decimal, Precision: precision, Scale: scale},
			vec.Int128{}, vec.Int128From(1), vec.Int128From(-25), limit, largest, largest.Neg())
	}
	return []*vec.Vector{
		vec.Of(vec.Boolean.Type(), true, false),
		vec.Of[int64](vec.Int.Type(), 0, 1, -1, 2, 3, -3, 9, 65, 256, math.MaxInt32, math.MinInt32),
		vec.Of[int64](vec.BigInt.Type(), 0, 1, -1, 6, 2026, now/1000, math.MaxInt64, math.MinInt64),
		vec.Of(vec.Float.Type(), 0, -1.5, float64(float32(0.1)), math.MaxFloat32, math.NaN()),
		vec.Of(vec.Double.Type(), 0, 2.5, -0.3, 1<<63, math.MaxFloat64, 5e-324, math.Inf(-1), math.NaN()),
		decimals(3, 3), decimals(9, 2), decimals(18, 0), decimals(38, 0), decimals(38, 20),
		vec.Of(vec.String.Type(), "", "a", "c", ",", "crème 😀", "a,b,,abc,cc,ccc,d", `"\`, "%_", "(a)|b", "(", "12",
			"i", "hour", "month", "week", "decade", "epoch", "yyyy-MM-dd", "HH24", "2026-03-01", "Asia/Tokyo",
			"-08:00", "hex", "utf-8", "query", "http://u@h:1/p?a=%41#r", "$.a[0]", `{"a":["é\n"]}`, "/w=="),
		vec.Of(vec.Bytes.Type(), "", "ab", "\xff\x00"),
		vec.Of(vec.JSON.Type(), "null", "12", `"2026-03-01"`, `{"a":[true]}`),
		vec.Of[int64](vec.Date.Type(), 0, -1, 19782, first/datefmt.Day, last/datefmt.Day),
		vec.Of[int64](vec.Time.Type(), 0, now%datefmt.Day, datefmt.Day-1),
		vec.Of[int64](vec.Type{Kind: vec.Timestamp}, 0, -1e6, first, last-999_999),
		vec.Of[int64](vec.TimestampTZ.Type(), -1, now, first, last),
		vec.Of[int64](vec.Interval.Type(), 0, 1, -1500, datefmt.Day, 7*datefmt.Hour, math.MaxInt64, math.MinInt64),
		vec.Of[int64](vec.IntervalMonths.Type(), 0, 1, -13, math.MaxInt32, math.MinInt32),
		parsed(vec.ArrayOf(vec.Int.Type()), `[]`, `[1]`, `[3,null,1,3]`, `[null]`, "["+strings.Repeat("2,1,", 20)+"9]"),
		parsed(vec.ArrayOf(vec.String.Type()), `[]`, `["a"]`, `["12","","é\"",null]`),
		parsed(vec.ArrayOf(vec.ArrayOf(vec.Double.Type())), `[[]]`, `[[2.5,"NaN"],null]`),
		parsed(vec.MapOf(vec.String.Type(), vec.BigInt.Type()), `{}`, `{"c":1,"a":null}`, `{"12":9007199254740993,"012":1}`),
		parsed(vec.MapOf(vec.Int.Type(), vec.Boolean.Type()), `{"3":true,"-1":false}`),
		parsed(vec.RowOf(vec.Schema{{Name: "a", Type: vec.Date.Type()}, {Name: "c", Type: vec.JSON.Type()}}),
			`{}`, `{"a":"2026-03-01","c":[1]}`),
		{Type: vec.Null.Type(), Bools: []bool{false}, Nulls: []bool{true}},
	}
}()

func parsed(t vec.Type, texts ...string) *vec.Vector {
	v := vec.New(t, len(texts))
	text.NewParser(t, text.Options{}).Parse(v, texts, vec.All(len(texts)), new(vec.Arena), func(_ int32, err error) { panic(err) })
	return v
}

func isPlain(s string) bool {
	return !strings.ContainsFunc(s, func(c rune) bool { return c < ' ' || c > '~' || c == '"' || c == '\\' })
}

// gather returns the given rows of v.
func gather(v *vec.Vector, rows ...int32) *vec.Vector {
	out := vec.New(v.Type, len(rows))
	out.Copy(vec.All(len(rows)), v, rows)
	out.Plain = len(out.Strings) > 0 && isPlain(strings.Join(out.Strings, ""))
	return out
}

func show(v *vec.Vector, row int32) string {
	if v.IsNull(row) {
		return "NULL"
	}
	return string(text.NewPrinter(v.Type, text.SQL).Append(nil, v, row))
}

// apply does what the evaluator does around a kernel, and checks the kernel's promises. It returns the
// result and the rows' errors, among them those of casting the arguments.
func apply(t *testing.T, b *Bound, args []*vec.Vector, rows int, sel []int32) (*vec.Vector, map[int32]error) {
	t.Helper()
	failures, args := map[int32]error{}, slices.Clone(args)
	out := vec.New(b.Result, rows)
	for i, arg := range args {
		if arg.Type != b.Params[i] {
			cast, err := Cast(arg.Type, b.Params[i], false)
			if err != nil {
				t.Fatal(err)
			}
			var bad map[int32]error
			args[i], bad = apply(t, cast, args[i:i+1], rows, sel)
			maps.Copy(failures, bad)
		}
		sel = slices.DeleteFunc(slices.Clone(sel), func(row int32) bool {
			skip := failures[row] != nil || args[i].IsNull(row) && !b.SeesNulls
			if skip {
				out.SetNull(row)
			}
			return skip
		})
	}
	for row := range out.Ints {
		out.Ints[row] = 77 // stale
	}
	before := gather(out, vec.All(rows)...)
	b.New()(&Call{Args: args, Sel: sel, Out: out, Arena: new(vec.Arena), OnError: func(row int32, err error) {
		if !b.Fallible || failures[row] != nil {
			t.Errorf("failed twice, or without being Fallible: %v", err)
		}
		failures[row] = err
	}})
	for row := range int32(rows) {
		switch {
		case !slices.Contains(sel, row):
			if show(out, row) != show(before, row) {
				t.Errorf("wrote a row that is not selected")
			}
		case !out.IsNull(row) && !valid(out, row):
			t.Errorf("%.80q is not a valid %v, with Plain %v", show(out, row), out.Type, out.Plain)
		}
	}
	return out, failures
}

func valid(v *vec.Vector, row int32) bool {
	switch kind := v.Type.Kind; {
	case v.Plain && kind.Storage() == vec.Strings && !isPlain(v.Strings[row]):
		return false
	case kind.IsTimestamp():
		return spanOf(kind).has(v.Ints[row]) && v.Ints[row]%tick(v.Type.Precision) == 0
	case kind == vec.Time:
		return uint64(v.Ints[row]) < datefmt.Day
	case kind.Storage() == vec.Ints:
		return spanOf(kind).has(v.Ints[row])
	case kind == vec.Float:
		return vec.CompareFloats(v.Floats[row], float64(float32(v.Floats[row]))) == 0
	case kind == vec.Decimal:
		return decimal.Fits(v.Decimals[row], v.Type.Precision) && v.Type.Scale <= v.Type.Precision
	case kind.IsNested(): // it has the one encoding that its text leads to
		return parsed(v.Type, show(v, row)).Strings[0] == v.Strings[row] || strings.Contains(v.Type.String(), "JSON") ||
			strings.Contains(v.Type.String(), "ROW<>")
	case kind == vec.JSON:
		return jsontext.Value(v.Strings[row]).IsValid(allowDuplicates)
	}
	return v.Type.Kind != vec.String || utf8.ValidString(v.Strings[row])
}

func TestEveryCastKeepsItsPromises(t *testing.T) {
	for _, in := range samples {
		for _, target := range samples {
			from, to, n := in.Type, target.Type, in.Len()
			strict, err := Cast(from, to, false)
			common, joined := Common(from, to)
			if err != nil {
				if Assignable(from, to) || joined && common == to {
					t.Errorf("%v, though it is done implicitly", err)
				}
				continue
			}
			lenient, _ := Cast(from, to, true)
			want, _ := apply(t, strict, []*vec.Vector{in}, n, vec.All(n))
			got, failures := apply(t, lenient, []*vec.Vector{in}, n, vec.All(n))
			for row := range int32(n) {
				if len(failures) > 0 || show(got, row) != show(want, row) {
					t.Errorf("TRY_CAST gave %s, CAST %s", show(got, row), show(want, row))
				}
			}
			if t.Failed() {
				t.Fatalf("from %v to %v", from, to)
			}
		}
	}
}

// randomTypes draws samples of the types of one of f's signatures, or of others that may be cast to them.
func randomTypes(r *rand.Rand, f *Function) (columns []*vec.Vector) {
	params := f.Signatures[r.IntN(len(f.Signatures))]
	if _, inside, ok := strings.Cut(params, "("); ok {
		params = inside
	}
	params = params[:strings.LastIndex(params, "-> ")]
	params = strings.NewReplacer(")", "", " "+f.Name+" ", " ", "[n", " n", "[key ", " key ").Replace(params)
	for {
		words, ok := form{signature: params}.words(r.IntN(7))
		if !ok {
			continue
		}
		for _, word := range words {
			fitting := slices.DeleteFunc(slices.Clone(samples), func(v *vec.Vector) bool {
				_, cost := fit(Arg{Type: v.Type}, word, false)
				return cost == misfit
			})
			if word == "ANY" && len(columns) > 0 && r.IntN(4) > 0 {
				fitting = columns
			}
			columns = append(columns, fitting[r.IntN(len(fitting))])
		}
		return columns
	}
}

// A function gives the same for a row whether it is alone or in a batch, and whether its arguments are
// constants or columns.
func TestEveryFunctionKeepsItsPromises(t *testing.T) {
	const rows = 8
	r := rand.New(rand.NewPCG(11, 12))
	for _, f := range All() {
		results := 0
		for n := 0; n < 150*len(f.Signatures) || results < 20 && n < 20_000; n++ {
			columns := randomTypes(r, f)
			args, constants := make([]Arg, len(columns)), make([]Arg, len(columns))
			for i, sample := range columns {
				picks, fixed := make([]int32, rows), r.IntN(3) == 0
				for row := range picks {
					if picks[row] = r.Int32N(int32(sample.Len())); fixed {
						picks[row] = picks[0]
					}
				}
				columns[i], args[i].Type = gather(sample, picks...), sample.Type
				if fixed {
					args[i].Const = gather(columns[i], 0)
				} else if r.IntN(3) == 0 {
					columns[i].SetNull(r.Int32N(rows))
				}
			}
			b, err := f.Bind(args)
			if err != nil {
				continue
			}
			sel := []int32{0, 1, 3, 4, 6}
			got, failures := apply(t, b, columns, rows, sel)
			at, single, shown := sel[r.IntN(len(sel))], make([]*vec.Vector, len(columns)), ""
			for i, column := range columns {
				single[i] = gather(column, at)
				constants[i] = Arg{Type: column.Type, Const: single[i]}
				shown += fmt.Sprintf(" %v %q", column.Type, show(column, at))
			}
			if folded, err := f.Bind(constants); err == nil && folded.Result == b.Result && !b.Volatile {
				want, failure := apply(t, folded, single, 1, vec.All(1))
				if show(got, at) != show(want, 0) || (failures[at] == nil) != (failure[0] == nil) {
					t.Errorf("got %s, %v in a batch, and %s, %v from constants", show(got, at), failures[at],
						show(want, 0), failure[0])
				}
			}
			if results += len(sel) - len(failures); t.Failed() {
				t.Fatalf("%s of%s", f.Name, shown)
			}
		}
		if results == 0 {
			t.Errorf("%s never gave a result", f.Name)
		}
	}
}
