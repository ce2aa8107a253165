package aggregate

import (
	"errors"
	"fmt"
	"slices"
	"strconv"

	"github.com/eventflux-go/eventflux/internal/expr"
	"github.com/eventflux-go/eventflux/internal/state"
	"github.com/eventflux-go/eventflux/vec"
)

const longestResult = 16 << 20

var errTooLong = errors.New("the aggregate is longer than 16 MiB, which is the limit")

// listing is what sets one STRING_AGG or ARRAY_AGG apart from another.
type listing struct {
	packing
	separator string
	distinct  bool
}

func lowerStringAgg(u *Use) (*Function, error) {
	l := listing{separator: ","}
	switch {
	case len(u.Args) == 2 && isConstant(u.Args[1]) && u.Args[1].Type.Kind == vec.String:
		l.separator = u.Args[1].Value.Strings[0]
	case len(u.Args) != 1:
		return nil, errors.New("takes a value and, if not ',', a constant separator")
	}
	l.value = u.Cast(u.Args[0], vec.String.Type())
	return l.lower(u, "string_agg["+strconv.Quote(l.separator)+"]", vec.String.Type())
}

func lowerArrayAgg(u *Use) (*Function, error) {
	if len(u.Args) != 1 {
		return u.Func, nil
	}
	l := listing{packing: packing{value: u.Args[0], nullValue: !u.IgnoreNulls}}
	return l.lower(u, "array_agg", vec.ArrayOf(l.value.Type))
}

func (l listing) lower(u *Use, name string, result vec.Type) (*Function, error) {
	for _, key := range u.OrderBy {
		if !hasOrder(key.Expr.Type) {
			return nil, fmt.Errorf("sorts by %s, and this is %v", orderable, key.Expr.Type)
		}
	}
	l.keys, l.nullKeys, l.distinct = u.OrderBy, len(u.OrderBy) > 0, u.Distinct
	if written := u.Args[0]; l.distinct {
		// Rows with one value then pack alike, so the bag has each value once.
		if slices.ContainsFunc(l.keys, func(key Sort) bool { return !key.Expr.Equal(written) }) {
			return nil, errors.New("with DISTINCT can be ordered only by its argument")
		}
		if name += "[distinct]"; l.keys == nil && written.Type != l.value.Type {
			l.keys = []Sort{{Expr: written}}
		}
	}
	u.Args, u.OrderBy = []*expr.Expr{l.expr()}, nil
	return &Function{
		Name: name, Types: giving(result), ByArrival: !l.distinct && l.keys == nil, Lists: true, collects: true, build: l.build,
	}, nil
}

// list puts a group's values together in order. Its second word is the size that they come to, so that a
// result which is too long fails at once.
type list struct {
	*collector
	listing
	item  *vec.Vector
	array vec.Builder
}

func (l listing) build(s site) accumulator {
	a := &list{collector: newCollector(s), listing: l, item: vec.New(l.value.Type, 1)}
	a.take = func(words []uint64, number int64, values *vec.Vector, row int32, copies int64) {
		if before := a.put(&words[0], number, values, row, copies); l.distinct {
			copies = min(before+copies, 1) - min(before, 1)
		}
		size := len(l.valueIn(values.Strings[row])) - 1 + len(l.separator)
		if s.Result.Kind == vec.Array {
			a.array.AddRow(a.unpack(values.Strings[row]), 0)
			size = a.array.Size()
			a.array.Reset()
		}
		words[1] += uint64(copies * int64(size))
	}
	return a
}

func (*list) width() int { return 2 }

func (a *list) unpack(packed string) *vec.Vector {
	a.item.Reset(1)
	setValue(a.item, 0, a.valueIn(packed))
	return a.item
}

func (a *list) result(out *output, sel []int32) {
	for _, row := range sel {
		root, size := out.records[row][a.at], int(out.records[row][a.at+1])
		switch {
		case root == 0:
			out.values.SetNull(row)
		case size-len(a.separator) > longestResult:
			out.fail(row, errTooLong)
		case out.values.Type.Kind == vec.Array:
			a.each(root, func(item *vec.Vector) { a.array.AddRow(item, 0) })
			out.values.Strings[row] = a.array.Finish(out.arena)
		default:
			text := out.arena.Reserve(size)
			a.each(root, func(item *vec.Vector) { text = append(append(text, item.Strings[0]...), a.separator...) })
			out.values.Strings[row] = out.arena.Keep(text[:size-len(a.separator)])
		}
	}
}

func (a *list) each(root uint64, visit func(item *vec.Vector)) {
	a.Each(root, func(record state.Record, copies int64) {
		item := a.unpack(a.load(record).Strings[0])
		if a.distinct {
			copies = 1
		}
		for range copies {
			visit(item)
		}
	})
}
