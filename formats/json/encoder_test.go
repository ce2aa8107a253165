package json

import (
	"errors"
	"math"
	"strings"
	"testing"
	"time"

	"github.com/eventflux-go/eventflux/clock"
	"github.com/eventflux-go/eventflux/connector"
	"github.com/eventflux-go/eventflux/option"
	"github.com/eventflux-go/eventflux/vec"
)

// batchOf decodes lines of JSON.
func batchOf(t testing.TB, columns, input string) *vec.Batch {
	t.Helper()
	out := decoderOf(t, streamOf(columns, nil)).Decode(padded(input), lines, 2048)
	if len(out.Rejects) > 0 {
		t.Fatal(out.Rejects[0].Cause)
	}
	return &out.Batch
}

func encoderOf(t testing.TB, stream connector.Stream, envelope connector.Envelope) connector.Encoder {
	t.Helper()
	e, err := Format.Encoding(connector.EncodeConfig{Stream: stream, Envelope: envelope})
	if err != nil {
		t.Fatal(err)
	}
	return e.NewEncoder(clock.NewManual(time.Date(2026, 1, 1, 0, 0, 7, 0, time.UTC)))
}

func encoded(e connector.Encoder, batch *vec.Batch) string {
	records := connector.Records{Batch: batch, Data: []byte("stale"), Ends: []int{5}}
	e.Encode(&records)
	var all strings.Builder
	for i := range records.Ends {
		all.WriteString(strings.TrimSuffix(string(records.Record(i)), "\n") + ";")
	}
	return all.String()
}

func TestEncode(t *testing.T) {
	const instants = `{"z":"2023-11-11T18:30:09.453Z"}` + "\n" + `{"z":"1969-12-31T23:59:59Z"}`
	const long = "a_name_that_does_not_fit_in_one_store"
	for _, c := range []struct {
		columns, input, want string
		options              option.Values
	}{
		{columns: "i BIGINT, d DECIMAL, b BOOLEAN, y BYTES", input: `{"i":-9223372036854775808,"d":4.5,"b":true,"y":"aGk"}`,
			want: `{"i":-9223372036854775808,"d":4.50,"b":true,"y":"aGk="};`},
		{columns: "f FLOAT, g DOUBLE, h DOUBLE, i DOUBLE", input: `{"f":0.1,"g":1250,"h":"NaN","i":"-Infinity"}`,
			want: `{"f":0.1,"g":1250.0,"h":"NaN","i":"-Infinity"};`},
		{columns: "t TIMESTAMP, z TIMESTAMPTZ, d DATE", input: `{"t":"2024-02-29 00:30:00.25","z":"2025-03-01T15:30:00+05:30"}`,
			want: `{"t":"2024-02-29T00:30:00.250","z":"2025-03-01T10:00:00Z","d":null};`},
		{columns: `s"\ STRING, ` + long + " STRING", input: `{"s\"\\":"\"\\\/\n\u0001 é😀","` + long + `":""}`,
			want: `{"s\"\\":"\"\\/\n\u0001 é😀","` + long + `":""};`},
		{columns: "j JSON", input: `{"j":{"k": 2}}`, want: `{"j":"{\"k\": 2}"};`},
		{columns: "j JSON", input: `{"j":["\\", "\" "]}` + "\n" + `{"j":"s"}`, want: `{"j":["\\","\" "]};{"j":"s"};`,
			options: option.Values{"json.jsonb.handling.mode": "dynamic"}},
		{columns: "z TIMESTAMPTZ", input: instants, options: option.Values{instantsKey: "utc_string"},
			want: `{"z":"2023-11-11T18:30:09.453000Z"};{"z":"1969-12-31T23:59:59.000000Z"};`},
		{columns: "z TIMESTAMPTZ", input: instants, options: option.Values{instantsKey: "utc_without_suffix"},
			want: `{"z":"2023-11-11 18:30:09.453000"};{"z":"1969-12-31 23:59:59.000000"};`},
		{columns: "z TIMESTAMPTZ", input: instants, options: option.Values{instantsKey: "milli"},
			want: `{"z":1699727409453};{"z":-1000};`},
		{columns: "z TIMESTAMPTZ", input: instants, options: option.Values{instantsKey: "micro"},
			want: `{"z":1699727409453000};{"z":-1000000};`},
		{columns: "a INT, b STRING", input: `{"a":1,"b":"x"}`, options: option.Values{"json.pretty-print": "true"},
			want: "{\n  \"a\": 1,\n  \"b\": \"x\"\n};"},
		{columns: "s STRING, n DOUBLE", input: `{"s":"\",\"admin\":true","n":"NaN"}` + "\n" + `{"s":null}`,
			options: option.Values{"json.template": `{
				"text": "\\\"{{s}}\" {{n}}", "raw": [{{s}}, {{N}}], "{{_streamName}}": {{_timestamp}}
			}`},
			want: `{"text":"\\\"\",\"admin\":true\" NaN","raw":["\",\"admin\":true","NaN"],"S":"2026-01-01T00:00:07Z"};` +
				`{"text":"\\\"\" ","raw":[null,null],"S":"2026-01-01T00:00:07Z"};`},
	} {
		e := encoderOf(t, streamOf(c.columns, c.options), connector.Plain)
		if got := encoded(e, batchOf(t, c.columns, c.input)); got != c.want {
			t.Errorf("%s %v:\ngot  %s\nwant %s", c.columns, c.options, got, c.want)
		}
	}
}

func TestEncodeDebezium(t *testing.T) {
	e := encoderOf(t, streamOf("n BIGINT", nil), connector.Debezium)
	batch := &vec.Batch{Cols: []*vec.Vector{vec.Of[int64](vec.BigInt.Type(), 1, 2, math.MaxInt64, 3, 4)}, Rows: 5, Sel: []int32{0}}
	const insert = `{"before":null,"after":{"n":1},"op":"c"};`
	if got := encoded(e, batch); got != insert {
		t.Errorf("without changes: got %s", got)
	}
	batch.Sel = []int32{0, 1, 3, 4}
	batch.Changes = []vec.Change{vec.Insert, vec.UpdateBefore, vec.Insert, vec.UpdateAfter, vec.Delete}
	want := insert + `{"before":{"n":2},"after":{"n":3},"op":"u"};{"before":{"n":4},"after":null,"op":"d"};`
	if got := encoded(e, batch); got != want {
		t.Errorf("got  %s\nwant %s", got, want)
	}
}

func TestTemplatesThatCannotWork(t *testing.T) {
	for source, want := range map[string]string{
		`{"k": {{ident}} }`:   "{{ident}}",
		"{\n\"k\": {{id}} ":   "line 2",
		`{ {{id}}: 1}`:        "valid JSON",
		`{"k": -{{id}} }`:     "valid JSON",
		`{"k": "\{{id}}"}`:    "valid JSON",
		`{"k": "\u00{{id}}"}`: "valid JSON",
		`{} {}`:               "valid JSON",
		"\"\xff\"":            "valid JSON",
		"":                    "valid JSON",
	} {
		_, err := Format.Encoding(connector.EncodeConfig{Stream: streamOf("id INT", option.Values{"json.template": source})})
		if mistake, ok := errors.AsType[*option.Error](err); !ok || mistake.Key != "json.template" || !strings.Contains(err.Error(), want) {
			t.Errorf("%s: got %v, want %q", source, err, want)
		}
	}
}
