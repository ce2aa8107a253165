package text_test

import (
	"math"
	"math/rand/v2"
	"regexp"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/cockroachdb/apd/v3"

	"github.com/eventflux-go/eventflux/vec"
	"github.com/eventflux-go/eventflux/vec/text"
)

var numeral = regexp.MustCompile(`^[+-]?(\d+\.?\d*|\.\d+)([eE][+-]?\d+)?$`)

// checkNumber compares every numeric type with strconv and apd.
func checkNumber(t *testing.T, s string) {
	if s != strings.TrimSpace(s) || strings.ContainsAny(s, "nN") {
		return
	}
	valid := numeral.MatchString(s)
	for _, o := range []text.Options{{}, {Padded: true}} {
		for kind, size := range map[vec.Kind]int{vec.Float: 32, vec.Double: 64} {
			want, wantErr := strconv.ParseFloat(s, size)
			got, err := parse(kind.Type(), o, s)
			if (err == nil) != (valid && wantErr == nil) || err == nil && math.Float64bits(got.Floats[0]) != math.Float64bits(want) {
				t.Fatalf("%v %q: got %v, %v; want %v, %v", kind, s, got.Floats[0], err, want, wantErr)
			}
			shortest := strconv.FormatFloat(want, 'f', -1, size)
			if err == nil && !strings.Contains(printed(got), "e") && strings.TrimSuffix(printed(got), ".0") != shortest {
				t.Fatalf("%v %q: printed %s, want %s", kind, s, printed(got), shortest)
			}
		}
		exact, _, err := apd.NewFromString(s)
		if valid && (err != nil || exact.Exponent > 99 || exact.Exponent < -99) {
			continue
		}
		for _, typ := range []vec.Type{vec.BigInt.Type(), decimal(38, 0), decimal(38, 38), decimal(9, 2), decimal(30, 10)} {
			got, err := parse(typ, o, s)
			if want := rounded(exact, typ, valid); (err == nil) != (want != "") || err == nil && printed(got) != want {
				t.Fatalf("%v %q: got %s, %v; want %q", typ, s, printed(got), err, want)
			}
		}
	}
}

// rounded returns the text of d as a value of typ, or "" if it does not fit.
func rounded(d *apd.Decimal, typ vec.Type, valid bool) string {
	if !valid {
		return ""
	}
	var r apd.Decimal
	context := apd.BaseContext.WithPrecision(10000)
	context.Rounding = apd.RoundHalfUp
	_, _ = context.Quantize(&r, d, -int32(typ.Scale))
	r.Negative = r.Negative && !r.IsZero()
	if _, err := r.Int64(); typ.Kind == vec.BigInt && (err != nil || r.Cmp(d) != 0) ||
		typ.Kind == vec.Decimal && r.NumDigits() > int64(typ.Precision) {
		return ""
	}
	return r.Text('f')
}

func TestRandomNumbers(t *testing.T) {
	r := rand.New(rand.NewPCG(1, 2))
	for range 5000 {
		s := make([]byte, 1+r.IntN(1+r.IntN(42)))
		for i := range s {
			s[i] = "00123456789"[r.IntN(11)]
		}
		for range r.IntN(3) {
			s[r.IntN(len(s))] = "....e-:/\xb5"[r.IntN(9)]
		}
		checkNumber(t, "-"[:r.IntN(2)]+string(s))
	}
}

func FuzzNumber(f *testing.F) {
	for _, s := range []string{"0", "-12.50", "1e-3", "9223372036854775807", "0.1234567890123456789"} {
		f.Add(s)
	}
	f.Fuzz(checkNumber)
}

func TestRandomTimestamps(t *testing.T) {
	r := rand.New(rand.NewPCG(3, 4))
	first, last := time.Date(1, 1, 3, 0, 0, 0, 0, time.UTC).Unix(), time.Date(9999, 12, 30, 0, 0, 0, 0, time.UTC).Unix()
	for range 20000 {
		step := int64(math.Pow10(r.IntN(10)))
		at := time.Unix(first+r.Int64N(last-first), r.Int64N(1e9)/step*step)
		s := []byte(at.In(time.FixedZone("", (r.IntN(49)-24)*1800*r.IntN(2))).Format(time.RFC3339Nano))
		if r.IntN(2) == 0 {
			s[r.IntN(len(s))] = "0123456789:-.TZ+ \xb1"[r.IntN(18)]
		}
		checkTimestamp(t, string(s))
	}
}

var strictOffset = regexp.MustCompile(`^.{10}T\d\d:.*(Z|[+-]([01]\d|2[0-3]):[0-5]\d)$`)

// checkTimestamp compares with package time, and the fast path with the lenient one.
func checkTimestamp(t *testing.T, s string) {
	got, err := parse(vec.TimestampTZ.Type(), text.Options{}, s)
	if slow, slowErr := parse(got.Type, text.Options{}, " "+s); (err == nil) != (slowErr == nil) || slow.Ints[0] != got.Ints[0] {
		t.Fatalf("%q: got %s, %v; after a space %s, %v", s, printed(got), err, printed(slow), slowErr)
	}
	want, wantErr := time.Parse(time.RFC3339Nano, s)
	if wantErr != nil || !strictOffset.MatchString(s) || want.Year() < 2 || want.Year() > 9998 {
		return
	}
	spelled := strings.Replace(want.UTC().Format("2006-01-02T15:04:05.000000Z"), "000Z", "Z", 1)
	if err != nil || got.Ints[0] != want.UnixMicro() || printed(got) != strings.Replace(spelled, ".000Z", "Z", 1) {
		t.Fatalf("%q: got %s, %v; want %s", s, printed(got), err, spelled)
	}
}

func FuzzTimestamp(f *testing.F) {
	f.Add("2026-03-01T23:40:00.005Z")
	f.Add("2024-02-29T23:40:00+05:30")
	f.Add("Sun, 01 Mar 2026 11:40 PM GMT")
	f.Fuzz(checkTimestamp)
}

// Whatever is read must be printed as a text that reads back the same.
func FuzzRoundTrip(f *testing.F) {
	for _, s := range []string{"1 day 02:00:00", "P1Y2M", "1,234.5", "10:00 PM", "1 Mar 2026", "aGk="} {
		f.Add(s)
	}
	f.Fuzz(func(t *testing.T, s string) {
		for kind := vec.Boolean; kind <= vec.IntervalMonths; kind++ {
			first, err := parse(kind.Type(), text.Options{Format: "csv"}, s)
			if err != nil {
				continue
			}
			if again, err := parse(kind.Type(), text.Options{}, printed(first)); err != nil || printed(again) != printed(first) {
				t.Fatalf("%v %q: printed %s, then %s, %v", kind, s, printed(first), printed(again), err)
			}
		}
	})
}

// checkFloat compares with strconv, and reads the text back.
func checkFloat(t *testing.T, f float64) {
	for size, f := range map[int]float64{32: float64(float32(f)), 64: f} {
		if math.IsNaN(f) || f != 0 && (math.Abs(f) < 1e-6 || math.Abs(f) >= 1e21) {
			continue
		}
		got, want := string(text.AppendFloat(nil, f, size)), strconv.FormatFloat(f, 'f', -1, size)
		if !strings.Contains(want, ".") {
			want += ".0"
		}
		back, err := parse(map[int]vec.Kind{32: vec.Float, 64: vec.Double}[size].Type(), text.Options{}, got)
		if got != want || err != nil || math.Float64bits(back.Floats[0]) != math.Float64bits(f) {
			t.Fatalf("%b in %d bits: got %s, read as %b, %v; want %s", f, size, got, back.Floats[0], err, want)
		}
	}
}

func TestRandomFloats(t *testing.T) {
	r := rand.New(rand.NewPCG(7, 8))
	for exponent := -22; exponent < 72; exponent++ {
		power := math.Ldexp(1, exponent)
		for _, f := range []float64{0, power, -math.Nextafter(power, 0), math.Nextafter(power, 2*power)} {
			checkFloat(t, f)
		}
		for range 200 {
			checkFloat(t, power*(1+float64(r.Uint64()&^(1<<r.IntN(64)-1))/(1<<64)))
			checkFloat(t, float64(r.Int64()>>r.IntN(64))/math.Pow10(r.IntN(20)))
		}
	}
}

func FuzzFloat(f *testing.F) {
	f.Add(0.1)
	f.Add(-1125899906842624.25)
	f.Fuzz(checkFloat)
}
