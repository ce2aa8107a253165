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

	single      expr.Single
	variables   []variable
	transitions [][]transition // by state
	accept      func() expr.Value

	// The event at hand, and the attempt whose registers expressions read.
	cols     []*vec.Vector
	ints     [][]int64 // of each column that has no NULLs
	row      int32
	time     int64
	possible uint64 // the variables whose guards it passes
	record   state.Record
	err      error

	guarded    []uint64 // possible, for each row
	wanted     []int32
	ids, heads []state.ID
	records    []state.Record
	fitting    []*transition
	idle       []state.ID // partitions that may be empty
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
	updates   []update
}

type update struct {
	register
	next  func() expr.Value
	value expr.Value // all are computed before any is stored
}

// transition is an edge with all that following it needs, which saves each event several dependent loads.
type transition struct {
	Edge
	variable
	bit      uint64 // of its variable
	from, to *State
}

// NewMatcher returns a matcher that keeps at most limit attempts for each key.
func NewMatcher(p *Program, in state.Scope, key vec.Schema, width, limit int) *Matcher {
	numbers := in.Numbers("matcher")
	timed := p.Life > 0 || slices.ContainsFunc(p.Automaton, func(s State) bool { return s.Wait > 0 })
	m := &Matcher{
		HasTimers: timed,
		Program:   p, attempts: newAttempts(in, p.Registers, timed), timers: state.NewTimers(in), limit: int32(limit),
		partitions: state.NewMap(in.In("partitions"), key, state.WordsOf[partition]()),
		serials:    &numbers[0], undecided: &numbers[1],
	}
	m.ints = make([][]int64, width)
	m.single.Column = func(index int) func() expr.Value {
		if index < width {
			return m.eventColumn(index)
		}
		return m.register(m.attempts.registers[index-width])
	}
	compile := func(e *expr.Expr) func() expr.Value {
		if e == nil {
			return nil
		}
		return m.single.Compile(e)
	}
	m.accept = compile(p.Accept)
	for _, v := range p.Variables {
		compiled := variable{condition: compile(v.Condition)}
		for i, next := range v.Updates {
			if next != nil {
				compiled.updates = append(compiled.updates, update{register: m.attempts.registers[i], next: compile(next)})
			}
		}
		m.variables = append(m.variables, compiled)
	}
	m.transitions = make([][]transition, len(p.Automaton))
	for i, s := range p.Automaton {
		for _, e := range s.Edges {
			m.transitions[i] = append(m.transitions[i], m.transition(i, e))
		}
	}
	return m
}

func (m *Matcher) transition(from int, e Edge) transition {
	t := transition{Edge: e, from: &m.Automaton[from], to: &m.Automaton[e.To]}
	if e.Variable != NoVariable {
		t.variable, t.bit = m.variables[e.Variable], 1<<e.Variable
	}
	return t
}

func (m *Matcher) eventColumn(index int) func() expr.Value {
	ints := &m.ints[index]
	return func() expr.Value {
		if uint(m.row) < uint(len(*ints)) {
			return expr.Value{Word: (*ints)[m.row]}
		}
		return expr.ValueAt(m.cols[index], m.row, &m.single.Arena)
	}
}

func (m *Matcher) register(r register) func() expr.Value {
	return func() expr.Value {
		if !r.isText && m.record[r.flagAt]&r.flag != 0 {
			return expr.Value{Word: int64(m.record[r.at])}
		}
		return m.attempts.get(m.record, r, &m.single.Arena)
	}
}

// Waiting returns the number of partial matches.
func (m *Matcher) Waiting() int64 { return int64(m.attempts.table.Len()) }

// Prepare takes a batch, and returns the rows that must then be given to [Matcher.Take].
func (m *Matcher) Prepare(b *vec.Batch, keys []*vec.Vector, now int64) []int32 {
	m.cols, m.single.Now, m.guarded = b.Cols, now, vec.Resize(m.guarded, b.Rows)
	clear(m.guarded)
	for i := range m.ints {
		if m.ints[i] = nil; b.Cols[i] != nil && !b.Cols[i].HasNulls() {
			m.ints[i] = b.Cols[i].Ints
		}
	}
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
	if m.partitions.Len() > state.CachedRecords {
		m.heads = m.heads[:0]
		for _, row := range m.wanted {
			if head := state.As[partition](m.records[row]).head; head != state.None {
				m.heads = append(m.heads, head)
			}
		}
		m.attempts.fetch(m.heads)
	}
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
	if m.Overlaps || p.count == 0 && !taken && !m.Automaton.OpensWithAbsence() {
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
					m.enlist(p, fork, copied, id)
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
	m.record = record
	edges, fitting := m.transitions[at], m.fitting[:0]
	for i := 0; i < len(edges); i++ {
		if e := &edges[i]; e.bit&^m.possible == 0 && (e.condition == nil || m.holds(e.condition)) {
			fitting, i = append(fitting, e), i+e.Shadows
		}
	}
	m.fitting = fitting
	return len(fitting) > 0
}

func (m *Matcher) holds(condition func() expr.Value) bool {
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
			id, record := m.open(owner, p, p.events)
			m.follow(p, id, record, e)
		}
	}
}

// open adds an attempt that has taken no event yet.
func (m *Matcher) open(owner state.ID, p *partition, first int64) (state.ID, state.Record) {
	id, record := m.attempts.table.Add()
	a := state.As[attempt](record)
	if a.partition, a.state, a.first = owner, start, first; m.Life > 0 {
		timingOf(record).expiry = m.time + m.Life
	}
	m.enlist(p, id, record, state.None)
	return id, record
}

// Start begins the one attempt of a pattern that opens with an absence, and has no keys.
func (m *Matcher) Start(now int64) {
	m.time, m.ids, m.records = now, vec.Resize(m.ids, 1), vec.Resize(m.records, 1)
	m.partitions.Upsert(nil, vec.All(1), m.ids, m.records)
	p, at := state.As[partition](m.records[0]), &m.Automaton[start]
	id, record := m.open(m.ids[0], p, 1)
	p.awaits = at.Awaits
	m.await(id, record, at.Wait)
}

// AwaitsStart reports whether [Matcher.Start] has yet to be called.
func (m *Matcher) AwaitsStart() bool { return m.Automaton.OpensWithAbsence() && *m.serials == 0 }
