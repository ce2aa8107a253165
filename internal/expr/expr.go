// Package expr holds typed scalar expressions, and evaluates them a batch at a time.
package expr

import (
	"slices"

	"github.com/eventflux-go/eventflux/internal/scalar"
	"github.com/eventflux-go/eventflux/vec"
)

// Op is the form of an expression.
type Op uint8

// The forms. Those after Call evaluate an argument only for the rows that the ones before it leave open,
// so a row that is ruled out raises no error.
const (
	Column   Op = iota
	Const       // Value has one row
	Call        // of Func
	And         // of any number of arguments
	Or          // likewise
	Coalesce    // likewise
	Case        // pairs of a condition and a result, and then the result if none holds
)

// Expr is an expression. It never changes once built, so plans share it freely.
type Expr struct {
	Op    Op
	Type  vec.Type
	Name  string // of a function, or of a column
	Index int    // of a column
	Value *vec.Vector
	Func  *scalar.Bound
	Args  []*Expr
}

// ColumnOf returns a reference to a column of a schema.
func ColumnOf(schema vec.Schema, index int) *Expr {
	return &Expr{Op: Column, Type: schema[index].Type, Name: schema[index].Name, Index: index}
}

// Constant returns an expression for a value.
func Constant[T vec.Value](t vec.Type, value T) *Expr {
	return constant(vec.Of(t, value))
}

// Null returns the NULL of a type.
func Null(t vec.Type) *Expr {
	v := vec.New(t, 1)
	v.SetNull(0)
	return constant(v)
}

func constant(v *vec.Vector) *Expr {
	v.Plain = len(v.Strings) > 0 && !slices.ContainsFunc(vec.ViewBytes(v.Strings[0]), func(c byte) bool {
		return c < ' ' || c > '~' || c == '"' || c == '\\'
	})
	return &Expr{Op: Const, Type: v.Type, Value: v}
}

// Apply returns a call of a function whose arguments already have the types that it takes.
func Apply(name string, f *scalar.Bound, args ...*Expr) *Expr {
	return &Expr{Op: Call, Type: f.Result, Name: name, Func: f, Args: args}
}

// Any reports whether holds is true of e or of any part of it.
func (e *Expr) Any(holds func(*Expr) bool) bool {
	return holds(e) || slices.ContainsFunc(e.Args, func(arg *Expr) bool { return arg.Any(holds) })
}

// Walk calls visit on e and every part of it, parents first.
func (e *Expr) Walk(visit func(*Expr)) {
	e.Any(func(part *Expr) bool { visit(part); return false })
}

// Fallible reports whether evaluating e can fail.
func (e *Expr) Fallible() bool {
	return e.Any(func(part *Expr) bool { return part.Op == Call && part.Func.Fallible })
}

// ReadsClock reports whether e depends on when it is evaluated.
func (e *Expr) ReadsClock() bool {
	return e.Any(func(part *Expr) bool { return part.Op == Call && part.Func.ReadsClock })
}

// Repeatable reports whether e gives the same result whenever it is given the same row.
func (e *Expr) Repeatable() bool {
	return !e.Any(func(part *Expr) bool { return part.Op == Call && (part.Func.Volatile || part.Func.ReadsClock) })
}

// Is reports whether e is the given BOOLEAN constant.
func (e *Expr) Is(value bool) bool {
	return e.Op == Const && e.Type.Kind == vec.Boolean && !e.Value.IsNull(0) && e.Value.Bools[0] == value
}

// Rewrite returns e with each largest part for which replace gives an expression replaced by that.
func (e *Expr) Rewrite(replace func(*Expr) *Expr) *Expr {
	if replacement := replace(e); replacement != nil {
		return replacement
	}
	if len(e.Args) == 0 {
		return e
	}
	rewritten := *e
	rewritten.Args = make([]*Expr, len(e.Args))
	for i, arg := range e.Args {
		rewritten.Args[i] = arg.Rewrite(replace)
	}
	return &rewritten
}

// Substitute returns e with each column i replaced by columns[i].
func (e *Expr) Substitute(columns []*Expr) *Expr {
	return e.Rewrite(func(part *Expr) *Expr {
		if part.Op == Column {
			return columns[part.Index]
		}
		return nil
	})
}

// Equal reports whether e and other are sure to give the same result for a row.
func (e *Expr) Equal(other *Expr) bool {
	if e.Op != other.Op || e.Type != other.Type {
		return false
	}
	switch e.Op {
	case Column:
		return e.Index == other.Index
	case Const:
		return e.String() == other.String()
	case Call:
		if e.Name != other.Name || e.Func.Volatile {
			return false
		}
	}
	return slices.EqualFunc(e.Args, other.Args, (*Expr).Equal)
}

// Conjuncts returns the conditions that must all be true for e to be.
func (e *Expr) Conjuncts() []*Expr {
	if e.Op != And {
		return []*Expr{e}
	}
	var all []*Expr
	for _, arg := range e.Args {
		all = append(all, arg.Conjuncts()...)
	}
	return all
}
