package plan

import (
	"fmt"
	"slices"
	"strings"

	"github.com/eventflux-go/eventflux/vec"
)

// Unnest repeats a row for each element of an array or entry of a map, and appends parts of that.
type Unnest struct {
	Unary
	Column int // which holds the array or map
	// Outer keeps a row that has no elements, with NULL for each part.
	Outer bool
	// Parts says what each of Fields holds: an index into [UnnestedFields], or Ordinal.
	Parts  []int
	Fields vec.Schema
}

// Ordinal is the part that numbers the elements of each value from 1.
const Ordinal = -1

// UnnestedFields returns the parts of each element of an ARRAY or MAP type. Only the element of an array
// of anything but ROW has no name.
func UnnestedFields(t vec.Type) vec.Schema {
	switch {
	case t.Kind == vec.Map:
		return vec.Schema{{Name: "key", Type: t.Key()}, {Name: "value", Type: t.Element()}}
	case t.Element().Kind == vec.Row:
		return slices.Clone(t.Element().Parts())
	}
	return vec.Schema{{Type: t.Element()}}
}

// Schema implements [Node].
func (u *Unnest) Schema() vec.Schema { return slices.Concat(u.Input.Schema(), u.Fields) }

func (u *Unnest) String() string {
	line := fmt.Sprintf("unnest %s (%s)", u.Input.Schema()[u.Column].Name, strings.Join(u.Fields.Names(), ", "))
	if u.Outer {
		line += ", keeping rows without elements"
	}
	return line
}

func (u *Unnest) prune(wanted []bool) (moved []int) {
	width := len(u.Input.Schema())
	u.Parts, u.Fields = keep(u.Parts, wanted[width:]), keep(u.Fields, wanted[width:])
	moved = pruneInput(u.Input, wanted[:width:width], &u.Column)
	for _, at := range compact(wanted[width:]) {
		if at != NoColumn {
			at += len(u.Input.Schema())
		}
		moved = append(moved, at)
	}
	return moved
}

func (u *Unnest) meaning(in []meaning) meaning {
	elements := digest("unnest", in[0].column(u.Column), u.Outer)
	m := in[0].narrowed(elements)
	m.columns = slices.Clone(m.columns)
	for _, part := range u.Parts {
		m.columns = append(m.columns, digest(elements, part))
	}
	return m
}
