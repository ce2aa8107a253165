package bind

import (
	"cmp"
	"slices"

	"github.com/eventflux-go/eventflux/internal/aggregate"
	"github.com/eventflux-go/eventflux/internal/diag"
	"github.com/eventflux-go/eventflux/internal/expr"
	"github.com/eventflux-go/eventflux/internal/plan"
	"github.com/eventflux-go/eventflux/internal/sql"
	"github.com/eventflux-go/eventflux/vec"
)

// overWindow is a bound OVER clause.
type overWindow struct {
	span       diag.Span
	keys, sort []*expr.Expr
	// order counts its columns among sort. A key that is the clock has NoColumn.
	order plan.Order
	frame plan.Frame
	// toEnd says that the frame is the whole partition.
	toEnd bool
}

// windowCall is one use of a window function. Its stand-in has the window's keys as arguments, then what that
// sorts by, and then the call's own.
type windowCall struct {
	overWindow
	name string
	// It is a numbering, an aggregate whose columns count among its own arguments, or the one argument's value
	// in a row that is lead rows on; or else that value in the frame's first row.
	numbering plan.Numbering
	aggregate *aggregate.Call
	lead      int64
	standIn   *expr.Expr
}

var (
	numberings   = []plan.Numbering{plan.RowNumber, plan.GapRank, plan.DenseRank}
	allRowsSoFar = plan.Frame{Rows: true, Preceding: plan.NoLimit, Measure: plan.SortKey{Column: plan.NoColumn}}
)

// isWindowCall reports whether a call has OVER, or is of a function that needs it.
func isWindowCall(c *sql.Call) bool {
	name := c.Func.Name
	return c.Over != nil || name == "lag" || name == "lead" || slices.Contains(numberings, plan.Numbering(name))
}

func (in *scope) windowCall(c *sql.Call) *expr.Expr {
	switch {
	case c.Over == nil:
		in.problems.Errorf(c.Span, "%s needs OVER", c.Func.Name).
			Hintf("write %s OVER (PARTITION BY ... ORDER BY ...)", c.Span.Text())
		return nil
	case in.selection == nil || in.place != "":
		in.problems.Errorf(c.Span, "a window function cannot be used in %s", in.place).
			Hintf("compute it in a subquery, or use QUALIFY")
		return nil
	}
	inner := *in
	inner.place = "another window function"
	written := in.selection.resolveWindow(c.Over, in.selection.query.Windows)
	if written == nil {
		return nil
	}
	w, ok := inner.overWindow(written)
	if !ok {
		return nil
	}

	name, isPlain := c.Func.Name, !c.Distinct && c.Filter == nil && c.OrderBy == nil && !c.IgnoreNulls
	f, implied := in.aggregateOf(c)
	switch isNumbering := slices.Contains(numberings, plan.Numbering(name)); {
	case f != nil:
		return inner.frameCall(w, written.Frame, f, implied, isPlain)
	case !isNumbering && name != "lag" && name != "lead":
		in.problems.Errorf(c.Func.Span, "'%s' is not supported with OVER", name).
			Hintf("OVER takes the aggregates, row_number, rank, dense_rank, lag, lead, first_value and last_value")
	case !isPlain:
		in.problems.Errorf(c.Span, "%s is not supported with DISTINCT, FILTER, ORDER BY or IGNORE NULLS", name)
	case !isNumbering:
		return inner.neighbour(w, c)
	case len(c.Args) > 0:
		in.problems.Errorf(c.Span, "%s takes no arguments", name)
	case len(w.order) == 0 && name != string(plan.RowNumber): // all rows tie
		return expr.Constant(vec.BigInt.Type(), int64(1))
	default:
		return in.selection.standIn(&windowCall{overWindow: w, name: name, numbering: plan.Numbering(name)}, vec.BigInt.Type())
	}
	return nil
}

// resolveWindow returns a window with the parts of the named one that it extends.
func (b *binder) resolveWindow(over *sql.Over, named []*sql.NamedWindow) *sql.Over {
	if over.Base.Name == "" {
		return over
	}
	i := slices.IndexFunc(named, func(w *sql.NamedWindow) bool { return sameName(w.Name.Name, over.Base.Name) })
	if i < 0 {
		b.problems.Errorf(over.Base.Span, "there is no window '%s'", over.Base.Name).
			Hintf("declare it with WINDOW %s AS (...)", over.Base.Name)
		return nil
	}
	base := b.resolveWindow(named[i].Over, named[:i])
	if base == nil {
		return nil
	}
	if over.PartitionBy != nil || over.OrderBy != nil && base.OrderBy != nil || over.Frame != nil && base.Frame != nil {
		b.problems.Errorf(over.Span, "this can only add an ORDER BY or a frame that '%s' lacks", over.Base.Name)
		return nil
	}
	return &sql.Over{
		Span: over.Span, PartitionBy: base.PartitionBy,
		OrderBy: slices.Concat(base.OrderBy, over.OrderBy), Frame: cmp.Or(over.Frame, base.Frame),
	}
}

func (in *scope) overWindow(written *sql.Over) (w overWindow, ok bool) {
	w = overWindow{span: written.Span, frame: allRowsSoFar}
	w.keys, ok = in.bindAll(written.PartitionBy, in.bind)
	w.keys = append(w.keys, in.selection.partitionKeys(in.relation)...)
	for _, by := range written.OrderBy {
		key := sortKey(plan.NoColumn, by)
		if call, isCall := by.Expr.(*sql.Call); !isCall || call.Func.Name != "proctime" || len(call.Args) > 0 {
			e := in.bind(by.Expr)
			if ok = ok && e != nil && in.hasOrder(e, by.Expr); ok && (!e.ReadsClock() || len(withoutIdentity(e).Args) > 0) {
				key.Column, w.sort = len(w.sort), append(w.sort, e)
			}
		}
		w.order = append(w.order, key)
	}
	return w, ok
}

// setFrame binds the frame of an aggregate. Without one it is everything up to the row's last peer.
func (in *scope) setFrame(w *overWindow, f *sql.Frame) (ok bool) {
	if w.frame.Rows = f != nil && f.Rows; f == nil {
		return true
	}
	known, isUnbounded := len(in.problems.Problems), func(b sql.Bound) bool { return !b.Current && b.Offset == nil }
	w.toEnd = in.selection.bounded && isUnbounded(f.Start) && isUnbounded(f.End) && f.End.Following
	switch {
	case f.Start.Following || f.End.Following && !w.toEnd:
		in.problems.Errorf(f.Span, "a frame with FOLLOWING rows is not supported").Hintf("end it at CURRENT ROW, or use lead")
	case !f.End.Current && !w.toEnd:
		in.problems.Errorf(f.Span, "a frame that ends before CURRENT ROW is not supported").
			Hintf("end it at CURRENT ROW and take that row's value out, or use lag")
	case isUnbounded(f.Start):
		w.frame.Rows = f.Rows && !w.toEnd
	case f.Start.Current && f.Rows:
		w.frame.Preceding = 0
	case f.Rows:
		w.frame.Preceding = in.rowCount(f.Start.Offset)
	case len(w.order) != 1:
		in.problems.Errorf(f.Span, "this RANGE needs exactly one key in ORDER BY")
	case f.Start.Current:
		w.frame.Preceding = 0
	case len(w.sort) == 0 || w.sort[0].Type.Kind.IsTimestamp():
		w.frame.Preceding, _ = in.duration(f.Start.Offset, 0)
	case w.sort[0].Type.Kind == vec.Date:
		w.frame.Preceding, _ = in.duration(f.Start.Offset, 0)
		w.sort = []*expr.Expr{in.coerce(w.sort[0], vec.Timestamp.Type(), f.Span)}
	case w.sort[0].Type.Kind.IsInteger():
		w.frame.Preceding = in.rowCount(f.Start.Offset)
	default:
		in.problems.Errorf(f.Span, "RANGE with a distance is not supported for %v", w.sort[0].Type)
	}
	return len(in.problems.Problems) == known
}

// frameCall binds a function of the frame. FIRST_VALUE and LAST_VALUE see NULL, as their aggregates do not.
func (in *scope) frameCall(w overWindow, frame *sql.Frame, f *aggregate.Function, written *sql.Call, isPlain bool) *expr.Expr {
	if !in.setFrame(&w, frame) {
		return nil
	}
	switch name := written.Func.Name; {
	case name == "first_value" && isPlain && len(written.Args) == 1:
		return in.firstValue(w, in.bind(written.Args[0]))
	case name == "last_value" && isPlain:
		f = aggregate.Latest
	case f.Forever != nil:
		w.frame.Preceding = plan.NoLimit
	}
	g := &grouping{selection: in.selection, input: in.relation, over: in}
	if g.bindCall(f, written) == nil {
		return nil
	}
	var args []*expr.Expr
	planned := g.calls[0].plan(func(e *expr.Expr) int {
		if e == nil {
			return plan.NoColumn
		}
		args = append(args, e)
		return len(args) - 1
	})
	return g.standIn(&windowCall{overWindow: w, name: g.calls[0].String(), aggregate: &planned}, planned.Result, args...)
}

// argumentScope returns the scope of a call's arguments. Those of a window function may be aggregates.
func (g *grouping) argumentScope() *scope {
	return cmp.Or(g.over, g.scopeWithin(g.input, "another aggregate"))
}

func (in *scope) firstValue(w overWindow, value *expr.Expr) *expr.Expr {
	if value == nil {
		return nil
	}
	return in.selection.standIn(&windowCall{overWindow: w, name: "first_value"}, value.Type, value)
}

// neighbour binds LAG and LEAD, for which the frame does not matter.
func (in *scope) neighbour(w overWindow, c *sql.Call) *expr.Expr {
	if len(c.Args) < 1 || len(c.Args) > 3 {
		in.problems.Errorf(c.Span, "%s takes a value, and then perhaps an offset and a default", c.Func.Name)
		return nil
	}
	offset, otherwise := int64(1), sql.Expr(&sql.Literal{At: c.At})
	if len(c.Args) > 1 {
		offset = in.rowCount(c.Args[1])
	}
	if len(c.Args) > 2 {
		otherwise = c.Args[2]
	}
	values := in.unified([]sql.Expr{c.Args[0], otherwise}, c.Span)
	switch {
	case values == nil:
		return nil
	case offset == 0:
		return values[0]
	}
	var exists, value *expr.Expr
	if s := in.selection; c.Func.Name == "lead" {
		exists = s.standIn(&windowCall{overWindow: w, name: "lead", lead: offset}, vec.Boolean.Type())
		value = s.standIn(&windowCall{overWindow: w, name: "lead", lead: offset}, values[0].Type, values[0])
	} else {
		w.frame.Preceding = offset
		number := s.standIn(&windowCall{overWindow: w, name: "lag", numbering: plan.RowNumber}, vec.BigInt.Type())
		exists, value = s.operator(">", c.Span, number, expr.Constant(number.Type, offset)), in.firstValue(w, values[0])
	}
	return &expr.Expr{Op: expr.Case, Type: value.Type, Args: []*expr.Expr{exists, value, values[1]}}
}

// standIn returns what stands for a call until [selection.applyWindows] builds its node. Equal calls share it.
func (s *selection) standIn(c *windowCall, t vec.Type, own ...*expr.Expr) *expr.Expr {
	args := slices.Concat(c.keys, c.sort, own)
	for _, other := range s.windowCalls {
		if c.name == other.name && c.lead == other.lead && c.frame == other.frame && c.toEnd == other.toEnd &&
			len(c.keys) == len(other.keys) && slices.Equal(c.order, other.order) &&
			slices.EqualFunc(args, other.standIn.Args, (*expr.Expr).Equal) {
			return other.standIn
		}
	}
	c.standIn = s.postpone(c.name, t, args, func(*relation, []*expr.Expr) *expr.Expr {
		s.problems.Errorf(c.span, "a window function can only be used in the select list, QUALIFY and ORDER BY")
		return nil
	})
	s.windowCalls = append(s.windowCalls, c)
	return c.standIn
}
