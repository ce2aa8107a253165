package operator

import (
	"github.com/eventflux-go/eventflux/internal/plan"
	"github.com/eventflux-go/eventflux/vec"
)

// unnest repeats each row for each element of one of its values. It keeps nothing.
type unnest struct {
	copier
	node *plan.Unnest
	typ  vec.Type
	// For each row that has been added: the value, and the element's place in it, which is -1 for padding.
	values []vec.List
	places []int32
	rows   []string // the elements, if they are rows
}

func newUnnest(node *plan.Unnest, site Site) *unnest {
	u := &unnest{node: node, typ: node.Input.Schema()[node.Column].Type}
	u.copier = copier{Site: site, out: newOutput(node.Schema()), fill: u.fillParts}
	return u
}

func (u *unnest) Push(b *Batch) {
	for _, row := range b.Sel {
		var value vec.List
		if v := b.Cols[u.node.Column]; !v.IsNull(row) {
			value = vec.List(v.Strings[row])
		}
		n := u.elements(value, 0).Len()
		for place := -vec.Bit(n == 0 && u.node.Outer); place < n; place++ {
			u.values, u.places = append(u.values, value), append(u.places, int32(place))
			u.add(b, row)
		}
	}
	u.finish(b)
}

// elements returns an array itself, or the keys or the values of a map.
func (u *unnest) elements(value vec.List, part int) vec.List {
	if u.typ.Kind == vec.Map {
		return vec.List(value.At(part).Data)
	}
	return value
}

func (u *unnest) fillParts() {
	ofRows := u.typ.Kind == vec.Array && u.typ.Element().Kind == vec.Row
	if u.rows = u.rows[:0]; ofRows {
		for i, value := range u.values {
			u.rows = append(u.rows, value.At(int(u.places[i])).Data)
		}
	}
	for n, v := range u.out.Cols[len(u.out.Cols)-len(u.node.Parts):] {
		switch part := u.node.Parts[n]; {
		case part == plan.Ordinal:
			for i, place := range u.places {
				if v.Ints[i] = int64(place) + 1; place < 0 {
					v.SetNull(int32(i))
				}
			}
		case ofRows:
			v.Unpack(u.rows, part, len(u.typ.Element().Parts()), u.out.Sel)
		default:
			for i, value := range u.values {
				v.SetItem(int32(i), u.elements(value, part).At(int(u.places[i])))
			}
		}
	}
	u.values, u.places = u.values[:0], u.places[:0]
}
