package operator

import (
	"sort"

	"github.com/eventflux-go/eventflux/internal/aggregate"
	"github.com/eventflux-go/eventflux/internal/state"
	"github.com/eventflux-go/eventflux/vec"
)

// departures lists the stored rows that a batch's rows make leave their groups. There may be any number, so they are
// handed on in parts.
type departures struct {
	groups   []state.ID // of the rows that leave
	entering []int32
	steps    []aggregate.Step

	handed int // of steps
	done   aggregate.Step
}

// begin makes a step for each row, before which none leaves yet.
func (d *departures) begin(entering []int32) {
	*d = departures{groups: d.groups[:0], entering: entering, steps: vec.Resize(d.steps, len(entering))}
	for i := range d.steps {
		d.steps[i] = aggregate.Step{Entered: int32(i + 1)}
	}
}

// joinPeers makes one step of the rows that have the same time.
func (d *departures) joinPeers(times []int64) {
	n := 0
	for i, row := range d.entering {
		d.steps[n] = d.steps[i]
		n += vec.Bit(i+1 == len(d.entering) || times[row] != times[d.entering[i+1]])
	}
	d.steps = d.steps[:n]
}

// next sets the next part of the moves, but for the values and the records of the rows that leave. It returns
// which of those it has.
func (d *departures) next(m *aggregate.Moves, most int) (first, end int) {
	from, to, steps := d.done, d.done, d.steps[d.handed:]
	to.Left = int32(min(len(d.groups), int(from.Left)+most))
	steps = steps[:sort.Search(len(steps), func(i int) bool { return steps[i].Left > to.Left })]
	m.Steps = m.Steps[:0]
	for _, step := range steps {
		m.Steps, to.Entered = append(m.Steps, aggregate.Step{Left: step.Left - from.Left, Entered: step.Entered - from.Entered}), step.Entered
	}
	m.Steps = append(m.Steps, aggregate.Step{Left: to.Left - from.Left, Entered: to.Entered - from.Entered})
	m.Sel, m.Leaving.IDs = d.entering[from.Entered:to.Entered], d.groups[from.Left:to.Left]
	d.done, d.handed = to, d.handed+len(steps)
	return int(from.Left), int(to.Left)
}
