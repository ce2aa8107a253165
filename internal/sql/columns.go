package sql

import "github.com/eventflux-go/eventflux/internal/diag"

// ParseColumns parses a text that is only names with types, separated by commas.
func ParseColumns(file *diag.File, maxDepth int, problems *diag.List) []*Column {
	p := &parser{lexer: lexer{file: file}, problems: problems, maxDepth: maxDepth}
	p.token = p.lexer.next()
	defer func() {
		if r := recover(); r != nil && r != (abandon{}) {
			panic(r)
		}
	}()
	columns := list(p, func() *Column { return &Column{Name: p.columnName(), Type: p.dataType()} })
	if p.token.kind != endOfFile {
		p.expected("','")
	}
	return columns
}
