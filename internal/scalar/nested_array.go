package scalar

import (
	"cmp"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/eventflux-go/eventflux/internal/scalar/match"
	"github.com/eventflux-go/eventflux/vec"
)

const (
	arrayAndValue = "a ARRAY, x ANY -> "
	arrayToArray  = "a ARRAY -> ARRAY"
)

func arrayFunctions() []*Function {
	return []*Function{
		define("array_length", "The number of elements. With the dimension 1, as in PostgreSQL, an empty array gives NULL.",
			"array_length(ARRAY[4, 5]) => 2", form{"a ARRAY [, dimension BIGINT] -> INT", arrayLength}),
		define("element", "The only element. It is NULL if there is none, and an error if there are more.",
			"element(ARRAY['x']) => x", form{"a ARRAY -> ANY", onlyElement}),
		define("array_contains", "Whether an element is `x`, which may be NULL.", "array_contains(ARRAY[1, 2], 2) => true",
			form{arrayAndValue + "BOOLEAN", withValue(0, computes(func(r row) bool {
				return indexOf(r.list(0), r.item(1)) >= 0
			}))}),
		define("array_position", "The position of the first element that is `x`, which may be NULL; NULL if none is.",
			"array_position(ARRAY['a', 'b'], 'b') => 2",
			form{arrayAndValue + "INT", withValue(0, computes(func(r row) int64 {
				i := indexOf(r.list(0), r.item(1))
				if i < 0 {
					r.setNull()
				}
				return int64(i + 1)
			}))}),
		define("array_append", "The array with `x`, which may be NULL, at its end.", "array_append(ARRAY[1], 2) => [1,2]",
			appendForm()),
		define("array_prepend", "The array with `x`, which may be NULL, at its start.", "array_prepend(0, ARRAY[1]) => [0,1]",
			prependForm(), form{arrayAndValue + "ARRAY", withValue(0, builds(func(l *lister, r row) {
				l.AddRow(r.Args[1], r.at)
				l.AddAll(r.list(0))
			}))}),
		define("array_concat, array_cat", "The elements of one array after those of another.",
			"array_concat(ARRAY[1], ARRAY[2, 3]) => [1,2,3]", form{"a ARRAY... -> ARRAY", concatArrays}),
		define("array_remove", "The array without the elements that are `x`, which may be NULL.",
			"array_remove(ARRAY[1, 2, 1], 1) => [2]",
			form{arrayAndValue + "ARRAY", withValue(0, builds(func(l *lister, r row) {
				unwanted := r.item(1)
				l.items = slices.DeleteFunc(l.load(r.list(0)), func(it vec.Item) bool { return it == unwanted })
				l.addItems()
			}))}),
		define("array_distinct", "The first of each value.", "array_distinct(ARRAY[2, 1, 2]) => [2,1]",
			form{arrayToArray, builds(distinctItems)}),
		define("array_slice", "The elements from `first` to `last`, or to the end. Negative positions count from the end.",
			"array_slice(ARRAY[1, 2, 3, 4], 2, -2) => [2,3]",
			form{"a ARRAY, first BIGINT [, last BIGINT] -> ARRAY", builds(slice)}),
		define("array_reverse", "The elements in the opposite order.", "array_reverse(ARRAY[1, 2]) => [2,1]",
			form{arrayToArray, builds(func(l *lister, r row) {
				slices.Reverse(l.load(r.list(0)))
				l.addItems()
			})}),
		define("array_sort", "The elements in order. Unless `nulls_first` is given, NULL is the least value.",
			"array_sort(ARRAY[3, NULL, 1]) => [null,1,3]",
			form{"a ARRAY [, ascending BOOLEAN [, nulls_first BOOLEAN]] -> ARRAY", byOrder(sortItems)}),
		define("array_min", "The least element that is not NULL.", "array_min(ARRAY[3, NULL, 1]) => 1",
			form{"a ARRAY -> ANY", byOrder(extremeItem(-1))}),
		define("array_max", "The greatest element that is not NULL.", "array_max(ARRAY[3, NULL, 1]) => 3",
			form{"a ARRAY -> ANY", byOrder(extremeItem(1))}),
		define("array_join, array_to_string", "Joins the elements as text. NULLs are left out, or written as `null_text`.",
			"array_join(ARRAY[1, NULL, 3], '-') => 1-3",
			form{"a ARRAY, separator STRING [, null_text STRING] -> STRING", triesWriting(joinItems).with(func(b *binding) {
				b.Params[0] = arrayOfText()
			})}),
		define("split", "The parts of `s` between separators, or its characters if the separator is empty. "+
			"Empty text has no parts.", `split('a,,b', ',') => ["a","","b"]`, splitForm(false)),
		define("string_to_array", "Like `split`, but an empty separator leaves the text whole.",
			`string_to_array('a b', ' ') => ["a","b"]`, splitForm(true)),
		define("regexp_extract_all", "A group of every match. Unless given, that is the first, or else the whole match.",
			`regexp_extract_all('a1b22', '[0-9]+') => ["1","22"]`,
			form{"s STRING, pattern STRING [, group BIGINT] -> ARRAY", func(b *binding) error {
				b.Result = arrayOfText()
				return byRegexp(extractAll)(b)
			}}),
	}
}

func arrayOfText() vec.Type { return vec.ArrayOf(vec.String.Type()) }

// withValue is for a function of two arguments: an array, at the given position, and a value that may be NULL.
func withValue(array int, rest impl) impl {
	return rest.with(seesNulls).with(func(b *binding) {
		create := b.New
		b.New = func() Kernel {
			k, part := create(), new(Call)
			var scratch []int32
			return func(c *Call) {
				if a := c.Args[array]; a.HasNulls() {
					each1(c.Sel, c.Out.NullMask(), a.Nulls, func(null bool) bool { return null })
				}
				*part = *c
				part.Sel = present(&scratch, c.Sel, c.Args[array])
				k(part)
			}
		}
	}).ofElements(array, 1-array)
}

func appendForm() form {
	return form{arrayAndValue + "ARRAY", withValue(0, builds(func(l *lister, r row) {
		l.AddAll(r.list(0))
		l.AddRow(r.Args[1], r.at)
	}))}
}

func prependForm() form {
	return form{"x ANY, a ARRAY -> ARRAY", withValue(1, builds(func(l *lister, r row) {
		l.AddRow(r.Args[0], r.at)
		l.AddAll(r.list(1))
	}))}
}

func concatArrays(b *binding) (err error) {
	if b.Result, err = b.unifyEvery(0, 1, "arrays"); b.Result.Kind == vec.Null {
		b.Result = vec.Array.Type()
		b.castAll(b.Result)
	}
	return cmp.Or(err, builds(func(l *lister, r row) {
		for i := range r.Args {
			l.AddAll(r.list(i))
		}
	})(b))
}

// joinsArrays makes a form of || give way to arrays, since text would otherwise take any value.
func joinsArrays(otherwise impl) impl {
	return func(b *binding) error {
		var chosen form
		switch left, right := b.args[0].Type, b.args[1].Type; {
		case left.Kind != vec.Array && right.Kind != vec.Array:
			return otherwise(b)
		case left.Kind == vec.Null || right.Kind == vec.Null || left.Kind == right.Kind:
			return concatArrays(b)
		case left.Kind == vec.Array:
			chosen = appendForm()
		default:
			chosen = prependForm()
		}
		b.Bound, _ = chosen.match(b.args, false)
		return chosen.impl(b)
	}
}

func arrayLength(b *binding) error {
	if len(b.args) > 1 {
		if dimension, _ := constant[int64](b, 1); dimension != 1 {
			return errors.New("the dimension can only be 1")
		}
	}
	return computes(func(r row) int64 {
		if r.has(1) && r.list(0) == "" {
			r.setNull()
		}
		return int64(r.list(0).Len())
	})(b)
}

func onlyElement(b *binding) error {
	return picks(func(r row) vec.Item {
		if n := r.list(0).Len(); n > 1 {
			r.Fail(r.at, fmt.Errorf("the array has %d elements, and element takes at most one", n))
		}
		return r.list(0).At(0)
	}).with(fallible)(b)
}

// load returns the items of a list, in l.items.
func (l *lister) load(list vec.List) []vec.Item {
	l.items = vec.Resize(l.items, list.Len())
	for i := range l.items {
		l.items[i] = list.At(i)
	}
	return l.items
}

func (l *lister) addItems() {
	for _, it := range l.items {
		l.Add(it)
	}
}

func distinctItems(l *lister, r row) {
	const scanned = 16 // items, among which a scan beats a map
	items := l.load(r.list(0))
	if len(items) <= scanned {
		for i, it := range items {
			if !slices.Contains(items[:i], it) {
				l.Add(it)
			}
		}
		return
	}
	if l.seen == nil || len(l.seen) > 8*len(items) { // clearing takes as long as the map was ever large
		l.seen = map[vec.Item]bool{}
	}
	clear(l.seen)
	for _, it := range items {
		if !l.seen[it] {
			l.seen[it] = true
			l.Add(it)
		}
	}
}

func slice(l *lister, r row) {
	a := r.list(0)
	n := int64(a.Len())
	position := func(p int64) int64 { return p + (n+1)*int64(vec.Bit(p < 0)) }
	for p := max(position(r.int(1)), 1); p <= min(position(r.intOr(2, n)), n); p++ {
		l.Add(a.At(int(p - 1)))
	}
}

// byOrder is for a function that compares an array's elements.
func byOrder(f func(element vec.Kind) impl) impl {
	return func(b *binding) error {
		element := b.Params[0].Element()
		if element.Kind == vec.JSON {
			return errUnordered(element)
		}
		return cmp.Or(checkOrdered(element), f(element.Kind)(b))
	}
}

func sortItems(element vec.Kind) impl {
	return builds(func(l *lister, r row) {
		ascending := !r.has(1) || r.Args[1].Bools[r.at]
		nullsFirst := ascending
		if r.has(2) {
			nullsFirst = r.Args[2].Bools[r.at]
		}
		slices.SortFunc(l.load(r.list(0)), func(x, y vec.Item) int {
			if x.Null || y.Null {
				return (vec.Bit(y.Null) - vec.Bit(x.Null)) * (2*vec.Bit(nullsFirst) - 1)
			}
			return vec.CompareItems(element, x, y) * (2*vec.Bit(ascending) - 1)
		})
		l.addItems()
	})
}

func extremeItem(sign int) func(vec.Kind) impl {
	return func(element vec.Kind) impl {
		return picks(func(r row) vec.Item {
			a, best := r.list(0), vec.Item{Null: true}
			for i := range a.Len() {
				if it := a.At(i); !it.Null && (best.Null || vec.CompareItems(element, it, best)*sign > 0) {
					best = it
				}
			}
			return best
		})
	}
}

func joinItems(dst []byte, r row) ([]byte, error) {
	a, separator := r.list(0), ""
	for i := range a.Len() {
		it := a.At(i)
		if it.Null && !r.has(2) {
			continue
		}
		if it.Null {
			it.Data = r.text(2)
		}
		if dst, separator = append(append(dst, separator...), it.Data...), r.text(1); len(dst) > max(maxText, len(a)) {
			return nil, errTooLong
		}
	}
	return dst, nil
}

func splitForm(wholeIfEmpty bool) form {
	return form{"s STRING, separator STRING -> ARRAY", builds(func(l *lister, r row) {
		switch s, separator := r.text(0), r.text(1); {
		case s == "":
		case separator == "" && wholeIfEmpty:
			l.Add(vec.Item{Data: s})
		default:
			for part := range strings.SplitSeq(s, separator) {
				l.Add(vec.Item{Data: part})
			}
		}
	}).with(func(b *binding) { b.Result = arrayOfText() })}
}

func extractAll(b *binding, re *match.Regexp) error {
	if err := checkGroup(b, re); err != nil {
		return err
	}
	return fresh(func() Kernel {
		m, width, list := re.NewMatcher(), 2*(re.Groups()+1), new(vec.Builder)
		return func(c *Call) {
			for _, at := range c.Sel {
				s, group := c.Args[0].Strings[at], row{c, at}.intOr(2, int64(min(re.Groups(), 1)))
				if err := missingGroup(re, group); err != nil {
					c.Fail(at, err)
					continue
				}
				for found := m.Find(s, -1); len(found) > 0; found = found[width:] {
					start, end := found[2*group], found[2*group+1]
					list.Add(vec.Item{Data: s[max(start, 0):max(end, 0)], Null: start < 0})
				}
				c.Out.Strings[at] = list.Finish(c.Arena)
			}
		}
	})(b)
}
