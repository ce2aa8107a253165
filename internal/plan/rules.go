package plan

import (
	"fmt"
	"slices"

	"github.com/eventflux-go/eventflux/internal/expr"
	"github.com/eventflux-go/eventflux/vec"
)

// Rules does the work of many filters at once. It repeats a row for each rule that it passes, in the order of
// the rules, and appends that rule's labels. No expression of it can fail.
type Rules struct {
	Unary
	Index
	Rules  []Rule
	Labels vec.Schema
}

// Rule passes the rows that the index finds for it, and for which all of Rest holds.
type Rule struct {
	Rest   []*expr.Expr
	Labels []*expr.Expr // constants
}

// Schema implements [Node].
func (r *Rules) Schema() vec.Schema { return slices.Concat(r.Input.Schema(), r.Labels) }

func (r *Rules) String() string {
	return fmt.Sprintf("match %d rules, indexed by %s", len(r.Rules), expr.Join(r.Values()))
}

func (r *Rules) prune(wanted []bool) (moved []int) {
	wanted = wanted[:len(r.Input.Schema())]
	markUsed(wanted, r.Values()...)
	for _, rule := range r.Rules {
		markUsed(wanted, rule.Rest...)
	}
	moved = r.Input.prune(wanted)
	r.renumber(moved)
	for i, rule := range r.Rules {
		r.Rules[i].Rest = renumber(moved, rule.Rest...)
	}
	for i := range r.Labels {
		moved = append(moved, len(r.Input.Schema())+i)
	}
	return moved
}

func (r *Rules) meaning(in []meaning) meaning {
	parts := []any{in[0].ofAll(r.Values()), r.Boxes}
	for _, subject := range r.Subjects {
		parts = append(parts, subject.Texts)
	}
	for _, rule := range r.Rules {
		parts = append(parts, in[0].ofAll(rule.Rest), in[0].ofAll(rule.Labels))
	}
	return ownMeaning(r, in, append(parts, in[0].columns)...)
}
