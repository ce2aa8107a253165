package bind

import (
	"cmp"
	"slices"

	"github.com/eventflux-go/eventflux/internal/expr"
	"github.com/eventflux-go/eventflux/internal/pattern"
	"github.com/eventflux-go/eventflux/internal/plan"
	"github.com/eventflux-go/eventflux/internal/sql"
	"github.com/eventflux-go/eventflux/vec"
)

// stepping binds a PATTERN or SEQUENCE. Its events are the union of its streams: the number of the stream, the event
// time, and then the columns of every stream side by side.
type stepping struct {
	*matching
	written *sql.Pattern
	steps   []step // by variable
	streams []*stepStream
}

const (
	streamColumn = iota
	timeColumn
)

type step struct {
	*sql.Term
	stream int
}

type stepStream struct {
	name  sql.Ident
	rows  *relation
	first int // of its columns among the events'
}

func (s *selection) pattern(written *sql.Pattern) *relation {
	if s.query.From != written {
		s.problems.Errorf(written.Span, "a pattern must be all of its FROM: it cannot be joined, renamed or given a window").
			Hintf("send its matches to a stream, and query that")
		return nil
	}
	m := &stepping{matching: s.newMatching(nil), written: written}
	m.node.Rules = pattern.Rules{
		Strict: written.Sequence, Overlaps: written.Every, Once: !written.Sequence && !written.Every, Span: int64(written.WithinEvents),
	}
	m.compile(written.Term, m.addStep, pattern.Steps)
	for i, limit := range written.Within {
		if within, _ := m.duration(limit, 1); i == 0 || within < m.node.Life {
			m.node.Life = within + 1
		}
	}
	if m.failed() || slices.ContainsFunc(m.streams, func(s *stepStream) bool { return s.rows == nil }) {
		return nil
	}
	m.unite()
	m.addKeys()
	if m.filters(); m.failed() {
		return nil
	}
	return m.result()
}

func (m *stepping) addStep(written *sql.Term) int {
	stream := slices.IndexFunc(m.streams, func(s *stepStream) bool { return sameName(s.name.Name, written.Stream.Name) })
	if stream < 0 {
		rows := m.named(written.Stream)
		m.appendOnly(rows, "'"+written.Stream.Name+"'", written.Stream.Span)
		stream, m.streams = len(m.streams), append(m.streams, &stepStream{name: written.Stream, rows: rows})
	}
	if written.Name.Name != "" && slices.ContainsFunc(m.steps, func(s step) bool { return sameName(s.Name.Name, written.Name.Name) }) {
		m.problems.Errorf(written.Name.Span, "another step is already called '%s'", written.Name.Name)
	}
	if m.steps = append(m.steps, step{written, stream}); written.AbsentFor != nil {
		return m.addVariable("not " + written.Stream.Name)
	}
	return m.addVariable(cmp.Or(written.Name.Name, written.Stream.Name))
}

// unite makes the events, in order.
func (m *stepping) unite() {
	lead, at := m.streams[0], m.written.Span
	hasTime := lead.rows.eventTime() != plan.NoColumn
	var operands []*relation
	for i, own := range m.streams {
		in, time := m.scopeOf(own.rows, ""), whole(0)
		if hasTime != (own.rows.eventTime() != plan.NoColumn) {
			m.problems.Errorf(own.name.Span, "only one of '%s' and '%s' has event time, so their events have no order", lead.name.Name, own.name.Name).
				Hintf("give all the streams of a pattern a WATERMARK, or none")
		} else if hasTime {
			time = in.column(own.rows.eventTime())
			time.Type = lead.rows.columns[lead.rows.eventTime()].Type // all timestamps are stored alike
		}
		items := []item{streamColumn: {"stream", at, whole(int64(i))}, timeColumn: {cmp.Or(time.Name, "time"), at, time}}
		for _, other := range m.streams {
			other.first = len(items)
			for j, c := range other.rows.columns {
				if items = append(items, item{c.Name, at, expr.Null(c.Type)}); other == own {
					items[len(items)-1].expr = in.column(j)
				}
			}
		}
		if hasTime && len(m.streams) > 1 {
			own.rows.refuseLate()
		}
		operands = append(operands, m.project(own.rows, items))
	}
	if m.events = operands[0]; len(operands) > 1 {
		m.events = union(operands)
	}
	if hasTime {
		m.putInOrder(timeColumn)
	}
}

// eventOf returns the scope in which names are the columns of one stream's event.
func (m *stepping) eventOf(stream int, place string) *scope {
	s := m.streams[stream]
	return m.scopeOf(&relation{columns: append(m.events.hide()[:s.first], s.rows.columns...)}, place)
}

func (m *stepping) isOf(stream int) *expr.Expr {
	return m.operator("=", m.written.Span, m.scopeOf(m.events, "").column(streamColumn), whole(int64(stream)))
}

// filters gives each step its condition.
func (m *stepping) filters() {
	conditions := make([]*expr.Expr, len(m.steps))
	for variable, s := range m.steps {
		var all []*expr.Expr
		if len(m.streams) > 1 {
			all = append(all, m.isOf(s.stream))
		}
		if s.Filter != nil {
			m.visit(s.Filter, func(written sql.Expr) (*expr.Expr, bool) { return m.navigate(written, variable) })
			all = append(all, m.eventOf(s.stream, "the filter of a step").condition(s.Filter))
		}
		conditions[variable] = allOf(all)
	}
	if m.failed() {
		return
	}
	if m.written.Every && m.written.WithinEvents == 0 && !m.node.Automaton.OpensWithAbsence() {
		m.keyByEqualities(conditions)
	}
	for variable, condition := range conditions {
		if condition != nil {
			m.define(variable, condition)
		}
	}
}

// result gives the query's expressions their meaning, and returns the matches.
func (m *stepping) result() *relation {
	q, afterAll := m.query, len(m.steps)
	if m.node.Once && q.Where != nil { // a match that it rejects is not the one match
		m.visit(q.Where, func(written sql.Expr) (*expr.Expr, bool) { return m.navigate(written, afterAll) })
		m.node.Accept = m.scopeOf(&relation{}, "the WHERE of a PATTERN without EVERY").condition(q.Where)
	}
	clauses := clausesOf(q)
	for i := 0; i < len(clauses) && !m.failed(); i++ {
		m.visit(clauses[i], func(written sql.Expr) (*expr.Expr, bool) {
			if name, ok := written.(*sql.Name); ok && name.Relation.Name == "" {
				return nil, false // it may be the alias of an item
			}
			e, handled := m.navigate(written, afterAll)
			return m.inResult(e), handled
		})
	}
	if m.failed() {
		return nil
	}
	named := map[int]column{}
	for variable, s := range m.steps {
		stream := m.streams[s.stream]
		for i := 0; i < len(stream.rows.columns) && s.AbsentFor == nil; i++ {
			value := m.inResult(m.last(variable, m.eventOf(s.stream, "").column(stream.first+i), 0))
			field := vec.Field{Name: stream.rows.columns[i].Name, Type: value.Type}
			named[value.Index] = column{Field: field, relation: m.node.Variables[variable].Name, rank: len(named), hidden: field.Name == ""}
		}
	}
	r := m.finish()
	for i, c := range named {
		r.columns[i] = c
	}
	for i := range m.streams[0].rows.partitionColumns() {
		r.columns[i].partition = i + 1
	}
	return r
}
