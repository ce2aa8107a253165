package sql

import (
	"strings"

	"github.com/eventflux-go/eventflux/internal/diag"
	"github.com/eventflux-go/eventflux/vec"
)

// Binding strengths, as in PostgreSQL.
const (
	orLevel = iota + 1
	andLevel
	notLevel
	isLevel
	compareLevel
	matchLevel // BETWEEN, IN, LIKE
	concatLevel
	sumLevel
	productLevel
	powerLevel
	zoneLevel
	signLevel
)

type operator struct {
	name    string
	level   int
	negated bool
}

var infixSymbols = map[string]operator{
	"=": {"=", compareLevel, false}, "==": {"=", compareLevel, false},
	"<>": {"<>", compareLevel, false}, "!=": {"<>", compareLevel, false},
	"<": {"<", compareLevel, false}, "<=": {"<=", compareLevel, false},
	">": {">", compareLevel, false}, ">=": {">=", compareLevel, false},
	"||": {"||", concatLevel, false},
	"~":  {"~", concatLevel, false}, "!~": {"~", concatLevel, true},
	"~*": {"~*", concatLevel, false}, "!~*": {"~*", concatLevel, true},
	"->": {"->", concatLevel, false}, "->>": {"->>", concatLevel, false},
	"+": {"+", sumLevel, false}, "-": {"-", sumLevel, false},
	"*": {"*", productLevel, false}, "/": {"/", productLevel, false}, "%": {"%", productLevel, false},
	"^": {"power", powerLevel, false},
}

// longestChain bounds a run such as a + b + c, each operator of which deepens the tree. AND and OR
// take any number of operands.
const longestChain = 1000

func (p *parser) expr() Expr { return p.exprAbove(0) }

// exprAbove parses an expression whose operators all bind more tightly than level.
func (p *parser) exprAbove(level int) Expr {
	p.nest()
	defer p.unnest()
	start := p.token.span
	left := p.prefix()
	for range longestChain {
		longer := p.infix(start, left, level)
		if longer == nil {
			return left
		}
		left = longer
	}
	p.fail(p.problems.Errorf(p.token.span, "this expression chains %d operators or more", longestChain))
	return nil
}

func (p *parser) prefix() Expr {
	op := p.token
	switch {
	case p.accept("NOT"):
		return p.call(op.span, op, "not", p.exprAbove(notLevel-1))
	case p.at("-") && p.peek(1).kind == number:
		// One literal, or the most negative BIGINT could not be written.
		p.advance()
		return &Literal{Kind: vec.Decimal, Text: "-" + p.advance().value, At: At{p.since(op.span)}}
	case p.accept("-"):
		return p.call(op.span, op, "-", p.exprAbove(signLevel))
	case p.accept("+"):
		return p.exprAbove(signLevel)
	}
	return p.primary()
}

// infix extends left by one operator, or returns nil if none that binds tightly enough comes next.
func (p *parser) infix(start diag.Span, left Expr, level int) Expr {
	op := p.token
	if op.is(",") || op.is(")") { // as after each value of a long list
		return nil
	}
	if known, ok := infixSymbols[op.value]; ok && op.kind == symbol && known.level > level {
		if p.advance(); known.level == compareLevel {
			return p.comparison(start, op, known.name, left)
		}
		return p.negate(known.negated, op, p.call(start, op, known.name, left, p.exprAbove(known.level)))
	}
	switch {
	case p.accept("::"):
		return &Cast{Value: left, Type: p.dataType(), At: At{p.since(start)}}
	case p.accept("["):
		index := p.expr()
		p.expect("]")
		return p.call(start, op, "[]", left, index)
	case p.accept("."):
		field := p.name("a field name")
		return p.call(start, op, ".", left, &Literal{At{field.Span}, vec.String, field.Name})
	case level < zoneLevel && p.accept("AT", "TIME", "ZONE"):
		return p.call(start, op, "at time zone", left, p.exprAbove(zoneLevel))
	case level < orLevel && p.at("OR"):
		return p.junction(start, left, orLevel)
	case level < andLevel && p.at("AND"):
		return p.junction(start, left, andLevel)
	case level < isLevel && p.accept("IS"):
		negated := p.accept("NOT")
		return p.negate(negated, op, p.is(start, op, left))
	case level < isLevel && isOneOf(op, "ISNULL", "NOTNULL"):
		return p.negate(p.advance().is("NOTNULL"), op, p.call(start, op, "is_null", left))
	case level < matchLevel && p.startsMatch():
		negated := p.accept("NOT")
		return p.negate(negated, op, p.match(start, left))
	}
	return nil
}

func (p *parser) junction(start diag.Span, left Expr, level int) Expr {
	op, operands := p.token, []Expr{left}
	for p.accept(op.value) {
		operands = append(operands, p.exprAbove(level))
	}
	return p.call(start, op, strings.ToLower(op.value), operands...)
}

func (p *parser) is(start diag.Span, op token, left Expr) Expr {
	switch p.oneOf("NULL", "UNKNOWN", "TRUE", "FALSE", "DISTINCT").Name {
	case "TRUE":
		return p.call(start, op, "is true", left)
	case "FALSE":
		return p.call(start, op, "is false", left)
	case "DISTINCT":
		p.expect("FROM")
		return p.call(start, op, "is distinct from", left, p.exprAbove(isLevel))
	}
	return p.call(start, op, "is_null", left)
}

func (p *parser) startsMatch() bool {
	n := vec.Bit(p.at("NOT"))
	op := p.peek(n)
	return isOneOf(op, "BETWEEN", "LIKE", "ILIKE") || op.is("IN") && p.peek(n+1).is("(") || op.is("SIMILAR") && p.peek(n+1).is("TO")
}

func (p *parser) match(start diag.Span, left Expr) Expr {
	op := p.advance()
	name := strings.ToLower(op.value)
	switch name {
	case "between":
		low := p.exprAbove(matchLevel)
		p.expect("AND")
		high := p.exprAbove(matchLevel)
		return p.call(start, op, "and", p.call(start, op, ">=", left, low), p.call(start, op, "<=", left, high))
	case "in":
		return p.in(start, op, left)
	case "similar":
		p.expect("TO")
		name = "similar to"
	}
	args := []Expr{left, p.exprAbove(matchLevel)}
	if p.accept("ESCAPE") {
		args = append(args, p.exprAbove(matchLevel))
	}
	return p.call(start, op, name, args...)
}

func (p *parser) negate(negated bool, op token, e Expr) Expr {
	if !negated {
		return e
	}
	return p.call(e.Where(), op, "not", e)
}

// call lowers the text from start up to here to a call, which op stands for in messages.
func (p *parser) call(start diag.Span, op token, name string, args ...Expr) *Call {
	return &Call{At: At{p.since(start)}, Func: Ident{name, op.span}, Args: args}
}
