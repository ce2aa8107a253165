package bind

import (
	"slices"

	"github.com/eventflux-go/eventflux/internal/expr"
	"github.com/eventflux-go/eventflux/internal/plan"
	"github.com/eventflux-go/eventflux/vec"
)

// slide ends a chain with a window of the joined rows whose events are all still held.
func (c *chain) slide(streams []*link) {
	last := c.last()
	if !c.readsEventTimestamp() {
		last.Stamp = plan.NoColumn
	}
	own := &ownWindow{first: c.width, clause: true, joined: true}
	own.passes = slices.ContainsFunc(streams, func(l *link) bool { return l.keeping.Kind.Passes() })
	own.stores = c.leaves != 0 || c.takesSnapshots() || c.aggregates() && !last.Repeats()
	own.build = func(input plan.Node, waits bool) plan.Node {
		if last.Retracts = own.stores || !waits; !own.stores {
			return input
		}
		// Each stored row gets a number of arrival that lasts until it goes.
		result, pair := plan.Widen(input), c.width+plan.PairArrivals
		window := plan.Keeping{Kind: plan.KeepJoined, Key: []int{pair + plan.Left, pair + plan.Right}, External: c.width + c.leaves}
		if c.leaves == 0 {
			input, window.External = &plan.Flatten{Unary: plan.Unary{Input: input}}, len(result.Exprs)
		}
		result.Input = &plan.Retain{Unary: plan.Unary{Input: input}, Keeping: window, ArrivalsOnly: waits}
		result.Exprs[c.width+plan.SlidingArrival] = expr.ColumnOf(result.Input.Schema(), len(input.Schema())+plan.SlidingArrival)
		return result
	}
	c.rows.window = own
}

// batchByEvent ends a chain with batches of the rows that one event gives.
func (c *chain) batchByEvent() {
	for _, stage := range c.stages {
		stage.Closes = plan.AfterEachRow
	}
	c.batchBySigns(plan.Keeping{Kind: plan.KeepLengthBatch})
}

// batchByWindow ends a chain with batches of the rows that are joined between two closes of the first window.
func (c *chain) batchByWindow(first plan.Keeping) {
	window := plan.Keeping{Kind: first.Kind, Size: first.Size, Schedule: first.Schedule}
	if first.Kind == plan.KeepHopping {
		window.Kind, window.Size = plan.KeepTumbling, first.Step
	}
	if window.Kind == plan.KeepTumbling || window.Kind == plan.KeepCron { // which close whatever they hold
		node := c.release(window)
		c.rows.batch(func(input plan.Node, waits bool) plan.Node {
			node.Input, node.Early = input, !waits && node.Partition == nil
			return node
		})
		return
	}
	c.stages[0].Closes, window.Apart = plan.AfterLeftBatch, c.sessionKey
	if window.Apart != nil && slices.ContainsFunc(c.stages, func(j *plan.WindowJoin) bool { return j.Preserved[plan.Right] }) {
		window.Apart = c.closeOutsiders()
	}
	c.batchBySigns(window)
}

// closeOutsiders makes each session that closes also close a batch of the rows that are of none. It returns the
// key of a row's batch.
func (c *chain) closeOutsiders() (key []int) {
	r, number := c.rows, func(n int64) *expr.Expr { return expr.Constant(vec.BigInt.Type(), n) }
	times := r.compute(&expr.Expr{Op: expr.Case, Type: vec.BigInt.Type(), Args: []*expr.Expr{c.isJoined(), number(1), number(2)}})
	r.become(&plan.Repeat{Unary: plan.Unary{Input: r.node}, Times: times})
	isOriginal := c.operator("=", c.query.Span, c.scopeOf(r, "").column(times+1), number(0))
	for _, column := range c.sessionKey {
		e := c.scopeOf(r, "").column(column)
		key = append(key, r.compute(&expr.Expr{Op: expr.Case, Type: e.Type, Args: []*expr.Expr{isOriginal, e, expr.Null(e.Type)}}))
	}
	return key
}

func (c *chain) batchBySigns(window plan.Keeping) {
	node := &plan.JoinedBatches{Release: *c.release(window), Arrival: c.width + plan.SlidingArrival, Stamp: c.width + plan.PairTime}
	if window.Kind != plan.KeepTimeBatch {
		node.Time = plan.NoColumn
	}
	c.rows.batch(func(input plan.Node, _ bool) plan.Node {
		node.Input = input
		return node
	})
}

func (c *chain) release(window plan.Keeping) *plan.Release {
	window.Partition, window.External = c.rows.partitionColumns(), plan.NoColumn
	node := &plan.Release{Keeping: window, Time: plan.NoColumn}
	if c.inEventTime {
		node.Time = c.width + plan.PairTime
	}
	return node
}
