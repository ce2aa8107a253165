package scan

import "github.com/eventflux-go/eventflux/vec"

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
	way.visit(way.to, row)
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
		key = w.text.Unescape(key, &w.keys)
	}
	if w.Closed && n.onPath && n.members[key] == nil {
		return broken, nil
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
