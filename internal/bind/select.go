package bind

import (
	"cmp"
	"slices"
	"time"

	"github.com/eventflux-go/eventflux/internal/diag"
	"github.com/eventflux-go/eventflux/internal/expr"
	"github.com/eventflux-go/eventflux/internal/plan"
	"github.com/eventflux-go/eventflux/internal/scalar"
	"github.com/eventflux-go/eventflux/internal/sql"
	"github.com/eventflux-go/eventflux/vec"
)

// selection binds one SELECT.
type selection struct {
	*binder
	// appendsVersions says that the target is append-only, and takes each new version of a group's row.
	appendsVersions bool
	ttl             time.Duration
	// bounded says that the input will end, and that only the answer as of then is wanted.
	bounded bool
	// unmerged says that the target is a table that may be looked up between any two rows.
	unmerged bool

	with          []*sql.NamedQuery
	correlation   *correlation   // nil unless it is a subquery in an expression
	inExpression  bool           // it is such a subquery, or stands in one
	enclosing     *sql.Partition // that of the query around it
	query         *sql.Select
	versioned     *sql.Versioned // the one that the join being bound takes
	spentWindow   bool           // a WINDOW clause has been built, so that only its rows are left
	computedKeys  []computedKey
	groupsAll     bool
	deferred      map[*scalar.Bound]*deferred
	subqueries    map[*sql.Nested]*expr.Expr
	carriedKeys   int                // the last items, which hold the key of its partition
	snapshotOrder *ordering          // which OUTPUT SNAPSHOT has yet to apply
	late          map[int]*expr.Expr // the items that have been put off, by place
	windowCalls   []*windowCall
	ceilings      []ceiling               // on its own result
	offered       map[diag.Span][]ceiling // to the queries in FROM
}

// child returns the selection for a query within this one.
func (s *selection) child() *selection {
	return &selection{
		binder: s.binder, ttl: s.ttl, bounded: s.bounded, unmerged: s.unmerged, with: s.with,
		inExpression: s.inExpression, enclosing: s.partition(),
	}
}

// item is one column of a query's result.
type item struct {
	name string
	span diag.Span
	expr *expr.Expr
}

func (s *selection) bind(q *sql.Select) *relation {
	s.query, s.with = q, slices.Concat(s.with, q.With)
	if q.Set != nil {
		r := s.setOperation(q.Set) // which sets carriedKeys
		return s.handOverKeys(s.orderResult(endInKey(r, s.carriedKeys)))
	}

	known := len(s.problems.Problems)
	s.offerCeilings()
	r, where, correlated := s.where(s.relation(q.From))
	if r == nil {
		return nil
	}
	g := &grouping{selection: s, input: r, where: where}
	for _, key := range s.groupKeys(r) {
		g.keys = append(g.keys, s.scopeWithin(r, "GROUP BY").bind(key))
	}
	in := s.scopeWithin(r, "")
	in.grouping = g
	items := in.items(q.Items)
	g.addSubqueryKeys(items)
	items = s.carryKeys(in, items)
	o, qualify := s.ordering(in, items), s.qualification(in, items)
	var having *expr.Expr
	if q.Having != nil && len(s.problems.Problems) == known {
		in.aliases = items
		having = in.condition(q.Having)
	}
	s.isKeyed(r)
	s.checkSpentWindow(g, having)
	if len(s.problems.Problems) > known {
		return nil
	}
	if items = s.correlate(g, correlated, items); items == nil {
		return nil
	}

	if s.appendsVersions && !g.isNeeded(having) && o.places == plan.AllPlaces {
		s.takeNewRows(r, items, where)
	}
	s.putOff(r, items, o)
	items = slices.Concat(items, o.extra, qualify)
	onlyFilters := r.window != nil && r.window.clause && !g.isNeeded(nil) // so a batch keeps its rows
	if g.isNeeded(having) && !onlyFilters {
		s.appendsVersions = s.appendsVersions && s.windowCalls == nil
		r = g.build(items, having)
	} else {
		r = s.project(s.applyWindows(s.filter(s.filter(s.settled(r), where, q.Where), having, q.Having), items))
	}
	if r != nil && q.Distinct {
		r = s.distinct(r)
	}
	if s.takesSnapshots() {
		s.snapshotOrder = o
		return r
	}
	return s.handOverKeys(s.arrange(r, o))
}

// where binds WHERE. It hands a join what that can use, and applies EXISTS and IN. It returns the relation
// with those built, what is left of the condition, and the parts that refer to the query around this one.
func (s *selection) where(r *relation) (_ *relation, rest *expr.Expr, correlated []*expr.Expr) {
	if r == nil || s.query.Where == nil {
		return s.buildJoins(r, nil), nil, nil
	}
	in := s.scopeWithin(r, "WHERE")
	if s.correlation != nil {
		in.outer = s.correlation.outer
	}
	var tests []sql.Expr
	var early, late []*expr.Expr
	for _, written := range conjuncts(s.query.Where) {
		if test, _ := membership(written); test != nil {
			tests = append(tests, written)
			continue
		}
		switch e := in.condition(written); {
		case e == nil:
		case e.Any(isOuter):
			correlated = append(correlated, e)
		case r.joining != nil && e.Repeatable() && !s.hasDeferred(e):
			early = append(early, e)
		default:
			late = append(late, e)
		}
	}
	r = s.keepAllMembers(s.buildInKeyOrder(r, early), tests)
	if late != nil {
		rest = fold(&expr.Expr{Op: expr.And, Type: vec.Boolean.Type(), Args: late})
	}
	return r, rest, correlated
}

func (in *scope) items(written []*sql.Item) (items []item) {
	for _, w := range written {
		if star, ok := w.Expr.(*sql.Star); ok {
			items = append(items, in.expand(star)...)
			continue
		}
		it := item{name: w.Alias.Name, span: w.Expr.Where(), expr: in.bind(w.Expr)}
		it.name = cmp.Or(it.name, fieldName(it.expr))
		if _, isColumn := w.Expr.(*sql.Name); it.name == "" && isColumn && it.expr != nil {
			it.name = it.expr.Name
		} else if it.name == "" {
			it.name = unnamed(len(items))
		}
		items = append(items, it)
	}
	return items
}

func (in *scope) expand(star *sql.Star) (items []item) {
	order := plan.Indexes(len(in.columns))
	if star.Relation.Name == "" {
		slices.SortStableFunc(order, func(a, b int) int { return in.columns[a].rank - in.columns[b].rank })
	} else { // USING moves no column of rel.*
		slices.SortStableFunc(order, func(a, b int) int { return max(in.columns[a].rank, 0) - max(in.columns[b].rank, 0) })
	}
	for _, i := range order {
		if c := in.columns[i]; (!c.hidden || c.rank < 0 && star.Relation.Name != "") && (star.Relation.Name == "" || sameName(c.relation, star.Relation.Name)) {
			items = append(items, item{c.Name, star.Span, in.column(i)})
		}
	}
	if items == nil {
		items = in.fieldItems(star)
	}
	if items == nil && star.Relation.Name == "" {
		in.problems.Errorf(star.Span, "* needs a FROM clause")
	} else if items == nil {
		in.unknownRelation(star.Relation)
	}
	for _, name := range star.Except {
		kept := slices.DeleteFunc(slices.Clone(items), func(it item) bool { return sameName(it.name, name.Name) })
		if len(kept) == len(items) || len(kept) == 0 {
			in.problems.Errorf(name.Span, "'%s' must be one of the columns of *, and not the last that is left", name.Name)
			break
		}
		items = kept
	}
	return items
}

func (s *selection) filter(r *relation, condition *expr.Expr, written sql.Expr) *relation {
	if r == nil || condition == nil {
		return r
	}
	if condition = s.attach(r, condition); condition == nil || !s.canRetract(r, condition, written.Where()) {
		return nil
	}
	r.node = &plan.Filter{Unary: plan.Unary{Input: r.node}, Condition: condition}
	return r
}

func (s *selection) project(r *relation, items []item) *relation {
	if r == nil {
		return nil
	}
	node := &plan.Project{}
	result := &relation{node: node}
	for _, it := range items {
		if node.Add(it.name, it.expr); s.hasDeferred(it.expr) {
			if node.Exprs[len(node.Exprs)-1] = s.attach(r, it.expr); node.Exprs[len(node.Exprs)-1] == nil {
				return nil // r is left half changed
			}
		}
	}
	for i, e := range node.Exprs {
		if !s.canRetract(r, e, items[i].span) {
			return nil
		}
		c := column{Field: node.Fields[i], span: items[i].span}
		if e = withoutIdentity(e); e.Op == expr.Column && e.Type.Kind.IsTimestamp() {
			c.eventTime, c.bounds, c.part = r.columns[e.Index].eventTime, r.columns[e.Index].bounds, r.columns[e.Index].part
		}
		result.columns = append(result.columns, c)
	}
	node.Input, result.updating, result.isTable, result.isJoin = r.node, r.updating, r.isTable, r.isJoin
	return result
}

// canRetract checks that an expression will give the same value when its row leaves as when it came.
func (s *selection) canRetract(r *relation, e *expr.Expr, at diag.Span) bool {
	if r.updating && !e.Repeatable() {
		s.problems.Errorf(at, "this reads the clock or is random, so it could not be taken back when its row is").
			Hintf("compute it in a subquery, before the aggregate or window")
		return false
	}
	return true
}

func (s *selection) distinct(r *relation) *relation {
	node := &plan.Aggregate{Unary: plan.Unary{Input: r.node}, Emit: plan.FirstRow, Retracts: r.updating, TTL: s.ttl}
	for i, c := range r.columns {
		node.Keys = append(node.Keys, i)
		if c.fixesEnd() && !r.updating {
			node.Window, node.Emit, node.TTL = given(c.bounds, i, c.part), "", 0
		}
	}
	if r.updating {
		node.Emit, node.TTL = plan.Changes, 0
	}
	if r.node, r.isTable = node, false; node.Window != nil {
		for i := range r.columns {
			r.columns[i].eventTime = r.columns[i].eventTime && r.columns[i].bounds != nil
		}
		r.node = &plan.Project{Unary: plan.Unary{Input: node}, Exprs: plan.Columns(node.Schema()[:len(r.columns)]), Fields: node.Input.Schema()}
	}
	return r
}
