package text

import (
	"errors"
	"fmt"
	"strings"

	"github.com/go-json-experiment/json/jsontext"

	"github.com/eventflux-go/eventflux/vec"
)

// ColumnParser is a [Parser], or stands in for one.
type ColumnParser interface {
	Parse(out *vec.Vector, in []string, sel []int32, arena *vec.Arena, fail func(row int32, err error))
}

// PathError is the failure of a value inside a nested one.
type PathError struct {
	Path  string // such as .lines[2].sku, where elements count from 1
	Cause error
}

func (e *PathError) Error() string { return fmt.Sprintf("at %s: %v", e.Path, e.Cause) }
func (e *PathError) Unwrap() error { return e.Cause }

// Within returns the failure of a part as that of the value which holds it, one step further out.
func Within(step string, cause error) error {
	if inner, ok := errors.AsType[*PathError](cause); ok {
		return &PathError{step + inner.Path, inner.Cause}
	}
	return &PathError{step, cause}
}

// parseNested reads JSON texts in three passes: it deals their pieces out to the shelves, parses each
// shelf of simple values as one column, and packs the results from the inside out.
func (p *Parser) parseNested(out *vec.Vector, in []string, sel []int32, arena *vec.Arena, fail func(int32, error)) {
	top := p.shelf
	top.clear()
	for _, row := range sel {
		s := in[row]
		if p.options.ValidJSON || jsontext.Value(vec.ViewBytes(s)).IsValid(allowDuplicates) {
			top.read(s, skipSpace(s, 0), arena)
		} else {
			top.refuse(top.add(""), s, errNotJSON)
		}
	}
	top.finish(arena)
	for i, row := range sel {
		if len(top.failures) > 0 && top.failures[int32(i)] != nil {
			fail(row, top.failures[int32(i)])
		} else if out.Strings[row] = top.values.Strings[i]; top.values.IsNull(int32(i)) {
			out.SetNull(row)
		}
	}
}

// shelf gathers what a batch has at one place in a nested type. Each value gets the next slot.
type shelf struct {
	typ      vec.Type
	texts    []string
	nulls    []int32
	values   vec.Vector
	failures map[int32]error

	// Of a simple type. Strings have a parser of their own, since they may spell numbers otherwise.
	bare, quoted           ColumnParser
	bareSlots, quotedSlots []int32
	fail                   func(slot int32, cause error)

	// Of a nested type.
	parts   []*shelf
	filled  []int32        // the slots that hold an array or an object
	links   []int32        // for each of those, the slot of each field, or the end of the elements' slots
	exact   []bool         // which fields of the ROW being read were named in their own letter case
	fields  map[string]int // by name
	usual   []int          // the field that came after each other one last time, and then the first
	builder vec.Builder
}

const noSlot = -1

func newShelf(t vec.Type, o Options) *shelf {
	s := &shelf{typ: t, failures: map[int32]error{}, fields: map[string]int{}}
	s.values.Type, s.fail = t, func(slot int32, cause error) { s.failures[slot] = cause }
	for i, part := range t.Parts() {
		s.parts, s.fields[part.Name] = append(s.parts, newShelf(part.Type, o)), i
	}
	if t.Kind.IsNested() {
		s.exact, s.usual = make([]bool, len(s.parts)), make([]int, len(s.parts)+1)
		return s
	}
	o.ValidUTF8, o.Padded = true, o.Padded && o.ValidJSON
	s.quoted = o.NewParser(t)
	if o.DecimalMark == ',' {
		o.DecimalMark = '.'
	}
	s.bare = o.NewParser(t)
	return s
}

func (s *shelf) clear() {
	s.texts, s.nulls, s.filled, s.links = s.texts[:0], s.nulls[:0], s.filled[:0], s.links[:0]
	s.bareSlots, s.quotedSlots = s.bareSlots[:0], s.quotedSlots[:0]
	clear(s.failures)
	for _, part := range s.parts {
		part.clear()
	}
}

func (s *shelf) add(text string) (slot int32) {
	s.texts = append(s.texts, text)
	return int32(len(s.texts) - 1)
}

var (
	errNotJSON   = errors.New("it is not JSON")
	errNotString = errors.New("it is not a string")
	errNotArray  = errors.New("it is not an array")
	errNotObject = errors.New("it is not an object")
)

func (s *shelf) refuse(slot int32, text string, cause error) {
	s.failures[slot] = fmt.Errorf("%s is not a valid %v: %w", Quote(text), s.typ, cause)
}

// read takes the value that starts at pos in valid JSON, and returns where it ends.
func (s *shelf) read(doc string, pos int, arena *vec.Arena) (end int) {
	switch first, kind := doc[pos], s.typ.Kind; {
	case first == 'n':
		s.nulls = append(s.nulls, s.add(""))
		return pos + len("null")
	case first == '"' && !kind.IsNested() && kind != vec.JSON:
		content, end := readString(doc, pos, arena)
		s.addString(content)
		return end
	case first == '[' && kind == vec.Array, first == '{' && kind == vec.Map:
		return s.readElements(doc, pos, arena)
	case first == '{' && kind == vec.Row:
		return s.readFields(doc, pos, arena)
	}
	end = skipValue(doc, pos)
	switch slot := s.add(doc[pos:end]); s.typ.Kind {
	case vec.String, vec.JSON:
	case vec.Bytes:
		s.refuse(slot, doc[pos:end], errNotString)
	case vec.Array:
		s.refuse(slot, doc[pos:end], errNotArray)
	case vec.Map, vec.Row:
		s.refuse(slot, doc[pos:end], errNotObject)
	default:
		s.bareSlots = append(s.bareSlots, slot)
	}
	return end
}

func (s *shelf) addString(content string) {
	if slot := s.add(content); s.typ.Kind != vec.String {
		s.quotedSlots = append(s.quotedSlots, slot)
	}
}

func (s *shelf) readElements(doc string, pos int, arena *vec.Arena) int {
	elements := s.parts[len(s.parts)-1]
	for pos = skipSpace(doc, pos+1); !isCloser(doc[pos]); {
		if s.typ.Kind == vec.Map {
			var key string
			key, pos = readKey(doc, pos, arena)
			s.parts[0].addString(key)
		}
		pos = skipComma(doc, elements.read(doc, pos, arena))
	}
	s.filled, s.links = append(s.filled, s.add("")), append(s.links, int32(len(elements.texts)))
	return pos + 1
}

func (s *shelf) readFields(doc string, pos int, arena *vec.Arena) int {
	base, previous, fields := len(s.links), len(s.parts), s.typ.Parts()
	for i := range s.parts {
		s.links, s.exact[i] = append(s.links, noSlot), false
	}
	for pos = skipSpace(doc, pos+1); !isCloser(doc[pos]); pos = skipComma(doc, pos) {
		var key string
		key, pos = readKey(doc, pos, arena)
		i, exact := s.usual[previous], true
		if fields[i].Name != key {
			if i, exact = s.fields[key]; !exact {
				i = fields.Index(key)
			}
		}
		if i < 0 || !exact && s.exact[i] {
			pos = skipValue(doc, pos)
			continue
		}
		s.usual[previous], previous = i, i
		s.links[base+i], s.exact[i] = int32(len(s.parts[i].texts)), exact
		pos = s.parts[i].read(doc, pos, arena)
	}
	s.filled = append(s.filled, s.add(""))
	return pos + 1
}

// finish gives each slot a value or a failure.
func (s *shelf) finish(arena *vec.Arena) {
	if s.typ.Kind.Storage() == vec.Strings {
		s.values.Strings = s.texts
	}
	s.values.Reset(len(s.texts))
	for _, slot := range s.nulls {
		s.values.SetNull(slot)
	}
	if !s.typ.Kind.IsNested() {
		s.bare.Parse(&s.values, s.texts, s.bareSlots, arena, s.fail)
		s.quoted.Parse(&s.values, s.texts, s.quotedSlots, arena, s.fail)
		return
	}
	troubled := false
	for _, part := range s.parts {
		part.finish(arena)
		troubled = troubled || len(part.failures) > 0
	}
	if s.typ.Kind == vec.Row {
		s.packRows(troubled, arena)
	} else {
		s.packElements(troubled, arena)
	}
}

func (s *shelf) packRows(troubled bool, arena *vec.Arena) {
	for n, slot := range s.filled {
		for i, link := range s.links[n*len(s.parts):][:len(s.parts)] {
			switch part := s.parts[i]; {
			case link == noSlot:
				s.builder.Add(vec.Item{Null: true})
			case troubled && part.failures[link] != nil && s.failures[slot] == nil:
				s.failures[slot] = Within("."+s.typ.Parts()[i].Name, part.failures[link])
			default:
				s.builder.AddRow(&part.values, link)
			}
		}
		s.values.Strings[slot] = s.builder.Finish(arena)
	}
}

func (s *shelf) packElements(troubled bool, arena *vec.Arena) {
	first, last, start := &s.parts[0].values, &s.parts[len(s.parts)-1].values, int32(0)
	for n, slot := range s.filled {
		end := s.links[n]
		switch {
		case troubled && s.blame(slot, start, end):
		case s.typ.Kind == vec.Array:
			s.values.Strings[slot] = first.Pack(start, end, arena)
		default:
			keys, values := vec.List(first.Pack(start, end, arena)), vec.List(last.Pack(start, end, arena))
			s.values.Strings[slot] = s.builder.Map(first.Type.Kind, keys, values, arena)
		}
		start = end
	}
}

// blame gives a slot the first failure among its elements, if there is one.
func (s *shelf) blame(slot, start, end int32) bool {
	keys, elements := s.parts[0], s.parts[len(s.parts)-1]
	for at := start; at < end && s.failures[slot] == nil; at++ {
		switch cause := elements.failures[at]; {
		case s.typ.Kind == vec.Map && keys.failures[at] != nil:
			s.failures[slot] = fmt.Errorf("the key %w", keys.failures[at])
		case cause == nil:
		case s.typ.Kind == vec.Map:
			key := NewPrinter(keys.typ, ISO).Append(nil, &keys.values, at)
			s.failures[slot] = Within(fmt.Sprintf("['%.60s']", strings.ReplaceAll(string(key), "'", "''")), cause)
		default:
			s.failures[slot] = Within(fmt.Sprintf("[%d]", at-start+1), cause)
		}
	}
	return s.failures[slot] != nil
}
