package sql

import (
	"slices"

	"github.com/eventflux-go/eventflux/vec"
)

// ownQuery parses the query of a statement.
func (p *parser) ownQuery() *Select {
	q := p.query()
	q.Rate = p.rate()
	q.Reads = p.reads
	return q
}

func (p *parser) query() *Select {
	p.nest()
	defer p.unnest()
	p.refuseKnownSyntax()
	var with []*NamedQuery
	if outer := p.inScope; p.accept("WITH") {
		defer func() { p.inScope = outer }()
		with = list(p, p.namedQuery)
	}
	q := p.setOperation(func() *Select { return p.setOperation(p.operand, "INTERSECT") }, "UNION", "EXCEPT")
	hasTail := p.at("ORDER", "BY") || isOneOf(p.token, "LIMIT", "OFFSET", "FETCH")
	if with != nil && q.With != nil || hasTail && (q.OrderBy != nil || q.Limit != nil || q.Offset != nil) {
		q = &Select{Span: q.Span, Items: []*Item{{Expr: &Star{At: At{q.Span}}}}, From: &Subquery{q}}
	}
	if with != nil {
		q.With = with
	}
	if hasTail {
		p.tail(q)
	}
	return q
}

func (p *parser) namedQuery() *NamedQuery {
	named := &NamedQuery{Name: p.name("a query name")}
	if p.at("(") {
		named.Columns = inParens(p, p.columnName)
	}
	p.expect("AS", "(")
	named.Query = p.query()
	p.expect(")")
	p.inScope = append(slices.Clip(p.inScope), named.Name)
	return named
}

// setOperation joins operands from left to right. A run of UNION ALL is one operation, however long.
func (p *parser) setOperation(operand func() *Select, operators ...string) *Select {
	defer func(depth int) { p.depth = depth }(p.depth)
	q := operand()
	for own := false; isOneOf(p.token, operators...); own = true {
		set := &SetOperation{Operator: p.oneOf(operators...), All: p.accept("ALL"), Operands: []*Select{q}}
		if !set.All {
			p.accept("DISTINCT")
		}
		if !own || set.Operator.Name != "UNION" || q.Set.Operator.Name != "UNION" || q.Set.All != set.All {
			p.nest()
			q = &Select{Span: q.Span, Set: set}
		}
		q.Set.Operands = append(q.Set.Operands, operand())
	}
	return q
}

func (p *parser) operand() *Select {
	if p.accept("(") {
		q := p.query()
		p.expect(")")
		return q
	}
	if p.at("VALUES", "(") {
		return p.values()
	}
	q := &Select{}
	if q.From = p.leadingPattern(); q.From != nil {
		q.Where = p.clause("WHERE")
	}
	q.Span = p.token.span
	p.expect("SELECT")
	if p.at("DISTINCT") {
		p.refuseKnownSyntax()
	}
	q.Distinct = !p.acceptAll() && p.accept("DISTINCT")
	q.Items = list(p, p.item)
	if q.From == nil && p.accept("FROM") {
		q.From = p.from()
	} else if p.token.kind == word && !p.startsClause() {
		p.expected("',' or FROM")
	}
	if q.Where == nil {
		q.Where = p.clause("WHERE")
	}
	if q.From != nil && p.acceptWindow() {
		q.From = p.joinsOnto(p.window(q.From, q.Where))
		q.Where = p.clause("WHERE")
	}
	if p.accept("GROUP", "BY") {
		p.groupBy(q)
	}
	q.Having = p.clause("HAVING")
	if p.accept("WINDOW") {
		q.Windows = list(p, p.namedWindow)
	}
	q.Qualify = p.clause("QUALIFY")
	return q
}

// acceptAll moves past the ALL that is the opposite of DISTINCT, and not past a column of that name.
func (p *parser) acceptAll() bool {
	if !p.at("ALL") {
		return false
	}
	next := p.peek(1)
	startsValue := next.kind != symbol && next.kind != endOfFile &&
		!isOneOf(next, "FROM", "AS", "AND", "OR", "IS", "NOT", "IN", "BETWEEN", "LIKE", "ILIKE", "ORDER")
	return (startsValue || next.is("*") && isOneOf(p.peek(2), "FROM", ",")) && p.accept("ALL")
}

func (p *parser) tail(q *Select) {
	q.OrderBy = p.orderBy()
	for {
		switch {
		case q.Limit == nil && p.accept("LIMIT", "ALL"):
		case q.Limit == nil && p.accept("LIMIT"):
			q.Limit = p.expr()
		case q.Offset == nil && p.accept("OFFSET"):
			q.Offset = p.expr()
			_ = p.accept("ROWS") || p.accept("ROW")
		case q.Limit == nil && p.accept("FETCH"):
			if q.Limit = (&Literal{At{p.oneOf("FIRST", "NEXT").Span}, vec.Decimal, "1"}); !isOneOf(p.token, "ROWS", "ROW") {
				q.Limit = p.expr()
			}
			p.oneOf("ROWS", "ROW")
			p.expect("ONLY")
		default:
			return
		}
	}
}

func (p *parser) orderBy() []*Order {
	if !p.accept("ORDER", "BY") {
		return nil
	}
	return list(p, func() *Order {
		order := &Order{Expr: p.expr()}
		order.Descending = !p.accept("ASC") && p.accept("DESC")
		if order.NullsFirst = order.Descending; p.accept("NULLS") {
			order.NullsFirst = p.oneOf("FIRST", "LAST").Name == "FIRST"
		}
		return order
	})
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
		return p.star(&Star{At: At{start}})
	}
	if isName(p.token) && p.peek(1).is(".") && p.peek(2).is("*") {
		relation := p.name("a stream name")
		p.expect(".", "*")
		return p.star(&Star{At: At{p.since(start)}, Relation: relation})
	}
	item := &Item{Expr: p.expr()}
	// Any word may be an alias, so only what follows it can tell that it is one.
	endsItem := func(t token) bool { return t.kind == endOfFile || isOneOf(t, ",", "FROM", ")", ";", "UNION", "INSERT") }
	if p.accept("AS") || isName(p.token) && endsItem(p.peek(1)) {
		item.Alias = p.columnName()
	}
	return item
}

func (p *parser) star(star *Star) *Item {
	if isOneOf(p.token, "EXCEPT", "EXCLUDE") && p.peek(1).is("(") {
		p.advance()
		star.Except = inParens(p, p.columnName)
	}
	return &Item{Expr: star}
}
