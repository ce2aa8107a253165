package flink

import (
	"fmt"
	"slices"
	"strings"

	"github.com/eventflux-go/eventflux/internal/pattern"
	"github.com/eventflux-go/eventflux/internal/plan"
)

// recognizing writes a MATCH_RECOGNIZE.
type recognizing struct {
	*compiler
	*plan.Match
	// events has one column more than the plan's, which numbers each key's events if an absence needs that.
	events relation
	width  int
	steps  []*pattern.Term
}

func variableName(v int) string { return fmt.Sprintf("v%d", v) }

func (c *compiler) match(n *plan.Match) relation {
	if n.BreaksTies {
		c.refuse("further keys in the ORDER BY of MATCH_RECOGNIZE are not translated")
	}
	m := &recognizing{compiler: c, Match: n, events: c.keyed(n.Input, n.Keys), width: len(n.Input.Schema())}
	m.flatten(n.Term)
	m.checkRules()
	if n.Time != plan.NoColumn {
		m.events = c.byTime(m.events, n.Time)
	}
	if last := m.steps[len(m.steps)-1]; last.Form == pattern.Absence {
		m.steps = m.steps[:len(m.steps)-1]
		return m.absence(last)
	}
	return m.recognize(nil)
}

func (m *recognizing) flatten(t *pattern.Term) {
	switch {
	case t.Form == pattern.Step || t.Form == pattern.Absence:
		if slices.ContainsFunc(m.steps, func(s *pattern.Term) bool { return s.Variable == t.Variable }) {
			m.refuse("a variable can stand only once in its patterns")
		}
		m.steps = append(m.steps, t)
	case t.Form != pattern.Then || t.Min != 1 || t.Max != 1:
		m.refuse("its patterns have no alternatives, no AND and no repeated groups")
	default:
		for _, part := range t.Parts {
			m.flatten(part)
		}
	}
}

func (m *recognizing) checkRules() {
	isDialect, last := m.Skip == pattern.NoSkip, m.steps[len(m.steps)-1]
	varies := slices.ContainsFunc(m.steps, func(t *pattern.Term) bool { return t.Min != t.Max })
	switch {
	case m.AllRows:
		m.refuse("it has no ALL ROWS PER MATCH")
	case m.Span > 0:
		m.refuse("it has no WITHIN n EVENTS")
	case m.Once:
		m.refuse("it cannot stop at a key's first match; use EVERY")
	case slices.ContainsFunc(m.steps[:len(m.steps)-1], func(t *pattern.Term) bool { return t.Form == pattern.Absence }) ||
		last.Form == pattern.Absence && (m.Strict || m.Time == plan.NoColumn || len(m.steps) == 1):
		m.refuse("an absence must be the last step of a PATTERN in event time, and not its first")
	case !m.Overlaps && (len(m.steps) > 2 || slices.ContainsFunc(m.steps, func(t *pattern.Term) bool { return t.Max != 1 })):
		m.refuse("it begins an attempt at every event, where this SEQUENCE has one at a time; use EVERY or MATCH_RECOGNIZE")
	case isDialect && (varies || !m.Strict && slices.ContainsFunc(m.steps, func(t *pattern.Term) bool { return t.Max != 1 })):
		m.refuse("it has no counted step like this; use MATCH_RECOGNIZE")
	case last.Min != last.Max && !last.Reluctant:
		m.refuse("its patterns cannot end in a greedy repeat; add a variable for the row that ends it")
	}
	for i, t := range m.steps {
		next := m.steps[min(i+1, len(m.steps)-1)]
		switch {
		case t.Min == t.Max:
		case t.Max == 1 || t.Max > 0 && !t.Reluctant:
			m.refuse("it does not always prefer the longer match of ? or {n,m}; use +, *, {n}, {n,} or {n,m}?")
		case next != t && next.Min == 0 || t.Reluctant && slices.ContainsFunc(m.steps[i+1:], func(later *pattern.Term) bool {
			return later.Min != later.Max && (later != last || later == next)
		}):
			m.refuse("it prefers other matches where one such repeat follows another")
		}
	}
	// Flink holds a match back until all attempts that began earlier have ended, which the end of input does not do.
	// Only one that goes by its own events can be overtaken.
	overtakes := slices.ContainsFunc(m.steps, func(t *pattern.Term) bool {
		condition := m.Variables[t.Variable].Condition
		return t.Form == pattern.Step && condition != nil && condition.Any(m.isRegister)
	})
	if overtakes && m.Life == 0 && (!m.Strict || varies && !m.events.live) {
		m.refuse("an attempt that never ends would hold back the matches after it; add WITHIN")
	}
}

// recognize returns the plan's columns for each match, and then some further measures.
func (m *recognizing) recognize(more func() []string) relation {
	var by string
	m.events, by = m.inOrder(m.events, m.Keys, false)
	if by != timeName {
		m.events = m.step(m.events.with(column{sql: by}))
		by = m.events.columns[len(m.events.columns)-1].sql
	}
	m.events = m.step(m.events.with(column{sql: "(1)"})) // to count rows by

	var steps, definitions []string
	for i, t := range m.steps {
		name := variableName(t.Variable)
		if !m.Strict && i > 0 { // the events that it passes over
			gap := "before_" + name
			steps, definitions = append(steps, gap+"*?"), append(definitions, fill("#1 AS (#2) IS NOT TRUE", gap, m.condition(t.Variable, gap)))
		}
		steps, definitions = append(steps, name+quantifier(t)), append(definitions, name+" AS "+m.condition(t.Variable, name))
	}

	result := relation{live: m.events.live, punctual: true, columns: m.events.pick(m.Keys).untimed().columns}
	result.order = order{kept: m.Strict, within: plan.Indexes(len(m.Keys))}
	schema, measures := m.Schema(), []string{"MATCH_PROCTIME() AS matched"}
	if result = result.with(column{sql: "CURRENT_TIMESTAMP", Type: schema[len(m.Keys)].Type}); by == timeName {
		result.time, measures[0] = "matched", "MATCH_ROWTIME() AS matched"
		result.columns[len(m.Keys)].role = eventTime
	}
	result.columns[len(m.Keys)].sql = m.as("matched", schema[len(m.Keys)].Type)
	measure := func(sql string, c column) {
		c.sql = fmt.Sprintf("m%d", len(measures))
		result, measures = result.with(c), append(measures, sql+" AS "+c.sql)
	}
	for i, register := range m.Registers {
		measure(m.register(i, 0), column{Type: register.Type})
	}
	if more != nil {
		for _, sql := range more() {
			measure(sql, column{})
		}
	}

	within := ""
	if m.Life > 0 {
		within = " WITHIN " + m.interval((m.Life+millisecond-1)/millisecond*millisecond)
	}
	skip := map[pattern.Skip]string{
		pattern.NoSkip: "TO NEXT ROW", pattern.ToNext: "TO NEXT ROW", pattern.PastLast: "PAST LAST ROW",
		pattern.ToFirst: "TO FIRST " + variableName(m.SkipTo), pattern.ToLast: "TO LAST " + variableName(m.SkipTo),
	}[m.Skip]
	if !m.Overlaps {
		skip = "PAST LAST ROW"
	}
	result.from = fill(`#1 MATCH_RECOGNIZE (
    #2ORDER BY #3
    MEASURES #4
    AFTER MATCH SKIP #5
    PATTERN (#6)#7
    DEFINE #8)`,
		m.events.from, partitionBy(m.events.sql(m.Keys...)), by, list(measures), skip, strings.Join(steps, " "), within,
		strings.Join(definitions, ",\n      "))
	return m.view(result, "matches", result.query(""))
}

func quantifier(t *pattern.Term) string {
	switch lazily := map[bool]string{true: "?"}[t.Reluctant]; {
	case t.Min == 1 && t.Max == 1:
		return ""
	case t.Min == t.Max:
		return fmt.Sprintf("{%d}", t.Min)
	case t.Max < 0:
		return fmt.Sprintf("{%d,}%s", t.Min, lazily)
	default:
		return fmt.Sprintf("{%d,%d}%s", t.Min, t.Max, lazily)
	}
}

// absence keeps the matches of the steps before it that no fitting event follows in time.
func (m *recognizing) absence(t *pattern.Term) relation {
	m.events = m.counted(m.events, m.Keys) // which tells apart those of the same time
	events, place := m.events, len(m.events.columns)-1
	begun := m.recognize(func() []string {
		first, last := variableName(m.steps[0].Variable), variableName(m.steps[len(m.steps)-1].Variable)
		return []string{
			fill("LAST(#1.#2)", last, m.events.columns[place].sql), fill("FIRST(#1.#2)", first, m.events.columns[m.Time].sql),
		}
	})
	own := len(begun.columns) - 2
	if m.Life > 0 {
		limit := m.shifted(begun.columns[own+1].sql, (m.Life-1)/millisecond*millisecond-t.For)
		begun = m.step(begun.filter(begun.columns[len(m.Keys)].sql + " <= " + limit))
	}

	l, r := aliased(begun, plan.Left), aliased(events, plan.Right)
	v, both := m.Variables[t.Variable], slices.Concat(r.columns[:m.width], l.columns[len(m.Keys)+1:own])
	on := []string{
		"r.rt BETWEEN l.rt AND " + m.shifted("l.rt", t.For-millisecond), r.columns[place].sql + " > " + l.columns[own].sql,
	}
	for i, key := range m.Keys {
		on = append(on, l.columns[i].sql+" IS NOT DISTINCT FROM "+r.columns[key].sql)
	}
	if v.Guard != plan.NoColumn {
		on = append(on, r.columns[v.Guard].sql)
	}
	if v.Condition != nil {
		on = append(on, m.expr(v.Condition, both))
	}
	result := l.pick(plan.Indexes(own)).untimed()
	result.columns[len(m.Keys)].sql = m.shifted(result.columns[len(m.Keys)].sql, t.For)
	result.from = joined(l, "LEFT JOIN", r, on)
	result.order, result.where = order{}, r.columns[place].sql+" IS NULL"
	return m.view(result, "absences", result.query(""))
}
