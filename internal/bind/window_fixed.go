package bind

import (
	"slices"

	"github.com/eventflux-go/eventflux/internal/aggregate"
	"github.com/eventflux-go/eventflux/internal/expr"
	"github.com/eventflux-go/eventflux/internal/plan"
)

// windowRows builds the window under an aggregate. If WHERE or a call reads the clock or is random, a sliding window
// holds that value with each row, in a further column, so that the row leaves as it came.
func (g *grouping) windowRows() plan.Node {
	r, own := g.input, g.input.window
	first := len(r.node.Schema())
	if !g.isSliding() || !own.joined && first != own.first {
		return own.rows(r, false)
	}
	wider, width := plan.Widen(r.node), len(r.columns)
	fix := func(place **expr.Expr) {
		if *place == nil || (*place).Repeatable() {
			return
		}
		*place = (*place).Rewrite(func(part *expr.Expr) *expr.Expr {
			if len(part.Args) > 0 || part.Repeatable() {
				return nil
			}
			index := width + wider.Add(part.String(), part) - first
			return &expr.Expr{Op: expr.Column, Type: part.Type, Name: part.String(), Index: index}
		})
	}
	fix(&g.where)
	for _, c := range g.calls {
		fix(&c.arg)
		fix(&c.filter)
	}
	own.stores = own.stores || len(wider.Exprs) > first ||
		slices.ContainsFunc(g.calls, func(c *call) bool { return c.function.ByArrival && c.function != aggregate.Latest })
	if len(wider.Exprs) == first {
		return own.rows(r, false)
	}
	r.node, r.columns = wider, append(r.columns, relationOf("", wider.Fields[first:]).hide()...)
	all, end := plan.Widen(own.rows(r, false)), len(wider.Exprs)
	all.Exprs = slices.Concat(all.Exprs[:first], all.Exprs[end:], all.Exprs[first:end])
	all.Fields = slices.Concat(all.Fields[:first], all.Fields[end:], all.Fields[first:end])
	return all
}
