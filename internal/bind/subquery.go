package bind

import (
	"errors"
	"slices"

	"github.com/eventflux-go/eventflux/internal/aggregate"
	"github.com/eventflux-go/eventflux/internal/diag"
	"github.com/eventflux-go/eventflux/internal/expr"
	"github.com/eventflux-go/eventflux/internal/plan"
	"github.com/eventflux-go/eventflux/internal/scalar"
	"github.com/eventflux-go/eventflux/internal/sql"
	"github.com/eventflux-go/eventflux/vec"
)

// correlation is how a subquery's WHERE refers to the query around it. In a condition, outer column i has the
// index -1-i.
type correlation struct {
	outer      *relation
	conditions []*expr.Expr
	// width is the number of the subquery's own items. Those after them are what the conditions need.
	width int
	// empty is the first item's value for an outer row that no row matches, if the subquery aggregates.
	empty *expr.Expr
}

func isOuter(e *expr.Expr) bool { return e.Op == expr.Column && e.Index < 0 }
func isInner(e *expr.Expr) bool { return e.Op == expr.Column && e.Index >= 0 }

// equatesSides reports whether a condition is an equality of an inner and an outer expression.
func equatesSides(e *expr.Expr) bool {
	lacks := func(column func(*expr.Expr) bool) bool { return !e.Args[0].Any(column) || !e.Args[1].Any(column) }
	return e.Op == expr.Call && e.Name == "=" && lacks(isOuter) && lacks(isInner)
}

// correlate takes the conditions that name outer columns out of a subquery, so that a join can apply them.
// What they need of the subquery's rows becomes further items, and further keys if it groups.
func (s *selection) correlate(g *grouping, conditions []*expr.Expr, items []item) []item {
	c := s.correlation
	if c == nil {
		return items
	}
	c.width = len(items)
	groups, isGlobal := len(g.keys)+len(g.calls) > 0, len(g.keys) == 0 && len(g.calls) > 0
	if isGlobal && s.query.Having == nil {
		c.empty = g.valueWithoutRows(items[0].expr)
	}
	for _, condition := range conditions {
		isKey := equatesSides(condition)
		if q := s.query; q.Limit != nil || q.Offset != nil || q.Qualify != nil || len(s.deferred) > 0 || groups && !isKey || isGlobal && c.empty == nil {
			s.problems.Errorf(q.Where.Where(), "this kind of subquery cannot refer to the query around it in this way").
				Hintf("with an aggregate only equalities can; or write it as a join")
			return nil
		}
		c.conditions = append(c.conditions, condition.Rewrite(func(part *expr.Expr) *expr.Expr {
			if part.Any(isOuter) || !part.Any(isInner) || !isKey && part.Op != expr.Column {
				return nil
			}
			// A time that is bounded from both sides must be one column, for the join's result to keep event time.
			at := slices.IndexFunc(items[c.width:], func(known item) bool { return known.expr.Equal(part) })
			if at < 0 {
				if at, items = len(items)-c.width, append(items, item{part.String(), s.query.Span, part}); groups {
					g.keys = append(g.keys, part)
				}
			}
			return &expr.Expr{Op: expr.Column, Type: part.Type, Name: part.String(), Index: c.width + at}
		}))
	}
	return items
}

// valueWithoutRows returns a select item's value over no rows, or nil if that is not a constant.
func (g *grouping) valueWithoutRows(e *expr.Expr) *expr.Expr {
	e = e.Rewrite(func(part *expr.Expr) *expr.Expr {
		if call := part.Index - len(g.input.columns); part.Op != expr.Column {
			return nil
		} else if call >= 0 && g.calls[call].function.Counts() {
			return expr.Constant(part.Type, int64(0))
		}
		return expr.Null(part.Type)
	})
	if g.hasDeferred(e) {
		return nil
	}
	return e
}

func (s *selection) subquery(q *sql.Select, outer *relation) (*relation, *correlation) {
	inner := s.child()
	inner.correlation, inner.inExpression = &correlation{outer: outer, width: -1}, true
	r := inner.bind(q)
	if r != nil && inner.correlation.width < 0 {
		inner.correlation.width = len(r.columns)
	}
	return r, inner.correlation
}

// joinConditions returns the correlation's conditions over a join of left and the subquery.
func (c *correlation) joinConditions(left *relation, outer func(index int) *expr.Expr) (conditions []*expr.Expr) {
	for _, e := range c.conditions {
		conditions = append(conditions, e.Rewrite(func(part *expr.Expr) *expr.Expr {
			switch {
			case isOuter(part):
				return outer(-1 - part.Index)
			case isInner(part):
				return shifted(part, len(left.columns))
			}
			return nil
		}))
	}
	return conditions
}

func conjuncts(condition sql.Expr) (all []sql.Expr) {
	call, ok := condition.(*sql.Call)
	if !ok || call.Func.Name != "and" || len(call.Args) < 2 {
		return []sql.Expr{condition}
	}
	for _, arg := range call.Args {
		all = append(all, conjuncts(arg)...)
	}
	return all
}

func (s *selection) hasWidth(c *correlation, width int, at diag.Span) bool {
	if c.width != width {
		s.problems.Errorf(at, "this subquery must give %s, and gives %d", plural(width, "column"), c.width)
	}
	return c.width == width
}

// nested binds a subquery in an expression, once however often that is repeated.
func (in *scope) nested(n *sql.Nested) *expr.Expr {
	s := in.selection
	if s == nil {
		in.problems.Errorf(n.Span, "a subquery cannot be used in %s", in.place)
		return nil
	}
	if s.subqueries == nil {
		s.subqueries = map[*sql.Nested]*expr.Expr{}
	}
	switch _, known := s.subqueries[n]; {
	case known:
	case n.Exists || n.Values != nil:
		s.subqueries[n] = in.testValue(n)
	default:
		s.subqueries[n] = in.oneValue(n)
	}
	return s.subqueries[n]
}

// oneValue binds a subquery that gives one value. It becomes a left join, once its place is known.
func (in *scope) oneValue(n *sql.Nested) *expr.Expr {
	s := in.selection
	right, c := s.subquery(n.Query, in.relation)
	if right == nil || !s.hasWidth(c, 1, n.Span) {
		return nil
	}
	outer := in.outerColumns(c)
	return s.postpone("subquery", right.columns[0].Type, outer, func(r *relation, args []*expr.Expr) *expr.Expr {
		return s.joinValue(r, right, c, n.Span, standingFor(outer, args))
	})
}

// outerColumns returns the columns of this scope that a subquery refers to.
func (in *scope) outerColumns(c *correlation) (outer []*expr.Expr) {
	for _, e := range c.conditions {
		e.Walk(func(part *expr.Expr) {
			if isOuter(part) {
				outer = append(outer, in.column(-1-part.Index))
			}
		})
	}
	return outer
}

// standingFor leads from the index of an outer column to what it has become since, which grouping may have changed.
func standingFor(outer, args []*expr.Expr) func(index int) *expr.Expr {
	return func(index int) *expr.Expr {
		return args[slices.IndexFunc(outer, func(e *expr.Expr) bool { return e.Index == index })]
	}
}

// joinValue gives each row of r the value of a subquery. Unless that is one aggregate, it is made one that
// also counts, so that a second row is an error and does not double the outer one.
func (s *selection) joinValue(r, right *relation, c *correlation, at diag.Span, outer func(int) *expr.Expr) *expr.Expr {
	left, count := *r, expr.Constant(vec.BigInt.Type(), int64(1))
	conditions, in := c.joinConditions(&left, outer), s.scopeOf(right, "")
	items := []item{{name: "subquery", span: at}}
	for i := 1; i < len(right.columns); i++ {
		items = append(items, item{right.columns[i].Name, at, in.column(i)})
	}
	if items[0].expr = in.column(0); c.empty != nil {
		right = s.project(right, append(items, item{name: "rows", expr: count}))
	} else {
		g := &grouping{selection: s.child(), input: right}
		g.query = &sql.Select{Span: at}
		for _, key := range items[1:] {
			g.keys = append(g.keys, key.expr)
		}
		if slices.ContainsFunc(c.conditions, func(e *expr.Expr) bool { return !equatesSides(e) }) {
			s.problems.Errorf(at, "a subquery that gives a value can refer to the query around it only in equalities")
			return nil
		}
		items[0].expr = g.add(&call{function: aggregate.Lookup("min"), arg: items[0].expr, result: items[0].expr.Type, span: at})
		right = g.build(append(items, item{name: "rows", expr: g.add(&call{function: aggregate.Count, result: count.Type, span: at})}), nil)
	}
	if right == nil {
		return nil
	}

	j := &joining{kind: plan.Pairs, sides: [2]*relation{&left, right}, preserved: [2]bool{true, false}, conditions: conditions, span: at}
	r.columns, r.joining, right.isTable = slices.Concat(left.columns, right.hide()), j, false
	if s.buildJoins(r, nil) == nil {
		return nil
	}
	value, rows := s.scopeOf(r, "").column(len(left.columns)), s.scopeOf(r, "").column(len(r.columns)-1)
	if c.empty != nil {
		return &expr.Expr{Op: expr.Case, Type: value.Type, Args: []*expr.Expr{s.operator("is_null", at, rows), c.empty, value}}
	}
	several := expr.Apply("several_rows", &scalar.Bound{Result: value.Type, Fallible: true, New: failSeveralRows})
	return &expr.Expr{Op: expr.Case, Type: value.Type, Args: []*expr.Expr{s.operator(">", at, rows, count), several, value}}
}

func failSeveralRows() scalar.Kernel {
	err := errors.New("a subquery that must give one value gave several rows")
	return func(c *scalar.Call) {
		for _, row := range c.Sel {
			c.Fail(row, err)
		}
	}
}
