package wide

import (
	"math/rand/v2"
	"strings"
	"testing"
	"unicode/utf8"
)

func TestLoopsAgreeWithPackageStrings(t *testing.T) {
	r := rand.New(rand.NewPCG(1, 2))
	pieces := []string{"/", "\x00", "a", "z", "A", "Z", "@", "[", "`", "{", ".", "é", "😀"}
	for range 20_000 {
		var text strings.Builder
		for kinds, n := 1+r.IntN(len(pieces)), r.IntN(150)>>r.IntN(4); n > 0; n-- {
			text.WriteString(pieces[r.IntN(kinds)])
		}
		s, c := text.String(), pieces[r.IntN(3)]
		dst := make([]byte, len(s)+Slack)
		characters := utf8.RuneCountInString(s)
		if got := CountCharacters(s); got != characters {
			t.Fatalf("CountCharacters(%q) = %d", s, got)
		}
		for first, want := range map[byte]string{'A': strings.ToLower(s), 'a': strings.ToUpper(s)} {
			if ascii := FlipCase(dst, s, first); ascii != (characters == len(s)) || ascii && string(dst[:len(s)]) != want {
				t.Fatalf("FlipCase(%q, %c) = %q, %v", s, first, dst, ascii)
			}
		}
		for _, remove := range []func([]byte, string, byte) int{Remove, removeGo} {
			if got := dst[:remove(dst, s, c[0])]; string(got) != strings.ReplaceAll(s, c, "") {
				t.Fatalf("%q without %q is %q", s, c, got)
			}
		}
		if got, twin := occurrences(s, c[0]), occurrencesGo(s, c[0]); got != twin {
			t.Fatalf("%q in %q: %b, but %b without assembly", c, s, got, twin)
		}
		fields := strings.Split(s, c)
		n := r.IntN(len(fields) + 1)
		if got, found := Field(s, c[0], int64(n)); found != (n < len(fields)) || found && got != fields[n] {
			t.Fatalf("Field(%q, %q, %d) = %q, %v", s, c, n, got, found)
		}
	}
}
