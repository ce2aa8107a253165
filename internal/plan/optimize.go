package plan

import (
	"fmt"
	"slices"

	"github.com/eventflux-go/eventflux/vec"
)

// rules rewrite one query, in this order. Constants were folded as its expressions were built.
var rules = []struct {
	name  string
	apply func(Node) Node
}{
	{"push filters", pushFilters},
	{"merge projections", mergeProjections},
	{"share subexpressions", shareSubexpressions},
	{"push filters into scans", pushIntoScans},
	{"prune columns", pruneColumns},
	{"aggregate within sliding windows", fuseSliding},
}

// Optimize rewrites an app so that it does less work for the same answers.
func Optimize(app *App) {
	for _, q := range app.Queries {
		OptimizeQuery(q)
	}
	if !app.Portable {
		indexRules(app)
	}
	routeScans(app)
	orderTies(app)
	planSources(app)
}

// OptimizeQuery applies the rules that need only one query.
func OptimizeQuery(q *Query) {
	before := q.Root.Schema()
	for _, rule := range rules {
		q.Root = rule.apply(q.Root)
		if !slices.EqualFunc(before, q.Root.Schema(), func(a, b vec.Field) bool { return a.Type == b.Type }) {
			panic(fmt.Sprintf("plan: rule %q changed the columns of the query at %v", rule.name, q.Span))
		}
	}
}

// bottomUp rewrites each node of a tree, after its inputs.
func bottomUp(n Node, rewrite func(Node) Node) Node {
	for _, input := range n.Inputs() {
		*input = bottomUp(*input, rewrite)
	}
	return rewrite(n)
}
