package scalar

import (
	"cmp"
	"fmt"
	"slices"
	"sort"

	"github.com/eventflux-go/eventflux/internal/diag"
	"github.com/eventflux-go/eventflux/vec"
)

// The names of the operators that reach into a value.
const (
	Subscript = "[]"
	Field     = "."
)

func nestedOperators() []*Function {
	quantified := func(all bool) form {
		return form{"x ANY, a ARRAY -> BOOLEAN", computes(func(r row) bool {
			a := r.list(1)
			if r.Args[1].IsNull(r.at) || a != "" && r.Args[0].IsNull(r.at) {
				r.setNull()
				return false
			}
			found := indexOf(a, r.item(0)) >= 0
			if !found && indexOf(a, vec.Item{Null: true}) >= 0 {
				r.setNull()
			}
			return found != all
		}).with(seesNulls).ofElements(1, 0)}
	}
	return []*Function{
		define(Subscript, "An element, counted from 1, or the value of a key; NULL if there is none.",
			"ARRAY['a', 'b'][2] => b", slices.Concat(elementForms(), jsonMemberForms(1, asJSON))...),
		define(Field, "A field of a ROW, in any letter case, or a member of a JSON object.", "ROW(7, 'x').f2 => x",
			form{"r ROW, name STRING -> ANY", fieldOfRow}, jsonMemberForms(1, asJSON)[0]),
		define("= any", "Whether `x` equals an element. NULLs count as they do for `IN`.",
			"2 = ANY(ARRAY[1, 2]) => true", quantified(false)),
		define("<> all", "The opposite of `= ANY`.", "2 <> ALL(ARRAY[1, 2]) => false", quantified(true)),
	}
}

func elementForms() []form {
	return []form{
		{"a ARRAY, n BIGINT -> ANY", picks(func(r row) vec.Item { return r.list(0).At(int(r.int(1) - 1)) })},
		{"m MAP, key ANY -> ANY", ofKey(picks(func(r row) vec.Item {
			_, values := r.list(0).Entries()
			return values.At(keyIndex(r))
		}))},
	}
}

func nestedFunctions() []*Function {
	return []*Function{
		define("row", "A ROW whose fields are called `f1`, `f2` and so on. A CAST gives them other names.",
			`ROW(1, 'a') => {"f1":1,"f2":"a"}`, form{"x ANY... -> ROW", newRow}),
		define("array", "An array; also written `ARRAY[x, ...]`.", "ARRAY[1, NULL, 2.5] => [1.0,null,2.5]",
			form{"[x ANY...] -> ARRAY", newArray}),
		define("map", "A map; also written `MAP[key, value, ...]`. Of equal keys the last counts. A NULL key is an error.",
			`MAP['b', 1, 'a', 2] => {"a":2,"b":1}`, form{"[key_and_value ANY...] -> MAP", newMap}),
		define("element_at", "The same as a subscript.", "element_at(MAP['a', 1], 'a') => 1", elementForms()...),
		define("cardinality", "The number of elements or keys.", "cardinality(ARRAY[5, NULL]) => 2",
			form{"a ARRAY -> INT", computes(func(r row) int64 { return int64(r.list(0).Len()) })},
			form{"m MAP -> INT", computes(func(r row) int64 {
				keys, _ := r.list(0).Entries()
				return int64(keys.Len())
			})}),
	}
}

func (r row) list(i int) vec.List { return vec.List(r.text(i)) }
func (r row) item(i int) vec.Item { return r.Args[i].Item(r.at, r.Arena) }

// indexOf returns the place of the first item that is the same as it, or -1.
func indexOf(l vec.List, it vec.Item) int {
	for i := range l.Len() {
		if l.At(i) == it {
			return i
		}
	}
	return -1
}

// keyIndex finds the second argument among the keys of the first, or returns -1.
func keyIndex(r row) int {
	const scanned = 8 // keys, for which tests of equality beat a search
	keys, _ := r.list(0).Entries()
	key, kind := r.item(1), r.Args[1].Type.Kind
	if keys.Len() <= scanned {
		return indexOf(keys, key)
	}
	if i, found := sort.Find(keys.Len(), func(i int) int { return vec.CompareItems(kind, key, keys.At(i)) }); found {
		return i
	}
	return -1
}

// picks implements a function whose result is an element or a value of its first argument.
func picks(f func(r row) vec.Item) impl {
	return runs(func(c *Call) {
		for _, at := range c.Sel {
			c.Out.SetItem(at, f(row{c, at}))
		}
	}).with(func(b *binding) { b.Result = b.Params[0].Element() })
}

// lister is the scratch space of a function that makes lists.
type lister struct {
	vec.Builder
	items []vec.Item
	seen  map[vec.Item]bool
}

// builds implements a function that adds the items of its result to a list.
func builds(f func(l *lister, r row)) impl {
	return triesBuilding(func(l *lister, r row) (string, error) {
		f(l, r)
		return l.Finish(r.Arena), nil
	}).with(fallibleIf(false))
}

// triesBuilding implements a function that finishes a list by itself, and can fail.
func triesBuilding(f func(l *lister, r row) (string, error)) impl {
	return fresh(func() Kernel {
		l := new(lister)
		return func(c *Call) {
			for _, at := range c.Sel {
				var err error
				if c.Out.Strings[at], err = f(l, row{c, at}); err != nil {
					l.Reset()
					c.Fail(at, err)
				}
			}
		}
	}).with(fallible)
}

// returns gives a function a result that is not the one in its signature.
func (first impl) returns(result func(params []vec.Type) vec.Type) impl {
	return first.with(func(b *binding) { b.Result = result(b.Params) })
}

// widenPart gives the first part of a nested argument, and another argument, their common type.
func (b *binding) widenPart(nested, other int) error {
	parts := slices.Clone(b.Params[nested].Parts())
	t, ok := Unify([]Arg{{Type: parts[0].Type}, b.args[other]})
	if !ok {
		return fmt.Errorf("%v does not go with %v; CAST one to suit the other", b.args[other].Type, b.Params[nested])
	}
	parts[0].Type = t
	b.Params[nested], b.Params[other] = b.Params[nested].WithParts(parts), t
	return nil
}

// ofElements is for a function of an array and of a value that could be one of its elements.
func (first impl) ofElements(array, value int) impl {
	return func(b *binding) error {
		if err := b.widenPart(array, value); err != nil {
			return err
		}
		if b.Result.Kind == vec.Array {
			b.Result = b.Params[array]
		}
		return first(b)
	}
}

// ofKey is for a function of a map and a key.
func ofKey(first impl) impl { return first.ofElements(0, 1) }

func fieldOfRow(b *binding) error {
	name, known := constant[string](b, 1)
	fields := b.Params[0].Parts()
	i := fields.Index(name)
	if !known || i < 0 {
		if nearest, ok := diag.Nearest(name, fields.Names()); ok {
			return fmt.Errorf("%v has no field '%s'; did you mean '%s'?", b.Params[0], name, nearest)
		}
		return fmt.Errorf("%v has no field '%s'", b.args[0].Type, name)
	}
	b.Result = fields[i].Type
	return b.use(func(c *Call) { c.Out.Unpack(c.Args[0].Strings, i, len(fields), c.Sel) })
}

func packArgs(c *Call) { c.Out.PackRows(c.Args, c.Sel, c.Arena) }

func newRow(b *binding) error {
	fields := make(vec.Schema, len(b.Params))
	for i, t := range b.Params {
		fields[i] = vec.Field{Name: fmt.Sprint("f", i+1), Type: t}
	}
	b.Result, b.SeesNulls = vec.RowOf(fields), true
	return b.use(packArgs)
}

// unifyEvery casts every step-th argument, from first on, to one type, and returns it.
func (b *binding) unifyEvery(first, step int, what string) (vec.Type, error) {
	var args []Arg
	for i := first; i < len(b.args); i += step {
		args = append(args, b.args[i])
	}
	t, ok := Unify(args)
	if !ok {
		args = slices.CompactFunc(args, func(x, y Arg) bool { return x.Type == y.Type })
		return t, fmt.Errorf("the %s have no common type: %.200s; convert them with CAST", what, typeList(args, ", "))
	}
	for i := first; i < len(b.args); i += step {
		b.Params[i] = t
	}
	return t, nil
}

func newArray(b *binding) error {
	t, err := b.unifyEvery(0, 1, "elements")
	b.Result, b.SeesNulls = vec.ArrayOf(t), true
	return cmp.Or(err, b.use(packArgs))
}
