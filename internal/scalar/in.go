package scalar

import (
	"math"
	"math/bits"
	"slices"

	"github.com/zeebo/xxh3"

	"github.com/eventflux-go/eventflux/vec"
)

// membership implements IN. The constant items go into a set, and the others are compared one by one.
func membership(b *binding) error {
	t, err := b.unify()
	if err != nil {
		return err
	}
	list, arena := inList{}, vec.Arena{}
	constants := vec.New(t, 0)
	for i := 1; i < len(b.args); i++ {
		switch item := b.folded(i); {
		case item != nil && item.IsNull(0):
			list.hasNull = true
		case item != nil && t.Kind != vec.Boolean:
			constants.SetItem(grown(constants), item.Item(0, &arena))
		default:
			list.others = append(list.others, i)
		}
	}
	list.implement(&b.Bound, constants)
	return nil
}

// LongIn is the name of a call of [InArray].
const LongIn = "long_in"

// InArray returns IN for items that are given as one constant array, whose elements are not BOOLEAN.
func InArray(array *vec.Vector) *Bound {
	t, items := array.Type.Element(), vec.List(array.Strings[0])
	b, list, constants := &Bound{Params: []vec.Type{t, array.Type}, Result: vec.Boolean.Type()}, inList{}, vec.New(t, 0)
	for i := range items.Len() {
		if item := items.At(i); item.Null {
			list.hasNull = true
		} else {
			constants.SetItem(grown(constants), item)
		}
	}
	list.implement(b, constants)
	return b
}

// grown adds a row to v, and returns it.
func grown(v *vec.Vector) int32 {
	v.Resize(v.Len() + 1)
	return int32(v.Len() - 1)
}

func (l *inList) implement(b *Bound, constants *vec.Vector) {
	l.lookUp = newSet(constants)
	b.SeesNulls, b.Reads = true, append([]int{0}, l.others...)
	b.New = func() Kernel {
		own := *l
		return own.run
	}
}

type inList struct {
	lookUp  func(sel []int32, out []bool, x *vec.Vector)
	hasNull bool  // among the constants
	others  []int // the positions of the items that are not in the set

	given, open, comparable []int32
}

func (l *inList) run(c *Call) {
	x, out := c.Args[0], c.Out.Bools
	sel := present(&l.given, c.Sel, x)
	if x.HasNulls() {
		each1(c.Sel, c.Out.NullMask(), x.Nulls, func(null bool) bool { return null })
	}
	l.lookUp(sel, out, x)
	if !l.hasNull && len(l.others) == 0 {
		return
	}
	l.open = vec.Where(l.open, sel, out, false)
	for _, i := range l.others {
		equal(present(&l.comparable, l.open, c.Args[i]), out, x, c.Args[i], false)
		l.open = vec.Where(l.open, l.open, out, false)
	}
	for _, row := range l.open {
		if l.hasNull || slices.ContainsFunc(l.others, func(i int) bool { return c.Args[i].IsNull(row) }) {
			c.Out.SetNull(row)
		}
	}
}

func newSet(items *vec.Vector) func(sel []int32, out []bool, x *vec.Vector) {
	if items.Len() == 0 {
		return func(sel []int32, out []bool, _ *vec.Vector) { fill(sel, out, false) }
	}
	switch items.Type.Kind.Storage() {
	case vec.Ints:
		return intSet{newTable(items.Ints, intHash)}.lookUp
	case vec.Strings:
		return textSet{newTable(items.Strings, textHash)}.lookUp
	case vec.Floats:
		return mapSet(items.Floats, func(x float64) uint64 {
			if math.IsNaN(x) {
				x = math.NaN()
			}
			return math.Float64bits(x + 0) // which makes -0 into 0
		})
	}
	return mapSet(items.Decimals, func(x vec.Int128) vec.Int128 { return x })
}

func mapSet[T vec.Value, K comparable](items []T, key func(T) K) func([]int32, []bool, *vec.Vector) {
	set := map[K]bool{}
	for _, item := range items {
		set[key(item)] = true
	}
	return func(sel []int32, out []bool, x *vec.Vector) {
		each1(sel, out, vec.Values[T](x), func(value T) bool { return set[key(value)] })
	}
}

// table is a hash set that is so sparse that nearly every slot settles a lookup with one comparison,
// whose outcome needs no branch. The few values that met in a slot are in a map.
type table[T comparable] struct {
	slots   []T // an unused one holds a value of the set that hashes elsewhere
	crowded []bool
	met     map[T]bool // the values of crowded slots
	shift   uint
}

func newTable[T int64 | string](items []T, hash func(T) uint64) *table[T] {
	const slotsPerItem = 8
	width := bits.Len(uint(slotsPerItem*len(items) + 64))
	t := &table[T]{
		slots: slices.Repeat(items[:1], 1<<width), crowded: make([]bool, 1<<width),
		met: map[T]bool{}, shift: uint(64 - width),
	}
	for _, value := range items {
		slot := hash(value) >> t.shift
		if held := t.slots[slot]; held != value && hash(held)>>t.shift == slot {
			t.crowded[slot], t.met[held], t.met[value] = true, true, true
		}
		t.slots[slot] = value
	}
	return t
}

const goldenRatio = 0x9E3779B97F4A7C15

func intHash(n int64) uint64 { return uint64(n) * goldenRatio }

func textHash(s string) uint64 { return xxh3.HashString(s) }

type (
	intSet  struct{ *table[int64] }
	textSet struct{ *table[string] }
)

func (s intSet) lookUp(sel []int32, out []bool, x *vec.Vector) {
	t := *s.table
	each1(sel, out, x.Ints, func(n int64) bool {
		slot := intHash(n) >> (t.shift & 63)
		if t.crowded[slot] {
			return t.met[n]
		}
		return t.slots[slot] == n
	})
}

func (s textSet) lookUp(sel []int32, out []bool, x *vec.Vector) {
	t := *s.table
	each1(sel, out, x.Strings, func(text string) bool {
		slot := textHash(text) >> (t.shift & 63)
		if t.crowded[slot] {
			return t.met[text]
		}
		return t.slots[slot] == text
	})
}
