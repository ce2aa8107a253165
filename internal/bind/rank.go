package bind

import (
	"slices"

	"github.com/eventflux-go/eventflux/internal/diag"
	"github.com/eventflux-go/eventflux/internal/expr"
	"github.com/eventflux-go/eventflux/internal/plan"
	"github.com/eventflux-go/eventflux/internal/sql"
	"github.com/eventflux-go/eventflux/vec"
)

// needsRanking reports whether a numbering must compare rows, and cannot just count them as they pass.
func (w *windowing) needsRanking(c *placedCall, hasCeiling bool) bool {
	_, isNatural := w.streamOrder(c)
	return w.r.closingWindow(c.partition) != nil || !isNatural && (hasCeiling || !w.bounded)
}

func (w *windowing) rankCall(c *placedCall, places plan.Range) bool {
	order, ok := w.withArrival(c)
	if ok {
		w.rank(w.r, &plan.Rank{
			Keys: slices.Clone(c.partition), Order: order, Numbering: c.numbering, Places: places, Emit: plan.Changes,
		})
		w.resolve(c, len(w.r.columns)-1)
	}
	return ok
}

// withArrival returns a call's order with a column that numbers the rows in place of the clock.
func (w *windowing) withArrival(c *placedCall) (order plan.Order, ok bool) {
	order = slices.Clone(c.by)
	clock := slices.IndexFunc(order, func(key plan.SortKey) bool { return key.Column == plan.NoColumn })
	switch {
	case clock < 0:
		return order, true
	case w.r.updating:
		w.problems.Errorf(c.span, "an input that revises its rows has no order of arrival").Hintf("order by its columns")
		return nil, false
	}
	order[clock].Column = w.r.numberArrivals()
	return order[:clock+1], true
}

// numberArrivals appends a column that counts the rows of each key from 1, and returns it.
func (r *relation) numberArrivals(keys ...int) int {
	r.become(&plan.Over{
		Unary: plan.Unary{Input: r.node}, Keys: slices.Clone(keys), Time: plan.NoColumn, Frame: allRowsSoFar, Numberings: numberings[:1],
	})
	return len(r.columns) - 1
}

// closingWindow returns the window that some columns keep rows apart by, or nil.
func (r *relation) closingWindow(keys []int) (window *plan.Windowing) {
	for _, key := range keys {
		if c := r.columns[key]; c.fixesEnd() && !r.updating && (window == nil || c.part == plan.WindowEnd) {
			window = given(c.bounds, key, c.part)
		}
	}
	return window
}

// rank puts a ranking over a relation. It is append-only if a window, or the end of a bounded input, closes it.
func (s *selection) rank(r *relation, node *plan.Rank) {
	var bounds *plan.Windowing
	switch node.Window = r.closingWindow(node.Keys); {
	case node.Window != nil:
		node.Emit, bounds = "", r.columns[node.Window.Time].bounds
	case s.bounded:
		const afterAnyTime = int64(1) << 62
		end := r.compute(expr.Constant(vec.BigInt.Type(), afterAnyTime))
		node.Emit, node.Window = "", &plan.Windowing{Kind: plan.Given, Time: end}
	case len(node.Keys) > 0 && !r.updating:
		node.TTL = s.ttl
	}
	node.Input = r.node
	r.become(node)
	for i, c := range r.columns {
		if c.bounds == nil || bounds == nil || !c.bounds.SameWindows(bounds) {
			r.columns[i].eventTime, r.columns[i].bounds = false, nil
		}
	}
}

// ceiling says that the query around this one takes only the rows in which a column is at most last.
type ceiling struct {
	name *sql.Name
	last int64
}

// ceilingsOf returns the last place that is wanted of each numbering for which there is one.
func (s *selection) ceilingsOf(items []item) map[*windowCall]int64 {
	ceilings := map[*windowCall]int64{}
	for _, c := range s.windowCalls {
		last, isCall := int64(plan.NoLimit), func(e *expr.Expr) bool { return e.Func == c.standIn.Func }
		for _, outer := range s.ceilings {
			isBounded := func(it item) bool { return isCall(it.expr) && sameName(it.name, outer.name.Column.Name) }
			if slices.ContainsFunc(items, isBounded) {
				last = min(last, outer.last)
			}
		}
		if s.query.Qualify != nil {
			for _, condition := range items[len(items)-1].expr.Conjuncts() {
				if places, ok := plan.PlacesWhere(condition, isCall); ok {
					last = min(last, places.Last)
				}
			}
		}
		if last != plan.NoLimit {
			ceilings[c] = last
		}
	}
	return ceilings
}

// offerCeilings tells the subqueries of FROM what WHERE and the queries around it bound, since a ranking must know
// that before its result can be described. The conditions are applied all the same.
func (s *selection) offerCeilings() {
	q, offered := s.query, []ceiling(nil)
	if q.Limit != nil || q.Offset != nil {
		s.ceilings = nil
	}
	// Only a list of plain columns is sure not to depend on the rows that are left out.
	passesOn := q.GroupBy == nil && q.Having == nil && q.Qualify == nil && q.OrderBy == nil &&
		!slices.ContainsFunc(q.Items, func(it *sql.Item) bool {
			_, isName := it.Expr.(*sql.Name)
			_, isStar := it.Expr.(*sql.Star)
			return !isName && !isStar
		})
	for i := 0; passesOn && i < len(q.Items); i++ {
		for _, c := range s.ceilings {
			if star, isStar := q.Items[i].Expr.(*sql.Star); isStar {
				offered = append(offered, ceiling{&sql.Name{Relation: star.Relation, Column: c.name.Column}, c.last})
			} else if name, alias := q.Items[i].Expr.(*sql.Name), q.Items[i].Alias.Name; sameName(alias, c.name.Column.Name) ||
				alias == "" && sameName(name.Column.Name, c.name.Column.Name) {
				offered = append(offered, ceiling{name, c.last})
			}
		}
	}
	s.offered = map[diag.Span][]ceiling{}
	s.offer(q.From, "", append(offered, ceilingsIn(q.Where)...))
}

func ceilingsIn(condition sql.Expr) (ceilings []ceiling) {
	call, ok := condition.(*sql.Call)
	if ok && call.Func.Name == "and" {
		for _, part := range call.Args {
			ceilings = append(ceilings, ceilingsIn(part)...)
		}
		return ceilings
	}
	for side := 0; ok && len(call.Args) == 2 && side < 2; side++ {
		name, isName := call.Args[side].(*sql.Name)
		n, isNumber := wholeNumber(call.Args[1-side])
		compared := &expr.Expr{Op: expr.Call, Name: call.Func.Name, Args: make([]*expr.Expr, 2)}
		compared.Args[side], compared.Args[1-side] = &expr.Expr{Op: expr.Column}, expr.Constant(vec.BigInt.Type(), n)
		if places, narrows := plan.PlacesWhere(compared, isInner); isName && isNumber && narrows {
			ceilings = append(ceilings, ceiling{name, places.Last})
		}
	}
	return ceilings
}

func (s *selection) offer(from sql.Relation, alias string, ceilings []ceiling) {
	give := func(to diag.Span) {
		s.offered[to] = slices.DeleteFunc(slices.Clone(ceilings), func(c ceiling) bool {
			return c.name.Relation.Name != "" && !sameName(c.name.Relation.Name, alias)
		})
	}
	switch from := from.(type) {
	case *sql.Subquery:
		give(from.Query.Span)
	case *sql.Named:
		if alias == "" {
			alias = from.Name.Name
		}
		give(from.Name.Span)
	case *sql.Aliased:
		if _, isJoin := from.Input.(*sql.Join); from.Columns == nil && !isJoin {
			s.offer(from.Input, from.Alias.Name, ceilings)
		}
	case *sql.Join:
		if from.AsOf || from.Natural || from.Using != nil && from.Kind != sql.Inner {
			return
		}
		// A side that needs a match to survive is also bounded by ON.
		for side, input := range []sql.Relation{from.Left, from.Right} {
			if from.Kind == sql.Inner || from.Kind == [...]sql.JoinKind{sql.Right, sql.Left}[side] {
				s.offer(input, "", slices.Concat(ceilings, ceilingsIn(from.On)))
			} else {
				s.offer(input, "", ceilings)
			}
		}
	}
}

// childAt returns the selection for the subquery, or the use of a WITH query, at some place in FROM.
func (s *selection) childAt(at diag.Span) *selection {
	child := s.child()
	child.ceilings = s.offered[at]
	return child
}
