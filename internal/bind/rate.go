package bind

import (
	"cmp"
	"slices"
	"strings"

	"github.com/eventflux-go/eventflux/internal/expr"
	"github.com/eventflux-go/eventflux/internal/plan"
	"github.com/eventflux-go/eventflux/internal/sql"
	"github.com/eventflux-go/eventflux/vec"
)

// rated binds a query that ends in an OUTPUT clause, whose result is always append-only.
func (s *selection) rated(q *sql.Select) *relation {
	written := q.Rate
	node, ok := &plan.Rate{Mode: plan.RateMode(strings.ToLower(written.Mode))}, false
	switch {
	case !written.Events:
		node.Length, ok = s.duration(written.Every, 1)
	case node.Mode == plan.RateSnapshot:
		s.problems.Errorf(written.Span, "OUTPUT SNAPSHOT needs a duration, not a number of events")
	default:
		node.Rows, ok = s.eventCount(written.Every)
	}
	s.appendsVersions = true
	r := s.bind(q)
	if r == nil || !ok {
		return nil
	}
	o := cmp.Or(s.snapshotOrder, &ordering{places: plan.AllPlaces})
	width := len(r.columns) - len(o.extra) - s.carriedKeys
	switch node.Keys = plan.Indexes(width + s.carriedKeys)[width:]; {
	case node.Mode == plan.RateSnapshot:
		if r, node.Order = s.standing(r, o, node.Keys), o.order; r == nil {
			return nil
		}
	case r.updating && r.isTable && !r.isJoin:
		r.node = &plan.NewRows{Unary: plan.Unary{Input: r.node}}
	case r.updating:
		s.problems.Errorf(written.Span, "OUTPUT %s is not supported for a query that revises its results", written.Mode).
			Hintf("make the query a view, and read that with OUTPUT SNAPSHOT")
		return nil
	}
	node.Input = r.node
	r.become(node)
	r.forgetTime()
	return s.project(r, r.items(width))
}

func (s *selection) takesSnapshots() bool {
	return s.query.Rate != nil && sameName(s.query.Rate.Mode, string(plan.RateSnapshot))
}

func (b *binder) eventCount(written sql.Expr) (int64, bool) {
	e := b.scopeOf(&relation{}, "a number of events").bind(written)
	if e != nil && e.Op == expr.Const && e.Type.Kind.IsInteger() && !e.Value.IsNull(0) && e.Value.Ints[0] > 0 {
		return e.Value.Ints[0], true
	} else if e != nil {
		b.problems.Errorf(written.Where(), "expected a whole number of events, from 1 up")
	}
	return 0, false
}

// standing returns the changes to a query's result as it stands. The result of one that remembers nothing, and has no
// limit, is the latest row of each partition.
func (s *selection) standing(r *relation, o *ordering, partition []int) *relation {
	if !makeChangelog(r.node) {
		s.problems.Errorf(s.query.Rate.Span, "OUTPUT SNAPSHOT is not supported for this query").
			Hintf("put what comes before it, such as a ranking, an outer join or a first aggregate, in a view, and take snapshots of that")
		return nil
	}
	items := r.items(len(r.columns))
	switch r.updating = r.node.Updating(); {
	case o.places.Last < o.places.First:
		r = s.filter(r, expr.Constant(vec.Boolean.Type(), false), sql.At{Span: s.query.Span})
	case o.places != plan.AllPlaces:
		r.forgetTime()
		s.rank(r, &plan.Rank{Keys: partition, Order: o.order, Numbering: plan.RowNumber, Places: o.places, Emit: plan.Changes})
	}
	if r = s.project(r, items); !r.node.Updating() {
		r.become(&plan.Upsert{Unary: plan.Unary{Input: r.node}, Keys: partition})
	}
	return r
}

// makeChangelog makes windows and aggregates yield the changes to what they hold, and reports whether they all can.
func makeChangelog(root plan.Node) bool {
	ok, aggregated := true, false
	var convert func(plan.Node)
	convert = func(n plan.Node) {
		if makesEvents(n) {
			return
		}
		for _, input := range n.Inputs() {
			if !holdsByItself(n) {
				convert(*input)
			}
		}
		var exprs []*expr.Expr
		switch n := n.(type) {
		case *plan.Scan, *plan.OpenBatch, *plan.Repeat, *plan.Unnest:
		case *plan.Filter:
			exprs = []*expr.Expr{n.Condition}
		case *plan.Project:
			exprs = n.Exprs
		case *plan.Slide:
			ok = ok && !n.Input.Updating()
			n.ArrivalsOnly, n.Prompt = false, n.Time == plan.NoColumn
		case *plan.Retain:
			n.ArrivalsOnly = false
		case *plan.WindowJoin:
			n.Retracts, ok = true, ok && n.Repeats()
		case *plan.Aggregate:
			if n.Emit == plan.FirstRow { // DISTINCT
				if n.Retracts = n.Input.Updating(); n.Retracts {
					n.TTL = 0
				}
			} else {
				ok = ok && !aggregated && n.Window == nil && n.Retracts == n.Input.Updating()
			}
			n.Emit, aggregated = plan.Changes, true
		default:
			ok = false
		}
		ok = ok && (!n.Updating() || !slices.ContainsFunc(exprs, func(e *expr.Expr) bool { return !e.Repeatable() }))
	}
	convert(root)
	return ok
}

// holdsByItself reports whether a node's input is already all that it needs to tell which rows it holds.
func holdsByItself(n plan.Node) bool {
	retain, retains := n.(*plan.Retain)
	_, joins := n.(*plan.WindowJoin)
	return joins || retains && retain.Kind == plan.KeepJoined
}

// makesEvents reports whether a node's rows are events in their own right: matches, versions, delayed rows, or
// those of a join, a union or the like that takes none back and is outside any window.
func makesEvents(n plan.Node) (makes bool) {
	switch n := n.(type) {
	case *plan.Match, *plan.NewRows:
		makes = true
	case *plan.Release:
		makes = !n.Kind.IsBatch()
	case *plan.Join, *plan.Union, *plan.Over, *plan.Unnest:
		makes = !n.Updating()
		plan.Walk(n, func(below plan.Node) {
			switch below := below.(type) {
			case *plan.Retain, *plan.Slide, *plan.OpenBatch, *plan.Hold, *plan.WindowJoin:
				makes = false
			case *plan.Release:
				makes = makes && !below.Kind.IsBatch()
			}
		})
	}
	return makes
}
