package vec

import (
	"slices"
	"unsafe"
)

var dataWidths = [...]int{Bools: 1, Ints: 8, Floats: 8, Decimals: 16, Strings: 0}

// measure adds the size of each of the rows to that of its list.
func (v *Vector) measure(places []place, rows []int32) {
	width := dataWidths[v.Type.Kind.Storage()]
	for i, row := range rows {
		switch {
		case v.IsNull(row):
		case width == 0:
			places[i].marks += len(v.Strings[row])
		default:
			places[i].marks += width
		}
	}
}

// PackRows sets the selected rows of v, a ROW or an ARRAY, to lists of the same rows of parts. It goes a
// column at a time, so that it decides on each type once for many rows.
func (v *Vector) PackRows(parts []*Vector, sel []int32, arena *Arena) {
	const run = 128 // rows whose lists stay in the nearest cache
	var places [run]place
	for rows := range slices.Chunk(sel, run) {
		places, total := places[:len(rows)], 0
		clear(places)
		for _, part := range parts {
			part.measure(places, rows)
		}
		for i := range places {
			places[i] = place{total, total, total + places[i].marks}
			total = places[i].marks + len(parts)*markSize
		}
		lists := arena.Reserve(total)[:total]
		for n, part := range parts {
			part.scatter(unsafe.Pointer(unsafe.SliceData(lists)), n*markSize, places, rows)
		}
		all := arena.Keep(lists)
		for i, row := range rows {
			v.Strings[row] = all[places[i].start : places[i].marks+len(parts)*markSize]
		}
	}
}

// place is where a list that is being written starts, takes its next item, and has its marks.
type place struct{ start, next, marks int }

// scatter adds each of the rows to its own list. It checks no bounds, as the rows have been measured.
func (v *Vector) scatter(lists unsafe.Pointer, mark int, places []place, rows []int32) {
	storage, nulls := v.Type.Kind.Storage(), v.Nulls
	places = places[:len(rows)]
	for i, row := range rows {
		p, null := &places[i], len(nulls) > 0 && nulls[row]
		to := unsafe.Add(lists, p.next)
		switch {
		case null:
		case storage == Ints:
			le.PutUint64((*[8]byte)(to)[:], uint64(v.Ints[row]))
			p.next += 8
		case storage == Floats:
			le.PutUint64((*[8]byte)(to)[:], CanonicalBits(v.Floats[row]))
			p.next += 8
		case storage == Strings:
			p.next += copy(unsafe.Slice((*byte)(to), p.marks-p.next), v.Strings[row])
		default:
			p.next += len(v.appendData(unsafe.Slice((*byte)(to), p.marks-p.next)[:0], row))
		}
		le.PutUint32((*[markSize]byte)(unsafe.Add(lists, p.marks+mark))[:], uint32((p.next-p.start)<<1|Bit(null)))
	}
}

// Unpack sets the selected rows of v, none of which is NULL so far, to field i of the same rows of ROW
// values that have n fields.
func (v *Vector) Unpack(rows []string, i, n int, sel []int32) {
	storage := v.Type.Kind.Storage()
	for _, row := range sel {
		l := List(rows[row])
		if len(l) < n*markSize {
			v.SetNull(row)
			continue
		}
		at := len(l) - (n-i)*markSize
		switch mark := l.mark(at); {
		case mark&1 != 0:
			v.SetNull(row)
		case storage == Ints:
			v.Ints[row] = Item{Data: string(l[mark>>1-8:])}.Int()
		case storage == Floats:
			v.Floats[row] = Item{Data: string(l[mark>>1-8:])}.Float()
		case storage == Strings && i > 0:
			v.Strings[row] = string(l[l.mark(at-markSize)>>1 : mark>>1])
		case storage == Strings:
			v.Strings[row] = string(l[:mark>>1])
		default:
			v.SetItem(row, l.At(i))
		}
	}
}
