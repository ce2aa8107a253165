package scan

import (
	"math"

	"github.com/eventflux-go/eventflux/connector"
	"github.com/eventflux-go/eventflux/vec"
)

// Walker validates records and fills cells from them. What it has learnt changes only its speed: an
// edge does exactly what [Walker.step] would do for the rows that it takes.
type Walker struct {
	maxDepth     int
	start, root  *node   // before and after the record's one value
	containers   []*node // those on a wanted path
	explored     []*node // the others that are entered
	understudies map[*node]*node
	strangers    int
	wanted       []*Cells
	unwanted     Cells // written and never read, which saves the loops a test

	text   *Text
	spans  []connector.Span
	active []*node // those with rows waiting
	broken []int32

	rows      []cursor
	odd       []int32
	foldedKey []byte
	keys      vec.Arena
}

// cursor is how far one row has been read.
type cursor struct{ pos, row int32 }

// Each edge that is tried costs a row about a twentieth of what a step does.
const (
	maxEdges        = 12
	missesToReplace = 64
)

// NewWalker returns a walker for records that nest no deeper than maxDepth.
func NewWalker(maxDepth int) *Walker {
	w := &Walker{maxDepth: maxDepth, start: &node{}, understudies: map[*node]*node{}}
	w.root = &node{cells: &w.unwanted}
	return w
}

// Walk reads the records at spans, each as one row. It returns the rows that are not valid JSON, in no
// order; their cells mean nothing.
func (w *Walker) Walk(text *Text, spans []connector.Span) (broken []int32) {
	w.text, w.spans, w.broken = text, spans, w.broken[:0]
	w.unwanted.reset(len(spans))
	for _, cells := range w.wanted {
		cells.reset(len(spans))
	}
	for _, n := range w.containers {
		n.visited = vec.Resize(n.visited, len(spans))
		clear(n.visited)
	}
	w.rows, w.odd = vec.Resize(w.rows, len(spans)), vec.Resize(w.odd, len(spans))
	for row, span := range spans {
		w.rows[row] = cursor{span.Start, int32(row)}
	}
	for w.advance(w.start, w.rows); len(w.active) > 0; {
		n := w.fullest()
		w.rows, n.waiting = append(w.rows[:0], n.waiting...), n.waiting[:0]
		w.advance(n, w.rows)
	}
	if len(w.understudies) > 0 {
		w.standIn()
	}
	w.retreat()
	return w.broken
}

// fullest takes the node with the most rows off the active list. Going there first keeps the loops
// long, as rows that skipped a key are caught up by the others.
func (w *Walker) fullest() *node {
	best, last := 0, len(w.active)-1
	for i, n := range w.active {
		if len(n.waiting) > len(w.active[best].waiting) {
			best = i
		}
	}
	n := w.active[best]
	w.active[best], w.active = w.active[last], w.active[:last]
	return n
}

// advance moves rows that stand at n past their next value.
func (w *Walker) advance(n *node, rows []cursor) {
	n.traffic += len(rows)
	previous := math.MaxInt
	for i := 0; i < len(n.edges) && len(rows) > 0; i++ {
		e, before := n.edges[i], len(rows)
		rows = w.follow(e, rows)
		if merit := (before - len(rows)) * e.weight; merit > previous {
			n.edges[i-1], n.edges[i] = e, n.edges[i-1]
		} else {
			previous = merit
		}
	}
	for len(rows) > 0 {
		last := len(rows) - 1
		e := w.step(n, rows[last:])
		if rows = rows[:last]; e != nil {
			rows = w.follow(e, rows)
		}
	}
}

// step moves one row that fits no edge of n past its next value, and returns the edge that it has
// learnt from that, if any.
func (w *Walker) step(n *node, row []cursor) *edge {
	t, c := w.text, row[0]
	end := int(w.spans[c.row].End)
	pos, way := w.seek(n, int(c.pos), end)
	switch {
	case pos == broken:
		w.broken = append(w.broken, c.row)
		return nil
	case way.to == nil:
		return n.learn(way, view(t.base, int(c.pos), pos))
	}
	stop, kind := t.value(pos, end, w.maxDepth-way.to.depth)
	if stop == broken {
		w.broken = append(w.broken, c.row)
		return nil
	}
	way.visit(row)
	quote := vec.Bit(kind&String != 0)
	w.arrive(way.to, c.row, kind, pos+quote, stop-quote, stop)

	switch first := t.at(pos); {
	case kind&String != 0:
		way.reads, pos = readsString, pos+1
	case first == '-' || first-'0' < 10:
		way.reads = readsNumber
	case kind == Nested && first != way.to.opener:
		way.reads, pos = readsNested, pos+1
	default:
		way.reads, way.kind, way.size, pos = readsConstant, kind, stop-pos, stop
	}
	return n.learn(way, view(t.base, int(c.pos), pos))
}

// seek reads from the end of n's value to the start of the next value that is not entered, or
// else to the end of the record.
func (w *Walker) seek(n *node, pos, end int) (int, route) {
	t := w.text
	if pos = t.space(pos, end); n == w.start {
		n = w.root
	} else {
		for ; n != w.root && t.at(pos) == Closer(n.parent.opener); n = n.parent {
			pos = t.space(pos+1, end)
		}
		switch {
		case n == w.root && pos == end:
			return pos, route{}
		case n == w.root || t.at(pos) != ',':
			return broken, route{}
		}
		pos, n = w.enter(n.parent, n.index+1, t.space(pos+1, end), end)
	}
	via := n
	for pos != broken && n.depth < w.maxDepth && w.enters(n, t.at(pos)) {
		inner := t.space(pos+1, end)
		if t.at(inner) == Closer(n.opener) {
			break
		}
		pos, n = w.enter(n, 0, inner, end)
	}
	return pos, route{via: via, to: n}
}

// enter finds the child of n that starts at pos, and where its value starts.
func (w *Walker) enter(n *node, index, pos, end int) (int, *node) {
	if n.opener == '[' {
		return pos, n.element(index)
	}
	pos, key, kind := w.text.key(pos, end)
	switch {
	case pos == broken:
		return broken, nil
	case kind == Escaped:
		w.keys.Reset()
		key, _ = w.text.Unescape(key, &w.keys)
	}
	return pos, w.member(n, key)
}

// arrive stores the value of one row, which goes on from next.
func (w *Walker) arrive(n *node, row int32, kind Kind, start, end, next int) {
	n.cells.Kinds[row], n.cells.Texts[row] = kind, view(w.text.base, start, end)
	if len(n.waiting) == 0 {
		w.active = append(w.active, n)
	}
	n.waiting = append(n.waiting, cursor{int32(next), row})
}

// standIn fills the cells whose key was found only in another letter case.
func (w *Walker) standIn() {
	for exact, other := range w.understudies {
		for row, kind := range exact.cells.Kinds {
			if kind == Missing {
				exact.cells.Kinds[row], exact.cells.Texts[row] = other.cells.Kinds[row], other.cells.Texts[row]
			}
		}
	}
}
