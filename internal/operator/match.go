package operator

import (
	"slices"

	"github.com/eventflux-go/eventflux/internal/pattern"
	"github.com/eventflux-go/eventflux/internal/plan"
	"github.com/eventflux-go/eventflux/internal/state"
	"github.com/eventflux-go/eventflux/vec"
)

// match gives a pattern's matcher its events and its time, and emits what it finds.
type match struct {
	Site
	*pattern.Matcher
	node *plan.Match
	// latest is the greatest event time or watermark before the end.
	latest savedTime

	keys []*vec.Vector
	out  *output
}

func newMatch(node *plan.Match, site Site) *match {
	key, width := plan.KeyFields(node.Input, node.Keys), len(node.Input.Schema())
	return &match{
		Site: site, node: node, out: newOutput(node.Schema()), latest: savedTime{&site.State.Numbers("match")[0]},
		Matcher: pattern.NewMatcher(&node.Program, site.State, key, width, site.MaxAttempts),
	}
}

func (m *match) Push(b *Batch) {
	if len(b.Sel) > 0 {
		m.take(b)
	}
	if m.node.UsesEventTime() {
		for _, time := range slices.Backward(b.Marks.Time) {
			if time != EndOfInput {
				m.latest.raise(time)
				break
			}
		}
		for watermark := min(b.Marks.Latest(), state.Never-1); m.NextTimer() <= watermark; {
			m.fire(b.Marks.reaching(m.NextTimer()))
			m.emitIfFull()
		}
	}
	end := b.Marks.end()
	if end.Seq != nil {
		time := m.Now
		if m.Seq = max(m.Seq, end.Seq[0]); m.node.UsesEventTime() {
			time = m.latest.get()
		}
		for m.Finish(time) {
			m.emitIfFull()
		}
	}
	if m.emit(); m.node.UsesEventTime() {
		end = b.Marks
	}
	m.out.sendMarks(m.Site, end)
}

func (m *match) take(b *Batch) {
	m.Store.Trim()
	m.keys = columnsAt(m.keys[:0], b, m.node.Keys)
	for _, row := range m.Prepare(&b.Batch, m.keys, m.Now) {
		time := m.Now
		if m.node.UsesEventTime() {
			time = b.Cols[m.node.Time].Ints[row]
		}
		for m.HasTimers && m.NextTimer() <= time {
			seq := b.Seq[row]
			if due := m.NextTimer(); m.node.UsesEventTime() && due <= b.Releasing.Latest() {
				seq = min(seq, b.Releasing.reaching(due))
			}
			m.fire(seq)
		}
		m.Seq = max(m.Seq, b.Seq[row])
		if err := m.Take(row, time); err != nil {
			m.fail(b, row, err)
		}
	}
	if m.node.UsesEventTime() {
		m.latest.raise(b.Cols[m.node.Time].Ints[b.Sel[len(b.Sel)-1]])
	}
}

func (m *match) fire(seq int64) {
	m.Seq = max(m.Seq, seq)
	m.Fire(m.Now)
}

// Deadline implements [Ticker].
func (m *match) Deadline() int64 {
	if m.node.UsesEventTime() {
		return state.Never
	}
	if m.AwaitsStart() {
		return m.Now
	}
	return m.NextTimer()
}

// Tick implements [Ticker].
func (m *match) Tick(seq int64, _ bool) {
	if m.AwaitsStart() && m.Now > 0 { // a round may end before the clock is first read
		m.Start(m.Now)
	}
	for !m.node.UsesEventTime() && m.NextTimer() <= m.Now {
		m.fire(seq)
		m.emitIfFull()
	}
	m.emit()
}

func (m *match) emitIfFull() {
	if m.Store.Trim(); len(m.Matches) >= m.BatchRows {
		m.emit()
	}
}

func (m *match) emit() {
	out, keys := m.out, len(m.node.Keys)
	for matches := range slices.Chunk(m.Matches, m.BatchRows) {
		m.Store.Trim()
		out.reset(len(matches))
		m.Load(matches, out.Cols[:keys], out.Cols[keys+1:], &out.arena)
		for row, found := range matches {
			if out.Cols[keys].Ints[row], out.Seq[row] = found.Time, found.Seq; found.Err != nil {
				out.noteFailure(int32(row), found.Err)
			}
		}
		out.send(m.Site)
	}
	m.Release()
}
