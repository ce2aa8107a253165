package bind

import (
	"slices"

	"github.com/eventflux-go/eventflux/internal/diag"
	"github.com/eventflux-go/eventflux/internal/expr"
	"github.com/eventflux-go/eventflux/internal/plan"
	"github.com/eventflux-go/eventflux/internal/scalar"
	"github.com/eventflux-go/eventflux/internal/sql"
	"github.com/eventflux-go/eventflux/vec"
)

// joining is a join whose columns are known. Its node is built once WHERE is too, since a condition there
// can be the key or the time bound that decides what kind of join it is.
type joining struct {
	kind       plan.JoinKind
	sides      [2]*relation
	preserved  [2]bool
	conditions []*expr.Expr // over the columns of both sides
	nullsMatch bool
	span       diag.Span
	// asOf is the left row's time, at which a temporal join reads the right side.
	asOf *expr.Expr
	// matchesTime says that one of the conditions gives that time, as in ASOF JOIN.
	matchesTime bool
}

func withoutAliases(r sql.Relation) sql.Relation {
	for {
		aliased, ok := r.(*sql.Aliased)
		if !ok {
			return r
		}
		r = aliased.Input
	}
}

func (s *selection) join(written *sql.Join) *relation {
	if r, is := s.windowChain(written); is {
		return r
	}
	left := s.withWindowRows(s.relation(written.Left))
	if _, ok := withoutAliases(written.Right).(*sql.Unnest); ok {
		if left = s.settled(left); left == nil {
			return nil
		}
		return s.unnest(left, written)
	}
	versioned, _ := withoutAliases(written.Right).(*sql.Versioned)
	s.versioned = versioned
	right := s.withWindowRows(s.relation(written.Right))
	if left == nil || right == nil {
		return nil
	}

	j := &joining{kind: plan.Pairs, sides: [2]*relation{left, right}, span: written.Span, matchesTime: written.AsOf}
	j.preserved = [2]bool{written.Kind == sql.Left || written.Kind == sql.Full, written.Kind == sql.Right || written.Kind == sql.Full}
	r := &relation{columns: slices.Concat(left.columns, right.columns), joining: j}
	if !s.joinWithinPartitions(r) {
		return nil
	}
	if versioned != nil {
		if j.asOf = s.scopeOf(left, "FOR SYSTEM_TIME").asOf(versioned.Time); j.asOf == nil {
			return nil
		}
	}
	if written.On != nil && written.Kind == sql.Inner && !written.AsOf && versioned == nil {
		return s.innerOn(r, written.On)
	}
	if written.On != nil {
		condition := s.scopeOf(r, "the ON of this kind of join").condition(written.On)
		if condition == nil {
			return nil
		}
		j.conditions = append(j.conditions, condition.Conjuncts()...)
	}
	if written.Using != nil || written.Natural {
		r = s.using(r, written)
	}
	if r != nil && (written.Kind == sql.Semi || written.Kind == sql.Anti) {
		if j.kind = plan.Semi; written.Kind == sql.Anti {
			j.kind, j.preserved[plan.Left] = plan.Anti, true
		}
		return s.narrowBy(left, j)
	}
	return s.keyPaddedRows(r, j)
}

// innerOn gives an inner join its conditions. Those with a subquery narrow its result, as they would in WHERE.
func (s *selection) innerOn(r *relation, on sql.Expr) *relation {
	in, known := s.scopeWithin(r, "ON"), len(s.problems.Problems)
	var tests []sql.Expr
	var late []*expr.Expr
	for _, written := range conjuncts(on) {
		if test, _ := membership(written); test != nil {
			tests = append(tests, written)
		} else if e := in.condition(written); s.hasDeferred(e) {
			late = append(late, e)
		} else if e != nil {
			r.joining.conditions = append(r.joining.conditions, e.Conjuncts()...)
		}
	}
	if len(s.problems.Problems) > known {
		return nil
	}
	if tests != nil || late != nil {
		r = s.keepAllMembers(s.settled(r), tests)
	}
	for _, e := range late {
		r = s.filter(r, e, on)
	}
	return r
}

func (in *scope) asOf(written sql.Expr) *expr.Expr {
	if call, ok := written.(*sql.Call); ok && call.Func.Name == "proctime" && len(call.Args) == 0 {
		written = &sql.Call{At: call.At, Func: sql.Ident{Name: "now", Span: call.Func.Span}}
	}
	e := in.bind(written)
	if e != nil && !e.ReadsClock() && (e.Op != expr.Column || !in.columns[e.Index].eventTime) {
		in.problems.Errorf(written.Where(), "expected the event time of the left side, or PROCTIME() for the table as it is now")
		return nil
	}
	return e
}

// using equates the columns of one name on both sides, and shows each pair as one column.
func (s *selection) using(r *relation, written *sql.Join) *relation {
	j, names := r.joining, written.Using
	left, right := j.sides[plan.Left], j.sides[plan.Right]
	for _, c := range left.columns {
		shared := slices.ContainsFunc(right.columns, func(other column) bool { return !other.hidden && sameName(other.Name, c.Name) })
		if written.Natural && !c.hidden && shared {
			names = append(names, sql.Ident{Name: c.Name, Span: written.Span})
		}
	}
	var pairs [][]*expr.Expr
	for i, name := range names {
		n := &sql.Name{At: sql.At{Span: name.Span}, Column: name}
		a, b := s.scopeOf(left, "USING").name(n), s.scopeOf(right, "USING").name(n)
		if a == nil || b == nil {
			return nil
		}
		pair := []*expr.Expr{a, shifted(b, len(left.columns))}
		equal := s.operator("=", name.Span, pair...)
		if equal == nil {
			return nil
		}
		j.conditions, pairs = append(j.conditions, equal), append(pairs, equal.Args)
		shown := slices.Index(j.preserved[:], true) == plan.Right
		r.columns[pair[0].Index].hidden, r.columns[pair[1].Index].hidden = shown, !shown
		for _, e := range pair {
			r.columns[e.Index].rank = i - len(names)
			r.columns[e.Index].hidden = r.columns[e.Index].hidden || written.Kind == sql.Full
		}
	}
	if written.Kind != sql.Full {
		return r
	}
	if r = s.settled(r); r == nil {
		return nil
	}
	for i, pair := range pairs {
		c := &r.columns[r.compute(&expr.Expr{Op: expr.Coalesce, Type: pair[0].Type, Args: pair})]
		c.Name, c.hidden, c.rank = names[i].Name, false, i-len(names)
	}
	return r
}

// operator applies a scalar operator to expressions that are already bound.
func (b *binder) operator(name string, at diag.Span, args ...*expr.Expr) *expr.Expr {
	written := &sql.Call{Func: sql.Ident{Name: name, Span: at}, Args: slices.Repeat([]sql.Expr{sql.At{Span: at}}, len(args))}
	return b.scopeOf(nil, "").apply(scalar.Lookup(name), slices.Clone(args), written)
}

// shifted returns e for a relation with more columns before those that it uses, or with fewer.
func shifted(e *expr.Expr, by int) *expr.Expr {
	return e.Rewrite(func(part *expr.Expr) *expr.Expr {
		if part.Op != expr.Column {
			return nil
		}
		moved := *part
		moved.Index += by
		return &moved
	})
}

// settled builds the nodes that a relation has put off: its joins, and its window.
func (s *selection) settled(r *relation) *relation { return s.withWindowRows(s.buildJoins(r, nil)) }

func (s *selection) withWindowRows(r *relation) *relation {
	if r != nil && r.window != nil {
		s.spentWindow = s.spentWindow || r.window.clause
		r.node, r.window = r.window.rows(r, r.window.clause), nil
		r.columns = append(r.columns, relationOf("", r.node.Schema()[len(r.columns):]).hide()...)
	}
	return r
}

// buildJoins builds a relation's joins, and applies conditions to its rows as early as it can.
func (s *selection) buildJoins(r *relation, conditions []*expr.Expr) *relation {
	if r == nil {
		return nil
	}
	if j := r.joining; j != nil {
		own := j.conditions
		j.conditions = nil
		var pushed [2][]*expr.Expr
		canPush := func(side int, e *expr.Expr) bool {
			return j.sideOf(e) == side && !e.Fallible() && (side == plan.Left || j.asOf == nil && !j.matchesTime)
		}
		// A condition of the join's own can rule out only rows that need a match; a later one, only rows
		// that it would not see again as padding.
		for i, e := range slices.Concat(own, conditions) {
			isOwn, side := i < len(own), j.sideOf(e)
			switch {
			case side >= 0 && canPush(side, e) && !j.preserved[(side+1-vec.Bit(isOwn))%2]:
				pushed[side] = append(pushed[side], shifted(e, -side*len(j.sides[plan.Left].columns)))
			case isOwn || j.preserved == [2]bool{} && !j.matchesTime:
				j.conditions = append(j.conditions, e)
			default:
				continue
			}
			if !isOwn {
				conditions[i-len(own)] = nil
			}
		}
		for side := range j.sides {
			j.sides[side] = s.buildJoins(j.sides[side], pushed[side])
		}
		if slices.Contains(j.sides[:], nil) || !s.planJoin(r, j) {
			return nil
		}
	}
	for _, e := range conditions {
		if e != nil {
			r.node = &plan.Filter{Unary: plan.Unary{Input: r.node}, Condition: e}
		}
	}
	return r
}

// sideOf returns the side that has all of the columns that e uses, or -1.
func (j *joining) sideOf(e *expr.Expr) int {
	var uses [2]bool
	e.Walk(func(part *expr.Expr) {
		if part.Op == expr.Column {
			uses[vec.Bit(part.Index >= len(j.sides[plan.Left].columns))] = true
		}
	})
	if uses[plan.Left] == uses[plan.Right] || !e.Repeatable() {
		return -1
	}
	return vec.Bit(uses[plan.Right])
}
