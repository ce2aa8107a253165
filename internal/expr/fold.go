package expr

import (
	"slices"
	"strings"

	"github.com/eventflux-go/eventflux/internal/scalar"
	"github.com/eventflux-go/eventflux/vec"
)

// Fold works out as much of e as it can without a row, given that its arguments are already folded. If
// that fails, it returns e and the cause, which belongs to the rows that come to evaluate it.
func Fold(e *Expr) (*Expr, error) {
	if e = dropDecided(e); e.Op == Column || e.Op == Const {
		return e, nil
	}
	if slices.ContainsFunc(e.Args, func(arg *Expr) bool { return arg.Op != Const }) || !e.Repeatable() {
		return e, nil
	}
	return e.foldBy(Compile(e), nil)
}

func (e *Expr) foldBy(p *Program, cols []*vec.Vector) (*Expr, error) {
	values, failures := p.Eval(cols, 1, vec.All(1), 0)
	if len(failures) > 0 {
		return e, failures[0].Err
	}
	v := vec.New(e.Type, 1)
	v.Copy(vec.All(1), values[0], vec.All(1))
	if len(v.Strings) > 0 {
		v.Strings[0] = strings.Clone(v.Strings[0])
	}
	return constant(v), nil
}

// Folder returns a way to apply a repeatable function to one argument and fold the call. For many constants that
// is much quicker than [Fold], as it makes one kernel for them all.
func Folder(name string, f *scalar.Bound) func(arg *Expr) (*Expr, error) {
	var p *Program
	return func(arg *Expr) (*Expr, error) {
		if arg.Op != Const {
			return Apply(name, f, arg), nil
		} else if p == nil {
			p = Compile(Apply(name, f, &Expr{Op: Column, Type: arg.Type}))
		}
		return Apply(name, f, arg).foldBy(p, []*vec.Vector{arg.Value})
	}
}

// dropDecided removes the arguments that constants make pointless.
func dropDecided(e *Expr) *Expr {
	var args []*Expr
	switch e.Op {
	case And, Or:
		decisive := e.Op == Or
		if slices.ContainsFunc(e.Args, func(arg *Expr) bool { return arg.Is(decisive) }) {
			return Constant(e.Type, decisive)
		}
		if args = slices.DeleteFunc(slices.Clone(e.Args), func(arg *Expr) bool { return arg.Is(!decisive) }); len(args) == 0 {
			return Constant(e.Type, !decisive)
		}
	case Case:
		rest := e.Args
		for ; len(rest) > 1 && !rest[0].Is(true); rest = rest[2:] {
			if rest[0].Op != Const {
				args = append(args, rest[:2]...)
			}
		}
		args = append(args, rest[min(1, len(rest)-1)])
	case Coalesce:
		args = e.Args
	default:
		return e
	}
	if len(args) == 1 {
		return args[0]
	}
	return &Expr{Op: e.Op, Type: e.Type, Args: args}
}
