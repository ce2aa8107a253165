package operator

import (
	"github.com/eventflux-go/eventflux/internal/aggregate"
	"github.com/eventflux-go/eventflux/internal/plan"
	"github.com/eventflux-go/eventflux/internal/state"
	"github.com/eventflux-go/eventflux/vec"
)

// lead emits each row with values from a later one of its partition.
//
// Invariant: each partition queues its last Offset rows, and the first *listed words of list name the partitions.
type lead struct {
	Site
	*partitions
	node   *plan.Lead
	rows   *state.Rows
	list   state.Array
	listed *int64

	stored aggregate.Groups
	ids    []state.ID
	from   []int32
	out    *output
}

func newLead(node *plan.Lead, site Site) *lead {
	return &lead{
		Site: site, node: node, out: newOutput(node.Schema()),
		partitions: newPartitions(site, node.Input, node.Keys, state.WordsOf[rowQueue](), 0),
		rows:       state.NewRows(site.State, plan.Nullable(node.Input.Schema()), 1),
		list:       state.NewArray(site.State, "list"), listed: &site.State.Numbers("lead")[0],
	}
}

// Waiting implements [Waiter].
func (l *lead) Waiting() int64 { return int64(l.rows.Len()) }

func (l *lead) Push(b *Batch) {
	if len(b.Sel) > 0 {
		l.take(b)
	}
	// The rows have fallen behind the watermark, so only the end matters to what follows.
	if end := b.Marks.end(); end.Seq != nil {
		l.drain(end.Seq[0])
		l.out.sendMarks(l.Site, end)
	}
}

func (l *lead) take(b *Batch) {
	l.Store.Trim()
	l.find(b, b.Sel)
	for _, row := range l.added {
		l.list.Set(int(*l.listed), uint64(l.groups.IDs[row]))
		*l.listed++
	}
	l.stored.Resize(b.Rows)
	l.rows.Add(b.Cols, b.Sel, l.stored.IDs, l.stored.Records)
	l.from = l.from[:0]
	for _, row := range b.Sel {
		queue := state.As[rowQueue](l.groups.Records[row])
		if queue.push(l.rows, l.stored.IDs[row]); queue.count > l.node.Offset {
			l.ids, l.from = append(l.ids, queue.pop(l.rows)), append(l.from, row)
		}
	}
	for i, v := range l.load(true) {
		v.Copy(l.out.Sel, b.Cols[l.node.Values[i]], l.from)
	}
	for i, row := range l.from {
		l.out.Seq[i] = b.Seq[row]
	}
	l.out.send(l.Site)
}

// drain emits the rows that nothing follows.
func (l *lead) drain(seq int64) {
	flush := func() {
		values := l.load(false)
		for _, row := range l.out.Sel {
			for _, v := range values {
				v.SetNull(row)
			}
			l.out.Seq[row] = seq
		}
		l.out.send(l.Site)
		l.Store.Trim()
	}
	for i := range int(*l.listed) {
		for queue := *state.As[rowQueue](l.byKey.Get(state.ID(l.list.Get(i)))); queue.count > 0; {
			if l.ids = append(l.ids, queue.pop(l.rows)); len(l.ids) == l.BatchRows {
				flush()
			}
		}
	}
	flush()
	*l.listed = 0
}

// load moves the listed rows to the output, and returns the columns for the values that follow them.
func (l *lead) load(hasLead bool) (values []*vec.Vector) {
	out, last := l.out, len(l.out.Cols)-1
	out.reset(len(l.ids))
	l.rows.Load(l.ids, out.Cols, out.Sel, &out.arena)
	for i, id := range l.ids {
		out.Cols[last].Bools[i] = hasLead
		l.rows.Remove(id)
	}
	l.ids = l.ids[:0]
	return out.Cols[last-len(l.node.Values) : last]
}
