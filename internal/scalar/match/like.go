package match

import (
	"fmt"
	"regexp"
	"strings"
	"unicode/utf8"
)

// Like is a LIKE pattern whose only wildcard is %.
type Like struct {
	exact          bool // there is no wildcard, and prefix is the whole text
	prefix, suffix string
	inner          []Literal
}

// CompileLike compiles a LIKE pattern: to a [Like] if that can express it, and otherwise to a [Regexp].
// escape is one character, or empty.
func CompileLike(pattern, escape string) (*Like, *Regexp, error) {
	var part, expr strings.Builder
	var parts []string
	const anyText = ".*?"
	simple := true
	err := unescape(pattern, escape, func(c string, escaped bool) {
		switch {
		case c == "%" && !escaped:
			parts = append(parts, part.String())
			part.Reset()
			expr.WriteString(anyText)
		case c == "_" && !escaped:
			simple = false
			expr.WriteString(".")
		default:
			part.WriteString(c)
			expr.WriteString(regexp.QuoteMeta(c))
		}
	})
	switch {
	case err != nil:
		return nil, nil, err
	case !simple:
		// With no wildcard at its ends, the search can start at a literal and stop at the last.
		whole := "^" + expr.String() + "$"
		re, err := Compile("(?s)" + strings.TrimSuffix(strings.TrimPrefix(whole, "^"+anyText), anyText+"$"))
		return nil, re, err
	case parts == nil:
		return &Like{exact: true, prefix: part.String()}, nil, nil
	}
	like := &Like{prefix: parts[0], suffix: part.String()}
	for _, inner := range parts[1:] {
		like.inner = append(like.inner, NewLiteral(inner))
	}
	return like, nil, nil
}

// Match reports whether all of s fits the pattern.
func (l *Like) Match(s string) bool {
	end := len(s) - len(l.suffix)
	if end < len(l.prefix) || l.exact && end != len(l.prefix) ||
		l.prefix != "" && s[:len(l.prefix)] != l.prefix || l.suffix != "" && s[end:] != l.suffix {
		return false
	}
	s = s[len(l.prefix):end]
	for i := range l.inner {
		at := l.inner[i].Index(s)
		if at < 0 {
			return false
		}
		s = s[at+len(l.inner[i].text):]
	}
	return true
}

// CompileSimilar compiles a pattern of SIMILAR TO. escape is one character, or empty.
func CompileSimilar(pattern, escape string) (*Regexp, error) {
	var expr strings.Builder
	depth := 0 // of brackets, as in [[:alpha:]]
	err := unescape(pattern, escape, func(c string, escaped bool) {
		switch {
		case escaped && (c == "-" || escape == `\` && strings.ContainsAny(c, "dDsSwW")):
			c = `\` + c
		case escaped, c == `\`, depth == 0 && strings.ContainsAny(c, ".^$"):
			c = regexp.QuoteMeta(c)
		case c == "[" && (depth == 0 || strings.Contains(pattern, ":]")):
			depth++
		case c == "]" && depth > 0:
			depth--
		case c == "%" && depth == 0:
			c = ".*"
		case c == "_" && depth == 0:
			c = "."
		}
		expr.WriteString(c)
	})
	if err != nil {
		return nil, err
	}
	if _, err := Compile(expr.String()); err != nil { // alone, so that a stray ) cannot close the group below
		return nil, err
	}
	return Compile("(?s)^(?:" + expr.String() + ")$")
}

// unescape visits each character of a pattern other than the escapes themselves.
func unescape(pattern, escape string, visit func(c string, escaped bool)) error {
	if utf8.RuneCountInString(escape) > 1 {
		return fmt.Errorf("the escape must be one character, not %.20q", escape)
	}
	escaped := false
	for c := range strings.SplitSeq(pattern, "") {
		if c == escape && !escaped {
			escaped = true
			continue
		}
		visit(c, escaped)
		escaped = false
	}
	if escaped {
		return fmt.Errorf("the pattern %.80q ends with its escape character", pattern)
	}
	return nil
}
