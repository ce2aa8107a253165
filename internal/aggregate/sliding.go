package aggregate

import (
	"slices"

	"github.com/eventflux-go/eventflux/internal/state"
	"github.com/eventflux-go/eventflux/vec"
)

// Departure is the way in which rows leave their groups.
type Departure uint8

// The ways. From all but the first, groups cannot be merged.
const (
	Never Departure = iota
	AnyOrder
	OldestFirst
	// MostlyInTurn is OldestFirst, except for the rows that are marked [Rows.OutOfTurn].
	MostlyInTurn
)

// Moves is rows that leave and enter their groups by turns.
type Moves struct {
	// Leaving has its rows in order from the first, and Entering those of Sel. If none leaves, its columns may be nil.
	Leaving, Entering Rows
	Sel               []int32
	Steps             []Step
}

// Step takes out rows until Left have left, adds rows until Entered have entered, and then reads the results of those.
type Step struct{ Left, Entered int32 }

// Slide makes moves, and sets the result of each row that enters, as [Set.Results] does. Without columns it sets none.
func (s *Set) Slide(m *Moves, cols []*vec.Vector, arena *vec.Arena, fail func(int32, error)) {
	if cols != nil && s.allSlide(m) {
		for i, c := range s.calls {
			s.out = output{m.Entering.Records, cols[i], arena, fail}
			c.accumulator.(slider).slide(m, c.Arg, &s.out)
		}
		return
	}
	var done Step
	for _, to := range s.turns.merge(m) {
		if to.Left > done.Left {
			s.Retract(&m.Leaving, vec.All(int(to.Left))[done.Left:])
		}
		if accepted := s.Add(&m.Entering, m.Sel[done.Entered:to.Entered]); cols != nil {
			s.Results(cols, m.Entering.Records, accepted, arena, fail)
		}
		done = to
	}
}

// slider is an accumulator that can make all of the moves in one loop, if every row counts. That costs less than
// turns do, above all when a few groups have most of the rows.
type slider interface {
	slide(m *Moves, arg int, out *output)
}

func (s *Set) allSlide(m *Moves) bool {
	hasNulls := func(v *vec.Vector) bool { return v != nil && v.HasNulls() }
	return !slices.ContainsFunc(s.calls, func(c *runningCall) bool {
		_, slides := c.accumulator.(slider)
		return !slides || c.Distinct || c.Filter != NoColumn ||
			c.Arg != NoColumn && (hasNulls(m.Entering.Cols[c.Arg]) || hasNulls(m.Leaving.Cols[c.Arg]))
	}) && !s.mayOverflow(&m.Entering, m.Sel)
}

func (c count) slide(m *Moves, _ int, out *output) {
	var done Step
	for _, to := range m.Steps {
		for _, record := range m.Leaving.Records[done.Left:to.Left] {
			record[c.at]--
		}
		entering := m.Sel[done.Entered:to.Entered]
		for _, row := range entering {
			out.records[row][c.at]++
		}
		c.result(out, entering)
		done = to
	}
}

// turns makes one step of several, for as long as no row meets a group whose result has yet to be read.
type turns struct {
	// readIn has the turn in which a group was last read. Groups that share a place only end a turn early.
	readIn *[1 << 12]uint32
	turn   uint32
	merged []Step
}

func (t *turns) of(id state.ID) *uint32 { return &t.readIn[int(id)%len(t.readIn)] }

func (t *turns) merge(m *Moves) []Step {
	if t.readIn == nil {
		t.readIn = new([len(t.readIn)]uint32)
	}
	t.merged = t.merged[:0]
	t.turn++
	var done Step
	for _, to := range m.Steps {
		meets, entering := false, m.Sel[done.Entered:to.Entered]
		for _, id := range m.Leaving.IDs[done.Left:to.Left] {
			meets = meets || *t.of(id) == t.turn
		}
		for _, row := range entering {
			meets = meets || *t.of(m.Entering.IDs[row]) == t.turn
		}
		if meets {
			t.merged = append(t.merged, done)
			t.turn++
		}
		for _, row := range entering {
			*t.of(m.Entering.IDs[row]) = t.turn
		}
		done = to
	}
	t.merged = append(t.merged, done)
	return t.merged
}
