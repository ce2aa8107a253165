package scalar

import (
	"errors"
	"fmt"
	"strings"

	"github.com/eventflux-go/eventflux/vec"
	"github.com/eventflux-go/eventflux/vec/text"
)

func jsonOperators() []*Function {
	return []*Function{
		define("->", "A member of a JSON object, or an element counted from 0, or from the end if negative; "+
			"NULL if there is none.", `'{"a": [5, 6]}' -> 'a' -> 0 => 5`, jsonMemberForms(0, asJSON)...),
		define("->>", "Like `->`, as text: a string without its quotes, and NULL for `null`.",
			`'{"a": "x"}' ->> 'a' => x`, jsonMemberForms(0, asContent)...),
	}
}

func jsonShapeFunctions() []*Function {
	return []*Function{
		define("json_object, json_build_object, jsonb_build_object",
			"An object of keys and values, also written `key VALUE value`. A NULL key is an error.",
			`json_object('id' VALUE 7, 'note' VALUE NULL) => {"id":7,"note":null}`,
			form{"[key_and_value ANY...] -> JSON", jsonObject}),
		define("json_array", "An array of the values that are not NULL.", `json_array(1, NULL, 'a') => [1,"a"]`,
			form{"[x ANY...] -> JSON", jsonArray(false)}),
		define("json_build_array, jsonb_build_array", "An array of all the values.",
			`json_build_array(1, NULL, 'a') => [1,null,"a"]`, form{"[x ANY...] -> JSON", jsonArray(true)}),
		define("json_array_length, jsonb_array_length", "The number of elements; NULL for what is not an array.",
			"json_array_length('[1, [2, 3]]') => 2", form{"json JSON|STRING -> INT", computes(func(r row) int64 {
				if r.json()[0] != '[' {
					r.setNull()
					return 0
				}
				return countMembers(r.json())
			}).with(takesJSON)}),
		define("json_typeof, jsonb_typeof", "One of `object`, `array`, `string`, `number`, `boolean` and `null`.",
			"json_typeof('-1.5') => number", form{"json JSON|STRING -> STRING", computes(func(r row) string {
				names := [...]string{"number", "object", "array", "string", "boolean", "boolean", "null"}
				return names[1+strings.IndexByte(`{["tfn`, r.json()[0])]
			}).with(takesJSON).with(plain)}),
	}
}

func takesJSON(b *binding) { b.Params[0] = vec.JSON.Type() }

// json returns the first argument without the space before it.
func (r row) json() string { return strings.TrimSpace(r.text(0)) }

func countMembers(value string) (n int64) {
	for range text.Members(value) {
		n++
	}
	return n
}

// memberResult says how an operator gives the member that it finds.
type memberResult string

const (
	asJSON    memberResult = "JSON"
	asContent memberResult = "STRING"
)

// jsonMemberForms returns the forms that take a key and a position. Positions count from first. Operators
// that count from 0 are PostgreSQL's, which also take negative ones, and text in place of JSON.
func jsonMemberForms(first int64, result memberResult) []form {
	give := func(r row, member string) string {
		if result == asContent && member != "" {
			return r.orNull(unquoted(vec.ViewBytes(member), r.Arena), member != "null")
		}
		return r.orNull(member, member != "")
	}
	subject := "json " + [...]string{"JSON|STRING", "JSON"}[first]
	return []form{
		{subject + ", key STRING -> " + string(result), computes(func(r row) string {
			return give(r, memberCalled(r.json(), r.text(1)))
		}).with(takesJSON)},
		{subject + ", n BIGINT -> " + string(result), computes(func(r row) string {
			value, n := r.json(), r.int(1)
			if value[0] != '[' || n < first && first > 0 {
				return give(r, "")
			}
			if n < 0 {
				n += countMembers(value)
			}
			return give(r, elementAt(value, n-first))
		}).with(takesJSON)},
	}
}

// memberCalled returns the last member of that name, as a decoder does, or else "".
func memberCalled(value, name string) (found string) {
	if value[0] == '{' {
		for key, member := range text.Members(value) {
			if key == name {
				found = member
			}
		}
	}
	return found
}

func elementAt(array string, index int64) string {
	for _, element := range text.Members(array) {
		if index--; index == -1 {
			return element
		}
	}
	return ""
}

// writesJSON implements a function that is given a way to append each of its arguments as JSON.
func writesJSON(f func(dst []byte, r row, appendArg func(dst []byte, r row, i int) []byte) ([]byte, error)) impl {
	return func(b *binding) error {
		b.SeesNulls = true
		return fresh(func() Kernel {
			var appenders []text.Appender
			for _, t := range b.Params {
				appenders = append(appenders, text.NewJSONAppender(t, nil))
			}
			appendArg := func(dst []byte, r row, i int) []byte {
				if r.Args[i].IsNull(r.at) {
					return append(dst, "null"...)
				}
				return appenders[i](dst, r.Args[i], r.at)
			}
			return writingKernel(func(dst []byte, r row) ([]byte, error) { return f(dst, r, appendArg) })
		})(b)
	}
}

func jsonArray(keepsNulls bool) impl {
	return writesJSON(func(dst []byte, r row, appendArg func([]byte, row, int) []byte) ([]byte, error) {
		dst = append(dst, '[')
		for i, arg := range r.Args {
			if keepsNulls || !arg.IsNull(r.at) {
				dst = appendArg(separate(dst), r, i)
			}
		}
		return append(dst, ']'), nil
	})
}

// separate appends a comma unless dst is only an opening bracket.
func separate(dst []byte) []byte { return append(dst, ","[:vec.Bit(len(dst) > 1)]...) }

var errNullName = errors.New("the key of a JSON object cannot be NULL")

func jsonObject(b *binding) error {
	if len(b.args)%2 != 0 {
		return errors.New("the last key has no value")
	}
	for i := 0; i < len(b.args); i += 2 {
		if t := b.Params[i]; t.Kind.IsNested() || t.Kind == vec.JSON {
			return fmt.Errorf("a key cannot be %v", t)
		}
		b.Params[i] = vec.String.Type()
		_, known := constant[string](b, i)
		b.Fallible = b.Fallible || !known
	}
	return writesJSON(func(dst []byte, r row, appendArg func([]byte, row, int) []byte) ([]byte, error) {
		dst = append(dst, '{')
		for i := 0; i < len(r.Args); i += 2 {
			if r.Args[i].IsNull(r.at) {
				return nil, errNullName
			}
			dst = appendArg(append(appendArg(separate(dst), r, i), ':'), r, i+1)
		}
		return append(dst, '}'), nil
	})(b)
}
