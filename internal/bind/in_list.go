package bind

import (
	"slices"

	"github.com/eventflux-go/eventflux/internal/expr"
	"github.com/eventflux-go/eventflux/internal/scalar"
	"github.com/eventflux-go/eventflux/internal/sql"
	"github.com/eventflux-go/eventflux/vec"
)

// longList is the number of literals past which those of an IN become one array. An expression for each takes
// a hundred times the room of its text.
const longList = 10_000

func isLongIn(c *sql.Call) bool {
	return c.Func.Name == "in" && len(c.Args)-1 > longList && !slices.ContainsFunc(c.Args[1:], func(item sql.Expr) bool {
		if cast, ok := item.(*sql.Cast); ok && cast.Literal {
			item = cast.Value
		}
		literal, ok := item.(*sql.Literal)
		return !ok || literal.Kind == vec.Boolean
	})
}

// longIn binds the items twice, first for their common type and then for their values.
func (in *scope) longIn(c *sql.Call) *expr.Expr {
	x, items := in.bind(c.Args[0]), c.Args[1:]
	if x == nil {
		return nil
	}
	samples, parts := []*expr.Expr{x}, in.parts
	for _, item := range items {
		e := in.bind(item)
		if e == nil {
			return nil
		} else if !slices.ContainsFunc(samples[1:], func(sample *expr.Expr) bool { return sample.Type == e.Type }) {
			samples = append(samples, e)
		}
	}
	bound := in.overload(scalar.Lookup("in"), samples, c)
	if in.parts = parts; bound == nil {
		return nil
	}
	t := bound.Params[0]
	var list vec.Builder
	for _, item := range items {
		e := in.coerce(in.bind(item), t, item.Where())
		if e == nil {
			return nil
		} else if e.Op != expr.Const {
			in.problems.Errorf(item.Where(), "this does not fit %v, which is the type of its list", t)
			return nil
		}
		list.AddRow(e.Value, 0)
	}
	if x = in.coerce(x, t, c.Args[0].Where()); x == nil {
		return nil
	}
	array := expr.Constant(vec.ArrayOf(t), list.Finish(&vec.Arena{}))
	return fold(expr.Apply(scalar.LongIn, scalar.InArray(array.Value), x, array))
}
