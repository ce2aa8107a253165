package engine

import (
	"slices"

	"github.com/eventflux-go/eventflux/internal/operator"
	"github.com/eventflux-go/eventflux/internal/plan"
	"github.com/eventflux-go/eventflux/vec"
)

// fork is the merge of a stream whose readers take its rows in turns.
type fork struct {
	*vertex
	operator.Turns
	// ahead has the inputs that get an event's other effects before the rows that it causes here.
	ahead map[edge]bool
}

// renumbered lists the forks that have added sequence numbers in this round.
//
// Invariant: whatever waits in a junction, or is passed between operators, has numbers that all of those have made room
// in. Outside the graph, and between rounds, a number is that of an input event.
type renumbered struct {
	forks    []*fork
	outgoing operator.Batch
	seq      []int64
	marks    []int64
}

// addFork returns a vertex that gives each of a stream's rows its own turn.
func (e *Engine) addFork(s *plan.Stream, rows *vertex) *vertex {
	f := &fork{vertex: e.graph.add(&vertex{schema: s.Schema}, rows), Turns: operator.Turns{Width: 1}}
	if s.Staggered {
		f.Width = int64(len(s.Readers))
	}
	f.makeJunction = func(site operator.Site) operator.Junction {
		merge := operator.NewMerge(s.Schema, 1, site)
		merge.GiveTurns(&f.Turns, func() { e.makeRoom(f) })
		return merge
	}
	return f.vertex
}

// makeRoom moves the numbers of all that still waits in this round out of the way of a fork's.
func (e *Engine) makeRoom(f *fork) {
	if f.ahead == nil {
		f.ahead = e.graph.inputsAhead(f.vertex)
	}
	e.renumbered.forks, e.seq = append(e.renumbered.forks, f), e.seq+f.Added()
	for _, v := range e.graph.rounds[slices.Index(e.graph.rounds, f.vertex)+1:] {
		if v.junction == nil {
			continue
		}
		ahead, of := false, -1
		v.junction.Renumber(func(input int, seq int64) int64 {
			if input != of {
				ahead, of = f.ahead[edge{v, input}], input
			}
			return f.Number(seq, ahead)
		})
	}
	for _, t := range e.tables {
		ahead := f.ahead[edge{to: t.vertex}]
		t.Renumber(func(seq int64) int64 { return f.Number(seq, ahead) })
	}
}

// inputsAhead finds the inputs that win a tie with what comes of a vertex, and those that lead to them.
func (g *graph) inputsAhead(from *vertex) map[edge]bool {
	follows, ahead := map[*vertex]bool{}, map[edge]bool{}
	for _, v := range g.vertices {
		follows[v] = v == from || slices.ContainsFunc(v.ins, func(in *vertex) bool { return follows[in] })
	}
	for _, v := range slices.Backward(g.vertices) {
		if !follows[v] && !slices.ContainsFunc(v.outs, func(out edge) bool { return ahead[out] }) || v == from {
			continue
		}
		join, _ := v.node.(*plan.Join)
		for rank := range max(len(v.ins), 1) {
			input := rank ^ vec.Bit(join != nil && join.RightFirst)
			if follows[v] && follows[v.ins[input]] {
				break
			}
			ahead[edge{v, input}] = true
		}
	}
	return ahead
}

// at returns the number that an event now has at a vertex.
func (r *renumbered) at(v *vertex, seq int64) int64 {
	for _, f := range r.forks {
		seq = f.Number(seq, f.ahead[edge{to: v}])
	}
	return seq
}

// event returns the input event that a number stands for.
func (r *renumbered) event(seq int64) int64 {
	for _, f := range slices.Backward(r.forks) {
		seq = f.Event(seq)
	}
	return seq
}

// leaving returns a batch that leaves the graph with the numbers of its events. It lasts until the next call.
func (r *renumbered) leaving(b *operator.Batch) *operator.Batch {
	if len(r.forks) == 0 {
		return b
	}
	r.seq, r.marks = vec.Resize(r.seq, len(b.Seq)), r.marks[:0]
	for _, row := range b.Sel {
		r.seq[row] = r.event(b.Seq[row])
	}
	for _, seq := range b.Marks.Seq {
		r.marks = append(r.marks, r.event(seq))
	}
	r.outgoing = *b
	r.outgoing.Seq, r.outgoing.Marks.Seq = r.seq, r.marks
	return &r.outgoing
}

// endTurns gives the writes that outlast the round the numbers of their events.
func (e *Engine) endTurns() {
	if len(e.renumbered.forks) == 0 {
		return
	}
	for _, t := range e.tables {
		t.Renumber(e.renumbered.event)
	}
	e.renumbered.forks = e.renumbered.forks[:0]
}
