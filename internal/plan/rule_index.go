package plan

import (
	"slices"

	"github.com/eventflux-go/eventflux/internal/expr"
)

// fewestRules is about where an index starts to cost less than a scan for each rule.
const fewestRules = 4

// chain is a scan with the filters and projections that follow it, in terms of its stream's own columns.
type chain struct {
	scan           *Scan
	items, filters []*expr.Expr
}

// mostItemParts bounds an item as subqueries are written out in it, which is exponential if each uses a column twice.
const mostItemParts = 1000

// chainTo returns the chain that ends in a node, or nil if there is none or a projection of it can fail.
func chainTo(n Node) *chain {
	switch n := n.(type) {
	case *Scan:
		return &chain{n, renumber(n.Columns, Columns(n.Schema())...), renumber(n.Columns, n.Filters...)}
	case *Filter:
		if c := chainTo(n.Input); c != nil {
			c.filters = append(c.filters, n.Condition.Substitute(c.items))
			return c
		}
	case *Project:
		if c := chainTo(n.Input); c != nil {
			items := make([]*expr.Expr, len(n.Exprs))
			for i, e := range n.Exprs {
				parts := 0
				// Folding leaves a constant one when it is cast to its target's type.
				items[i], _ = expr.Fold(e.Substitute(c.items))
				if !isPure(e) || items[i].Any(func(*expr.Expr) bool { parts++; return parts > mostItemParts }) {
					return nil
				}
			}
			c.items = items
			return c
		}
	}
	return nil
}

// filterQuery is a query that is only a chain.
type filterQuery struct {
	*Query
	*chain
}

// indexRules makes one query of each run of filters that differ only in their conditions and in the constants
// that they select. Being a run, they keep their place among the queries around them.
func indexRules(app *App) {
	replaced := map[*Query]bool{}
	var run []filterQuery
	end := func() {
		// Each run has an index of its own, so many short ones are better routed.
		if len(run) >= fewestRules && len(run)*fewestRules >= len(run[0].scan.Stream.Readers) {
			if root := fuse(run); root != nil {
				run[0].Root = pruneColumns(root)
				for _, q := range run[1:] {
					replaced[q.Query] = true
				}
			}
		}
		run = nil
	}
	for _, q := range app.Queries {
		next, ok := asFilter(q)
		if !ok || run != nil && !next.resembles(run[0]) {
			end()
		}
		if ok {
			run = append(run, next)
		}
	}
	end()

	isReplaced := func(q *Query) bool { return replaced[q] }
	app.Queries = slices.DeleteFunc(app.Queries, isReplaced)
	for _, s := range app.Streams {
		s.Feeders, s.Readers = slices.DeleteFunc(s.Feeders, isReplaced), slices.DeleteFunc(s.Readers, isReplaced)
	}
}

// asFilter refuses a query that could fail, since a failed row is replayed into its own query alone, and one that
// writes to an edited table, which tells its statements apart by their places among its feeders.
func asFilter(q *Query) (_ filterQuery, ok bool) {
	c := chainTo(q.Root)
	if c == nil || c.scan.Updating() || q.Target.Edited != nil || slices.ContainsFunc(c.filters, func(e *expr.Expr) bool { return !isPure(e) }) {
		return filterQuery{}, false
	}
	return filterQuery{q, c}, !newBoxer().ofFilters(c.filters).findsAll()
}

func (f filterQuery) resembles(other filterQuery) bool {
	return f.scan.Stream == other.scan.Stream && f.Target == other.Target && slices.EqualFunc(f.items, other.items, func(a, b *expr.Expr) bool {
		return a.Equal(b) || a.Op == expr.Const && b.Op == expr.Const && a.Type == b.Type
	})
}

// fuse returns nil if the index does not tell the rules apart, since a row is copied for each that is to test it.
func fuse(run []filterQuery) Node {
	var chains []*chain
	for _, q := range run {
		chains = append(chains, q.chain)
	}
	subjects, rules := indexFilters(chains)
	stream := run[0].scan.Stream
	node := &Rules{Unary: Unary{&Scan{Stream: stream, Columns: Indexes(len(stream.Schema))}}, Index: Index{Subjects: subjects}}
	alike := map[string]int{}
	for i, rule := range rules {
		if rule.rest != nil {
			name := rule.name()
			if alike[name]++; alike[name] > fewestRoutes || rule.findsAll() {
				return nil
			}
		}
		labels := slices.DeleteFunc(slices.Clone(run[i].items), func(e *expr.Expr) bool { return e.Op != expr.Const })
		node.Boxes, node.Rules = append(node.Boxes, rule.boxes), append(node.Rules, Rule{rule.rest, labels})
	}

	project := &Project{Unary: Unary{node}, Exprs: run[0].items, Fields: Nullable(run[0].Root.Schema())}
	for i, item := range project.Exprs {
		if item.Op == expr.Const {
			node.Labels = append(node.Labels, project.Fields[i])
			project.Exprs[i] = expr.ColumnOf(node.Schema(), len(node.Schema())-1)
		}
	}
	return project
}
