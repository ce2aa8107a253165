package xml

import (
	"errors"
	"fmt"
	"strings"
	"unicode/utf8"

	"github.com/eventflux-go/eventflux/clock"
	"github.com/eventflux-go/eventflux/connector"
	"github.com/eventflux-go/eventflux/formats/internal/encode"
	"github.com/eventflux-go/eventflux/internal/template"
	"github.com/eventflux-go/eventflux/vec"
	"github.com/eventflux-go/eventflux/vec/text"
)

const mediaType = "application/xml"

func newEncoding(config connector.EncodeConfig) (connector.Encoding, error) {
	record, named := recordName.Lookup(config.Options)
	if source, given := rowTemplate.Lookup(config.Options); given {
		e, err := compile(trimSpaces(skipSpaces(source)), config.Stream)
		if err != nil {
			return nil, rowTemplate.Errorf("%w", err)
		}
		if named {
			return nil, recordName.Errorf("the template names the element, so 'xml.record' has no effect; remove it")
		}
		return e, nil
	}
	if !named {
		record = "event"
	}
	e, start := &encode.Encoding{Media: mediaType, Form: encode.Form{End: "</" + record + ">\n"}}, "<"+record+">"
	for i, field := range config.Schema {
		if !isName(field.Name) || strings.Contains(field.Name, ":") {
			return nil, fmt.Errorf("column '%s' cannot name an XML element; rename it, or set 'xml.template'", field.Name)
		}
		e.Form.Cells = append(e.Form.Cells, encode.Cell{
			Column: i, Type: field.Type, Escape: escapeFor(field.Type, appendEscaped), Suspects: withMarkup,
			Before: start + "<" + field.Name + ">", After: "</" + field.Name + ">", Null: start,
		})
		start = ""
	}
	return e, nil
}

var markup = text.NewByteSet(func(c byte) bool { return c >= utf8.RuneSelf || len(appendEscaped(nil, string(c))) != 1 })

// withMarkup is [encode.Cell.Suspects].
func withMarkup(dst []int32, v *vec.Vector, rows []int32) []int32 {
	return markup.Find(dst, v.Strings, rows)
}

// escapeFor returns nil for a type whose text is never markup.
func escapeFor(t vec.Type, escape encode.Escape) encode.Escape {
	if t.Kind == vec.String || t.Kind == vec.JSON || t.Kind.IsNested() {
		return escape
	}
	return nil
}

// hole stands for a variable while a template is read as XML.
const hole = "\x00"

func compile(source string, stream connector.Stream) (*encode.Encoding, error) {
	t, err := template.Parse(source, stream)
	if err != nil {
		return nil, err
	}
	if err = checkChars(source); err != nil {
		return nil, fmt.Errorf("the template is not XML: %w", err)
	}
	escapes, err := escapesOf(strings.Join(t.Literals, hole))
	if err != nil {
		return nil, fmt.Errorf("the template is not XML: %s", strings.ReplaceAll(err.Error(), `\x00`, "{{...}}"))
	}
	if len(escapes) != len(t.Variables) {
		return nil, errors.New("a variable of the template may stand only in an element's text or an attribute's value")
	}
	e := &encode.Encoding{Media: mediaType, Form: encode.Form{End: t.Literals[len(t.Variables)] + "\n"}}
	for i, v := range t.Variables {
		e.Form.Cells = append(e.Form.Cells, encode.Cell{
			Column: i, Type: v.Type, Escape: escapeFor(v.Type, escapes[i]), Before: t.Literals[i], Null: t.Literals[i],
		})
	}
	e.NewValues = func(c clock.Clock) encode.Values { return t.NewBinder(c).Bind }
	return e, nil
}

// escapesOf checks a template, and returns the escape for each hole that stands where a value may.
func escapesOf(document string) (found []encode.Escape, err error) {
	add := func(s string, p place, escape encode.Escape) {
		for range strings.Count(s, hole) {
			found = append(found, escape)
		}
		if err == nil {
			_, err = appendMeaning(nil, s, p)
		}
	}
	for t := (&tokenizer{input: document}); err == nil; {
		switch kind := t.next(); {
		case kind == endOfText:
			return found, nil
		case kind == mistake:
			return nil, t.err
		case kind == startTag:
			for _, a := range t.attributes {
				add(a.value, inAttribute, appendEscaped)
			}
		case (kind == chars || kind == cdata) && len(t.open) == 0 && skipSpaces(t.content) != "":
			return nil, errNoElement
		case kind == chars:
			add(t.content, inElement, appendEscaped)
		case kind == cdata:
			add(t.content, inCDATA, appendInCDATA)
		}
	}
	return nil, err
}

// appendInCDATA steps out of a CDATA section for a text that could end it, or that it cannot hold.
func appendInCDATA(dst []byte, s string) []byte {
	if !strings.ContainsFunc(s, func(r rune) bool { return r == ']' || r == '\r' || !isChar(r) }) && !strings.HasPrefix(s, ">") {
		return append(dst, s...)
	}
	return append(appendEscaped(append(dst, cdataEnd...), s), "<![CDATA["...)
}
