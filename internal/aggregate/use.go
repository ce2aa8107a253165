package aggregate

import (
	"errors"

	"github.com/eventflux-go/eventflux/internal/expr"
	"github.com/eventflux-go/eventflux/vec"
)

// Use is a call as it was written.
type Use struct {
	Func                               *Function
	Args                               []*expr.Expr
	OrderBy                            []Sort
	WithinGroup, Distinct, IgnoreNulls bool
	// Cast converts an argument to a type that is sure to take it.
	Cast func(*expr.Expr, vec.Type) *expr.Expr
}

// Sort is one key of an ORDER BY.
type Sort struct {
	Expr                   *expr.Expr
	Descending, NullsFirst bool
}

// String returns the key as SQL.
func (s Sort) String() string { return s.Expr.String() + s.direction() }

func (s Sort) direction() string {
	return [2][2]string{{"", " NULLS FIRST"}, {" DESC NULLS LAST", " DESC"}}[vec.Bit(s.Descending)][vec.Bit(s.NullsFirst)]
}

// Lower rewrites the use as one of a function of a single argument, whose name tells it from those with other
// constants. An error reads on from the function's name.
func (u *Use) Lower() (err error) {
	if lower := u.Func.lower; lower != nil {
		if u.Func, err = lower(u); err != nil {
			return err
		}
	}
	switch {
	case len(u.OrderBy) > 0:
		return errors.New("takes no such ORDER BY")
	case len(u.Args) > 1 || len(u.Args) == 0 && (u.Func != Count || u.Distinct):
		return errors.New("takes one argument")
	}
	u.Distinct = u.Distinct && u.Func.CountsRepeats
	return nil
}

func isConstant(e *expr.Expr) bool { return e.Op == expr.Const && !e.Value.IsNull(0) }

func isNumber(t vec.Type) bool { return t.Kind.IsNumber() || t.Kind == vec.Null }

func hasOrder(t vec.Type) bool { return t.Kind != vec.JSON && !t.Kind.IsNested() }

// giving returns the [Function.Types] of a function that takes anything.
func giving(result vec.Type) func(vec.Type) (_, _ vec.Type, _ bool) {
	return func(arg vec.Type) (_, _ vec.Type, _ bool) { return arg, result, true }
}
