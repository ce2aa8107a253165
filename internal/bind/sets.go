package bind

import (
	"slices"
	"strings"

	"github.com/eventflux-go/eventflux/internal/aggregate"
	"github.com/eventflux-go/eventflux/internal/expr"
	"github.com/eventflux-go/eventflux/internal/plan"
	"github.com/eventflux-go/eventflux/internal/scalar"
	"github.com/eventflux-go/eventflux/internal/sql"
	"github.com/eventflux-go/eventflux/vec"
)

func (s *selection) setOperation(set *sql.SetOperation) *relation {
	var operands []*relation
	for _, q := range set.Operands {
		operands = append(operands, s.child().bind(q))
	}
	if slices.Contains(operands, nil) || !s.shareKeys(set, operands) || !s.widen(set, operands) {
		return nil
	}
	switch name := set.Operator.Name; {
	case name == "UNION" && set.All:
		return union(operands)
	case name == "UNION":
		return s.distinct(union(operands))
	case set.All:
		return s.countCopies(set, operands)
	}

	left, right := s.distinct(operands[0]), operands[1]
	left.isTable, right.isTable = false, false
	j := &joining{kind: plan.Semi, sides: [2]*relation{left, right}, nullsMatch: true, span: set.Operator.Span}
	if set.Operator.Name == "EXCEPT" {
		j.kind, j.preserved[plan.Left] = plan.Anti, true
	}
	for i := range left.columns {
		left.columns[i].eventTime = false // a NULL must match, so it cannot be a time bound
		pair := []*expr.Expr{s.scopeOf(left, "").column(i), shifted(s.scopeOf(right, "").column(i), len(left.columns))}
		j.conditions = append(j.conditions, expr.Apply("=", &scalar.Bound{Result: vec.Boolean.Type()}, pair...))
		right.columns[i].eventTime = false
	}
	return s.narrowBy(left, j)
}

// widen gives the operands' columns the same types.
func (s *selection) widen(set *sql.SetOperation, operands []*relation) bool {
	width, written := len(operands[0].columns), strings.ToUpper(set.Operator.Span.Text())
	items := make([][]item, len(operands))
	for i, r := range operands {
		if len(r.columns) != width {
			s.problems.Errorf(set.Operands[i].Span, "this gives %s, and the first query of the %s gives %d",
				plural(len(r.columns)-s.carriedKeys, "column"), written, width-s.carriedKeys)
			return false
		}
	}
	for at, first := range operands[0].columns {
		t, values := first.Type, make([]*expr.Expr, len(operands))
		for i, r := range operands {
			values[i] = s.scopeOf(r, "").column(at)
			if selected, ok := r.node.(*plan.Project); ok && selected.Exprs[at].Op == expr.Const {
				values[i] = selected.Exprs[at] // so that text can stand for a date or the like
			}
		}
		unified, fits := scalar.Unify(argsOf(values))
		for _, r := range operands {
			wider, ok := scalar.Common(t, r.columns[at].Type)
			if fits {
				wider = unified
			} else if !ok {
				s.problems.Errorf(r.columns[at].span, "this is %v, and the same column of the %s so far is %v", r.columns[at].Type, written, t)
				return false
			}
			t = wider
		}
		for i, r := range operands {
			c := r.columns[at]
			items[i] = append(items[i], item{first.Name, c.span, s.coerce(values[i], t, c.span)})
		}
	}
	for i, r := range operands {
		operands[i] = s.project(r, items[i])
	}
	return !slices.Contains(operands, nil)
}

func union(operands []*relation) *relation {
	node := &plan.Union{}
	r := &relation{node: node, columns: slices.Clone(operands[0].columns)}
	for _, operand := range operands {
		node.Operands = append(node.Operands, operand.node)
		for i, other := range operand.columns {
			c := &r.columns[i]
			c.eventTime = c.eventTime && other.eventTime
			if c.bounds != nil && (other.bounds == nil || other.part != c.part || !other.bounds.SameWindows(c.bounds)) {
				c.bounds, c.eventTime = nil, false
			}
		}
	}
	r.updating = node.Updating()
	return r
}

// countCopies is INTERSECT ALL and EXCEPT ALL: it counts each row on both sides, and repeats it as often as
// those counts leave.
func (s *selection) countCopies(set *sql.SetOperation, operands []*relation) *relation {
	at, width := set.Operator.Span, len(operands[0].columns)
	for i, r := range operands {
		r.compute(expr.Constant(vec.Boolean.Type(), i == 0))
	}
	g := &grouping{selection: s.child(), input: union(operands)}
	g.query = &sql.Select{Span: at}
	in := s.scopeOf(g.input, "")
	var items []item
	for i, c := range g.input.columns[:width] {
		g.input.columns[i].bounds = nil
		g.keys, items = append(g.keys, in.column(i)), append(items, item{c.Name, c.span, in.column(i)})
	}
	count := func(filter *expr.Expr) *expr.Expr {
		return g.add(&call{function: aggregate.Count, filter: filter, result: vec.BigInt.Type(), span: at})
	}
	combine := map[string]string{"INTERSECT": "least", "EXCEPT": "-"}[set.Operator.Name]
	copies := s.operator(combine, at, count(in.column(width)), count(s.operator("not", at, in.column(width))))
	r := g.build(append(slices.Clone(items), item{expr: copies}), nil)
	r.repeat(width)
	return s.project(r, items)
}

// repeat repeats each row as often as a column says, and returns the column that numbers the copies.
func (r *relation) repeat(times int) int {
	r.node = &plan.Repeat{Unary: plan.Unary{Input: r.node}, Times: times}
	r.columns = append(r.columns, relationOf("", r.node.Schema()[len(r.columns):]).hide()...)
	return len(r.columns) - 1
}
