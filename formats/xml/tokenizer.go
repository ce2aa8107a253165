package xml

import (
	"errors"
	"fmt"
	"strings"

	"github.com/eventflux-go/eventflux/vec/text"
)

type token uint8

const (
	endOfText token = iota
	startTag
	endTag // which also follows the start of an empty element, <a/>
	chars
	cdata
	remark // a comment, a processing instruction or a document type
	mistake
)

type attribute struct{ name, value string } // as they are written

// tokenizer reads XML a token at a time, and checks its syntax and nesting. It copies nothing.
type tokenizer struct {
	input      string
	from, at   int // the last token's place
	name       string
	content    string // of chars or cdata, as it is written
	attributes []attribute
	open       []string
	empty      bool // the last token was <a/>
	err        error
}

var errCutShort = errors.New("it is cut short")

func (t *tokenizer) reset(input string) {
	t.input, t.at, t.open, t.empty, t.err = input, 0, t.open[:0], false, nil
}

func (t *tokenizer) next() token {
	t.from = t.at
	rest := t.input[t.at:]
	switch {
	case t.empty:
		t.empty, t.open = false, t.open[:len(t.open)-1]
		return endTag
	case rest == "" && len(t.open) == 0:
		return endOfText
	case rest == "" || rest == "<":
		return t.fail(errCutShort)
	case rest[0] != '<':
		t.content = rest[:textSize(rest)]
		t.at += len(t.content)
		return chars
	case rest[1] == '/':
		return t.endTag(rest)
	case rest[1] != '!' && rest[1] != '?':
		return t.startTag(rest)
	}
	opening, closer := special(rest)
	content, _, closed := strings.Cut(rest[opening:], closer)
	if closer == "" || !closed {
		return t.fail(errCutShort)
	}
	t.at += opening + len(content) + len(closer)
	var isData bool
	if t.content, isData = strings.CutPrefix(content, "CDATA["); isData && closer == cdataEnd {
		return cdata
	}
	if len(t.open) > 0 && closer != "?>" && !strings.HasPrefix(rest, "<!--") {
		return t.malformed(rest)
	}
	return remark
}

// textSize returns the length of s up to its first tag.
func textSize(s string) int {
	if s == "" || s[0] == '<' {
		return 0
	}
	return int(min(uint(strings.IndexByte(s, '<')), uint(len(s))))
}

const cdataEnd = "]]>"

// special tells how markup that starts with <! or <? ends, and after how many bytes to look for that.
// The closer is empty if s is too short to tell.
func special(s string) (opening int, closer string) {
	switch {
	case s[1] == '?':
		return 2, "?>"
	case strings.HasPrefix(s, "<!["):
		return 3, cdataEnd
	case strings.HasPrefix(s, "<!--"):
		return 4, "-->"
	}
	switch i := strings.IndexAny(s, "[>"); {
	case i < 0:
		return 2, ""
	case s[i] == '[':
		return i, "]>"
	}
	return 2, ">"
}

func (t *tokenizer) fail(err error) token {
	t.err = err
	return mistake
}

func (t *tokenizer) malformed(tag string) token {
	end := strings.IndexAny(tag[1:], "<>")
	if end < 0 {
		return t.fail(errCutShort)
	}
	return t.fail(fmt.Errorf("the tag %s is malformed", text.Quote(tag[:end+2])))
}

func (t *tokenizer) startTag(tag string) token {
	var rest string
	t.name, rest = cutName(tag[1:])
	t.attributes = t.attributes[:0]
	for t.name != "" {
		after := skipSpaces(rest)
		if t.empty = strings.HasPrefix(after, "/>"); t.empty {
			after = after[1:]
		}
		if strings.HasPrefix(after, ">") {
			t.open, t.at = append(t.open, t.name), len(t.input)-len(after)+1
			return startTag
		}
		name, value := cutName(after)
		value, assigned := strings.CutPrefix(skipSpaces(value), "=")
		if value = skipSpaces(value); len(after) == len(rest) || name == "" || !assigned || value == "" || !isQuote(value[0]) {
			break
		}
		var closed bool
		if value, rest, closed = strings.Cut(value[1:], value[:1]); strings.Contains(value, "<") {
			break
		} else if !closed {
			return t.fail(errCutShort)
		}
		t.attributes = append(t.attributes, attribute{name, value})
	}
	return t.malformed(tag)
}

func (t *tokenizer) endTag(tag string) token {
	if n := len(t.open); n > 0 {
		t.name = t.open[n-1]
		rest, matches := strings.CutPrefix(tag[2:], t.name)
		if rest = skipSpaces(rest); matches && strings.HasPrefix(rest, ">") {
			t.open, t.at = t.open[:n-1], len(t.input)-len(rest)+1
			return endTag
		}
	}
	name, rest := cutName(tag[2:])
	switch {
	case !strings.HasPrefix(skipSpaces(rest), ">"):
		return t.malformed(tag)
	case len(t.open) == 0:
		return t.fail(fmt.Errorf("</%.60s> closes nothing", name))
	}
	return t.fail(fmt.Errorf("<%.60s> is closed by </%.60s>", t.name, name))
}

// inName holds the bytes that names are made of. It admits all that are beyond ASCII.
var inName = func() (table [256]bool) {
	for c := range table {
		table[c] = c >= 0x80 || uint(c|0x20-'a') < 26 || strings.ContainsRune("0123456789_:.-", rune(c))
	}
	return table
}()

func cutName(s string) (name, rest string) {
	n := 0
	for n < len(s) && inName[s[n]] {
		n++
	}
	if n > 0 && s[0] <= '9' { // a digit, a point or a hyphen
		n = 0
	}
	return s[:n], s[n:]
}

func isName(s string) bool {
	name, rest := cutName(s)
	return name != "" && rest == ""
}

// local returns a name without its namespace prefix.
func local(name string) string { return name[strings.IndexByte(name, ':')+1:] }

func isQuote(c byte) bool { return c == '"' || c == '\'' }

// These do the work of [strings.TrimLeft] and [strings.TrimRight] without building a set for each call.

func isSpace(c byte) bool { return c == ' ' || c == '\n' || c == '\t' || c == '\r' }

func skipSpaces(s string) string {
	for s != "" && isSpace(s[0]) {
		s = s[1:]
	}
	return s
}

func trimSpaces(s string) string {
	for s != "" && isSpace(s[len(s)-1]) {
		s = s[:len(s)-1]
	}
	return s
}

func trimIndent(s string) string {
	for s != "" && (s[len(s)-1] == ' ' || s[len(s)-1] == '\t') {
		s = s[:len(s)-1]
	}
	return s
}
