package bind

import (
	"maps"
	"slices"

	"github.com/eventflux-go/eventflux/connector"
	"github.com/eventflux-go/eventflux/internal/expr"
	"github.com/eventflux-go/eventflux/internal/plan"
	"github.com/eventflux-go/eventflux/internal/sql"
	"github.com/eventflux-go/eventflux/vec"
)

func isEdit(q *query) bool { return q.insert.Edit != nil }

// bindEdits binds the UPDATEs, DELETEs and UPSERTs of a table, once its other feeders have been.
func (b *binder) bindEdits(s *stream) {
	first := slices.IndexFunc(s.feeders, isEdit)
	if first < 0 || !b.canEdit(s, s.feeders[first].insert) {
		return
	}
	table := &plan.Edited{Unary: plan.Unary{Input: &plan.Scan{Stream: s.Stream, Columns: plan.Indexes(len(s.Schema))}}}
	if table.Keyed = s.Keyed != nil; table.Keyed {
		table.IndexOn(s.Keyed.Keys)
	}
	table.Edits = make([]*plan.Edit, len(s.feeders))
	for i, q := range s.feeders {
		if q.insert.Edit != nil {
			table.Edits[i] = b.edit(q, table)
		} else if q.Root != nil && q.Root.Updating() {
			b.problems.Errorf(q.Span, "this query revises its rows in '%s', which %s also changes; that is not supported",
				s.Name, s.feeders[first].insert.Edit.Verb).Hintf("send it to a stream, and insert into the table from there")
		}
	}
	table.SortIndexes()
	s.Edited, s.Keyed, s.Updating = table, nil, true
}

func (b *binder) canEdit(s *stream, insert *sql.Insert) bool {
	var unfit string
	switch c := s.Config; {
	case s.create == nil || !s.broken && !s.IsTable:
		b.problems.Errorf(insert.Target.Span, "%s changes a table, and '%s' is not one", insert.Edit.Verb, s.Name).
			Hintf("declare it with CREATE TABLE").Suggest(s.Name, b.streamNames(s))
		return false
	case s.broken:
		return false
	case s.Watermark != nil:
		unfit = "a watermark"
	case s.compute != nil:
		unfit = "computed columns"
	case c != nil && c.Envelope != connector.Plain:
		unfit = "a source of changes"
	default:
		return true
	}
	b.problems.Errorf(insert.Target.Span, "%s is not supported on a table with %s", insert.Edit.Verb, unfit)
	return false
}

// edit binds one statement. Its query yields what the table needs of each event.
func (b *binder) edit(q *query, table *plan.Edited) *plan.Edit {
	s, written, known := q.target, q.insert.Edit, len(b.problems.Problems)
	b.current, b.scans = q, 0
	bindEvents := b.events
	if written.Verb == "UPSERT" && (&selection{binder: b, query: q.insert.Query}).aggregates() {
		bindEvents = b.totalledEvents
	}
	events := bindEvents(q.insert.Query, written.Verb)
	if events == nil {
		return nil
	}
	pair := relationOf(s.Name, s.Schema)
	if written.Alias.Name != "" {
		pair = relationOf(written.Alias.Name, s.Schema)
	}
	pair.columns = append(pair.columns, events.columns...)
	in, width := b.scopeOf(pair, written.Verb), len(s.Schema)
	edit := &plan.Edit{Condition: in.condition(written.Condition), Inserts: written.Verb == "UPSERT"}
	if edit.Inserts {
		edit.Values = b.upserted(q, events)
	} else if written.Set != nil {
		edit.Values = in.updated(s, written.Set)
	}
	if len(b.problems.Problems) > known {
		return nil
	}

	needed := &plan.Project{Unary: plan.Unary{Input: events.node}}
	place := func(e *expr.Expr) int {
		e = shifted(e, -width)
		if i := slices.IndexFunc(needed.Exprs, e.Equal); i >= 0 {
			return i
		}
		return needed.Add(e.String(), e)
	}
	equated := equatedColumns(edit.Condition, width)
	columns := slices.Sorted(maps.Keys(equated))
	if table.Keyed && !slices.ContainsFunc(table.Indexes[0], func(column int) bool { return equated[column] == nil }) {
		columns = table.Indexes[0]
	}
	for _, column := range columns {
		edit.Keys = append(edit.Keys, place(equated[column]))
	}
	read := func(part *expr.Expr) *expr.Expr {
		if part.Op != expr.Column || part.Index < width {
			return nil
		}
		return &expr.Expr{Op: expr.Column, Type: part.Type, Name: part.Name, Index: width + place(part)}
	}
	edit.Condition = edit.Condition.Rewrite(read)
	for i, value := range edit.Values {
		edit.Values[i] = value.Rewrite(read)
	}
	q.Root, edit.Event, edit.Index = needed, needed.Schema(), table.IndexOn(columns)
	return edit
}

// events binds the FROM and WHERE of a query that has to read one append-only stream and no more.
func (b *binder) events(q *sql.Select, statement string) *relation {
	if !readsOneStream(q) || q.GroupBy != nil {
		b.problems.Errorf(q.Span, "%s reads one stream, with no window, join or order", statement).
			Hintf("send the result of a query to a stream, and read that here")
		return nil
	}
	in := &selection{binder: b, query: q}
	r := in.relation(q.From)
	if r != nil && r.updating {
		b.problems.Errorf(q.Span, "%s needs an append-only stream, and the rows of this one change", statement)
		return nil
	}
	if r == nil || q.Where == nil {
		return r
	}
	return in.filter(r, b.scopeOf(r, statement).condition(q.Where), q.Where)
}

// totalledEvents is events for a query with running aggregates. Its first columns are then the select list's, without
// names, and the stream's are those of each group's latest row, which is the event itself.
func (b *binder) totalledEvents(q *sql.Select, statement string) *relation {
	wider, bare := *q, *q
	bare.GroupBy, bare.Having, bare.Where = nil, nil, nil
	events := b.events(&bare, statement)
	if events == nil {
		return nil
	}
	own := slices.DeleteFunc(events.columns, func(c column) bool { return c.hidden })
	wider.Items, b.scans = append(slices.Clip(q.Items), &sql.Item{Expr: &sql.Star{At: sql.At{Span: q.Span}}}), 0
	r := (&selection{binder: b, appendsVersions: true}).bind(&wider)
	if r == nil {
		return nil
	}
	selected := len(r.columns) - len(own)
	for i, c := range r.columns[:selected] {
		r.columns[i] = column{Field: vec.Field{Type: c.Type}, hidden: true, label: c.Name, span: c.span}
	}
	r.columns, r.selected = append(r.columns[:selected], own...), r.items(selected)
	return r
}

// readsOneStream reports whether a query has few clauses, and one name in FROM.
func readsOneStream(q *sql.Select) bool {
	from := q.From
	if aliased, ok := from.(*sql.Aliased); ok {
		from = aliased.Input
	}
	_, named := from.(*sql.Named)
	return named && hasFewClauses(q)
}

// hasFewClauses reports whether a query has no more than a select list, FROM, WHERE and GROUP BY.
func hasFewClauses(q *sql.Select) bool {
	return q.From != nil && q.With == nil && !q.Distinct && q.Sets == nil && q.Having == nil && q.Windows == nil && q.Qualify == nil &&
		q.OrderBy == nil && q.Limit == nil && q.Offset == nil && q.Rate == nil
}

func (b *binder) upserted(q *query, events *relation) []*expr.Expr {
	var values []*expr.Expr
	selected := &relation{}
	items := events.selected
	if items == nil {
		items = b.scopeOf(events, "UPSERT").items(q.insert.Query.Items)
	}
	for _, it := range items {
		if it.expr == nil {
			return nil
		}
		values, selected.columns = append(values, shifted(it.expr, len(q.target.Schema))), append(selected.columns, column{span: it.span})
	}
	values, _ = b.fit(q.target, q.insert, values, selected.spans(), q.insert.Query.Span)
	return values
}

// refuseColumn reports one that a statement writes twice, or that is not among those which it can write.
func (b *binder) refuseColumn(s *stream, writable vec.Schema, name sql.Ident) {
	if writable.Index(name.Name) >= 0 {
		b.problems.Errorf(name.Span, "column '%s' is written twice", name.Name)
		return
	}
	b.problems.Errorf(name.Span, "'%s' has no column '%s' to write to", s.Name, name.Name).Suggest(name.Name, writable.Names())
}

func (in *scope) updated(s *stream, set []sql.Assignment) []*expr.Expr {
	values, assigned := plan.Columns(s.Schema), map[int]bool{}
	for _, a := range set {
		i := s.Schema.Index(a.Column.Name)
		if i < 0 || assigned[i] {
			in.refuseColumn(s, s.Schema, a.Column)
			continue
		}
		values[i], assigned[i] = in.assign(in.bind(a.Value), s.Schema[i], a.Value.Where()), true
	}
	return values
}

// equatedColumns finds the columns of the table, the first so many, that a condition equates with a value of the event.
func equatedColumns(condition *expr.Expr, width int) map[int]*expr.Expr {
	ofTable := func(e *expr.Expr) bool { return e.Op == expr.Column && e.Index < width }
	equated := map[int]*expr.Expr{}
	for _, e := range condition.Conjuncts() {
		for side := 0; e.Op == expr.Call && e.Name == "=" && side < 2; side++ {
			column, value := withoutIdentity(e.Args[side]), e.Args[1-side]
			if ofTable(column) && !value.Any(ofTable) && value.Repeatable() && sameStorage(column.Type, value.Type) {
				equated[column.Index] = value
			}
		}
	}
	return equated
}
