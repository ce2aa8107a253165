package csv

import (
	"strings"
	"testing"

	"github.com/eventflux-go/eventflux/formats/internal/formattest"
)

func BenchmarkBids(b *testing.B) {
	stream := formattest.Stream(formattest.Bids)
	for name, around := range map[string][3]string{
		"plain":    {"", ",", "\n"},
		"quoted":   {`"`, `","`, "\"\r\n"},
		"accented": {"", ",", "é\n"},
		"escaped":  {`"`, `","`, "\"\"\"\n"},
		"spanning": {`"`, `","`, "\nmore\"\n"},
	} {
		var file strings.Builder
		file.WriteString(strings.Join(stream.Schema.Names(), ",") + "\n")
		for _, row := range formattest.BidRows() {
			file.WriteString(around[0] + strings.Join(row, around[1]) + around[2])
		}
		b.Run(name, func(b *testing.B) { formattest.Bench(b, Format, stream, file.String()) })
	}
}
