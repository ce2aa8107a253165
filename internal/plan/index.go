package plan

import (
	"fmt"
	"math"
	"slices"

	"github.com/eventflux-go/eventflux/internal/expr"
	"github.com/eventflux-go/eventflux/vec"
)

// Index says which of many rules a row may pass, by a few keys of the row.
type Index struct {
	Subjects []Subject
	// Boxes has those of each rule. A row that is in none of them does not pass it.
	Boxes [][]Box
}

// Subject is an expression that rules compare with constants. Its value gives a row's key, unless it is NULL.
type Subject struct {
	Value *expr.Expr
	// Texts are those constants in order, if it is text. Ranged says that it is compared by more than equality.
	Texts  []string
	Ranged bool
}

// Box holds the rows that are within all of its bounds, which are in the order of their subjects.
type Box []Bounds

// Bounds are the least and the greatest key of a subject.
type Bounds struct {
	Subject   int
	Low, High int64
}

// Key maps a subject's value to an integer that compares with those of its constants as the value does.
func (s *Subject) Key(v *vec.Vector, row int32) int64 {
	switch v.Type.Kind.Storage() {
	case vec.Strings:
		return s.textKey(v.Strings[row])
	case vec.Bools:
		return int64(vec.Bit(v.Bools[row]))
	case vec.Floats:
		return int64(expr.OrderedBits(vec.CanonicalBits(v.Floats[row])) ^ 1<<63)
	case vec.Decimals:
		d := v.Decimals[row]
		if d.Hi != int64(d.Lo)>>63 { // huge ones share the two extremes
			return d.Hi>>63 ^ math.MaxInt64
		}
		return int64(d.Lo)
	default:
		return v.Ints[row]
	}
}

// textKey is odd for a constant, and even for what lies between two.
func (s *Subject) textKey(text string) int64 {
	at, found := slices.BinarySearch(s.Texts, text)
	return int64(2*at + vec.Bit(found))
}

// Values returns the expression of each subject.
func (x *Index) Values() (values []*expr.Expr) {
	for _, s := range x.Subjects {
		values = append(values, s.Value)
	}
	return values
}

func (x *Index) renumber(moved []int) {
	for i, value := range renumber(moved, x.Values()...) {
		x.Subjects[i].Value = value
	}
}

// indexed is how one rule fares in an index.
type indexed struct {
	boxes []Box
	rest  []*expr.Expr // the filters that its boxes do not stand for
}

func (r indexed) name() string { return fmt.Sprint(r.boxes) }

// findsAll reports whether the index rules out no row.
func (r indexed) findsAll() bool {
	return slices.ContainsFunc(r.boxes, func(b Box) bool { return len(b) == 0 })
}

// indexFilters returns the subjects that some lists of filters have, and the boxes of each list.
func indexFilters(chains []*chain) ([]Subject, []indexed) {
	b := newBoxer()
	users := map[int]int{}
	for _, c := range chains { // only to learn the subjects and their texts
		clear(b.met)
		b.ofFilters(c.filters)
		for subject := range b.met {
			users[subject]++
		}
	}
	for i, s := range b.subjects {
		slices.Sort(s.Texts)
		b.subjects[i].Texts = slices.Compact(s.Texts)
	}

	// A subject is computed for every row, which does not pay if few rules have it.
	const rare = 32
	learnt := b.subjects
	b = newBoxer()
	b.settled = true
	for i, s := range learnt {
		if s.Value.Op == expr.Column || users[i]*rare >= min(len(chains), rare*fewestRoutes) {
			b.numbers[nameOf(s.Value)], b.subjects = len(b.subjects), append(b.subjects, s)
		}
	}
	rules := make([]indexed, len(chains))
	for i, c := range chains {
		rules[i] = b.ofFilters(c.filters)
	}
	return b.subjects, rules
}
