package config

import (
	"cmp"
	"encoding/base64"
	"net/url"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"sync"
	"unicode"

	"github.com/eventflux-go/eventflux/internal/diag"
)

const mask = "****"

// stretch is a range of bytes in a text.
type stretch struct{ start, end int }

// secrets remembers the secret values of an app. Once it is filled, it is safe for concurrent use.
type secrets struct {
	values map[string]bool
	// whole has the entries that are secret from end to end.
	whole map[*entry]bool
}

// add remembers a secret in the forms in which libraries and servers repeat it.
func (s *secrets) add(value string) {
	if value = strings.TrimSpace(value); value == "" {
		return
	}
	if scheme, credential, ok := strings.Cut(value, " "); ok && slices.Contains(authSchemes, strings.ToLower(scheme)) {
		s.add(credential)
	}
	quoted := strconv.Quote(value)
	decoded, _ := url.PathUnescape(value)
	for _, form := range []string{value, quoted[1 : len(quoted)-1], url.QueryEscape(value), url.PathEscape(value), decoded} {
		if form != "" {
			s.values[form] = true
		}
	}
}

// learn remembers the secrets in e, and reports whether one of them is written out in plain text.
func (s *secrets) learn(e *entry, whole bool) (literal bool) {
	outline := e.template.outline()
	stretches := urlSecrets(outline)
	if whole {
		s.whole[e] = true
		s.add(e.text)
		stretches = []stretch{{0, len(outline)}}
	}
	for _, st := range urlSecrets(e.text) {
		s.add(e.text[st.start:st.end])
	}
	if u, err := url.Parse(e.text); err == nil && u.User != nil {
		password, _ := u.User.Password()
		s.add(base64.StdEncoding.EncodeToString([]byte(u.User.Username() + ":" + password)))
	}
	at := 0
	for _, p := range e.template {
		placed := p.reference && covers(stretches, at)
		if placed || p.secret {
			s.add(p.text)
		}
		literal = literal || placed && p.defaulted
		at += len(p.outline())
	}
	for _, st := range stretches {
		literal = literal || st.start < st.end && !strings.Contains(outline[st.start:st.end], hole)
	}
	return literal && e.medium == plainFile
}

var authSchemes = []string{"basic", "bearer", "token", "apikey"}

func covers(stretches []stretch, at int) bool {
	return slices.ContainsFunc(stretches, func(st stretch) bool { return st.start <= at && at < st.end })
}

// mask returns the value of e, which is nil for a default, as it is safe to print.
func (s *secrets) mask(e *entry, value string) string {
	switch {
	case e == nil:
		return value
	case s.whole[e] && value != "":
		return mask
	}
	return s.redact(value)
}

// shortSecret is the length below which a secret is masked only as a whole word, since a password such
// as "a" would otherwise blot out every message.
const shortSecret = 5

func (s *secrets) redact(text string) string {
	stretches := urlSecrets(text)
	for value := range s.values {
		for from := 0; ; from++ {
			n := strings.Index(text[from:], value)
			if n < 0 {
				break
			}
			from += n
			if end := from + len(value); len(value) >= shortSecret || !inWord(text, from-1) && !inWord(text, end) {
				stretches = append(stretches, stretch{from, end})
			}
		}
	}
	if stretches == nil {
		return text
	}
	slices.SortFunc(stretches, func(a, b stretch) int { return cmp.Compare(a.start, b.start) })
	var out strings.Builder
	done := 0
	for i, st := range stretches {
		if i == 0 || st.start > done {
			out.WriteString(text[done:st.start] + mask)
		}
		done = max(done, st.end)
	}
	return out.String() + text[done:]
}

func inWord(text string, at int) bool {
	return 0 <= at && at < len(text) && (unicode.IsLetter(rune(text[at])) || unicode.IsDigit(rune(text[at])))
}

// The patterns are compiled on first use, since most apps hold no URL.
var (
	plainHost = sync.OnceValue(func() *regexp.Regexp {
		return regexp.MustCompile(`^(\[[^\]@]*\]|[^:@/?#]*)(:[0-9\x00]*)?([/?#]|$)`)
	})
	parameter = sync.OnceValue(func() *regexp.Regexp { return regexp.MustCompile(`[?&;]([\w.-]+)=([^&#'"]+)`) })
)

// urlSecrets finds the passwords and the secret query parameters of the URLs in a text. It does not ask
// net/url, because the URLs that get quoted in errors are the ones that do not parse.
func urlSecrets(text string) (found []stretch) {
	for start := 0; ; {
		n := strings.Index(text[start:], "://")
		if n < 0 {
			return found
		}
		start += n + len("://")
		rest, _, _ := strings.Cut(text[start:], "://")
		if n := strings.IndexFunc(rest, unicode.IsSpace); n >= 0 {
			rest = rest[:n]
		}
		if !plainHost().MatchString(rest) {
			if at := strings.LastIndexByte(rest, '@'); at > 0 { // the last, so as to hide too much and not too little
				found = append(found, stretch{start + strings.IndexByte(rest[:at], ':') + 1, start + at})
			}
		}
		for _, m := range parameter().FindAllStringSubmatchIndex(rest, -1) {
			if sensitive(rest[m[2]:m[3]]) {
				found = append(found, stretch{start + m[4], start + m[5]})
			}
		}
	}
}

var secretWords = []string{
	"password", "passwd", "passphrase", "secret", "token", "credential", "authorization", "cookie", "apikey", "signature",
}

// sensitive reports whether the name of a header, parameter or variable says that it holds a secret.
func sensitive(name string) bool {
	name = strings.ToLower(name)
	words := wordsOf(name)
	if n := len(words); n > 1 && words[n-2] == "ignore" { // it is a switch
		words = nil
	}
	return slices.ContainsFunc(secretWords, func(word string) bool { return strings.Contains(name, word) }) ||
		len(words) > 0 && slices.Contains([]string{"key", "auth", "pass", "pw", "sig"}, words[len(words)-1])
}

// suspect reports whether a key, however it was meant to be spelt, may hold a secret.
func suspect(key string) bool {
	return sensitive(key) || slices.ContainsFunc(wordsOf(key), func(word string) bool {
		_, near := diag.Nearest(word, secretWords)
		return near || strings.EqualFold(word, "headers") || strings.EqualFold(word, "pwd")
	})
}

func wordsOf(name string) []string {
	return strings.FieldsFunc(name, func(r rune) bool { return !unicode.IsLetter(r) })
}
