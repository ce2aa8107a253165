package sql

// Edit makes an [Insert] an UPDATE, a DELETE or an UPSERT of its target. The query of the first two has only a FROM.
type Edit struct {
	Verb      string
	Alias     Ident // of the table
	Set       []Assignment
	Condition Expr
}

// Assignment is column = value.
type Assignment struct {
	Column Ident
	Value  Expr
}

func (p *parser) edit() *Insert {
	insert := &Insert{Span: p.token.span, Edit: &Edit{Verb: p.oneOf("UPDATE", "DELETE", "UPSERT").Name}}
	edit := insert.Edit
	if edit.Verb == "UPSERT" {
		p.target(insert)
		if insert.Query = p.ownQuery(); insert.Query.From == nil {
			p.fail(p.problems.Errorf(insert.Query.Span, "the query of an UPSERT is one SELECT that reads a stream"))
		}
		p.expect("ON")
		edit.Condition = p.expr()
		return insert
	}

	if edit.Verb == "DELETE" {
		p.expect("FROM")
	}
	insert.Target = p.name("a table name")
	if edit.Alias = insert.Target; p.accept("AS") || isName(p.token) && !isOneOf(p.token, "SET", "USING", "WHERE") {
		edit.Alias = p.name("an alias name")
	}
	opener := "USING"
	if edit.Verb == "UPDATE" {
		p.expect("SET")
		edit.Set, opener = list(p, func() Assignment { return p.assignment(edit.Alias) }), "FROM"
	}
	if !p.accept(opener) {
		p.expected(opener + " and the stream whose events cause the change")
	}
	from := p.name("a stream name")
	insert.Query = &Select{Span: from.Span, From: p.alias(&Named{from}), Reads: []Ident{from}}
	p.expect("WHERE")
	edit.Condition = p.expr()
	return insert
}

func (p *parser) assignment(table Ident) Assignment {
	p.accept(table.Name, ".")
	column := p.columnName()
	p.expect("=")
	return Assignment{column, p.expr()}
}
