package bind

import (
	"fmt"
	"slices"
	"time"

	"github.com/eventflux-go/eventflux/connector"
	"github.com/eventflux-go/eventflux/internal/diag"
	"github.com/eventflux-go/eventflux/internal/expr"
	"github.com/eventflux-go/eventflux/internal/plan"
	"github.com/eventflux-go/eventflux/internal/scalar"
	"github.com/eventflux-go/eventflux/internal/sql"
	"github.com/eventflux-go/eventflux/vec"
)

// feed binds the queries that write to a stream, whose own inputs have been bound.
func (b *binder) feed(s *stream) {
	results := make([]*relation, len(s.feeders))
	for i, q := range s.feeders {
		if q.insert.Edit == nil {
			results[i] = b.result(q)
		}
	}
	if s.create == nil || s.create.Query != nil {
		b.inferColumns(s, results)
	}
	if s.broken {
		return
	}

	eventTimes := map[int]int{}
	for i, r := range results {
		if r == nil {
			continue
		}
		q := s.feeders[i]
		exprs, from := b.fit(s, q.insert, plan.Columns(r.node.Schema()), r.spans(), q.insert.Query.Span)
		if exprs == nil {
			continue
		}
		q.Root = &plan.Project{Unary: plan.Unary{Input: r.node}, Exprs: exprs, Fields: s.stored}
		if s.compute != nil {
			q.Root = &plan.Project{Unary: plan.Unary{Input: q.Root}, Exprs: s.compute, Fields: s.Schema}
		}
		if s.Updating = s.Updating || r.updating; s.Inputs() == 1 && (s.create == nil || s.isView()) {
			s.passedOn = r.columns
		}
		for to, item := range from {
			if item != plan.NoColumn && r.columns[item].eventTime && keepsValue(r.columns[item].Type, s.stored[to].Type) {
				eventTimes[s.Schema.Index(s.stored[to].Name)]++
			}
		}
	}
	s.Constant = len(s.feeders) > 0 && s.Inputs() == len(s.feeders) &&
		!slices.ContainsFunc(s.feeders, func(q *query) bool { return !isConstant(q.Root) })
	b.checkTTL(s)
	// A stream has the event time that all of its inputs pass on to it.
	for column := len(s.Schema) - 1; column >= 0 && s.Watermark == nil && !s.Updating; column-- {
		if eventTimes[column] > 0 && eventTimes[column] == s.Inputs() {
			s.EventTime = column
		}
	}
}

// checkTTL refuses a state.ttl that would free nothing.
func (b *binder) checkTTL(s *stream) {
	mayUse := func(q *query) bool { return q.Root == nil || plan.UsesTTL(q.Root) }
	if s.Config != nil && s.Config.StateTTL > 0 && !slices.ContainsFunc(s.feeders, mayUse) {
		b.problems.Errorf(s.Config.Span("state.ttl"), "'state.ttl' has no effect, since no query into '%s' has state that it can free", s.Name).
			Hintf("it goes on the target of a GROUP BY, DISTINCT, ranking, OVER or join that has no window and reads append-only input")
	}
}

func keepsValue(from, to vec.Type) bool {
	return to.Kind.IsTimestamp() && to.Precision >= from.Precision
}

// result binds a query, and checks that its target can take what it gives.
func (b *binder) result(q *query) *relation {
	c, takesChanges, forced := q.target.Config, q.target.isView() || q.target.IsTable, b.app.Config == nil // a rehearsal refuses nothing
	in := &selection{binder: b, unmerged: q.target.IsTable && len(q.target.Readers) > 0}
	if c != nil {
		takesChanges, forced, in.ttl = takesChanges || c.Envelope != connector.Plain, c.ForceAppendOnly, c.StateTTL
	}
	b.current, b.scans, in.appendsVersions = q, 0, !takesChanges && (forced || !q.strict) || slices.ContainsFunc(q.target.feeders, isEdit)
	if q.insert.Query.Rate != nil {
		return in.finishLate(in.rated(q.insert.Query))
	}
	if b.options.Bounded && q.insert.Target.Name == "" {
		in.bounded, in.appendsVersions = true, false
		return in.final(in.bind(q.insert.Query))
	}
	r := in.bind(q.insert.Query)
	if r == nil || !r.updating || takesChanges {
		return in.finishLate(r)
	}
	if forced || in.appendsVersions && r.isTable && !r.isJoin {
		r.node, r.updating = &plan.NewRows{Unary: plan.Unary{Input: r.node}}, false
		return in.finishLate(r)
	}
	problem := b.problems.Errorf(q.insert.Query.Span, "this query revises its results, and '%s' is append-only", q.target.Name).
		Hintf("write it to a sink with 'envelope' = 'debezium', or aggregate by window")
	if q.strict {
		problem.Hintf("use FORMAT UPSERT or FORMAT DEBEZIUM, or set force_append_only = 'true' to write each new row and drop deletes")
	}
	return nil
}

// inferColumns gives a stream that declares none the names of its first query, with types that hold
// the values of all.
func (b *binder) inferColumns(s *stream, results []*relation) {
	if len(results) == 0 && len(s.values) > 0 {
		results = []*relation{b.firstRow(s.values[0])}
	}
	if s.broken = s.broken || len(results) == 0 || slices.Contains(results, nil); s.broken {
		return
	}
	for i, c := range results[0].columns {
		if s.Schema.Index(c.Name) >= 0 {
			c.Name = unnamed(i)
		}
		for _, other := range results[1:] {
			if i < len(other.columns) {
				if wider, ok := scalar.Common(c.Type, other.columns[i].Type); ok {
					c.Type = wider
				}
			}
		}
		if c.Type.Kind == vec.Null {
			c.Type = vec.String.Type()
		}
		s.Schema = append(s.Schema, vec.Field{Name: c.Name, Type: c.Type})
	}
	if len(s.feeders) > 0 {
		for i, name := range s.feeders[0].insert.Columns {
			if i < len(s.Schema) {
				s.Schema[i].Name = name.Name
			}
		}
	}
	s.stored = s.Schema
}

func unnamed(position int) string { return fmt.Sprintf("expr_%d", position) }

// fit converts values to the stored columns of a stream. It also returns which value fills each, if any.
func (b *binder) fit(s *stream, insert *sql.Insert, values []*expr.Expr, spans []diag.Span, whole diag.Span) ([]*expr.Expr, []int) {
	from, count := b.columnSources(s, insert.Columns)
	if from == nil {
		return nil, nil
	}
	if len(values) != count {
		b.problems.Errorf(whole, "this gives %s, and '%s' takes %d", plural(len(values), "column"), s.Name, count).
			Hintf("columns are filled by position: %s", expr.Join(plan.Columns(s.stored)))
		return nil, nil
	}
	exprs := make([]*expr.Expr, len(from))
	for to, item := range from {
		if item == plan.NoColumn {
			exprs[to] = b.assign(expr.Null(s.stored[to].Type), s.stored[to], whole)
		} else {
			exprs[to] = b.assign(values[item], s.stored[to], spans[item])
		}
	}
	if slices.Contains(exprs, nil) {
		return nil, nil
	}
	return exprs, from
}

func plural(n int, noun string) string {
	if n != 1 {
		noun += "s"
	}
	return fmt.Sprintf("%d %s", n, noun)
}

// columnSources returns, for each stored column, its place in an INSERT's list of columns.
func (b *binder) columnSources(s *stream, listed []sql.Ident) (from []int, count int) {
	from = make([]int, len(s.stored))
	for i := range from {
		if from[i] = i; listed != nil {
			from[i] = plan.NoColumn
		}
	}
	if listed == nil {
		return from, len(from)
	}
	for item, name := range listed {
		to := s.stored.Index(name.Name)
		if to < 0 || from[to] != plan.NoColumn {
			b.refuseColumn(s, s.stored, name)
			return nil, 0
		}
		from[to] = item
	}
	return from, len(listed)
}

// assign converts a value for a declared column.
func (b *binder) assign(e *expr.Expr, to vec.Field, at diag.Span) *expr.Expr {
	if e == nil {
		return nil
	}
	if to.Type.Kind.IsNumber() || to.Type.Kind == vec.Boolean {
		e = b.unquoted(e)
	}
	unified, isLiteral := scalar.Unify([]scalar.Arg{{Type: e.Type, Const: e.Value}, {Type: to.Type}})
	if !scalar.Assignable(e.Type, to.Type) && (!isLiteral || e.Type.Kind != vec.String || unified.Kind != to.Type.Kind) {
		b.problems.Errorf(at, "column '%s' is %v, and this is %v", to.Name, to.Type, e.Type).Hintf("convert it with CAST(... AS %v)", to.Type)
		return nil
	}
	if e = b.coerce(e, to.Type, at); e != nil && to.NotNull {
		e = notNull(e, to.Name)
	}
	return e
}

// notNull makes a NULL the failure of its row.
func notNull(e *expr.Expr, column string) *expr.Expr {
	if e.Op == expr.Const && !e.Value.IsNull(0) {
		return e
	}
	err := fmt.Errorf("column '%s' cannot be NULL", column)
	check := &scalar.Bound{Result: e.Type, Fallible: true, SeesNulls: true, New: func() scalar.Kernel {
		return func(c *scalar.Call) {
			c.Out.Copy(c.Sel, c.Args[0], c.Sel)
			c.Out.Plain = c.Args[0].Plain
			for i := 0; i < len(c.Sel) && c.Args[0].HasNulls(); i++ {
				if c.Args[0].Nulls[c.Sel[i]] {
					c.Fail(c.Sel[i], err)
				}
			}
		}
	}}
	checked, _ := expr.Fold(expr.Apply("not_null", check, e))
	return checked
}

// longestDuration keeps arithmetic on window bounds far from overflow.
const longestDuration = 1000 * 366 * 24 * int64(time.Hour/time.Microsecond)

// duration reads a constant length of time of at least least microseconds. A bare number is milliseconds.
func (b *binder) duration(written sql.Expr, least int64) (micros int64, ok bool) {
	e := b.scopeOf(&relation{}, "a duration").bind(written)
	switch {
	case e == nil:
		return 0, false
	case e.Op != expr.Const || e.Value.IsNull(0) || e.Type.Kind != vec.Interval && !e.Type.Kind.IsInteger():
		problem := b.problems.Errorf(written.Where(), "expected a constant length of time, such as INTERVAL '10' SECOND")
		if e.Type.Kind == vec.IntervalMonths {
			problem.Hintf("months and years differ in length: write it in days")
		}
		return 0, false
	}
	if micros = e.Value.Ints[0]; e.Type.Kind.IsInteger() {
		micros = max(-longestDuration, min(micros, longestDuration)) * time.Millisecond.Microseconds()
	}
	switch {
	case micros > longestDuration || micros < -longestDuration:
		b.problems.Errorf(written.Where(), "this is longer than 1,000 years, which is the limit")
	case micros < least:
		b.problems.Errorf(written.Where(), "this length of time must be positive")
	default:
		return micros, true
	}
	return 0, false
}
