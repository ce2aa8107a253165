package plan

import (
	"slices"

	"github.com/eventflux-go/eventflux/internal/expr"
)

// pruneColumns drops the columns that nothing reads, so that they are not decoded, computed or stored.
func pruneColumns(root Node) Node {
	prune(root, slices.Repeat([]bool{true}, len(root.Schema())))
	return root
}

// prune makes a node yield the wanted columns and as few others as it can. It returns where each column
// that remains now is.
func prune(n Node, wanted []bool) (moved []int) {
	switch n := n.(type) {
	case *Scan:
		markUsed(wanted, n.Filters...)
		moved = compact(wanted)
		n.Columns = keep(n.Columns, wanted)
		n.Filters = renumber(moved, n.Filters...)
	case *Filter:
		markUsed(wanted, n.Condition)
		moved = prune(n.Input, wanted)
		n.Condition = renumber(moved, n.Condition)[0]
	case *Project:
		moved = compact(wanted)
		n.Exprs, n.Fields = keep(n.Exprs, wanted), keep(n.Fields, wanted)
		used := make([]bool, len(n.Input.Schema()))
		markUsed(used, n.Exprs...)
		n.Exprs = renumber(prune(n.Input, used), n.Exprs...)
	case *Aggregate:
		pruneInput(n, make([]bool, len(n.Input.Schema())))
		moved = compact(slices.Repeat([]bool{true}, len(wanted)))
	default: // it appends columns to those of its input
		input := *n.Inputs()[0]
		width := len(input.Schema())
		moved = pruneInput(n, wanted[:width])
		for i := range wanted[width:] {
			moved = append(moved, len(input.Schema())+i)
		}
	}
	return moved
}

func pruneInput(n Node, wanted []bool) (moved []int) {
	places := columnsUsed(n)
	for _, place := range places {
		wanted[*place] = true
	}
	moved = prune(*n.Inputs()[0], wanted)
	for _, place := range places {
		*place = moved[*place]
	}
	return moved
}

func markUsed(used []bool, exprs ...*expr.Expr) {
	for _, e := range exprs {
		e.Walk(func(part *expr.Expr) {
			if part.Op == expr.Column {
				used[part.Index] = true
			}
		})
	}
}

func compact(kept []bool) (moved []int) {
	moved, next := make([]int, len(kept)), 0
	for i := range kept {
		if moved[i] = NoColumn; kept[i] {
			moved[i] = next
			next++
		}
	}
	return moved
}

func keep[S ~[]E, E any](from S, kept []bool) (rest S) {
	for i, e := range from {
		if kept[i] {
			rest = append(rest, e)
		}
	}
	return rest
}

func renumber(moved []int, exprs ...*expr.Expr) (renumbered []*expr.Expr) {
	for _, e := range exprs {
		renumbered = append(renumbered, e.Rewrite(func(part *expr.Expr) *expr.Expr {
			if part.Op != expr.Column {
				return nil
			}
			column := *part
			column.Index = moved[part.Index]
			return &column
		}))
	}
	return renumbered
}
