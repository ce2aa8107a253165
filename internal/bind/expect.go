package bind

import (
	"slices"

	"github.com/eventflux-go/eventflux/internal/config"
	"github.com/eventflux-go/eventflux/internal/diag"
	"github.com/eventflux-go/eventflux/internal/expr"
	"github.com/eventflux-go/eventflux/internal/plan"
	"github.com/eventflux-go/eventflux/internal/sql"
	"github.com/eventflux-go/eventflux/vec"
)

// bindTestStatement binds a statement of the script as far as it concerns a test.
func (b *binder) bindTestStatement(statement sql.Statement) {
	var at diag.Span
	switch statement := statement.(type) {
	case *sql.Expect:
		if b.inTest(statement.Span) {
			b.expect(statement)
		}
		return
	case *sql.EndInput:
		if at = statement.Span; b.inTest(at) && b.inputEnd == nil {
			b.inputEnd = statement
			b.replay(statement.Replays)
			return
		}
	case *sql.Advance:
		at = statement.Span
	case *sql.Insert:
		at = statement.Span
	}
	if b.inputEnd != nil {
		b.problems.Errorf(at, "the input has ended, at %v, so only EXPECT can follow", b.inputEnd.Span).
			Hintf("several sources are replayed together: REPLAY a FROM 'a.jsonl', b FROM 'b.jsonl'")
	}
}

func (b *binder) inTest(at diag.Span) bool {
	if !b.options.Test {
		b.problems.Errorf(at, "this statement belongs in a test").Hintf("put it in a *_test.sql file, and run `eventflux test`")
	}
	return b.options.Test
}

// soundStream returns the stream of a name, or nil if a mistake has been reported.
func (b *binder) soundStream(name sql.Ident) *stream {
	s := b.lookup(name.Name)
	if s == nil {
		b.unknownStream(name, nil)
	} else if s.broken {
		return nil
	}
	return s
}

func (b *binder) replay(replays []sql.Replay) {
	b.app.Test.Replays = map[*plan.Stream]string{}
	for _, r := range replays {
		switch s := b.soundStream(r.Stream); {
		case s == nil:
		case s.Source == nil:
			b.problems.Errorf(r.Stream.Span, "'%s' is not a source, so it has no format to read a file in", s.Name)
		case b.app.Test.Replays[s.Stream] != "":
			b.problems.Errorf(r.Stream.Span, "'%s' is replayed twice", s.Name).Hintf("a path with * matches several files")
		default:
			b.app.Test.Replays[s.Stream] = r.Path.Name
		}
	}
}

func (b *binder) expect(written *sql.Expect) {
	s := b.soundStream(written.Stream)
	if s == nil {
		return
	}
	e := &plan.Expectation{Span: written.Span, Stream: s.Stream, After: len(b.app.Script), File: written.File.Name, Answer: written.Answer}
	if b.inputEnd != nil {
		e.After = plan.AfterInput
	}
	for row := range b.bindable(written.Values.All) {
		values, spans := b.bindRow(row)
		if values != nil && len(values) != len(s.Schema) {
			b.problems.Errorf(row.Span, "this gives %s, and '%s' has %d", plural(len(values), "column"), s.Name, len(s.Schema)).
				Hintf("they go by position: %s", expr.Join(plan.Columns(s.Schema)))
			continue
		}
		for i := range values {
			values[i] = b.expected(values[i], s.Schema[i], spans[i])
		}
		if !slices.Contains(values, nil) {
			e.Rows = append(e.Rows, b.pack(row, values))
		}
	}
	s.Watched, b.app.Test.Expectations = true, append(b.app.Test.Expectations, e)
}

// expected converts a value for comparison with a column. Text may spell a value of any type.
func (b *binder) expected(given *expr.Expr, column vec.Field, at diag.Span) (e *expr.Expr) {
	if column.NotNull = false; given.Type.Kind == vec.String {
		e = b.coerce(given, column.Type, at)
	} else {
		e = b.assign(given, column, at)
	}
	isExact := column.Type.Kind.IsInteger() || column.Type.Kind == vec.Decimal
	switch {
	case e == nil:
	case e.Op != expr.Const:
		b.problems.Errorf(at, "expected a constant that fits column '%s', which is %v", column.Name, column.Type)
	case isExact && given.Type != column.Type && given.Type.Kind.IsNumber() && !given.Equal(b.coerce(e, given.Type, at)):
		b.problems.Errorf(at, "column '%s' is %v, so it cannot hold this value", column.Name, column.Type)
	}
	return e
}

// disconnect leaves a test's streams in memory, but for the sources that it replays.
func (b *binder) disconnect() {
	for _, s := range slices.DeleteFunc(slices.Clone(b.app.Streams), func(s *plan.Stream) bool { return b.app.Test.Replays[s] != "" }) {
		if s.Source != nil {
			s.Source, s.Scripted = nil, true
		}
		if s.Config != nil {
			s.Config.Role = config.Internal
		}
	}
	for _, s := range b.app.Streams {
		s.Printed = false
	}
}
