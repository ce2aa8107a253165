package engine

import (
	"math"
	"slices"

	"github.com/eventflux-go/eventflux/connector"
	"github.com/eventflux-go/eventflux/internal/expr"
	"github.com/eventflux-go/eventflux/internal/operator"
	"github.com/eventflux-go/eventflux/vec"
)

// A source decodes only the columns that queries need, even if it may be followed. So the outlets in its front cost
// nothing until somebody wants rows, and the source's own then decodes the records again, whole.

// passesOver reports whether nobody wants the rows of this round that leave a source's front by an outlet's exit. It
// tells the feeds that are too full for them what they miss.
func (o *outlet) passesOver(s *source, exit int) bool {
	all := o.current()
	if slices.ContainsFunc(all, func(sub *subscription) bool {
		f, isFeed := sub.Subscriber.(feeder)
		return !isFeed || !f.overflows()
	}) {
		return false
	}
	for _, sub := range all {
		for _, taken := range s.slices {
			sub.Subscriber.(feeder).miss(len(rowsWithin(&taken.frame.exits[exit].Batch, taken.from, taken.to)))
		}
	}
	return true
}

// mostTaken returns how many of a batch's first rows any of some subscribers has room for.
func mostTaken(all []*subscription) (rows int) {
	for _, sub := range all {
		f, isFeed := sub.Subscriber.(feeder)
		if !isFeed || !f.Lossy {
			return math.MaxInt
		}
		rows = max(rows, f.FeedOptions.Rows)
	}
	return rows
}

// wholeRows decodes the columns that a source's frames leave out.
type wholeRows struct {
	frame
	cols []*vec.Vector
}

// widen gives a slice's batch all columns of its source's stream, in as many rows as will be taken. They last until
// the next call.
func (o *outlet) widen(b *operator.Batch, taken slice) {
	s := taken.partition.source
	if len(b.Sel) == 0 || s.stream != o.stream || slices.Min(s.Needs) == connector.NeedNow {
		return
	}
	if o.whole == nil {
		o.whole = &wholeRows{frame: frame{needs: slices.Repeat([]connector.Need{connector.NeedNow}, len(s.Needs))}}
	}
	w, f := o.whole, taken.frame
	limit := f.asked
	if all := o.current(); len(s.slices) == 1 && len(b.Changes) == 0 && !f.decoded.Binary {
		if most := mostTaken(all); 0 < most && most < len(b.Sel) {
			limit, o.sampling = int(b.Sel[most-1])+1, all
		}
	}
	w.decode(taken.partition.chunk, f.rest, f.first, limit)
	if w.cols = append(w.cols[:0], b.Cols...); s.Compute == nil {
		copy(w.cols, w.decoded.Cols)
	}
	for i, column := range s.Compute {
		if column.Op == expr.Column { // all others are computed for every row
			w.cols[i] = w.decoded.Cols[column.Index]
		}
	}
	b.Cols = w.cols
}
