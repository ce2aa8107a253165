package csv

import (
	"strings"
	"unicode"
)

// guardMark, before a cell's text, tells a spreadsheet that it is no formula.
const guardMark = '\''

// mayNeedGuard holds the first bytes of the texts that [needsGuard] could accept.
var mayNeedGuard = [256]bool{
	'=': true, '+': true, '-': true, '@': true, guardMark: true, ' ': true, '\t': true, '\r': true, '\n': true,
}

// needsGuard reports whether a spreadsheet would run s, or s is such a text after marks of its own. The
// second case lets a reader take off exactly what a writer put on. A sign or an at sign starts ordinary
// text too, such as "-5", "+44 (20) 7946" and "@ann", so it counts only before an operator or a call.
func needsGuard(s string) bool {
	s = strings.TrimLeft(s, "' \t\r\n")
	switch {
	case len(s) < 2:
		return false
	case s[0] == '=':
		return true
	case s[0] != '+' && s[0] != '-' && s[0] != '@':
		return false
	}
	return strings.ContainsAny(s[1:], "=+*/^&|!<>") || strings.Contains(s, "(") && strings.ContainsFunc(s, unicode.IsLetter)
}
