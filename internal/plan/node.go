package plan

import (
	"slices"
	"time"

	"github.com/eventflux-go/eventflux/internal/aggregate"
	"github.com/eventflux-go/eventflux/internal/expr"
	"github.com/eventflux-go/eventflux/vec"
)

// Node is a relational operator.
type Node interface {
	Schema() vec.Schema
	// Inputs returns the places of the node's inputs, so that a rule can replace them.
	Inputs() []*Node
}

// Walk calls visit on each node of a tree, inputs first.
func Walk(n Node, visit func(Node)) {
	for _, input := range n.Inputs() {
		Walk(*input, visit)
	}
	visit(n)
}

// Unary is embedded by nodes with one input.
type Unary struct{ Input Node }

// Inputs implements [Node].
func (u *Unary) Inputs() []*Node { return []*Node{&u.Input} }

// Scan reads some columns of a stream.
type Scan struct {
	Stream  *Stream
	Columns []int
	// Filters run before the decoder has filled the columns that they do not use.
	Filters []*expr.Expr
}

// Inputs implements [Node].
func (*Scan) Inputs() []*Node { return nil }

// Schema implements [Node].
func (s *Scan) Schema() vec.Schema { return pick(s.Stream.Schema, s.Columns) }

func pick[S ~[]E, E any](from S, indexes []int) S {
	picked := make(S, len(indexes))
	for i, index := range indexes {
		picked[i] = from[index]
	}
	return picked
}

// Filter keeps the rows for which a condition is true.
type Filter struct {
	Unary
	Condition *expr.Expr
}

// Schema implements [Node].
func (f *Filter) Schema() vec.Schema { return f.Input.Schema() }

// NewRows makes a changelog append-only: it keeps inserts and new versions, and drops the rest.
type NewRows struct{ Unary }

// Schema implements [Node].
func (n *NewRows) Schema() vec.Schema { return n.Input.Schema() }

// Project computes columns.
type Project struct {
	Unary
	Exprs  []*expr.Expr
	Fields vec.Schema
}

// Schema implements [Node].
func (p *Project) Schema() vec.Schema { return p.Fields }

// Add appends a column, and returns its index.
func (p *Project) Add(name string, e *expr.Expr) int {
	p.Exprs, p.Fields = append(p.Exprs, e), append(p.Fields, vec.Field{Name: name, Type: e.Type})
	return len(p.Exprs) - 1
}

// Columns returns a reference to each column of a schema.
func Columns(schema vec.Schema) []*expr.Expr {
	columns := make([]*expr.Expr, len(schema))
	for i := range schema {
		columns[i] = expr.ColumnOf(schema, i)
	}
	return columns
}

// WindowKind is a way to cut time into windows.
type WindowKind string

// The kinds. Their names are part of those of saved state.
const (
	Tumble   WindowKind = "tumble"
	Hop      WindowKind = "hop"
	Cumulate WindowKind = "cumulate"
	Session  WindowKind = "session"
	// Given is for rows that already carry their window, which ends Size after their Time.
	Given WindowKind = "given"
)

// Windowing says which windows a row is in, and what closes them. Lengths are in microseconds.
type Windowing struct {
	Kind WindowKind
	// Time is the column that places a row, or NoColumn for its arrival time.
	Time int
	// ByClock says that the clock closes windows, not the watermark.
	ByClock bool
	// Size is a session's gap, and the longest window of Cumulate.
	Size int64
	// Slide is the time between the ends of windows. Their starts are Offset from a multiple of it, or of
	// Size for Cumulate.
	Slide, Offset int64
	// Stamp is the type of a window's bounds.
	Stamp vec.Type
}

// The columns that describe a row's window, which follow all others.
const (
	WindowStart = iota
	WindowEnd
	WindowTime // its last instant, which can be the event time of further windows
	WindowColumns
)

// Fields returns the columns that describe a window.
func (w *Windowing) Fields() vec.Schema {
	return vec.Schema{{Name: "window_start", Type: w.Stamp}, {Name: "window_end", Type: w.Stamp}, {Name: "window_time", Type: w.Stamp}}
}

// Instant returns the time from a window's last instant to its end.
func (w *Windowing) Instant() int64 {
	if w.Stamp.Precision > 3 {
		return 1
	}
	return time.Millisecond.Microseconds()
}

// Assign repeats a row at once for each of its windows, and appends that window.
type Assign struct {
	Unary
	Windowing
}

// Schema implements [Node].
func (a *Assign) Schema() vec.Schema { return slices.Concat(a.Input.Schema(), a.Fields()) }

// Hold keeps rows until their window closes, then emits them in order of arrival with that window
// appended. A row is in one window: the kind is Session, kept apart by Keys, or Given.
type Hold struct {
	Unary
	Windowing
	Keys []int
}

// Schema implements [Node].
func (h *Hold) Schema() vec.Schema { return slices.Concat(h.Input.Schema(), h.Fields()) }

// Slide is a changelog of the rows that are younger than Length, in microseconds, with a column
// appended that numbers them. Before each arrival come the deletes of the rows that it finds too old.
type Slide struct {
	Unary
	Time   int // or NoColumn for arrival time
	Length int64
	// ArrivalsOnly leaves out the deletes, and so keeps no rows.
	ArrivalsOnly bool
}

// Schema implements [Node].
func (s *Slide) Schema() vec.Schema {
	return slices.Concat(s.Input.Schema(), vec.Schema{{Name: "arrival", Type: vec.BigInt.Type()}})
}

// Emit says when an aggregate without a window emits.
type Emit string

// The ways to emit. Their names are part of those of saved state.
const (
	Changes  Emit = "changes"   // a changelog, merged for each step
	EachRow  Emit = "each row"  // the group's new totals, for each row that is inserted
	FirstRow Emit = "first row" // the key of each new group
)

// Aggregate groups rows. Its columns are the keys, the calls' results, and the window if it has one.
type Aggregate struct {
	Unary
	Keys  []int
	Calls []aggregate.Call
	// Names describes each call.
	Names []string
	// Window, if not nil, also groups by window, and emits each group when that closes.
	Window *Windowing
	Emit   Emit
	// Retracts says that the input is a changelog.
	Retracts bool
	// TTL is the time on the clock after which an untouched group is forgotten; 0 means never.
	TTL time.Duration
}

// Schema implements [Node].
func (a *Aggregate) Schema() vec.Schema {
	schema := KeyFields(a.Input, a.Keys)
	for i, call := range a.Calls {
		schema = append(schema, vec.Field{Name: a.Names[i], Type: call.Result})
	}
	if a.Window != nil {
		schema = append(schema, a.Window.Fields()...)
	}
	return schema
}

// KeyFields returns some fields of a node, as the key of saved state.
func KeyFields(n Node, keys []int) vec.Schema { return Nullable(pick(n.Schema(), keys)) }

// Nullable returns fields that may all be NULL, so that saved rows keep their layout when a constraint is added.
func Nullable(fields vec.Schema) vec.Schema {
	fields = slices.Clone(fields)
	for i := range fields {
		fields[i].NotNull = false
	}
	return fields
}

// columnsUsed returns the places in which a node that is not a Scan, Filter or Project names a column of
// its input. Those that hold NoColumn are left out.
func columnsUsed(n Node) (places []*int) {
	keys := func(keys []int) {
		for i := range keys {
			places = append(places, &keys[i])
		}
	}
	switch n := n.(type) {
	case *Assign:
		places = append(places, &n.Time)
	case *Slide:
		places = append(places, &n.Time)
	case *Hold:
		keys(n.Keys)
		places = append(places, &n.Time)
	case *Aggregate:
		keys(n.Keys)
		for i := range n.Calls {
			places = append(places, &n.Calls[i].Arg, &n.Calls[i].Filter, &n.Calls[i].Order)
		}
		if n.Window != nil {
			places = append(places, &n.Window.Time)
		}
	}
	return slices.DeleteFunc(places, func(place *int) bool { return *place == NoColumn })
}

// usesEventTime reports whether a node's results depend on the watermark.
func usesEventTime(n Node) bool {
	switch n := n.(type) {
	case *Hold:
		return !n.ByClock
	case *Slide:
		return n.Time != NoColumn
	case *Aggregate:
		return n.Window != nil && !n.Window.ByClock
	}
	return false
}
