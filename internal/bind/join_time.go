package bind

import (
	"slices"

	"github.com/eventflux-go/eventflux/internal/expr"
	"github.com/eventflux-go/eventflux/internal/plan"
	"github.com/eventflux-go/eventflux/vec"
)

// timeBound says that one time is no more than slack after another.
type timeBound struct {
	earlier, later *expr.Expr
	slack          int64
	strict         bool
}

// boundsIn returns what a comparison of times says, however it is written: a.t <= b.t + 5s, a.t - 5s <= b.t,
// b.t - a.t >= -5s.
func boundsIn(condition *expr.Expr) (bounds []timeBound) {
	var sum timeSum
	if condition.Op != expr.Call || len(condition.Args) != 2 || !sum.add(condition.Args[0], 1) || !sum.add(condition.Args[1], -1) ||
		sum.plus == nil || sum.minus == nil {
		return nil
	}
	name := condition.Name
	if name == "<" || name == "<=" || name == "=" {
		bounds = append(bounds, timeBound{sum.plus, sum.minus, -sum.constant, name == "<"})
	}
	if name == ">" || name == ">=" || name == "=" {
		bounds = append(bounds, timeBound{sum.minus, sum.plus, sum.constant, name == ">"})
	}
	return bounds
}

// timeSum is one time, less another, plus a constant.
type timeSum struct {
	plus, minus *expr.Expr
	constant    int64
}

func (t *timeSum) add(e *expr.Expr, sign int64) bool {
	e = withoutIdentity(e)
	switch kind := e.Type.Kind; {
	case kind == vec.Interval && e.Op == expr.Const && !e.Value.IsNull(0):
		t.constant += sign * e.Value.Ints[0]
		return max(e.Value.Ints[0], -e.Value.Ints[0], t.constant, -t.constant) <= longestDuration
	case kind != vec.Interval && !kind.IsTimestamp():
		return false
	case e.Op == expr.Call && len(e.Args) == 2 && (e.Name == "+" || e.Name == "-"):
		rest := *t
		if rest.add(e.Args[0], sign) && rest.add(e.Args[1], sign*int64(1-2*vec.Bit(e.Name == "-"))) {
			*t = rest
			return true
		}
	}
	term := &t.plus
	if sign < 0 {
		term = &t.minus
	}
	free := *term == nil && e.Type.Kind.IsTimestamp()
	*term = e
	return free
}

func withoutIdentity(e *expr.Expr) *expr.Expr {
	for e.Op == expr.Call && e.Func.Identity {
		e = e.Args[0]
	}
	return e
}

func (j *joining) columnOf(e *expr.Expr, side int) column {
	return j.sides[side].columns[e.Index-side*len(j.sides[plan.Left].columns)]
}

func (j *joining) isEventTime(e *expr.Expr, side int) bool {
	return e.Op == expr.Column && j.sideOf(e) == side && j.columnOf(e, side).eventTime
}

// impliedEnds equates the ends of the windows whose starts are equated, where one follows from the other.
func (s *selection) impliedEnds(j *joining) (conditions []*expr.Expr) {
	endOf := func(start *expr.Expr) (*expr.Expr, *plan.Windowing) {
		side := j.sideOf(start)
		if start.Op != expr.Column || j.sides[side].isJoin {
			return nil, nil
		}
		c := j.columnOf(start, side)
		end := slices.IndexFunc(j.sides[side].columns, func(end column) bool { return end.bounds == c.bounds && end.part == plan.WindowEnd })
		if !c.fixesEnd() || c.part != plan.WindowStart || end < 0 {
			return nil, nil
		}
		return shifted(s.scopeOf(j.sides[side], "").column(end), side*len(j.sides[plan.Left].columns)), c.bounds
	}
	for _, e := range j.conditions {
		if !j.comparesSides(e, "=") {
			continue
		}
		a, first := endOf(e.Args[0])
		b, second := endOf(e.Args[1])
		if a != nil && b != nil && first.SameWindows(second) {
			if equal := s.operator("=", j.span, a, b); !slices.ContainsFunc(j.conditions, equal.Equal) {
				conditions = append(conditions, equal)
			}
		}
	}
	return conditions
}

// planTimeBounds lets rows expire. If a match needs one side's event time to be no later than some time of
// the other's row, that row is of no use once the watermark is past it. Equal window ends are such a bound
// in both directions, so a window join needs nothing more.
func (j *joining) planTimeBounds(node *plan.Join, place func(side int, e *expr.Expr) int) {
	if j.sides[plan.Left].updating || j.sides[plan.Right].updating {
		return
	}
	for _, condition := range j.conditions {
		for _, b := range boundsIn(condition) {
			side := j.sideOf(b.later)
			if side < 0 || !j.isEventTime(b.earlier, 1-side) {
				continue
			}
			expiring, other := &node.Sides[side], &node.Sides[1-side]
			shift := int64(0)
			if c := j.columnOf(b.earlier, 1-side); c.bounds != nil && c.part == plan.WindowEnd {
				shift = -1 // a window is closed once the watermark is at its end, and not only past it
			}
			expires, time, grace := place(side, b.later), place(1-side, b.earlier), b.slack+shift
			if expiring.Expires == plan.NoColumn || expiring.Expires == expires && other.Time == time && grace < expiring.Grace {
				expiring.Expires, expiring.Grace, other.Time, other.Shift = expires, grace, time, shift
			}
		}
	}
	left, right := &node.Sides[plan.Left], &node.Sides[plan.Right]
	node.PassesTime = left.Expires != plan.NoColumn && left.Expires == left.Time && right.Expires != plan.NoColumn && right.Expires == right.Time
	node.HoldBack = max(left.Grace-left.Shift, right.Grace-right.Shift, 0)
}
