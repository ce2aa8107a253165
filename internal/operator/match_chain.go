package operator

import (
	"slices"
	"strconv"

	"github.com/eventflux-go/eventflux/internal/aggregate"
	"github.com/eventflux-go/eventflux/internal/expr"
	"github.com/eventflux-go/eventflux/internal/pattern"
	"github.com/eventflux-go/eventflux/internal/plan"
	"github.com/eventflux-go/eventflux/internal/state"
	"github.com/eventflux-go/eventflux/vec"
)

// chain is [match] for a pattern of a fixed number of consecutive rows. A partition then has at most one attempt at
// each step, which came from its previous row, so each step can be tried for a whole batch at once.
//
// Invariant: between batches, partitions has each key with an attempt. Its record has a zero, and then for each step
// but the last the row of the attempt that has just passed it, or None.
type chain struct {
	Site
	node       *plan.Match
	partitions *state.Map
	steps      []*chainStep

	// For the batch at hand: the previous row of each one's partition, or -1; and the first and last rows of those.
	groups                  aggregate.Groups
	previous, firsts, lasts []int32
	// unmatched has for each row how many of its partition come after the last match and before it, as far as matters.
	unmatched []uint8

	cols          []*vec.Vector
	to, from, sel []int32
	flags         []bool
	ids           []state.ID
	stored        aggregate.Groups
	failures      []expr.Failure
	out           *output
}

// chainStep takes attempts one event further. Its programs read an event, and then the registers of the step before.
type chainStep struct {
	guard              int
	condition, updates *expr.Program
	waiting            *state.Rows

	// In the batch at hand: the registers before and after it, and the rows with which an attempt has passed or failed.
	before   *output
	after    []*vec.Vector
	passed   []bool // from -1 on
	rows     []int32
	failures []expr.Failure
}

func newChain(node *plan.Match, variables []pattern.Variable, site Site) *chain {
	c := &chain{
		Site: site, node: node, out: newOutput(node.Schema()),
		partitions: state.NewMap(site.State.In("chain"), plan.KeyFields(node.Input, node.Keys), len(variables)),
	}
	event, registers, kept := plan.Columns(node.Input.Schema()), make([]*expr.Expr, len(node.Registers)), vec.Schema(nil)
	for i, f := range node.Registers {
		registers[i] = expr.Null(f.Type)
	}
	for n, v := range variables {
		step, known := &chainStep{guard: v.Guard, before: newOutput(kept)}, slices.Concat(event, registers)
		if v.Condition != nil {
			step.condition = expr.Compile(v.Condition.Substitute(known))
		}
		var next []*expr.Expr
		kept = nil
		for i, update := range v.Updates {
			if update != nil {
				registers[i] = update.Substitute(known)
			}
			if e := registers[i]; n == len(variables)-1 || !c.isSameForAllEvents(e) {
				next, kept = append(next, e), append(kept, node.Registers[i])
				registers[i] = &expr.Expr{Op: expr.Column, Type: e.Type, Index: len(event) + len(kept) - 1}
			}
		}
		step.updates, step.waiting = expr.Compile(next...), state.NewRows(site.State.In("step"+strconv.Itoa(n)), kept, 0)
		c.steps = append(c.steps, step)
	}
	return c
}

// isSameForAllEvents reports whether a register need not be kept. Floats that are one key may differ in sign.
func (c *chain) isSameForAllEvents(e *expr.Expr) bool {
	return e.Op == expr.Const || e.Op == expr.Column && slices.Contains(c.node.Keys, e.Index) && e.Type.Kind.Storage() != vec.Floats
}

// Waiting implements [Waiter].
func (c *chain) Waiting() (attempts int64) {
	for _, step := range c.steps {
		attempts += int64(step.waiting.Len())
	}
	return attempts
}

func (c *chain) Push(b *Batch) {
	if len(b.Sel) > 0 {
		c.Store.Trim()
		c.link(b)
		for n, step := range c.steps {
			sel := b.Sel
			if n > 0 {
				sel = c.carry(b, n)
			}
			c.try(step, b, sel)
		}
		c.skip(b)
		c.keep(b)
		c.emit(b)
	}
	if c.node.UsesEventTime() {
		c.out.sendMarks(c.Site, b.Marks)
	} else {
		c.out.sendMarks(c.Site, b.Marks.end())
	}
}

func (c *chain) link(b *Batch) {
	c.groups.Resize(b.Rows)
	c.partitions.Upsert(columnsAt(c.out.Cols[:0], b, c.node.Keys), b.Sel, c.groups.IDs, c.groups.Records)
	previous, firsts, n := vec.Resize(c.previous, b.Rows), vec.Resize(c.firsts, len(b.Sel)), 0
	for _, row := range b.Sel {
		latest := &c.groups.Records[row][0]
		previous[row], firsts[n], *latest = int32(*latest)-1, row, uint64(row+1)
		n += vec.Bit(previous[row] < 0)
	}
	c.previous, c.firsts, c.lasts = previous, firsts[:n], c.lasts[:0]
	for _, row := range c.firsts {
		latest := &c.groups.Records[row][0]
		c.lasts, *latest = append(c.lasts, int32(*latest)-1), 0
	}
}

// carry brings to a step the attempts that passed the one before, and returns the rows that they meet.
func (c *chain) carry(b *Batch, n int) []int32 {
	step, earlier := c.steps[n], c.steps[n-1]
	meets, to, from, carried := vec.Resize(c.flags, b.Rows), vec.Resize(c.to, len(b.Sel)), vec.Resize(c.from, len(b.Sel)), 0
	previous, passed := c.previous, earlier.passed
	for _, row := range b.Sel {
		met := passed[previous[row]+1]
		meets[row], to[carried], from[carried] = met, row, previous[row]
		carried += vec.Bit(met)
	}
	step.before.reset(b.Rows)
	for i, v := range step.before.Cols {
		v.Copy(to, earlier.after[i], from[:carried])
	}
	c.ids, to = c.ids[:0], to[:0]
	for _, row := range c.firsts {
		if id := &c.groups.Records[row][n]; *id != uint64(state.None) {
			c.ids, to, meets[row], *id = append(c.ids, state.ID(*id)), append(to, row), true, uint64(state.None)
		}
	}
	earlier.waiting.Load(c.ids, step.before.Cols, to, &step.before.arena)
	earlier.waiting.RemoveAll(c.ids)
	c.flags, c.to, c.from, c.sel = meets, to, from, vec.Where(c.sel, b.Sel, meets, true)
	return c.sel
}

// try offers some rows to the attempts that are at a step.
func (c *chain) try(step *chainStep, b *Batch, sel []int32) {
	c.cols, step.failures = append(append(c.cols[:0], b.Cols...), step.before.Cols...), step.failures[:0]
	eval := func(p *expr.Program) []*vec.Vector {
		results, failures := p.Eval(c.cols, b.Rows, step.rows, c.Now)
		step.failures, step.rows = append(step.failures, failures...), expr.WithoutFailed(step.rows, failures)
		return results
	}
	if step.rows = append(step.rows[:0], sel...); step.guard != plan.NoColumn {
		step.rows = b.Cols[step.guard].True(step.rows, sel)
	}
	if step.condition != nil {
		holds := eval(step.condition)[0]
		step.rows = holds.True(step.rows, step.rows)
	}
	step.after, step.passed = eval(step.updates), vec.Resize(step.passed, b.Rows+1)
	clear(step.passed)
	for _, row := range step.rows {
		step.passed[row+1] = true
	}
}

// skip drops the attempts that overlap a match, if those do not count, and then reports the failures of the rest.
func (c *chain) skip(b *Batch) {
	last, whole := c.steps[len(c.steps)-1], uint8(len(c.steps))
	c.unmatched = vec.Resize(c.unmatched, b.Rows)
	for _, row := range b.Sel {
		if c.unmatched[row] = whole; c.node.Skip == pattern.PastLast && c.previous[row] >= 0 {
			c.unmatched[row] = min(c.unmatched[c.previous[row]]+1, whole) * uint8(vec.Bit(!last.passed[c.previous[row]+1]))
			last.passed[row+1] = last.passed[row+1] && c.unmatched[row] >= whole-1
		}
	}
	c.failures = c.failures[:0]
	for n, step := range slices.Backward(c.steps) { // the oldest attempt first
		c.failures = append(c.failures, slices.DeleteFunc(step.failures, func(f expr.Failure) bool { return int(c.unmatched[f.Row]) < n })...)
	}
	for _, f := range expr.FirstOfEachRow(c.failures) {
		c.fail(b, f.Row, f.Err)
	}
}

// keep stores the attempts that are open after each partition's last row.
func (c *chain) keep(b *Batch) {
	c.stored.Resize(b.Rows)
	matched := c.steps[len(c.steps)-1].passed
	for n, step := range c.steps[:len(c.steps)-1] {
		c.sel = c.sel[:0]
		for _, row := range c.lasts {
			if step.passed[row+1] && int(c.unmatched[row]) >= n && (c.node.Skip != pattern.PastLast || !matched[row+1]) {
				c.sel = append(c.sel, row)
			}
		}
		step.waiting.Add(step.after, c.sel, c.stored.IDs, c.stored.Records)
		for _, row := range c.sel {
			c.groups.Records[row][n+1] = uint64(c.stored.IDs[row])
		}
	}
	c.ids = c.ids[:0]
	for _, row := range c.lasts {
		if slices.Max(c.groups.Records[row][:len(c.steps)]) == 0 {
			c.ids = append(c.ids, c.groups.IDs[row])
		}
	}
	c.partitions.RemoveAll(c.ids)
}

func (c *chain) emit(b *Batch) {
	out, last, time := c.out, c.steps[len(c.steps)-1], len(c.node.Keys)
	out.Rows, out.Sel, out.Seq = b.Rows, vec.Where(out.Sel, last.rows, last.passed[1:], true), b.Seq
	copy(out.Cols[time+1:], last.after)
	if c.node.UsesEventTime() {
		out.Cols[time] = b.Cols[c.node.Time]
	} else {
		out.Cols[time].Reset(b.Rows)
		for _, row := range out.Sel {
			out.Cols[time].Ints[row] = c.Now
		}
	}
	if len(out.Sel) > 0 {
		out.send(c.Site)
	}
}
