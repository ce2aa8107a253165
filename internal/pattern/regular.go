package pattern

import (
	"errors"
	"slices"
)

// instruction is a node of Thompson's construction: it takes a variable and goes to next, or without one it goes
// to next or else to other.
type instruction struct {
	variable, next, other int
	// possessive says that other is not tried for an event that next takes.
	possessive bool
}

// accept is the instruction that ends a match.
const accept = 0

type regular struct {
	program []instruction
	size    int
}

// Regular compiles the pattern of a MATCH_RECOGNIZE. As in Flink, a greedy repeat of a variable gives no row back.
// Within parentheses and alternatives, which Flink lacks, it does, as in standard SQL.
func Regular(t *Term) (Automaton, error) {
	r := &regular{program: make([]instruction, 1)}
	entries := []int{start: r.repeat(t, accept, true)}
	states, numbers := make(Automaton, start), map[int]int{accept: matched}
	for n := start; n < len(entries) && r.size <= mostEdges; n++ {
		var s State
		for _, e := range r.closure(nil, entries[n], map[int]bool{}) {
			if _, known := numbers[e.To]; !known && r.endsAtOnce(e.To) {
				numbers[e.To] = matched
			} else if !known {
				numbers[e.To], entries = len(entries), append(entries, e.To)
			}
			e.To = numbers[e.To]
			s.add(e)
		}
		states, r.size = append(states, s), r.size+len(s.Edges)
	}
	switch {
	case r.size > mostEdges:
		return nil, errTooLarge
	case states[start].Accepts:
		return nil, errors.New("this pattern can match no rows at all: at least one variable must be required")
	}
	return states, nil
}

func (r *regular) endsAtOnce(at int) bool {
	return r.closure(nil, at, map[int]bool{})[0].Variable == NoVariable
}

func (r *regular) emit(in instruction) int {
	r.program = append(r.program, in)
	r.size++
	return len(r.program) - 1
}

// repeat returns the entry of instructions that match a term with its count, and then go to exit.
func (r *regular) repeat(t *Term, exit int, outermost bool) (entry int) {
	choice := func(again int) instruction {
		if t.Reluctant {
			return instruction{NoVariable, exit, again, false}
		}
		return instruction{NoVariable, again, exit, outermost && t.Form == Step && t.Max != 1}
	}
	if entry = exit; t.Max < 0 {
		entry = r.emit(instruction{})
		loop := choice(r.once(t, entry, outermost))
		r.program[entry] = loop
	}
	for n := t.Min; n < t.Max && r.size <= mostEdges; n++ {
		entry = r.emit(choice(r.once(t, entry, outermost)))
	}
	for n := 0; n < t.Min && r.size <= mostEdges; n++ {
		entry = r.once(t, entry, outermost)
	}
	return entry
}

func (r *regular) once(t *Term, exit int, outermost bool) (entry int) {
	switch t.Form {
	case Step:
		return r.emit(instruction{variable: t.Variable, next: exit})
	case Or:
		entry = r.repeat(t.Parts[len(t.Parts)-1], exit, false)
		for _, part := range slices.Backward(t.Parts[:len(t.Parts)-1]) {
			entry = r.emit(instruction{NoVariable, r.repeat(part, exit, false), entry, false})
		}
		return entry
	}
	for _, part := range slices.Backward(t.Parts) {
		exit = r.repeat(part, exit, outermost && len(t.Parts) > 1)
	}
	return exit
}

// closure appends the edges that leave an instruction, in order of preference. They lead to instructions.
func (r *regular) closure(edges []Edge, at int, seen map[int]bool) []Edge {
	if seen[at] {
		return edges
	}
	seen[at] = true
	switch in := r.program[at]; {
	case at == accept:
		return append(edges, Edge{Variable: NoVariable, To: accept, Shadows: mostEdges})
	case in.variable != NoVariable:
		return append(edges, Edge{Variable: in.variable, To: in.next})
	default:
		first := len(edges)
		if edges = r.closure(r.closure(edges, in.next, seen), in.other, seen); in.possessive {
			edges[first].Shadows = len(edges) - first - 1
		}
		return edges
	}
}
