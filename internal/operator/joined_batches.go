package operator

import (
	"github.com/eventflux-go/eventflux/internal/plan"
	"github.com/eventflux-go/eventflux/internal/state"
)

// joinedBatches is [release] for joined rows, which leave when their join shows that its first window has closed.
// An empty window shows nothing, so the first close of a timeBatch only tells when the others are.
type joinedBatches struct {
	*release
	node *plan.JoinedBatches
}

func newJoinedBatches(node *plan.JoinedBatches, site Site) *joinedBatches {
	j := &joinedBatches{newKeptRelease(&node.Release, site), node}
	j.timeline = newTimeline(node.Input, node.Time, site, j.inOrder)
	return j
}

func (j *joinedBatches) inOrder(b *Batch) {
	j.Store.Trim()
	j.beginFresh(b)
	for _, row := range b.Sel {
		now, seq := j.timeOf(b, row), b.Seq[row]
		j.advance(now, seq)
		id, window := j.added.IDs[row], j.windowOf.IDs[row]
		w, r := j.window(window), j.row(id)
		*j.arrivals++
		r.id, r.arrival = id, *j.arrivals
		if b.Cols[j.node.Arrival].Ints[row] != 0 {
			if w.started && w.size == 0 {
				j.timers.Add(state.Timer{Time: j.endOf(w, now), Order: r.arrival, ID: window})
			}
			j.enlist(w, id)
		} else if j.retire(id); !w.started {
			if j.Kind == plan.KeepTimeBatch {
				w.started, w.mark = true, b.Cols[j.node.Stamp].Ints[row]
			}
			j.closeBatch(window, seq)
		}
	}
	j.follow(b.Marks)
	if end := b.Marks.end(); end.Seq != nil && j.Kind != plan.KeepLengthBatch {
		j.closeRest(end.Seq[0])
	}
	j.finish(b.Marks)
}

func (j *joinedBatches) closeBatch(window state.ID, seq int64) {
	w := j.window(window)
	j.left = j.left[:0]
	j.close(w)
	if j.noteIfEmpty(window, w); len(j.left) > 0 {
		j.emitBatch(seq)
	}
}

// closeRest ends the batches whose window was not open when the input ended, oldest first.
func (j *joinedBatches) closeRest(seq int64) {
	var open arrivals
	for window := range j.windows.All() {
		if head := j.held.Get(window).head; head != state.None {
			open.list = append(open.list, arrival{uint64(j.peek(head).arrival), window})
		}
		j.Store.Trim()
	}
	open.sort()
	for _, window := range open.list {
		j.closeBatch(window.id, seq)
	}
}
