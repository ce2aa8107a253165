package engine

import (
	"slices"
	"strings"

	"github.com/eventflux-go/eventflux/internal/operator"
	"github.com/eventflux-go/eventflux/internal/plan"
	"github.com/eventflux-go/eventflux/internal/state"
	"github.com/eventflux-go/eventflux/vec"
)

// deadLetters turns a round's failures into rows of a dead-letter stream. It ticks after all the queries
// that can send it one.
type deadLetters struct {
	operator.Site
	stream  *plan.Stream
	pending []*failure
	closed  bool
	// number gives an event's sequence number as the round now has it.
	number func(seq int64) int64
}

func (e *Engine) addDeadLetters(s *plan.Stream) *vertex {
	v := e.graph.add(&vertex{})
	d := &deadLetters{stream: s, number: func(seq int64) int64 { return e.renumbered.at(v, seq) }}
	e.graph.deadLetters[s], v.make = d, func(site operator.Site) operator.Operator {
		d.Site = site
		return d
	}
	return v
}

// take reports whether the stream will deliver a failure anywhere, and whole.
func (d *deadLetters) take(x *failure) bool {
	if d.closed || x.More || !d.stream.IsSink() && !d.stream.Printed && len(d.stream.Readers) == 0 {
		return false
	}
	d.pending = append(d.pending, x)
	return true
}

// Push implements [operator.Operator], for the mark that ends the stream.
func (d *deadLetters) Push(b *operator.Batch) { d.Next.Push(b) }

// Deadline implements [operator.Ticker].
func (*deadLetters) Deadline() int64 { return state.Never }

// Tick implements [operator.Ticker].
func (d *deadLetters) Tick(int64, bool) {
	slices.SortStableFunc(d.pending, bySeq)
	for failures := range slices.Chunk(d.pending, d.BatchRows) {
		b := &operator.Batch{Batch: vec.Batch{Rows: len(failures), Sel: vec.All(len(failures))}}
		for _, f := range d.stream.Schema {
			b.Cols = append(b.Cols, vec.New(f.Type, 0))
		}
		text := func(column, value string) {
			v := b.Cols[d.stream.Schema.Index(column)]
			v.Strings = append(v.Strings, strings.ToValidUTF8(value, "\uFFFD"))
		}
		number := func(column string, value int64) {
			v := b.Cols[d.stream.Schema.Index(column)]
			v.Ints = append(v.Ints, value)
		}
		for _, x := range failures {
			message := x.Cause
			if x.stream.Errors.DLQTrace {
				message = x.describe()
			}
			text("originalEvent", string(x.Bytes))
			text("errorMessage", message)
			text("errorType", string(x.Kind))
			text("streamName", x.Stream)
			number("timestamp", x.Time.UnixMilli())
			number("attemptCount", int64(x.Attempts))
			b.Seq = append(b.Seq, d.number(x.seq))
		}
		d.Next.Push(b)
	}
	d.pending = nil
}

// closeDeadLetters ends each dead-letter stream, once no sink can refuse any more of what came before it.
func (e *Engine) closeDeadLetters() {
	for _, s := range e.app.Streams {
		letters := e.graph.deadLetters[s]
		if letters == nil {
			continue
		}
		if e.halted == nil {
			if err := e.deliverAll(); err != nil {
				e.halt(e.seq, err)
			}
		}
		if letters.closed = true; e.halted == nil {
			letters.Push(marksOnly(e.nextSeq(), operator.EndOfInput))
		}
	}
	e.settle(true)
}
