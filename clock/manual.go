package clock

import (
	"slices"
	"sync"
	"time"
)

// Manual is a clock that moves only when told to.
type Manual struct {
	mu     sync.Mutex
	now    time.Time
	timers []*timer // by due time, then by age
}

type timer struct {
	due  time.Time
	fire func()
}

// NewManual returns a clock that stands at start.
func NewManual(start time.Time) *Manual { return &Manual{now: start} }

// Now implements [Clock].
func (m *Manual) Now() time.Time {
	m.mu.Lock()
	defer m.mu.Unlock()
	return m.now
}

// AfterFunc implements [Clock].
func (m *Manual) AfterFunc(d time.Duration, f func()) func() {
	if d <= 0 {
		return Wall{}.AfterFunc(0, f)
	}
	m.mu.Lock()
	defer m.mu.Unlock()
	added := &timer{due: m.now.Add(d), fire: f}
	at := len(m.timers)
	for at > 0 && m.timers[at-1].due.After(added.due) {
		at--
	}
	m.timers = slices.Insert(m.timers, at, added)
	return func() {
		m.mu.Lock()
		defer m.mu.Unlock()
		m.timers = slices.DeleteFunc(m.timers, func(t *timer) bool { return t == added })
	}
}

// Advance moves the clock on by d. It runs each timer that falls due, in order, with the clock at
// that timer's time.
func (m *Manual) Advance(d time.Duration) {
	m.mu.Lock()
	defer m.mu.Unlock()
	end := m.now.Add(d)
	for len(m.timers) > 0 && !m.timers[0].due.After(end) {
		next := m.timers[0]
		m.timers, m.now = m.timers[1:], next.due
		m.mu.Unlock()
		next.fire()
		m.mu.Lock()
	}
	m.now = end
}
