package bind

import (
	"slices"

	"github.com/eventflux-go/eventflux/internal/expr"
	"github.com/eventflux-go/eventflux/internal/plan"
)

// innerJoins is a run of inner joins, which may be taken in any order.
type innerJoins struct {
	inputs     []*relation
	inputOf    []int // for each column
	conditions []*expr.Expr
}

func (all *innerJoins) add(r *relation) {
	j, first := r.joining, len(all.inputOf)
	if j == nil || j.preserved != [2]bool{} || j.asOf != nil || j.matchesTime {
		all.inputOf = append(all.inputOf, slices.Repeat([]int{len(all.inputs)}, len(r.columns))...)
		all.inputs = append(all.inputs, r)
		return
	}
	for _, e := range j.conditions {
		all.conditions = append(all.conditions, shifted(e, first))
	}
	all.add(j.sides[plan.Left])
	all.add(j.sides[plan.Right])
}

// hasKey reports whether an equality ties an input to those that are already joined.
func (all *innerJoins) hasKey(input int, joined []int) bool {
	return slices.ContainsFunc(all.conditions, func(e *expr.Expr) bool {
		uses := func(holds func(int) bool) bool {
			return e.Any(func(part *expr.Expr) bool { return part.Op == expr.Column && holds(all.inputOf[part.Index]) })
		}
		return e.Op == expr.Call && e.Name == "=" && uses(func(i int) bool { return i == input }) &&
			uses(func(i int) bool { return i != input }) && !uses(func(i int) bool { return i != input && !slices.Contains(joined, i) })
	})
}

// buildInKeyOrder is buildJoins, except that an input which no key ties to those before it waits for one that
// does. Otherwise FROM a, b, c WHERE a.x = c.x AND b.y = c.y would first pair every a with every b.
func (s *selection) buildInKeyOrder(r *relation, conditions []*expr.Expr) *relation {
	all := innerJoins{conditions: slices.Clone(conditions)}
	all.add(r)
	order, rest := []int{0}, plan.Indexes(len(all.inputs))[1:]
	for len(rest) > 0 {
		next := max(0, slices.IndexFunc(rest, func(input int) bool { return all.hasKey(input, order) }))
		order = append(order, rest[next])
		rest = slices.Delete(rest, next, next+1)
	}
	if slices.IsSorted(order) {
		return s.buildJoins(r, conditions)
	}

	var reordered *relation
	moved, width := make([]*expr.Expr, len(r.columns)), 0
	for _, index := range order {
		input, first := all.inputs[index], slices.Index(all.inputOf, index)
		for i := range input.columns {
			moved[first+i] = shifted(s.scopeOf(input, "").column(i), width)
		}
		if width += len(input.columns); reordered != nil {
			j := &joining{kind: plan.Pairs, sides: [2]*relation{reordered, input}, span: r.joining.span}
			input = &relation{columns: slices.Concat(reordered.columns, input.columns), joining: j}
		}
		reordered = input
	}
	for i, e := range all.conditions {
		all.conditions[i] = e.Substitute(moved)
	}
	var items []item
	for i, e := range moved {
		items = append(items, item{name: r.columns[i].Name, expr: e})
	}
	result := s.project(s.buildJoins(reordered, all.conditions), items)
	for i := 0; result != nil && i < len(r.columns); i++ {
		c := &result.columns[i]
		c.relation, c.hidden, c.rank = r.columns[i].relation, r.columns[i].hidden, r.columns[i].rank
	}
	return result
}
