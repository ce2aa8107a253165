package scalar

import (
	"encoding/hex"
	"errors"
	"fmt"
	"strings"

	"github.com/eventflux-go/eventflux/vec/text"
)

// These functions do not use net/url, which allocates for each row and decodes the parts of a URL.

func urlFunctions() []*Function {
	return []*Function{
		define("url_encode", "Escapes text as a web form does.", "url_encode('a b&é') => a+b%26%C3%A9",
			form{"s STRING -> STRING", writes(escapeForm).with(plain)}),
		define("url_decode", "The inverse of `url_encode`.", "url_decode('a+b%26') => a b&",
			form{"s STRING -> STRING", triesWriting(unescapeForm).with(mustBeText)}),
		define("parse_url", "A part of an absolute URL, as written: `PROTOCOL`, `AUTHORITY`, `USERINFO`, `HOST`, `PORT`, "+
			"`FILE`, `PATH`, `QUERY` or `REF`; or one `key` of the query. NULL if there is none.",
			"parse_url('https://shop.example/cart?id=7#top', 'QUERY', 'id') => 7",
			form{"url STRING, part STRING [, key STRING] -> STRING", compiles(urlPart, 1).with(plainIfFirst)}),
	}
}

func escapeForm(dst []byte, r row) []byte {
	const digits = "0123456789ABCDEF"
	for _, c := range r.data() {
		switch {
		case c|0x20-'a' < 26 || c-'0' < 10 || strings.IndexByte("-_.*", c) >= 0:
			dst = append(dst, c)
		case c == ' ':
			dst = append(dst, '+')
		default:
			dst = append(dst, '%', digits[c>>4], digits[c&15])
		}
	}
	return dst
}

func unescapeForm(dst []byte, r row) (_ []byte, err error) {
	s := r.data()
	for i := 0; i < len(s); i++ {
		switch s[i] {
		case '+':
			dst = append(dst, ' ')
		case '%':
			if dst, err = hex.AppendDecode(dst, s[i+1:min(i+3, len(s))]); err != nil || i+1 == len(s) {
				return nil, fmt.Errorf("%s has a %% without two hexadecimal digits", text.Quote(r.text(0)))
			}
			i += 2
		default:
			dst = append(dst, s[i])
		}
	}
	return dst, nil
}

// url is scheme://authority, then file, which is a path and perhaps ?query, and then the rest.
type url struct{ scheme, authority, file, rest string }

func splitURL(s string) (u url, ok bool) {
	if u.scheme, s, ok = strings.Cut(s, "://"); !ok || u.scheme == "" || strings.ContainsAny(u.scheme, "/?# ") {
		return u, false
	}
	u.authority, s = cutBefore(s, "/?#")
	u.file, u.rest = cutBefore(s, "#")
	return u, true
}

func cutBefore(s, stops string) (before, rest string) {
	if at := strings.IndexAny(s, stops); at >= 0 {
		return s[:at], s[at:]
	}
	return s, ""
}

func (u url) hostAndPort() (host, port string) {
	host = u.authority[strings.LastIndexByte(u.authority, '@')+1:]
	if at := strings.LastIndexByte(host, ':'); at > strings.LastIndexByte(host, ']') {
		return host[:at], host[at+1:]
	}
	return host, ""
}

var urlParts = map[string]func(u url) (string, bool){
	"protocol":  func(u url) (string, bool) { return u.scheme, true },
	"authority": func(u url) (string, bool) { return u.authority, true },
	"userinfo": func(u url) (string, bool) {
		at := strings.LastIndexByte(u.authority, '@')
		return u.authority[:max(at, 0)], at >= 0
	},
	"host":  func(u url) (string, bool) { host, _ := u.hostAndPort(); return host, true },
	"port":  func(u url) (string, bool) { _, port := u.hostAndPort(); return port, port != "" },
	"file":  func(u url) (string, bool) { return u.file, true },
	"path":  func(u url) (string, bool) { path, _, _ := strings.Cut(u.file, "?"); return path, true },
	"query": func(u url) (string, bool) { _, query, ok := strings.Cut(u.file, "?"); return query, ok },
	"ref":   func(u url) (string, bool) { return strings.CutPrefix(u.rest, "#") },
}

func urlPart(texts []string) (impl, error) {
	pick, err := oneOf("part", texts[0], urlParts)
	return func(b *binding) error {
		if len(b.args) > 2 && !strings.EqualFold(texts[0], "query") {
			return errors.New("only the part 'QUERY' has keys")
		}
		return computes(func(r row) string {
			u, valid := splitURL(r.text(0))
			part, found := pick(u)
			if r.has(2) {
				part, found = queryValue(part, r.text(2))
			}
			return r.orNull(part, valid && found)
		})(b)
	}, err
}

func queryValue(query, key string) (value string, found bool) {
	for pair := range strings.SplitSeq(query, "&") {
		if name, value, ok := strings.Cut(pair, "="); ok && name == key {
			return value, true
		}
	}
	return "", false
}
