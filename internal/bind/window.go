package bind

import (
	"slices"
	"strings"
	"time"

	"github.com/eventflux-go/eventflux/internal/diag"
	"github.com/eventflux-go/eventflux/internal/expr"
	"github.com/eventflux-go/eventflux/internal/plan"
	"github.com/eventflux-go/eventflux/internal/sql"
	"github.com/eventflux-go/eventflux/vec"
)

// ownWindow is a window that a FROM clause applies. Both spellings lower to it. Its node is built only
// once the rest of the query is known, since an aggregate can usually do the windowing itself.
type ownWindow struct {
	*plan.Windowing // nil for a sliding window
	length          int64
	keys            []int // what sessions are kept apart by
	first           int   // the first of the columns that it appends
	// clause says that it was written WINDOW ..., so that it groups whatever GROUP BY says.
	clause bool
}

// mostWindowsOfRow bounds the output that one row of a hopping or cumulating window can cause.
const mostWindowsOfRow = 100_000

// parameters names the lengths that each table function takes, in order. An OFFSET may follow them.
var parameters = map[plan.WindowKind][]string{
	plan.Tumble: {"SIZE"}, plan.Hop: {"SLIDE", "SIZE"}, plan.Cumulate: {"STEP", "SIZE"}, plan.Session: {"GAP"},
}

func (s *selection) tableFunction(r *relation, f *sql.TableFunction) *relation {
	kind := plan.WindowKind(strings.ToLower(f.Name.Name))
	lengths := s.lengths(f, kind)
	if r == nil || !s.canWindow(r, f.Name.Span) {
		return nil
	}
	in := s.scopeOf(r, "a window")
	stamp := in.bind(f.Time)
	if stamp == nil || lengths == nil {
		return nil
	}
	if !r.columns[stamp.Index].eventTime {
		s.problems.Errorf(f.Time.Span, "'%s' is not the event time of this input", stamp.Name).
			Hintf("add WATERMARK FOR %s AS %[1]s - INTERVAL '5' SECOND to the stream's columns, or use WINDOW TUMBLING(...) for arrival time", stamp.Name)
		return nil
	}
	if kind != plan.Session && f.PartitionBy != nil {
		s.problems.Errorf(f.PartitionBy[0].Where(), "only SESSION takes PARTITION BY")
	}
	w := &plan.Windowing{Kind: kind, Time: stamp.Index, Slide: lengths[0], Size: lengths[len(lengths)-2], Offset: lengths[len(lengths)-1]}
	if kind == plan.Cumulate && w.Size%w.Slide != 0 {
		s.problems.Errorf(f.Name.Span, "the size of a CUMULATE window must be a whole number of its steps")
	}
	return s.appendWindow(r, &ownWindow{Windowing: w}, f.PartitionBy, f.Name.Span)
}

// lengths returns a table function's lengths in the order of its parameters, and then its offset.
func (s *selection) lengths(f *sql.TableFunction, kind plan.WindowKind) []int64 {
	required := parameters[kind]
	names := required
	if kind != plan.Session {
		names = append(slices.Clip(names), "OFFSET")
	}
	lengths, ok := make([]int64, len(required)+1), true
	for i, arg := range f.Args {
		if arg.Alias.Name != "" {
			i = slices.Index(names, strings.ToUpper(arg.Alias.Name))
		}
		if i < 0 || i >= len(names) {
			s.problems.Errorf(arg.Expr.Where(), "%s takes only these lengths: %s", f.Name.Name, strings.Join(names, ", "))
			return nil
		}
		least, valid := int64(1), false
		if i == len(required) {
			least = -longestDuration
		}
		lengths[i], valid = s.duration(arg.Expr, least)
		ok = ok && valid
	}
	if !ok {
		return nil
	}
	if slices.Contains(lengths[:len(required)], 0) {
		s.problems.Errorf(f.Name.Span, "%s needs these lengths after its time column: %s", f.Name.Name, strings.Join(required, ", "))
		return nil
	}
	return lengths
}

// clauseKinds has the usage of each kind of WINDOW clause, and how many arguments that takes.
var clauseKinds = map[string]struct {
	usage string
	most  int
}{
	"tumbling": {"TUMBLING(size)", 1},
	"sliding":  {"SLIDING(size [, step])", 2},
	"time":     {"TIME(size)", 1},
	"session":  {"SESSION(gap [, column])", 2},
}

func (s *selection) windowClause(r *relation, clause *sql.Windowed) *relation {
	name := strings.ToLower(clause.Kind.Name)
	kind, known := clauseKinds[name]
	if !known {
		s.problems.Errorf(clause.Kind.Span, "the window kind '%s' is not supported", clause.Kind.Name).
			Hintf("the kinds are tumbling, sliding, time and session").Suggest(name, []string{"tumbling", "sliding", "session"})
		return nil
	}
	if len(clause.Args) == 0 || len(clause.Args) > kind.most {
		s.problems.Errorf(clause.Kind.Span, "expected WINDOW %s", kind.usage)
		return nil
	}
	size, ok := s.duration(clause.Args[0], 1)
	if r == nil || !ok || !s.canWindow(r, clause.Kind.Span) {
		return nil
	}
	if clause.Where != nil {
		condition := s.scopeOf(r, "WHERE").condition(clause.Where)
		if condition == nil {
			return nil
		}
		r.node = &plan.Filter{Unary: plan.Unary{Input: r.node}, Condition: condition}
	}

	w := &plan.Windowing{Kind: plan.Tumble, Time: r.eventTime(), ByClock: r.eventTime() == plan.NoColumn, Size: size, Slide: size}
	var keys []sql.Expr
	switch rest := clause.Args[1:]; {
	case name == "session":
		if w.Kind, keys = plan.Session, rest; len(rest) == 0 {
			keys = s.groupKeys(r)
		}
	case len(rest) > 0:
		w.Kind = plan.Hop
		if w.Slide, ok = s.duration(rest[0], 1); !ok {
			return nil
		}
		w.Offset = -size // so that windows end, rather than start, on multiples of the step
	case name != "tumbling":
		r.window = &ownWindow{length: size, first: len(r.columns), clause: true}
		r.columns = append(r.columns, column{Field: vec.Field{Type: vec.BigInt.Type()}, hidden: true})
		return r
	}
	return s.appendWindow(r, &ownWindow{Windowing: w, clause: true}, keys, clause.Kind.Span)
}

func (s *selection) canWindow(r *relation, at diag.Span) bool {
	switch {
	case r.updating:
		s.problems.Errorf(at, "a window needs an append-only input, and this one revises its rows")
	case r.window != nil:
		s.problems.Errorf(at, "this input already has a window").Hintf("put the first window in a subquery")
	default:
		return true
	}
	return false
}

// appendWindow gives a relation the columns of a window.
func (s *selection) appendWindow(r *relation, own *ownWindow, keys []sql.Expr, at diag.Span) *relation {
	w := own.Windowing
	if w.Size/w.Slide > mostWindowsOfRow {
		s.problems.Errorf(at, "each row would be in %d windows, and the limit is %d", w.Size/w.Slide, mostWindowsOfRow)
	}
	if !s.sessionKeys(r, own, keys) {
		return nil
	}
	w.Stamp = vec.Type{Kind: vec.Timestamp, Precision: 3}
	if w.Time != plan.NoColumn {
		w.Stamp.Kind, w.Stamp.Precision = r.columns[w.Time].Type.Kind, max(3, r.columns[w.Time].Type.Precision)
	}
	if millisecond := time.Millisecond.Microseconds(); w.Size%millisecond != 0 || w.Slide%millisecond != 0 || w.Offset%millisecond != 0 {
		w.Stamp.Precision = vec.MaxTimestampDigits
	}

	owner := ""
	for i := range r.columns {
		c := &r.columns[i]
		// Rows that wait for their window fall behind the watermark.
		c.eventTime, owner = c.eventTime && w.Kind != plan.Session && !own.clause, c.relation
		c.hidden = c.hidden || !own.clause && w.Fields().Index(c.Name) >= 0
	}
	own.first, r.window = len(r.columns), own
	for part, field := range w.Fields() {
		r.columns = append(r.columns, column{
			Field: field, relation: owner, hidden: own.clause, bounds: w, part: part, eventTime: part != plan.WindowStart && !w.ByClock,
		})
	}
	return r
}

// sessionKeys finds the columns that keep sessions apart, and adds any that have to be computed.
func (s *selection) sessionKeys(r *relation, own *ownWindow, keys []sql.Expr) bool {
	in := s.scopeOf(r, "a session's key")
	for _, key := range keys {
		e := in.bind(key)
		if e == nil {
			return false
		}
		if e.Op != expr.Column {
			key := computedKey{e, in.column(r.compute(e))}
			s.computedKeys, e = append(s.computedKeys, key), key.column
		}
		if !slices.Contains(own.keys, e.Index) {
			own.keys = append(own.keys, e.Index)
		}
	}
	return true
}

// computedKey is a session's key that is not a plain column, and the column that was added for it.
type computedKey struct{ written, column *expr.Expr }

// rows builds the window's own node, which yields each row with its window. With waits, a row comes out
// only when that closes.
func (w *ownWindow) rows(r *relation, waits bool) plan.Node {
	input := plan.Unary{Input: r.node}
	switch {
	case w.Windowing == nil:
		return &plan.Slide{Unary: input, Time: r.eventTime(), Length: w.length, ArrivalsOnly: waits}
	case w.Kind == plan.Session:
		return &plan.Hold{Unary: input, Windowing: *w.Windowing, Keys: w.keys}
	}
	assign := &plan.Assign{Unary: input, Windowing: *w.Windowing}
	if !waits {
		return assign
	}
	return &plan.Hold{Unary: plan.Unary{Input: assign}, Windowing: *given(w.Windowing, w.first+plan.WindowEnd, plan.WindowEnd)}
}

// given describes the windows of rows that hold some part of one in a column.
func given(w *plan.Windowing, column, part int) *plan.Windowing {
	toEnd := [...]int64{plan.WindowStart: w.Size, plan.WindowEnd: 0, plan.WindowTime: w.Instant()}
	return &plan.Windowing{Kind: plan.Given, Time: column, Size: toEnd[part], ByClock: w.ByClock, Stamp: w.Stamp}
}

// fixesEnd reports whether a column that is part of a window is enough to tell when that window ends.
func (c column) fixesEnd() bool {
	return c.bounds != nil && (c.part != plan.WindowStart || c.bounds.Kind == plan.Tumble || c.bounds.Kind == plan.Hop)
}
