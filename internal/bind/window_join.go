package bind

import (
	"slices"
	"strings"

	"github.com/eventflux-go/eventflux/internal/expr"
	"github.com/eventflux-go/eventflux/internal/plan"
	"github.com/eventflux-go/eventflux/internal/scalar"
	"github.com/eventflux-go/eventflux/vec"
)

// sharing adds a column to the input of a join, given its value for the rows of the left side and for those of the
// right, each in terms of its own side's columns.
type sharing func(name string, left, right *expr.Expr) (column int)

// joinStream adds a stage in which the rows so far meet a stream's.
func (c *chain) joinStream(l *link) bool {
	node := &plan.WindowJoin{
		Widths: [2]int{c.width, len(l.columns)}, Preserved: preserved(l.join), Time: plan.NoColumn, Passes: plan.NoColumn, Held: plan.NoColumn,
	}
	j := &joining{span: l.join.Span, sides: [2]*relation{{columns: c.rows.columns[:c.width]}, l.relation}}
	r := &relation{node: node, columns: slices.Concat(j.sides[plan.Left].columns, l.columns)}
	if !c.bindOn(j, r, l, "ON") {
		return false
	}
	node.Windows[plan.Right] = l.keeping
	for _, place := range node.Windows[plan.Right].Places() {
		if *place != plan.NoColumn {
			*place += c.width
		}
	}
	var share, shareKey sharing
	if c.stages == nil {
		share = c.uniteStreams(node)
		shareKey = share
	} else {
		share, shareKey = c.partRows(node)
	}
	if c.inEventTime {
		node.Time = node.Stamp
	}
	partition, ok := c.sharePartition(node, j, r, share)
	if !ok {
		return false
	}
	planKeys(node, j, shareKey)

	width := len(r.columns)
	r.forgetTime()
	r.become(node)
	r.columns[width+plan.PairTime].isStamp = true
	for i := 0; i < width && partition != nil; i++ {
		r.columns[i].partition = 0
	}
	for i, key := range partition {
		column := r.compute(key)
		r.columns[column].label, r.columns[column].partition = "partition", i+1
	}
	r.moveBack(len(partition), width)
	c.rows, c.width, c.leaves, c.stages = r, width+len(partition), 0, append(c.stages, node)
	return true
}

// bindOn gives a join the conditions of its ON.
func (s *selection) bindOn(j *joining, both *relation, l *link, clause string) bool {
	if l.join.On == nil {
		return true
	}
	condition := s.scopeOf(both, clause).condition(l.join.On)
	if condition != nil {
		j.conditions = append(j.conditions, condition.Conjuncts()...)
	}
	return condition != nil
}

// moveBack moves a relation's last n columns to an earlier place.
func (r *relation) moveBack(n, to int) {
	from := len(r.columns) - n
	if n == 0 || from == to {
		return
	}
	p := plan.Widen(r.node)
	p.Exprs = slices.Concat(p.Exprs[:to], p.Exprs[from:], p.Exprs[to:from])
	p.Fields = slices.Concat(p.Fields[:to], p.Fields[from:], p.Fields[to:from])
	r.node, r.columns = p, slices.Concat(r.columns[:to], r.columns[from:], r.columns[to:from])
}

func (c column) qualified() string { return strings.TrimPrefix(c.relation+"."+c.Name, ".") }

// uniteStreams gives the first stage the events of all streams. It carries each later stream's columns after one
// that is true in that stream's events.
func (c *chain) uniteStreams(node *plan.WindowJoin) sharing {
	streams, operands := c.streams, make([]*plan.Project, len(c.streams))
	union := &plan.Union{}
	for i, l := range streams {
		if operands[i] = (&plan.Project{}); l.node == nil {
			continue
		}
		if c.inEventTime {
			l.refuseLate()
		}
		operands[i].Input, union.Operands = l.node, append(union.Operands, operands[i])
	}
	add := func(name string, value func(stream int) *expr.Expr) (column int) {
		for i, operand := range operands {
			column = operand.Add(name, value(i))
		}
		return column
	}
	only := func(name string, e *expr.Expr, stream int) int {
		return add(name, func(i int) *expr.Expr { return [...]*expr.Expr{expr.Null(e.Type), e}[vec.Bit(i == stream)] })
	}
	flag := func(name string, holds func(stream int) bool) int {
		return add(name, func(i int) *expr.Expr { return expr.Constant(vec.Boolean.Type(), holds(i)) })
	}

	for i, l := range streams {
		if i > plan.Right {
			node.Carried = append(node.Carried, only("is_next", expr.Constant(vec.Boolean.Type(), true), i))
		}
		for place, own := range l.columns {
			if column := only(own.qualified(), c.scopeOf(l.relation, "").column(place), i); i > plan.Right {
				node.Carried = append(node.Carried, column)
			}
		}
	}
	if node.IsRight = flag("is_right", func(i int) bool { return i == plan.Right }); node.Carried != nil {
		node.Passes = flag("passes", func(i int) bool { return i > plan.Right })
	}
	node.Stamp = add("time", func(i int) *expr.Expr {
		if time := streams[i].eventTime(); time != plan.NoColumn {
			return c.scopeOf(streams[i].relation, "").column(time)
		}
		return c.operator("now", c.query.Span)
	})
	if node.Input = union; len(union.Operands) == 1 {
		node.Input = operands[plan.Left]
	}
	node.Windows[plan.Left], c.streams = streams[plan.Left].keeping, streams[plan.Right+1:]
	return func(name string, left, right *expr.Expr) int {
		return add(name, func(i int) *expr.Expr { return [...]*expr.Expr{left, right, expr.Null(left.Type)}[min(i, 2)] })
	}
}

// refuseLate fails a stream's late rows while they are still its own, before a union with others.
func (r *relation) refuseLate() {
	r.node = &plan.OnTime{Unary: plan.Unary{Input: r.node}, Time: r.eventTime()}
}

// partRows gives a later stage its sides: the joined rows so far, and the events of the next stream that those carry.
// A key is computed only for a row that comes, so that none fails twice.
func (c *chain) partRows(node *plan.WindowJoin) (share, shareKey sharing) {
	carried := len(c.last().Carried)
	c.flatten()
	in, input := c.scopeOf(c.rows, ""), &plan.Project{Unary: plan.Unary{Input: c.rows.node}}
	take := func(first, n int) (columns []int) {
		for i := first; i < first+n; i++ {
			columns = append(columns, input.Add(c.rows.node.Schema()[i].Name, in.column(i)))
		}
		return columns
	}
	next, width := c.width+plan.PairCarried+1, node.Widths[plan.Right]
	take(0, c.width)
	take(next, width)
	node.Carried = take(next+width, carried-width-1)

	isRight := logic(expr.Coalesce, in.column(next-1), expr.Constant(vec.Boolean.Type(), false))
	node.IsRight = input.Add("is_right", isRight)
	node.Passes = input.Add("passes", c.operator("not", c.query.Span, logic(expr.Or, isRight, c.isJoined())))
	node.Stamp, node.Held = take(c.width+plan.PairTime, 1)[0], take(c.width+plan.SlidingHeld, 1)[0]
	node.Windows[plan.Left] = plan.Keeping{
		Kind: plan.KeepJoined, Partition: c.rows.partitionColumns(), Key: take(c.width+plan.PairArrivals, 2), External: take(c.width+c.leaves, 1)[0],
	}
	node.Input, c.streams = input, c.streams[1:]
	sharingIf := func(isLeft *expr.Expr) sharing {
		return func(name string, left, right *expr.Expr) int {
			args := []*expr.Expr{isRight, shifted(right, next), isLeft, left, expr.Null(left.Type)}
			return input.Add(name, &expr.Expr{Op: expr.Case, Type: left.Type, Args: args})
		}
	}
	return sharingIf(c.isJoined()), sharingIf(c.comes())
}

// sharePartition gives both windows of a join one key. It returns the partition of a joined row.
func (c *chain) sharePartition(node *plan.WindowJoin, j *joining, both *relation, share sharing) (partition []*expr.Expr, ok bool) {
	in, left, right := c.scopeOf(both, ""), node.Windows[plan.Left].Partition, node.Windows[plan.Right].Partition
	for i := range min(len(left), len(right)) {
		a, b := in.column(left[i]), in.column(right[i])
		common, ok := scalar.Common(a.Type, b.Type)
		if !ok {
			c.problems.Errorf(j.span, "these streams are partitioned by %v and by %v, which cannot be compared", a.Type, b.Type)
			return nil, false
		}
		name := a.Name
		a, b = c.coerce(a, common, j.span), c.coerce(b, common, j.span)
		partition = append(partition, &expr.Expr{Op: expr.Coalesce, Type: common, Args: []*expr.Expr{a, b}})
		left[i] = share(name, a, shifted(b, -c.width))
		right[i] = left[i]
	}
	return partition, true
}

// planKeys parts the conditions of a join into its keys and the rest.
func planKeys(node *plan.WindowJoin, j *joining, share sharing) {
	var residual []*expr.Expr
	for _, e := range j.conditions {
		if j.comparesSides(e, "=") {
			left, right := e.Args[j.sideOf(e.Args[0])], e.Args[j.sideOf(e.Args[1])]
			node.Keys = append(node.Keys, share(left.String(), j.guarded(left), shifted(j.guarded(right), -node.Widths[plan.Left])))
		} else if !e.Is(true) {
			residual = append(residual, e)
		}
	}
	slices.SortStableFunc(residual, func(a, b *expr.Expr) int { return vec.Bit(a.Fallible()) - vec.Bit(b.Fallible()) })
	if residual != nil {
		node.Residual = fold(logic(expr.And, residual...))
	}
}
