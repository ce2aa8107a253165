package scalar

import (
	"fmt"
	"slices"

	"github.com/eventflux-go/eventflux/vec"
)

// alike reports whether two types are nested in the same way at their outermost level.
func alike(a, b vec.Type) bool {
	return a.Kind.IsNested() && a.Kind == b.Kind && len(a.Parts()) == len(b.Parts())
}

// allParts reports whether two types are alike, and holds is true of their parts, by position.
func allParts(a, b vec.Type, holds func(a, b vec.Type) bool) bool {
	return alike(a, b) && slices.EqualFunc(a.Parts(), b.Parts(), func(x, y vec.Field) bool { return holds(x.Type, y.Type) })
}

// commonNested is [Common] for types that are alike. Fields keep their names in a.
func commonNested(a, b vec.Type) (_ vec.Type, ok bool) {
	parts := slices.Clone(a.Parts())
	for i, other := range b.Parts() {
		if parts[i].Type, ok = Common(parts[i].Type, other.Type); !ok {
			return vec.Type{}, false
		}
	}
	return a.WithParts(parts), true
}

func errUnordered(t vec.Type) error { return fmt.Errorf("%v values have no order", t) }

func checkOrdered(t vec.Type) error {
	if t.Kind.IsNested() {
		return errUnordered(t)
	}
	return nil
}

// castParts casts a nested value part by part.
func castParts(b *binding) error {
	from, to := b.Params[0], b.Result
	var casts []*Bound
	for i, part := range from.Parts() {
		cast, err := Cast(part.Type, to.Parts()[i].Type, false)
		if err != nil {
			return fmt.Errorf("cannot cast %v to %v", from, to)
		}
		casts, b.Fallible = append(casts, cast), b.Fallible || cast.Fallible
	}
	// A NULL is stored alike whatever its type.
	if !slices.ContainsFunc(casts, func(c *Bound) bool { return !c.Identity && c.Params[0].Kind != vec.Null }) {
		return identity(b)
	}
	b.New = func() Kernel {
		k := &partsCaster{to: to}
		for _, cast := range casts {
			k.parts = append(k.parts, k.newPart(cast))
		}
		return k.run
	}
	return nil
}

// partsCaster lays all the items of each part out as a vector, casts that, and packs the results.
type partsCaster struct {
	to      vec.Type
	parts   []*partCaster
	ends    []int32 // of each row's items
	owners  []int32 // the row of each item
	outer   *Call
	builder vec.Builder
}

type partCaster struct {
	Call
	kernel Kernel
	items  []vec.Item
}

func (k *partsCaster) newPart(cast *Bound) *partCaster {
	p := &partCaster{kernel: cast.New()}
	p.Args, p.Out = []*vec.Vector{vec.New(cast.Params[0], 0)}, vec.New(cast.Result, 0)
	p.OnError = func(item int32, err error) {
		if row := k.owners[item]; !k.outer.Out.IsNull(row) {
			k.outer.Fail(row, err)
		}
	}
	return p
}

func (k *partsCaster) run(c *Call) {
	k.outer, k.ends, k.owners = c, k.ends[:0], k.owners[:0]
	for _, row := range c.Sel {
		k.unpack(vec.List(c.Args[0].Strings[row]))
		for len(k.owners) < len(k.parts[0].items) {
			k.owners = append(k.owners, row)
		}
		k.ends = append(k.ends, int32(len(k.owners)))
	}
	for _, p := range k.parts {
		p.cast(c.Arena)
	}
	start := int32(0)
	for i, row := range c.Sel {
		if !c.Out.IsNull(row) {
			c.Out.Strings[row] = k.pack(start, k.ends[i], c.Arena)
		}
		start = k.ends[i]
	}
}

func (k *partsCaster) unpack(value vec.List) {
	for n, p := range k.parts {
		list := value
		switch k.to.Kind {
		case vec.Row:
			p.items = append(p.items, value.At(n))
			continue
		case vec.Map:
			list = vec.List(value.At(n).Data)
		}
		for i := range list.Len() {
			p.items = append(p.items, list.At(i))
		}
	}
}

func (p *partCaster) cast(arena *vec.Arena) {
	p.Sel, p.Arena = p.Sel[:0], arena
	p.Args[0].Reset(len(p.items))
	p.Out.Reset(len(p.items))
	for i, it := range p.items {
		if it.Null {
			p.Out.SetNull(int32(i))
		} else {
			p.Args[0].SetItem(int32(i), it)
			p.Sel = append(p.Sel, int32(i))
		}
	}
	if p.items = p.items[:0]; len(p.Sel) > 0 {
		p.kernel(&p.Call)
	}
}

func (k *partsCaster) pack(start, end int32, arena *vec.Arena) string {
	for item := start; item < end; item++ {
		for _, p := range k.parts {
			k.builder.AddRow(p.Out, item)
		}
	}
	if k.to.Kind == vec.Map {
		k.builder.MakeMap(k.to.Key().Kind)
	}
	return k.builder.Finish(arena)
}
