package plan

import (
	"slices"

	"github.com/eventflux-go/eventflux/internal/expr"
)

// pruneColumns drops the columns that nothing reads, so that they are not decoded, computed or stored.
func pruneColumns(root Node) Node {
	root.prune(everything(len(root.Schema())))
	return root
}

func everything(n int) []bool { return slices.Repeat([]bool{true}, n) }

// pruneInput prunes a node's input to the wanted columns and those that the places name, which it then
// renumbers. A place may hold NoColumn.
func pruneInput(input Node, wanted []bool, places ...*int) (moved []int) {
	places = slices.DeleteFunc(places, func(place *int) bool { return *place == NoColumn })
	for _, place := range places {
		wanted[*place] = true
	}
	moved = input.prune(wanted)
	for _, place := range places {
		*place = moved[*place]
	}
	return moved
}

// pruneAppending is pruneInput for a node that appends columns to those of its input.
func pruneAppending(input Node, wanted []bool, places ...*int) (moved []int) {
	width := len(input.Schema())
	moved = pruneInput(input, wanted[:width:width], places...)
	for i := range wanted[width:] {
		moved = append(moved, len(input.Schema())+i)
	}
	return moved
}

func placesOf(columns []int) (places []*int) {
	for i := range columns {
		places = append(places, &columns[i])
	}
	return places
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
