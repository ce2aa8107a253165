package plan

import (
	"cmp"
	"slices"
)

// ways has, for each stream whose rows get to some input, the place of the first query by which they set out for it.
type ways map[*Stream]int

type ties struct {
	queries map[*Query]int
	streams map[*Stream]int
}

// orderTies settles, wherever one event can arrive by several inputs, which has it first. What a query emits is handled
// completely before the next query sees the event, so that is the one for which the event sets out by the earlier query.
func orderTies(app *App) {
	t := ties{placesIn(app.Queries), placesIn(app.Streams)}
	for _, q := range app.Queries {
		Walk(q.Root, func(n Node) {
			switch n := n.(type) {
			case *Join:
				if !n.KeepsOrder && n.Version == AllRows {
					order := t.compare(t.waysTo(n.Sides[Right].Input, q), t.waysTo(n.Sides[Left].Input, q))
					n.RightFirst = order < 0 || order == 0 && n.RightFirst
				}
			case *Union:
				n.Order = t.order(len(n.Operands), func(i int) ways { return t.waysTo(n.Operands[i], q) })
			}
		})
	}
	for _, s := range app.Streams {
		if len(s.Feeders) > 1 {
			order := t.order(len(s.Feeders), func(i int) ways { return t.waysTo(s.Feeders[i].Root, s.Feeders[i]) })
			if s.Feeders = pick(s.Feeders, order); s.Edited != nil {
				s.Edited.Edits = pick(s.Edited.Edits, order)
			}
		}
	}
}

func placesIn[T comparable](list []T) map[T]int {
	places := map[T]int{}
	for i, item := range list {
		places[item] = i
	}
	return places
}

func (t ties) order(inputs int, waysTo func(input int) ways) []int {
	all, order := make([]ways, inputs), Indexes(inputs)
	for i := range all {
		all[i] = waysTo(i)
	}
	slices.SortStableFunc(order, func(a, b int) int { return t.compare(all[a], all[b]) })
	return order
}

// compare goes by the last stream at which the ways to two inputs part.
func (t ties) compare(a, b ways) (order int) {
	last := -1
	for s, place := range a {
		if other, shared := b[s]; shared && other != place && t.streams[s] > last {
			last, order = t.streams[s], cmp.Compare(place, other)
		}
	}
	return order
}

func (t ties) waysTo(n Node, in *Query) ways {
	found := ways{}
	t.traceBack(n, t.queries[in], found)
	return found
}

func (t ties) traceBack(n Node, place int, found ways) {
	for side, input := range n.Inputs() {
		if join, ok := n.(*Join); !ok || join.LooksUp() != side { // a change to a table that is looked up goes no further
			t.traceBack(*input, place, found)
		}
	}
	scan, ok := n.(*Scan)
	if !ok {
		return
	}
	if earlier, seen := found[scan.Stream]; seen {
		found[scan.Stream] = min(earlier, place)
		return
	}
	found[scan.Stream] = place
	for _, q := range scan.Stream.Feeders {
		t.traceBack(q.Root, t.queries[q], found)
	}
}
