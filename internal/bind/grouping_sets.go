package bind

import (
	"slices"

	"github.com/eventflux-go/eventflux/internal/expr"
	"github.com/eventflux-go/eventflux/internal/sql"
	"github.com/eventflux-go/eventflux/vec"
)

// setNumber returns the number of a row's grouping set. Each row is repeated once for each set, with the keys
// that the set lacks made NULL, so that one aggregate serves them all.
func (g *grouping) setNumber() *expr.Expr {
	if g.set == nil {
		g.set = g.postpone("grouping set", vec.BigInt.Type(), nil, func(r *relation, _ []*expr.Expr) *expr.Expr {
			times := r.compute(expr.Constant(vec.BigInt.Type(), int64(len(g.query.Sets))))
			return g.scopeOf(r, "").column(r.repeat(times))
		})
	}
	return g.set
}

// lacking returns the numbers of the sets that do not group by a key.
func (g *grouping) lacking(key *expr.Expr) (numbers []*expr.Expr) {
	if !slices.ContainsFunc(g.keys[:min(len(g.keys), len(g.query.GroupBy))], key.Equal) {
		return nil
	}
	for n, set := range g.query.Sets {
		if !slices.ContainsFunc(set, func(place int) bool { return g.keys[place].Equal(key) }) {
			numbers = append(numbers, expr.Constant(vec.BigInt.Type(), int64(n)))
		}
	}
	return numbers
}

// unlessLacking returns value where the row's set groups by a key, and otherwise the alternative.
func (g *grouping) unlessLacking(key, value, alternative *expr.Expr) *expr.Expr {
	numbers := g.lacking(key)
	if numbers == nil {
		return value
	}
	lacks := g.operator("in", g.query.Span, slices.Insert(numbers, 0, g.setNumber())...)
	return &expr.Expr{Op: expr.Case, Type: value.Type, Args: []*expr.Expr{lacks, alternative, value}}
}

// totals returns the keys of the sets that group by nothing, not even a partition.
func (g *grouping) totals(keys []*expr.Expr) (rows [][]*expr.Expr) {
	for n, set := range g.query.Sets {
		if len(set) > 0 || g.input.partitionColumns() != nil {
			continue
		}
		var row []*expr.Expr
		for _, key := range keys {
			if row = append(row, expr.Null(key.Type)); key == g.set {
				row[len(row)-1] = expr.Constant(key.Type, int64(n))
			}
		}
		rows = append(rows, row)
	}
	return rows
}

// groupingBits binds GROUPING(a, b, ...): a bit for each key, which is set where the row's set lacks it.
func (in *scope) groupingBits(c *sql.Call) *expr.Expr {
	g := in.grouping
	keys, ok := in.bindAll(c.Args, in.bind)
	if !ok || g != nil && slices.Contains(g.keys, nil) {
		return nil
	}
	const mostBits = 31
	if g == nil || len(keys) == 0 || len(keys) > mostBits || slices.ContainsFunc(keys, func(key *expr.Expr) bool { return !g.isKey(key) }) {
		in.problems.Errorf(c.Span, "%s takes keys of GROUP BY, in the select list or HAVING", c.Func.Span.Text())
		return nil
	}
	number := func(n int64) *expr.Expr { return expr.Constant(vec.Int.Type(), n) }
	bits := number(0)
	for i, key := range keys {
		bits = in.operator("+", c.Span, bits, g.unlessLacking(key, number(0), number(1<<(len(keys)-1-i))))
	}
	return bits
}
