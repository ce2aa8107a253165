package engine

import (
	"container/heap"
	"errors"
	"fmt"
	"io"
	"slices"
	"time"

	"github.com/eventflux-go/eventflux/internal/operator"
	"github.com/eventflux-go/eventflux/vec"
)

// slice is the rows of a frame that one round takes.
type slice struct {
	partition *partition
	frame     *frame
	from, to  int
}

// takeBounded takes a round of rows from the bounded sources. The next row always comes from the partition
// whose watermark is lowest, or else the first; so their order never depends on how they were read, and
// replaying history needs no more state than running live did.
func (e *Engine) takeBounded() {
	if p, _ := e.nextBounded(); p != nil && e.pull(p) {
		for p, until := e.nextBounded(); p.hasRows() && e.takeRows(p, until); {
			p, until = e.nextBounded()
		}
		e.runRound()
		if p, _ := e.nextBounded(); p != nil && p.chunk != nil && !p.hasRows() {
			e.finishChunk(p)
		}
	}

	e.awaited, _ = e.nextBounded()
	if p := e.awaited; p != nil {
		e.mu.Lock()
		defer e.mu.Unlock()
		e.want(p)
		p.starved = p.chunk == nil
		e.alarmed = e.alarmed || !p.starved
	}
}

// nextBounded returns the partition whose turn it is, and the last watermark at which it still will be.
func (e *Engine) nextBounded() (next *partition, until int64) {
	until = operator.EndOfInput
	for _, s := range e.active {
		if s.live || len(s.unfinished) == 0 {
			continue
		}
		switch first := s.unfinished[0]; {
		case !s.Timed:
			return first, until
		case next == nil:
			next = first
		case first.Watermark < next.Watermark:
			next, until = first, next.Watermark-1
		default:
			until = min(until, first.Watermark)
		}
	}
	if next != nil {
		if rival := next.source.unfinished.besides(next); rival != nil {
			until = min(until, rival.Watermark-int64(vec.Bit(rival.index < next.index)))
		}
	}
	return next, until
}

// takeLive takes a whole chunk, since a checkpoint cannot fall within one that may not be read again. It
// reports whether that was all there is for now.
func (e *Engine) takeLive(p *partition, now time.Time) (quiet bool) {
	e.pull(p)
	e.urgent, p.CatchesUp = e.urgent || p.chunk.Urgent, p.CatchesUp && !p.chunk.CaughtUp
	if len(p.chunk.Data) > 0 {
		p.lastHeard, p.idle = now, false
		heap.Fix(&p.source.unfinished, p.heapIndex)
	}
	if p.source.Timed {
		e.rouse(p.source)
	}
	for p.hasRows() && e.halted == nil {
		e.ignoreFutureStamps(p, p.chunk.frames[p.frame], now)
		e.takeRows(p, operator.EndOfInput)
		e.runRound()
	}
	if e.halted == nil {
		e.finishChunk(p)
	}
	e.mu.Lock()
	defer e.mu.Unlock()
	return len(p.queue) == 0
}

// pull makes sure that a partition has a current chunk, if one is decoded.
func (e *Engine) pull(p *partition) bool {
	if p.chunk != nil {
		return true
	}
	if !e.popChunk(p) {
		return false
	}
	if p.chunk.Line > 0 {
		p.Line = p.chunk.Line
	}
	line := p.firstLine()
	for _, f := range p.chunk.frames {
		p.place(f, line)
		line += int64(f.decoded.Lines)
	}
	e.skipTaken(p)
	return true
}

func (e *Engine) popChunk(p *partition) bool {
	e.mu.Lock()
	defer e.mu.Unlock()
	if !p.hasDecoded() {
		return false
	}
	p.chunk, p.frame, p.starved = p.queue.pop(), 0, false
	if e.queued--; p.source.live && len(p.queue) <= e.liveAhead()/2 { // its reader is woken for several chunks
		e.changed.Broadcast()
	}
	return true
}

func (p *partition) firstLine() int64 { return max(p.Line, 1) }

// place gives a frame its line, and passes over the rows that were taken before a restart.
func (p *partition) place(f *frame, line int64) {
	f.line, f.taken = line, min(p.toSkip, f.decoded.Rows)
	p.toSkip -= f.taken
}

func (p *partition) hasRows() bool { return p.chunk != nil && p.frame < len(p.chunk.frames) }

// skipTaken moves on to a frame that has rows left, if the chunk has any.
func (e *Engine) skipTaken(p *partition) {
	for c := p.chunk; ; e.decodePiece(p) {
		for p.hasRows() && c.frames[p.frame].taken == c.frames[p.frame].decoded.Rows {
			p.frame++
		}
		if p.hasRows() || len(c.rest) == 0 {
			return
		}
	}
}

// takeRows numbers rows of a partition's frame while its watermark is no later than until. It reports
// whether the frame has more.
func (e *Engine) takeRows(p *partition, until int64) (more bool) {
	s, f := p.source, p.chunk.frames[p.frame]
	from, rows := f.taken, f.decoded.Rows
	f.seq = vec.Resize(f.seq, rows)
	if f.taken = rows; s.Timed {
		f.taken = p.stampRows(f, from, until)
	}
	seqs, first := f.seq[from:f.taken], e.seq
	for i := range seqs {
		seqs[i] = first + int64(i)
	}
	e.seq, p.Skip = e.seq+int64(f.taken-from), p.Skip+f.taken-from

	if p.slice == 0 {
		if len(s.slices) == 0 {
			e.sliced = append(e.sliced, s)
		}
		s.slices = append(s.slices, slice{partition: p, frame: f, from: from})
		p.slice = len(s.slices)
	}
	s.slices[p.slice-1].to = f.taken
	return f.taken < rows
}

// stampRows works out the watermarks before and after each row, and returns where it stopped.
func (p *partition) stampRows(f *frame, row int, until int64) int {
	s, others := p.source, int64(operator.EndOfInput)
	if other := s.unfinished.besides(p); other != nil {
		others = other.holdsBack()
	}
	f.horizon, f.marks = vec.Resize(f.horizon, len(f.stamps)), vec.Resize(f.marks, len(f.stamps))
	own, floor, stamps, horizon, marks := p.Watermark, s.watermark, f.stamps, f.horizon[:len(f.stamps)], f.marks[:len(f.stamps)]
	for ; uint(row) < uint(len(stamps)) && own <= until; row++ {
		horizon[row] = max(own, floor)
		own = max(own, stamps[row])
		marks[row] = max(floor, min(own, others))
	}
	p.Watermark, s.watermark = own, marks[row-1]
	heap.Fix(&s.unfinished, p.heapIndex)
	return row
}

// runRound sends the rows that were taken through the graph.
func (e *Engine) runRound() {
	if len(e.sliced) == 0 {
		return
	}
	e.unsaved = true
	for _, s := range e.sliced {
		for _, taken := range s.slices {
			e.Account.RowsIn.Add(int64(taken.to - taken.from))
			e.countSlice(taken)
			e.reportFrame(taken)
		}
		for i, exit := range s.exits {
			if o, ok := exit.next.(*outlet); ok && o.passesOver(s, i) {
				continue
			}
			if len(s.slices) == 1 {
				lend(exit.next, e.sliceOf(s.slices[0], i), s.slices[0].partition.chunk)
				continue
			}
			for _, taken := range s.slices {
				exit.interleave.Input(0).Push(e.sliceOf(taken, i))
			}
			exit.interleave.Drain()
		}
	}
	e.endRound(false)
	for _, s := range e.sliced {
		for _, taken := range s.slices {
			taken.partition.slice = 0
			e.skipTaken(taken.partition)
		}
		s.slices = s.slices[:0]
	}
	e.sliced = e.sliced[:0]
}

// sliceOf returns a slice's share of what left the front by an exit. It lasts until the next call.
func (e *Engine) sliceOf(taken slice, exit int) *operator.Batch {
	f, b := taken.frame, &e.batch
	*b = *f.exits[exit]
	b.Sel, b.Seq, b.Complete = rowsWithin(&b.Batch, taken.from, taken.to), f.seq, nil
	if o, ok := taken.partition.source.exits[exit].next.(*outlet); ok {
		o.widen(b, taken)
	}
	if taken.partition.source.Timed {
		b.Horizon, b.Marks = f.horizon, operator.Marks{Seq: f.seq[taken.from:taken.to], Time: f.marks[taken.from:taken.to]}
	}
	return b
}

// rowAt finds the row that has a sequence number among a source's slices.
func (s *source) rowAt(seq int64) (_ slice, row int32, found bool) {
	for _, taken := range s.slices {
		if i, found := slices.BinarySearch(taken.frame.seq[taken.from:taken.to], seq); found {
			return taken, int32(taken.from + i), true
		}
	}
	return slice{}, 0, false
}

// tracingOrigin lets a row that fails be kept the same way, whether or not it was interleaved at an exit.
func tracingOrigin(s *source, exit int, next operator.Operator) operator.Operator {
	before := func(seq int64) (operator.Origin, int32) {
		taken, row, _ := s.rowAt(seq)
		return taken.frame.exits[exit].Origin, row
	}
	return operatorFunc(func(b *operator.Batch) {
		b.Origin.Before = before
		next.Push(b)
	})
}

// finishChunk moves a partition past its chunk, all of whose rows have been taken.
func (e *Engine) finishChunk(p *partition) {
	c, s := p.chunk, p.source
	e.unsaved = true
	switch {
	case errors.Is(c.end, io.EOF):
		p.Done = true
		heap.Remove(&s.unfinished, p.heapIndex)
		if s.Timed || s.ended() {
			e.moveWatermark(s, s.combined())
			e.endRound(false)
		}
	case c.end != nil:
		e.halt(e.seq, fmt.Errorf("source '%s': %w", s.stream.Name, c.end))
	case c.Oversized:
		e.failOversized(p)
	case len(c.frames) > 0 && len(c.Messages.Values) == 0:
		last := c.frames[len(c.frames)-1]
		p.Line = last.line + int64(last.decoded.Lines)
	}
	if c.end == nil && !c.More {
		p.Position, p.Skip = append(p.Position[:0], c.Position...), p.toSkip
	}

	e.mu.Lock()
	defer e.mu.Unlock()
	if p.Done {
		e.live = slices.DeleteFunc(e.live, func(other *partition) bool { return other == p })
	}
	p.chunk = nil
	c.release()
}
