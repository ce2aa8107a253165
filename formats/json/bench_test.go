package json

import (
	"fmt"
	"math"
	"math/rand/v2"
	"strings"
	"testing"
	"time"

	"github.com/eventflux-go/eventflux/connector"
	"github.com/eventflux-go/eventflux/option"
)

// shape is a kind of input. Its members give the members of one record.
type shape struct {
	name, columns string
	options       option.Values
	members       func(r *rand.Rand, i int) []string
}

const orderColumns = "id BIGINT, customer BIGINT, cents BIGINT, channel STRING, url STRING, at TIMESTAMP, note STRING"

func order(r *rand.Rand, i int) []string {
	at := time.UnixMilli(1772400000000 + int64(i+r.IntN(8))).UTC()
	return []string{
		fmt.Sprintf(`"id":%d`, 100000+i), fmt.Sprintf(`"customer":%d`, r.IntN(50000)),
		fmt.Sprintf(`"cents":%d`, int(math.Pow(10, 2+6*r.Float64()))),
		fmt.Sprintf(`"channel":%q`, pick(r, "web", "partner-1042", "mobile")),
		fmt.Sprintf(`"url":"https://shop.example/%x/item/%s"`, r.Uint32(), strings.Repeat("p", 20+r.IntN(25))),
		at.Format(`"at":"2006-01-02 15:04:05.000"`), fmt.Sprintf(`"note":%q`, strings.Repeat("n", 55+r.IntN(26))),
	}
}

// orders is the shape of orders that have been edited.
func orders(name string, edit func(r *rand.Rand, members []string) []string) shape {
	return shape{name, orderColumns, nil, func(r *rand.Rand, i int) []string { return edit(r, order(r, i)) }}
}

// wide is the shape of records with n columns of one type. Those with an empty value are left out.
func wide(name string, n int, kind string, value func(r *rand.Rand) string) shape {
	columns := make([]string, n)
	for i := range columns {
		columns[i] = fmt.Sprintf("field_%d %s", i, kind)
	}
	return shape{name, strings.Join(columns, ", "), nil, func(r *rand.Rand, _ int) (members []string) {
		for i := range n {
			if v := value(r); v != "" {
				members = append(members, fmt.Sprintf(`"field_%d":%s`, i, v))
			}
		}
		return members
	}}
}

var shapes = []shape{
	{"tidy", orderColumns, nil, order},
	orders("mixed", func(r *rand.Rand, m []string) []string {
		switch r.IntN(4) {
		case 0:
			return []string{strings.ReplaceAll(strings.Join(m, ", "), `":`, `": `)}
		case 1:
			return []string{strings.ReplaceAll(strings.Join(m, ","), "/", `\/`)}
		case 2:
			return append(m[1:], m[0])
		}
		return append(m, `"meta":{"tags":["caf\u00e9",null],"score":2.5e3,"v":1}`)
	}),
	orders("shuffled", func(r *rand.Rand, m []string) []string {
		r.Shuffle(len(m), func(i, j int) { m[i], m[j] = m[j], m[i] })
		return m
	}),
	orders("new-keys", func(r *rand.Rand, m []string) []string { return append(m, fmt.Sprintf(`"k%d":1`, r.Uint32())) }),
	orders("unknown-nested", func(r *rand.Rand, m []string) []string {
		return append(m, fmt.Sprintf(`"device":{"os":%q,"screen":{"w":%d,"h":%d},"geo":[%.4f,%.4f],"tags":[%s"a"],"bot":%t}`,
			pick(r, "ios", "android"), r.IntN(2000), r.IntN(2000), r.NormFloat64()*50, r.NormFloat64()*50,
			strings.Repeat(`"tag",`, r.IntN(4)), r.IntN(2) == 0))
	}),
	orders("one-percent-bad", func(r *rand.Rand, m []string) []string {
		if r.IntN(100) == 0 {
			m[2] = pick(r, `"cents":"many"`, `"cents":"open`)
		}
		return m
	}),
	{"mapped", orderColumns, option.Values{
		"json.mapping.id": "$.order.id", "json.mapping.customer": "$.order.customer", "json.mapping.cents": "$.order.lines[0].cents",
		"json.mapping.channel": "$.via.channel", "json.mapping.url": "$.via.url", "json.mapping.at": "$.at", "json.mapping.note": "$.note",
	}, func(r *rand.Rand, i int) []string {
		m := order(r, i)
		return []string{`"order":{` + m[0], m[1], `"lines":[{` + m[2] + "}]}", `"via":{` + m[3], m[4] + "}", m[5], m[6]}
	}},
	wide("1-int", 1, "INT", func(r *rand.Rand) string { return fmt.Sprint(r.IntN(1e6)) }),
	wide("100-ints", 100, "INT", func(r *rand.Rand) string { return fmt.Sprint(r.IntN(1e6)) }),
	wide("100-optional", 100, "INT", func(r *rand.Rand) string { return pick(r, "", "null", "12", "345") }),
	wide("10-prices", 10, "DOUBLE", func(r *rand.Rand) string { return fmt.Sprint(float64(r.IntN(2e5)-1e5) / 100) }),
	wide("10-doubles", 10, "DOUBLE", func(r *rand.Rand) string { return fmt.Sprint(r.NormFloat64() * 100) }),
	wide("10-booleans", 10, "BOOLEAN", func(r *rand.Rand) string { return pick(r, "true", "false") }),
	wide("long-text", 1, "STRING", func(r *rand.Rand) string { return `"` + strings.Repeat("some words", 50+r.IntN(100)) + `"` }),
	wide("world-text", 1, "STRING", func(r *rand.Rand) string {
		var words strings.Builder
		for words.Len() < 1000 {
			words.WriteString(pick(r, "crème ", "花子です", "привет ", "and so ", "😀"))
		}
		return `"` + words.String() + `"`
	}),
}

// chunk returns about size bytes of records, each followed by the separator.
func (s shape) chunk(r *rand.Rand, size int, separator string) string {
	var records strings.Builder
	for i := 0; records.Len() < size; i++ {
		records.WriteString("{" + strings.Join(s.members(r, i), ",") + "}" + separator)
	}
	return records.String()
}

func benchmarkDecode(b *testing.B, s shape, l layout, size int) {
	var chunks [][]byte // enough of them that no branch predictor can learn them by heart
	for r := rand.New(rand.NewPCG(1, 2)); len(chunks) < 32; {
		chunks = append(chunks, padded(strings.TrimSuffix(s.chunk(r, size, map[layout]string{lines: "\n", array: "\n,"}[l]), "\n,")))
	}
	d, rows := decoderOf(b, streamOf(s.columns, s.options)), 0
	b.SetBytes(int64(len(chunks[0])))
	for i := 0; b.Loop(); i++ {
		for data := chunks[i%len(chunks)]; len(data) > 0; {
			out := d.Decode(data, l, 2048)
			data, rows = data[out.Consumed:], rows+out.Rows
		}
	}
	b.ReportMetric(float64(b.Elapsed())/float64(rows), "ns/row")
}

func BenchmarkDecode(b *testing.B) {
	for _, s := range shapes {
		b.Run(s.name, func(b *testing.B) { benchmarkDecode(b, s, lines, 256<<10) })
	}
	b.Run("array", func(b *testing.B) { benchmarkDecode(b, shapes[0], array, 256<<10) })
	b.Run("lone-row", func(b *testing.B) { benchmarkDecode(b, shapes[0], lines, 1) })
}

func benchmarkEncode(b *testing.B, s shape, sink connector.Stream) {
	records := connector.Records{Batch: batchOf(b, s.columns, s.chunk(rand.New(rand.NewPCG(1, 2)), 256<<10, "\n"))}
	for e := encoderOf(b, sink, connector.Plain); b.Loop(); {
		e.Encode(&records)
	}
	b.ReportMetric(float64(b.Elapsed())/float64(b.N*len(records.Ends)), "ns/row")
}

func BenchmarkEncode(b *testing.B) {
	const five = "id BIGINT, customer BIGINT, cents BIGINT, at TIMESTAMP, note STRING"
	b.Run("5-columns", func(b *testing.B) { benchmarkEncode(b, shape{columns: five, members: order}, streamOf(five, nil)) })
	b.Run("template", func(b *testing.B) {
		benchmarkEncode(b, shape{columns: five, members: order}, streamOf(five, option.Values{
			"json.template": `{"order": {"id": "{{id}}", "by": {{customer}}, "cents": {{cents}}}, "at": {{at}}, "text": "Note: {{note}}"}`,
		}))
	})
	for _, s := range shapes {
		if s.columns != orderColumns {
			b.Run(s.name, func(b *testing.B) { benchmarkEncode(b, s, streamOf(s.columns, nil)) })
		}
	}
}
