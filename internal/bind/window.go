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
	// build, if not nil, makes the node of a window that holds rows by a rule, or of the join of two.
	build func(input plan.Node, waits bool) plan.Node
	// joined says that it has the rows of a join, whose own columns are already there. Those are worked out again
	// when they go, unless it stores them.
	joined, stores bool
	// passes says that it may evict a row as that comes.
	passes bool
}

// mostWindowsOfRow bounds the output that one row of a hopping or cumulating window can cause.
const mostWindowsOfRow = 100_000

// parameters names the lengths that each table function takes, in order. An OFFSET and a ZONE may follow.
var parameters = map[plan.WindowKind][]string{
	plan.Tumble: {"SIZE"}, plan.Hop: {"SLIDE", "SIZE"}, plan.Cumulate: {"STEP", "SIZE"}, plan.Session: {"GAP"},
}

func (s *selection) tableFunction(r *relation, f *sql.TableFunction) *relation {
	kind := plan.WindowKind(strings.ToLower(f.Name.Name))
	w := &plan.Windowing{Kind: kind}
	lengths := s.lengths(f, w)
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
	w.Time, w.Slide, w.Size, w.Offset = stamp.Index, lengths[0], lengths[len(lengths)-2], lengths[len(lengths)-1]
	if kind == plan.Cumulate && w.Size%w.Slide != 0 {
		s.problems.Errorf(f.Name.Span, "the size of a CUMULATE window must be a whole number of its steps")
	}
	return s.appendWindow(r, &ownWindow{Windowing: w}, f.PartitionBy, f.Name.Span)
}

// lengths returns a table function's lengths in the order of its parameters, and then its offset. It sets the
// calendar that they are measured on.
func (s *selection) lengths(f *sql.TableFunction, w *plan.Windowing) []int64 {
	required := parameters[w.Kind]
	names := required
	if w.Kind != plan.Session {
		names = append(slices.Clip(names), "OFFSET", "ZONE")
	}
	lengths, ok, given := make([]int64, len(required)+1), true, map[int]bool{}
	for i, arg := range f.Args {
		if arg.Alias.Name != "" {
			i = slices.Index(names, strings.ToUpper(arg.Alias.Name))
		} else if i == len(required) && isText(arg.Expr) {
			i++
		}
		if i < 0 || i >= len(names) || given[i] {
			s.problems.Errorf(arg.Expr.Where(), "%s takes only these after its time column, once each: %s", f.Name.Name, strings.Join(names, ", "))
			return nil
		}
		isFirst, valid := !given[0] && !given[1] && !given[len(required)], false
		switch given[i] = true; names[i] {
		case "ZONE":
			valid = s.windowZone(w, arg.Expr)
		case "OFFSET":
			lengths[i], valid = s.windowLength(w, arg.Expr, -longestDuration, isFirst)
		default:
			lengths[i], valid = s.windowLength(w, arg.Expr, 1, isFirst)
		}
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

// clauseKinds has the usage of each kind of WINDOW clause, and how many arguments that takes besides a zone.
var clauseKinds = map[string]struct {
	usage string
	most  int
}{
	"tumbling": {"TUMBLING(size [, zone])", 1},
	"sliding":  {"SLIDING(size [, step [, zone]])", 2},
	"time":     {"TIME(size)", 1},
	"session":  {"SESSION(gap [, column])", 2},
}

func hasZone(clause *sql.Windowed) bool {
	name := strings.ToLower(clause.Kind.Name)
	return (name == "tumbling" || name == "sliding") && len(clause.Args) > clauseKinds[name].most
}

func isHopping(clause *sql.Windowed) bool {
	return sameName(clause.Kind.Name, "sliding") && len(clause.Args) == 2
}

func (s *selection) windowClause(r *relation, clause *sql.Windowed) *relation {
	name := strings.ToLower(clause.Kind.Name)
	kind, known := clauseKinds[name]
	if !known || s.takesSnapshots() && (name == "session" || name == "tumbling" && !hasZone(clause) || isHopping(clause)) {
		return s.keptWindow(r, clause)
	}
	args, w := clause.Args, &plan.Windowing{Kind: plan.Tumble}
	if name == "session" {
		w.Kind = plan.Session
	} else if name != "time" && len(args) == kind.most+1 && isText(args[kind.most]) {
		if !s.windowZone(w, args[kind.most]) {
			return nil
		}
		args = args[:kind.most]
	}
	if len(args) == 0 || len(args) > kind.most {
		s.problems.Errorf(clause.Kind.Span, "expected WINDOW %s", kind.usage)
		return nil
	}
	var size int64
	var ok bool
	if name == "tumbling" || len(args) > 1 {
		size, ok = s.windowLength(w, args[0], 1, true)
	} else {
		size, ok = s.duration(args[0], 1)
	}
	if r == nil || !ok || !s.canWindow(r, clause.Kind.Span) || !s.keepOut(r, clause.Where) {
		return nil
	}

	w.Time, w.ByClock, w.Size, w.Slide = r.eventTime(), r.eventTime() == plan.NoColumn, size, size
	var keys []sql.Expr
	switch rest := args[1:]; {
	case name == "session":
		if keys = rest; len(rest) == 0 {
			keys = s.groupKeys(r)
		}
	case len(rest) > 0:
		w.Kind = plan.Hop
		if w.Slide, ok = s.windowLength(w, rest[0], 1, false); !ok {
			return nil
		}
		w.Offset = -size // so that windows end, rather than start, on multiples of the step
	case name != "tumbling":
		r.window, r.isJoin = &ownWindow{length: size, first: len(r.columns), clause: true}, false
		r.columns = append(r.columns, column{Field: vec.Field{Type: vec.BigInt.Type()}, hidden: true, label: "arrival"})
		return r
	}
	return s.appendWindow(r, &ownWindow{Windowing: w, clause: true}, keys, clause.Kind.Span)
}

// asEvents gives a WINDOW clause over a table each row as it is inserted or replaced, unless the table is joined.
func (s *selection) asEvents(r *relation, clause *sql.Windowed) *relation {
	if r != nil && r.updating && r.isTable && !r.isJoin && withoutAliases(s.query.From) == sql.Relation(clause) {
		r.become(&plan.NewRows{Unary: plan.Unary{Input: r.node}})
	}
	return r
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
	if millisecond := time.Millisecond.Microseconds(); !w.Months && w.Size%millisecond|w.Slide%millisecond|w.Offset%millisecond != 0 {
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
	own.keys = r.partitionColumns()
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
	case w.build != nil:
		return w.build(r.node, waits)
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
	if part == plan.WindowStart && w.FollowsCalendar() { // no one length leads to the end
		same := *w
		same.Time = column
		return &same
	}
	toEnd := [...]int64{plan.WindowStart: w.Size, plan.WindowEnd: 0, plan.WindowTime: w.Instant()}
	return &plan.Windowing{Kind: plan.Given, Time: column, Size: toEnd[part], ByClock: w.ByClock, Stamp: w.Stamp}
}

// fixesEnd reports whether a column that is part of a window is enough to tell when that window ends.
func (c column) fixesEnd() bool {
	w := c.bounds // hopping windows that would start in a skipped hour all start at its end
	return w != nil && (c.part != plan.WindowStart || w.Kind == plan.Tumble || w.Kind == plan.Hop && !w.FollowsCalendar())
}
