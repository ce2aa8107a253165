package vec

import (
	"cmp"
	"encoding/binary"
	"math"
	"slices"
	"strings"
)

// List is an ARRAY, MAP or ROW value, as [Vector.Strings] holds it. Equal values have equal bytes, so
// whatever can copy, hash or save a string can do so for a list. Read one with [List.At] and
// [Vector.SetItem], and make one with a [Builder]:
//
//	list := vec.List(arrays.Strings[row])
//	for i := range list.Len() {
//		elements.SetItem(int32(i), list.At(i))
//	}
//
//	b.Add(elements.Item(0, &arena))
//	b.Add(vec.Item{Null: true})
//	arrays.Strings[row] = b.Finish(&arena)
//
// The bytes are part of the checkpoint format. They are the items one after another, and then for each
// a little-endian uint32: twice the offset of its end, plus 1 if it is NULL.
type List string

// Item is a value within a [List]. Its Data is empty for NULL, 1 byte for a BOOLEAN, 8 little-endian
// bytes for an integer or a float, 16 for a DECIMAL, and else the string itself. Items of one type are
// the same value if they are ==, for which reason there is only one zero and one NaN.
type Item struct {
	Data string
	Null bool
}

const markSize = 4

var le = binary.LittleEndian

func (l List) mark(at int) int { return int(le.Uint32(ViewBytes(string(l))[at:])) }

// Len returns the number of items.
func (l List) Len() int {
	if l == "" {
		return 0
	}
	return (len(l) - l.mark(len(l)-markSize)>>1) / markSize
}

// At returns item i, counted from 0, as a view of l. It is NULL if there is no such item.
func (l List) At(i int) Item {
	if l == "" {
		return Item{Null: true}
	}
	marks, start := l.mark(len(l)-markSize)>>1, 0
	if uint(i) >= uint(len(l)-marks)/markSize {
		return Item{Null: true}
	}
	if i > 0 {
		start = l.mark(marks+(i-1)*markSize) >> 1
	}
	mark := l.mark(marks + i*markSize)
	return Item{string(l[start : mark>>1]), mark&1 != 0}
}

// Entries returns the keys and the values of a MAP.
func (l List) Entries() (keys, values List) { return List(l.At(0).Data), List(l.At(1).Data) }

// Item returns a row as an item. Its bytes are v's or lie in arena.
func (v *Vector) Item(row int32, arena *Arena) Item {
	switch {
	case v.IsNull(row):
		return Item{Null: true}
	case v.Type.Kind.Storage() == Strings:
		return Item{Data: v.Strings[row]}
	}
	return Item{Data: arena.Keep(v.appendData(arena.Reserve(16), row))}
}

func (v *Vector) appendData(dst []byte, row int32) []byte {
	switch v.Type.Kind.Storage() {
	case Bools:
		return append(dst, byte(Bit(v.Bools[row])))
	case Ints:
		return le.AppendUint64(dst, uint64(v.Ints[row]))
	case Floats:
		return le.AppendUint64(dst, CanonicalBits(v.Floats[row]))
	case Decimals:
		return le.AppendUint64(le.AppendUint64(dst, v.Decimals[row].Lo), uint64(v.Decimals[row].Hi))
	default:
		return append(dst, v.Strings[row]...)
	}
}

// CanonicalBits returns the same bits for floats that SQL holds equal.
func CanonicalBits(f float64) uint64 {
	switch {
	case f == 0:
		return 0
	case math.IsNaN(f):
		return math.Float64bits(math.NaN())
	}
	return math.Float64bits(f)
}

// Int returns an item whose storage is [Ints].
func (it Item) Int() int64 { return int64(le.Uint64(ViewBytes(it.Data))) }

// Float returns an item whose storage is [Floats].
func (it Item) Float() float64 { return math.Float64frombits(uint64(it.Int())) }

// Decimal returns an item whose storage is [Decimals].
func (it Item) Decimal() Int128 {
	return Int128{Lo: uint64(it.Int()), Hi: Item{Data: it.Data[8:]}.Int()}
}

// SetItem sets a row, which is not NULL so far, to an item of v's type. A string is shared, not cloned.
func (v *Vector) SetItem(row int32, it Item) {
	if it.Null {
		v.SetNull(row)
		return
	}
	switch v.Type.Kind.Storage() {
	case Bools:
		v.Bools[row] = it.Data[0] != 0
	case Ints:
		v.Ints[row] = it.Int()
	case Floats:
		v.Floats[row] = it.Float()
	case Decimals:
		v.Decimals[row] = it.Decimal()
	case Strings:
		v.Strings[row] = it.Data
	}
}

// CompareItems orders two items, which are not NULL, of a kind that is not nested.
func CompareItems(k Kind, a, b Item) int {
	switch k.Storage() {
	case Ints:
		return cmp.Compare(a.Int(), b.Int())
	case Floats:
		return CompareFloats(a.Float(), b.Float())
	case Decimals:
		return a.Decimal().Compare(b.Decimal())
	}
	return strings.Compare(a.Data, b.Data)
}

// Builder makes one [List] after another: add an ARRAY's elements or a ROW's fields, then call Finish.
// The zero value is ready to use. It copies what it is given.
type Builder struct {
	data, marks []byte
	order       []int
}

// Add appends an item.
func (b *Builder) Add(it Item) {
	b.data = append(b.data, it.Data...)
	b.marks = le.AppendUint32(b.marks, uint32(len(b.data)<<1|Bit(it.Null)))
}

// AddRow appends a row of v, which may be NULL.
func (b *Builder) AddRow(v *Vector, row int32) {
	null := v.IsNull(row)
	if !null {
		b.data = v.appendData(b.data, row)
	}
	b.marks = le.AppendUint32(b.marks, uint32(len(b.data)<<1|Bit(null)))
}

// AddAll appends every item of a list.
func (b *Builder) AddAll(l List) {
	for i := range l.Len() {
		b.Add(l.At(i))
	}
}

// Size returns the number of bytes that the list has so far. It must stay below 2 GiB.
func (b *Builder) Size() int { return len(b.data) + len(b.marks) }

// Reset forgets the items that were added.
func (b *Builder) Reset() { b.data, b.marks = b.data[:0], b.marks[:0] }

// Finish returns the list, which lies in arena, and starts the next.
func (b *Builder) Finish(arena *Arena) string {
	list := arena.Keep(append(append(arena.Reserve(b.Size()), b.data...), b.marks...))
	b.Reset()
	return list
}

// Map returns the MAP of two equally long arrays, in arena. No key may be NULL. Where a key is repeated,
// its last value counts. The builder must be empty.
func (b *Builder) Map(key Kind, keys, values List, arena *Arena) string {
	n, ascending := keys.Len(), true
	for i := 1; i < n && ascending; i++ {
		ascending = CompareItems(key, keys.At(i-1), keys.At(i)) < 0
	}
	if !ascending {
		b.order = Resize(b.order, n)
		for i := range b.order {
			b.order[i] = n - 1 - i
		}
		slices.SortStableFunc(b.order, func(i, j int) int { return CompareItems(key, keys.At(i), keys.At(j)) })
		b.order = slices.CompactFunc(b.order, func(i, j int) bool { return keys.At(i) == keys.At(j) })
		keys, values = b.reordered(keys, arena), b.reordered(values, arena)
	}
	b.Add(Item{Data: string(keys)})
	b.Add(Item{Data: string(values)})
	return b.Finish(arena)
}

func (b *Builder) reordered(l List, arena *Arena) List {
	for _, i := range b.order {
		b.Add(l.At(i))
	}
	return List(b.Finish(arena))
}
