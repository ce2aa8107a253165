package pattern

import (
	"fmt"

	"github.com/eventflux-go/eventflux/internal/expr"
	"github.com/eventflux-go/eventflux/internal/state"
	"github.com/eventflux-go/eventflux/vec"
)

// Matcher runs a program for each key. Events must come in the order of their times.
//
// Invariant: a partition lists its attempts oldest first, and those that began together in order of preference.
// Each has a timer for its expiry and for each deadline. A timer outlasts its attempt, and is then ignored.
type Matcher struct {
	*Program
	// Matches lists what has been found, until [Matcher.Release].
	Matches []Match
	// Seq is given to the matches that are found next.
	Seq int64
	// NextTimer is the time of the first timer, or [state.Never].
	NextTimer int64

	attempts   *attempts
	partitions *state.Map
	timers     *state.Timers
	serials    *int64
	undecided  *int64 // the first partition that may have a match when the input ends
	limit      int32
	// hasTimers says whether time can end or advance an attempt.
	hasTimers bool
	// forgets says that the keys which are left without attempts are removed.
	forgets bool
	prunes  bool // see [Program.oldestSuffices]
	// opensSilent says that the pattern begins with an absence, which if started counts from start.
	opensSilent    bool
	started, start *int64
	keys           []int

	single      expr.Single
	variables   []variable
	transitions [][]transition // by state
	accept      func() expr.Value

	// The event at hand, and the attempt whose registers expressions read.
	cols     []*vec.Vector
	words    [][]int64 // of each column of numbers that has no NULLs
	row      int32
	time     int64
	possible uint64 // the variables whose guards it passes
	record   state.Record
	err      error
	// Since its partition was last settled, an attempt has become a match; and one has come to where it could end later.
	reached, mayMatch bool
	// taken has a bit for each state to which the event has led an attempt that began with the event leader, and that is
	// preferred to any match.
	taken  uint64
	leader int64

	guarded    []uint64 // possible, for each row, but for those that are
	unguarded  uint64
	batches    uint8
	wanted     []int32
	keyCols    []*vec.Vector
	ids, heads []state.ID
	records    []state.Record
	lists      state.View[partition]
	// chosen is the last of the edges that fit, and forks has those before it.
	chosen *transition
	forks  []*transition
	idle   []state.ID // partitions that may be empty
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
	fetched                     uint8 // the batch in which its attempts were
}

type variable struct {
	condition func() expr.Value
	updates   []update
}

type update struct {
	register
	next   expr.Operand
	atHand bool
	value  expr.Value // all are computed before any is stored
}

// transition is an edge with all that following it needs, which saves each event several dependent loads.
type transition struct {
	Edge
	variable
	bit      uint64 // of its variable
	toBit    uint64 // of the state that it leads to, if attempts there are pruned
	from, to *State
}

// NewMatcher returns a matcher that keeps at most limit attempts for each key.
func NewMatcher(p *Program, in state.Scope, event vec.Schema, keys []int, limit int) *Matcher {
	numbers, key := in.Numbers("matcher"), vec.Schema(nil)
	for _, column := range keys {
		key = append(key, vec.Field{Type: event[column].Type})
	}
	timed, silent := p.Life > 0 || p.Automaton.slots() > 0, p.Automaton.OpensWithAbsence()
	m := &Matcher{
		hasTimers: timed, forgets: !silent, prunes: p.oldestSuffices(), opensSilent: silent,
		Program: p, attempts: newAttempts(in, p, keys, timed), timers: state.NewTimers(in), limit: int32(limit),
		partitions: state.NewMap(in.In("partitions"), key, state.WordsOf[partition]()),
		serials:    &numbers[0], undecided: &numbers[1], started: &numbers[2], start: &numbers[3],
		keys: keys, words: make([][]int64, len(event)),
	}
	m.single.Column, m.NextTimer, m.lists = m.operand, m.timers.Next(), state.ViewOf[partition](m.partitions)
	compile := func(e *expr.Expr) func() expr.Value {
		if e == nil {
			return nil
		}
		return m.single.Operand(e).Eval
	}
	m.accept = compile(p.Accept)
	for _, v := range p.Variables {
		compiled := variable{condition: compile(v.Condition)}
		for i, next := range v.Updates {
			if next != nil {
				compiled.updates = append(compiled.updates, update{register: m.attempts.registers[i], next: m.single.Operand(next)})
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
	if m.prunes && e.To >= start {
		t.toBit = 1 << (e.To - start)
	}
	if e.Variable != NoVariable {
		t.variable, t.bit = m.variables[e.Variable], 1<<e.Variable
	}
	return t
}

// Waiting returns the number of partial matches.
func (m *Matcher) Waiting() int64 { return int64(m.attempts.table.Len() - len(m.attempts.spare)) }

// Prepare takes a batch, and returns the rows that must then be given to [Matcher.Take].
func (m *Matcher) Prepare(b *vec.Batch, now int64) []int32 {
	m.cols, m.single.Now, m.guarded = b.Cols, now, vec.Resize(m.guarded, b.Rows)
	clear(m.guarded)
	m.readWords()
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
	wanted := b.Sel
	if m.unguarded = unguarded; unguarded == 0 && !m.Strict && m.Span == 0 && !m.opensSilent {
		m.wanted = vec.Resize(m.wanted, len(b.Sel))
		n := 0
		for _, row := range b.Sel {
			m.wanted[n] = row
			n += vec.Bit(m.guarded[row] != 0)
		}
		wanted = m.wanted[:n]
	}
	m.ids, m.records, m.keyCols = vec.Resize(m.ids, b.Rows), vec.Resize(m.records, b.Rows), m.keyCols[:0]
	for _, column := range m.keys {
		m.keyCols = append(m.keyCols, b.Cols[column])
	}
	if m.partitions.Upsert(m.keyCols, wanted, m.ids, m.records); m.partitions.Len() > state.CachedRecords {
		m.fetchAttempts(wanted)
	}
	// A key that opens with an absence would count it from the start again.
	m.forgets = !m.opensSilent && m.partitions.Len() > state.FewKeys
	return wanted
}

// fetchAttempts brings the first attempt of some rows' partitions into the processor's cache, unless it was just used.
func (m *Matcher) fetchAttempts(rows []int32) {
	m.batches++
	heads, n := vec.Resize(m.heads, len(rows)), 0
	for _, row := range rows {
		p := state.As[partition](m.records[row])
		heads[n] = p.head
		n += vec.Bit(p.head != state.None) & vec.Bit(m.batches-p.fetched > 1)
		p.fetched = m.batches
	}
	m.heads = heads[:n]
	m.attempts.fetch(m.heads)
}

// Take handles an event. It returns the first failure, which ended only the attempt that it arose in.
func (m *Matcher) Take(row int32, time int64) error {
	id, p := m.ids[row], state.As[partition](m.records[row])
	if p.finished {
		return nil
	}
	m.row, m.time, m.possible, m.err, m.taken = row, time, m.guarded[row]|m.unguarded, nil, 0
	m.single.Arena.Reset()
	if m.opensSilent && p.events == 0 && len(m.keys) > 0 {
		m.openSilent(id, p, *m.start)
	}
	for p.events++; m.Span > 0 && p.count > 0 && p.events-m.attempts.at(p.head).first >= m.Span; {
		m.drop(p, p.head)
	}
	taken := (m.Strict || p.awaits&m.possible != 0) && m.advanceAll(p)
	if m.opensSilent {
		m.beginAgain(id, p)
	} else if (m.Overlaps || p.count == 0 && !taken) && !m.isInMatch(p) {
		m.begin(id, p)
	}
	m.settle(id, p)
	return m.err
}

// isInMatch reports whether the event at hand is part of a match that is about to be yielded, and so can begin no other.
func (m *Matcher) isInMatch(p *partition) bool {
	if !m.reached || !m.prunes {
		return false
	}
	oldest := m.attempts.at(p.head)
	return oldest.state == matched && oldest.resume > p.events
}

// advanceAll offers the event to each attempt, and reports whether any took it.
func (m *Matcher) advanceAll(p *partition) (taken bool) {
	p.awaits = 0
	var decided int64 // attempts that began with this event come after a match that is preferred to them
	if m.leader = 0; m.prunes && p.count > 0 {
		m.leader = m.attempts.at(p.head).first
	}
	for next := p.head; next != state.None; {
		id, record := next, m.attempts.table.Edit(next)
		a := state.As[attempt](record)
		switch next = a.next; {
		case a.first == decided:
			m.drop(p, id)
		case a.state == matched:
			decided, m.leader = a.first, 0
		case m.choose(record, int(a.state)):
			if a.first == noFirstEvent && m.chosen.To != failed {
				m.noteFirstEvent(p, id, record)
			}
			for _, e := range m.forks {
				if m.hasRoom(p) {
					fork, copied := m.attempts.clone(record, &m.single.Arena)
					m.enlist(p, fork, copied, id)
					m.follow(p, fork, copied, e)
				}
			}
			taken = taken || m.chosen.To != failed
			m.follow(p, id, record, m.chosen)
		case m.Strict:
			m.drop(p, id)
		default:
			p.awaits |= m.Automaton[a.state].Awaits
		}
	}
	return taken
}

// choose finds the edges of a state that the event fits, and reports whether there are any.
func (m *Matcher) choose(record state.Record, at int) (fits bool) {
	m.record, m.forks = record, m.forks[:0]
	edges := m.transitions[at]
	for i := 0; i < len(edges); i++ {
		e := &edges[i]
		if e.bit&^m.possible != 0 {
			continue
		}
		if e.condition != nil {
			if holds := e.condition().Word != 0; m.single.Err != nil && !m.succeeded() || !holds {
				continue
			}
		}
		if fits {
			m.forks = append(m.forks, m.chosen)
		}
		m.chosen, fits, i = e, true, i+e.Shadows
	}
	return fits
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

func (m *Matcher) hasRoom(p *partition) bool { return p.count < m.limit || m.overflow() }

func (m *Matcher) overflow() bool {
	if m.err == nil {
		m.err = fmt.Errorf("a pattern has %d partial matches for one key, which is the limit; "+
			"bound it with WITHIN, or raise limits.partial-matches", m.limit)
	}
	return false
}

func (m *Matcher) begin(owner state.ID, p *partition) {
	if !m.choose(m.attempts.blank, start) {
		return
	}
	for i := 0; i <= len(m.forks) && m.hasRoom(p); i++ {
		e := m.chosen
		if i < len(m.forks) {
			e = m.forks[i]
		}
		if e.toBit&m.taken == 0 {
			id, record := m.open(owner, p, p.events)
			m.follow(p, id, record, e)
		}
	}
}

// open adds an attempt that has taken no event yet.
func (m *Matcher) open(owner state.ID, p *partition, first int64) (state.ID, state.Record) {
	id, record := m.attempts.add()
	a := state.As[attempt](record)
	if a.partition, a.state, a.first = owner, start, first; m.Life > 0 {
		timingOf(record).expiry = m.time + m.Life
	}
	m.enlist(p, id, record, state.None)
	return id, record
}
