package vec

import (
	"cmp"
	"encoding/binary"
	"math"
	"strings"
	"unsafe"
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

// mark reads the mark at an offset. The caller has checked that it lies within l.
func (l List) mark(at int) int {
	return int(le.Uint32((*[markSize]byte)(unsafe.Add(unsafe.Pointer(unsafe.StringData(string(l))), at))[:]))
}

// Len returns the number of items.
func (l List) Len() int {
	if len(l) < markSize {
		return 0
	}
	return (len(l) - l.mark(len(l)-markSize)>>1) / markSize
}

// At returns item i, counted from 0, as a view of l. It is NULL if there is no such item.
func (l List) At(i int) Item {
	if len(l) < markSize {
		return Item{Null: true}
	}
	marks := l.mark(len(l)-markSize) >> 1
	if marks > len(l) || uint(i) >= uint(len(l)-marks)/markSize {
		return Item{Null: true}
	}
	// The first item starts at 0. It reads its own mark in place of the one before, to spare a branch.
	at, later := marks+i*markSize, -Bit(i > 0)
	start, mark := l.mark(at-markSize&later)>>1&later, l.mark(at)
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
func (it Item) Int() int64 { return int64(le.Uint64([]byte(it.Data))) }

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
