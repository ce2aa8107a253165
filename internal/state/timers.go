package state

import (
	"math"
	"math/bits"
)

// Never is the time of the next timer when there is none.
const Never = math.MaxInt64

// Timer is something to do at a time. Order settles ties, and should differ between timers, so that
// the order of firing never depends on how rows were batched.
type Timer struct {
	Time, Order int64
	ID          ID
}

func (t Timer) before(u Timer) bool { return t.Time < u.Time || t.Time == u.Time && t.Order < u.Order }

// Timers is a priority queue. Most timers are set in nearly the order that they fire, and those join
// a sorted list at no more than a constant cost. The rest go to a heap.
type Timers struct {
	list    *Table
	heap    Array
	numbers *Numbers
}

// The numbers that a queue saves.
const (
	listHead = iota
	listTail
	heapLen
)

// The words of a list entry, the first three of which are also those of a heap entry.
const (
	timerTime = iota
	timerOrder
	timerID
	timerLinks // the previous entry above the next
	timerWords
)

// NewTimers returns a queue.
func NewTimers(in Scope) *Timers {
	return &Timers{NewTable(in, "timers", timerWords), NewArray(in, "stragglers"), in.Numbers("queue")}
}

func timerIn(words []uint64) Timer {
	return Timer{int64(words[timerTime]), int64(words[timerOrder]), ID(words[timerID])}
}

func (t Timer) storeIn(words []uint64) {
	words[timerTime], words[timerOrder], words[timerID] = uint64(t.Time), uint64(t.Order), uint64(t.ID)
}

// Add sets a timer.
func (q *Timers) Add(t Timer) {
	const longestWalk = 16
	previous, next := ID(q.numbers[listTail]), None
	for walked := 0; previous != None; walked++ {
		entry := q.list.Get(previous)
		if !t.before(timerIn(entry)) {
			break
		}
		if walked == longestWalk {
			q.push(t)
			return
		}
		previous, next = ID(entry[timerLinks]>>32), previous
	}
	id, entry := q.list.Add()
	t.storeIn(entry)
	q.link(previous, id)
	q.link(id, next)
}

func (q *Timers) link(previous, next ID) {
	if previous == None {
		q.numbers[listHead] = int64(next)
	} else {
		links := &q.list.Edit(previous)[timerLinks]
		*links = *links&^math.MaxUint32 | uint64(next)
	}
	if next == None {
		q.numbers[listTail] = int64(previous)
	} else {
		links := &q.list.Edit(next)[timerLinks]
		*links = *links&math.MaxUint32 | uint64(previous)<<32
	}
}

// Next returns the time of the earliest timer, or [Never].
func (q *Timers) Next() int64 {
	first, _ := q.first()
	return first.Time
}

func (q *Timers) first() (t Timer, inHeap bool) {
	t.Time = Never
	if head := ID(q.numbers[listHead]); head != None {
		t = timerIn(q.list.Get(head))
	}
	if q.numbers[heapLen] > 0 {
		if top := q.at(heapRoot); top.before(t) {
			return top, true
		}
	}
	return t, false
}

// Pop removes and returns the earliest timer, if it is due by now.
func (q *Timers) Pop(now int64) (t Timer, due bool) {
	t, inHeap := q.first()
	switch {
	case t.Time > now || t.Time == Never:
		return t, false
	case inHeap:
		q.popHeap()
	default:
		head := ID(q.numbers[listHead])
		q.link(None, ID(q.list.Get(head)[timerLinks]))
		q.list.Remove(head)
	}
	return t, true
}

// Each entry of the heap has four children. The root is so placed that they always share a page and two cache
// lines, and a level costs one lookup.
const (
	heapArity = 4
	heapRoot  = heapArity - 1
)

func parentOf(i int) int     { return i/heapArity + heapRoot - 1 }
func firstChildOf(i int) int { return (i - heapRoot + 1) * heapArity }

func (q *Timers) at(i int) Timer {
	i *= timerWords
	return timerIn(q.heap.pages.read(uint32(i / pageWords))[i%pageWords:])
}

// from returns the words of an entry and of those after it in its page, for writing.
func (q *Timers) from(i int) []uint64 {
	i *= timerWords
	return q.heap.pages.writeOrGrow(uint32(i / pageWords))[i%pageWords:]
}

func (q *Timers) push(t Timer) {
	q.raise(heapRoot+int(q.numbers[heapLen]), t)
	q.numbers[heapLen]++
}

// raise puts a timer at or above a vacant entry.
func (q *Timers) raise(i int, t Timer) {
	vacant := q.from(i)
	for ; i > heapRoot; i = parentOf(i) {
		parent := q.from(parentOf(i))
		if !t.before(timerIn(parent)) {
			break
		}
		timerIn(parent).storeIn(vacant)
		vacant = parent
	}
	t.storeIn(vacant)
}

// popHeap moves the vacancy right down before it fills it, since the last entry mostly belongs there. Then no
// branch depends on a comparison.
func (q *Timers) popHeap() {
	q.numbers[heapLen]--
	end, i, vacant := heapRoot+int(q.numbers[heapLen]), heapRoot, q.from(heapRoot)
	for first := firstChildOf(i); first < end; first = firstChildOf(i) {
		children, last := (*[heapArity * timerWords]uint64)(q.from(first)), min(heapArity, end-first)-1
		best := earlierOf(children, earlierOf(children, 0, min(1, last)), earlierOf(children, min(2, last), last))
		timerIn(children[best*timerWords:]).storeIn(vacant)
		i, vacant = first+best, children[best*timerWords:]
	}
	q.raise(i, q.at(end))
}

func earlierOf(entries *[heapArity * timerWords]uint64, a, b int) int {
	const sign = 1 << 63
	x, y := entries[a&(heapArity-1)*timerWords:], entries[b&(heapArity-1)*timerWords:]
	_, borrow := bits.Sub64(y[timerOrder]^sign, x[timerOrder]^sign, 0)
	_, borrow = bits.Sub64(y[timerTime]^sign, x[timerTime]^sign, borrow)
	return a + (b-a)*int(borrow)
}
