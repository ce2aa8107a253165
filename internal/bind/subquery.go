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
			if items = append(items, item{part.String(), s.query.Span, part}); groups {
				g.keys = append(g.keys, part)
			}
			return &expr.Expr{Op: expr.Column, Type: part.Type, Name: part.String(), Index: len(items) - 1}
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
	inner.correlation = &correlation{outer: outer, width: -1}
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

// membership returns the EXISTS or IN that a condition is, and whether it is negated.
func membership(condition sql.Expr) (test *sql.Nested, negated bool) {
	if call, ok := condition.(*sql.Call); ok && call.Func.Name == "not" && len(call.Args) == 1 {
		test, negated = membership(call.Args[0])
		return test, !negated
	}
	if test, _ = condition.(*sql.Nested); test != nil && (test.Exists || test.Value != nil) {
		return test, false
	}
	return nil, false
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

// keepMembers narrows r by EXISTS or IN, with a semi or anti join.
func (s *selection) keepMembers(r *relation, test *sql.Nested, negated bool) *relation {
	j, member := s.memberJoin(r, test, negated)
	if j == nil {
		return nil
	}
	if member != nil && negated {
		// NOT IN is unknown as soon as a NULL is compared. That has no key, so unless the subquery gives one
		// it gets a join of its own, with at most two rows on the right: is there a NULL, and is there a value.
		unknown := s.operator("not", test.Span, s.operator("is false", test.Span, member))
		if j.conditions != nil {
			return s.narrowBy(r, j, unknown)
		}
		if r = s.narrowBy(r, j, member); r == nil {
			return nil
		}
		j, member = s.memberJoin(r, test, negated)
		right := j.sides[plan.Right]
		isNull := s.operator("is_null", test.Span, s.scopeOf(right, "").column(0))
		j.sides[plan.Right] = s.distinct(s.project(right, []item{{expr: isNull}}))
		anyNull := []*expr.Expr{s.operator("is_null", test.Span, member.Args[0]), shifted(s.scopeOf(j.sides[plan.Right], "").column(0), len(r.columns))}
		j.sides[plan.Right].isTable, member = right.isTable, &expr.Expr{Op: expr.Or, Type: isNull.Type, Args: anyNull}
	}
	return s.narrowBy(r, j, member)
}

// memberJoin returns the join for a test, and for IN the equality that is not yet among its conditions.
func (s *selection) memberJoin(r *relation, test *sql.Nested, negated bool) (j *joining, member *expr.Expr) {
	right, c := s.subquery(test.Query, r)
	if right == nil {
		return nil, nil
	}
	if c.empty != nil && c.conditions != nil {
		s.problems.Errorf(test.Span, "this subquery always gives one row").Hintf("compare its value with = instead")
		return nil, nil
	}
	j = &joining{kind: plan.Semi, sides: [2]*relation{r, right}, span: test.Span, conditions: c.joinConditions(r, s.scopeOf(r, "").column)}
	if negated {
		j.kind, j.preserved[plan.Left] = plan.Anti, true
	}
	if test.Exists {
		return j, nil
	}
	value := s.scopeOf(r, "the left side of IN").bind(test.Value)
	if value == nil || !s.hasOneColumn(c, test.Span) {
		return nil, nil
	}
	if member = s.operator("=", test.Span, value, shifted(s.scopeOf(right, "").column(0), len(r.columns))); member == nil {
		return nil, nil
	}
	return j, member
}

func (s *selection) hasOneColumn(c *correlation, at diag.Span) bool {
	if c.width != 1 {
		s.problems.Errorf(at, "this subquery must give one column, and gives %d", c.width)
	}
	return c.width == 1
}

func (s *selection) narrowBy(r *relation, j *joining, condition *expr.Expr) *relation {
	if condition != nil {
		j.conditions = append(j.conditions, condition)
	}
	return s.buildJoins(&relation{columns: slices.Clone(r.columns), joining: j}, nil)
}

// nested binds a subquery that gives one value. It becomes a left join, once its place is known.
func (in *scope) nested(n *sql.Nested) *expr.Expr {
	s := in.selection
	if s == nil || n.Exists || n.Value != nil {
		what := "a subquery cannot be used in " + in.place
		if s != nil {
			what = "EXISTS and IN with a subquery are supported only as conditions of WHERE that are joined by AND"
		}
		in.problems.Errorf(n.Span, "%s", what)
		return nil
	}
	if bound, known := s.subqueries[n]; known {
		return bound
	}
	right, c := s.subquery(n.Query, in.relation)
	if right == nil || !s.hasOneColumn(c, n.Span) {
		return nil
	}
	var outer []*expr.Expr
	for _, e := range c.conditions {
		e.Walk(func(part *expr.Expr) {
			if isOuter(part) {
				outer = append(outer, in.column(-1-part.Index))
			}
		})
	}
	if s.subqueries == nil {
		s.subqueries = map[*sql.Nested]*expr.Expr{}
	}
	s.subqueries[n] = s.postpone("subquery", right.columns[0].Type, outer, func(r *relation, args []*expr.Expr) *expr.Expr {
		return s.joinValue(r, right, c, n.Span, func(index int) *expr.Expr {
			return args[slices.IndexFunc(outer, func(e *expr.Expr) bool { return e.Index == index })]
		})
	})
	return s.subqueries[n]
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
