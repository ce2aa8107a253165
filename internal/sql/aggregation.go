package sql

import "strings"

// Aggregation is AGGREGATE [BY column] EVERY unit, ....
type Aggregation struct {
	By    Ident
	Units []Ident // singular, in lower case
}

// aggregation lowers CREATE AGGREGATION to a table that has a query.
func (p *parser) aggregation() *Create {
	c := &Create{Object: Table, Name: p.name("an aggregation name"), Aggregation: &Aggregation{}}
	p.partial = &Create{Object: c.Object, Name: c.Name, Broken: true}
	if p.accept("WITH") {
		c.With = p.options()
	}
	p.expect("AS")
	c.Query = p.ownQuery()
	if p.expect("AGGREGATE"); p.accept("BY") {
		c.Aggregation.By = p.columnName()
	}
	p.expect("EVERY")
	c.Aggregation.Units = list(p, func() Ident {
		for unit := range strings.FieldsSeq("second minute hour day month year") {
			if p.accept(unit) || p.accept(unit+"s") {
				return Ident{unit, p.previous.span}
			}
		}
		p.expected("SECONDS, MINUTES, HOURS, DAYS, MONTHS or YEARS")
		return Ident{}
	})
	return c
}
