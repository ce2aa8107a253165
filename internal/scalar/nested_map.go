package scalar

import (
	"cmp"
	"errors"
	"fmt"

	"github.com/eventflux-go/eventflux/internal/scalar/match"
	"github.com/eventflux-go/eventflux/vec"
)

func mapFunctions() []*Function {
	half := func(i int) form {
		return form{"m MAP -> ARRAY", computes(func(r row) string { return r.list(0).At(i).Data }).
			returns(func(params []vec.Type) vec.Type { return vec.ArrayOf(params[0].Parts()[i].Type) })}
	}
	return []*Function{
		define("map_keys", "The keys, in ascending order.", `map_keys(MAP['b', 1, 'a', 2]) => ["a","b"]`, half(0)),
		define("map_values", "The values, in the order of their keys.", "map_values(MAP['b', 1, 'a', 2]) => [2,1]", half(1)),
		define("map_entries", "A ROW of `key` and `value` for each key.",
			`map_entries(MAP['a', 1]) => [{"key":"a","value":1}]`,
			form{"m MAP -> ARRAY", builds(entries).returns(func(params []vec.Type) vec.Type {
				m := params[0]
				return vec.ArrayOf(vec.RowOf(vec.Schema{{Name: "key", Type: m.Key()}, {Name: "value", Type: m.Element()}}))
			})}),
		define("map_contains_key, map_contains", "Whether the map has a key.", "map_contains_key(MAP['a', NULL], 'a') => true",
			form{"m MAP, key ANY -> BOOLEAN", ofKey(computes(func(r row) bool { return keyIndex(r) >= 0 }))}),
		define("map_from_arrays", "The map of keys and values. Arrays of different lengths are an error.",
			`map_from_arrays(ARRAY[1, 2], ARRAY['a', 'b']) => {"1":"a","2":"b"}`,
			form{"keys ARRAY, values ARRAY -> MAP", mapFromArrays}),
		define("str_to_map", "Cuts text into pairs, and each into a key and a value, at regular expressions that are "+
			"`,` and `=` unless given. A key alone has the value NULL.",
			`str_to_map('a=1,b') => {"a":"1","b":null}`,
			form{"s STRING [, between_pairs STRING, within_pair STRING] -> MAP", textToMap}),
	}
}

func entries(l *lister, r row) {
	keys, values := r.list(0).Entries()
	for i := range keys.Len() {
		outer := l.Open()
		l.Add(keys.At(i))
		l.Add(values.At(i))
		l.Close(outer)
	}
}

// mapOf makes the binding's result a map.
func (b *binding) mapOf(key, value vec.Type) error {
	if key.Kind.IsNested() || key.Kind == vec.JSON {
		return fmt.Errorf("the keys of a MAP cannot be %v", key)
	}
	b.Result = vec.MapOf(key, value)
	return nil
}

var errNullKey = errors.New("the key of a MAP cannot be NULL")

func newMap(b *binding) error {
	if len(b.args)%2 != 0 {
		return errors.New("the last key has no value")
	}
	key, keyErr := b.unifyEvery(0, 2, "keys")
	value, valueErr := b.unifyEvery(1, 2, "values")
	return cmp.Or(keyErr, valueErr, b.mapOf(key, value), triesBuilding(func(l *lister, r row) (string, error) {
		for i, arg := range r.Args {
			if i%2 == 0 && arg.IsNull(r.at) {
				return "", errNullKey
			}
			l.AddRow(arg, r.at)
		}
		l.MakeMap(key.Kind)
		return l.Finish(r.Arena), nil
	}).with(seesNulls)(b))
}

func mapFromArrays(b *binding) error {
	key := b.Params[0].Element()
	return cmp.Or(b.mapOf(key, b.Params[1].Element()), triesBuilding(func(l *lister, r row) (string, error) {
		keys, values := r.list(0), r.list(1)
		if keys.Len() != values.Len() {
			return "", fmt.Errorf("the numbers of keys and of values differ: %d and %d", keys.Len(), values.Len())
		}
		for i := range keys.Len() {
			if keys.At(i).Null {
				return "", errNullKey
			}
			l.Add(keys.At(i))
			l.Add(values.At(i))
		}
		l.MakeMap(key.Kind)
		return l.Finish(r.Arena), nil
	})(b))
}

func textToMap(b *binding) error {
	b.Result = vec.MapOf(vec.String.Type(), vec.String.Type())
	return compiles(func(texts []string) (impl, error) {
		between, betweenErr := match.Compile(optional(texts, 0, ","))
		within, withinErr := match.Compile(optional(texts, 1, "="))
		return fresh(func() Kernel {
			s := &pairSplitter{between: between.NewMatcher(), within: within.NewMatcher(), width: 2 * (between.Groups() + 1)}
			return s.run
		}), cmp.Or(betweenErr, withinErr)
	}, 1, 2)(b)
}

type pairSplitter struct {
	between, within *match.Matcher
	width           int // of a match of between
	list            vec.Builder
}

func (p *pairSplitter) run(c *Call) {
	for _, at := range c.Sel {
		s, done := c.Args[0].Strings[at], 0
		for found := p.between.Find(s, -1); len(found) > 0; found = found[p.width:] {
			p.add(s[done:found[0]])
			done = found[1]
		}
		p.add(s[done:])
		p.list.MakeMap(vec.String)
		c.Out.Strings[at] = p.list.Finish(c.Arena)
	}
}

func (p *pairSplitter) add(pair string) {
	if pair == "" {
		return
	}
	value := vec.Item{Null: true}
	if found := p.within.Find(pair, 1); len(found) > 0 {
		pair, value = pair[:found[0]], vec.Item{Data: pair[found[1]:]}
	}
	p.list.Add(vec.Item{Data: pair})
	p.list.Add(value)
}
