package operator

import (
	"math"
	"math/bits"
	"slices"

	"github.com/eventflux-go/eventflux/internal/expr"
	"github.com/eventflux-go/eventflux/internal/plan"
	"github.com/eventflux-go/eventflux/vec"
)

// ruleFinder finds the rules that have a row in one of their boxes.
type ruleFinder struct {
	values   *expr.Program
	subjects []ruleSubject
	root     *ruleTree
	row      int32
	found    []int32
}

// ruleSubject works out a row's key when it is first asked for.
type ruleSubject struct {
	plan.Subject
	byText map[string]int64 // the keys of its texts, if only equality matters
	values *vec.Vector

	row     int32
	key     int64
	matters bool // whether any bounds could hold it
}

func newRuleFinder(index *plan.Index) *ruleFinder {
	f := &ruleFinder{values: expr.Compile(index.Values()...), subjects: make([]ruleSubject, len(index.Subjects))}
	for i, subject := range index.Subjects {
		s := &f.subjects[i]
		if s.Subject = subject; s.Texts != nil && !s.Ranged {
			s.byText = make(map[string]int64, len(s.Texts))
			texts := vec.Of(s.Value.Type, s.Texts...)
			for row, text := range s.Texts {
				s.byText[text] = s.Key(texts, int32(row))
			}
		}
	}
	var all []ruleBox
	for rule, boxes := range index.Boxes {
		for _, box := range boxes {
			all = append(all, ruleBox{int32(rule), box})
		}
	}
	f.root = newRuleTree(all, mostListings)
	return f
}

func (f *ruleFinder) prepare(b *Batch, now int64) {
	if len(b.Sel) > 0 {
		values, _ := f.values.Eval(b.Cols, b.Rows, b.Sel, now)
		for i, v := range values {
			f.subjects[i].values, f.subjects[i].row = v, -1
		}
	}
}

// find returns those of a row of the prepared batch, in order, in a slice that lasts until the next call.
func (f *ruleFinder) find(row int32) []int32 {
	f.row, f.found = row, f.found[:0]
	if f.search(f.root); len(f.found) > 1 {
		slices.Sort(f.found)
		f.found = slices.Compact(f.found)
	}
	return f.found
}

func (f *ruleFinder) search(t *ruleTree) {
	f.found = append(f.found, t.rules...)
	for _, b := range t.boxes {
		if f.isIn(b.box) {
			f.found = append(f.found, b.rule)
		}
	}
	for i := range t.splits {
		split := &t.splits[i]
		if s := f.keyed(split.subject); s.matters {
			for n := split.nodes[split.leafOf(s.key)].nearest; n != 0; n = split.nodes[n/2].nearest {
				f.search(split.nodes[n].tree)
			}
		}
	}
}

func (f *ruleFinder) isIn(box plan.Box) bool {
	for _, bounds := range box {
		if s := f.keyed(bounds.Subject); !s.matters || s.key < bounds.Low || s.key > bounds.High {
			return false
		}
	}
	return true
}

// keyed returns a subject, with the key of the row at hand.
func (f *ruleFinder) keyed(subject int) *ruleSubject {
	s := &f.subjects[subject]
	switch {
	case s.row == f.row:
	case s.values.IsNull(f.row):
		s.matters = false
	case s.byText != nil:
		s.key, s.matters = s.byText[s.values.Strings[f.row]]
	default:
		s.key, s.matters = s.Key(s.values, f.row), true
	}
	s.row = f.row
	return s
}

// ruleTree has the rules whose bounds on the way to it hold a row, with the bounds that remain.
type ruleTree struct {
	rules  []int32   // that have none
	boxes  []ruleBox // to be tried one by one
	splits []ruleSplit
}

type ruleBox struct {
	rule int32
	box  plan.Box
}

const (
	fewestToSplit = 4
	// mostListings bounds how often a box is listed, which each split by a range multiplies.
	mostListings = 32
)

func newRuleTree(boxes []ruleBox, listings int) *ruleTree {
	t := &ruleTree{}
	for _, b := range boxes {
		if len(b.box) == 0 {
			t.rules = append(t.rules, b.rule)
		} else {
			t.boxes = append(t.boxes, b)
		}
	}
	if len(t.boxes) >= fewestToSplit && listings > 0 {
		for subject, own := range bySubject(t.boxes) {
			if own != nil {
				t.splits = append(t.splits, newRuleSplit(subject, own, listings))
			}
		}
		t.boxes = nil
	}
	return t
}

// bySubject lists each box under the subject that seems to tell it from the others best, as it has the most different
// bounds. Those that are open at one end spare only about half.
func bySubject(boxes []ruleBox) [][]ruleBox {
	seen := map[plan.Bounds]bool{}
	var spread []int
	for _, b := range boxes {
		for _, bounds := range b.box {
			spread = append(spread, make([]int, max(0, bounds.Subject+1-len(spread)))...)
			spread[bounds.Subject] += vec.Bit(!seen[bounds])
			seen[bounds] = true
		}
	}
	worth := func(b plan.Bounds) int {
		if b.Low == math.MinInt64 || b.High == math.MaxInt64 {
			return min(spread[b.Subject], 2)
		}
		return spread[b.Subject]
	}
	lists := make([][]ruleBox, len(spread))
	for _, b := range boxes {
		best := slices.MaxFunc(b.box, func(x, y plan.Bounds) int { return worth(x) - worth(y) })
		lists[best.Subject] = append(lists[best.Subject], b)
	}
	return lists
}

// ruleSplit finds boxes by their bounds on one subject.
//
// The ends of all bounds cut the keys into stretches, which are the leaves of a segment tree. A box is listed at the
// few nodes that cover its bounds, so the boxes of a key are those on the way from its leaf to the root.
type ruleSplit struct {
	subject int
	stretches
	nodes []ruleNode
}

type ruleNode struct {
	tree    *ruleTree
	nearest int // of this node and those above it that has a tree, or 0
}

func newRuleSplit(subject int, boxes []ruleBox, listings int) ruleSplit {
	starts := []int64{math.MinInt64}
	bounds := make([]plan.Bounds, len(boxes))
	for i, b := range boxes {
		at := slices.IndexFunc(b.box, func(b plan.Bounds) bool { return b.Subject == subject })
		bounds[i], boxes[i].box = b.box[at], slices.Concat(b.box[:at], b.box[at+1:])
		starts = append(starts, bounds[i].Low, bounds[i].High+1) // past the greatest key is the least
	}
	x := ruleSplit{subject: subject, stretches: newStretches(starts)}

	lists, listed := make([][]ruleBox, 2*len(x.starts)), 0
	for i, b := range boxes {
		for first, end := x.leafOf(bounds[i].Low), x.leafOf(bounds[i].High)+1; first < end; first, end = (first+1)/2, end/2 {
			if first%2 == 1 {
				lists[first], listed = append(lists[first], b), listed+1
			}
			if end%2 == 1 {
				lists[end-1], listed = append(lists[end-1], b), listed+1
			}
		}
	}
	x.nodes = make([]ruleNode, len(lists))
	for n, list := range lists {
		if x.nodes[n].nearest = x.nodes[n/2].nearest; list != nil {
			x.nodes[n] = ruleNode{newRuleTree(list, listings*len(boxes)/listed), n}
		}
	}
	return x
}

func (x *ruleSplit) leafOf(key int64) int { return len(x.starts) + x.of(key) }

// stretches finds the one that has a key. Its high bits pick a bucket, which mostly lies within one stretch.
type stretches struct {
	starts      []int64
	least, most int64 // of the keys that have buckets of their own
	shift       uint
	before      []int32 // for each bucket, the stretch that reaches into it; and then the last
}

// newStretches takes starts in any order, of which the least is that of all keys.
func newStretches(starts []int64) stretches {
	const bucketsEach, mostBuckets = 16, 1 << 15
	slices.Sort(starts)
	starts = slices.Compact(starts)
	s := stretches{starts: starts, least: starts[min(1, len(starts)-1)], most: starts[len(starts)-1]}
	s.shift = uint(bits.Len64(uint64(s.most-s.least) / uint64(min(bucketsEach*len(starts), mostBuckets))))
	s.before = make([]int32, s.bucketOf(s.most)+2)
	for _, start := range starts[1:] {
		s.before[s.bucketOf(start)+1]++
	}
	for i := 1; i < len(s.before); i++ {
		s.before[i] += s.before[i-1]
	}
	return s
}

func (s *stretches) bucketOf(key int64) uint64 {
	return uint64(min(max(key, s.least), s.most)-s.least) >> (s.shift & 63)
}

func (s *stretches) of(key int64) int {
	bucket := s.bucketOf(key)
	at := int(s.before[bucket])
	for n := int(s.before[bucket+1]) - at + 1; n > 1; n -= n / 2 {
		at += n / 2 * vec.Bit(s.starts[at+n/2] <= key)
	}
	return at
}
