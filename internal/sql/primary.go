package sql

import (
	"encoding/hex"
	"slices"
	"strings"

	"github.com/eventflux-go/eventflux/vec"
)

func (p *parser) primary() Expr {
	first := p.token
	literal := func(kind vec.Kind) Expr { return &Literal{At{first.span}, kind, p.advance().value} }
	switch {
	case first.kind == number:
		return literal(vec.Decimal)
	case first.kind == text:
		return literal(vec.String)
	case isOneOf(first, "TRUE", "FALSE"):
		return literal(vec.Boolean)
	case first.is("$") && p.request != nil:
		return p.parameter()
	case p.atEscapedText():
		return p.escapedText()
	case first.is("NULL"):
		return literal(vec.Null)
	case p.startsQuery(), p.at("EXISTS", "("):
		return &Nested{Exists: p.accept("EXISTS"), Query: p.operand(), At: At{p.since(first.span)}}
	case p.at("ARRAY", "[") || p.at("MAP", "["):
		return p.constructor()
	case p.at("("):
		inner := inParens(p, p.expr)
		if len(inner) > 1 {
			return p.call(first.span, first, "row", inner...)
		}
		return inner[0]
	case first.is("CASE"):
		return p.caseExpr()
	case first.is("CAST") || p.at("TRY_CAST", "("):
		return p.cast()
	case !isName(first):
		p.expected("an expression")
	}

	next := p.peek(1)
	switch {
	case first.kind == quotedName:
	case next.is("("):
		return p.function()
	case first.is("INTERVAL") && (next.kind == text || next.kind == number):
		return p.interval()
	case first.is("X") && next.kind == text && next.span.Start == first.span.End:
		return p.hexLiteral()
	case isOneOf(first, "DATE", "TIME", "TIMESTAMP", "TIMESTAMPTZ", "JSON") && next.kind == text,
		p.at("TIMESTAMP", "WITH", "TIME"), p.at("TIMESTAMP", "WITHOUT", "TIME"):
		return &Cast{Type: p.dataType(), Value: p.primary(), Literal: true, At: At{p.since(first.span)}}
	case isOneOf(first, "CURRENT_TIMESTAMP", "CURRENT_DATE", "CURRENT_TIME", "LOCALTIMESTAMP", "LOCALTIME") && !next.is("."):
		return p.call(first.span, p.advance(), strings.ToLower(first.value))
	}
	return p.columnRef()
}

func (p *parser) columnRef() *Name {
	name := &Name{Column: p.columnName()}
	start := name.Column.Span
	if p.accept(".") {
		name.Relation, name.Column = name.Column, p.columnName()
	}
	name.Span = p.since(start)
	return name
}

func (p *parser) constructor() Expr {
	keyword := p.advance()
	var elements []Expr
	if p.expect("["); !p.at("]") {
		elements = list(p, p.expr)
	}
	p.expect("]")
	return p.call(keyword.span, keyword, strings.ToLower(keyword.value), elements...)
}

func (p *parser) hexLiteral() Expr {
	start, digits := p.advance().span, p.advance()
	value, err := hex.DecodeString(digits.value)
	if err != nil {
		p.fail(p.problems.Errorf(digits.span, "expected pairs of hexadecimal digits"))
	}
	return &Literal{At{p.since(start)}, vec.Bytes, string(value)}
}

func (p *parser) cast() Expr {
	keyword := p.advance()
	p.expect("(")
	c := &Cast{Value: p.expr(), Try: keyword.is("TRY_CAST")}
	p.expect("AS")
	c.Type = p.dataType()
	p.expect(")")
	c.Span = p.since(keyword.span)
	return c
}

func (p *parser) caseExpr() Expr {
	start := p.advance().span
	var subject Expr
	if !p.at("WHEN") {
		subject = p.expr()
	}
	c := &Case{}
	for p.expect("WHEN"); ; {
		when := p.token
		if subject == nil {
			c.When = append(c.When, p.expr())
		} else if values := list(p, p.expr); len(values) == 1 {
			c.When = append(c.When, p.call(when.span, when, "=", subject, values[0]))
		} else {
			c.When = append(c.When, p.call(when.span, when, "in", slices.Insert(values, 0, subject)...))
		}
		p.expect("THEN")
		c.Then = append(c.Then, p.expr())
		if !p.accept("WHEN") {
			break
		}
	}
	c.Else = p.clause("ELSE")
	p.expect("END")
	c.Span = p.since(start)
	return c
}

func (p *parser) function() Expr {
	name := p.advance()
	p.expect("(")
	c := &Call{Func: Ident{strings.ToLower(name.value), name.span}, Distinct: !p.acceptAll() && p.accept("DISTINCT")}
	if c.Func.Name == "count" && p.peek(1).is(".") && p.peek(2).is("*") {
		c.Args = []Expr{p.item().Expr}
	} else if !p.at(")") && (c.Func.Name != "count" || !p.accept("*")) {
		c.Args = p.arguments(&c.Func.Name)
	}
	c.IgnoreNulls, c.OrderBy = p.accept("IGNORE", "NULLS"), p.orderBy()
	if !p.accept(")") {
		p.expected("',' or ')'")
	}
	c.IgnoreNulls = c.IgnoreNulls || !p.accept("RESPECT", "NULLS") && p.accept("IGNORE", "NULLS")
	if c.WithinGroup = c.OrderBy == nil && p.accept("WITHIN", "GROUP", "("); c.WithinGroup {
		c.OrderBy = p.orderBy()
		p.expect(")")
	}
	if p.accept("FILTER", "(") {
		p.expect("WHERE")
		c.Filter = p.expr()
		p.expect(")")
	}
	if p.at("OVER") && (p.peek(1).is("(") || isName(p.peek(1))) {
		p.advance()
		c.Over = p.over()
	}
	c.Span = p.since(name.span)
	return c
}

// arguments parses a call's arguments, including the standard forms that put words between them. A
// form may choose another function, as TRIM(LEADING ...) does.
func (p *parser) arguments(function *string) []Expr {
	var args []Expr
	switch *function {
	case "extract", "timestampadd", "timestampdiff":
		args = append(args, p.unitName())
		if p.accept("FROM") {
			return append(args, p.expr())
		}
	case "position":
		args = append(args, p.exprAbove(matchLevel))
		if p.accept("IN") {
			return append(args, p.expr())
		}
	case "json_object":
		return slices.Concat(list(p, p.keyAndValue)...)
	case "trim":
		return p.trimArguments(function)
	default:
		args = append(args, p.expr())
	}

	switch *function {
	case "substring", "substr", "overlay":
		if p.at("FOR") {
			args = append(args, &Literal{At{p.token.span}, vec.Decimal, "1"})
		}
		for _, keyword := range []string{"PLACING", "FROM", "FOR"} {
			if p.accept(keyword) {
				args = append(args, p.expr())
			}
		}
	case "floor", "ceil", "ceiling":
		if p.accept("TO") {
			args = append(args, p.unitName())
		}
	}
	for p.accept(",") {
		args = append(args, p.expr())
	}
	return args
}

// keyAndValue parses [KEY] key VALUE value, or else one plain argument.
func (p *parser) keyAndValue() []Expr {
	if next := p.peek(1); p.at("KEY") && next.kind != symbol && !next.is("VALUE") {
		p.advance()
	}
	args := []Expr{p.expr()}
	if p.accept("VALUE") {
		args = append(args, p.expr())
	}
	return args
}

// unitName takes a word such as HOUR as constant text.
func (p *parser) unitName() Expr {
	if p.token.kind != word && p.token.kind != text {
		p.expected("a unit of time, such as HOUR")
	}
	unit := p.advance()
	return &Literal{At{unit.span}, vec.String, strings.ToLower(unit.value)}
}

func (p *parser) trimArguments(function *string) []Expr {
	if p.peek(1).kind != symbol { // else the word is a column
		switch {
		case p.accept("LEADING"):
			*function = "ltrim"
		case p.accept("TRAILING"):
			*function = "rtrim"
		default:
			p.accept("BOTH")
		}
	}
	if p.accept("FROM") {
		return []Expr{p.expr()}
	}
	args := list(p, p.expr)
	if len(args) == 1 && p.accept("FROM") {
		return []Expr{p.expr(), args[0]}
	}
	return args
}
