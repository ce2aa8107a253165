package bind

import (
	"cmp"
	"slices"
	"strings"

	"github.com/eventflux-go/eventflux/internal/diag"
	"github.com/eventflux-go/eventflux/internal/expr"
	"github.com/eventflux-go/eventflux/internal/plan"
	"github.com/eventflux-go/eventflux/internal/sql"
	"github.com/eventflux-go/eventflux/vec"
)

// chain binds joins over WINDOW clauses as a pipeline, with a [plan.WindowJoin] or a lookup for each. The events of
// all streams enter the first stage, in one order that every stage keeps. A stage yields its joined rows as they
// come and go, and lets by the events of later streams and the signs that a batch has closed.
type chain struct {
	*selection
	streams []*link // that have yet to be joined
	// rows has width joined columns, then those that a join appends, and then what it carries.
	rows  *relation
	width int
	// leaves is the column after those that tells a row that goes from one that comes, or 0 if there is none yet.
	leaves int
	// sessionKey has the columns that tell which of the first window's sessions a row is of. The last is NULL in a
	// row that lacks the first stream.
	sessionKey []int
	stages     []*plan.WindowJoin
	// inEventTime says that events wait for the watermark.
	inEventTime bool
}

// link is a stream or a table of a chain, with the join that brings it in.
type link struct {
	*relation
	join            *sql.Join // nil for the first stream
	source          sql.Relation
	isTable, onLeft bool
	keeping         plan.Keeping
}

// withoutWindow parts a side of a join from its WINDOW clause, if it has one.
func withoutWindow(side sql.Relation) (sql.Relation, *sql.Windowed) {
	switch side := side.(type) {
	case *sql.Windowed:
		if !isDelay(side) {
			return side.Input, side
		}
	case *sql.Aliased:
		aliased := *side
		var clause *sql.Windowed
		aliased.Input, clause = withoutWindow(side.Input)
		return &aliased, clause
	}
	return side, nil
}

func firstWindowClause(r sql.Relation) *sql.Windowed {
	switch r := withoutAliases(r).(type) {
	case *sql.Join:
		return cmp.Or(firstWindowClause(r.Left), firstWindowClause(r.Right))
	case *sql.Windowed:
		if !isDelay(r) {
			return r
		}
	}
	return nil
}

// isDelay reports whether a clause holds no rows for a join to see.
func isDelay(clause *sql.Windowed) bool { return sameName(clause.Kind.Name, "delay") }

func isBatch(clause *sql.Windowed) bool { return isHopping(clause) || kindOf(clause).IsBatch() }

func kindOf(clause *sql.Windowed) plan.KeepKind {
	return keptKinds()[strings.ToLower(clause.Kind.Name)].kind
}

func takesOn(j *sql.Join) bool {
	_, isVersioned := withoutAliases(j.Right).(*sql.Versioned)
	return !isVersioned && !j.AsOf && !j.Natural && j.Using == nil && j.Kind != sql.Semi && j.Kind != sql.Anti
}

func preserved(j *sql.Join) [2]bool {
	return [2]bool{j.Kind == sql.Left || j.Kind == sql.Full, j.Kind == sql.Right || j.Kind == sql.Full}
}

// namesTable reports whether a relation is a table, or a join of tables.
func (s *selection) namesTable(r sql.Relation) bool {
	switch r := withoutAliases(r).(type) {
	case *sql.Versioned:
		return s.namesTable(r.Input)
	case *sql.Join:
		return s.namesTable(r.Left) && s.namesTable(r.Right)
	case *sql.Named:
		from := s.lookup(r.Name.Name)
		return from != nil && from.IsTable
	}
	return false
}

// joinsStreams reports whether a join is one of streams over WINDOW clauses.
func (s *selection) joinsStreams(written *sql.Join) bool {
	left, _ := withoutWindow(written.Left)
	right, _ := withoutWindow(written.Right)
	_, expands := withoutAliases(right).(*sql.Unnest)
	return firstWindowClause(written) != nil && !expands && !s.namesTable(left) && !s.namesTable(right)
}

// links takes a chain apart. What is no chain is a single link.
func (s *selection) links(from sql.Relation) []*link {
	j, isJoin := from.(*sql.Join)
	if !isJoin || firstWindowClause(j) == nil {
		return []*link{{source: from}}
	}
	switch moved := s.windowedLookup(j); {
	case moved != nil:
		from = moved
	case !takesOn(j):
	case s.namesTable(j.Right):
		return append(s.links(j.Left), &link{join: j, source: j.Right, isTable: true})
	case s.namesTable(j.Left):
		return append(s.links(j.Right), &link{join: j, source: j.Left, isTable: true, onLeft: true})
	case s.joinsStreams(j):
		return append(s.links(j.Left), &link{join: j, source: j.Right})
	}
	return []*link{{source: from}}
}

// windowChain binds a join that depends on WINDOW clauses, and reports whether it is one.
func (s *selection) windowChain(written *sql.Join) (_ *relation, is bool) {
	links := s.links(written)
	streams := slices.DeleteFunc(slices.Clone(links), func(l *link) bool { return l.isTable })
	input, clause := withoutWindow(links[0].source)
	switch isLone := len(streams) == 1; {
	case s.joinsStreams(written) && !takesOn(written):
		s.problems.Errorf(written.Span, "a join over WINDOW clauses takes ON, and not ASOF, NATURAL, USING, SEMI or ANTI")
		return nil, true
	case isLone && (clause == nil || s.namesTable(input)):
		return nil, false
	case isLone && isBatch(clause) && !s.needsWindow():
		return s.lookUpAtOnce(links), true
	case links[len(links)-1].isTable && !s.needsWindow():
		return nil, false
	case isLone && kindOf(clause).IsTimed():
		return s.lookUpBefore(input, clause, links[1:]), true
	}

	c := &chain{selection: s, streams: streams}
	if !c.bindLinks(links, firstWindowClause(written)) || !c.joinAll(links) {
		return nil, true
	}
	switch first := streams[0].keeping; {
	case !c.endsInBatches(first):
		c.slide(streams)
	case s.aggregates() || len(streams) == 1:
		c.batchByWindow(first)
	default:
		c.batchByEvent()
	}
	return c.rows, true
}

// endsInBatches reports whether the query takes the joined rows a batch at a time.
func (c *chain) endsInBatches(first plan.Keeping) bool {
	return first.Kind.IsBatch() && c.needsWindow() && !c.takesSnapshots()
}

// bindLinks binds the streams and the tables, and gives each stream its own window or else the first.
func (c *chain) bindLinks(links []*link, first *sql.Windowed) bool {
	all := &relation{}
	for _, l := range links {
		input, _ := withoutWindow(l.source)
		if l.relation = c.buildJoins(c.relation(input), nil); l.relation == nil {
			return false
		}
		if !l.isTable && firstWindowClause(input) != nil {
			c.problems.Errorf(cmp.Or(l.join, links[1].join).Span, "this join cannot see the windows within its side").
				Hintf("write the joins from left to right, each with ON")
			return false
		}
		all.columns = append(all.columns, l.columns...)
	}
	for _, l := range c.streams {
		_, clause := withoutWindow(l.source)
		if clause = cmp.Or(clause, &sql.Windowed{Kind: first.Kind, Args: first.Args}); hasZone(clause) {
			c.problems.Errorf(clause.Kind.Span, "a join over a window with a zone is not supported")
			return false
		}
		var ok bool
		if l.keeping, ok = c.keeping(l.relation, clause, func() []sql.Expr { return c.ownKeys(l, links, all) }); !ok {
			return false
		}
		c.inEventTime = c.inEventTime || l.keeping.Kind.IsTimed()
	}
	c.inEventTime = c.inEventTime && !slices.ContainsFunc(c.streams, func(l *link) bool { return l.eventTime() == plan.NoColumn })
	return true
}

// ownKeys returns what one stream has of GROUP BY: for each key, that itself or something that an ON equates with it.
func (c *chain) ownKeys(stream *link, links []*link, all *relation) (keys []sql.Expr) {
	bind := func(r *relation, written sql.Expr) *expr.Expr { // whose mistakes are reported where it is written
		return (&binder{problems: &diag.List{}, functions: c.functions}).scopeOf(r, "").bind(written)
	}
	var equalities []*sql.Call
	for _, l := range links[1:] {
		for _, written := range conjuncts(l.join.On) {
			if call, ok := written.(*sql.Call); ok && call.Func.Name == "=" && len(call.Args) == 2 {
				equalities = append(equalities, call)
			}
		}
	}
	for _, key := range c.groupKeys(all) {
		seen := map[sql.Expr]bool{}
		for equals := []sql.Expr{key}; len(equals) > 0; equals = equals[1:] {
			if e := bind(stream.relation, equals[0]); e != nil && e.Any(isInner) {
				keys = append(keys, equals[0])
				break
			}
			for _, equality := range equalities {
				for side, arg := range equality.Args {
					other := equality.Args[1-side]
					if a, b := bind(all, equals[0]), bind(all, arg); a != nil && b != nil && a.Equal(b) && !seen[other] {
						equals, seen[other] = append(equals, other), true
					}
				}
			}
		}
	}
	return keys
}

// joinAll builds the stages. If a table comes second, the first stream has one to itself.
func (c *chain) joinAll(links []*link) bool {
	first := links[0]
	if first.keeping.Apart != nil {
		c.sessionKey = append(slices.Clone(first.keeping.Apart), first.compute(expr.Constant(vec.Boolean.Type(), true)))
	}
	c.rows, c.width = first.relation, len(first.columns)
	if links[1].isTable {
		nothing := &link{relation: &relation{}, join: &sql.Join{Kind: sql.Left}, keeping: plan.Keeping{External: plan.NoColumn}}
		c.streams, links = slices.Insert(slices.Clone(c.streams), 1, nothing), slices.Concat(links[:1], []*link{nothing}, links[1:])
	}
	for _, l := range links[1:] {
		if !l.isTable {
			if !c.joinStream(l) {
				return false
			}
			continue
		}
		if len(c.streams) > 0 || !c.endsInBatches(first.keeping) {
			c.flatten()
		}
		if !c.joinTable(l) {
			return false
		}
	}
	return true
}

func (c *chain) last() *plan.WindowJoin { return c.stages[len(c.stages)-1] }

// appended returns one of the columns that follow the joined ones.
func (c *chain) appended(column int) *expr.Expr {
	return c.scopeOf(c.rows, "").column(c.width + column)
}

// flatten makes the last stage say when its rows go, by rows that a lookup can take.
func (c *chain) flatten() {
	if c.leaves == 0 {
		c.last().Retracts, c.leaves = true, len(c.rows.columns)-c.width
		c.rows.become(&plan.Flatten{Unary: plan.Unary{Input: c.rows.node}})
	}
}

// isJoined is true of a joined row, and false of what the last stage only lets by.
func (c *chain) isJoined() *expr.Expr {
	arrival := c.appended(plan.SlidingArrival)
	return c.operator(">", c.query.Span, arrival, expr.Constant(arrival.Type, int64(0)))
}

// comes is true of a joined row that does not go.
func (c *chain) comes() *expr.Expr {
	if c.leaves == 0 {
		return c.isJoined()
	}
	return logic(expr.And, c.isJoined(), c.operator("not", c.query.Span, c.appended(c.leaves)))
}

func logic(op expr.Op, args ...*expr.Expr) *expr.Expr {
	return &expr.Expr{Op: op, Type: vec.Boolean.Type(), Args: args}
}
