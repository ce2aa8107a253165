package operator

import (
	"github.com/eventflux-go/eventflux/internal/state"
	"github.com/eventflux-go/eventflux/vec"
)

// freshRows is the rows of the batch at hand, while a keeper has yet to store their values. One that leaves
// its window within that batch is never stored.
type freshRows struct {
	sel     []int32
	first   int64  // the arrival of sel[0]
	settled []bool // for each of sel, whether it is stored or need not be
	staying []int32
}

// indexOf returns the place of a row in sel, or a negative number.
func (f *freshRows) indexOf(r *keptRow) int {
	if len(f.sel) == 0 {
		return -1
	}
	return int(r.arrival - f.first)
}

// settle is indexOf, and also spares the row from being stored at the end of the batch.
func (f *freshRows) settle(r *keptRow) int {
	i := f.indexOf(r)
	if i >= 0 {
		f.settled[i] = true
	}
	return i
}

// beginFresh is begin, for an owner that reads rows only through enqueue.
func (k *keeper) beginFresh(b *Batch) {
	k.reserve(b, b.Sel)
	f := &k.fresh
	f.sel, f.first, f.settled = b.Sel, *k.arrivals+1, vec.Resize(f.settled, len(b.Sel))
	clear(f.settled)
}

func (k *keeper) storeFresh() {
	f := &k.fresh
	f.staying = f.staying[:0]
	for i, row := range f.sel {
		if !f.settled[i] {
			f.staying = append(f.staying, row)
		}
	}
	k.rows.Fill(k.cols, f.staying, k.added.IDs)
	f.sel = nil
}

// enqueue adds a row to a queue, which must be drained before the batch at hand ends.
func (k *keeper) enqueue(q *outgoing, id state.ID) *keptRow {
	r := k.peek(id)
	if i := k.fresh.indexOf(r); i >= 0 {
		q.addFresh(k.fresh.sel[i])
	} else {
		q.addStored(id)
	}
	return r
}
