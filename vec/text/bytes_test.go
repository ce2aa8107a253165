package text

import (
	"math/rand/v2"
	"slices"
	"strings"
	"testing"
	"unicode/utf8"
)

func TestByteSetFinds(t *testing.T) {
	r := rand.New(rand.NewPCG(1, 2))
	pages := make([]byte, 3*4096)
	for i := range pages {
		pages[i] = byte(r.Uint32())
	}
	whole, texts, rows := string(pages), make([]string, len(pages)), make([]int32, len(pages))
	for i := range texts[1:] {
		texts[i], rows[i] = whole[i:min(i+r.IntN(100), len(whole))], int32(i)
	}
	for range 30 {
		first, second, wide := byte(r.IntN(128)), byte(r.IntN(128)), r.IntN(4) == 0
		has := func(c byte) bool { return c == first || c == second || wide && c >= utf8.RuneSelf }
		want := slices.DeleteFunc(slices.Clone(rows), func(row int32) bool {
			return !slices.ContainsFunc([]byte(texts[row]), has)
		})
		set, twin := NewByteSet(has), make([]int32, len(rows))
		if !slices.Equal(set.Find(nil, texts, rows), want) || !slices.Equal(twin[:set.find(twin, texts, rows)], want) {
			t.Fatalf("the rows with %q or %q, and wide %v, differ", first, second, wide)
		}
	}
}

func TestUTF8Checker(t *testing.T) {
	r := rand.New(rand.NewPCG(3, 4))
	var checker UTF8Checker
	for range 20000 {
		var s []byte
		for range r.IntN(6) {
			wide := []string{"é", "花", "🎁", "\xed\xa0\x80"}[r.IntN(1+r.IntN(4))]
			cut := r.IntN(len(wide))
			s = append(s, strings.Repeat("a", r.IntN(70))+wide[:cut]...)
			s = append(s, strings.Repeat("b", wideBlock*(r.IntN(6)/5))+wide[cut:]...)
		}
		if checker.Valid(s) != utf8.Valid(s) {
			t.Fatalf("%q: want %v", s, utf8.Valid(s))
		}
	}
}

func TestFractionsAgreeWithTheirTwin(t *testing.T) {
	if !useAVX2 {
		t.Skip("no AVX2")
	}
	r := rand.New(rand.NewPCG(5, 6))
	pages := make([]byte, 16*4096)
	for i := range pages {
		pages[i] = "00000000112233445566778899,,.-e\xb5"[r.IntN(32)]
	}
	whole, p, both := string(pages), &Parser{mark: ','}, 0
	for i := range len(whole) - 40 {
		in, got := []string{whole[i:][:r.IntN(1+r.IntN(40))]}, make([]fraction, 1)
		usual, want := fractionsAVX2(got, in, []int32{0}, p.mark), p.readFraction(in[0])
		if usual && want.places != unusualPlaces {
			if both++; got[0] != want {
				t.Fatalf("%q: got %v, want %v", in[0], got[0], want)
			}
		}
	}
	if both < 10000 {
		t.Errorf("only %d texts were compared", both)
	}
}
