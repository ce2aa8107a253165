package sql

func (p *parser) namedWindow() *NamedWindow {
	named := &NamedWindow{Name: p.name("a window name")}
	p.expect("AS")
	named.Over = p.over()
	return named
}

// over parses what follows OVER: a window's name, or its definition in parentheses.
func (p *parser) over() *Over {
	start, over := p.token.span, &Over{}
	if !p.accept("(") {
		over.Base, over.Span = p.name("a window name"), start
		return over
	}
	if isName(p.token) && !p.peek(1).is("BY") && !isOneOf(p.token, "ROWS", "RANGE") {
		over.Base = p.name("a window name")
	}
	if p.accept("PARTITION", "BY") {
		over.PartitionBy = list(p, p.expr)
	}
	over.OrderBy = p.orderBy()
	if isOneOf(p.token, "ROWS", "RANGE") {
		over.Frame = p.frame()
	}
	p.expect(")")
	over.Span = p.since(start)
	return over
}

func (p *parser) frame() *Frame {
	unit := p.advance()
	f := &Frame{Rows: unit.is("ROWS"), End: Bound{Current: true}}
	between := p.accept("BETWEEN")
	if f.Start = p.bound(); between {
		p.expect("AND")
		f.End = p.bound()
	}
	f.Span = p.since(unit.span)
	return f
}

func (p *parser) bound() (b Bound) {
	if b.Current = p.accept("CURRENT", "ROW"); b.Current {
		return b
	}
	if !p.accept("UNBOUNDED") {
		b.Offset = p.exprAbove(matchLevel)
	}
	b.Following = p.oneOf("PRECEDING", "FOLLOWING").Name == "FOLLOWING"
	return b
}
