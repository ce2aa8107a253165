package formattest

import (
	"fmt"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/eventflux-go/eventflux/clock"
	"github.com/eventflux-go/eventflux/connector"
	"github.com/eventflux-go/eventflux/vec"
)

// Bids are the columns of [BidRows].
const Bids = "auction BIGINT, bidder BIGINT, price BIGINT, channel STRING, url STRING, ts TIMESTAMP, extra STRING"

// BidRows returns the texts of varied rows, about 180 bytes each.
func BidRows() (rows [][]string) {
	r := rand.New(rand.NewPCG(1, 2))
	for i := range vec.MaxRows {
		rows = append(rows, []string{
			fmt.Sprint(r.IntN(1e5)), fmt.Sprint(r.IntN(1e5)), fmt.Sprint(r.IntN(1e8) >> r.IntN(20)),
			[]string{"Apple", "channel-8028", "Google"}[r.IntN(3)],
			"https://www.shop.example/eec2c/0e79/773a1/item.htm?query=1" + "&channel_id=63573732"[:20*r.IntN(2)],
			time.UnixMilli(1772408400000 + int64(i)).UTC().Format("2006-01-02 15:04:05.000"),
			strings.Repeat("320fe167", 9)[:50+r.IntN(20)],
		})
	}
	return rows
}

// Bench times the framing and decoding of an input, and then the encoding of its first rows, for each row.
func Bench(b *testing.B, format *connector.Format, stream connector.Stream, input string) {
	decoding, err := format.Decoding(connector.DecodeConfig{Stream: stream, MaxDepth: 16})
	if err != nil {
		b.Fatal(err)
	}
	layout, preamble, err := decoding.Sniff([]byte(input), true)
	if err != nil {
		b.Fatal(err)
	}
	data := slices.Grow([]byte(input[preamble:]), connector.Padding)
	decoder := decoding.NewDecoder(slices.Repeat([]connector.Need{connector.NeedNow}, len(stream.Schema)))
	b.Run("decode", func(b *testing.B) {
		for rows := 0; rows < b.N; {
			for rest := data[:layout.NewFramer().Frame(data)]; len(rest) > 0; {
				out := decoder.Decode(rest, layout, 2048)
				if rows, rest = rows+out.Rows, rest[out.Consumed:]; len(out.Rejects) > 0 {
					b.Fatal(out.Rejects[0].Cause)
				}
			}
		}
	})
	b.Run("encode", func(b *testing.B) {
		encoding, err := format.Encoding(connector.EncodeConfig{Stream: connector.Stream{Schema: stream.Schema}})
		if err != nil {
			b.Fatal(err)
		}
		encoder := encoding.NewEncoder(clock.Wall{})
		records := connector.Records{Batch: &decoder.Decode(data, layout, vec.MaxRows).Batch}
		for rows := 0; rows < b.N; rows += len(records.Ends) {
			encoder.Encode(&records)
		}
	})
}
