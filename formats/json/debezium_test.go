package json

import (
	"cmp"
	"fmt"
	"slices"
	"strings"
	"testing"

	"github.com/eventflux-go/eventflux/connector"
	"github.com/eventflux-go/eventflux/formats/internal/formattest"
)

func changeSource(columns string, options ...string) formattest.Source {
	return formattest.Source{
		Format: Format, Stream: formattest.Stream(columns, options...), Envelope: connector.Debezium, Key: []string{"id"},
	}
}

func wrapped(fields, payload string) string {
	return `{"schema":{"type":"struct","fields":[{"field":"after","type":"struct","fields":[` + fields +
		`]}]},"payload":` + payload + "}"
}

func TestDebeziumOperations(t *testing.T) {
	const create = `{"before":null,"after":{"id":1,"n":2},"op":"c"}`
	for _, c := range []struct{ input, want string }{
		{create + "\nnull\n null \n" + `{"op":"r","after":{"ID":2,"n":3,"x":[]},"source":{"db":"a"}}`, "1|2; 2|3"},
		{`{"before":{"id":1,"n":"old"},"after":{"id":1,"n":5},"op":"u"}`, "1|5"},
		{`{"before":{"id":1,"n":4},"after":null,"op":"d"}`, "delete 1|4"},
		{`{"before":{"id":1},"op":"d"}` + "\n" + `{"before":{"id":2,"n":"x"},"op":"d"}`, "delete 1|NULL; delete 2|NULL"},
		{`{"before":{"n":1},"after":{"id":1,"n":1},"op":"d"}`, "!column 'id'"},
		{`{"before":{"id":1,"n":1},"after":null,"op":"u"}`, "!column 'id'"},
		{`{"after":{"id":1},"op":"c"}`, "!column 'n'"},
		{`{"op":"t"}`, "!truncate"},
		{`{"op":"m"}`, "!message"},
		{`{"op":"x"}`, "!unknown 'op'"},
		{`{"id":1,"n":2}`, "!no 'op'"},
		{`{"schema":{"fields":1},"payload":` + create + "}", "!not a Kafka Connect schema"},
		{`{"payload":` + create + `,"schema":null}` + "\n" + `{"schema":null,"payload":null}`, "1|2"},
		{"[" + create + ",null,\n" + wrapped("", create) + "]", "1|2; 1|2"},
		{strings.Join([]string{
			wrapped("", create), wrapped("", "null"), wrapped("", create+`,"x":{}`), wrapped("", create[:20]), wrapped("", ""),
			create, wrapped("", create),
		}, "\n"), "1|2; 1|2; malformed; malformed; 1|2; 1|2"},
	} {
		changeSource("id INT, n INT!").Expect(t, c.input, c.want)
	}
	changeSource("id INT, n INT", "json.mapping.id", "$.k", "json.mapping.n", "$.a.b").
		Expect(t, `{"after":{"k":1,"a":{"b":7}},"op":"c"}`, "1|7")
	changeSource("id INT", "json.mapping.id", "$..k").Expect(t, "", "!only keys and indexes")
}

func TestDebeziumValues(t *testing.T) {
	const (
		cents    = `"name":"org.apache.kafka.connect.data.Decimal","type":"bytes","parameters":{"scale":"2"}`
		variable = `"name":"io.debezium.data.VariableScaleDecimal"`
		marker   = `"` + connector.UnavailableValue + `"`
	)
	named := func(name string) string { return `"name":"io.debezium.time.` + name + `"` }
	for _, c := range []struct{ kind, schema, value, want, option string }{
		{"DOUBLE", cents, `"B88="`, "19.99", ""},
		{"STRING", cents, `"\/wY="`, "-2.50", ""},
		{"STRING", cents, `"AQAAAAAAAAAAAA=="`, "47223664828696452136.96", ""},
		{"DOUBLE", cents, `"*"`, "!not a decimal in base64", ""},
		{"DECIMAL", `"name":"org.apache.kafka.connect.data.Decimal"`, `"B88="`, "!scale is not known", ""},
		{"DECIMAL", variable, `{"scale":-2,"value":"B88="}`, "199900", ""},
		{"DECIMAL", "", `{"scale":0,"value":"B88="}`, "1999", ""},
		{"DECIMAL", "", `"1234"`, "!json.decimal.handling.mode", ""},
		{"DECIMAL", "", `"1234"`, "1234", "json.decimal.handling.mode string"},
		{"DECIMAL", `"type":"string"`, `"1234"`, "1234", ""},
		{"DECIMAL", "", `1234`, "1234", ""},
		{"DATE", "", `20513`, "2026-03-01", ""},
		{"DATE", "", `"2026-03-01"`, "2026-03-01", ""},
		{"DATE", named("Date"), `-1`, "1969-12-31", "json.timestamptz.handling.mode milli"},
		{"DATE", "", `9223372036854775807`, "!range", ""},
		{"BIGINT", named("Timestamp"), `1500`, "1500", ""},
		{"TIMESTAMP", named("Timestamp"), `1500`, "1970-01-01T00:00:01.500", ""},
		{"TIMESTAMP", named("MicroTimestamp"), `1500`, "1970-01-01T00:00:00.001500", "json.timestamptz.handling.mode milli"},
		{"TIMESTAMPTZ", named("NanoTimestamp"), `-1`, "1969-12-31T23:59:59.999999Z", ""},
		{"TIMESTAMPTZ", named("ZonedTimestamp"), `"2026-03-01T01:00:00+01:00"`, "2026-03-01T00:00:00Z", ""},
		{"TIMESTAMP", "", `1500`, "!json.timestamptz.handling.mode", ""},
		{"TIMESTAMP", "", `1500`, "1970-01-01T00:00:01.500", "json.timestamptz.handling.mode milli"},
		{"TIMESTAMP", named("Time"), `1500`, "!time of day", ""},
		{"TIME", named("MicroTime"), `61000000`, "00:01:01", ""},
		{"TIME", named("Time"), `86400000`, "!range", ""},
		{"JSON", "", `"{\"a\": 1}"`, `{"a": 1}`, ""},
		{"JSON", "", `{"a":1}`, `{"a":1}`, ""},
		{"JSON", "", `"a"`, "!text of a JSON value", ""},
		{"JSON", "", marker, connector.UnavailableValue, ""},
		{"STRING", "", marker, connector.UnavailableValue, ""},
		{"BYTES", "", marker, "X19kZWJleml1bV91bmF2YWlsYWJsZV92YWx1ZQ==", ""},
		{"INT", "", marker, "!not a valid INT", ""},
	} {
		input, want := `{"after":{"id":1,"v":`+c.value+`},"op":"c"}`, c.want
		if c.schema != "" {
			input = wrapped(`{"field":"v",`+c.schema+"}", input)
		}
		if want[0] != '!' {
			input, want = input+"\n"+input, "1|"+want+"; 1|"+want
		}
		changeSource("id INT, v "+c.kind, strings.Fields(c.option)...).Expect(t, input, want)
	}
}

func TestEachChangeIsReadByItsOwnSchema(t *testing.T) {
	var input, want []string
	for i := range 30 {
		scale := i * i % 3
		input = append(input, wrapped(
			fmt.Sprintf(`{"field":"v","name":"%s","parameters":{"scale":"%d"}}`, connectDecimal, scale),
			`{"after":{"id":1,"v":"B88="},"op":"c"}`))
		want = append(want, []string{"1|1999", "1|199.9"}[scale])
	}
	changeSource("id INT, v STRING").Expect(t, strings.Join(input, "\n"), strings.Join(want, "; "))
}

func FuzzDebeziumIgnoresBatching(f *testing.F) {
	line := wrapped(`{"field":"v","name":"`+variableDecimal+`"}`, `{"after":{"id":1,"v":{"scale":1,"value":"AQ=="}},"op":"c"}`)
	f.Add(line + "\n" + line + "\nnull\n" + `{"before":{"id":1,"d":3,"j":"1"},"op":"d"}`)
	f.Fuzz(func(t *testing.T, input string) {
		source := changeSource("id INT, v DECIMAL, d DATE, j JSON")
		whole, _ := source.Read(t, strings.NewReader(input))
		source.Limit = 1
		if single, _ := source.Read(t, strings.NewReader(input)); formattest.Rows(single) != formattest.Rows(whole) {
			t.Errorf("one at a time %s, but together %s", formattest.Rows(single), formattest.Rows(whole))
		}
	})
}

func BenchmarkDebezium(b *testing.B) {
	const (
		row    = `{"auction":%[1]s,"bidder":%[2]s,"price":%[3]s,"channel":%[4]q,"url":%[5]q,"ts":%[6]q,"extra":%[7]q}`
		change = `{"before":null,"after":` + row + `,"source":{"db":"shop","table":"bid","lsn":%[3]s},"op":"c","ts_ms":%[1]s}`
	)
	fields := strings.Repeat(`{"type":"int64","optional":false,"field":"other"},`, 40) + `{"field":"price"}`
	for name, shape := range map[string]string{"plain": row, "bare": change, "wrapped": wrapped(fields, change)} {
		b.Run(name, func(b *testing.B) {
			var data []byte
			for _, v := range formattest.BidRows()[:1000] {
				data = fmt.Appendf(data, shape+"\n", v[0], v[1], v[2], v[3], v[4], v[5], v[6])
			}
			config := connector.DecodeConfig{Stream: formattest.Stream(formattest.Bids), MaxDepth: 16}
			config.Envelope = cmp.Or(map[string]connector.Envelope{"plain": connector.Plain}[name], connector.Debezium)
			decoding, _ := Format.Decoding(config)
			decoder := decoding.NewDecoder(slices.Repeat([]connector.Need{connector.NeedNow}, len(config.Schema)))
			for data = slices.Grow(data, connector.Padding); b.Loop(); {
				if out := decoder.Decode(data, lines, 2048); len(out.Sel) != 1000 {
					b.Fatal(out.Rejects[0].Cause)
				}
			}
			b.ReportMetric(float64(b.Elapsed())/float64(b.N*1000), "ns/row")
		})
	}
}
