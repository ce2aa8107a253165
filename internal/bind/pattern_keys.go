package bind

import (
	"slices"

	"github.com/eventflux-go/eventflux/internal/diag"
	"github.com/eventflux-go/eventflux/internal/expr"
	"github.com/eventflux-go/eventflux/internal/pattern"
	"github.com/eventflux-go/eventflux/internal/scalar"
)

// addKeys adds the keys of PARTITION WITH, and then those of PARTITION BY.
func (m *stepping) addKeys() {
	add := func(at diag.Span, keyOf func(in *scope, stream *stepStream) *expr.Expr) {
		var keys []*expr.Expr
		for i, stream := range m.streams {
			keys = append(keys, keyOf(m.eventOf(i, "PARTITION BY"), stream))
		}
		if !slices.Contains(keys, nil) && !m.addKey(keys) {
			m.problems.Errorf(at, "this key has no common type in the streams of the pattern")
		}
	}
	width := len(m.streams[0].rows.partitionColumns())
	if slices.ContainsFunc(m.streams, func(s *stepStream) bool { return len(s.rows.partitionColumns()) != width }) {
		m.problems.Errorf(m.partition().Span, "the streams of a pattern need the same number of keys")
		return
	}
	for i := range width {
		add(m.partition().Span, func(in *scope, s *stepStream) *expr.Expr {
			return in.column(s.first + s.rows.partitionColumns()[i])
		})
	}
	for _, key := range m.written.PartitionBy {
		add(key.Where(), func(in *scope, _ *stepStream) *expr.Expr { return in.bind(key) })
	}
}

// addKey partitions the events by a value of each stream, if those have a common type.
func (m *stepping) addKey(byStream []*expr.Expr) bool {
	t, ok := scalar.Unify(argsOf(byStream))
	if !ok {
		return false
	}
	var key *expr.Expr
	for stream, value := range slices.Backward(byStream) {
		if value = m.coerce(value, t, m.written.Span); key == nil {
			key = value
		} else {
			key = either(m.isOf(stream), value, key)
		}
	}
	m.node.Keys = append(m.node.Keys, m.columnOf(key))
	return true
}

// equality says that a value of the event at hand equals one of an earlier step's event.
type equality struct {
	own, earlier *expr.Expr
	step         int
}

// keyByEqualities partitions the attempts by each value that all their events must share, so that an event meets
// only those that it may fit.
func (m *stepping) keyByEqualities(conditions []*expr.Expr) {
	if m.node.Automaton.Opener() == pattern.NoVariable || len(m.steps) < 2 {
		return
	}
	for _, seed := range m.equalities(conditions[1]) {
		keys := make([]*expr.Expr, len(m.streams))
		keys[m.steps[0].stream] = seed.earlier
		shared := seed.step == 0
		for variable := 1; variable < len(m.steps) && shared; variable++ {
			key := &keys[m.steps[variable].stream]
			shared = slices.ContainsFunc(m.equalities(conditions[variable]), func(e equality) bool {
				fits := e.step < variable && e.earlier.Equal(keys[m.steps[e.step].stream]) && (*key == nil || e.own.Equal(*key))
				if fits {
					*key = e.own
				}
				return fits
			})
		}
		if shared {
			m.addKey(keys)
		}
	}
}

func (m *stepping) equalities(condition *expr.Expr) (all []equality) {
	if condition == nil {
		return nil
	}
	for _, e := range condition.Conjuncts() {
		for side := 0; side < 2 && e.Op == expr.Call && e.Name == "=" && !e.Fallible() && e.Repeatable(); side++ {
			own, other := withoutIdentity(e.Args[side]), withoutIdentity(e.Args[1-side])
			if isRegister(other) && !own.Any(isRegister) {
				if r := m.registers[other.Index-firstRegister]; r.kind == "" {
					all = append(all, equality{own, r.arg, r.variable})
				}
			}
		}
	}
	return all
}
