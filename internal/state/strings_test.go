package state

import (
	"strings"
	"testing"
)

func TestShortStringsPackTheSameEitherWay(t *testing.T) {
	text := strings.Repeat("0123456789abcdefé\xff", 500) // over two pages of memory
	for start := range len(text) - longestShort {
		for length := range longestShort + 1 {
			s := text[start : start+length]
			if !canOverread(s) {
				continue
			}
			first, second := packShort(s)
			if a, b := packShortWide(s); a != first || b != second {
				t.Fatalf("%q packs to %x %x, and not %x %x", s, a, b, first, second)
			}
		}
	}
}
