package operator

import (
	"math"
	"sort"

	"github.com/eventflux-go/eventflux/vec"
)

// Turns gives each row of a stream a sequence number of its own, where one event has caused several. The queries that
// read the stream then take them in turns, wherever their results meet. Later numbers of the round move up to make room.
type Turns struct {
	// Width is how many numbers each row gets: one, or one for each reader if they are to be staggered.
	Width int64
	// events has the numbers that have become several, and added how many have been added up to and including each.
	events, added []int64
}

// Added returns how many numbers the round has gained.
func (t *Turns) Added() int64 { return t.addedBy(len(t.events)) }

func (t *Turns) addedBy(events int) int64 {
	if events == 0 {
		return 0
	}
	return t.added[events-1]
}

// Number returns what a number has become for something that is not of the stream: that of the event's first row if
// it goes ahead of them, and else that of the last.
func (t *Turns) Number(seq int64, ahead bool) int64 {
	return seq + t.addedBy(sort.Search(len(t.events), func(i int) bool { return t.events[i] > seq || ahead && t.events[i] == seq }))
}

// Event returns what a number was before.
func (t *Turns) Event(number int64) int64 {
	passed := sort.Search(len(t.events), func(i int) bool { return t.events[i]+t.added[i] >= number })
	if passed == len(t.events) {
		return number - t.Added()
	}
	return min(number-t.addedBy(passed), t.events[passed])
}

// give renumbers the stream's own rows and marks.
func (t *Turns) give(rows []mergeItem, marks Marks) {
	t.events, t.added = t.events[:0], t.added[:0]
	for times := marks.Seq; len(rows)+len(times) > 0; {
		event := int64(math.MaxInt64)
		if len(rows) > 0 {
			event = rows[0].seq
		}
		if len(times) > 0 {
			event = min(event, times[0])
		}
		turn := event + t.Added()
		for next := turn; len(rows) > 0 && rows[0].seq == event; rows, next = rows[1:], next+t.Width {
			turn, rows[0].seq = next, next
		}
		for ; len(times) > 0 && times[0] == event; times = times[1:] {
			times[0] = turn
		}
		if added := turn + t.Width - 1 - event; added > t.Added() {
			t.events, t.added = append(t.events, event), append(t.added, added)
		}
	}
}

// GiveTurns has a merge number its rows by turns. Whenever that adds numbers it calls makeRoom, before it passes any row on.
func (m *Merge) GiveTurns(turns *Turns, makeRoom func()) { m.turns, m.makeRoom = turns, makeRoom }

// Renumbering returns the new number of a row or a mark that waits at an input. It keeps those of one input in order.
type Renumbering func(input int, seq int64) int64

// stagger moves rows and marks to one reader's number among those of their turn.
type stagger struct {
	next       Operator
	by         int64
	seq, marks []int64
	out        Batch
}

// NewStagger returns the way into a scan for the reader at some place among a stream's.
func NewStagger(place int, scan Operator) Operator { return &stagger{next: scan, by: int64(place)} }

func (s *stagger) Push(b *Batch) {
	s.seq, s.marks = vec.Resize(s.seq, len(b.Seq)), s.marks[:0]
	for _, row := range b.Sel {
		s.seq[row] = b.Seq[row] + s.by
	}
	for _, seq := range b.Marks.Seq {
		s.marks = append(s.marks, seq+s.by)
	}
	s.out = *b
	s.out.Seq, s.out.Marks.Seq = s.seq, s.marks
	s.next.Push(&s.out)
}
