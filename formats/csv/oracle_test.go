package csv

import (
	stdcsv "encoding/csv"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"

	"github.com/eventflux-go/eventflux/connector"
	"github.com/eventflux-go/eventflux/formats/internal/formattest"
)

const threeTexts = "a STRING, b STRING, c STRING"

// checkInput compares the decoder with the scanner alone, at several cuts, and with encoding/csv.
func checkInput(t *testing.T, input string) {
	if strings.HasPrefix(input, "\xef") || strings.HasPrefix(input, "\xfe") || strings.HasPrefix(input, "\xff") {
		return
	}
	s := sourceOf(threeTexts, "csv.header", "false", "csv.guard-formulas", "false")
	whole, err := s.Read(t, strings.NewReader(input))
	if err != nil {
		t.Fatal(err)
	}
	var records []string
	l := &layout{delimiter: ',', quote: '"', fewest: 3, most: 3}
	for rest := []byte(input); len(rest) > 0; {
		end := new(scanner).whole(l, rest)
		if !l.isFiller(string(rest[:end])) {
			records = append(records, string(rest[:end]))
		}
		rest = rest[min(end+1, len(rest)):]
	}
	if !slices.EqualFunc(whole, records, func(o formattest.Outcome, raw string) bool { return o.Raw == raw }) {
		t.Fatalf("%q: got %q, want the records %q", input, whole, records)
	}
	for _, s.Piece = range []int{1 + len(input)/200, 61, 9000} {
		s.Limit = s.Piece % 5
		if cut, err := s.Read(t, strings.NewReader(input)); err != nil || formattest.Rows(cut) != formattest.Rows(whole) {
			t.Fatalf("%q in pieces of %d: got %q, %v; want %q", input, s.Piece, cut, err, whole)
		}
	}
	for _, o := range whole {
		if strings.Contains(o.Raw, ` "`) || strings.Contains(o.Raw, `" `) || strings.Contains(o.Raw, "\r") || strings.Contains(o.Raw, formattest.Null) {
			continue // encoding/csv is stricter about spaces, and rewrites line ends
		}
		want, err := stdcsv.NewReader(strings.NewReader(o.Raw)).Read()
		valid := err == nil && len(want) == 3 && strings.ToValidUTF8(o.Raw, "") == o.Raw
		if valid != (o.Cause == nil) || valid && strings.ReplaceAll(o.Row, formattest.Null, "") != strings.Join(want, "|") {
			t.Fatalf("%q: got %q, %v; want %q, %v", o.Raw, o.Row, o.Cause, want, err)
		}
	}
}

func FuzzDecode(f *testing.F) {
	f.Add("a,\"b\"\"\",c\r\n\"d\ne\",,\"\"\nx,\"y\n")
	f.Add(strings.Repeat("some,\"longer, quoted\",é\n", 9))
	f.Fuzz(checkInput)
}

func randomText(r *rand.Rand, pieces ...string) string {
	var b strings.Builder
	for range r.IntN(4) {
		b.WriteString(pieces[r.IntN(len(pieces))])
	}
	return b.String()
}

func TestRandomInputs(t *testing.T) {
	r := rand.New(rand.NewPCG(1, 2))
	for i := range 300 {
		var b strings.Builder
		for field := range 3 * (1 + r.IntN(20) + 1500*(i%20/19)) {
			if s := randomText(r, "a", "some longer text", "é", "\\"); r.IntN(1+i%3*20) > 0 {
				b.WriteString(s)
			} else {
				b.WriteString(`"` + s + randomText(r, ",", `""`, "b", "\n"[:i%2]) + `"`)
			}
			if r.IntN(40) == 0 {
				b.WriteString(randomText(r, `"`, `,"`, ",", " ", "\r", "\n", "\xff"))
			}
			b.WriteString([]string{",", ",", "\r\n"[i%4/3^1:]}[field%3])
		}
		checkInput(t, b.String())
	}
}

func TestWhatIsWrittenReadsBack(t *testing.T) {
	r := rand.New(rand.NewPCG(3, 4))
	for i := range 500 {
		pieces := []string{"a", "rather long text", ",", ";", "'", "=", "-", "(", " ", `"`, "\t", "\n", "\r", "é"}[:9+i%2*5]
		var rows [][]string
		var want []string
		for range 5 {
			row := []string{randomText(r, pieces...), formattest.Null, randomText(r, pieces...)}
			rows, want = append(rows, row), append(want, strings.Join(row, "|"))
		}
		s := sourceOf(threeTexts, "csv.delimiter", []string{",", ";", "\t", " "}[r.IntN(4)], "csv.quote", []string{`"`, "'"}[i%3/2])
		file, err := formattest.Write(t, Format, connector.EncodeConfig{Stream: s.Stream}, rows...)
		if err != nil {
			t.Fatal(err)
		}
		s.Expect(t, file, strings.Join(want, "; "))
	}
}

func TestAssemblyAgreesWithItsTwin(t *testing.T) {
	r := rand.New(rand.NewPCG(5, 6))
	for range 200 {
		data := make([]byte, 8*blockSize)
		for i := range data {
			data[i] = []byte{byte(r.Uint32()), ',', '\n', 'a'}[r.IntN(4)]
		}
		var got, want [8]block
		classify(got[:], data, ',', '\'')
		classifyWords(want[:], data, ',', '\'')
		var marks, ends, wantMarks, wantEnds [9 * blockSize]int32
		m, e := extract(got[:], 5, marks[:], 7, ends[:])
		wantM, wantE := extractBits(want[:], 5, wantMarks[:], 7, wantEnds[:])
		if got != want || !slices.Equal(marks[:m], wantMarks[:wantM]) || !slices.Equal(ends[:e], wantEnds[:wantE]) {
			t.Fatalf("%q: got %x, want %x", data, got, want)
		}
	}
}
