package sql

import (
	"strings"

	"github.com/eventflux-go/eventflux/internal/diag"
)

func (p *parser) statement() Statement {
	start := p.token.span
	p.refuseKnownSyntax()
	if s := p.testStatement(); s != nil {
		return s
	}
	switch {
	case p.acceptCreateFunction():
		return p.createFunction()
	case p.accept("CREATE") || p.accept("DEFINE"):
		return p.create()
	case isOneOf(p.token, "UPDATE", "DELETE", "UPSERT"):
		return p.edit()
	case p.accept("INSERT"):
		insert := &Insert{Span: start}
		p.target(insert)
		if p.accept("VALUES") {
			insert.Values = p.rows()
		} else {
			insert.Query = p.ownQuery()
		}
		return insert
	case p.at("SELECT") || p.at("FROM") || p.at("WITH") || p.at("("):
		insert := &Insert{Span: start, Query: p.ownQuery()}
		if !p.startsStatement() && p.accept("INSERT") {
			p.target(insert)
		}
		return insert
	case p.accept("ADVANCE"):
		p.expect("CLOCK", "BY")
		return &Advance{By: p.duration(), Span: p.since(start)}
	}
	p.expected("a statement, such as CREATE, INSERT or SELECT")
	return nil
}

func (p *parser) target(insert *Insert) {
	p.expect("INTO")
	insert.Target = p.streamName("a stream name")
	p.partial = &Insert{Span: insert.Span, Target: insert.Target, Broken: true}
	if p.at("(") && !isOneOf(p.peek(1), "SELECT", "(", "WITH") {
		insert.Columns = inParens(p, p.columnName)
	}
}

// rows checks the syntax of the rows of VALUES, and keeps only where they start.
func (p *parser) rows() Rows {
	start, maxDepth, isRequest := lexer{p.lexer.file, p.token.span.Start}, p.maxDepth, p.request != nil
	count := len(list(p, func() bool { return p.row() != nil }))
	return Rows{count, func(yield func(*Row) bool) {
		again := &parser{lexer: start, problems: &diag.List{}, maxDepth: maxDepth}
		if isRequest {
			again.request = &Request{}
		}
		for again.advance(); yield(again.row()) && again.accept(","); {
		}
	}}
}

func (p *parser) row() *Row {
	start := p.token.span
	return &Row{Values: inParens(p, p.expr), Span: p.since(start)}
}

func (p *parser) create() *Create {
	if p.accept("TRIGGER") {
		return p.trigger()
	} else if p.accept("AGGREGATION") {
		return p.aggregation()
	}
	// A declaration lasts as long as its app, and every view is kept up to date.
	p.accept("OR", "REPLACE")
	materialized := !p.accept("TEMPORARY") && !p.accept("TEMP") && p.accept("MATERIALIZED")
	c := &Create{Object: Object(p.oneOf(string(Stream), string(Table), string(Source), string(Sink), string(View)).Name)}
	c.IfNotExists = p.accept("IF", "NOT", "EXISTS")
	c.Name = p.streamName("a " + strings.ToLower(string(c.Object)) + " name")
	p.partial = &Create{Object: c.Object, Name: c.Name, Broken: true}

	switch {
	case c.Object == View:
		c.Materialized = materialized
		p.view(c)
		return c
	case c.Object == Sink:
		c.Query = p.sinkQuery()
	case c.Object == Stream || p.at("("):
		inParens(p, func() bool { p.element(c); return true })
	}
	p.comment()
	for p.accept("INCLUDE") {
		c.Includes = append(c.Includes, p.include())
	}
	if p.accept("WITH") {
		c.With = p.options()
	}
	if c.Object == Source || c.Object == Sink || p.at("FORMAT") {
		c.Format = p.format()
	}
	return c
}

func (p *parser) view(c *Create) {
	if p.at("(") {
		c.ViewColumns = inParens(p, p.columnName)
	}
	if p.comment(); p.accept("WITH") {
		c.With = p.options()
	}
	p.expect("AS")
	c.Query = p.ownQuery()
	p.accept("EMIT", "ON", "WINDOW", "CLOSE")
}

// comment moves past COMMENT 'text', and reports whether there was one.
func (p *parser) comment() bool {
	return p.at("COMMENT") && p.peek(1).kind == text && p.accept("COMMENT") && p.advance().kind == text
}

func (p *parser) sinkQuery() (q *Select) {
	if p.oneOf("FROM", "AS").Name == "AS" {
		q = p.ownQuery()
	} else {
		q = allOf(p.name("a stream name"), nil)
	}
	p.accept("EMIT", "ON", "WINDOW", "CLOSE") // windows emit at no other time
	return q
}

func (p *parser) element(c *Create) {
	if p.at("CONSTRAINT") && p.peek(2).is("PRIMARY") && p.peek(4).is("(") {
		p.advance()
		p.name("a constraint name")
	}
	start := p.token.span
	switch {
	case c.Object != Stream && p.accept("*"):
		c.Star = true
	case p.accept("WATERMARK", "FOR"):
		if c.Watermark != nil {
			p.problems.Errorf(start, "'%s' already has a watermark", c.Name.Name)
		}
		c.Watermark = &Watermark{Column: p.columnName()}
		p.expect("AS")
		c.Watermark.Expr = p.expr()
	case p.accept("PRIMARY", "KEY"):
		p.primaryKey(c, inParens(p, p.columnName))
	default:
		c.Columns = append(c.Columns, p.column(c))
	}
}

func (p *parser) column(c *Create) *Column {
	column := &Column{Name: p.columnName()}
	if !p.at("AS") {
		column.Type = p.dataType()
	}
	for {
		switch {
		case p.accept("AS"):
			column.Computed = p.expr()
		case p.accept("NOT", "NULL"):
			column.NotNull = true
		case p.accept("NULL"), p.comment():
		case p.accept("PRIMARY", "KEY"):
			p.primaryKey(c, []Ident{column.Name})
		default:
			return column
		}
	}
}

func (p *parser) primaryKey(c *Create, columns []Ident) {
	if c.PrimaryKey != nil {
		p.problems.Errorf(columns[0].Span, "'%s' already has a primary key", c.Name.Name).
			Hintf("a key of several columns is written PRIMARY KEY (a, b)")
	}
	c.PrimaryKey = columns
	p.accept("NOT", "ENFORCED")
}

func (p *parser) include() *Include {
	include := &Include{What: p.oneOf("KEY", "OFFSET", "PARTITION", "TIMESTAMP", "HEADER")}
	if include.What.Name == "HEADER" && p.token.kind == text {
		include.Header = p.advance().value
		if isOneOf(p.token, "BYTEA", "VARCHAR") {
			include.Type = p.oneOf("BYTEA", "VARCHAR")
		}
	}
	if p.accept("AS") {
		include.As = p.columnName()
	}
	return include
}

func (p *parser) format() *Format {
	p.expect("FORMAT")
	f := &Format{Envelope: p.oneOf("PLAIN", "UPSERT", "DEBEZIUM")}
	p.expect("ENCODE")
	encode := p.name("an encoding, such as JSON")
	f.Encode = Ident{strings.ToUpper(encode.Name), encode.Span}
	if p.at("(") {
		f.Options = p.options()
	}
	if p.accept("KEY", "ENCODE") {
		f.KeyEncode = p.oneOf("TEXT", "BYTES")
	}
	return f
}

func (p *parser) options() []*Option {
	if p.accept("(", ")") {
		return nil
	}
	return inParens(p, p.option)
}

func (p *parser) option() *Option {
	o := &Option{KeySpan: p.token.span}
	switch p.token.kind {
	case text, quotedName:
		o.Key = p.advance().value
	case word:
		for p.token.kind == word || p.token.kind == number || isOneOf(p.token, ".", "-") {
			if o.Key != "" && p.token.span.Start != p.previous.span.End {
				break
			}
			o.Key += p.advance().value
		}
	default:
		p.expected("an option, such as 'format' = 'json'")
	}
	o.KeySpan = p.since(o.KeySpan)
	p.expect("=")

	o.ValueSpan = p.token.span
	if p.accept("-") {
		o.Value = "-"
	}
	if kind := p.token.kind; kind != number && (o.Value != "" || kind != text && kind != quotedName && kind != word) {
		p.expected("a value in single quotes")
	}
	o.Value += p.advance().value
	o.ValueSpan = p.since(o.ValueSpan)
	return o
}
