package bind

import (
	"slices"

	"github.com/eventflux-go/eventflux/internal/plan"
	"github.com/eventflux-go/eventflux/internal/scalar"
	"github.com/eventflux-go/eventflux/internal/sql"
)

// keyedStreams returns the streams whose events make the copies of a query's partition, if it reads one that has no
// key and so has to know of those copies.
func (b *binder) keyedStreams(q *query) (names []sql.Ident) {
	p := q.insert.Query.Partition
	isKeyless := func(name sql.Ident) bool {
		from := b.lookup(name.Name)
		return from != nil && !from.IsTable && p.Of(name.Name) == nil
	}
	if p == nil || !slices.ContainsFunc(q.insert.Query.Reads, isKeyless) {
		return nil
	}
	for _, key := range p.Keys {
		isListed := slices.ContainsFunc(names, func(name sql.Ident) bool { return sameName(name.Name, key.Stream.Name) })
		if from := b.lookup(key.Stream.Name); !isListed && from != q.target && (from == nil || !from.IsTable) {
			names = append(names, key.Stream)
		}
	}
	return names
}

// broadcast gives each copy of the partition that exists, oldest first, the events of a stream that has no key.
func (s *selection) broadcast(r *relation, name sql.Ident) *relation {
	names := s.keyedStreams(s.current)
	if names == nil || r.updating {
		s.problems.Errorf(name.Span, "in PARTITION WITH, '%s' needs a key", name.Name).
			Hintf("add (column OF %s) to the keys, or move this query out", name.Name)
		return nil
	}
	copies := s.copies(names)
	if copies == nil {
		return nil
	}
	j := &joining{kind: plan.Pairs, sides: [2]*relation{copies, r}, span: name.Span}
	r = &relation{columns: append(copies.hide(), r.columns...), joining: j}
	if r = s.buildJoins(r, nil); r == nil {
		return nil
	}
	for i := range copies.columns {
		r.columns[i].partition = i + 1
	}
	r.node.(*plan.Join).KeepsOrder, r.isJoin = true, false
	return r
}

// copies returns a table of the keys that some streams of the partition have had.
func (s *selection) copies(names []sql.Ident) *relation {
	var streams []*relation
	var keys [][]item
	for _, name := range names {
		r := s.partitioned(s.scan(name), name)
		if r == nil {
			return nil
		}
		if r.forgetTime(); r.updating {
			r.become(&plan.NewRows{Unary: plan.Unary{Input: r.node}})
		}
		var items []item
		for _, column := range r.partitionColumns() {
			items = append(items, item{r.columns[column].Name, name.Span, s.scopeOf(r, "").column(column)})
		}
		streams, keys = append(streams, r), append(keys, items)
		if len(items) != len(keys[0]) {
			s.problems.Errorf(name.Span, "to share a stream that has no key, the others need the same number of keys")
			return nil
		}
	}
	for i, first := range keys[0] {
		common := first.expr.Type
		for _, items := range keys {
			var ok bool
			if common, ok = scalar.Common(common, items[i].expr.Type); !ok {
				s.problems.Errorf(items[i].span, "this key has no common type in the streams of the partition")
				return nil
			}
		}
		for _, items := range keys {
			items[i].expr = s.coerce(items[i].expr, common, items[i].span)
		}
	}
	for i, r := range streams {
		streams[i] = s.project(r, keys[i])
	}
	all := streams[0]
	if len(streams) > 1 {
		all = union(streams)
	}
	all = s.distinct(all)
	all.isTable = true
	return all
}
