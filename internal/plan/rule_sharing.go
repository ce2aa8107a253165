package plan

import (
	"hash/maphash"
	"slices"

	"github.com/eventflux-go/eventflux/internal/expr"
)

// shareSubexpressions computes once what a projection, and the filters just before it, would compute
// several times. It moves an expression only to a place where every row was evaluating it anyway, so it
// adds neither work nor errors.
func shareSubexpressions(root Node) Node {
	return bottomUp(root, func(n Node) Node {
		if project, ok := n.(*Project); ok {
			share(project)
		}
		return n
	})
}

func share(project *Project) {
	// The places of all expressions, and of the node that each one reads, in the order that rows meet them.
	var places []**expr.Expr
	var inputs []*Node
	for f, ok := project.Input.(*Filter); ok; f, ok = f.Input.(*Filter) {
		places, inputs = append(places, &f.Condition), append(inputs, &f.Input)
	}
	slices.Reverse(places)
	slices.Reverse(inputs)
	filters := len(places)
	for i := range project.Exprs {
		places = append(places, &project.Exprs[i])
	}

	const mostFilters = 32 // each costs a pass over all that follows it
	for i := range min(filters, mostFilters) {
		hoist(inputs[i], places[i:i+1], places[i:])
	}
	hoist(&project.Input, places[filters:], places[filters:])
}

// hoist appends to input a column for each expression that first always evaluates and that occurs more
// than once in all.
func hoist(input *Node, first, all []**expr.Expr) {
	seen := occurrences{seed: maphash.MakeSeed(), hashes: map[*expr.Expr]uint64{}, counts: map[uint64]int{}}
	for _, e := range all {
		seen.count(*e)
	}
	wider := Widen(*input)
	columnOf := map[uint64]int{}
	var choose func(e *expr.Expr)
	choose = func(e *expr.Expr) {
		hash := seen.hashes[e]
		if _, chosen := columnOf[hash]; chosen || len(e.Args) == 0 {
			return
		}
		if seen.counts[hash] > 1 && e.Repeatable() && (e.Op != expr.Call || !e.Func.Identity) {
			columnOf[hash] = wider.Add(e.String(), e)
			return
		}
		always := e.Args[:1]
		if e.Op == expr.Call && !e.Fallible() { // else a NULL in one argument spares the rest an error
			always = e.Args
		}
		for _, arg := range always {
			choose(arg)
		}
	}
	for _, e := range first {
		choose(*e)
	}
	if len(columnOf) == 0 {
		return
	}
	for _, place := range all {
		*place = (*place).Rewrite(func(e *expr.Expr) *expr.Expr {
			if column, ok := columnOf[seen.hashes[e]]; ok && e.Equal(wider.Exprs[column]) {
				return expr.ColumnOf(wider.Fields, column)
			}
			return nil
		})
	}
	*input = wider
}

// occurrences counts expressions by a hash of their structure.
type occurrences struct {
	seed   maphash.Seed
	hashes map[*expr.Expr]uint64
	counts map[uint64]int
}

func (o *occurrences) count(e *expr.Expr) uint64 {
	var h maphash.Hash
	h.SetSeed(o.seed)
	maphash.WriteComparable(&h, [2]any{e.Op, e.Type})
	switch e.Op {
	case expr.Column:
		maphash.WriteComparable(&h, e.Index)
	case expr.Const:
		maphash.WriteComparable(&h, e.String())
	default:
		maphash.WriteComparable(&h, e.Name)
	}
	for _, arg := range e.Args {
		maphash.WriteComparable(&h, o.count(arg))
	}
	o.hashes[e] = h.Sum64()
	o.counts[h.Sum64()]++
	return h.Sum64()
}
