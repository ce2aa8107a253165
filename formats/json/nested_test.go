package json

import (
	"bytes"
	"cmp"
	"fmt"
	"maps"
	"math/rand/v2"
	"slices"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/go-json-experiment/json/jsontext"

	"github.com/eventflux-go/eventflux/connector"
	"github.com/eventflux-go/eventflux/formats/internal/formattest"
	"github.com/eventflux-go/eventflux/option"
	"github.com/eventflux-go/eventflux/vec"
	"github.com/eventflux-go/eventflux/vec/text"
)

// simpleValues has texts that fit each type, and then one that does not.
var simpleValues = map[vec.Type][]string{
	vec.Int.Type():       {`0`, `-0`, `-12`, `2147483647`, `"7"`, `1e3`, `4.0`, `2147483648`},
	vec.BigInt.Type():    {`5`, `12345678`, `9007199254740993`, `-9223372036854775808`, `9223372036854775808`},
	vec.Double.Type():    {`0.1`, `-2`, `1234567.12345678`, `0.30000000000000004`, `-1E-7`, `"NaN"`, `1e999`},
	vec.Boolean.Type():   {`true`, `false`, `"yes"`, `2`},
	vec.String.Type():    {`""`, `"plain"`, `"longer than a word"`, `"é\n\"\ud83d\ude00"`, `1.50`, `{"a": [1]}`, `"ü"`},
	vec.JSON.Type():      {`"s\t"`, `[1, {"b":null}]`, `-3`, `{}`},
	vec.Bytes.Type():     {`"/w=="`, `""`, `1234`},
	vec.Timestamp.Type(): {`"2026-03-01 10:00:00.250"`, `"2026-03-01T15:30:00+05:30"`, `1772359200000`, `"soon"`},

	{Kind: vec.Decimal, Precision: 20, Scale: 2}: {`4.5`, `-12.34`, `-0`, `9999999999999999`, `0.125`, `123456789012345678.91`, `"-0.125"`, `1e19`},
}

var simpleTypes = slices.SortedFunc(maps.Keys(simpleValues), func(a, b vec.Type) int { return cmp.Compare(a.Kind, b.Kind) })

func randomNested(r *rand.Rand, depth int) vec.Type {
	part := func() vec.Type {
		if depth == 0 || r.IntN(2) == 0 {
			return pick(r, simpleTypes...)
		}
		return randomNested(r, depth-1)
	}
	switch r.IntN(4) {
	case 0:
		return vec.ArrayOf(part())
	case 1:
		return vec.MapOf(pick(r, vec.String, vec.Int).Type(), part())
	}
	var fields vec.Schema
	for _, name := range []string{"a", "Bb", "a long \"name\""}[:1+r.IntN(3)] {
		fields = append(fields, vec.Field{Name: name, Type: part()})
	}
	return vec.RowOf(fields)
}

func randomText(r *rand.Rand, t vec.Type) string {
	switch n := r.IntN(60); {
	case n < 6:
		return "null"
	case n == 6:
		return pick(r, `7`, `"[]"`, `[]`, `{}`, `[[]]`)
	case !t.Kind.IsNested():
		return pick(r, simpleValues[t][:len(simpleValues[t])-vec.Bit(n > 12)]...)
	}
	var members []string
	add := func(key string, t vec.Type) { members = append(members, key+pick(r, "", "", "", " ")+randomText(r, t)) }
	for range r.IntN(4) {
		switch t.Kind {
		case vec.Array:
			add("", t.Element())
		case vec.Map:
			add(pick(r, `"1":`, `"10":`, `"\u0039" :`, `"-2":`, `"+1":`), t.Element())
		default:
			if field := pick(r, t.Parts()...); r.IntN(3) == 0 {
				add(strconv.Quote(pick(r, field.Name, strings.ToUpper(field.Name), "other"))+":", field.Type)
			}
		}
	}
	if t.Kind == vec.Array {
		return "[" + strings.Join(members, pick(r, ",", " , ")) + "]"
	}
	for _, field := range t.Parts() {
		if t.Kind == vec.Row && r.IntN(5) > 0 {
			add(strconv.Quote(field.Name)+":", field.Type)
		}
	}
	if r.IntN(4) == 0 {
		slices.Reverse(members)
	}
	return "{" + strings.Join(members, pick(r, ",", ",\t")) + "}"
}

var lenient = jsontext.AllowDuplicateNames(true)

func membersOf(value string) (keys, values []string) {
	d := jsontext.NewDecoder(bytes.NewBufferString(value), lenient)
	for _, _ = d.ReadToken(); d.PeekKind() != '}' && d.PeekKind() != ']'; {
		if value[0] == '{' {
			key, _ := d.ReadToken()
			keys = append(keys, key.String())
		}
		member, _ := d.ReadValue()
		values = append(values, string(member))
	}
	return keys, values
}

// nestedReference reads nested values naively, and gives each simple one to a column of its own type.
type nestedReference struct {
	t        testing.TB
	decoders map[vec.Type]connector.Decoder
}

var inMillis = option.Values{"json.timestamp-unit": "ms"}

func streamWith(t vec.Type) connector.Stream {
	return connector.Stream{Schema: vec.Schema{{Name: "v", Type: t}}, Options: inMillis}
}

// value returns the JSON that a value is printed as.
func (ref nestedReference) value(t vec.Type, source string) (_ string, fits bool) {
	switch {
	case source == "null":
		return source, true
	case !t.Kind.IsNested():
		if ref.decoders[t] == nil {
			ref.decoders[t] = decoderOf(ref.t, streamWith(t))
		}
		out := ref.decoders[t].Decode(padded(`{"v":`+source+"}\n"), lines, 1)
		if len(out.Sel) == 0 {
			return "", false
		}
		if t.Kind == vec.Double && out.Cols[0].Floats[0] == 0 {
			return "0.0", true
		}
		return string(text.NewJSONAppender(t, nil)(nil, out.Cols[0], 0)), true
	case source[0] != "{["[vec.Bit(t.Kind == vec.Array)]:
		return "", false
	}
	keys, values := membersOf(source)
	fits = true
	part := func(t vec.Type, source string) string {
		printed, ok := ref.value(t, source)
		fits = fits && ok
		return printed
	}
	var members []string
	switch t.Kind {
	case vec.Array:
		for _, element := range values {
			members = append(members, part(t.Element(), element))
		}
		return "[" + strings.Join(members, ",") + "]", fits
	case vec.Map:
		entries := map[string]string{}
		for i, key := range keys {
			if t.Key().Kind == vec.Int {
				key = part(t.Key(), quoted(key))
			}
			entries[key] = part(t.Element(), values[i])
		}
		for _, key := range slices.SortedFunc(maps.Keys(entries), keyOrder(t.Key())) {
			members = append(members, quoted(key)+":"+entries[key])
		}
	default:
		for _, field := range t.Parts() {
			exact, folded := "", "null"
			for i, key := range keys {
				if key == field.Name {
					exact = values[i]
				} else if strings.EqualFold(key, field.Name) {
					folded = values[i]
				}
			}
			members = append(members, quoted(field.Name)+":"+part(field.Type, cmp.Or(exact, folded)))
		}
	}
	return "{" + strings.Join(members, ",") + "}", fits
}

func quoted(s string) string { return `"` + string(text.AppendEscaped(nil, s)) + `"` }

func keyOrder(t vec.Type) func(a, b string) int {
	if t.Kind == vec.String {
		return strings.Compare
	}
	return func(a, b string) int {
		x, _ := strconv.Atoi(a)
		y, _ := strconv.Atoi(b)
		return cmp.Compare(x, y)
	}
}

func depthOf(record string) (deepest int) {
	d := jsontext.NewDecoder(strings.NewReader(record), lenient)
	for _, err := d.ReadToken(); err == nil; _, err = d.ReadToken() {
		deepest = max(deepest, d.StackDepth())
	}
	return deepest
}

// checkNested reads each value as a column's, however it is needed, and as CAST would.
func checkNested(t *testing.T, typ vec.Type, values []string) {
	t.Helper()
	ref := nestedReference{t, map[vec.Type]connector.Decoder{}}
	var input strings.Builder
	var want []string
	cast, out := text.NewParser(typ, text.Options{Format: "json", Unit: time.Millisecond}), vec.New(typ, 1)
	for _, value := range values {
		record := `{"v":` + value + `}`
		if !jsontext.Value(value).IsValid(lenient) && jsontext.Value(record).IsValid(lenient) {
			continue // it is several members
		}
		row := "malformed"
		if jsontext.Value(value).IsValid(lenient) && depthOf(record) <= testDepth {
			printed, fits := ref.value(typ, strings.Trim(value, spaces))
			if row = "misfit"; fits {
				row = printed
			}
		}
		got := "null"
		out.Reset(1)
		cast.Parse(out, []string{value}, vec.All(1), new(vec.Arena), func(int32, error) { got = "" })
		if got != "" && !out.IsNull(0) {
			got = string(text.NewPrinter(typ, text.ISO).Append(nil, out, 0))
		}
		if got != row && (got != "" || row[0] != 'm') && depthOf(record) <= testDepth {
			t.Fatalf("CAST(%s AS %v) = %q, want %s", value, typ, got, row)
		}
		if row == "null" {
			row = formattest.Null
		}
		want = append(want, row)
		fmt.Fprintln(&input, record)
	}
	for _, need := range []connector.Need{connector.NeedNow, connector.NeedLater, connector.NeedNever} {
		for i, got := range read(t, formattest.Source{Format: Format, Stream: streamWith(typ), Need: need, Limit: 40}, input.String()) {
			if got.Row != want[i] && (need != connector.NeedNever || got.Row != "" || want[i][0] == 'm') {
				t.Fatalf("%s as %v, need %d: got %s (%v), want %s", got.Raw, typ, need, got.Row, got.Cause, want[i])
			}
		}
	}
}

func TestNestedValuesMatchTheReference(t *testing.T) {
	for seed := range uint64(150) {
		r := rand.New(rand.NewPCG(seed, 5))
		typ, values := randomNested(r, 2), make([]string, 100)
		for i := range values {
			values[i] = randomText(r, typ)
			if at := r.IntN(len(values[i])); r.IntN(10) == 0 {
				values[i] = values[i][:at] + pick(r, "", ",", `"`, "]", "}", "0", ".", "\\", "\x01", "\xff") + values[i][at+r.IntN(2):]
			}
		}
		checkNested(t, typ, values)
	}
}

func FuzzNestedDecoder(f *testing.F) {
	for seed := range uint64(40) {
		r := rand.New(rand.NewPCG(seed, 5))
		f.Add(seed, randomText(r, randomNested(r, 2)))
	}
	f.Fuzz(func(t *testing.T, seed uint64, value string) {
		if !strings.Contains(value, "\n") {
			// The first record teaches the walker the edges that the others take.
			checkNested(t, randomNested(rand.New(rand.NewPCG(seed, 5)), 2), []string{value, value, value})
		}
	})
}

var eventType = vec.RowOf(vec.Schema{
	{Name: "at", Type: vec.ArrayOf(vec.TimestampTZ.Type())}, {Name: "raw", Type: vec.JSON.Type()},
	{Name: "sums", Type: vec.MapOf(vec.String.Type(), vec.Double.Type())},
})

func TestOptionsReachNestedValues(t *testing.T) {
	for _, c := range []struct {
		options     option.Values
		input, want string
	}{
		{option.Values{instantsKey: "micro"}, `{"v":{"at":[1000]}}`, `{"at":["1970-01-01T00:00:00.001Z"],"raw":null,"sums":null}`},
		{nil, `{"v":{"at":[null,1000]}}`, `!column 'v.at[2]': "1000" is not a valid TIMESTAMPTZ`},
		{nil, `{"v":{"sums":{"it's":true}}}`, `!column 'v.sums['it''s']'`},
		{option.Values{"json.decimal-mark": ","}, `{"v":{"sums":{"a":"1,5","b":2.5e0}}}`, `{"at":null,"raw":null,"sums":{"a":1.5,"b":2.5}}`},
		{option.Values{"json.mapping.v": "$"}, `{"raw":"x"}`, `{"at":null,"raw":"x","sums":null}`},
		{option.Values{"json.mapping.v": "$.e[0]"}, `{"e":[{"raw":1},{"raw":2}]}`, `{"at":null,"raw":1,"sums":null}`},
		{option.Values{"json.mapping.v": "$.e[-1]"}, `{"e":[{"raw":1},{"raw":2}]}`, `{"at":null,"raw":2,"sums":null}`},
	} {
		stream := streamWith(eventType)
		stream.Options = c.options
		formattest.Source{Format: Format, Stream: stream}.Expect(t, c.input, c.want)
	}
}

func TestNestedValuesAreWrittenAsColumnsAre(t *testing.T) {
	for _, c := range []struct {
		options option.Values
		want    string
	}{
		{nil, `{"v":{"at":["1970-01-01T00:00:01Z",null],"raw":"[1, 2]","sums":{"a\"":"NaN"}}}`},
		{
			option.Values{instantsKey: "milli", "json.jsonb.handling.mode": "dynamic", "json.template": `[{{v}}, "<{{v}}>"]`},
			`[{"at":[1000,null],"raw":[1,2],"sums":{"a\"":"NaN"}},"<{\"at\":[1000,null],\"raw\":[1,2],\"sums\":{\"a\\\"\":\"NaN\"}}>"]`,
		},
	} {
		stream := streamWith(eventType)
		stream.Options = c.options
		got, err := formattest.Write(t, Format, connector.EncodeConfig{Stream: stream},
			[]string{`{"at":["1970-01-01 00:00:01",null],"raw":[1, 2],"sums":{"a\"":"NaN"}}`})
		if err != nil || got != c.want+"\n" {
			t.Errorf("got %s, %v; want %s", got, err, c.want)
		}
	}
}

func BenchmarkNested(b *testing.B) {
	r := rand.New(rand.NewPCG(1, 2))
	line := vec.RowOf(vec.Schema{{Name: "sku", Type: vec.String.Type()}, {Name: "qty", Type: vec.Int.Type()}})
	oneLine := func() string { return fmt.Sprintf(`{"sku":"%x","qty":%d}`, r.Uint64()>>r.IntN(50), r.IntN(200)) }
	for _, c := range []struct {
		typ   vec.Type
		value func() string
	}{
		{line, oneLine},
		{vec.ArrayOf(line), func() string { return "[" + strings.Repeat(oneLine()+",", r.IntN(5)) + oneLine() + "]" }},
		{vec.MapOf(vec.String.Type(), vec.Int.Type()), func() string {
			return fmt.Sprintf(`{"%x":1,"%x":20,"%x":300}`, r.Uint32(), r.Uint32(), r.Uint32())
		}},
	} {
		var input strings.Builder
		for range vec.MaxRows {
			fmt.Fprintf(&input, "{\"v\":%s}\n", c.value())
		}
		b.Run(c.typ.Kind.String(), func(b *testing.B) { formattest.Bench(b, Format, streamWith(c.typ), input.String()) })
	}
}
