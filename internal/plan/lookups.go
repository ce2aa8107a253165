package plan

import "slices"

// LooksUp returns the side of a join that the other only looks rows up in, as it is at the time, or else -1.
func (j *Join) LooksUp() int {
	if passing := slices.IndexFunc(j.Sides[:], func(s Side) bool { return s.Passing }); passing >= 0 && j.Version == AllRows {
		return 1 - passing
	}
	return -1
}

// usesTimeOf reports whether a stream's event time gets to a node's rows, and whether some node depends on it.
// That of a table which is only looked up goes no further.
func usesTimeOf(s *Stream, n Node) (reaches, uses bool) {
	if scan, ok := n.(*Scan); ok {
		return scan.Stream == s, false
	}
	for side, input := range n.Inputs() {
		gets, depends := usesTimeOf(s, *input)
		join, isJoin := n.(*Join)
		reaches, uses = reaches || gets && (!isJoin || join.LooksUp() != side), uses || depends
	}
	stateful, ok := n.(Stateful)
	return reaches, uses || reaches && ok && stateful.UsesEventTime()
}

// LookedUpChanges returns the aggregates and rankings whose changes get to a table that is looked up. A lookup may
// come between any two of those, so they must not be merged.
func LookedUpChanges(app *App) map[Node]bool {
	found, seen := map[Node]bool{}, map[*Stream]bool{}
	var visit func(Node)
	visit = func(n Node) {
		switch n := n.(type) {
		case *Aggregate, *Rank:
			found[n] = n.Updating()
		case *Scan:
			if !seen[n.Stream] {
				seen[n.Stream] = true
				for _, q := range n.Stream.Feeders {
					Walk(q.Root, visit)
				}
			}
		}
	}
	for _, q := range app.Queries {
		Walk(q.Root, func(n Node) {
			if join, ok := n.(*Join); ok && join.LooksUp() >= 0 {
				Walk(join.Sides[join.LooksUp()].Input, visit)
			}
		})
	}
	return found
}
