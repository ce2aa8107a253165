package vec

import "slices"

// Builder makes one [List] after another: add an ARRAY's elements or a ROW's fields, then call Finish.
// A list within a list is either added as an item, or built in place between Open and Close. The zero
// value is ready to use. It copies what it is given.
type Builder struct {
	data  []byte
	marks []uint32 // of all the lists that are open, the innermost last
	open  Level

	// The items that are being rearranged.
	held  []byte
	spans []span
	order []int
}

// span is where an item lies among the bytes that are held.
type span struct {
	start, end uint32
	null       bool
}

// Level is where a list starts in a [Builder].
type Level struct{ data, marks int }

func (b *Builder) mark(null bool) {
	b.marks = append(b.marks, uint32((len(b.data)-b.open.data)<<1|Bit(null)))
}

// Add appends an item.
func (b *Builder) Add(it Item) {
	b.data = append(b.data, it.Data...)
	b.mark(it.Null)
}

const shortString = 16

// AddCut appends the string s[:n]. A short one is copied in one go with what follows it, which is faster.
func (b *Builder) AddCut(s string, n int) {
	const run = shortString
	if at := len(b.data); n <= run && len(s) >= run && cap(b.data)-at >= run {
		*(*[run]byte)(b.data[at : at+run]) = [run]byte(ViewBytes(s))
		b.data = b.data[:at+n]
	} else {
		b.data = append(b.data, s[:n]...)
	}
	b.mark(false)
}

// AddWord appends an integer, or the [CanonicalBits] of a float.
func (b *Builder) AddWord(word uint64) {
	b.data = le.AppendUint64(b.data, word)
	b.mark(false)
}

// AddRow appends a row of v, which may be NULL.
func (b *Builder) AddRow(v *Vector, row int32) {
	null := v.IsNull(row)
	if !null {
		b.data = v.appendData(b.data, row)
	}
	b.mark(null)
}

// AddAll appends every item of a list.
func (b *Builder) AddAll(l List) {
	for i := range l.Len() {
		b.Add(l.At(i))
	}
}

// Size returns the number of bytes that the list has so far. It must stay below 2 GiB.
func (b *Builder) Size() int { return len(b.data) + len(b.marks)*markSize }

// Reset forgets all that was added.
func (b *Builder) Reset() { b.data, b.marks, b.open = b.data[:0], b.marks[:0], Level{} }

// Open starts a list that will be the next item of the present one. Close takes its result.
func (b *Builder) Open() (outer Level) {
	outer, b.open = b.open, Level{len(b.data), len(b.marks)}
	return outer
}

// Close ends the list that Open started.
func (b *Builder) Close(outer Level) {
	data := b.data
	for _, mark := range b.marks[b.open.marks:] {
		data = le.AppendUint32(data, mark)
	}
	b.data, b.marks, b.open = data, b.marks[:b.open.marks], outer
	b.mark(false)
}

// Finish returns the list, which lies in arena, and starts the next.
func (b *Builder) Finish(arena *Arena) string {
	list := append(arena.Reserve(b.Size()), b.data...)
	for _, mark := range b.marks {
		list = le.AppendUint32(list, mark)
	}
	b.Reset()
	return arena.Keep(list)
}

// hold moves the items out of the open list, and returns how many there are.
func (b *Builder) hold() int {
	b.spans = b.spans[:0]
	start := uint32(0)
	for _, mark := range b.marks[b.open.marks:] {
		b.spans, start = append(b.spans, span{start, mark >> 1, mark&1 != 0}), mark>>1
	}
	b.held = append(append(b.held[:0], b.data[b.open.data:]...), make([]byte, shortString)...)
	b.data, b.marks = b.data[:b.open.data], b.marks[:b.open.marks]
	return len(b.spans)
}

func (b *Builder) heldItem(i int) Item {
	return Item{Data: View(b.held[b.spans[i].start:b.spans[i].end])}
}

func (b *Builder) addHeld(i int) {
	if i < 0 || b.spans[i].null {
		b.mark(true)
	} else {
		b.AddCut(View(b.held[b.spans[i].start:]), int(b.spans[i].end-b.spans[i].start))
	}
}

// Arrange replaces the open list by its items at the given places. A negative place gives NULL.
func (b *Builder) Arrange(places []int) {
	b.hold()
	for _, i := range places {
		b.addHeld(i)
	}
}

// MakeMap turns the open list, which has keys and values in turn, into a MAP. No key may be NULL. Where a
// key is repeated, its last value counts.
func (b *Builder) MakeMap(key Kind) {
	b.order = b.order[:0]
	for i := range b.hold() / 2 {
		b.order = append(b.order, 2*i)
	}
	repeated := false
	slices.SortFunc(b.order, func(i, j int) int {
		if order := CompareItems(key, b.heldItem(i), b.heldItem(j)); order != 0 {
			return order
		}
		repeated = true
		return j - i
	})
	if repeated {
		b.order = slices.CompactFunc(b.order, func(i, j int) bool { return b.heldItem(i) == b.heldItem(j) })
	}
	for half := range 2 {
		outer := b.Open()
		for _, i := range b.order {
			b.addHeld(i + half)
		}
		b.Close(outer)
	}
}
