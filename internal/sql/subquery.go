package sql

import (
	"slices"

	"github.com/eventflux-go/eventflux/internal/diag"
	"github.com/eventflux-go/eventflux/vec"
)

// startsQuery reports whether the parenthesis that comes next holds a query, and not an expression or a join
// that begins with one.
func (p *parser) startsQuery() bool {
	ahead, t, open := p.lexer, p.token, 0
	for ; t.is("(") && open < p.maxDepth; open++ {
		t = ahead.next()
	}
	if open == 0 || !isOneOf(t, "SELECT", "WITH") && (!t.is("VALUES") || !ahead.next().is("(")) {
		return false
	}
	for depth, closed := open+vec.Bit(t.is("VALUES")), false; (open > 1 || closed) && t.kind != endOfFile; {
		if t = ahead.next(); closed && !isOneOf(t, ")", "UNION", "INTERSECT", "EXCEPT", "ORDER", "LIMIT") {
			return false
		}
		depth += vec.Bit(t.is("(")) - vec.Bit(t.is(")"))
		if closed = depth < open && open > 1; closed {
			open = depth
		}
	}
	return true
}

// mostQueryRows is as many as can be bound, since each is an input of the query.
const mostQueryRows = 9999

// values parses VALUES as a query: the union of a SELECT for each row.
func (p *parser) values() *Select {
	start := p.advance().span
	set := &SetOperation{Operator: Ident{"UNION", start}, All: true}
	for more := true; more; more = p.accept(",") {
		row := p.row()
		if len(set.Operands) == mostQueryRows {
			p.fail(p.problems.Errorf(row.Span, "VALUES in a query has at most %d rows", mostQueryRows).Hintf("INSERT them into a table"))
		}
		q := &Select{Span: row.Span}
		for _, value := range row.Values {
			q.Items = append(q.Items, &Item{Expr: value})
		}
		set.Operands = append(set.Operands, q)
	}
	if len(set.Operands) == 1 {
		return set.Operands[0]
	}
	return &Select{Span: start, Set: set}
}

// opposites has, for each comparison, the one that is true when it is false.
var opposites = map[string]string{"=": "<>", "<>": "=", "<": ">=", ">=": "<", ">": "<=", "<=": ">"}

// comparison parses what follows a comparison's operator.
func (p *parser) comparison(start diag.Span, op token, name string, left Expr) Expr {
	if isOneOf(p.token, "ANY", "SOME", "ALL") && p.peek(1).is("(") && isOneOf(p.peek(2), "SELECT", "WITH") {
		all := p.advance().is("ALL")
		if all {
			name = opposites[name]
		}
		if name != "=" && tuple(left) != nil {
			p.refuse(op.span, "this comparison of several values with a subquery")
		}
		return p.negate(all, op, p.anyRow(start, name, left))
	}
	right := p.exprAbove(compareLevel)
	if name == "=" || name == "<>" && tuple(left) != nil {
		return p.negate(name == "<>", op, p.equality(start, op, left, right))
	}
	return p.call(start, op, name, left, right)
}

func (p *parser) anyRow(start diag.Span, operator string, left Expr) Expr {
	values := tuple(left)
	if values == nil {
		values = []Expr{left}
	}
	return &Nested{Values: values, Operator: operator, Query: p.operand(), At: At{p.since(start)}}
}

func (p *parser) in(start diag.Span, op token, left Expr) Expr {
	if p.startsQuery() {
		return p.anyRow(start, "=", left)
	}
	candidates := inParens(p, p.expr)
	if tuple(left) == nil {
		return p.call(start, op, "in", slices.Insert(candidates, 0, left)...)
	}
	for i, candidate := range candidates {
		candidates[i] = p.equality(start, op, left, candidate)
	}
	return p.call(start, op, "or", append(candidates, &Literal{At{op.span}, vec.Boolean, "false"})...)
}

// tuple returns the values of (a, b, ...), or nil.
func tuple(e Expr) []Expr {
	if c, ok := e.(*Call); ok && c.Func.Name == "row" && c.Func.Span.Text() == "(" {
		return c.Args
	}
	return nil
}

// equality compares two tuples value by value, so that a NULL among them makes the result unknown.
func (p *parser) equality(start diag.Span, op token, left, right Expr) Expr {
	lefts, rights := tuple(left), tuple(right)
	if lefts == nil || len(lefts) != len(rights) {
		return p.call(start, op, "=", left, right)
	}
	pairs := make([]Expr, len(lefts))
	for i := range pairs {
		pairs[i] = p.equality(start, op, lefts[i], rights[i])
	}
	return p.call(start, op, "and", pairs...)
}
