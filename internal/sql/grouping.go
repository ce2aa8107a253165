package sql

import "slices"

// mostSets bounds the copies that a GROUP BY makes of each row.
const mostSets = 4096

// groupBy spells out ROLLUP, CUBE and GROUPING SETS, and takes the product of those that stand side by side.
func (p *parser) groupBy(q *Select) {
	q.GroupBy = []Expr{} // even () groups
	sets := [][]int{nil}
	for _, element := range list(p, func() [][]int { return p.groupingElement(q) }) {
		p.limitSets(len(sets) * len(element))
		var product [][]int
		for _, set := range sets {
			for _, more := range element {
				product = append(product, slices.Concat(set, more))
			}
		}
		sets = product
	}
	if len(sets) > 1 {
		q.Sets = sets
	}
	p.lowerGroupWindow(q)
}

func (p *parser) limitSets(n int) {
	if n > mostSets {
		p.fail(p.problems.Errorf(p.previous.span, "this makes more than %d grouping sets, which is the limit", mostSets))
	}
}

func (p *parser) groupingElement(q *Select) (sets [][]int) {
	p.nest()
	defer p.unnest()
	keys := func() []int { return p.groupingKeys(q) }
	switch {
	case p.accept("GROUPING", "SETS"):
		return slices.Concat(inParens(p, func() [][]int { return p.groupingElement(q) })...)
	case p.at("ROLLUP", "("):
		p.advance()
		parts := inParens(p, keys)
		for n := len(parts); n >= 0; n-- {
			sets = append(sets, slices.Concat(parts[:n]...))
		}
		return sets
	case p.at("CUBE", "("):
		p.advance()
		sets = [][]int{nil}
		for _, part := range slices.Backward(inParens(p, keys)) {
			p.limitSets(2 * len(sets))
			var with [][]int
			for _, set := range sets {
				with = append(with, slices.Concat(part, set))
			}
			sets = append(with, sets...)
		}
		return sets
	}
	return [][]int{keys()}
}

// groupingKeys parses a key, or any number in parentheses, and returns their places in the query's list.
func (p *parser) groupingKeys(q *Select) (places []int) {
	key := func() int {
		q.GroupBy = append(q.GroupBy, p.expr())
		return len(q.GroupBy) - 1
	}
	switch {
	case p.accept("(", ")"):
		return nil
	case p.at("(") && p.listFollows():
		return inParens(p, key)
	}
	return []int{key()}
}

// listFollows tells "(a, b)" from "(a + b) * c".
func (p *parser) listFollows() bool {
	ahead := p.lexer
	for depth, t := 1, ahead.next(); depth > 0 && t.kind != endOfFile; t = ahead.next() {
		switch {
		case isOneOf(t, "(", "["):
			depth++
		case isOneOf(t, ")", "]"):
			depth--
		case t.is(",") && depth == 1:
			return true
		}
	}
	return false
}
