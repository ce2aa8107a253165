// Package template compiles a sink's output template: literal text around {{variables}}. It knows no
// format. Each format escapes the values for the places that they stand in.
package template

import (
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/eventflux-go/eventflux/clock"
	"github.com/eventflux-go/eventflux/connector"
	"github.com/eventflux-go/eventflux/internal/diag"
	"github.com/eventflux-go/eventflux/vec"
)

// Template is Literals[0], Variables[0], Literals[1] and so on. It ends with a literal, which like any
// other may be empty.
type Template struct {
	Literals  []string
	Variables []Variable
	stream    string
}

// Variable is a place for a value.
type Variable struct {
	Name   string // as it was declared
	Type   vec.Type
	column int // of the stream, or one of the sources below
}

// Sources of values that are not columns.
const (
	now = -1 - iota
	streamName
	null
)

// Parse compiles a template for the rows of a stream, and reports all its mistakes at once.
func Parse(text string, stream connector.Stream) (*Template, error) {
	t := &Template{stream: stream.Name}
	known := variables(stream.Schema)
	var mistakes []error
	for {
		literal, rest, found := strings.Cut(text, "{{")
		for ; strings.HasPrefix(rest, "{"); rest = rest[1:] {
			literal += "{"
		}
		if t.Literals = append(t.Literals, literal); !found {
			return t, errors.Join(mistakes...)
		}
		name, after, closed := strings.Cut(rest, "}}")
		if !closed {
			return t, errors.Join(append(mistakes, fmt.Errorf("the template never closes '{{%.20s' with '}}'", rest))...)
		}
		v, err := resolve(strings.TrimSpace(name), known)
		t.Variables, mistakes, text = append(t.Variables, v), append(mistakes, err), after
	}
}

// variables lists the columns, then the system variables, which a column of the same name thus hides.
func variables(schema vec.Schema) []Variable {
	var known []Variable
	for i, f := range schema {
		known = append(known, Variable{f.Name, f.Type, i})
	}
	instant := vec.Type{Kind: vec.TimestampTZ, Precision: 3}
	eventTime := Variable{"_eventTime", instant, null}
	i := slices.IndexFunc(schema, func(f vec.Field) bool { return f.EventTime })
	if i < 0 {
		i = slices.IndexFunc(schema, func(f vec.Field) bool { return f.Type.Kind.IsTimestamp() })
	}
	if i >= 0 {
		eventTime.Type, eventTime.column = schema[i].Type, i
	}
	return append(known, Variable{"_timestamp", instant, now}, eventTime,
		Variable{"_streamName", vec.String.Type(), streamName})
}

func resolve(name string, known []Variable) (Variable, error) {
	names := make([]string, len(known))
	for i, v := range known {
		if names[i] = v.Name; strings.EqualFold(v.Name, name) {
			return v, nil
		}
	}
	advice := "it may use " + strings.Join(names, ", ")
	if strings.ContainsAny(name, "(#|") {
		advice = "a template only names columns, so compute the value in the query"
	} else if nearest, ok := diag.Nearest(name, names); ok {
		advice = fmt.Sprintf("did you mean '{{%s}}'?", nearest)
	}
	return Variable{}, fmt.Errorf("the template has an unknown variable '{{%s}}'; %s", name, advice)
}

// Binder finds the values of a template's variables. It is not safe for concurrent use.
type Binder struct {
	template *Template
	clock    clock.Clock
	vectors  []*vec.Vector
}

// NewBinder returns a binder that reads _timestamp from c.
func (t *Template) NewBinder(c clock.Clock) *Binder {
	b := &Binder{template: t, clock: c}
	for _, v := range t.Variables {
		b.vectors = append(b.vectors, vec.New(v.Type, 0))
	}
	return b
}

// Bind returns a vector for each variable, with the rows of batch. They last until the next call.
func (b *Binder) Bind(batch *vec.Batch) []*vec.Vector {
	for i, variable := range b.template.Variables {
		if variable.column >= 0 {
			b.vectors[i] = batch.Cols[variable.column]
			continue
		}
		v := b.vectors[i]
		switch v.Reset(batch.Rows); variable.column {
		case now:
			fill(v.Ints, b.clock.Now().UnixMilli()*1000)
		case streamName:
			fill(v.Strings, b.template.stream)
		case null:
			fill(v.NullMask(), true)
		}
	}
	return b.vectors
}

func fill[T any](values []T, value T) {
	for i := range values {
		values[i] = value
	}
}
