package bind

import (
	"slices"

	"github.com/eventflux-go/eventflux/internal/aggregate"
	"github.com/eventflux-go/eventflux/internal/diag"
	"github.com/eventflux-go/eventflux/internal/expr"
	"github.com/eventflux-go/eventflux/internal/plan"
	"github.com/eventflux-go/eventflux/internal/sql"
	"github.com/eventflux-go/eventflux/vec"
)

// aggregateOf returns the aggregate function that a call names, with what its name implies, or nil.
func aggregateOf(c *sql.Call) (*aggregate.Function, *sql.Call) {
	implied := *c
	switch name := c.Func.Name; {
	case name == "distinctcount":
		implied.Distinct = true
	case name == "count_if" && len(c.Args) == 1 && c.Filter == nil:
		implied.Args, implied.Filter = nil, c.Args[0]
	case (name == "and" || name == "or") && len(c.Args) != 1:
		return nil, nil
	default:
		return aggregate.Lookup(name), c
	}
	return aggregate.Count, &implied
}

// call is one use of an aggregate function.
type call struct {
	function    *aggregate.Function
	distinct    bool
	arg, filter *expr.Expr // either may be nil
	result      vec.Type
	span        diag.Span
}

func (c *call) String() string {
	text := "*"
	if c.arg != nil {
		text = c.arg.String()
	}
	if c.distinct {
		text = "DISTINCT " + text
	}
	if text = c.function.Name + "(" + text + ")"; c.filter != nil {
		text += " FILTER (WHERE " + c.filter.String() + ")"
	}
	return text
}

func (g *grouping) bindCall(f *aggregate.Function, written *sql.Call) *expr.Expr {
	in := g.scopeWithin(g.input, "another aggregate")
	c := &call{function: f, distinct: written.Distinct && f.CountsRepeats, result: vec.BigInt.Type(), span: written.Span}
	if written.Filter != nil {
		if c.filter = in.condition(written.Filter); c.filter == nil {
			return nil
		}
	}
	if len(written.Args) == 0 && f == aggregate.Count && !c.distinct {
		return g.add(c)
	}
	if len(written.Args) != 1 {
		g.problems.Errorf(written.Span, "%s takes one argument", written.Func.Name)
		return nil
	}
	if c.arg = in.bind(written.Args[0]); c.arg == nil {
		return nil
	}
	param, result, ok := f.Types(c.arg.Type)
	if !ok {
		g.problems.Errorf(written.Args[0].Where(), "%s takes %s, and this is %v", written.Func.Name, f.Takes, c.arg.Type)
		return nil
	}
	c.arg, c.result = g.coerce(c.arg, param, written.Span), result
	if c.filter != nil && c.arg.Fallible() { // a row that the filter rules out raises no error
		c.arg = &expr.Expr{Op: expr.Case, Type: param, Args: []*expr.Expr{c.filter, c.arg, expr.Null(param)}}
	}
	return g.add(c)
}

// add returns the stand-in column of a call, which equal calls share.
func (g *grouping) add(c *call) *expr.Expr {
	same := func(a, b *expr.Expr) bool { return a == nil && b == nil || a != nil && b != nil && a.Equal(b) }
	i := slices.IndexFunc(g.calls, func(other *call) bool {
		return c.function == other.function && c.distinct == other.distinct && same(c.arg, other.arg) && same(c.filter, other.filter)
	})
	if i < 0 {
		i, g.calls = len(g.calls), append(g.calls, c)
	}
	return &expr.Expr{Op: expr.Column, Type: c.result, Name: c.String(), Index: len(g.input.columns) + i}
}

// plan returns the call as a node holds it, given a way to make each of its expressions a column.
func (c *call) plan(place func(*expr.Expr) int) aggregate.Call {
	planned := aggregate.Call{
		Func: c.function, Distinct: c.distinct, Arg: place(c.arg), Filter: place(c.filter), Order: plan.NoColumn, Result: c.result,
	}
	if c.arg != nil {
		planned.Param = c.arg.Type
	}
	return planned
}
