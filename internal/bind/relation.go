package bind

import (
	"cmp"
	"slices"
	"strings"

	"github.com/eventflux-go/eventflux/internal/diag"
	"github.com/eventflux-go/eventflux/internal/expr"
	"github.com/eventflux-go/eventflux/internal/plan"
	"github.com/eventflux-go/eventflux/internal/sql"
	"github.com/eventflux-go/eventflux/vec"
)

// relation is a bound FROM clause or query: a plan, and what names mean in it.
type relation struct {
	// selected has the select list of an UPSERT, if that has been worked out beside its events.
	selected []item
	node     plan.Node
	columns  []column // one for each of the node's
	updating bool
	// window is the window that the FROM clause itself applies, whose node the query may replace.
	window *ownWindow
	// joining is the join that will be the node.
	joining *joining
	// isTable says that the rows come straight from tables, so that a stream looks them up. The key is that
	// of a table which is read whole.
	isTable, isJoin bool
	key             []int
}

type column struct {
	vec.Field
	relation string
	span     diag.Span // of the select item that it comes from
	// hidden keeps a column out of *, and lets any other of its name go first.
	hidden bool
	// rank is below zero for a column that * lists first, and above it gives the order of a pattern's.
	rank      int
	eventTime bool
	// bounds is the window whose start, end or last instant the column is, as part says.
	bounds *plan.Windowing
	part   int
	// partition is the column's place in the key of PARTITION WITH, from 1.
	partition int
	// label is what a plan calls a column that has no name.
	label string
	// isStamp marks the time that a row had before it waited in a window.
	isStamp bool
}

func sameName(a, b string) bool { return strings.EqualFold(a, b) }

func relationOf(name string, schema vec.Schema) *relation {
	r := &relation{}
	for _, f := range schema {
		r.columns = append(r.columns, column{Field: f, relation: name})
	}
	return r
}

// hide returns the relation's columns as ones that no name finds.
func (r *relation) hide() (columns []column) {
	for _, c := range r.columns {
		columns = append(columns, column{Field: vec.Field{Type: c.Type}, hidden: true, label: cmp.Or(c.Name, c.label)})
	}
	return columns
}

// compute appends a hidden column, and returns its index.
func (r *relation) compute(e *expr.Expr) int {
	wider := plan.Widen(r.node)
	r.node, r.columns = wider, append(r.columns, column{Field: vec.Field{Type: e.Type}, hidden: true, label: e.String()})
	return wider.Add(e.String(), e)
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
	case nil:
		if s.mayScan(s.query.Span) {
			return s.oneRow()
		}
	case *sql.Named:
		return s.named(from.Name)
	case *sql.Subquery:
		return s.childAt(from.Query.Span).bind(from.Query)
	case *sql.Aliased:
		return s.alias(s.relation(from.Input), from)
	case *sql.TableFunction:
		r := s.buildJoins(s.relation(from.Input), nil)
		if r != nil && from.Where != nil {
			r = s.filter(r, s.scopeOf(r, "the WHERE of a session").condition(from.Where), from.Where)
		}
		return s.tableFunction(r, from)
	case *sql.Windowed:
		return s.windowClause(s.stamped(s.asEvents(s.buildJoins(s.relation(from.Input), nil), from)), from)
	case *sql.Recognize:
		return s.recognize(s.buildJoins(s.relation(from.Input), nil), from)
	case *sql.Pattern:
		return s.pattern(from)
	case *sql.Join:
		return s.join(from)
	case *sql.Versioned:
		if s.versioned == from {
			return s.relation(from.Input)
		}
		s.problems.Errorf(from.Time.Where(), "FOR SYSTEM_TIME AS OF belongs on the right side of a join")
	case *sql.Unnest:
		s.problems.Errorf(from.Span, "UNNEST must follow the relation that it expands").Hintf("write FROM s CROSS JOIN UNNEST(...)")
	case *sql.Files:
		s.problems.Errorf(from.Path.Span, "an app reads files through a stream").Hintf("declare one with CREATE STREAM, or use `eventflux sql`")
	}
	return nil
}

// mostScans bounds a query whose WITH clauses each read the one before several times.
const mostScans = 10_000

func (b *binder) mayScan(at diag.Span) bool {
	if b.scans++; b.scans == mostScans {
		b.problems.Errorf(at, "this query reads its inputs more than %d times", mostScans).
			Hintf("make what it shares a view, and a long VALUES a table")
	}
	return b.scans < mostScans
}

// named binds a query of a WITH clause afresh for each use, or else scans a stream.
func (s *selection) named(name sql.Ident) *relation {
	if !s.mayScan(name.Span) {
		return nil
	}
	for i, named := range slices.Backward(s.with) {
		if sameName(named.Name.Name, name.Name) {
			inner := s.childAt(name.Span)
			if named.Columns != nil { // ceilings go by name
				inner.ceilings = nil
			}
			inner.with = s.with[:i:i]
			return s.alias(inner.bind(named.Query), &sql.Aliased{Alias: named.Name, Columns: named.Columns})
		}
	}
	return s.partitioned(s.scan(name), name)
}

func (s *selection) scan(name sql.Ident) *relation {
	from := s.lookup(name.Name)
	if from == nil {
		s.unknownStream(name, nil)
		return nil
	} else if from.broken {
		s.problems.Again()
		return nil
	}
	r := relationOf(from.Name, from.Schema)
	r.node, r.updating, r.isTable = &plan.Scan{Stream: from.Stream, Columns: plan.Indexes(len(from.Schema))}, from.Updating, from.IsTable
	for i := range r.columns {
		c := &r.columns[i]
		if c.eventTime = i == from.EventTime; from.passedOn != nil {
			c.eventTime, c.bounds, c.part = from.passedOn[i].eventTime, from.passedOn[i].bounds, from.passedOn[i].part
		}
	}
	if from.Keyed != nil {
		r.key = from.Keyed.Keys
	}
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
