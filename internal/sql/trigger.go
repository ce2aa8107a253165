package sql

import "github.com/eventflux-go/eventflux/vec"

// Trigger is AT EVERY duration or AT CRON 'schedule', or with neither, AT START.
type Trigger struct {
	Every Expr
	Cron  Ident
}

// trigger lowers CREATE TRIGGER to the stream that it is.
func (p *parser) trigger() *Create {
	c := &Create{Object: Stream, Name: p.name("a trigger name"), Trigger: &Trigger{}}
	p.partial = &Create{Object: c.Object, Name: c.Name, Broken: true}
	c.Columns = []*Column{{Name: Ident{"triggered_time", c.Name.Span}, Type: vec.BigInt.Type()}}
	p.expect("AT")
	switch p.oneOf("START", "EVERY", "CRON").Name {
	case "EVERY":
		c.Trigger.Every = p.duration()
	case "CRON":
		c.Trigger.Cron = p.quoted("a schedule")
	}
	return c
}
