package sql

import "github.com/eventflux-go/eventflux/internal/diag"

// Rate is OUTPUT mode EVERY n EVENTS, or EVERY duration.
type Rate struct {
	Span   diag.Span
	Mode   string // ALL, FIRST, LAST or SNAPSHOT
	Every  Expr
	Events bool
}

func (p *parser) rate() *Rate {
	if !p.accept("OUTPUT") {
		return nil
	}
	r := &Rate{Span: p.previous.span, Mode: "ALL"}
	if mode := p.oneOf("ALL", "FIRST", "LAST", "SNAPSHOT", "EVERY").Name; mode != "EVERY" {
		r.Mode = mode
		p.expect("EVERY")
	}
	if r.Events = isOneOf(p.peek(1), "EVENTS", "EVENT"); r.Events {
		r.Every = p.expr()
		p.advance()
	} else {
		r.Every = p.duration()
	}
	return r
}
