package bind

import (
	"iter"
	"slices"

	"github.com/eventflux-go/eventflux/internal/diag"
	"github.com/eventflux-go/eventflux/internal/expr"
	"github.com/eventflux-go/eventflux/internal/plan"
	"github.com/eventflux-go/eventflux/internal/sql"
)

func (b *binder) bindScript() {
	for _, statement := range b.script {
		b.bindTestStatement(statement)
		switch statement := statement.(type) {
		case *sql.Advance:
			by, _ := b.duration(statement.By, 1)
			if !b.app.Config.App.VirtualClock {
				b.problems.Errorf(statement.Span, "only the virtual clock can be advanced").Hintf("run with --clock virtual")
			}
			b.app.Script = append(b.app.Script, plan.Action{Advance: by})
		case *sql.Insert:
			if s := b.targets[statement]; !s.broken {
				b.app.Script = append(b.app.Script, b.send(s, statement))
			}
		}
	}
}

func (b *binder) send(s *stream, insert *sql.Insert) plan.Action {
	action := plan.Action{Target: s.Stream, Rows: make([]plan.Row, 0, insert.Values.Count)}
	for row := range b.rowsOf(insert) {
		values, spans := b.bindRow(row)
		if values == nil {
			continue
		}
		if values, _ = b.fit(s, insert, values, spans, row.Span); values != nil {
			action.Rows = append(action.Rows, b.pack(row, withComputed(s, values)))
		}
	}
	return action
}

// mostValueBytes bounds the rows of a script once functions such as repeat have made their values.
const mostValueBytes = 256 << 20

func (b *binder) pack(row *sql.Row, values []*expr.Expr) plan.Row {
	packed := b.packer.Pack(row.Span, values)
	if b.packer.Size > mostValueBytes {
		b.problems.Errorf(row.Span, "the rows of VALUES come to more than %d MiB, which is the limit", mostValueBytes>>20).
			Hintf("make large values in a query")
	}
	return packed
}

// bindable yields rows until more of them could only add to the mistakes.
func (b *binder) bindable(rows iter.Seq[*sql.Row]) iter.Seq[*sql.Row] {
	return func(yield func(*sql.Row) bool) {
		if rows != nil {
			rows(func(row *sql.Row) bool { return !b.problems.Flooded() && b.packer.Size <= mostValueBytes && yield(row) })
		}
	}
}

// rowsOf returns the rows of VALUES, or the one row of a SELECT without FROM.
func (b *binder) rowsOf(insert *sql.Insert) iter.Seq[*sql.Row] {
	q := insert.Query
	if q == nil {
		return b.bindable(insert.Values.All)
	}
	row := &sql.Row{Span: q.Span.To(q.Items[len(q.Items)-1].Expr.Where())}
	for _, item := range q.Items {
		row.Values = append(row.Values, item.Expr)
	}
	return b.bindable(slices.Values([]*sql.Row{row}))
}

func (b *binder) bindRow(row *sql.Row) (values []*expr.Expr, spans []diag.Span) {
	in := b.scopeOf(&relation{}, "a row without FROM")
	values, spans = make([]*expr.Expr, len(row.Values)), make([]diag.Span, len(row.Values))
	for i, value := range row.Values {
		values[i], spans[i] = in.bind(value), value.Where()
	}
	if slices.Contains(values, nil) {
		return nil, nil
	}
	return values, spans
}

func withComputed(s *stream, stored []*expr.Expr) []*expr.Expr {
	if s.compute == nil {
		return stored
	}
	all := make([]*expr.Expr, len(s.compute))
	for i, e := range s.compute {
		all[i] = foldAll(e.Substitute(stored))
	}
	return all
}

// foldAll folds an expression whose arguments are not folded yet.
func foldAll(e *expr.Expr) *expr.Expr {
	if len(e.Args) == 0 {
		return e
	}
	whole := *e
	whole.Args = make([]*expr.Expr, len(e.Args))
	for i, arg := range e.Args {
		whole.Args[i] = foldAll(arg)
	}
	return fold(&whole)
}

// firstRow describes the columns of a stream that only the script writes to.
func (b *binder) firstRow(insert *sql.Insert) *relation {
	var values []*expr.Expr
	for row := range b.rowsOf(insert) {
		values, _ = b.bindRow(row)
		break
	}
	if values == nil {
		return nil
	}
	r := &relation{}
	for i, e := range values {
		c := column{}
		c.Name, c.Type = unnamed(i), e.Type
		if i < len(insert.Columns) {
			c.Name = insert.Columns[i].Name
		} else if insert.Query != nil && insert.Query.Items[i].Alias.Name != "" {
			c.Name = insert.Query.Items[i].Alias.Name
		}
		r.columns = append(r.columns, c)
	}
	return r
}
