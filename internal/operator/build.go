package operator

import (
	"fmt"
	"slices"

	"github.com/eventflux-go/eventflux/internal/expr"
	"github.com/eventflux-go/eventflux/internal/plan"
	"github.com/eventflux-go/eventflux/vec"
)

// NewJunction returns the operator for a node with several inputs.
func NewJunction(node plan.Node, site Site) Junction {
	if join, ok := node.(*plan.Join); ok {
		if lookup := join.StoreLookup(); lookup != nil {
			return newStoreLookup(join, lookup, site)
		}
		return newJoin(join, site)
	}
	return NewMerge(node.Schema(), len(node.Inputs()), site)
}

// New returns the operator for any other node of a plan.
func New(node plan.Node, site Site) Operator {
	switch node := node.(type) {
	case *plan.Scan:
		return newScan(node, site)
	case *plan.Filter:
		return &filter{view{Site: site}, expr.Compile(node.Condition)}
	case *plan.Project:
		return NewProject(node.Exprs, site)
	case *plan.NewRows:
		return &newRows{view{Site: site}}
	case *plan.Flatten:
		return &flatten{view: view{Site: site}, leaves: vec.New(vec.Boolean.Type(), 0)}
	case *plan.OnTime:
		return &onTime{view{Site: site}, node.Time}
	case *plan.Assign:
		return newAssign(node, site)
	case *plan.Unnest:
		return newUnnest(node, site)
	case *plan.Rules:
		return newRules(node, site)
	case *plan.Repeat:
		return newRepeat(node, site)
	case *plan.Upsert:
		return newUpsert(node, site)
	case *plan.Rank:
		return newRank(node, site)
	case *plan.Over:
		return newOver(node, site)
	case *plan.Match:
		if chain := node.Chain(); chain != nil {
			return newChain(node, chain, site)
		}
		return newMatch(node, site)
	case *plan.Lead:
		return newLead(node, site)
	case *plan.Sort:
		return newSorter(node, site)
	case *plan.Rate:
		return newRate(node, site)
	case *plan.Slide:
		if node.Prompt {
			return promptSlide{newSlide(node, site)}
		}
		return newSlide(node, site)
	case *plan.Moving:
		return newMoving(node, site)
	case *plan.Retain:
		return newRetain(node, site)
	case *plan.OpenBatch:
		return newOpenBatch(node, site)
	case *plan.Release:
		return newRelease(node, site)
	case *plan.JoinedBatches:
		return newJoinedBatches(node, site)
	case *plan.WindowJoin:
		return newWindowJoin(node, site)
	case *plan.Hold:
		return newWindows(node.Windowing, node.Input, node.Keys, newHeldRows(node, site), site)
	case *plan.Aggregate:
		if node.Window == nil {
			return newRunning(node, site)
		}
		return newWindows(*node.Window, node.Input, node.Keys, newTotals(node, site), site)
	}
	panic(fmt.Sprintf("operator: no operator for %T", node))
}

func newWindows(w plan.Windowing, input plan.Node, keys []int, c contents, site Site) Operator {
	base := newWindowed(w, keys, c, site)
	if w.Kind == plan.Session {
		return newSessions(base, plan.KeyFields(input, keys))
	}
	return newPanes(base, plan.KeyFields(input, keys))
}

// IsParallel reports whether a node may run on many batches at once, out of order. Its operator then
// pushes exactly one batch for each that it gets, with the same rows at the same positions.
func IsParallel(node plan.Node) bool {
	switch node := node.(type) {
	case *plan.Scan:
		return true
	case *plan.Assign:
		return assignsInPlace(node)
	case *plan.Filter:
		return !node.Condition.ReadsClock()
	case *plan.Project:
		return !slices.ContainsFunc(node.Exprs, (*expr.Expr).ReadsClock)
	}
	return false
}
