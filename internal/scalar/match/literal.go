// Package match finds literals, LIKE patterns and regular expressions in valid UTF-8 text.
package match

import "strings"

// Literal is a text to search for.
type Literal struct {
	text string
	rare int // the position of the byte that is least likely to occur elsewhere
}

// usualBytes lists the bytes of prose, paths and identifiers, from the rarer to the commoner.
const usualBytes = "zqjx:,-kvbywgpf.mu9876543210/cdlhrsnioate "

// NewLiteral prepares the search for text.
func NewLiteral(text string) Literal {
	l := Literal{text: text}
	for i := range len(text) {
		if strings.IndexByte(usualBytes, text[i]) < strings.IndexByte(usualBytes, text[l.rare]) {
			l.rare = i
		}
	}
	return l
}

// Index returns where the literal first occurs in s, or -1. [strings.Index] scans for the first byte,
// and in a short text stops at so many false starts that a rarer byte is about twice as fast.
func (l *Literal) Index(s string) int {
	if l.text == "" {
		return 0
	}
	const mostMisses = 3
	at, last := 0, len(s)-len(l.text)
	for range mostMisses {
		if at > last {
			return -1
		}
		skip := strings.IndexByte(s[at+l.rare:last+l.rare+1], l.text[l.rare])
		if skip < 0 {
			return -1
		}
		if at += skip; s[at:at+len(l.text)] == l.text {
			return at
		}
		at++
	}
	if skip := strings.Index(s[at:], l.text); skip >= 0 {
		return at + skip
	}
	return -1
}
