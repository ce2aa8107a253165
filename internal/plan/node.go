package plan

import (
	"slices"

	"github.com/eventflux-go/eventflux/internal/expr"
	"github.com/eventflux-go/eventflux/vec"
)

// Node is a relational operator. Each kind has all that the plan knows of it in one place.
type Node interface {
	Schema() vec.Schema
	// Inputs returns the places of the node's inputs, so that a rule can replace them.
	Inputs() []*Node
	// Updating reports whether the node yields a changelog.
	Updating() bool
	// String says in one line what the node does.
	String() string

	// prune makes the node yield the wanted columns and as few others as it can. It returns where each
	// column that remains now is, and may change wanted.
	prune(wanted []bool) (moved []int)
	// meaning describes the node's rows, given those of its inputs.
	meaning(inputs []meaning) meaning
}

// Stateful is a node that remembers rows.
type Stateful interface {
	Node
	// Bound says what bounds the node's state. It starts with "unbounded" if nothing does.
	Bound() string
	// UsesEventTime reports whether the node's results depend on the watermark.
	UsesEventTime() bool
}

// UsesTTL reports whether a time to live frees any state of a tree.
func UsesTTL(root Node) (uses bool) {
	Walk(root, func(n Node) {
		switch n := n.(type) {
		case *Aggregate:
			uses = uses || n.TTL > 0
		case *Join:
			uses = uses || n.TTL > 0
		case *Over:
			uses = uses || n.TTL > 0
		case *Rank:
			uses = uses || n.TTL > 0
		}
	})
	return uses
}

// Walk calls visit on each node of a tree, inputs first.
func Walk(n Node, visit func(Node)) {
	for _, input := range n.Inputs() {
		Walk(*input, visit)
	}
	visit(n)
}

// Unary is embedded by nodes with one input.
type Unary struct{ Input Node }

// Inputs implements [Node].
func (u *Unary) Inputs() []*Node { return []*Node{&u.Input} }

// Updating implements [Node], for a node that passes changes on.
func (u *Unary) Updating() bool { return u.Input.Updating() }

// Columns returns a reference to each column of a schema.
func Columns(schema vec.Schema) []*expr.Expr {
	columns := make([]*expr.Expr, len(schema))
	for i := range schema {
		columns[i] = expr.ColumnOf(schema, i)
	}
	return columns
}

// Indexes returns 0 to n-1.
func Indexes(n int) []int { return compact(everything(n)) }

// KeyFields returns some fields of a node, as the key of saved state.
func KeyFields(n Node, keys []int) vec.Schema { return Nullable(pick(n.Schema(), keys)) }

// Nullable returns fields that may all be NULL, so that saved rows keep their layout when a constraint is added.
func Nullable(fields vec.Schema) vec.Schema {
	fields = slices.Clone(fields)
	for i := range fields {
		fields[i].NotNull = false
	}
	return fields
}

func pick[S ~[]E, E any](from S, indexes []int) S {
	picked := make(S, len(indexes))
	for i, index := range indexes {
		picked[i] = from[index]
	}
	return picked
}
