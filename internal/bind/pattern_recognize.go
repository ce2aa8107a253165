package bind

import (
	"slices"

	"github.com/eventflux-go/eventflux/internal/expr"
	"github.com/eventflux-go/eventflux/internal/pattern"
	"github.com/eventflux-go/eventflux/internal/plan"
	"github.com/eventflux-go/eventflux/internal/sql"
	"github.com/eventflux-go/eventflux/vec"
)

// recognizing binds a MATCH_RECOGNIZE.
type recognizing struct {
	*matching
	written *sql.Recognize
	// time is the column of ORDER BY, or NoColumn for arrival.
	time       int
	ownKeys    int // the first keys, which are those of PARTITION BY
	previouses []previous
}

// previous is a use of PREV, which later ones of the same share.
type previous struct {
	of, value *expr.Expr
	back      int64
}

var skips = map[string]pattern.Skip{"PAST": pattern.PastLast, "NEXT": pattern.ToNext, "FIRST": pattern.ToFirst, "LAST": pattern.ToLast}

func (s *selection) recognize(input *relation, written *sql.Recognize) *relation {
	if !s.appendOnly(input, "the input of MATCH_RECOGNIZE", written.Span) {
		return nil
	}
	m := &recognizing{matching: s.newMatching(input), written: written, time: plan.NoColumn}
	m.node.Rules = pattern.Rules{Strict: true, Overlaps: true, Skip: skips[written.Skip], AllRows: written.AllRows}
	m.compile(written.Term, func(step *sql.Term) int {
		if known := m.variable(step.Name.Name); known != allVariables {
			return known
		}
		return m.addVariable(step.Name.Name)
	}, pattern.Regular)
	if written.SkipTo.Name != "" {
		m.node.SkipTo = m.declared(written.SkipTo)
	}
	if written.Within != nil {
		m.node.Life, _ = m.duration(written.Within, 1)
	}
	items, carried := m.partitionBy(), m.partitionWith()
	if m.order(); m.failed() {
		return nil
	}
	m.defineAll()
	items = m.measure(items)
	if m.failed() {
		return nil
	}
	return endInKey(s.project(m.finish(), append(items, carried...)), len(carried))
}

func (m *recognizing) declared(name sql.Ident) int {
	variable := m.variable(name.Name)
	if variable == allVariables {
		m.problems.Errorf(name.Span, "the PATTERN has no variable '%s'", name.Name)
	}
	return variable
}

// partitionBy adds the keys of its own clause, and returns them as columns of the result.
func (m *recognizing) partitionBy() (items []item) {
	for _, written := range m.written.PartitionBy {
		if _, isName := written.(*sql.Name); !isName {
			m.problems.Errorf(written.Where(), "the PARTITION BY of MATCH_RECOGNIZE takes only columns").Hintf("compute this in a subquery")
		} else if key := m.scopeOf(m.events, "PARTITION BY").bind(written); key != nil {
			items = append(items, item{key.Name, written.Where(), m.addKey(key)})
		}
	}
	m.ownKeys = len(m.node.Keys)
	return items
}

// partitionWith is partitionBy for the PARTITION WITH that the query stands in.
func (m *recognizing) partitionWith() (items []item) {
	for _, column := range m.events.partitionColumns() {
		items = append(items, item{partitionKey, m.written.Span, m.addKey(m.scopeOf(m.events, "").column(column))})
	}
	return items
}

// addKey matches the rows of each value of a key apart, and returns the column of the result that has it.
func (m *recognizing) addKey(key *expr.Expr) *expr.Expr {
	column := m.columnOf(key)
	if !slices.Contains(m.node.Keys, column) {
		m.node.Keys = append(m.node.Keys, column)
	}
	return &expr.Expr{Op: expr.Column, Type: key.Type, Name: key.Name, Index: slices.Index(m.node.Keys, column)}
}

func (m *recognizing) order() {
	by, r := m.written.OrderBy, m.events
	if by == nil {
		if r.eventTime() != plan.NoColumn {
			m.problems.Errorf(m.written.Span, "on a stream with event time, MATCH_RECOGNIZE needs an ORDER BY").
				Hintf("order by %s, or by PROCTIME() for the order of arrival", r.columns[r.eventTime()].Name)
		}
		return
	}
	ties := m.tieBreakers(by[1:])
	if call, ok := by[0].Expr.(*sql.Call); ok && call.Func.Name == "proctime" && len(call.Args) == 0 && !by[0].Descending {
		return // no two rows arrive at once
	}
	switch e := m.scopeOf(r, "ORDER BY").bind(by[0].Expr); {
	case e == nil:
	case e.Op == expr.Column && r.columns[e.Index].eventTime && !by[0].Descending:
		if m.time = e.Index; ties != nil {
			m.orderTies(ties)
		}
		m.putInOrder(m.time)
	case m.bounded && (m.written.Within == nil || e.Type.Kind.IsTimestamp() && !by[0].Descending):
		if m.time = m.columnOf(e); m.written.Within != nil { // a row without a time is within nothing
			m.node.Time, r.node = m.time, &plan.Filter{
				Unary: plan.Unary{Input: r.node}, Condition: m.operator("not", m.written.Span, m.operator("is_null", m.written.Span, e)),
			}
		}
		r.sort(slices.Insert(ties, 0, sortKey(m.time, by[0])))
	default:
		m.problems.Errorf(by[0].Expr.Where(), "the ORDER BY of MATCH_RECOGNIZE must begin with the event time, ascending, or PROCTIME()").
			Hintf("WATERMARK FOR makes a column the event time")
	}
}

// tieBreakers binds the keys of ORDER BY after the first.
func (m *recognizing) tieBreakers(written []*sql.Order) (order plan.Order) {
	for _, by := range written {
		if e := m.scopeOf(m.events, "ORDER BY").bind(by.Expr); e != nil && m.hasOrder(e, by.Expr) {
			order = append(order, sortKey(m.columnOf(e), by))
		}
	}
	return order
}

// orderTies sorts the events of each instant, as a window of its own, once the watermark has passed it.
func (m *recognizing) orderTies(by plan.Order) {
	m.node.BreaksTies = true
	m.events.become(&plan.Rank{
		Unary: plan.Unary{Input: m.events.node}, Keys: []int{m.time}, Order: by, Numbering: plan.RowNumber, Places: plan.AllPlaces,
		Window: &plan.Windowing{Kind: plan.Given, Time: m.time, Size: 1},
	})
}

func (m *recognizing) defineAll() {
	defined := map[int]bool{}
	for _, d := range m.written.Define {
		variable := m.declared(d.Alias)
		if variable == allVariables {
			continue
		}
		if defined[variable] {
			m.problems.Errorf(d.Alias.Span, "'%s' is already defined", d.Alias.Name)
		}
		defined[variable] = true
		m.visit(d.Expr, m.navigate)
		if condition := m.scopeOf(&relation{}, "DEFINE").condition(d.Expr); condition != nil {
			m.define(variable, classified(m.including(variable, condition), m.node.Variables[variable].Name))
		}
	}
}

// measure appends the other columns of the result to the keys.
func (m *recognizing) measure(items []item) []item {
	in := m.scopeOf(m.events, "")
	addColumn := func(i int) {
		if c := in.columns[i]; m.written.AllRows && !c.hidden && !slices.Contains(m.node.Keys[:m.ownKeys], i) {
			items = append(items, item{c.Name, m.written.Span, m.inResult(m.last(allVariables, in.column(i), 0))})
		}
	}
	if m.time != plan.NoColumn {
		addColumn(m.time)
	}
	for _, measure := range m.written.Measures {
		m.visit(measure.Expr, func(written sql.Expr) (*expr.Expr, bool) {
			if c, ok := written.(*sql.Call); ok && c.Func.Name == "match_rowtime" && len(c.Args) == 0 && m.node.UsesEventTime() {
				return &expr.Expr{Op: expr.Column, Type: in.columns[m.time].Type, Name: "match_time", Index: len(m.node.Keys)}, true
			}
			e, handled := m.navigate(written)
			return m.inResult(e), handled
		})
		items = append(items, item{measure.Alias.Name, measure.Expr.Where(), m.scopeOf(&relation{}, "MEASURES").bind(measure.Expr)})
	}
	for i := range in.columns {
		if i != m.time {
			addColumn(i)
		}
	}
	if items == nil {
		m.problems.Errorf(m.written.Span, "this gives no columns: it needs MEASURES")
	}
	return items
}

// classifier stands for the name of the variable that takes an event.
var classifier = &expr.Expr{Op: expr.Column, Type: vec.String.Type(), Name: "classifier()", Index: firstRegister - 1}

func classified(e *expr.Expr, name string) *expr.Expr {
	return e.Rewrite(func(part *expr.Expr) *expr.Expr {
		if part == classifier {
			return expr.Constant(classifier.Type, name)
		}
		return nil
	})
}

// navigate binds what reads the events of a match.
func (m *recognizing) navigate(written sql.Expr) (_ *expr.Expr, handled bool) {
	c, isCall := written.(*sql.Call)
	if _, isName := written.(*sql.Name); isName || isCall && (c.Func.Name == "prev" || c.Func.Name == "classifier") {
		c = &sql.Call{At: sql.At{Span: written.Where()}, Func: sql.Ident{Name: "last"}, Args: []sql.Expr{written}}
	} else if !isCall {
		return nil, false
	}
	f, _ := m.aggregateOf(c)
	switch name := c.Func.Name; {
	case name == "match_proctime" && len(c.Args) == 0:
		return m.operator("now", c.Span), true
	case name == "next" || name == "match_number" || name == "match_rowtime":
		m.problems.Errorf(c.Span, "%s is not supported here", c.Func.Span.Text())
		return nil, true
	case f == nil:
		return nil, false
	case name == "count" && len(c.Args) == 0 && isPlainCall(c):
		return m.count(allVariables, whole(1), c.Span), true
	case isPlainCall(c) && (name == "first" || name == "last") && (len(c.Args) == 1 || len(c.Args) == 2):
		return m.firstOrLast(c), true
	case !isPlainCall(c) || !isStepAggregate(f) || len(c.Args) != 1 || name == "distinctcount" || name == "count_if":
		m.problems.Errorf(c.Span, "this use of %s is not supported in MATCH_RECOGNIZE", name).
			Hintf("it has count, sum, avg, min, max, stddev and variance of one value, without DISTINCT or FILTER")
		return nil, true
	}
	if star, ok := c.Args[0].(*sql.Star); ok {
		return m.count(m.declared(star.Relation), whole(1), c.Span), true
	}
	if variable, x := m.argument(c.Args[0]); x != nil {
		return m.total(f, variable, x, c.Span), true
	}
	return nil, true
}

func (m *recognizing) firstOrLast(c *sql.Call) *expr.Expr {
	variable, x := m.argument(c.Args[0])
	n, ok, isFirst := int64(0), true, c.Func.Name == "first"
	if len(c.Args) == 2 {
		n, ok = m.offset(c.Args[1], [...]int64{farthestBack, farthestOn}[vec.Bit(isFirst)])
	}
	switch {
	case x == nil || !ok:
		return nil
	case isFirst:
		return m.first(variable, x, n, c.Span)
	}
	return m.last(variable, x, n)
}

// argument binds an expression of one event, and says of which variable that is.
func (m *recognizing) argument(whole sql.Expr) (variable int, x *expr.Expr) {
	var variables []int
	m.visit(whole, func(written sql.Expr) (*expr.Expr, bool) {
		switch w := written.(type) {
		case *sql.Name:
			name, v := *w, m.variable(w.Relation.Name)
			if variables = append(variables, v); v != allVariables {
				name.Relation = sql.Ident{}
			}
			return m.scopeOf(m.events, "").name(&name), true
		case *sql.Call:
			if w.Func.Name == "classifier" && len(w.Args) == 0 {
				return classifier, true
			} else if w.Func.Name == "prev" {
				v, e := m.previous(w)
				variables = append(variables, v)
				return e, true
			}
		}
		return nil, false
	})
	if variables = slices.Compact(variables); len(variables) > 1 {
		m.problems.Errorf(whole.Where(), "all the columns in this argument must be of one variable")
		return allVariables, nil
	}
	return append(variables, allVariables)[0], m.scopeOf(&relation{}, "the argument of another").bind(whole)
}

// previous binds PREV, which is a lag over the partition, whether or not that row is in the match.
func (m *recognizing) previous(c *sql.Call) (variable int, _ *expr.Expr) {
	if len(c.Args) == 0 || len(c.Args) > 2 || !isPlainCall(c) {
		m.problems.Errorf(c.Span, "PREV takes a value, and perhaps a number of rows")
		return allVariables, nil
	}
	variable, x := m.argument(c.Args[0])
	back, ok := int64(1), true
	if len(c.Args) == 2 {
		back, ok = m.offset(c.Args[1], farthestOn)
	}
	if x == nil || !ok {
		return variable, nil
	}
	if x.Any(func(part *expr.Expr) bool { return part == classifier }) {
		m.problems.Errorf(c.Span, "CLASSIFIER within PREV is not supported")
		return variable, nil
	}
	for _, known := range m.previouses {
		if known.back == back && known.of.Equal(x) {
			return variable, known.value
		}
	}
	// Only the columns lag, so that a row fails no sooner than it is asked for.
	lag := &plan.Over{
		Unary: plan.Unary{Input: m.events.node}, Keys: slices.Clone(m.node.Keys), Time: plan.NoColumn,
		Frame:      plan.Frame{Rows: true, Preceding: back, Measure: plan.SortKey{Column: plan.NoColumn}},
		Numberings: []plan.Numbering{plan.RowNumber},
	}
	width := len(m.events.columns)
	lagged := x.Rewrite(func(part *expr.Expr) *expr.Expr {
		if part.Op != expr.Column {
			return nil
		}
		lag.Firsts = append(lag.Firsts, part.Index)
		return &expr.Expr{Op: expr.Column, Type: part.Type, Name: "prev(" + part.Name + ")", Index: width + len(lag.Firsts) - 1}
	})
	m.events.become(lag)
	place := expr.ColumnOf(lag.Schema(), len(m.events.columns)-1)
	value := either(m.operator(">", c.Span, place, whole(back)), lagged, expr.Null(x.Type))
	if !value.Fallible() && value.Repeatable() { // computed once, for all that use it
		value = &expr.Expr{Op: expr.Column, Type: value.Type, Name: lagged.String(), Index: m.columnOf(value)}
	}
	m.previouses = append(m.previouses, previous{x, value, back})
	return variable, value
}
