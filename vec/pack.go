package vec

import "slices"

// Pack returns the ARRAY of the rows of v from start up to end, in arena.
func (v *Vector) Pack(start, end int32, arena *Arena) string {
	n := int(end - start)
	size := n * dataWidths[v.Type.Kind.Storage()]
	if v.HasNulls() || v.Type.Kind.Storage() == Strings {
		size = 0
		for row := start; row < end; row++ {
			size += v.dataSize(row)
		}
	}
	list := arena.Reserve(size + n*markSize)[:size+n*markSize]
	data, marks := list[:0], list[size:size]
	for row := start; row < end; row++ {
		null := v.IsNull(row)
		if !null {
			data = v.appendData(data, row)
		}
		marks = le.AppendUint32(marks, uint32(len(data)<<1|Bit(null)))
	}
	return arena.Keep(list)
}

var dataWidths = [...]int{Bools: 1, Ints: 8, Floats: 8, Decimals: 16, Strings: 0}

func (v *Vector) dataSize(row int32) int {
	switch {
	case v.IsNull(row):
		return 0
	case len(v.Strings) > 0:
		return len(v.Strings[row])
	}
	return dataWidths[v.Type.Kind.Storage()]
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
			for i, row := range rows {
				places[i].marks += part.dataSize(row)
			}
		}
		for i := range places {
			places[i] = place{total, total, total + places[i].marks}
			total = places[i].marks + len(parts)*markSize
		}
		lists := arena.Reserve(total)[:total]
		for n, part := range parts {
			part.scatter(lists, n*markSize, places, rows)
		}
		all := arena.Keep(lists)
		for i, row := range rows {
			v.Strings[row] = all[places[i].start : places[i].marks+len(parts)*markSize]
		}
	}
}

// place is where a list that is being written starts, takes its next item, and has its marks.
type place struct{ start, next, marks int }

// scatter adds each of the rows to its own list.
func (v *Vector) scatter(lists []byte, mark int, places []place, rows []int32) {
	storage := v.Type.Kind.Storage()
	for i, row := range rows {
		p, null := &places[i], v.IsNull(row)
		switch {
		case null:
		case storage == Ints:
			le.PutUint64(lists[p.next:], uint64(v.Ints[row]))
			p.next += 8
		case storage == Strings:
			p.next += copy(lists[p.next:], v.Strings[row])
		default:
			p.next = len(v.appendData(lists[:p.next], row))
		}
		le.PutUint32(lists[p.marks+mark:], uint32((p.next-p.start)<<1|Bit(null)))
	}
}

// Unpack sets the selected rows of v, none of which is NULL so far, to item i of the same rows of lists.
func (v *Vector) Unpack(lists []string, i int, sel []int32) {
	storage := v.Type.Kind.Storage()
	for _, row := range sel {
		switch it := List(lists[row]).At(i); {
		case storage == Ints && !it.Null:
			v.Ints[row] = it.Int()
		case storage == Strings && !it.Null:
			v.Strings[row] = it.Data
		default:
			v.SetItem(row, it)
		}
	}
}
