package sql

import (
	"strings"

	"github.com/eventflux-go/eventflux/internal/diag"
)

// recognize parses MATCH_RECOGNIZE (...), if that comes next.
func (p *parser) recognize(input Relation) Relation {
	if !p.accept("MATCH_RECOGNIZE") {
		return input
	}
	r := &Recognize{Span: p.previous.span, Input: input, Skip: "PAST"}
	if p.expect("("); p.accept("PARTITION", "BY") {
		r.PartitionBy = list(p, p.expr)
	}
	var final *diag.Span // which in a match's one row means nothing more than RUNNING
	if r.OrderBy = p.orderBy(); p.accept("MEASURES") {
		r.Measures = list(p, func() *Item {
			if isOneOf(p.token, "RUNNING", "FINAL") && p.peek(1).kind == word && p.peek(2).is("(") && p.advance().is("FINAL") {
				final = new(p.previous.span)
			}
			return p.measure()
		})
	}
	if r.AllRows = p.accept("ALL"); r.AllRows && final != nil {
		p.refuse(*final, "FINAL with ALL ROWS PER MATCH")
	} else if r.AllRows {
		p.expect("ROWS", "PER", "MATCH")
	} else if p.accept("ONE") {
		p.expect("ROW", "PER", "MATCH")
	}
	if p.accept("AFTER") {
		p.skip(r)
	}
	p.refuseAny("WITH UNMATCHED ROWS", "SHOW EMPTY MATCHES", "OMIT EMPTY MATCHES")
	p.expect("PATTERN", "(")
	r.Term = p.alternatives()
	if p.expect(")"); p.accept("WITHIN") {
		r.Within = p.patternDuration()
	}
	if p.refuseAny("SUBSET"); p.accept("DEFINE") {
		r.Define = list(p, func() *Item {
			name := p.name("a variable name")
			p.expect("AS")
			return &Item{Alias: name, Expr: p.expr()}
		})
	}
	p.expect(")")
	return p.alias(r)
}

func (p *parser) refuseAny(constructs ...string) {
	for _, construct := range constructs {
		if p.at(strings.Fields(construct)...) {
			p.refuse(p.token.span, construct)
		}
	}
}

func (p *parser) measure() *Item {
	item := &Item{Expr: p.expr()}
	p.expect("AS")
	item.Alias = p.columnName()
	return item
}

func (p *parser) skip(r *Recognize) {
	switch p.expect("MATCH", "SKIP"); {
	case p.oneOf("PAST", "TO").Name == "PAST":
		p.expect("LAST", "ROW")
	case p.accept("NEXT", "ROW"):
		r.Skip = "NEXT"
	default:
		if r.Skip = "LAST"; isOneOf(p.token, "FIRST", "LAST") && !p.peek(1).is("PATTERN") {
			r.Skip = p.oneOf("FIRST", "LAST").Name
		}
		r.SkipTo = p.name("a variable name")
	}
}

// joined parses parts for as long as more says that another follows. One alone stands for itself.
func (p *parser) joined(operator string, part func() *Term, more func() bool) *Term {
	start, parts := p.token.span, []*Term{part()}
	for more() {
		parts = append(parts, part())
	}
	if len(parts) == 1 {
		return parts[0]
	}
	return &Term{Span: p.since(start), Operator: operator, Parts: parts, Min: 1, Max: 1}
}

func (p *parser) alternatives() *Term {
	p.nest()
	defer p.unnest()
	return p.joined("OR", func() *Term {
		return p.joined("->", p.quantified, func() bool { return isName(p.token) || isOneOf(p.token, "(", "{", "^", "$") })
	}, func() bool { return p.accept("|") })
}

func (p *parser) quantified() *Term {
	t := &Term{Span: p.token.span, Min: 1, Max: 1}
	if p.refuseAny("PERMUTE (", "^", "$", "{ -"); p.accept("(") {
		t.Operator, t.Parts = "->", []*Term{p.alternatives()}
		p.expect(")")
	} else {
		t.Name = p.name("a variable name")
	}
	switch {
	case p.accept("*"):
		t.Min, t.Max = 0, -1
	case p.accept("+"):
		t.Max = -1
	case p.accept("?"):
		t.Min = 0
	case p.at("{") && !p.at("{", "-"):
		p.bounds(t)
	}
	t.Reluctant = p.accept("?")
	return t
}

// bounds parses {n} or {min,max}, either of which may be left out.
func (p *parser) bounds(t *Term) {
	start := p.advance().span
	if t.Min, t.Counted = 0, true; !p.at(",") {
		t.Min = p.wholeNumber()
	}
	if t.Max = t.Min; p.accept(",") {
		if t.Max = -1; !p.at("}") {
			t.Max = p.wholeNumber()
		}
	}
	if p.expect("}"); 0 <= t.Max && t.Max < max(t.Min, 1) {
		p.fail(p.problems.Errorf(p.since(start), "the greatest count must be positive, and no less than the least"))
	}
}

// patternDuration stops before an arrow or a keyword, which an expression would take in.
func (p *parser) patternDuration() Expr {
	if p.token.kind == number && unitOf(p.peek(1)) >= 0 {
		return p.duration()
	}
	return p.primary()
}

func (p *parser) startsPattern() bool { return p.at("PATTERN", "(") || p.at("SEQUENCE", "(") }

func (p *parser) pattern() *Pattern {
	keyword := p.advance()
	pattern := &Pattern{Span: keyword.span, Sequence: keyword.is("SEQUENCE")}
	p.expect("(")
	if pattern.Every = p.accept("EVERY", "("); pattern.Every && pattern.Sequence {
		p.fail(p.problems.Errorf(keyword.span, "a SEQUENCE cannot have EVERY").Hintf("it starts afresh after each match as it is"))
	}
	if pattern.Term = p.steps(); pattern.Every {
		p.within(pattern)
		if p.expect(")"); isOneOf(p.token, "->", "AND", "OR") {
			p.misplacedEvery()
		}
	}
	p.within(pattern)
	p.expect(")")
	if p.within(pattern); p.accept("PARTITION", "BY") {
		pattern.PartitionBy = list(p, func() Expr { return p.columnRef() })
	}
	return pattern
}

func (p *parser) misplacedEvery() {
	p.fail(p.problems.Errorf(p.token.span, "EVERY can only be around the whole pattern").Hintf("write PATTERN (EVERY (a -> b))"))
}

func (p *parser) within(pattern *Pattern) {
	if !p.accept("WITHIN") {
		return
	}
	start := p.previous.span
	if !isOneOf(p.peek(1), "EVENTS", "EVENT") {
		pattern.Within = append(pattern.Within, p.patternDuration())
		return
	}
	events := p.wholeNumber()
	if p.advance(); events == 0 {
		p.fail(p.problems.Errorf(p.since(start), "this number of events must be positive"))
	}
	if pattern.WithinEvents == 0 || events < pattern.WithinEvents {
		pattern.WithinEvents = events
	}
}

func (p *parser) steps() *Term {
	p.nest()
	defer p.unnest()
	by := func(operator string, part func() *Term) func() *Term {
		return func() *Term { return p.joined(operator, part, func() bool { return p.accept(operator) }) }
	}
	return by("OR", by("AND", by("->", p.step)))()
}

func (p *parser) step() *Term {
	if p.at("EVERY") && (p.peek(1).is("(") || p.peek(2).is("=")) {
		p.misplacedEvery()
	}
	if p.accept("(") {
		t := p.steps()
		p.expect(")")
		return t
	}
	start, absent := p.token.span, p.accept("NOT")
	t := &Term{Min: 1, Max: 1}
	if !absent && p.peek(1).is("=") {
		t.Name = p.name("an alias name")
		p.advance()
	}
	if p.token.kind == text {
		p.expected("a stream name")
	}
	t.Stream = p.name("a stream name")
	p.read(t.Stream)
	if !absent && t.Name.Name == "" && p.accept("AS") {
		t.Name = p.name("an alias name")
	}
	if p.stepFilter(t); absent {
		p.expect("FOR")
		t.AbsentFor = p.patternDuration()
	} else if p.at("{") {
		p.bounds(t)
		p.stepFilter(t)
	}
	if t.Span = p.since(start); t.Min < 1 || t.Max < 0 || isOneOf(p.token, "+", "*", "?") {
		p.fail(p.problems.Errorf(t.Span, "the count of a step needs both bounds, from 1 up").Hintf("write {3} or {1,5}"))
	}
	return t
}

func (p *parser) stepFilter(t *Term) {
	if t.Filter == nil && p.accept("[") {
		t.Filter = p.expr()
		p.expect("]")
	}
}

// leadingPattern parses the FROM pattern that may stand before SELECT.
func (p *parser) leadingPattern() Relation {
	if !p.accept("FROM") {
		return nil
	}
	if !p.startsPattern() {
		p.fail(p.problems.Errorf(p.previous.span, "expected SELECT: only FROM PATTERN and FROM SEQUENCE can come before it"))
	}
	return p.pattern()
}
