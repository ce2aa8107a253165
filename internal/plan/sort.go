package plan

import (
	"fmt"
	"math"
	"slices"
	"strings"

	"github.com/eventflux-go/eventflux/vec"
)

// SortKey is one key of an order.
type SortKey struct {
	Column                 int
	Descending, NullsFirst bool
}

// Order is an ORDER BY. Rows that it leaves tied go by arrival. Those of a changelog go by their other
// columns, since their order of arrival depends on which changes were merged.
type Order []SortKey

// Total returns the order that also settles the ties among a node's rows, as far as their values can.
func (o Order) Total(input Node) Order {
	total := slices.Clone(o)
	for column := range len(input.Schema()) * vec.Bit(input.Updating()) {
		if !slices.ContainsFunc(o, func(key SortKey) bool { return key.Column == column }) {
			total = append(total, SortKey{Column: column})
		}
	}
	return total
}

func (o Order) describe(input Node) string {
	if len(o) == 0 {
		return ""
	}
	var keys []string
	for _, key := range o {
		text := input.Schema()[key.Column].Name
		if key.Descending {
			text += " descending"
		}
		if key.NullsFirst != key.Descending {
			text += map[bool]string{true: " with NULL first", false: " with NULL last"}[key.NullsFirst]
		}
		keys = append(keys, text)
	}
	return " in order of " + strings.Join(keys, ", ")
}

func (o Order) places() (places []*int) {
	for i := range o {
		places = append(places, &o[i].Column)
	}
	return places
}

func (o Order) digest(in meaning) string {
	var parts []any
	for _, key := range o {
		parts = append(parts, in.column(key.Column), key.Descending, key.NullsFirst)
	}
	return digest(parts...)
}

// NoLimit is the last place of a [Range] that has no end.
const NoLimit = math.MaxInt64

// Range is the places from First to Last, which count from 1.
type Range struct{ First, Last int64 }

// AllPlaces leaves no row out.
var AllPlaces = Range{1, NoLimit}

func (r Range) String() string {
	switch {
	case r == AllPlaces:
		return ""
	case r.Last == NoLimit:
		return fmt.Sprintf(", from place %d", r.First)
	}
	return fmt.Sprintf(", places %d to %d", r.First, r.Last)
}

// Sort holds its input, which may be a changelog, until that ends. It then emits the rows in order, with a
// column appended that numbers each run of rows whose keys are equal.
type Sort struct {
	Unary
	Order Order
}

// Schema implements [Node].
func (s *Sort) Schema() vec.Schema {
	return slices.Concat(s.Input.Schema(), vec.Schema{{Name: "run", Type: vec.BigInt.Type()}})
}

// Updating implements [Node].
func (*Sort) Updating() bool { return false }

// Bound implements [Stateful].
func (*Sort) Bound() string { return "unbounded, every row until the input ends" }

// UsesEventTime implements [Stateful].
func (*Sort) UsesEventTime() bool { return false }

func (s *Sort) String() string { return "emit at the end" + s.Order.describe(s.Input) }

func (s *Sort) prune(wanted []bool) (moved []int) {
	return pruneAppending(s.Input, wanted, s.Order.places()...)
}

func (s *Sort) meaning(in []meaning) meaning {
	return ownMeaning(s, in, "sort", s.Order.digest(in[0]), s.Input.Updating(), in[0].columns)
}
