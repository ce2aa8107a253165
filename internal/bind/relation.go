package bind

import (
	"slices"
	"strings"

	"github.com/eventflux-go/eventflux/internal/diag"
	"github.com/eventflux-go/eventflux/internal/plan"
	"github.com/eventflux-go/eventflux/internal/sql"
	"github.com/eventflux-go/eventflux/vec"
)

// relation is a bound FROM clause or query: a plan, and what names mean in it.
type relation struct {
	node     plan.Node
	columns  []column // one for each of the node's
	updating bool
	// window is the window that the FROM clause itself applies, whose node the query may replace.
	window *ownWindow
}

type column struct {
	vec.Field
	relation string
	span     diag.Span // of the select item that it comes from
	// hidden keeps a column out of *, and lets any other of its name go first.
	hidden    bool
	eventTime bool
	// bounds is the window whose start, end or last instant the column is, as part says.
	bounds *plan.Windowing
	part   int
}

func sameName(a, b string) bool { return strings.EqualFold(a, b) }

func relationOf(name string, schema vec.Schema) *relation {
	r := &relation{}
	for _, f := range schema {
		r.columns = append(r.columns, column{Field: f, relation: name})
	}
	return r
}

func (r *relation) spans() (spans []diag.Span) {
	for _, c := range r.columns {
		spans = append(spans, c.span)
	}
	return spans
}

// eventTime returns the column that the watermark is about, or NoColumn.
func (r *relation) eventTime() int {
	return slices.IndexFunc(r.columns, func(c column) bool { return c.eventTime })
}

func (s *selection) relation(from sql.Relation) *relation {
	switch from := from.(type) {
	case *sql.Named:
		return s.scan(from.Name)
	case *sql.Subquery:
		return (&selection{binder: s.binder, ttl: s.ttl}).bind(from.Query)
	case *sql.Aliased:
		return s.alias(s.relation(from.Input), from)
	case *sql.TableFunction:
		return s.tableFunction(s.relation(from.Input), from)
	case *sql.Windowed:
		return s.windowClause(s.relation(from.Input), from)
	}
	return nil
}

func (b *binder) scan(name sql.Ident) *relation {
	s := b.lookup(name.Name)
	if s == nil {
		b.unknownStream(name, nil)
		return nil
	}
	if s.broken || b.refuseTable(s, name.Span) {
		return nil
	}
	r, scan := relationOf(s.Name, s.Schema), &plan.Scan{Stream: s.Stream}
	for i := range s.Schema {
		scan.Columns, r.columns[i].eventTime = append(scan.Columns, i), i == s.EventTime
	}
	r.node, r.updating = scan, s.Updating
	return r
}

func (b *binder) alias(r *relation, as *sql.Aliased) *relation {
	if r == nil {
		return nil
	}
	if len(as.Columns) > len(r.columns) {
		b.problems.Errorf(as.Columns[len(r.columns)].Span, "'%s' has only %s", as.Alias.Name, plural(len(r.columns), "column"))
		return nil
	}
	for i := range r.columns {
		if r.columns[i].relation = as.Alias.Name; i < len(as.Columns) {
			r.columns[i].Name = as.Columns[i].Name
		}
	}
	return r
}
