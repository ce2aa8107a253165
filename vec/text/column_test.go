package text_test

import (
	"math/rand/v2"
	"strconv"
	"testing"
	"time"

	"github.com/eventflux-go/eventflux/vec"
	"github.com/eventflux-go/eventflux/vec/text"
)

// The fastest loops need rows that resemble the one before. A leading space sends a text down the slowest path.
func TestColumnsReadAsSingleValuesDo(t *testing.T) {
	r := rand.New(rand.NewPCG(5, 6))
	in := make([]string, 4000)
	for i := range in {
		s := strconv.AppendInt(nil, int64(r.Uint64())>>r.IntN(64), 10)
		if i >= len(in)/2 {
			at := time.Unix(int64(i/200*60+r.IntN(60)), r.Int64N(1e9)).UTC()
			s = []byte(at.Format("2006-01-02 15:04:05.000000000")[:19+r.IntN(10)] + "Z"[:r.IntN(2)])
		}
		if r.IntN(8) == 0 {
			s[r.IntN(len(s))] = "069:/-.Z \xb1"[r.IntN(10)]
		}
		in[i] = string(s)
	}
	millis := vec.Type{Kind: vec.Timestamp, Precision: 3}
	for _, typ := range []vec.Type{vec.Int.Type(), vec.BigInt.Type(), vec.TimestampTZ.Type(), millis} {
		for _, unit := range []time.Duration{0, time.Second, time.Microsecond, time.Nanosecond} {
			o, out, failed := text.Options{Unit: unit}, vec.New(typ, len(in)), map[int32]bool{}
			text.NewParser(typ, o).Parse(out, in, vec.All(len(in)), new(vec.Arena), func(row int32, _ error) { failed[row] = true })
			for row, s := range in {
				if want, err := parse(typ, o, " "+s); failed[int32(row)] != (err != nil) || err == nil && out.Ints[row] != want.Ints[0] {
					t.Fatalf("%v in %v, %q: got %d, want %d, %v", typ, unit, s, out.Ints[row], want.Ints[0], err)
				}
			}
		}
	}
}
