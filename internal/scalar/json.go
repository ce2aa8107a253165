package scalar

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"regexp"
	"strconv"
	"strings"

	"github.com/go-json-experiment/json/jsontext"

	"github.com/eventflux-go/eventflux/vec"
	"github.com/eventflux-go/eventflux/vec/text"
)

func jsonFunctions() []*Function {
	const params = "json JSON|STRING, path STRING -> "
	return []*Function{
		define("json_value",
			"The string, number or boolean at a path such as `$.a[0]['b c']`, as text; "+
				"NULL if there is none or the text is not JSON.",
			`json_value('{"a": [{"b": "x"}]}', '$.a[0].b') => x`,
			form{params + "STRING", atPath(func(r row, value jsontext.Value) {
				kind := value.Kind()
				scalar := value != nil && kind != 'n' && kind != '{' && kind != '['
				r.Out.Strings[r.at] = r.orNull(unquoted(value, r.Arena), scalar)
			})}),
		define("json_query, json_extract", "The JSON value at a path, or NULL.",
			`json_query('{"a": [1,2]}', '$.a') => [1,2]`,
			form{params + "JSON", atPath(func(r row, value jsontext.Value) {
				r.Out.Strings[r.at] = r.orNull(vec.View(value), value != nil)
			})}),
		define("json_exists", "Whether there is a value at a path.", `json_exists('{"a": 1}', '$.b') => false`,
			form{params + "BOOLEAN", atPath(func(r row, value jsontext.Value) { r.Out.Bools[r.at] = value != nil })}),
		define("json_valid", "Whether text is one JSON value.", `json_valid('{"a":') => false`,
			form{"s STRING -> BOOLEAN", computes(func(r row) bool {
				return jsontext.Value(vec.ViewBytes(r.text(0))).IsValid(allowDuplicates)
			})}),
		define("to_json, to_jsonb", "A value as JSON. Text becomes a JSON string, whereas CAST parses it.",
			`to_json('a"b') => "a\"b"`,
			form{"x ANY -> JSON", toJSON}),
	}
}

var allowDuplicates = jsontext.AllowDuplicateNames(true)

// pathStep selects the element of an array at index or, if that is negative, the member called name.
type pathStep struct {
	name  string
	index int
}

func parsePath(path string) (steps []pathStep, err error) {
	next := regexp.MustCompile(`^(?:\.([^.\[\]"*\s]+)|\."([^"]*)"|\['([^']*)'\]|\["([^"]*)"\]|\[(\d{1,9})\])`)
	rest, ok := strings.CutPrefix(strings.TrimSpace(strings.TrimPrefix(path, "lax ")), "$")
	for ok && rest != "" {
		m := next.FindStringSubmatch(rest)
		if ok = m != nil; ok {
			step := pathStep{name: m[1] + m[2] + m[3] + m[4], index: -1}
			if m[5] != "" {
				step.index, _ = strconv.Atoi(m[5])
			}
			steps, rest = append(steps, step), rest[len(m[0]):]
		}
	}
	if !ok {
		return nil, fmt.Errorf("%s is not a JSON path of names and indexes, such as $.items[0].price", text.Quote(path))
	}
	return steps, nil
}

// atPath implements a function of the value at a path, which is nil if there is none.
func atPath(emit func(r row, value jsontext.Value)) impl {
	return compiles(func(texts []string) (impl, error) {
		path, err := parsePath(texts[0])
		return fresh(func() Kernel {
			w := new(jsonWalker)
			return func(c *Call) {
				valid := c.Args[0].Type.Kind == vec.JSON
				for _, at := range c.Sel {
					emit(row{c, at}, w.find(vec.ViewBytes(c.Args[0].Strings[at]), path, valid))
				}
			}
		}), err
	}, 1)
}

type jsonWalker struct {
	input   bytes.Buffer // which the decoder reads in place
	decoder jsontext.Decoder
	name    []byte
}

// find returns a part of doc. Unless doc is known to be valid it is read to its end.
func (w *jsonWalker) find(doc []byte, path []pathStep, valid bool) jsontext.Value {
	d := &w.decoder
	w.input = *bytes.NewBuffer(doc)
	d.Reset(&w.input, allowDuplicates)
	for _, step := range path {
		if !w.enter(step) {
			return nil
		}
	}
	value, err := d.ReadValue()
	if err != nil {
		return nil
	}
	end := int(d.InputOffset())
	if value = doc[end-len(value) : end]; valid {
		return value
	}
	for d.StackDepth() > 0 {
		if _, err := d.ReadToken(); err != nil {
			return nil
		}
	}
	if _, err := d.ReadToken(); !errors.Is(err, io.EOF) {
		return nil
	}
	return value
}

// enter moves the decoder to just before the value that step selects.
func (w *jsonWalker) enter(step pathStep) bool {
	d := &w.decoder
	open, err := d.ReadToken()
	if step.index >= 0 {
		ok := err == nil && open.Kind() == '['
		for n := step.index; ok && n > 0; n-- {
			ok = d.PeekKind() != ']' && d.SkipValue() == nil
		}
		return ok && d.PeekKind() != ']'
	}
	for ok := err == nil && open.Kind() == '{'; ok && d.PeekKind() == '"'; ok = d.SkipValue() == nil {
		quoted, err := d.ReadValue()
		if err != nil {
			return false
		}
		if w.name, _ = jsontext.AppendUnquote(w.name[:0], quoted); string(w.name) == step.name {
			return true
		}
	}
	return false
}

// unquoted returns the content of a valid JSON string, and any other value as it is.
func unquoted(value jsontext.Value, arena *vec.Arena) string {
	switch {
	case value.Kind() != '"':
		return vec.View(value)
	case bytes.IndexByte(value, '\\') < 0:
		return vec.View(value[1 : len(value)-1])
	}
	content, _ := jsontext.AppendUnquote(arena.Reserve(len(value)), value)
	return arena.Keep(content)
}

// fromJSON casts a JSON scalar as its text would be cast.
func fromJSON(b *binding) error {
	t := b.Result
	b.Fallible = true
	b.New = func() Kernel {
		p := text.NewParser(t, text.Options{})
		var texts []string
		var sel []int32
		return func(c *Call) {
			in := c.Args[0].Strings
			texts, sel = vec.Resize(texts, len(in)), sel[:0]
			for _, row := range c.Sel {
				if in[row] == "null" {
					c.Out.SetNull(row)
				} else {
					texts[row], sel = unquoted(vec.ViewBytes(in[row]), c.Arena), append(sel, row)
				}
			}
			p.Parse(c.Out, texts, sel, c.Arena, c.Fail)
		}
	}
	return nil
}

func toJSON(b *binding) error {
	return fresh(func() Kernel {
		write := text.NewJSONAppender(b.Params[0], nil)
		return writingKernel(func(dst []byte, r row) ([]byte, error) { return write(dst, r.Args[0], r.at), nil })
	})(b)
}
