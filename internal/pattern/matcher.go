package pattern

import (
	"fmt"
	"slices"

	"github.com/eventflux-go/eventflux/internal/expr"
	"github.com/eventflux-go/eventflux/internal/state"
	"github.com/eventflux-go/eventflux/vec"
)

// Matcher runs a program for each key. Events must come in the order of their times.
//
// Invariant: a partition lists its attempts oldest first, and those that began together in order of preference.
// Each has a timer for its expiry and for its deadline. A timer outlasts its attempt, and is then ignored.
type Matcher struct {
	*Program
	// Matches lists what has been found, until [Matcher.Release].
	Matches []Match
	// Seq is given to the matches that are found next.
	Seq int64
	// HasTimers says whether time can end or advance an attempt.
	HasTimers bool

	attempts   *attempts
	partitions *state.Map
	timers     *state.Timers
	serials    *int64
	undecided  *int64 // the first partition that may have a match when the input ends
	limit      int32

	single    expr.Single
	variables []variable
	accept    func() expr.Value

	// The event at hand, and the attempt whose registers expressions read.
	cols     []*vec.Vector
	row      int32
	time     int64
	possible uint64 // the variables whose guards it passes
	record   state.Record
	err      error

	guarded []uint64 // possible, for each row
	wanted  []int32
	ids     []state.ID
	records []state.Record
	fitting []*Edge
	values  []expr.Value
	idle    []state.ID // partitions that may be empty
}

// noEvent is the row at hand while a timer fires.
const noEvent = -1

type partition struct {
	links      // among the undecided
	head, tail state.ID
	events     int64
	// awaits has a bit for at least each variable that an attempt can take next.
	awaits                      uint64
	count                       int32
	finished, undecided, isGone bool
	// mayMatch says that the event at hand has brought an attempt to where it could end.
	mayMatch bool
}

type variable struct {
	condition func() expr.Value
	registers []register
	updates   []func() expr.Value
}

// NewMatcher returns a matcher that keeps at most limit attempts for each key.
func NewMatcher(p *Program, in state.Scope, key vec.Schema, width, limit int) *Matcher {
	numbers := in.Numbers("matcher")
	m := &Matcher{
		Program: p, attempts: newAttempts(in, p.Registers), timers: state.NewTimers(in), limit: int32(limit),
		partitions: state.NewMap(in.In("partitions"), key, state.WordsOf[partition]()),
		serials:    &numbers[0], undecided: &numbers[1], values: make([]expr.Value, len(p.Registers)),
	}
	m.single.Column = func(index int) func() expr.Value {
		if index < width {
			return func() expr.Value { return expr.ValueAt(m.cols[index], m.row, &m.single.Arena) }
		}
		r := m.attempts.registers[index-width]
		return func() expr.Value { return m.attempts.get(m.record, r, &m.single.Arena) }
	}
	compile := func(e *expr.Expr) func() expr.Value {
		if e == nil {
			return nil
		}
		return m.single.Compile(e)
	}
	m.HasTimers = p.Life > 0 || slices.ContainsFunc(p.Automaton, func(s State) bool { return s.Wait > 0 })
	m.accept = compile(p.Accept)
	for _, v := range p.Variables {
		compiled := variable{condition: compile(v.Condition)}
		for i, update := range v.Updates {
			if update != nil {
				compiled.registers = append(compiled.registers, m.attempts.registers[i])
				compiled.updates = append(compiled.updates, compile(update))
			}
		}
		m.variables = append(m.variables, compiled)
	}
	return m
}

// Waiting returns the number of partial matches.
func (m *Matcher) Waiting() int64 { return int64(m.attempts.table.Len()) }

// Prepare takes a batch, and returns the rows that must then be given to [Matcher.Take].
func (m *Matcher) Prepare(b *vec.Batch, keys []*vec.Vector, now int64) []int32 {
	m.cols, m.single.Now, m.guarded = b.Cols, now, vec.Resize(m.guarded, b.Rows)
	clear(m.guarded)
	var unguarded uint64
	for i, v := range m.Variables {
		if v.Guard < 0 {
			unguarded |= 1 << i
			continue
		}
		m.wanted = b.Cols[v.Guard].True(m.wanted, b.Sel)
		for _, row := range m.wanted {
			m.guarded[row] |= 1 << i
		}
	}
	m.wanted = m.wanted[:0]
	for _, row := range b.Sel {
		if m.guarded[row] |= unguarded; m.guarded[row] != 0 || m.Strict || m.Span > 0 {
			m.wanted = append(m.wanted, row)
		}
	}
	m.ids, m.records = vec.Resize(m.ids, b.Rows), vec.Resize(m.records, b.Rows)
	m.partitions.Upsert(keys, m.wanted, m.ids, m.records)
	return m.wanted
}

// Take handles an event. It returns the first failure, which ended only the attempt that it arose in.
func (m *Matcher) Take(row int32, time int64) error {
	id, p := m.ids[row], state.As[partition](m.records[row])
	if p.finished {
		return nil
	}
	m.row, m.time, m.possible, m.err = row, time, m.guarded[row], nil
	m.single.Arena.Reset()
	for p.events++; m.Span > 0 && p.count > 0 && p.events-m.attempts.at(p.head).first >= m.Span; {
		m.drop(p, p.head)
	}
	taken := (m.Strict || p.awaits&m.possible != 0) && m.advanceAll(p)
	if m.Overlaps || p.count == 0 && !taken {
		m.begin(id, p)
	}
	m.settle(id, p)
	return m.err
}

// advanceAll offers the event to each attempt, and reports whether any took it.
func (m *Matcher) advanceAll(p *partition) (taken bool) {
	p.awaits = 0
	var decided int64 // attempts that began with this event come after a match that is preferred to them
	for next := p.head; next != state.None; {
		id, record := next, m.attempts.table.Edit(next)
		a := state.As[attempt](record)
		switch next = a.next; {
		case a.first == decided:
			m.drop(p, id)
		case a.state == matched:
			decided = a.first
		case m.choose(record, int(a.state)):
			last := len(m.fitting) - 1
			for _, e := range m.fitting[:last] {
				if m.hasRoom(p) {
					fork, copied := m.attempts.clone(record, &m.single.Arena)
					m.enlist(p, fork, state.As[attempt](copied), id)
					m.follow(p, fork, copied, e)
				}
			}
			taken = taken || m.fitting[last].To != failed
			m.follow(p, id, record, m.fitting[last])
		case m.Strict:
			m.drop(p, id)
		default:
			p.awaits |= m.Automaton[a.state].Awaits
		}
	}
	return taken
}

// choose lists the edges of a state that the event fits, and reports whether there are any.
func (m *Matcher) choose(record state.Record, at int) bool {
	m.record, m.fitting = record, m.fitting[:0]
	edges := m.Automaton[at].Edges
	for i := 0; i < len(edges); i++ {
		e := &edges[i]
		if e.Variable == NoVariable || m.possible>>e.Variable&1 != 0 && m.holds(m.variables[e.Variable].condition) {
			m.fitting, i = append(m.fitting, e), i+e.Shadows
		}
	}
	return len(m.fitting) > 0
}

func (m *Matcher) holds(condition func() expr.Value) bool {
	if condition == nil {
		return true
	}
	value := condition()
	return m.succeeded() && value.Word != 0
}

// succeeded reports whether expressions have been free of failures since it was last called.
func (m *Matcher) succeeded() bool {
	if m.single.Err == nil {
		return true
	}
	m.fail(m.single.Err)
	m.single.Err = nil
	return false
}

func (m *Matcher) fail(err error) {
	if m.err == nil {
		m.err = err
	}
}

func (m *Matcher) hasRoom(p *partition) bool {
	if p.count >= m.limit && m.err == nil {
		m.err = fmt.Errorf("a pattern has %d partial matches for one key, which is the limit; "+
			"bound it with WITHIN, or raise limits.partial-matches", m.limit)
	}
	return p.count < m.limit
}

func (m *Matcher) begin(owner state.ID, p *partition) {
	if !m.choose(m.attempts.blank, start) {
		return
	}
	for _, e := range m.fitting {
		if m.hasRoom(p) {
			id, record := m.attempts.table.Add()
			a := state.As[attempt](record)
			a.partition, a.state, a.first, a.expiry = owner, start, p.events, state.Never
			if m.Life > 0 {
				a.expiry = m.time + m.Life
			}
			m.enlist(p, id, a, state.None)
			m.follow(p, id, record, e)
		}
	}
}

// enlist puts a new attempt before another, or else last.
func (m *Matcher) enlist(p *partition, id state.ID, a *attempt, before state.ID) {
	after := p.tail
	if before != state.None {
		after = m.attempts.at(before).previous
	}
	a.links = links{after, before}
	m.relink(p, a.links, id, id)
	p.count++
	*m.serials++
	if a.serial = *m.serials; a.expiry != state.Never {
		m.timers.Add(state.Timer{Time: a.expiry, Order: a.serial, ID: id})
	}
}

// relink gives the neighbours of an attempt their next and previous ones.
func (m *Matcher) relink(p *partition, around links, next, previous state.ID) {
	if around.previous == state.None {
		p.head = next
	} else {
		m.attempts.at(around.previous).next = next
	}
	if around.next == state.None {
		p.tail = previous
	} else {
		m.attempts.at(around.next).previous = previous
	}
}

func (m *Matcher) unlist(p *partition, id state.ID) {
	a := m.attempts.at(id)
	m.relink(p, a.links, a.next, a.previous)
	p.count, a.serial = p.count-1, 0
}

func (m *Matcher) drop(p *partition, id state.ID) {
	m.unlist(p, id)
	m.attempts.free(id)
}

// follow moves an attempt along an edge.
func (m *Matcher) follow(p *partition, id state.ID, record state.Record, e *Edge) {
	if m.record = record; e.To == failed || e.Variable != NoVariable && !m.update(p, e) {
		m.drop(p, id)
		return
	}
	a := state.As[attempt](record)
	from, to := &m.Automaton[a.state], &m.Automaton[e.To]
	a.state, p.awaits = int32(e.To), p.awaits|to.Awaits
	p.mayMatch = p.mayMatch || to.Accepts || e.To == matched
	if to.Wait > 0 && (from.Wait == 0 || from.Silence.Variable != to.Silence.Variable) {
		a.deadline = m.time + to.Wait
		m.timers.Add(state.Timer{Time: a.deadline, Order: a.serial, ID: id})
	}
	switch {
	case e.To != matched:
	case m.Skip != NoSkip: // it waits for its turn
	case m.holds(m.accept):
		m.yield(p, id)
		p.finished = m.Once
	case m.err != nil && m.row == noEvent:
		m.yield(p, id)
		m.Matches[len(m.Matches)-1].Err = m.err
	default:
		m.drop(p, id)
	}
}

// update makes the event at hand part of the attempt at hand, unless that fails.
func (m *Matcher) update(p *partition, e *Edge) bool {
	v, a := &m.variables[e.Variable], state.As[attempt](m.record)
	for i, update := range v.updates {
		m.values[i] = update()
	}
	if !m.succeeded() {
		return false
	}
	for i, r := range v.registers {
		m.attempts.set(m.record, r, m.values[i])
	}
	for i := 0; e.Forgets>>i != 0; i++ {
		if e.Forgets>>i&1 != 0 {
			for _, r := range m.variables[i].registers {
				m.attempts.set(m.record, r, expr.Value{Null: true})
			}
		}
	}
	switch {
	case m.Skip == PastLast:
		a.resume = p.events + 1
	case m.Skip == ToNext:
		a.resume = a.first + 1
	case e.Variable == m.SkipTo && (m.Skip == ToLast || a.resume == 0):
		a.resume = p.events
	}
	if m.AllRows {
		m.attempts.remember(m.record, &m.single.Arena)
	}
	return true
}
