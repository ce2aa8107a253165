package bind

import (
	"slices"

	"github.com/eventflux-go/eventflux/internal/aggregate"
	"github.com/eventflux-go/eventflux/internal/diag"
	"github.com/eventflux-go/eventflux/internal/expr"
	"github.com/eventflux-go/eventflux/internal/plan"
)

// grouping builds the aggregate of a query. The select list is first bound to the input's columns, with
// each call standing as a further column after them. It is then rewritten to read the aggregate's.
type grouping struct {
	*selection
	input *relation
	where *expr.Expr
	keys  []*expr.Expr
	calls []*call
	over  *scope     // set if it only binds the call of a window function
	set   *expr.Expr // the number of a row's grouping set

	// window is what closes the groups, and fused says that it is the input's own, which then needs no node.
	window *plan.Windowing
	fused  bool
}

func (g *grouping) isKey(e *expr.Expr) bool {
	return slices.ContainsFunc(g.keys, func(key *expr.Expr) bool { return key != nil && key.Equal(e) })
}

// isNeeded reports whether the query aggregates.
func (g *grouping) isNeeded(having *expr.Expr) bool {
	return g.query.GroupBy != nil || len(g.keys)+len(g.calls) > 0 || having != nil
}

func (g *grouping) build(items []item, having *expr.Expr) *relation {
	g.keys = append(g.keys, g.partitionKeys(g.input)...)
	keys := g.planWindow()
	width := len(g.input.columns) // before any deferred value adds to them

	// First make every value that is neither grouped nor aggregated a call, so that the calls are known.
	resolve := func(e *expr.Expr, at diag.Span) *expr.Expr {
		return g.withComputedKeys(e).Rewrite(func(part *expr.Expr) *expr.Expr {
			switch {
			case slices.ContainsFunc(keys, part.Equal), part.Op == expr.Column && (part.Index >= width || g.fused && g.isOwnBound(part)):
				return part
			case part.Op == expr.Column, len(part.Args) == 0 && !part.Repeatable() && g.emit() == plan.Changes:
				return g.add(&call{function: aggregate.Latest, arg: part, result: part.Type, span: at})
			}
			return nil
		})
	}
	for i := range items {
		items[i].expr = resolve(items[i].expr, items[i].span)
	}
	if having != nil {
		having = resolve(having, g.query.Having.Where())
	}

	r := g.aggregate(keys)
	if r == nil {
		return nil
	}
	g.replaceVersions(r, len(keys))
	if node, ok := r.node.(*plan.Aggregate); ok && g.unmerged && node.Emit == plan.Changes && !node.Retracts && node.TTL == 0 {
		// A changelog would show its changes only at the end of a step. This keeps whole batches; whatever else
		// [plan.LookedUpChanges] finds takes one event at a time.
		node.Emit = plan.EachRow
		r.become(&plan.Upsert{Unary: plan.Unary{Input: node}, Keys: plan.Indexes(len(keys))})
	}
	read := func(e *expr.Expr) *expr.Expr {
		return e.Rewrite(func(part *expr.Expr) *expr.Expr {
			index := slices.IndexFunc(keys, part.Equal)
			switch {
			case index >= 0:
			case part.Op != expr.Column:
				return nil
			case part.Index >= width:
				index = len(keys) + part.Index - width
			default:
				index = len(keys) + len(g.calls) + g.input.columns[part.Index].part
			}
			return &expr.Expr{Op: expr.Column, Type: part.Type, Name: r.columns[index].Name, Index: index}
		})
	}
	for i := range items {
		items[i].expr = read(items[i].expr)
	}
	if having != nil {
		r = g.filter(r, read(having), g.query.Having)
	}
	return g.project(g.applyWindows(r, items))
}

func (g *grouping) withComputedKeys(e *expr.Expr) *expr.Expr {
	return e.Rewrite(func(part *expr.Expr) *expr.Expr {
		for _, key := range g.computedKeys {
			if part.Equal(key.written) {
				return key.column
			}
		}
		return nil
	})
}

func (g *grouping) isOwnBound(e *expr.Expr) bool {
	w := g.input.window
	return e.Op == expr.Column && w != nil && w.Windowing != nil && w.first <= e.Index && e.Index < w.first+plan.WindowColumns
}

func (g *grouping) isSliding() bool { return g.input.window != nil && g.input.window.Windowing == nil }

func (g *grouping) emit() plan.Emit {
	switch {
	case g.window != nil:
		return ""
	case g.isSliding() || g.appendsVersions && (!g.input.updating || g.input.isTable && !g.input.isJoin):
		return plan.EachRow
	}
	return plan.Changes
}

// planWindow decides whether and how groups close, and returns the keys that the aggregate itself needs.
func (g *grouping) planWindow() (keys []*expr.Expr) {
	r, own := g.input, g.input.window
	in := g.scopeOf(r, "")
	add := func(key *expr.Expr) {
		if !slices.ContainsFunc(keys, key.Equal) {
			keys = append(keys, key)
		}
	}
	for _, key := range g.keys {
		add(g.withComputedKeys(key))
	}
	if g.query.Sets != nil {
		add(g.setNumber())
	}
	if own != nil && own.clause {
		columns := slices.Clip(own.keys)
		if own.Windowing != nil {
			columns = append(columns, own.first+plan.WindowStart, own.first+plan.WindowEnd)
		}
		for _, index := range columns {
			add(in.column(index))
		}
	}
	for _, key := range keys {
		if key.Op == expr.Column && r.columns[key.Index].fixesEnd() && !r.updating && !g.isSliding() && g.lacking(key) == nil {
			c := r.columns[key.Index]
			if g.window == nil || c.part == plan.WindowEnd || g.isOwnBound(key) {
				g.window = given(c.bounds, key.Index, c.part)
			}
		}
	}

	others := slices.DeleteFunc(slices.Clone(keys), g.isOwnBound)
	if g.fused = len(others) < len(keys) && g.canFuse(others); !g.fused {
		return keys
	}
	fused := *own.Windowing
	g.window = &fused
	return others
}

// canFuse reports whether the aggregate can place rows in windows by itself, given its other keys.
func (g *grouping) canFuse(keys []*expr.Expr) bool {
	own := g.input.window
	inputs := append(slices.Clone(keys), g.where)
	for _, c := range g.calls {
		inputs = append(inputs, c.arg, c.filter)
	}
	if slices.ContainsFunc(inputs, func(e *expr.Expr) bool { return e != nil && e.Any(g.isOwnBound) || g.hasDeferred(e) }) {
		return false
	}
	if own.Kind != plan.Session {
		return g.window != nil && own.build == nil
	}
	// A row that WHERE rejects, or that has another key, still keeps its session open.
	return g.where == nil && own.build == nil && len(keys) == len(own.keys) &&
		!slices.ContainsFunc(keys, func(key *expr.Expr) bool { return key.Op != expr.Column || !slices.Contains(own.keys, key.Index) })
}

// aggregate builds the nodes from the input's window up to the aggregate.
func (g *grouping) aggregate(keys []*expr.Expr) *relation {
	g.skipPassing()
	r := g.input
	if r.window != nil && !g.fused {
		r.node, r.updating = g.windowRows(), r.updating || g.isSliding()
	}
	if g.filter(r, g.where, g.query.Where) == nil {
		return nil
	}

	inputs := &plan.Project{}
	ok := true
	place := func(e *expr.Expr, at diag.Span) int {
		if e == nil {
			return plan.NoColumn
		}
		if e = g.attach(r, e); e == nil || !g.canRetract(r, e, at) {
			ok = false
			return plan.NoColumn
		}
		if i := slices.IndexFunc(inputs.Exprs, e.Equal); i >= 0 {
			return i
		}
		return inputs.Add(e.String(), e)
	}
	in := g.scopeOf(r, "")
	node := &plan.Aggregate{Unary: plan.Unary{Input: inputs}, Window: g.window, Totals: g.totals(keys)}
	for _, key := range keys {
		node.Keys = append(node.Keys, place(g.unlessLacking(key, key, expr.Null(key.Type)), g.query.Span))
	}
	for _, c := range g.calls {
		planned := c.plan(func(e *expr.Expr) int { return place(e, c.span) })
		if c.function.ByArrival && g.isSliding() {
			planned.Order = place(in.column(r.window.first), c.span)
		} else if r.updating && (c.function.ByArrival || c.function.Forever != nil && !g.isSliding()) {
			g.refuseUnordered(c)
			ok = false
		}
		node.Calls, node.Names = append(node.Calls, planned), append(node.Names, c.String())
	}
	if g.window == nil && !r.updating {
		node.TTL = g.ttl
	} else if g.window != nil && g.window.Time != plan.NoColumn {
		g.window.Time = place(in.column(g.window.Time), g.query.Span)
	}
	if r.updating && (g.window != nil || g.isSliding() && r.isJoin) {
		g.problems.Errorf(g.query.Span, "a window needs an append-only input, and a subquery here revises its rows")
		return nil
	}
	if inputs.Input, node.Emit, node.Retracts = r.node, g.emit(), r.updating; !ok {
		return nil
	}
	return g.describe(node, keys)
}

// describe returns the relation of an aggregate, in which the bounds of its windows remain such.
func (g *grouping) describe(node *plan.Aggregate, keys []*expr.Expr) *relation {
	result := relationOf("", node.Schema())
	result.node, result.updating = node, node.Emit == plan.Changes
	inherit := func(to int, e *expr.Expr) {
		if e != nil && e.Op == expr.Column && node.Window != nil && g.input.columns[e.Index].bounds != nil {
			from, c := g.input.columns[e.Index], &result.columns[to]
			c.bounds, c.part, c.eventTime = from.bounds, from.part, from.eventTime
		}
	}
	for i, key := range keys {
		inherit(i, key)
	}
	for part := 0; g.fused && part < plan.WindowColumns; part++ {
		inherit(len(keys)+len(g.calls)+part, g.scopeOf(g.input, "").column(g.input.window.first+part))
	}
	if node.Window != nil {
		result.node = g.outliveWindows(node)
	}
	return result
}

// outliveWindows follows a windowed aggregate with one that carries minForever and maxForever from each
// window of a group to the next, if it has any. That one's columns are the same.
func (g *grouping) outliveWindows(windowed *plan.Aggregate) plan.Node {
	if !slices.ContainsFunc(windowed.Calls, func(c aggregate.Call) bool { return c.Func.Forever != nil }) {
		return windowed
	}
	running := &plan.Aggregate{Unary: plan.Unary{Input: windowed}, Emit: plan.EachRow, TTL: g.ttl}
	reordered := &plan.Project{Unary: plan.Unary{Input: running}, Fields: windowed.Schema()}
	var isKey []bool
	for i, field := range reordered.Fields {
		isKey = append(isKey, i < len(windowed.Keys) && !g.isBoundKey(windowed, i))
		if isKey[i] {
			running.Keys = append(running.Keys, i)
			continue
		}
		carried := aggregate.Call{Func: aggregate.Latest, Arg: i, Filter: plan.NoColumn, Order: plan.NoColumn, Param: field.Type, Result: field.Type}
		if call := i - len(windowed.Keys); 0 <= call && call < len(windowed.Calls) && windowed.Calls[call].Func.Forever != nil {
			carried.Func = windowed.Calls[call].Func.Forever
		}
		running.Calls, running.Names = append(running.Calls, carried), append(running.Names, field.Name)
	}
	schema, next := running.Schema(), map[bool]int{false: len(running.Keys)}
	for _, key := range isKey {
		reordered.Exprs = append(reordered.Exprs, expr.ColumnOf(schema, next[key]))
		next[key]++
	}
	return reordered
}

func (g *grouping) isBoundKey(a *plan.Aggregate, key int) bool {
	e := a.Input.(*plan.Project).Exprs[a.Keys[key]]
	return e.Op == expr.Column && g.input.columns[e.Index].bounds != nil
}
