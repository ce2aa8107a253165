package bind

import (
	"slices"

	"github.com/eventflux-go/eventflux/internal/expr"
	"github.com/eventflux-go/eventflux/internal/plan"
	"github.com/eventflux-go/eventflux/vec"
)

// planJoin decides what kind of join j is, and makes r its result.
func (s *selection) planJoin(r *relation, j *joining) bool {
	node := &plan.Join{Kind: j.kind, NullsMatch: j.nullsMatch}
	var inputs [2]*plan.Project
	for side, input := range j.sides {
		inputs[side] = plan.Widen(input.node)
		node.Sides[side] = plan.Side{
			Input: inputs[side], Columns: plan.Indexes(len(input.columns)), Preserved: j.preserved[side], Time: plan.NoColumn, Expires: plan.NoColumn,
		}
	}
	place := func(side int, e *expr.Expr) int {
		if e = shifted(e, -side*len(j.sides[plan.Left].columns)); e.Op == expr.Column {
			return e.Index
		}
		return inputs[side].Add(e.String(), e)
	}

	isTemporal := j.matchesTime || j.asOf != nil && !j.asOf.ReadsClock()
	if isTemporal && !s.planVersions(node, j) || !isTemporal && !s.planLookup(node, j) {
		return false
	}
	if node.Version == plan.AllRows && !node.Sides[plan.Left].Passing && !node.Sides[plan.Right].Passing {
		j.conditions = append(j.conditions, s.impliedEnds(j)...)
		j.planTimeBounds(node, place)
		// A row that is taken back must find all that it has met, and a table's rows do not age.
		if keepsRows := node.Sides[plan.Left].Expires == plan.NoColumn || node.Sides[plan.Right].Expires == plan.NoColumn; keepsRows &&
			!slices.ContainsFunc(j.sides[:], func(r *relation) bool { return r.updating || r.isTable || isConstant(r.node) }) {
			node.TTL = s.ttl
		}
	}

	var residual []*expr.Expr
	nullSafe := node.Version == plan.AllRows && !slices.ContainsFunc(j.conditions, func(e *expr.Expr) bool { return j.comparesSides(e, "=") })
	for _, e := range j.conditions {
		isKey := j.comparesSides(e, "=")
		if nullSafe && e.Op == expr.Call && e.Name == "not" && j.comparesSides(e.Args[0], "is distinct from") {
			e, isKey, node.NullsMatch = e.Args[0], true, true
		}
		if isKey {
			for _, key := range e.Args {
				side := j.sideOf(key)
				node.Sides[side].Keys = append(node.Sides[side].Keys, place(side, j.guarded(key)))
			}
		} else if !e.Is(true) {
			residual = append(residual, e)
		}
	}
	if j.asOf != nil && isTemporal && !s.checkVersionKeys(node, j, &residual) {
		return false
	}
	slices.SortStableFunc(residual, func(a, b *expr.Expr) int { return vec.Bit(a.Fallible()) - vec.Bit(b.Fallible()) })
	right, mark := &node.Sides[plan.Right], []int(nil)
	if node.Kind == plan.Mark || node.Kind != plan.Pairs && right.Keys == nil {
		mark = []int{inputs[plan.Right].Add("true", expr.Constant(vec.Boolean.Type(), true))}
		right.Columns = append(right.Columns, mark...)
	}
	if residual != nil {
		node.Residual = fold(&expr.Expr{Op: expr.And, Type: vec.Boolean.Type(), Args: residual})
	} else if node.Kind != plan.Pairs && !node.Sides[plan.Left].Passing && right.Expires == plan.NoColumn && node.TTL == 0 {
		onlyKeys(right, mark)
	}

	j.describe(r, node)
	return node.Residual == nil || s.canRetract(r, node.Residual, j.span)
}

// comparesSides reports whether e applies an operator to a value of each side, in a way that makes keys of them.
func (j *joining) comparesSides(e *expr.Expr, operator string) bool {
	return e.Op == expr.Call && e.Name == operator && j.sideOf(e.Args[0])+j.sideOf(e.Args[1]) == 1 && sameStorage(e.Args[0].Type, e.Args[1].Type)
}

// guarded returns a key that is NULL, and so does not fail, for a row that the other conditions on its side rule out.
func (j *joining) guarded(key *expr.Expr) *expr.Expr {
	guards := slices.DeleteFunc(slices.Clone(j.conditions), func(e *expr.Expr) bool { return j.sideOf(e) != j.sideOf(key) })
	if !key.Fallible() || len(guards) == 0 {
		return key
	}
	all := &expr.Expr{Op: expr.And, Type: vec.Boolean.Type(), Args: guards}
	return &expr.Expr{Op: expr.Case, Type: key.Type, Args: []*expr.Expr{fold(all), key, expr.Null(key.Type)}}
}

// sameStorage reports whether equal values of two types are stored alike.
func sameStorage(a, b vec.Type) bool {
	return a.Kind.Storage() == b.Kind.Storage() && a.Scale == b.Scale
}

// onlyKeys reduces a side to its distinct keys, for a join that only asks whether there is a match. A key
// with many rows then meets the other side's once. The constant mark, if there is one, is the only column that it keeps.
func onlyKeys(side *plan.Side, mark []int) {
	keys := &plan.Aggregate{Unary: plan.Unary{Input: side.Input}, Keys: slices.Concat(side.Keys, mark), Emit: plan.FirstRow}
	if side.Time != plan.NoColumn {
		return
	}
	if keys.Retracts = side.Input.Updating(); keys.Retracts {
		keys.Emit = plan.Changes
	}
	all := plan.Indexes(len(keys.Keys))
	side.Input, side.Keys, side.Columns = keys, all[:len(side.Keys)], all[len(side.Keys):]
}

// planLookup makes a stream that is joined with a table look rows up in it. So does one that is joined with
// constants, where that gives the same rows.
func (s *selection) planLookup(node *plan.Join, j *joining) bool {
	for side, stream := range j.sides {
		other := j.sides[1-side]
		isLookedUp := (other.isTable || !j.preserved[1-side] && isConstant(other.node)) && hasEvents(stream.node)
		if !stream.isTable && !stream.updating && (isLookedUp || side == plan.Left && j.asOf != nil) &&
			(side == plan.Left || j.kind == plan.Pairs) {
			node.Sides[side].Passing, node.Sides[1-side].Preserved, node.PassesTime = true, false, true
			return true
		}
	}
	if j.asOf != nil {
		s.problems.Errorf(j.span, "the left side of a lookup must be an append-only stream")
	}
	return j.asOf == nil
}

// planVersions plans a temporal or an ASOF join.
func (s *selection) planVersions(node *plan.Join, j *joining) bool {
	left, right := &node.Sides[plan.Left], &node.Sides[plan.Right]
	node.Version, node.PassesTime, left.Passing = plan.AtOrBefore, true, true
	if j.asOf != nil {
		left.Time, right.Time = j.asOf.Index, j.sides[plan.Right].eventTime()
	}
	for i := 0; j.matchesTime && i < len(j.conditions) && left.Time == plan.NoColumn; i++ {
		for _, b := range boundsIn(j.conditions[i]) {
			if j.isEventTime(b.earlier, plan.Right) && j.isEventTime(b.later, plan.Left) && b.slack == 0 && j.conditions[i].Name != "=" {
				left.Time, right.Time = b.later.Index, b.earlier.Index-len(left.Columns)
				if b.strict {
					node.Version = plan.Before
				}
				j.conditions = slices.Delete(j.conditions, i, i+1)
			}
		}
	}
	switch {
	case j.matchesTime && (left.Time == plan.NoColumn || slices.ContainsFunc(j.conditions, func(e *expr.Expr) bool {
		return e.Name != "=" || j.sideOf(e.Args[0])+j.sideOf(e.Args[1]) != 1
	})):
		s.problems.Errorf(j.span, "ASOF JOIN takes equal keys, and one condition left.ts >= right.ts or left.ts > right.ts on the two event times")
	case right.Time == plan.NoColumn:
		s.problems.Errorf(j.span, "the versions of the right side need a time").
			Hintf("make it a table with a primary key and a WATERMARK; for the latest earlier row of a stream, use ASOF JOIN")
	case right.Preserved:
		s.problems.Errorf(j.span, "a join as of a time can be only inner or left")
	case j.sides[plan.Left].updating || j.matchesTime && j.sides[plan.Right].updating && j.sides[plan.Right].key == nil:
		s.problems.Errorf(j.span, "a join as of a time needs inputs that do not revise their rows, or a table with a primary key on the right")
	default:
		return true
	}
	return false
}

// checkVersionKeys makes the keys of a temporal join exactly those of its table, whose rows are the versions.
func (s *selection) checkVersionKeys(node *plan.Join, j *joining, residual *[]*expr.Expr) bool {
	left, right, primary := &node.Sides[plan.Left], &node.Sides[plan.Right], j.sides[plan.Right].key
	inputs := right.Input.(*plan.Project)
	var equalities []*expr.Expr
	for _, e := range j.conditions {
		if !slices.Contains(*residual, e) && !e.Is(true) {
			equalities = append(equalities, e)
		}
	}
	missing := slices.Clone(primary)
	for i, key := range slices.Backward(right.Keys) {
		column := withoutIdentity(inputs.Exprs[key])
		if at := slices.Index(missing, column.Index); column.Op == expr.Column && at >= 0 {
			missing = slices.Delete(missing, at, at+1)
			continue
		}
		*residual = append(*residual, equalities[i])
		left.Keys, right.Keys = slices.Delete(left.Keys, i, i+1), slices.Delete(right.Keys, i, i+1)
	}
	if primary == nil || len(missing) > 0 {
		s.problems.Errorf(j.span, "FOR SYSTEM_TIME AS OF needs a table with a primary key, all of which ON must equate").
			Hintf("for the latest earlier row of a stream, use ASOF JOIN")
		return false
	}
	return true
}

// describe makes r the result of a join. Columns keep their part in event time only where it can vouch for that.
func (j *joining) describe(r *relation, node *plan.Join) {
	left, right := j.sides[plan.Left], j.sides[plan.Right]
	first := 0
	for side, input := range j.sides {
		s := &node.Sides[side]
		keepsTime := node.PassesTime && !node.Sides[1-side].Preserved && !node.Sides[1-side].Passing
		for i := 0; i < len(input.columns) && first+i < len(r.columns); i++ {
			c := &r.columns[first+i]
			c.eventTime, c.bounds = input.columns[i].eventTime, input.columns[i].bounds
			if !keepsTime || s.Time != plan.NoColumn && i != s.Time && (c.bounds == nil || c.bounds != input.columns[s.Time].bounds) {
				c.eventTime, c.bounds = false, nil
			}
		}
		first += len(input.columns)
	}
	if node.Output = plan.Indexes(len(r.columns)); node.Kind == plan.Mark {
		node.Output[len(left.columns)] = len(node.Both()) - 1
	}
	r.node, r.updating, r.joining, r.isTable, r.isJoin, r.key = node, node.Updating(), nil, left.isTable && right.isTable, true, nil
}
