package bind

import (
	"slices"
	"strings"

	"github.com/eventflux-go/eventflux/internal/expr"
	"github.com/eventflux-go/eventflux/internal/plan"
	"github.com/eventflux-go/eventflux/internal/sql"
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
	width := len(r.columns) - s.rateKeys
	switch node.Keys = plan.Indexes(len(r.columns))[width:]; {
	case node.Mode == plan.RateSnapshot:
		if r.node = asChangelog(r.node, node.Keys); r.node == nil || q.Limit != nil || q.Offset != nil {
			s.problems.Errorf(written.Span, "OUTPUT SNAPSHOT is not supported for this query").
				Hintf("it takes no LIMIT, window with a step, join of streams or use of the clock in its result; with a table, write WINDOW after ON")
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

// withRateKeys adds the key of a query's partition to its items, if a rate limit has to keep partitions apart.
func (s *selection) withRateKeys(in *scope, items []item) []item {
	if s.query.Rate == nil {
		return items
	}
	for _, column := range in.partitionColumns() {
		items = append(items, item{"partition", s.query.Rate.Span, in.column(column)})
		s.rateKeys++
	}
	return items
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

// asChangelog makes a query yield the changes to its result as it stands, or returns nil if it cannot.
// The result of one that remembers nothing is the latest row of each partition.
func asChangelog(root plan.Node, partition []int) plan.Node {
	ok, aggregated := true, false
	var convert func(plan.Node)
	convert = func(n plan.Node) {
		if makesEvents(n) {
			return
		}
		for _, input := range n.Inputs() {
			convert(*input)
		}
		var exprs []*expr.Expr
		switch n := n.(type) {
		case *plan.Scan, *plan.OpenBatch:
		case *plan.Filter:
			exprs = []*expr.Expr{n.Condition}
		case *plan.Project:
			exprs = n.Exprs
		case *plan.Slide:
			ok = ok && !n.Input.Updating()
			n.ArrivalsOnly, n.Prompt = false, n.Time == plan.NoColumn
		case *plan.Retain:
			n.ArrivalsOnly = false
		case *plan.Aggregate:
			ok = ok && !aggregated && n.Window == nil && n.Retracts == n.Input.Updating()
			n.Emit, aggregated = plan.Changes, true
		default:
			ok = false
		}
		ok = ok && (!n.Updating() || !slices.ContainsFunc(exprs, func(e *expr.Expr) bool { return !e.Repeatable() }))
	}
	switch convert(root); {
	case !ok:
		return nil
	case root.Updating():
		return root
	}
	return &plan.Upsert{Unary: plan.Unary{Input: root}, Keys: partition}
}

// makesEvents reports whether a node's rows are events in their own right: matches, or lookups outside any window.
func makesEvents(n plan.Node) (makes bool) {
	switch n := n.(type) {
	case *plan.Match:
		makes = true
	case *plan.Join:
		makes = n.LooksUp() >= 0 && !n.Updating()
		plan.Walk(n, func(below plan.Node) {
			switch below.(type) {
			case *plan.Retain, *plan.Slide, *plan.OpenBatch, *plan.Release, *plan.Hold, *plan.WindowJoin:
				makes = false
			}
		})
	}
	return makes
}
