package bind

import (
	"cmp"
	"slices"

	"github.com/eventflux-go/eventflux/internal/expr"
	"github.com/eventflux-go/eventflux/internal/plan"
	"github.com/eventflux-go/eventflux/internal/sql"
	"github.com/eventflux-go/eventflux/vec"
)

// unnest binds a join whose right side is UNNEST of a value of the left.
func (s *selection) unnest(left *relation, j *sql.Join) *relation {
	written := withoutAliases(j.Right).(*sql.Unnest)
	if j.Kind != sql.Inner && j.Kind != sql.Left || j.AsOf || j.Natural || j.Using != nil {
		s.problems.Errorf(j.Span, "UNNEST cannot be joined in this way").
			Hintf("write CROSS JOIN UNNEST(...), or LEFT JOIN UNNEST(...) ON TRUE")
		return nil
	}
	value := s.scopeOf(left, "UNNEST").collection(written.Value)
	if value == nil || !s.canRetract(left, value, written.Span) {
		return nil
	}
	fields := plan.UnnestedFields(value.Type)
	parts := plan.Indexes(len(fields))
	if written.Ordinality {
		fields, parts = append(fields, vec.Field{Name: "ordinality", Type: vec.BigInt.Type()}), append(parts, plan.Ordinal)
	}
	right := relationOf("unnest", fields)
	if as, ok := j.Right.(*sql.Aliased); ok && s.alias(right, as) == nil {
		return nil
	}
	for i := range right.columns {
		c := &right.columns[i]
		c.Name = cmp.Or(c.Name, c.relation)
		fields[i] = c.Field
	}

	wider := plan.Widen(left.node)
	node := &plan.Unnest{Unary: plan.Unary{Input: wider}, Outer: j.Kind == sql.Left, Parts: parts, Fields: fields}
	node.Column = wider.Add(value.String(), value)
	// The whole value is left behind, or whatever stores these rows would keep it once for each element.
	rest := plan.Widen(node)
	rest.Exprs = slices.Delete(rest.Exprs, node.Column, node.Column+1)
	rest.Fields = slices.Delete(rest.Fields, node.Column, node.Column+1)
	left.node, left.columns, left.key = rest, slices.Concat(left.columns, right.columns), nil
	return s.unnestCondition(left, j)
}

// collection binds an array or a map. JSON is taken as an array of JSON values.
func (in *scope) collection(written sql.Expr) *expr.Expr {
	switch e := in.bind(written); {
	case e == nil || e.Type.Kind == vec.Array || e.Type.Kind == vec.Map:
		return e
	case e.Type.Kind == vec.JSON:
		return in.coerce(e, vec.ArrayOf(e.Type), written.Where())
	default:
		in.problems.Errorf(written.Where(), "UNNEST takes an ARRAY, a MAP or a JSON array, and this is %v", e.Type)
		return nil
	}
}

func (s *selection) unnestCondition(r *relation, j *sql.Join) *relation {
	if j.On == nil {
		return r
	}
	switch condition := s.scopeOf(r, "ON").condition(j.On); {
	case condition == nil:
		return nil
	case condition.Is(true):
		return r
	case j.Kind == sql.Left:
		s.problems.Errorf(j.On.Where(), "LEFT JOIN UNNEST takes no condition but ON TRUE")
		return nil
	default:
		return s.filter(r, condition, j.On)
	}
}
