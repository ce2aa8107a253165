package engine

import (
	"errors"
	"fmt"
	"io"
	"slices"
	"time"

	"github.com/eventflux-go/eventflux/clock"
	"github.com/eventflux-go/eventflux/internal/operator"
	"github.com/eventflux-go/eventflux/internal/state"
	"github.com/eventflux-go/eventflux/vec"
)

// stepper is what belongs to whichever goroutine is stepping.
type stepper struct {
	graph      graph
	loading    bool // only the sources of tables are being read
	env        operator.Env
	seq        int64 // the next sequence number
	renumbered renumbered
	// time is the clock that queries see. Housekeeping always goes by Options.Clock.
	time    clock.Clock
	virtual *clock.Manual

	// awaited is the bounded partition whose turn it is, if its next chunk is not there yet.
	awaited *partition
	sliced  []*source // those with slices in this round
	batch   operator.Batch
	staged  []*parcel
	// halted is a failure that stops the app once the rows before it are out.
	halted        error
	haltedAt      int64
	openOversized int
	lastFlush     time.Time
	alarm         alarm
}

// longestStep is how long a backlog goes on merging the changes of a changelog.
const longestStep = 100 * time.Millisecond

// canStep reports whether a step would have something to do. The caller holds mu.
func (e *Engine) canStep() bool {
	if e.stepping || e.congested > 0 || e.over() || e.requests > 0 && e.openOversized == 0 && !e.stepOwed {
		return false
	}
	if e.heldBack() {
		return e.saved != nil // whoever would take from the feed may be waiting for that
	}
	if e.saving && e.saved == nil && (e.settings.CheckpointInterval == 0 || e.tablesFull.Load()) {
		return false // each step gets a checkpoint of its own, or a table must catch up
	}
	return e.alarmed || e.saved != nil || len(e.discovered)+len(e.rejected) > 0 || e.nextLive() != nil ||
		e.awaited != nil && e.awaited.hasDecoded()
}

// heldBack reports whether a full feed keeps the app from taking input. The caller holds mu.
func (e *Engine) heldBack() bool { return e.behind > 0 && e.reading.Err() == nil && !e.loading }

func (p *partition) hasDecoded() bool { return len(p.queue) > 0 && p.queue[0].decoded }

// nextLive returns the live partition that is furthest behind among those with a chunk. The caller holds mu.
func (e *Engine) nextLive() (next *partition) {
	for _, p := range e.live {
		if p.hasDecoded() && !e.storeFull && (next == nil || p.Watermark < next.Watermark) {
			next = p
		}
	}
	return next
}

func (e *Engine) tryStep() bool {
	if !e.canStep() {
		return false
	}
	live, discovered, saved := e.nextLive(), e.discovered, e.saved
	e.stepping, e.stepOwed, e.saved = true, false, nil
	defer func() {
		if e.stepping = false; e.requests > 0 || e.over() || e.work.Err() != nil {
			e.changed.Broadcast()
		}
	}()
	if e.heldBack() {
		e.stepUnlocked(func() {
			e.release(saved)
			e.endStep(e.Clock.Now(), true)
		})
		return true
	}
	e.alarmed, e.discovered = false, nil
	e.stepUnlocked(func() { e.step(live, discovered, saved) })
	return true
}

// stepUnlocked ends the run on a fault of the state before the role of stepper is given up. Otherwise another
// worker could go on from half a step, and save it.
func (e *Engine) stepUnlocked(step func()) {
	e.unlocked(func() {
		var err error
		defer func() {
			if err != nil {
				e.abort(err)
			}
		}()
		defer state.Recover(&err)
		step()
	})
}

// step takes some of the input that is at hand, and then does whatever housekeeping is due.
func (e *Engine) step(live *partition, discovered []discovery, saved *cut) {
	e.release(saved)
	now := e.Clock.Now()
	e.tickClock()
	e.handleRejected()
	e.addPartitions(discovered)

	quiet := false
	if live != nil {
		quiet = e.takeLive(live, now)
	} else {
		e.takeBounded()
	}
	e.endStep(now, quiet || e.awaited == nil && live == nil)
}

// endStep does the housekeeping that is due, and sets the alarm for the next. Unless the input has gone quiet,
// the changes of a changelog go on being merged for a while.
func (e *Engine) endStep(now time.Time, quiet bool) {
	if e.halted != nil {
		return
	}
	wake := e.checkIdle(now)
	if quiet || now.Sub(e.lastFlush) >= longestStep {
		e.flush(now)
	} else if e.Serve {
		wake = earliest(wake, e.lastFlush.Add(longestStep))
	}
	e.tendTables(e.lastFlush.Equal(now))
	wake = earliest(wake, e.checkpointForCallers(now))
	e.noteSourcesDone()
	e.renewReading(now)
	if deadline := e.deadline(); deadline != state.Never && e.virtual == nil {
		wake = earliest(wake, time.UnixMicro(deadline))
	}
	e.alarm.set(e.Clock, wake, now)
}

func (e *Engine) flush(now time.Time) {
	e.lastFlush = now
	e.endRound(true)
}

// inputEnded reports whether no more rows can come, or the tables have loaded.
func (e *Engine) inputEnded() bool { return (!e.Serve || e.loading || e.drained) && e.sourcesEnded() }

func (e *Engine) sourcesEnded() bool {
	return !slices.ContainsFunc(e.active, func(s *source) bool { return !s.ended() && (!e.loading || s.isBehind()) })
}

func (e *Engine) deadline() int64 {
	next := int64(state.Never)
	if t := e.graph.nextTrigger(); t != nil {
		next = t.due
	}
	for _, ticker := range e.graph.tickers {
		next = min(next, ticker.Deadline())
	}
	return next
}

// tickClock reads the clock, and fires what is due by then, before any row of that time.
func (e *Engine) tickClock() {
	if e.env.Now = max(e.env.Now, e.time.Now().UnixMicro()); e.deadline() <= e.env.Now {
		e.unsaved = true
		e.endRound(true)
		e.fireTriggers()
	}
}

// endRound lets each operator finish what it was given, and hands the results and the failures on.
func (e *Engine) endRound(flush bool) {
	seq := e.nextSeq()
	for _, v := range e.graph.rounds {
		if v.meter != nil {
			e.watch.charge(&v.meter.busy)
		}
		if v.junction != nil {
			v.junction.Drain()
		} else {
			v.instance.(operator.Ticker).Tick(e.renumbered.at(v, seq), flush)
		}
		e.watch.charge(nil)
	}
	e.endTurns()
	e.watch.nextRound()
	e.settleFailures()
	e.publish()
}

func (e *Engine) nextSeq() int64 {
	e.seq++
	return e.seq - 1
}

// halt stops the app at a row. Those before it still go out.
func (e *Engine) halt(seq int64, err error) {
	if e.halted == nil || seq < e.haltedAt {
		e.halted, e.haltedAt = err, seq
	}
}

func marksOnly(seq, time int64) *operator.Batch {
	return &operator.Batch{Marks: operator.Marks{Seq: []int64{seq}, Time: []int64{time}}}
}

// announce sends each source's watermark, which merges do not remember across a restart.
func (e *Engine) announce() {
	for _, s := range e.active {
		e.moveWatermark(s, s.combined())
	}
	e.endRound(true)
}

// moveWatermark sends a source's watermark without a row.
func (e *Engine) moveWatermark(s *source, to int64) {
	s.watermark = to
	b := marksOnly(e.nextSeq(), to)
	for _, exit := range s.exits {
		exit.next.Push(b)
	}
}

func (e *Engine) addPartitions(news []discovery) {
	for _, d := range news {
		for _, found := range d.partitions {
			p := d.source.add(found)
			e.locked(func() { e.startLive(p) })
		}
		if errors.Is(d.err, io.EOF) {
			d.source.discovering = false
			e.moveWatermark(d.source, d.source.combined())
			e.endRound(true)
		} else if d.err != nil {
			e.halt(e.seq, fmt.Errorf("source '%s': %w", d.source.stream.Name, d.err))
		}
	}
}

// earliest returns the earlier of two times, where the zero time is never.
func earliest(a, b time.Time) time.Time {
	if a.IsZero() || !b.IsZero() && b.Before(a) {
		return b
	}
	return a
}

// alarm wakes the stepper when no input does.
type alarm struct {
	due          time.Time
	ring, cancel func()
}

// set leaves an earlier alarm that has yet to ring as it is: a needless step costs less than moving a timer
// for each event.
func (a *alarm) set(c clock.Clock, due, now time.Time) {
	if due.IsZero() || a.due.After(now) && !a.due.After(due) {
		return
	}
	a.stop()
	a.due, a.cancel = due, c.AfterFunc(due.Sub(now), a.ring)
}

func (a *alarm) stop() {
	if a.cancel != nil {
		a.cancel()
	}
}

// rowsWithin returns the part of a selection from row from up to row to.
func rowsWithin(b *vec.Batch, from, to int) []int32 {
	first, _ := slices.BinarySearch(b.Sel, int32(from))
	end, _ := slices.BinarySearch(b.Sel, int32(to))
	return b.Sel[first:end]
}
