package bind

import (
	"slices"

	"github.com/eventflux-go/eventflux/internal/expr"
	"github.com/eventflux-go/eventflux/internal/plan"
	"github.com/eventflux-go/eventflux/internal/sql"
	"github.com/eventflux-go/eventflux/vec"
)

// calls reports whether the query, as written, has a call of some kind after its FROM.
func (s *selection) calls(is func(*sql.Call) bool) bool {
	seen := map[sql.Expr]bool{nil: true} // BETWEEN and CASE share parts
	var has func(sql.Expr) bool
	has = func(written sql.Expr) bool {
		if seen[written] {
			return false
		}
		seen[written] = true
		c, isCall := written.(*sql.Call)
		return isCall && is(c) || slices.ContainsFunc(operands(written), has)
	}
	return slices.ContainsFunc(clausesOf(s.query), has)
}

// clausesOf returns the expressions of a query that read the rows of its FROM.
func clausesOf(q *sql.Select) []sql.Expr {
	clauses := slices.Concat([]sql.Expr{q.Where, q.Having, q.Qualify}, q.GroupBy)
	for _, it := range q.Items {
		clauses = append(clauses, it.Expr)
	}
	for _, order := range q.OrderBy {
		clauses = append(clauses, order.Expr)
	}
	return clauses
}

// needsWindow reports whether the query needs more of a window than the rows that enter it.
func (s *selection) needsWindow() bool {
	return s.takesSnapshots() || s.aggregates() || s.arranges()
}

// aggregates reports whether the query, as written, has groups.
func (s *selection) aggregates() bool {
	return s.query.GroupBy != nil || s.query.Having != nil || s.calls(func(c *sql.Call) bool {
		f, _ := s.aggregateOf(c)
		return f != nil && !isWindowCall(c)
	})
}

func (s *selection) arranges() bool {
	return s.query.OrderBy != nil || s.query.Limit != nil || s.query.Offset != nil
}

func (s *selection) readsEventTimestamp() bool {
	return s.calls(func(c *sql.Call) bool { return c.Func.Name == "eventtimestamp" })
}

// windowedLookup returns a stream's join with a table with the stream's window moved after it, or nil. That changes
// nothing if a row's time alone says how long it is held, and it leaves the join free to be of any kind.
func (s *selection) windowedLookup(written *sql.Join) *sql.Windowed {
	lookup := *written
	stream, table := &lookup.Left, written.Right
	if s.namesTable(written.Left) {
		stream, table = &lookup.Right, written.Left
	}
	var clause *sql.Windowed
	if *stream, clause = withoutWindow(*stream); clause == nil || clause.Where != nil || !s.namesTable(table) ||
		!kindOf(clause).IsTimed() || dependsOnOthers(clause) {
		return nil
	}
	return &sql.Windowed{Input: &lookup, Kind: clause.Kind, Args: clause.Args}
}

// dependsOnOthers reports whether other events have a say in when a window of time closes.
func dependsOnOthers(clause *sql.Windowed) bool {
	return kindOf(clause) == plan.KeepSession || kindOf(clause) == plan.KeepTimeBatch
}

// lookUp joins a table to some rows. Its columns go before the last few of theirs. If there are such, then only a row
// whose very last is true looks, all rows stay, and it returns a value that is NULL in those that found nothing.
func (s *selection) lookUp(rows *relation, last int, table *link) (r *relation, found *expr.Expr) {
	side := vec.Bit(table.onLeft)
	j := &joining{kind: plan.Pairs, span: table.join.Span}
	j.sides[side], j.sides[1-side], j.preserved[side] = rows, table.relation, last > 0 || table.keepsAll()
	mark := plan.NoColumn
	if last > 0 {
		mark = table.compute(expr.Constant(vec.Boolean.Type(), true))
	}
	r = &relation{columns: slices.Concat(j.sides[plan.Left].columns, j.sides[plan.Right].columns), joining: j}
	if last > 0 {
		j.conditions = []*expr.Expr{s.scopeOf(r, "").column(side*len(table.columns) + len(rows.columns) - 1)}
	}
	if !s.bindOn(j, r, table, "the ON of this kind of join") || s.buildJoins(r, nil) == nil {
		return nil, nil
	}
	if r.isJoin = false; last == 0 {
		return r, nil
	}
	if !table.onLeft {
		r.moveBack(len(table.columns), len(rows.columns)-last)
		mark += len(rows.columns) - last
	}
	return r, s.scopeOf(r, "").column(mark)
}

// keepsAll reports whether a row that finds nothing in a table is padded.
func (l *link) keepsAll() bool { return preserved(l.join)[vec.Bit(l.onLeft)] }

// joinTable has each joined row look at a table as it comes.
func (c *chain) joinTable(table *link) bool {
	c.rows.compute(c.comes())
	r, found := c.lookUp(c.rows, len(c.rows.columns)-c.width, table)
	if r == nil {
		return false
	}
	if !table.keepsAll() {
		looks := c.scopeOf(r, "").column(len(r.columns) - 1)
		r.node = &plan.Filter{Unary: plan.Unary{Input: r.node}, Condition: logic(expr.Or, c.operator("not", table.join.Span, looks), found)}
	}
	for i := 0; table.onLeft && i < len(c.sessionKey); i++ {
		c.sessionKey[i] += len(table.columns)
	}
	c.rows, c.width = r, c.width+len(table.columns)
	return true
}

func (s *selection) bindTable(l *link) bool {
	l.relation = s.buildJoins(s.relation(l.source), nil)
	return l.relation != nil
}

// lookUpAtOnce joins the events of a batch with tables, for a query that has no use for the batch.
func (s *selection) lookUpAtOnce(links []*link) *relation {
	r := s.relation(links[0].source)
	if r != nil {
		r.skipBatches()
	}
	for _, table := range links[1:] {
		if r == nil || !s.bindTable(table) {
			return nil
		}
		r, _ = s.lookUp(r, 0, table)
	}
	return r
}

// lookUpBefore has a stream's events look at tables before they enter a window of time, which need not tell one
// event from several. One that finds nothing enters it too if that may move a close.
func (s *selection) lookUpBefore(input sql.Relation, clause *sql.Windowed, tables []*link) *relation {
	r := s.buildJoins(s.relation(input), nil)
	if r == nil || !s.keepOut(r, clause.Where) {
		return nil
	}
	counts, own := dependsOnOthers(clause), [2]int{0, len(r.columns)}
	if counts {
		r.compute(expr.Constant(vec.Boolean.Type(), true)) // the last column says that a row is a result
	}
	for _, table := range tables {
		var found *expr.Expr
		if !s.bindTable(table) {
			return nil
		} else if r, found = s.lookUp(r, vec.Bit(counts), table); r == nil {
			return nil
		}
		if counts && !table.keepsAll() {
			r.compute(found)
		}
		if table.onLeft {
			own = [2]int{own[0] + len(table.columns), own[1] + len(table.columns)}
		}
	}

	stands, shown := s.scopeOf(r, "").column(len(r.columns)-1), slices.Clone(r.columns)
	for i := range r.columns { // in the window's arguments, the stream's names go first
		r.columns[i].hidden = r.columns[i].hidden || len(clause.Args) > 1 && (i < own[0] || i >= own[1])
	}
	if r = s.windowClause(s.stamped(r), &sql.Windowed{Kind: clause.Kind, Args: clause.Args}); r == nil {
		return nil
	}
	for i, c := range shown {
		r.columns[i].hidden = c.hidden
	}
	if counts {
		r.window.narrow(stands)
	}
	return r
}

// narrow drops some of the rows that a window yields. It must not be a sliding one of time.
func (w *ownWindow) narrow(condition *expr.Expr) {
	all := *w
	w.build = func(input plan.Node, waits bool) plan.Node {
		return &plan.Filter{Unary: plan.Unary{Input: all.rows(&relation{node: input}, waits)}, Condition: condition}
	}
}

// skipBatches lets each row of a batch window go on at once. Only a tumbling one knows its bounds by then.
func (r *relation) skipBatches() {
	own := r.window
	if r.window = nil; own.Kind == plan.Tumble {
		r.node = own.rows(r, false)
	} else {
		r.columns = r.columns[:own.first]
	}
}
