package plan

import (
	"math"
	"slices"
	"strings"

	"github.com/eventflux-go/eventflux/internal/expr"
	"github.com/eventflux-go/eventflux/vec"
)

const (
	mostBoxes   = 1024 // of a rule; a longer IN list is better left to its own hash set
	mostProduct = 64   // of the boxes that AND multiplies out
)

var anywhere = []Box{nil}

// boxer turns conditions into boxes. Until it is settled it gathers subjects and their texts, which have no keys yet.
type boxer struct {
	subjects []Subject
	numbers  map[string]int
	met      map[int]bool
	settled  bool
}

func newBoxer() *boxer { return &boxer{numbers: map[string]int{}, met: map[int]bool{}} }

func nameOf(subject *expr.Expr) string { return subject.Type.String() + subject.String() }

// ofFilters looks no further than the first filter that can fail, since a row that fails it must get there.
func (b *boxer) ofFilters(filters []*expr.Expr) indexed {
	rule := indexed{boxes: anywhere}
	for i, filter := range filters {
		if !isPure(filter) {
			rule.rest = append(rule.rest, filters[i:]...)
			break
		}
		boxes, exact := b.of(filter)
		var whole bool
		if rule.boxes, whole = both(rule.boxes, boxes); !whole {
			rule.rest = slices.Clone(filters[:i+1])
		} else if !exact {
			rule.rest = append(rule.rest, filter)
		}
	}
	return rule
}

func isPure(e *expr.Expr) bool { return !e.Fallible() && e.Repeatable() }

// of returns boxes that hold every row for which a condition is true, and whether they hold no other.
func (b *boxer) of(condition *expr.Expr) (boxes []Box, exact bool) {
	args, exact := condition.Args, true
	switch {
	case condition.Op == expr.And:
		boxes = anywhere
		for _, arg := range args {
			more, fits := b.of(arg)
			var whole bool
			boxes, whole = both(boxes, more)
			exact = exact && fits && whole
		}
	case condition.Op == expr.Or:
		for _, arg := range args {
			more, fits := b.of(arg)
			boxes, exact = append(boxes, more...), exact && fits
		}
	case condition.Op == expr.Column:
		return b.compared(condition, "=", expr.Constant(condition.Type, true))
	case condition.Op != expr.Call:
		return anywhere, false
	case condition.Name == "not" && args[0].Op == expr.Column:
		return b.compared(args[0], "=", expr.Constant(condition.Type, false))
	case condition.Name == "in" && len(args) <= mostBoxes:
		for _, item := range args[1:] {
			more, fits := b.compared(args[0], "=", item)
			boxes, exact = append(boxes, more...), exact && fits
		}
	case (condition.Name == "like" || condition.Name == "starts_with") && len(args) == 2:
		return b.prefixed(args[0], args[1]), false
	case mirrored[condition.Name] == "":
		return anywhere, false
	case args[0].Op == expr.Const:
		return b.compared(args[1], mirrored[condition.Name], args[0])
	default:
		return b.compared(args[0], condition.Name, args[1])
	}
	if len(boxes) > mostBoxes || (indexed{boxes: boxes}).findsAll() {
		return anywhere, false
	}
	return boxes, exact
}

var mirrored = map[string]string{"=": "=", "<": ">", "<=": ">=", ">": "<", ">=": "<="}

func (b *boxer) compared(value *expr.Expr, operator string, constant *expr.Expr) (_ []Box, exact bool) {
	storage := value.Type.Kind.Storage()
	if constant.Op != expr.Const || constant.Value.IsNull(0) || storage == vec.Decimals && value.Type.Scale != constant.Type.Scale {
		return anywhere, false
	}
	number, ok := b.number(value)
	if !ok {
		return anywhere, false
	}
	subject := &b.subjects[number]
	if storage == vec.Strings && !b.settled {
		subject.Texts, subject.Ranged = append(subject.Texts, constant.Value.Strings[0]), subject.Ranged || operator != "="
		return []Box{{{number, math.MinInt64, math.MaxInt64}}}, false
	}
	key := subject.Key(constant.Value, 0)
	if key == math.MinInt64 || key == math.MaxInt64 {
		return anywhere, false
	}
	bounds := Bounds{number, math.MinInt64, math.MaxInt64}
	if operator[0] != '<' {
		bounds.Low = key + int64(vec.Bit(operator == ">"))
	}
	if operator[0] != '>' {
		bounds.High = key - int64(vec.Bit(operator == "<"))
	}
	return []Box{{bounds}}, true
}

// prefixed returns the box of the texts that begin as a pattern does.
func (b *boxer) prefixed(value, pattern *expr.Expr) []Box {
	if pattern.Op != expr.Const || pattern.Value.IsNull(0) {
		return anywhere
	}
	prefix := pattern.Value.Strings[0]
	if end := strings.IndexAny(prefix, `%_\`); end >= 0 {
		prefix = prefix[:end]
	}
	last := len(prefix) - 1
	if last < 0 || prefix[last] == math.MaxUint8 {
		return anywhere
	}
	from, _ := b.compared(value, ">=", expr.Constant(pattern.Type, prefix))
	to, _ := b.compared(value, "<", expr.Constant(pattern.Type, prefix[:last]+string([]byte{prefix[last] + 1})))
	boxes, _ := both(from, to)
	return boxes
}

// number returns that of a subject, if it is or may become one.
func (b *boxer) number(value *expr.Expr) (int, bool) {
	name := nameOf(value)
	number, known := b.numbers[name]
	if !known && b.settled {
		return 0, false
	} else if !known {
		number = len(b.subjects)
		b.numbers[name], b.subjects = number, append(b.subjects, Subject{Value: value})
	}
	b.met[number] = true
	return number, b.subjects[number].Value.Equal(value)
}

// both returns the boxes of the rows that are in some of a and in some of b. If those are too many it gives up on the
// shorter list, as the longer is likely to be of rarer values, and whole is false.
func both(a, b []Box) (boxes []Box, whole bool) {
	if len(a) < len(b) {
		a, b = b, a
	}
	if len(a)*len(b) > max(mostProduct, len(a)) {
		return a, false
	}
	for _, x := range a {
		for _, y := range b {
			if box, ok := x.within(y); ok {
				boxes = append(boxes, box)
			}
		}
	}
	return boxes, true
}

// within returns the overlap of two boxes, if they have one.
func (b Box) within(other Box) (Box, bool) {
	b = slices.Clone(b)
	for _, bounds := range other {
		at, found := slices.BinarySearchFunc(b, bounds, func(x, y Bounds) int { return x.Subject - y.Subject })
		if !found {
			b = slices.Insert(b, at, bounds)
		} else if b[at].Low, b[at].High = max(b[at].Low, bounds.Low), min(b[at].High, bounds.High); b[at].Low > b[at].High {
			return nil, false
		}
	}
	return b, true
}
