package plan

import (
	"fmt"
	"slices"
	"strings"

	"github.com/eventflux-go/eventflux/internal/pattern"
	"github.com/eventflux-go/eventflux/vec"
)

// Match finds a pattern in append-only rows that are already in order. It yields the keys of each match, the time
// at which that was decided, and its registers.
type Match struct {
	Unary
	pattern.Program
	// Term is what the automaton was made from.
	Term *pattern.Term
	Keys []int
	// Time is the column that orders rows, or NoColumn for the clock.
	Time int
	// BreaksTies says that the rows of one time come in the order of further keys, and not that of arrival.
	BreaksTies bool
}

// Schema implements [Node].
func (m *Match) Schema() vec.Schema {
	time := vec.Field{Name: "match_time", Type: vec.Type{Kind: vec.TimestampTZ, Precision: 6}}
	if m.Time != NoColumn {
		time.Type = m.Input.Schema()[m.Time].Type
	}
	return slices.Concat(KeyFields(m.Input, m.Keys), vec.Schema{time}, m.Registers)
}

// UsesEventTime implements [Stateful].
func (m *Match) UsesEventTime() bool { return m.Time != NoColumn }

// Bound implements [Stateful].
func (m *Match) Bound() string {
	switch {
	case (m.Once || m.Automaton.OpensWithAbsence()) && len(m.Keys) > 0:
		return "unbounded, an entry for each key"
	case m.Life > 0:
		return "the partial matches of the last " + length(m.Life/1000*1000)
	case len(m.Keys) == 0:
		return "the open partial matches, up to limits.partial-matches"
	}
	return "unbounded, the open partial matches of each key (WITHIN sets a bound)"
}

func (m *Match) String() string {
	var names []string
	for _, v := range m.Variables {
		if names = append(names, v.Name); v.Condition != nil {
			names[len(names)-1] += "[" + v.Condition.String() + "]"
		}
	}
	return fmt.Sprintf("match %s%s in order of %s",
		strings.Join(names, ", "), describeKeys(m.Input, m.Keys), describeTime(m.Input, m.Time))
}

func (m *Match) prune(wanted []bool) (moved []int) {
	width, own := len(m.Input.Schema()), len(m.Keys)+1
	used := append(make([]bool, width), wanted[own:]...)
	registers := used[width:]
	for known := []bool(nil); !slices.Equal(known, used); { // one register may be computed from another
		known = slices.Clone(used)
		for _, place := range m.Expressions(registers) {
			markUsed(used, *place)
		}
	}
	places := append(placesOf(m.Keys), &m.Time)
	for i := range m.Variables {
		v := &m.Variables[i]
		v.Updates, places = keep(v.Updates, registers), append(places, &v.Guard)
	}
	m.Registers = keep(m.Registers, registers)
	columns := pruneInput(m.Input, used[:width:width], places...)
	for _, place := range compact(registers) {
		columns = append(columns, len(m.Input.Schema())+place)
	}
	for _, place := range m.Expressions(nil) {
		*place = renumber(columns, *place)[0]
	}
	return compact(append(everything(own), registers...))
}

func (m *Match) meaning(in []meaning) meaning {
	both := meaning{columns: slices.Clone(in[0].columns)}
	for i := range m.Registers {
		both.columns = append(both.columns, digest("register", i))
	}
	parts := []any{"match", pick(in[0].columns, m.Keys), in[0].column(m.Time), m.Automaton, m.Rules}
	for _, v := range m.Variables {
		parts = append(parts, in[0].column(v.Guard), v.Condition != nil)
		for _, update := range v.Updates {
			parts = append(parts, update != nil)
		}
	}
	for _, place := range m.Expressions(nil) {
		parts = append(parts, both.of(*place))
	}
	return ownMeaning(m, in, parts...)
}
