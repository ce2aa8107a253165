package operator

import (
	"github.com/eventflux-go/eventflux/internal/aggregate"
	"github.com/eventflux-go/eventflux/internal/plan"
	"github.com/eventflux-go/eventflux/internal/state"
	"github.com/eventflux-go/eventflux/vec"
)

// outlasts has the aggregates that choose one row's value. Each says whether a row stays a candidate after a
// newer one, given how the newer one's value compares with its own.
var outlasts = map[string]func(order int) bool{
	"min": func(order int) bool { return order > 0 }, "and": func(order int) bool { return order > 0 },
	"max": func(order int) bool { return order < 0 }, "or": func(order int) bool { return order < 0 },
	"first": func(int) bool { return true }, "last": func(int) bool { return false },
}

// slidingChoice is such an aggregate over a sliding frame. Its accumulator would keep a tree of the whole frame,
// but here rows leave in the order that they came, so a row costs the same however long the frame is.
//
// Invariant: a partition lists its candidates, oldest first, and the first is the result.
type slidingChoice struct {
	aggregate.Call
	outlasts   func(order int) bool
	rows       *state.Rows
	column     int // of the argument in rows
	listWord   int // in a partition
	linksWord  int // in a row
	result     *vec.Vector
	loadedInto []*vec.Vector // all nil but the result

	ids []state.ID
	at  []int32
}

type candidateList struct{ first, last state.ID }

type candidateLinks struct{ older, newer state.ID }

func (c *slidingChoice) list(partition state.Record) *candidateList {
	return state.As[candidateList](partition[c.listWord:])
}

func (c *slidingChoice) links(id state.ID) *candidateLinks {
	return state.As[candidateLinks](c.rows.Edit(id)[c.linksWord:])
}

func (c *slidingChoice) enter(partition state.Record, id state.ID, cols []*vec.Vector, row int32) {
	if cols[c.Arg].IsNull(row) || c.Filter != plan.NoColumn && (cols[c.Filter].IsNull(row) || !cols[c.Filter].Bools[row]) {
		return
	}
	list := c.list(partition)
	for list.first != state.None {
		if order, _ := c.rows.Compare(cols[c.Arg], row, c.rows.Get(list.last), c.column); c.outlasts(order) {
			c.links(list.last).newer, c.links(id).older, list.last = id, list.last, id
			return
		}
		if list.first == list.last {
			break
		}
		list.last = c.links(list.last).older
	}
	*list = candidateList{id, id}
}

func (c *slidingChoice) leave(partition state.Record, id state.ID) {
	if list := c.list(partition); list.first == id {
		list.first = c.links(id).newer // none if it is the last, since the newest candidate never had a newer
	}
}

func (c *slidingChoice) read(partitions []state.Record, sel []int32, arena *vec.Arena) {
	c.ids, c.at = c.ids[:0], c.at[:0]
	for _, row := range sel {
		if id := c.list(partitions[row]).first; id == state.None {
			c.result.SetNull(row)
		} else {
			c.ids, c.at = append(c.ids, id), append(c.at, row)
		}
	}
	c.rows.Load(c.ids, c.loadedInto, c.at, arena)
}
