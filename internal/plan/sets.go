package plan

import (
	"fmt"
	"slices"

	"github.com/eventflux-go/eventflux/vec"
)

// Union has the rows of all its inputs, whose columns have the same types.
type Union struct {
	Operands []Node
	// Order, if not nil, lists the operands in the order that their rows go if one event causes them.
	Order []int
}

// Schema implements [Node].
func (u *Union) Schema() vec.Schema { return u.Operands[0].Schema() }

// Inputs implements [Node].
func (u *Union) Inputs() (places []*Node) {
	for i := range u.Operands {
		places = append(places, &u.Operands[i])
	}
	return places
}

// Updating implements [Node].
func (u *Union) Updating() bool { return slices.ContainsFunc(u.Operands, Node.Updating) }

func (*Union) String() string { return "union all" }

func (u *Union) prune(wanted []bool) (moved []int) {
	for i, operand := range u.Operands {
		exact, isProjection := operand.(*Project)
		if !isProjection { // any other may keep more than is wanted
			exact = Widen(operand)
		}
		exact.prune(wanted)
		u.Operands[i] = exact
	}
	return compact(wanted)
}

func (u *Union) meaning(in []meaning) meaning {
	m := ownMeaning(u, in, "union")
	for column := range m.columns {
		var parts []any
		for _, operand := range in {
			parts = append(parts, operand.columns[column])
		}
		m.columns[column] = digest(parts...)
	}
	return m
}

// Repeat emits each row several times, and appends a column that numbers the copies from 0.
type Repeat struct {
	Unary
	// Times is the column that says how often.
	Times int
}

// Schema implements [Node].
func (r *Repeat) Schema() vec.Schema {
	return slices.Concat(r.Input.Schema(), vec.Schema{{Name: "copy", Type: vec.BigInt.Type()}})
}

func (r *Repeat) String() string {
	return fmt.Sprintf("repeat %s times", r.Input.Schema()[r.Times].Name)
}

func (r *Repeat) prune(wanted []bool) (moved []int) { return pruneAppending(r.Input, wanted, &r.Times) }

func (r *Repeat) meaning(in []meaning) meaning {
	copies := digest("repeat", in[0].column(r.Times))
	m := in[0].narrowed(copies)
	m.columns = append(slices.Clip(m.columns), copies)
	return m
}
