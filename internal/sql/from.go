package sql

import (
	"slices"
	"strings"
)

func (p *parser) from() Relation {
	defer func(depth int) { p.depth = depth }(p.depth)
	left := p.joins()
	for p.accept(",") {
		p.nest()
		comma := &Join{Span: p.previous.span, Kind: Inner, Left: left}
		if p.at("UNNEST", "(") || p.at("LATERAL", "UNNEST") { // it reads what precedes it, so that is joined first
			comma.Right = p.relation()
			left = p.joinsOnto(comma)
		} else {
			left, comma.Right = comma, p.joins()
		}
	}
	return left
}

func (p *parser) startsJoin() bool {
	return p.at("JOIN") || p.at("SEMI", "JOIN") || p.at("ANTI", "JOIN") || p.at("LEFT") && isOneOf(p.peek(1), "SEMI", "ANTI", "ASOF") ||
		isOneOf(p.token, "INNER", "LEFT", "RIGHT", "FULL", "CROSS", "ASOF", "NATURAL") &&
			isOneOf(p.peek(1), "JOIN", "OUTER", "INNER", "LEFT", "RIGHT", "FULL")
}

func (p *parser) joins() Relation { return p.joinsOnto(p.relation()) }

func (p *parser) joinsOnto(left Relation) Relation {
	defer func(depth int) { p.depth = depth }(p.depth)
	for p.startsJoin() {
		p.nest()
		start := p.token.span
		j := &Join{Left: left, Kind: Inner, AsOf: p.accept("ASOF"), Natural: p.accept("NATURAL")}
		crosses := p.accept("CROSS")
		if isOneOf(p.token, "INNER", "LEFT", "RIGHT", "FULL") {
			j.Kind = JoinKind(strings.ToUpper(p.advance().value))
			p.accept("OUTER")
		}
		if isOneOf(p.token, "SEMI", "ANTI") && !j.AsOf && !crosses && (j.Kind == Inner || j.Kind == Left) {
			j.Kind = JoinKind(strings.ToUpper(p.advance().value))
		} else if p.accept("ASOF") {
			j.AsOf = true
		}
		p.expect("JOIN")
		j.Span = p.since(start)
		j.Right = p.joinedWindow(p.relation(), crosses || j.Natural)
		switch {
		case crosses || j.Natural:
		case p.accept("USING"):
			j.Using = inParens(p, p.columnName)
		default:
			j.On = p.clause("ON")
		}
		left = j
	}
	return left
}

func (p *parser) relation() Relation {
	var r Relation
	if p.at("LATERAL") && p.peek(1).is("UNNEST") {
		p.advance()
	}
	switch {
	case p.at("(") && !p.startsQuery():
		p.advance()
		p.nest()
		r = p.from()
		p.unnest()
		p.expect(")")
	case p.startsPattern():
		return p.pattern()
	case p.at("UNNEST", "("):
		r = p.unnested()
	case p.accept("TABLE", "("):
		r = p.tableFunction()
		p.expect(")")
	case isName(p.token) && p.peek(1).is("("):
		r = p.tableFunction()
	default:
		r = p.namedOrSubquery()
	}
	if r = p.recognize(p.alias(r)); p.accept("FOR", "SYSTEM_TIME", "AS", "OF") {
		r = p.alias(&Versioned{r, p.exprAbove(compareLevel)})
	}
	return r
}

func (p *parser) unnested() Relation {
	start := p.advance().span
	p.expect("(")
	u := &Unnest{Value: p.expr()}
	p.expect(")")
	u.Span, u.Ordinality = p.since(start), p.accept("WITH", "ORDINALITY")
	return u
}

func (p *parser) namedOrSubquery() Relation {
	if p.at("(") {
		return &Subquery{p.operand()}
	}
	if p.token.kind == text {
		path := p.advance()
		return &Files{Ident{path.value, path.span}}
	}
	name := p.streamName("a stream name")
	p.read(name)
	return &Named{name}
}

// read notes that the statement reads a stream, unless the name is that of a WITH query.
func (p *parser) read(name Ident) {
	if !slices.ContainsFunc(p.inScope, func(query Ident) bool { return strings.EqualFold(query.Name, name.Name) }) {
		p.reads = append(p.reads, name)
	}
}

func (p *parser) alias(r Relation) Relation {
	if !p.accept("AS") && (!isName(p.token) || p.startsClause()) {
		return r
	}
	aliased := &Aliased{Input: r, Alias: p.name("an alias name")}
	if p.at("(") {
		aliased.Columns = inParens(p, p.columnName)
	}
	return aliased
}

// startsClause tells a keyword that may follow a relation from an alias with the same spelling.
func (p *parser) startsClause() bool {
	if p.token.kind != word {
		return false
	}
	next := p.peek(1)
	switch strings.ToUpper(p.token.value) {
	case "WHERE", "HAVING", "WINDOW", "WITH", "JOIN", "ON", "USING", "UNION", "INTERSECT", "EXCEPT", "MATCH_RECOGNIZE", "QUALIFY":
		return true
	case "GROUP", "ORDER":
		return next.is("BY")
	case "INNER", "LEFT", "RIGHT", "FULL", "CROSS", "ASOF", "NATURAL", "SEMI", "ANTI":
		return p.startsJoin()
	case "LIMIT", "OFFSET":
		return next.kind == number || isOneOf(next, "ALL", "$")
	case "AGGREGATE":
		return isOneOf(next, "BY", "EVERY")
	case "FETCH":
		return isOneOf(next, "FIRST", "NEXT")
	case "INSERT", "EMIT", "FOR", "FORMAT", "OUTPUT":
		return isOneOf(next, "INTO", "ON", "SYSTEM_TIME", "PLAIN", "UPSERT", "DEBEZIUM", "ALL", "FIRST", "LAST", "SNAPSHOT", "EVERY")
	}
	return p.startsStatement()
}

// tableFunction parses Flink's TUMBLE(TABLE s, DESCRIPTOR(ts), ...), whose arguments may be named, and
// the shorter TUMBLE(s, ts, ...).
func (p *parser) tableFunction() *TableFunction {
	if isOneOf(p.token, "LATERAL", "VALUES") {
		p.refuse(p.token.span, strings.ToUpper(p.token.value))
	}
	f := &TableFunction{Name: p.oneOf("TUMBLE", "HOP", "CUMULATE", "SESSION")}
	p.expect("(")
	p.accept("DATA", "=>")
	if !p.peek(1).is(",") {
		p.accept("TABLE")
	}
	f.Input = p.namedOrSubquery()
	if p.accept("PARTITION", "BY") {
		f.PartitionBy = p.partitionKeys()
	}
	p.expect(",")
	p.accept("TIMECOL", "=>")
	described := p.accept("DESCRIPTOR", "(")
	f.Time = p.columnRef()
	if described {
		p.expect(")")
	}
	for p.accept(",") {
		arg := &Item{}
		if p.peek(1).is("=>") {
			arg.Alias = p.name("an argument name")
			p.advance()
		}
		arg.Expr = p.duration()
		f.Args = append(f.Args, arg)
	}
	p.expect(")")
	return f
}

func (p *parser) partitionKeys() []Expr {
	if p.at("(") {
		return inParens(p, p.expr)
	}
	keys := []Expr{p.expr()}
	// Without parentheses, the list runs up to the argument that names the time column.
	for p.at(",") && !isOneOf(p.peek(1), "DESCRIPTOR", "TIMECOL") && !isOneOf(p.peek(3), "INTERVAL") {
		p.advance()
		keys = append(keys, p.expr())
	}
	return keys
}

// acceptWindow moves past WINDOW, unless that starts the standard clause.
func (p *parser) acceptWindow() bool {
	return p.at("WINDOW") && !p.peek(2).is("AS") && p.accept("WINDOW")
}

// joinedWindow parses any [WHERE condition] WINDOW after the right side of a join. If the join has no condition of
// its own, a WHERE is the query's.
func (p *parser) joinedWindow(right Relation, unconditional bool) Relation {
	before := *p
	var where Expr
	if !unconditional {
		where = p.clause("WHERE")
	}
	if p.acceptWindow() {
		return p.window(right, where)
	}
	*p = before
	return right
}

// window parses what follows WINDOW: kind(args) or ('kind', args).
func (p *parser) window(input Relation, where Expr) Relation {
	w := &Windowed{Input: input, Where: where}
	if p.accept("(") {
		if p.token.kind != text {
			p.expected("a window kind in quotes, such as 'tumbling'")
		}
		kind := p.advance()
		w.Kind = Ident{kind.value, kind.span}
		for p.accept(",") {
			w.Args = append(w.Args, p.duration())
		}
		p.expect(")")
	} else {
		w.Kind = p.name("a window kind, such as TUMBLING")
		w.Args = inParens(p, p.duration)
	}
	aliased := p.alias(w)
	if as, ok := aliased.(*Aliased); ok && where != nil && as.Columns == nil {
		if _, bare := input.(*Named); bare { // the condition may use the alias too
			w.Input = &Aliased{Input: input, Alias: as.Alias}
		}
	}
	return aliased
}
