package sql

import "github.com/eventflux-go/eventflux/internal/diag"

// Expect is EXPECT stream VALUES ..., EXPECT stream EMPTY or EXPECT stream FILE 'path'.
type Expect struct {
	Span   diag.Span
	Stream Ident
	// Answer is all that follows the name.
	Answer diag.Span
	Values Rows
	File   Ident
}

// EndInput is END INPUT, or REPLAY stream FROM 'path', ..., which first reads those files.
type EndInput struct {
	Span    diag.Span
	Replays []Replay
}

// Replay names the files that stand in for a source.
type Replay struct{ Stream, Path Ident }

func (*Expect) statement()   {}
func (*EndInput) statement() {}

// testStatement returns nil if what follows is not one of the statements that only a test has.
func (p *parser) testStatement() Statement {
	start := p.token.span
	switch {
	case p.accept("END", "INPUT"):
		return &EndInput{Span: p.since(start)}
	case p.accept("REPLAY"):
		return &EndInput{Span: start, Replays: list(p, func() Replay {
			stream := p.name("a source name")
			p.expect("FROM")
			return Replay{stream, p.quoted("a path")}
		})}
	case !p.accept("EXPECT"):
		return nil
	}
	e := &Expect{Span: start, Stream: p.name("a stream name")}
	form := p.oneOf("VALUES", "EMPTY", "FILE")
	switch form.Name {
	case "VALUES":
		e.Values = p.rows()
	case "FILE":
		e.File = p.quoted("a path")
	}
	e.Answer = p.since(form.Span)
	return e
}

func (p *parser) quoted(what string) Ident {
	if p.token.kind != text || p.token.value == "" {
		p.expected(what + " in single quotes")
	}
	t := p.advance()
	return Ident{t.value, t.span}
}
