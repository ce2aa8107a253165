package plan

import (
	"cmp"
	"slices"
)

// ways has, for each stream whose rows get to some input, the places of the first and the last query by which they set out for it.
type ways map[*Stream]span

type span struct{ first, last int }

type ties struct {
	queries map[*Query]int
	streams map[*Stream]int
	// forks has the streams at which ways part that meet again.
	forks map[*Stream]bool
}

// orderTies settles, wherever one event can arrive by several inputs, which has it first. What a query emits is handled
// completely before the next query sees the event, so that is the one for which the event sets out by the earlier query.
func orderTies(app *App) {
	t := ties{placesIn(app.Queries), placesIn(app.Streams), map[*Stream]bool{}}
	for _, q := range app.Queries {
		Walk(q.Root, func(n Node) {
			switch n := n.(type) {
			case *Join:
				if !n.KeepsOrder && n.Version == AllRows {
					sides := []ways{t.waysTo(n.Sides[Left].Input, q), t.waysTo(n.Sides[Right].Input, q)}
					order := t.compare(sides[Right], sides[Left])
					if n.RightFirst = order < 0 || order == 0 && n.RightFirst; n.RightFirst {
						slices.Reverse(sides)
					}
					t.noteForks(sides, t.queries[q])
				}
			case *Union:
				n.Order = t.order(len(n.Operands), t.queries[q], func(i int) ways { return t.waysTo(n.Operands[i], q) })
			}
		})
	}
	for _, s := range app.Streams {
		if len(s.Feeders) > 1 {
			order := t.order(len(s.Feeders), noQuery, func(i int) ways { return t.waysTo(s.Feeders[i].Root, s.Feeders[i]) })
			if s.Feeders = pick(s.Feeders, order); s.Edited != nil {
				s.Edited.Edits = pick(s.Edited.Edits, order)
			}
		}
	}
	t.findTurns(app)
}

const noQuery = -1

// noteForks finds where the ways to some inputs part: for different queries, or within the one that they meet in.
// It staggers a stream if the order given to the inputs is not that in which its events get to them.
func (t ties) noteForks(ordered []ways, meeting int) {
	latest := map[*Stream]span{}
	for _, input := range ordered {
		for s, way := range input {
			if before, shared := latest[s]; shared {
				t.forks[s] = t.forks[s] || before.first != way.last || way.last == meeting
				s.Staggered = s.Staggered || before.last > way.first && !s.Updating
			}
			latest[s] = way
		}
	}
}

func (t ties) findTurns(app *App) {
	single := map[*Stream]bool{} // whose rows each have a sequence number of their own
	var keepsSingle func(Node) bool
	keepsSingle = func(n Node) bool {
		switch n := n.(type) {
		case *Scan:
			return single[n.Stream]
		case *Filter, *Project, *Moving:
			return keepsSingle(*n.Inputs()[0])
		}
		return false
	}
	for _, s := range app.Streams {
		if s.Updating { // the halves of an update must stay together
			continue
		}
		several := s.TakesFails || len(s.Feeders) > 1 || len(s.Feeders) == 1 && !keepsSingle(s.Feeders[0].Root)
		s.InTurns = several && t.forks[s] || s.Staggered
		single[s] = !several || s.InTurns
	}
}

func placesIn[T comparable](list []T) map[T]int {
	places := map[T]int{}
	for i, item := range list {
		places[item] = i
	}
	return places
}

func (t ties) order(inputs, meeting int, waysTo func(input int) ways) []int {
	all, order := make([]ways, inputs), Indexes(inputs)
	for i := range all {
		all[i] = waysTo(i)
	}
	slices.SortStableFunc(order, func(a, b int) int { return t.compare(all[a], all[b]) })
	t.noteForks(pick(all, order), meeting)
	return order
}

// compare goes by the last stream at which the ways to two inputs part.
func (t ties) compare(a, b ways) (order int) {
	last := -1
	for s, way := range a {
		if other, shared := b[s]; shared && other.first != way.first && t.streams[s] > last {
			last, order = t.streams[s], cmp.Compare(way.first, other.first)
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
		found[scan.Stream] = span{min(earlier.first, place), max(earlier.last, place)}
		return
	}
	found[scan.Stream] = span{place, place}
	for _, q := range scan.Stream.Feeders {
		t.traceBack(q.Root, t.queries[q], found)
	}
}
