package sql

import "strings"

func (p *parser) query() *Select {
	p.nest()
	defer p.unnest()
	if p.accept("(") {
		q := p.query()
		p.expect(")")
		return q
	}
	if p.at("WITH") {
		p.refuse(p.token.span, "WITH before a query")
	}

	q := &Select{Span: p.token.span}
	p.expect("SELECT")
	q.Distinct = p.accept("DISTINCT")
	q.Items = list(p, p.item)
	if p.accept("FROM") {
		q.From = p.relation()
		if p.at(",") {
			p.refuse(p.token.span, "a join")
		}
	} else if p.token.kind == word && !p.startsClause() {
		p.expected("',' or FROM")
	}
	q.Where = p.clause("WHERE")
	if q.From != nil && p.accept("WINDOW") {
		q.From = p.window(q.From, q.Where)
		q.Where = p.clause("WHERE")
	}
	if p.accept("GROUP", "BY") {
		q.GroupBy = list(p, p.expr)
	}
	q.Having = p.clause("HAVING")
	return q
}

// clause parses the condition after a keyword, if that keyword comes next.
func (p *parser) clause(keyword string) Expr {
	if p.accept(keyword) {
		return p.expr()
	}
	return nil
}

func (p *parser) item() *Item {
	start := p.token.span
	if p.accept("*") {
		return &Item{Expr: &Star{At: At{start}}}
	}
	if isName(p.token) && p.peek(1).is(".") && p.peek(2).is("*") {
		relation := p.name("a stream name")
		p.expect(".", "*")
		return &Item{Expr: &Star{At{p.since(start)}, relation}}
	}
	item := &Item{Expr: p.expr()}
	// Any word may be an alias, so only what follows it can tell that it is one.
	endsItem := func(t token) bool { return t.kind == endOfFile || isOneOf(t, ",", "FROM", ")", ";") }
	if p.accept("AS") || isName(p.token) && endsItem(p.peek(1)) {
		item.Alias = p.columnName()
	}
	return item
}

func (p *parser) relation() Relation {
	var r Relation
	switch {
	case p.accept("TABLE", "("):
		r = p.tableFunction()
		p.expect(")")
	case isName(p.token) && p.peek(1).is("("):
		r = p.tableFunction()
	default:
		r = p.namedOrSubquery()
	}
	return p.alias(r)
}

func (p *parser) namedOrSubquery() Relation {
	if p.at("(") {
		return &Subquery{p.query()}
	}
	return &Named{p.name("a stream name")}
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
	case "WHERE", "HAVING", "WINDOW", "WITH", "JOIN", "ON", "USING", "UNION", "INTERSECT", "EXCEPT", "MATCH_RECOGNIZE":
		return true
	case "GROUP", "ORDER":
		return next.is("BY")
	case "INNER", "LEFT", "RIGHT", "FULL", "CROSS", "ASOF", "NATURAL":
		return isOneOf(next, "JOIN", "OUTER")
	case "LIMIT", "OFFSET":
		return next.kind == number
	case "INSERT", "EMIT", "FOR", "FORMAT", "OUTPUT":
		return isOneOf(next, "INTO", "ON", "SYSTEM_TIME", "PLAIN", "UPSERT", "DEBEZIUM", "ALL", "FIRST", "LAST", "SNAPSHOT", "EVERY")
	}
	return p.startsStatement()
}

// tableFunction parses Flink's TUMBLE(TABLE s, DESCRIPTOR(ts), ...), whose arguments may be named, and
// the shorter TUMBLE(s, ts, ...).
func (p *parser) tableFunction() *TableFunction {
	if isOneOf(p.token, "PATTERN", "SEQUENCE", "UNNEST") {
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
		if p.at("AS") {
			p.refuse(w.Kind.Span, "a named window for OVER")
		}
		w.Args = inParens(p, p.duration)
	}
	return p.alias(w)
}
