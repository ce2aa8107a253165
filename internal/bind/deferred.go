package bind

import (
	"fmt"

	"github.com/eventflux-go/eventflux/internal/expr"
	"github.com/eventflux-go/eventflux/internal/scalar"
	"github.com/eventflux-go/eventflux/vec"
)

// deferred is a value that takes a node of its own, such as a subquery's. While expressions are bound it
// stands as a call, so that grouping rewrites its arguments like any others. Its node is added only when the
// relation that it belongs to is known.
type deferred struct {
	// attach appends columns to r, and returns the value in terms of those, or nil after a mistake.
	attach func(r *relation, args []*expr.Expr) *expr.Expr
	value  *expr.Expr
}

func (s *selection) postpone(what string, t vec.Type, args []*expr.Expr, attach func(*relation, []*expr.Expr) *expr.Expr) *expr.Expr {
	standIn := &scalar.Bound{Result: t}
	if s.deferred == nil {
		s.deferred = map[*scalar.Bound]*deferred{}
	}
	s.deferred[standIn] = &deferred{attach: attach}
	return expr.Apply(fmt.Sprintf("%s %d", what, len(s.deferred)), standIn, args...)
}

func (s *selection) hasDeferred(e *expr.Expr) bool {
	return e != nil && e.Any(func(part *expr.Expr) bool { return s.deferred[part.Func] != nil })
}

// attach adds to r the nodes of the deferred values in e, and returns e in terms of their columns.
func (s *selection) attach(r *relation, e *expr.Expr) *expr.Expr {
	if !s.hasDeferred(e) {
		return e
	}
	failed := false
	attached := e.Rewrite(func(part *expr.Expr) *expr.Expr {
		d := s.deferred[part.Func]
		if d == nil || failed {
			return nil
		}
		args := make([]*expr.Expr, len(part.Args))
		for i := 0; i < len(args) && d.value == nil && !failed; i++ {
			args[i] = s.attach(r, part.Args[i])
			failed = args[i] == nil
		}
		if d.value == nil && !failed {
			d.value = d.attach(r, args)
		}
		failed = d.value == nil
		return d.value
	})
	if failed {
		return nil
	}
	return attached
}
