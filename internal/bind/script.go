package bind

import (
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
			if b.app.Config != nil && !b.app.Config.App.VirtualClock {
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
	action := plan.Action{Target: s.Stream}
	for _, row := range b.rowsOf(insert) {
		values, spans := b.bindRow(row)
		if values == nil {
			continue
		}
		if values, _ = b.fit(s, insert, values, spans, row.Span); values != nil {
			action.Rows = append(action.Rows, plan.Row{Span: row.Span, Values: withComputed(s, values)})
		}
	}
	return action
}

// rowsOf returns the rows of VALUES, or the one row of a SELECT without FROM.
func (b *binder) rowsOf(insert *sql.Insert) []*sql.Row {
	q := insert.Query
	if q == nil {
		return insert.Values
	}
	row := &sql.Row{Span: q.Span.To(q.Items[len(q.Items)-1].Expr.Where())}
	for _, item := range q.Items {
		row.Values = append(row.Values, item.Expr)
	}
	return []*sql.Row{row}
}

func (b *binder) bindRow(row *sql.Row) (values []*expr.Expr, spans []diag.Span) {
	in := b.scopeOf(&relation{}, "a row without FROM")
	for _, value := range row.Values {
		values, spans = append(values, in.bind(value)), append(spans, value.Where())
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
		all[i] = e.Substitute(stored)
	}
	return all
}

// firstRow describes the columns of a stream that only the script writes to.
func (b *binder) firstRow(insert *sql.Insert) *relation {
	values, _ := b.bindRow(b.rowsOf(insert)[0])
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
