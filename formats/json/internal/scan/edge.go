package scan

import (
	"math/bits"
	"slices"
	"unsafe"

	"github.com/eventflux-go/eventflux/vec"
)

// maxLiteral is the longest literal that is learnt. A comparison must not reach past the padding.
const maxLiteral = 96

// edge is a literal stretch of a record, such as `,"price":`, and the value that follows it.
type edge struct {
	route
	length  int
	literal [maxLiteral]byte
	mask    [maxLiteral]byte // all ones for each byte of the literal
}

// route is where an edge leads.
type route struct {
	to    *node // nil at the end of the record
	via   *node // the outermost value that it begins: to, or an ancestor
	reads reads
	kind  Kind // of a constant
	size  int  // of a constant
}

// reads names the loop that reads an edge's values.
type reads uint8

const (
	readsEnd      reads = iota
	readsString         // the literal ends with the opening quote
	readsInteger        // of up to 15 digits
	readsNumber         // of any form
	readsConstant       // the literal ends with all of it: a keyword, or an empty container
	readsNested         // the literal ends with the opening bracket
)

// learn adds an edge. When n has all that it may, now and then it replaces the one that is used least.
func (n *node) learn(way route, literal string) *edge {
	switch {
	case len(literal) > maxLiteral:
		return nil
	case slices.ContainsFunc(n.edges, func(e *edge) bool { return e.route == way && string(e.literal[:e.length]) == literal }):
		return nil
	case len(n.edges) < maxEdges:
		n.edges = append(n.edges, new(edge))
	case n.misses < missesToReplace:
		n.misses++
		return nil
	}
	e := n.edges[len(n.edges)-1]
	n.misses, *e = 0, edge{route: way, length: len(literal)}
	for i := range copy(e.literal[:], literal) {
		e.mask[i] = 0xff
	}
	return e
}

func (r *route) visit(rows []cursor) {
	for n := r.to; n != r.via.parent && n.parent != nil; n = n.parent {
		if n.opener != 0 {
			n.visit(rows)
		}
	}
}

// follow moves the rows that fit e over it, and returns the others in the same array.
func (w *Walker) follow(e *edge, rows []cursor) []cursor {
	taken := e.match(w.text.base, rows, w.hits)
	if taken == 0 {
		return rows
	}
	hits, rest := w.hits[:taken], rows[:len(rows)-taken]
	if e.to == nil {
		for _, c := range hits {
			if int(c.pos)+e.length != int(w.spans[c.row].End) {
				rest = append(rest, c)
			}
		}
		return rest
	}
	e.visit(hits)

	to, had := e.to, len(e.to.waiting)
	to.waiting = slices.Grow(to.waiting, taken)
	done, n := to.waiting[had:had+taken], 0
	switch e.reads {
	case readsString:
		n = w.strings(e, hits, done)
	case readsInteger:
		n = w.integers(e, hits, done)
	case readsConstant:
		n = w.constants(e, hits, done)
	default:
		n = w.values(e, hits, done)
	}
	if to.waiting = to.waiting[:had+n]; had == 0 && n > 0 {
		w.active = append(w.active, to)
	}
	return append(rest, w.odd[:taken-n]...)
}

// match moves the rows that start with the literal to hits, and closes the gaps in rows. It returns
// how many it has moved.
func (e *edge) match(base unsafe.Pointer, rows, hits []cursor) (n int) {
	literal, mask := unsafe.Pointer(&e.literal), unsafe.Pointer(&e.mask)
	for i, c := range rows {
		at := unsafe.Add(base, c.pos)
		differ := (wordAt(at, 0)^wordAt(literal, 0))&wordAt(mask, 0) | (wordAt(at, 8)^wordAt(literal, 8))&wordAt(mask, 8)
		for j := 16; j < e.length; j += 8 {
			differ |= (wordAt(at, j) ^ wordAt(literal, j)) & wordAt(mask, j)
		}
		*slot(hits, n), *slot(rows, i-n) = c, c
		n += vec.Bit(differ == 0)
	}
	return n
}

// The loops below read the value of each hit into its cell. They put the rows that they have read in
// done and count them, and put the others in w.odd, for another edge or a step to deal with.

func (w *Walker) strings(e *edge, hits, done []cursor) (n int) {
	t, cells, odd := w.text, e.to.cells, w.odd
	base, specials := t.base, unsafe.Pointer(unsafe.SliceData(t.specials))
	for i, c := range hits {
		start := int(c.pos) + e.length
		// Two words, so that the common lengths take no branch.
		near, far := wordAt(specials, start>>3)>>(start&7), wordAt(specials, start>>3+8)
		end := start&^7 + 64 + bits.TrailingZeros64(far|1<<63)
		if first := start + bits.TrailingZeros64(near|1<<63); near != 0 {
			end = first
		}
		if near|far == 0 {
			end = t.nextSpecial(end)
		}
		*slot(cells.Kinds, int(c.row)), *slot(cells.Texts, int(c.row)) = Plain, view(base, start, end)
		*slot(done, n), *slot(odd, i-n) = cursor{int32(end + 1), c.row}, c
		n += vec.Bit(byteAt(base, end) == '"')
	}
	failed := 0
	for _, c := range odd[:len(hits)-n] {
		start := int(c.pos) + e.length
		next, kind := t.quoted(start + len(cells.Texts[c.row]))
		if next == broken {
			odd[failed] = c
			failed++
			continue
		}
		cells.Kinds[c.row], cells.Texts[c.row] = kind, view(base, start, next-1)
		done[n] = cursor{int32(next), c.row}
		n++
	}
	return n
}

func (w *Walker) integers(e *edge, hits, done []cursor) (n int) {
	base, cells, odd := w.text.base, e.to.cells, w.odd
	for i, c := range hits {
		start := int(c.pos) + e.length
		first := start + vec.Bit(byteAt(base, start) == '-')
		digits := leadingDigits(wordAt(base, first))
		digits += leadingDigits(wordAt(base, first+8)) & -(digits >> 3)
		end := first + digits
		*slot(cells.Kinds, int(c.row)), *slot(cells.Texts, int(c.row)) = Integer, view(base, start, end)
		*slot(done, n), *slot(odd, i-n) = cursor{int32(end), c.row}, c
		n += int(endsNumber[byteAt(base, end)] & (mayLead[byteAt(base, first)] | uint8(vec.Bit(digits == 1))))
	}
	return n
}

var (
	endsNumber = [256]uint8{',': 1, '}': 1, ']': 1, ' ': 1, '\n': 1, '\r': 1, '\t': 1}
	mayLead    = [256]uint8{'1': 1, 1, 1, 1, 1, 1, 1, 1, 1}
)

func (w *Walker) constants(e *edge, hits, done []cursor) int {
	cells := e.to.cells
	for i, c := range hits {
		end := int(c.pos) + e.length
		cells.Kinds[c.row], cells.Texts[c.row] = e.kind, view(w.text.base, end-e.size, end)
		done[i] = cursor{int32(end), c.row}
	}
	return len(hits)
}

// values reads numbers or nested values by the grammar.
func (w *Walker) values(e *edge, hits, done []cursor) (n int) {
	t, cells := w.text, e.to.cells
	for i, c := range hits {
		start, end, kind := int(c.pos)+e.length, 0, Nested
		if e.reads == readsNumber {
			end, kind = t.number(start)
		} else {
			start--
			end = t.container(start, int(w.spans[c.row].End), w.maxDepth-e.to.depth)
		}
		if end == broken {
			w.odd[i-n] = c
			continue
		}
		cells.Kinds[c.row], cells.Texts[c.row] = kind, view(t.base, start, end)
		done[n] = cursor{int32(end), c.row}
		n++
	}
	return n
}
