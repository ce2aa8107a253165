package engine

import (
	"slices"

	"github.com/eventflux-go/eventflux/internal/operator"
)

// newMerge builds the merge of a vertex. Where neighbouring inputs only filter and project the rows of one vertex, it
// keeps those rows in their order, even if one event caused many of them.
func (v *vertex) newMerge(site operator.Site) operator.Junction {
	merge, leader := operator.NewMerge(v.schema, len(v.ins), site), 0
	for i, places := range v.aligned {
		if places != v.aligned[leader] {
			leader = i
		}
		if places != nil {
			merge.Align(i, leader, places)
		}
	}
	return merge
}

// align finds the inputs of a merge that only filter and project the rows of one vertex, and has those rows numbered.
// It is not for a merge of changelogs, in which the halves of an update must stay together.
func (g *graph) align(merge *vertex) {
	if len(merge.ins) > operator.MostAligned {
		return
	}
	forks := make([]*vertex, len(merge.ins))
	for i, v := range merge.ins {
		for !v.front && (v.parallel || v.routes) {
			v = v.ins[0]
		}
		forks[i] = v
	}
	merge.aligned = make([]*operator.Places, len(forks))
	for i, fork := range forks {
		// The rows of a front are each an event.
		if fork.front || (i == 0 || forks[i-1] != fork) && (i == len(forks)-1 || forks[i+1] != fork) {
			continue
		}
		if fork.places == nil {
			fork.places = &operator.Places{}
			counter := g.add(&vertex{make: func(operator.Site) operator.Operator { return fork.places }})
			fork.outs = slices.Insert(fork.outs, 0, edge{to: counter})
		}
		merge.aligned[i] = fork.places
		for v := merge.ins[i]; v != fork; v = v.ins[0] {
			v.places = fork.places
		}
	}
}
