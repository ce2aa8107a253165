package bind

import (
	"slices"

	"github.com/eventflux-go/eventflux/internal/expr"
	"github.com/eventflux-go/eventflux/internal/plan"
	"github.com/eventflux-go/eventflux/internal/sql"
	"github.com/eventflux-go/eventflux/vec"
)

// membership returns the EXISTS, IN or ANY that a condition is, and whether it is negated.
func membership(condition sql.Expr) (test *sql.Nested, negated bool) {
	if call, ok := condition.(*sql.Call); ok && call.Func.Name == "not" && len(call.Args) == 1 {
		test, negated = membership(call.Args[0])
		return test, !negated
	}
	if test, _ = condition.(*sql.Nested); test != nil && (test.Exists || test.Values != nil) {
		return test, false
	}
	return nil, false
}

// memberTest is an EXISTS, IN or ANY whose subquery is bound, for one join to use.
type memberTest struct {
	*selection
	*correlation
	written *sql.Nested
	right   *relation
}

func (s *selection) memberTest(n *sql.Nested, outer *relation) *memberTest {
	q := *n.Query
	if limit, _ := wholeNumber(q.Limit); n.Exists && limit > 0 && q.Offset == nil {
		q.Limit, q.OrderBy = nil, nil // one row is all that it asks for
	}
	q.Distinct = q.Distinct && (q.Limit != nil || q.Offset != nil) // so that a table stays one to look up in
	right, c := s.subquery(&q, outer)
	if right == nil || !n.Exists && !s.hasWidth(c, len(n.Values), n.Span) {
		return nil
	}
	if c.empty != nil && c.conditions != nil {
		s.problems.Errorf(n.Span, "this subquery always gives one row").Hintf("compare its value with = instead")
		return nil
	}
	return &memberTest{s, c, n, right}
}

// A condition on the comparison of a test's values with a row of its subquery.
type outcome int

const (
	isTrue outcome = iota
	isUnknown
	isNotFalse
)

// hasFewUnknowns reports whether a comparison is unknown just when one of two values is NULL. Since that has no key,
// it is best asked in a join of its own, with at most two rows on the right: is there a NULL, and is there a value.
func (t *memberTest) hasFewUnknowns() bool { return len(t.written.Values) == 1 && t.conditions == nil }

// join pairs left with the rows of the subquery whose comparison with some values has an outcome.
func (t *memberTest) join(kind plan.JoinKind, left *relation, values []*expr.Expr, outer func(int) *expr.Expr, want outcome) *joining {
	at := t.written.Span
	j := &joining{kind: kind, sides: [2]*relation{left, t.right}, span: at, conditions: t.joinConditions(left, outer)}
	j.preserved[plan.Left] = kind != plan.Semi
	column := func(i int) *expr.Expr {
		return shifted(t.scopeOf(j.sides[plan.Right], "").column(i), len(left.columns))
	}
	all := &expr.Expr{Op: expr.And, Type: vec.Boolean.Type()}
	for i, value := range values {
		all.Args = append(all.Args, t.operator(t.written.Operator, at, value, column(i)))
	}
	switch {
	case slices.Contains(all.Args, nil):
		return nil
	case want == isTrue:
		j.conditions = append(j.conditions, all.Args...)
	case want == isNotFalse:
		j.conditions = append(j.conditions, t.operator("not", at, t.operator("is false", at, fold(all))))
	case !t.hasFewUnknowns():
		j.conditions = append(j.conditions, t.operator("is_null", at, fold(all)))
	default:
		isNull := t.operator("is_null", at, t.scopeOf(t.right, "").column(0))
		j.sides[plan.Right] = t.distinct(t.project(t.right, []item{{expr: isNull}}))
		j.sides[plan.Right].isTable = t.right.isTable
		j.conditions = []*expr.Expr{{Op: expr.Or, Type: isNull.Type, Args: []*expr.Expr{t.operator("is_null", at, values[0]), column(0)}}}
	}
	return j
}

func (s *selection) keepAllMembers(r *relation, tests []sql.Expr) *relation {
	if r != nil && r.window != nil && r.window.clause && !r.window.joined && tests != nil {
		return s.keepMembersBeforeWindow(r, tests)
	}
	for _, written := range tests {
		if test, negated := membership(written); r != nil {
			r = s.keepMembers(s.withWindowRows(r), test, negated)
		}
	}
	return r
}

// keepMembersBeforeWindow decides on each row of a WINDOW clause when it comes. A window that goes by time alone need
// not take one that is rejected. In any other it has its place, and is dropped from what that yields.
func (s *selection) keepMembersBeforeWindow(r *relation, tests []sql.Expr) *relation {
	own := r.window
	kept := &relation{node: r.node, columns: slices.Clone(r.columns[:own.first]), isTable: r.isTable}
	var marks []*expr.Expr
	for _, test := range tests {
		before := kept.node
		if own.build == nil {
			kept = s.keepAllMembers(kept, []sql.Expr{test})
		} else if mark := s.attach(kept, s.scopeWithin(kept, "WHERE").condition(test)); mark != nil {
			marks = append(marks, mark)
		} else {
			return nil
		}
		if kept == nil {
			return nil
		}
		if !onlyLooksUp(kept.node, before) || own.Windowing != nil && own.Kind == plan.Session {
			s.problems.Errorf(test.Where(), "after a WINDOW clause a subquery can only look a table up, and after a session not at all").
				Hintf("filter first, as in FROM (SELECT * FROM s WHERE ...) WINDOW ...")
			return nil
		}
	}
	if r.node = kept.node; marks != nil {
		r.columns, own.first = slices.Concat(kept.columns, r.columns[own.first:]), len(kept.columns)
		own.narrow(logic(expr.And, marks...))
	}
	return r
}

// onlyLooksUp reports whether all the joins between a node and an earlier one are lookups.
func onlyLooksUp(n, earlier plan.Node) bool {
	for ; n != earlier; n = *n.Inputs()[0] {
		if join, isJoin := n.(*plan.Join); isJoin && join.LooksUp() != plan.Right {
			return false
		}
	}
	return true
}

// keepMembers narrows r by a test, with semi or anti joins.
func (s *selection) keepMembers(r *relation, n *sql.Nested, negated bool) *relation {
	in := s.scopeOf(r, "the left side of IN")
	values, ok := in.bindAll(n.Values, in.bind)
	t := s.memberTest(n, r)
	switch {
	case t == nil || !ok:
		return nil
	case !negated:
		return s.narrowBy(r, t.join(plan.Semi, r, values, in.column, isTrue))
	case n.Exists:
		return s.narrowBy(r, t.join(plan.Anti, r, nil, in.column, isTrue))
	case !t.hasFewUnknowns():
		return s.narrowBy(r, t.join(plan.Anti, r, values, in.column, isNotFalse))
	}
	if r = s.narrowBy(r, t.join(plan.Anti, r, values, in.column, isTrue)); r == nil {
		return nil
	}
	if t = s.memberTest(n, r); t == nil {
		return nil
	}
	return s.narrowBy(r, t.join(plan.Anti, r, values, in.column, isUnknown))
}

func (s *selection) narrowBy(r *relation, j *joining) *relation {
	if j == nil {
		return nil
	}
	return s.buildJoins(&relation{columns: slices.Clone(r.columns), joining: j}, nil)
}

// testValue binds a test that stands where a value does.
func (in *scope) testValue(n *sql.Nested) *expr.Expr {
	values, ok := in.bindAll(n.Values, in.bind)
	if !ok {
		return nil
	}
	found := in.hasRow(n, values, isTrue)
	if found == nil || n.Exists {
		return found
	}
	unknown := in.hasRow(n, values, isUnknown)
	if unknown == nil {
		return nil
	}
	t := found.Type
	return &expr.Expr{Op: expr.Case, Type: t, Args: []*expr.Expr{found, expr.Constant(t, true), unknown, expr.Null(t), expr.Constant(t, false)}}
}

// hasRow returns whether any row of a test's subquery has an outcome. It becomes a mark join, once its place is known.
func (in *scope) hasRow(n *sql.Nested, values []*expr.Expr, want outcome) *expr.Expr {
	s := in.selection
	t := s.memberTest(n, in.relation)
	if t == nil {
		return nil
	}
	outer := in.outerColumns(t.correlation)
	return s.postpone("subquery", vec.Boolean.Type(), slices.Concat(outer, values), func(r *relation, args []*expr.Expr) *expr.Expr {
		left := *r
		r.joining = t.join(plan.Mark, &left, args[len(outer):], standingFor(outer, args), want)
		r.columns = append(slices.Clone(r.columns), column{Field: vec.Field{Type: vec.Boolean.Type()}, hidden: true})
		if r.joining == nil || s.buildJoins(r, nil) == nil {
			return nil
		}
		return s.operator("is true", n.Span, s.scopeOf(r, "").column(len(left.columns)))
	})
}
