package encode

import (
	"math/rand/v2"
	"slices"
	"strconv"
	"strings"
	"testing"

	"github.com/eventflux-go/eventflux/connector"
	"github.com/eventflux-go/eventflux/vec"
	"github.com/eventflux-go/eventflux/vec/text"
)

var testKinds = []vec.Kind{vec.BigInt, vec.String, vec.Boolean, vec.Double, vec.Timestamp}

func randomBatch(r *rand.Rand) *vec.Batch {
	b, changing := &vec.Batch{Rows: r.IntN(600)}, r.IntN(2) == 0
	for _, kind := range testKinds {
		v, magnitude, gaps := vec.New(kind.Type(), b.Rows), r.IntN(64), r.IntN(2) == 0
		for row := range int32(b.Rows) {
			switch n := r.Int64()>>magnitude - 5; {
			case gaps && r.IntN(3) == 0:
				v.SetNull(row)
			case kind == vec.String:
				v.Strings[row] = strings.Repeat("x", r.IntN(1+5*magnitude)) + "\n"[:r.IntN(2)]
			case kind == vec.Boolean:
				v.Bools[row] = n%2 == 0
			case kind == vec.Double:
				v.Floats[row] = float64(n) / 7
			default:
				v.Ints[row] = n
			}
		}
		b.Cols = append(b.Cols, v)
	}
	for row := 0; row < b.Rows; {
		changes := [][]vec.Change{{vec.Insert}, {vec.Delete}, {vec.UpdateBefore, vec.UpdateAfter}}[r.IntN(3)]
		selected := r.IntN(5) > 0 && row+len(changes) <= b.Rows
		for _, change := range changes {
			if selected {
				b.Sel = append(b.Sel, int32(row))
			}
			if row++; changing {
				b.Changes = append(b.Changes, change)
			}
		}
	}
	return b
}

func randomForm(r *rand.Rand, update bool) Form {
	literal := func() string { return strings.Repeat(strconv.Itoa(r.IntN(10)), r.IntN(1<<r.IntN(9))) }
	f := Form{End: literal()}
	for range r.IntN(1 << r.IntN(7)) {
		c := Cell{Column: r.IntN(len(testKinds)), Before: literal(), After: literal(), Null: literal()}
		if c.Type, c.Replaced = testKinds[c.Column].Type(), update && r.IntN(2) == 0; r.IntN(3) == 0 {
			c.Escape = strconv.AppendQuote
		}
		f.Cells = append(f.Cells, c)
	}
	return f
}

// reference writes a row at a time.
func reference(e *Encoding, b *vec.Batch) (data []byte, ends []int) {
	for i, row := range b.Sel {
		f := e.Form
		if len(b.Changes) > 0 && b.Changes[row] != vec.Insert {
			var written bool
			if f, written = e.Changes[b.Changes[row]]; !written {
				continue
			}
		}
		for _, c := range f.Cells {
			v, row := b.Cols[c.Column], b.Sel[i-vec.Bit(c.Replaced)]
			if v.IsNull(row) {
				data = append(data, c.Null...)
				continue
			}
			value := text.NewPrinter(c.Type, text.ISO).Append(nil, v, row)
			if c.Escape != nil {
				value = c.Escape(nil, string(value))
			}
			data = append(data, c.Before+string(value)+c.After...)
		}
		data = append(data, f.End...)
		ends = append(ends, len(data))
	}
	return data, ends
}

func TestAgainstReference(t *testing.T) {
	for seed := range uint64(60) {
		r := rand.New(rand.NewPCG(seed, 0))
		e := &Encoding{
			Form:    randomForm(r, false),
			Changes: map[vec.Change]Form{vec.Delete: randomForm(r, false), vec.UpdateAfter: randomForm(r, true)},
		}
		encoder, records := e.NewEncoder(nil), new(connector.Records)
		for range 3 {
			records.Batch = randomBatch(r)
			encoder.Encode(records)
			if data, ends := reference(e, records.Batch); !slices.Equal(records.Data, data) || !slices.Equal(records.Ends, ends) {
				t.Fatalf("seed %d: got %.300q, want %.300q", seed, records.Data, data)
			}
		}
	}
}
