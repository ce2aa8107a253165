package plan

import (
	"slices"

	"github.com/eventflux-go/eventflux/internal/expr"
)

// mergeProjections joins a projection that only picks and renames columns to the one before it.
func mergeProjections(root Node) Node {
	return bottomUp(root, func(n Node) Node {
		upper, ok := n.(*Project)
		if !ok {
			return n
		}
		lower, ok := upper.Input.(*Project)
		if !ok || slices.ContainsFunc(upper.Exprs, func(e *expr.Expr) bool {
			return e.Op != expr.Column || !lower.Exprs[e.Index].Repeatable()
		}) {
			return n
		}
		merged := &Project{Unary: lower.Unary, Fields: upper.Fields}
		for _, e := range upper.Exprs {
			merged.Exprs = append(merged.Exprs, lower.Exprs[e.Index])
		}
		return merged
	})
}
