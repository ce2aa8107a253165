package operator

import (
	"slices"

	"github.com/eventflux-go/eventflux/internal/expr"
	"github.com/eventflux-go/eventflux/internal/plan"
	"github.com/eventflux-go/eventflux/vec"
)

// storeLookup joins events with the rows that they find in an outside table. It waits for the round's end, by when
// the table has the round's writes, and shows each event those that came before it.
type storeLookup struct {
	Site
	node    *plan.Join
	lookup  *plan.StoreLookup
	events  *Merge
	passing *plan.Side
	finder  *finder
	keyCols []*vec.Vector

	// The candidates: each row that an event finds, and then "" for the event by itself, if it may be padded.
	rows      []string
	eventOf   []int32
	failures  []expr.Failure
	matched   int32 // the latest event that has had a match
	tableCols []*vec.Vector
	holding   []int32
	keys      [2]vec.Vector

	filters          []*expr.Program
	values, residual *expr.Program
	both             *output
	out              Batch
}

func newStoreLookup(node *plan.Join, lookup *plan.StoreLookup, site Site) *storeLookup {
	l := &storeLookup{
		Site: site, node: node, lookup: lookup, passing: &node.Sides[1-lookup.Side], both: newOutput(node.Both()),
		finder:    site.Tables[lookup.Table].newFinder(lookup.Columns, newRowCache(lookup.Table)),
		tableCols: newOutput(lookup.Table.Schema).Cols, values: expr.Compile(lookup.Values...),
	}
	l.events = NewMerge(l.passing.Input.Schema(), 1, Site{Env: site.Env, Next: l})
	for _, filter := range lookup.Filters {
		l.filters = append(l.filters, expr.Compile(filter))
	}
	if node.Residual != nil {
		l.residual = expr.Compile(node.Residual)
	}
	l.out.Cols = columnsAt(nil, &l.both.Batch, node.Output)
	l.out.Origin = Origin{Schema: node.Schema(), Cols: l.out.Cols}
	return l
}

// Input implements [Junction].
func (l *storeLookup) Input(index int) Operator {
	if index == l.lookup.Side {
		return Fanout{}
	}
	return l.events.Input(0)
}

// Drain implements [Junction].
func (l *storeLookup) Drain() { l.events.Drain() }

// Renumber implements [Junction].
func (l *storeLookup) Renumber(number Renumbering) {
	l.events.Renumber(func(_ int, seq int64) int64 { return number(1-l.lookup.Side, seq) })
}

// Push takes events, in order.
func (l *storeLookup) Push(b *Batch) {
	if len(b.Sel) > 0 {
		l.keyCols = l.keyCols[:0]
		for _, place := range l.lookup.Keys {
			l.keyCols = append(l.keyCols, b.Cols[l.passing.Keys[place]])
		}
		if !l.finder.fetch(l.keyCols, b.Rows, b.Sel, l.Now) {
			return
		}
		l.join(b)
	}
	l.both.sendMarks(l.Site, b.Marks)
}

func (l *storeLookup) join(b *Batch) {
	add := func(event int32, row string) {
		if l.rows, l.eventOf = append(l.rows, row), append(l.eventOf, event); len(l.rows) == l.BatchRows {
			l.flush(b)
		}
	}
	seesOwnWrites := int64(vec.Bit(l.node.RightFirst == (l.lookup.Side == plan.Right)))
	l.matched = -1
	for _, event := range b.Sel {
		rows, err := l.finder.rows(event, b.Seq[event]+seesOwnWrites)
		if err != nil {
			l.FailInput(1-l.lookup.Side, b, event, err)
			continue
		}
		for _, row := range rows {
			add(event, row.data)
		}
		if l.passing.Preserved {
			add(event, "")
		}
	}
	l.flush(b)
}

// flush emits the candidates that the join's kind calls for.
func (l *storeLookup) flush(b *Batch) {
	if len(l.rows) == 0 {
		return
	}
	holding, out := l.evaluate(b), &l.out
	failures := expr.FirstOfEachRow(l.failures)
	out.Rows, out.Sel = len(l.rows), out.Sel[:0]
	out.Seq, out.Horizon = vec.Resize(out.Seq, out.Rows), vec.Resize(out.Horizon, out.Rows)
	for i, event := range l.eventOf {
		out.Seq[i], out.Horizon[i] = b.Seq[event], b.horizon(event)
		isFirst, emits := l.matched != event, false
		switch {
		case l.rows[i] == "":
			emits = isFirst
		case len(holding) > 0 && holding[0] == int32(i):
			emits = l.node.Kind == plan.Pairs || l.node.Kind != plan.Anti && isFirst
			holding, l.matched = holding[1:], event
		case len(failures) > 0 && failures[0].Row == int32(i):
			if isFirst || l.node.Kind == plan.Pairs {
				l.FailInput(1-l.lookup.Side, b, event, failures[0].Err)
			}
			failures = failures[1:]
		}
		if emits {
			out.Sel = append(out.Sel, int32(i))
		}
	}
	l.Next.Push(out)
	l.rows, l.eventOf, l.failures = l.rows[:0], l.eventOf[:0], l.failures[:0]
}

// evaluate fills the columns of both sides, and returns the candidates that meet every condition.
func (l *storeLookup) evaluate(b *Batch) []int32 {
	n, side := len(l.rows), &l.node.Sides[l.lookup.Side]
	l.holding = slices.DeleteFunc(append(l.holding[:0], vec.All(n)...), func(i int32) bool { return l.rows[i] == "" })
	eval := func(p *expr.Program, cols []*vec.Vector) []*vec.Vector {
		results, failures := p.Eval(cols, n, l.holding, l.Now)
		l.failures = append(l.failures, failures...)
		l.holding = slices.DeleteFunc(l.holding, func(i int32) bool {
			failed := len(failures) > 0 && failures[0].Row == i
			failures = failures[vec.Bit(failed):]
			return failed
		})
		return results
	}
	narrow := func(p *expr.Program, cols []*vec.Vector) {
		if len(l.holding) > 0 {
			holds := eval(p, cols)[0]
			l.holding = holds.True(l.holding, l.holding)
		}
	}

	l.both.reset(n)
	split := len(l.node.Sides[plan.Left].Columns)
	cols := [2][]*vec.Vector{l.both.Cols[:split], l.both.Cols[split:]}
	for i, v := range cols[1-l.lookup.Side] {
		v.Copy(l.both.Sel, b.Cols[l.passing.Columns[i]], l.eventOf)
	}
	for i := 0; l.passing.Preserved && i < len(side.Columns); i++ {
		nulls := cols[l.lookup.Side][i].NullMask()
		for row := range nulls {
			nulls[row] = true
		}
	}

	UnpackRows(l.tableCols, l.rows, l.holding)
	for _, filter := range l.filters {
		narrow(filter, l.tableCols)
	}
	if len(l.holding) == 0 {
		return nil
	}
	values := eval(l.values, l.tableCols)
	for i, v := range cols[l.lookup.Side] {
		v.Copy(l.holding, values[side.Columns[i]], l.holding)
	}
	for place, key := range side.Keys {
		if !slices.Contains(l.lookup.Keys, place) {
			l.keepEqual(values[key], b.Cols[l.passing.Keys[place]], b)
		}
	}
	if l.residual != nil {
		narrow(l.residual, l.both.Cols)
	}
	return l.holding
}

// keepEqual checks a key that the store was not asked for.
func (l *storeLookup) keepEqual(ofRows, ofEvents *vec.Vector, b *Batch) {
	rows := packRows(&l.keys[0], []*vec.Vector{ofRows}, len(l.rows), l.holding, &l.both.arena)
	events := packRows(&l.keys[1], []*vec.Vector{ofEvents}, b.Rows, b.Sel, &l.both.arena)
	l.holding = slices.DeleteFunc(l.holding, func(i int32) bool { return ofRows.IsNull(i) || rows[i] != events[l.eventOf[i]] })
}
