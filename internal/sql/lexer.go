package sql

import (
	"strings"
	"unicode"
	"unicode/utf8"

	"github.com/eventflux-go/eventflux/internal/diag"
)

type tokenKind uint8

const (
	endOfFile tokenKind = iota
	word                // a keyword or a bare name: which one depends on where it stands
	quotedName
	text
	number
	symbol
	invalid // the token's value says what is wrong
)

type token struct {
	kind  tokenKind
	value string // without quotes
	span  diag.Span
}

// is reports whether the token is the given symbol, or the given word in any letter case.
func (t token) is(s string) bool {
	return t.kind == symbol && t.value == s || t.kind == word && strings.EqualFold(t.value, s)
}

// lexer yields tokens on demand, so that a large script never exists as a list of them.
type lexer struct {
	file *diag.File
	at   int
}

// Longer symbols come before their prefixes.
var symbols = strings.Fields(`->> !~* <> <= >= != == || :: => -> ~* !~ ( ) [ ] { } , ; . + - * / % = < > ~ ? | ^ $`)

func (l *lexer) next() token {
	closed := l.skipSpace()
	start := l.at
	kind, value := invalid, "this comment is never closed"
	if closed {
		kind, value = l.scan(l.file.Text[start:])
	} else {
		l.at = len(l.file.Text)
	}
	return token{kind, value, diag.Span{File: l.file, Start: start, End: l.at}}
}

// skipSpace moves past white space and comments. It stops at a comment that has no end, and says so.
func (l *lexer) skipSpace() (closed bool) {
	for {
		rest := strings.TrimLeftFunc(l.file.Text[l.at:], func(r rune) bool { return unicode.IsSpace(r) || r == '\uFEFF' })
		l.at = len(l.file.Text) - len(rest)
		switch {
		case strings.HasPrefix(rest, "--"):
			l.at += lengthWhile(rest, func(r rune) bool { return r != '\n' && r != '\r' })
		case strings.HasPrefix(rest, "/*"):
			end := strings.Index(rest[2:], "*/")
			if end < 0 {
				return false
			}
			l.at += end + len("/**/")
		default:
			return true
		}
	}
}

func (l *lexer) scan(rest string) (tokenKind, string) {
	first, size := utf8.DecodeRuneInString(rest)
	switch {
	case rest == "":
		return endOfFile, ""
	case first == '\'':
		return l.quoted(text, rest)
	case first == '"' || first == '`':
		return l.quoted(quotedName, rest)
	case isDigit(first) || first == '.' && len(rest) > 1 && isDigit(rune(rest[1])):
		return number, l.take(numberLength(rest))
	case first == '_' || unicode.IsLetter(first):
		return word, l.take(lengthWhile(rest, isWordPart))
	}
	for _, s := range symbols {
		if strings.HasPrefix(rest, s) {
			return symbol, l.take(len(s))
		}
	}
	l.at += size
	switch {
	case first == utf8.RuneError || first == 0:
		return invalid, "this file is not UTF-8 text"
	case strings.ContainsRune("‘’“”", first):
		return invalid, "SQL needs straight quotes, not curly ones"
	}
	return invalid, "this character has no meaning in SQL"
}

func (l *lexer) take(n int) string {
	l.at += n
	return l.file.Text[l.at-n : l.at]
}

// quoted reads up to the quote that rest starts with. A doubled quote stands for itself.
func (l *lexer) quoted(kind tokenKind, rest string) (tokenKind, string) {
	quote := rest[:1]
	for end := 1; ; end++ {
		n := strings.Index(rest[end:], quote)
		if n < 0 {
			l.at += len(rest)
			return invalid, "this quote is never closed"
		}
		if end += n + 1; !strings.HasPrefix(rest[end:], quote) {
			value := l.take(end)[1 : end-1]
			if !utf8.ValidString(value) {
				return invalid, "this text is not UTF-8"
			}
			return kind, strings.ReplaceAll(value, quote+quote, quote)
		}
	}
}

func numberLength(s string) int {
	n := lengthWhile(s, isDigit)
	if strings.HasPrefix(s[n:], ".") {
		n += 1 + lengthWhile(s[n+1:], isDigit)
	}
	if n < len(s) && (s[n] == 'e' || s[n] == 'E') {
		exponent := n + 1
		if exponent < len(s) && (s[exponent] == '+' || s[exponent] == '-') {
			exponent++
		}
		if digits := lengthWhile(s[exponent:], isDigit); digits > 0 {
			return exponent + digits
		}
	}
	return n
}

func lengthWhile(s string, holds func(rune) bool) int {
	return len(s) - len(strings.TrimLeftFunc(s, holds))
}

func isDigit(r rune) bool { return '0' <= r && r <= '9' }

func isWordPart(r rune) bool {
	return r == '_' || unicode.IsLetter(r) || unicode.IsDigit(r) || unicode.IsMark(r)
}
