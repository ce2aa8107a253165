// Package operator runs the nodes of a plan, a batch at a time.
//
// Operators push: each is lent a batch, and lends its own to the next before it returns. What comes out
// never depends on where batches were cut, except that changes to one row of a changelog may be merged.
package operator

import (
	"math"
	"sort"

	"github.com/eventflux-go/eventflux/internal/state"
	"github.com/eventflux-go/eventflux/vec"
)

// Operator takes batches. One with no selected rows has only marks, and may have no columns.
type Operator interface{ Push(*Batch) }

// Junction is an operator with several inputs. It holds a round's rows until it is drained, and then takes
// them in the order that they entered the app; on a tie the lower input goes first.
type Junction interface {
	Input(index int) Operator
	Drain()
	// Renumber changes the sequence numbers of what it holds.
	Renumber(Renumbering)
}

// Ticker is an operator that also acts when no rows come.
type Ticker interface {
	// Tick is called after each round of input, and whenever the clock reaches Deadline. Whatever it
	// emits has the given sequence number. Flush ends a step, and so the merging of changes.
	Tick(seq int64, flush bool)
	// Deadline returns the next time on the clock that the operator waits for, or [state.Never].
	Deadline() int64
}

// Waiter is an operator in which rows wait for their window to close.
type Waiter interface{ Waiting() int64 }

// Env is what the operators on one goroutine share.
type Env struct {
	// Now is the clock in microseconds. It stands still during a round.
	Now int64
	// BatchRows is the most rows that an operator puts in a batch of its own.
	BatchRows int
	// MaxAttempts is the most partial matches that a pattern keeps for one key.
	MaxAttempts int
	Store       *state.Store
	Tables      Tables
	// Computed counts the bytes of the strings that filters and projections have made.
	Computed int
	// GiveUp is set where a batch cannot be passed on in pieces. It is told the first row for whose values there is no
	// room, and says whether to pass nothing on, as the batch will come again with fewer rows.
	GiveUp func(row int32) bool
}

// Site is an operator's place in an app.
type Site struct {
	*Env
	Next  Operator
	State state.Scope
	// Fail takes a row of b that the operator cannot handle.
	Fail func(b *Batch, row int32, err error)
	// FailInput is Fail for a row that a [Junction] has just been given.
	FailInput func(input int, b *Batch, row int32, err error)
}

// fail reports a row, unless it is the retraction of one that was reported when it came.
func (s Site) fail(b *Batch, row int32, err error) {
	if b.change(row).Weight() > 0 {
		s.Fail(b, row, err)
	}
}

// Batch is rows with their place in the app's input and in event time.
type Batch struct {
	vec.Batch
	// Seq has, for each row, the number of the input event that caused it. It never decreases.
	Seq []int64
	// Horizon has, for each row, the watermark of its own partition just before it. It is empty if no row
	// can be late.
	Horizon []int64
	Marks   Marks
	// Releasing has the marks that rows which were put in order waited for. They are sent after those rows.
	Releasing Marks
	// Origin has the rows that these were computed from, at the same positions.
	Origin Origin
	// Complete, if not nil, decodes the given rows of the columns that filters did not need.
	Complete func(sel []int32)
}

// Origin is rows as a user would know them, for the report of a failure.
type Origin struct {
	Schema vec.Schema
	Cols   []*vec.Vector
	// Scanned says that they are the rows of the query's stream, and not of some operator's making.
	Scanned bool
	// Before, unless it is nil, finds what a row came from before a merge copied it.
	Before func(seq int64) (_ Origin, row int32)
}

func (b *Batch) horizon(row int32) int64 {
	if len(b.Horizon) == 0 {
		return NoTime
	}
	return b.Horizon[row]
}

// allFrom reports whether each row's time, plus a shift, is at or after both its horizon and a watermark.
func (b *Batch) allFrom(times []int64, shift, watermark int64) bool {
	early, horizons := 0, b.Horizon
	for _, row := range b.Sel {
		limit := watermark
		if int(row) < len(horizons) {
			limit = max(limit, horizons[row])
		}
		early |= vec.Bit(times[row]+shift < limit)
	}
	return early == 0
}

func (b *Batch) change(row int32) vec.Change {
	if len(b.Changes) == 0 {
		return vec.Insert
	}
	return b.Changes[row]
}

// The least and the greatest watermark.
const (
	NoTime     = math.MinInt64
	EndOfInput = math.MaxInt64
)

// Marks says how the watermark moves: it is Time[i] once the rows numbered up to Seq[i] have passed.
// Neither list decreases. A mark may be sent later than its rows, but never earlier.
type Marks struct{ Seq, Time []int64 }

// Add appends a mark.
func (m *Marks) Add(seq, time int64) { m.Seq, m.Time = append(m.Seq, seq), append(m.Time, time) }

// Reset empties the list, and keeps its memory.
func (m *Marks) Reset() { m.Seq, m.Time = m.Seq[:0], m.Time[:0] }

// Latest returns the last watermark, or [NoTime].
func (m Marks) Latest() int64 {
	if len(m.Time) == 0 {
		return NoTime
	}
	return m.Time[len(m.Time)-1]
}

// reaching returns the sequence number at which the watermark gets to a time, no later than Latest.
func (m Marks) reaching(time int64) int64 {
	first := 0
	for n := len(m.Time); n > 1; n -= n / 2 { // without a branch, as each closing window asks
		first += n / 2 * vec.Bit(m.Time[first+n/2-1] < time)
	}
	return m.Seq[first]
}

// splitAt returns the marks that come before the rows numbered seq, and the rest.
func (m Marks) splitAt(seq int64) (before, rest Marks) {
	n := sort.Search(len(m.Seq), func(i int) bool { return m.Seq[i] >= seq })
	return Marks{m.Seq[:n], m.Time[:n]}, Marks{m.Seq[n:], m.Time[n:]}
}

// end returns the last mark if it ends the input, and else none.
func (m Marks) end() Marks {
	if m.Latest() != EndOfInput {
		return Marks{}
	}
	return Marks{[]int64{m.reaching(EndOfInput)}, m.Time[len(m.Time)-1:]}
}

// savedTime is a watermark in a saved number, whose zero stands for [NoTime].
type savedTime struct{ number *int64 }

func (t savedTime) get() int64       { return *t.number ^ NoTime }
func (t savedTime) set(time int64)   { *t.number = time ^ NoTime }
func (t savedTime) raise(time int64) { t.set(max(t.get(), time)) }

// Fanout passes each batch to several operators, in order.
type Fanout []Operator

// Push implements [Operator].
func (f Fanout) Push(b *Batch) {
	for _, next := range f {
		next.Push(b)
	}
}
