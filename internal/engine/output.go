package engine

import (
	"cmp"
	"context"
	"fmt"
	"io"
	"slices"

	"github.com/eventflux-go/eventflux/connector"
	"github.com/eventflux-go/eventflux/internal/operator"
	"github.com/eventflux-go/eventflux/internal/plan"
	"github.com/eventflux-go/eventflux/vec"
)

// output is a destination, and the parcels that wait for it in order.
type output struct {
	sink   *plan.Stream // nil for the one that prints
	writer connector.Writer
	// committer is the writer, if its rows wait for a checkpoint.
	committer connector.Committer
	patient   connector.Patient // the writer, if it is one
	ports     []*port
	staged    int // the stepper's

	// Under Engine.mu.
	queue queue[*parcel]
	busy  bool // it is being written to or cut, or waits in Engine.writable

	// The writer's part.
	writing  []*parcel
	combined connector.Records
}

// port is where one stream's rows enter an output.
type port struct {
	*output
	engine   *Engine
	stream   *plan.Stream
	encoding connector.Encoding
	rank     int
	parcels  pool[parcel]
}

// parcel is a batch on its way out, or a checkpoint's barrier.
type parcel struct {
	port    *port
	encoder connector.Encoder
	records connector.Records
	batch   vec.Batch
	seq     []int64
	// The rows are in a chunk that the parcel keeps in use, or else in a copy of its own.
	chunk *chunk
	own   struct {
		cols    []*vec.Vector
		seq     []int64
		changes []vec.Change
		arena   vec.Arena
	}
	encoded   bool
	endsRound bool
	// reached is closed when a barrier has come to the front. The output stays busy until it is cut.
	reached chan struct{}
}

func (p *port) newParcel() *parcel {
	x := &parcel{port: p, encoder: p.newEncoder()}
	x.records.Batch = &x.batch
	for _, f := range p.stream.Schema {
		x.own.cols = append(x.own.cols, vec.New(f.Type, 0))
	}
	return x
}

// lend pushes the rows of a frame. A port need not copy them, as they last as long as their chunk, unless that is
// decoded in pieces.
func lend(to operator.Operator, b *operator.Batch, c *chunk) {
	p, isPort := to.(*port)
	if !isPort || len(b.Sel) == 0 || c.piece != nil {
		to.Push(b)
		return
	}
	x := p.parcels.get(p.newParcel)
	x.batch, x.seq, x.chunk = b.Batch, b.Seq, c
	p.stage(x)
}

// Push implements [operator.Operator].
func (p *port) Push(b *operator.Batch) {
	if len(b.Sel) == 0 {
		return
	}
	b = p.engine.renumbered.leaving(b)
	x := p.parcels.get(p.newParcel)
	own := &x.own
	own.arena.Reset()
	for i, v := range own.cols {
		v.Reset(0)
		v.Append(b.Cols[i], b.Sel, &own.arena)
	}
	own.seq, own.changes = own.seq[:0], own.changes[:0]
	for _, row := range b.Sel {
		if own.seq = append(own.seq, b.Seq[row]); len(b.Changes) > 0 {
			own.changes = append(own.changes, b.Changes[row])
		}
	}
	x.batch, x.seq, x.chunk = vec.Batch{Cols: own.cols, Rows: len(b.Sel), Sel: vec.All(len(b.Sel)), Changes: own.changes}, own.seq, nil
	p.stage(x)
}

// stage holds a parcel until the round ends, as a later failure may yet stop the app at an earlier row. A
// round that emits a great deal, such as one that closes a large window, is let out as it goes.
func (p *port) stage(x *parcel) {
	e := p.engine
	if e.staged = append(e.staged, x); p.committer != nil && p.patient == nil {
		e.unsaved, e.urgent = true, true
	}
	if p.staged++; p.staged >= e.readAhead() && len(p.ports) == 1 {
		e.publish()
		e.relieve()
	}
}

// publish hands the staged parcels to the workers.
func (e *Engine) publish() {
	if len(e.staged) == 0 {
		return
	}
	e.mu.Lock()
	defer e.mu.Unlock()
	for _, x := range e.staged {
		if e.halted != nil {
			x.batch.Sel = slices.DeleteFunc(slices.Clone(x.batch.Sel), func(row int32) bool { return x.seq[row] >= e.haltedAt })
		}
		if x.chunk != nil {
			x.chunk.users++
		}
		x.port.staged--
		x.encoded, x.endsRound = false, x.port.staged == 0 || len(x.port.ports) == 1
		e.unencoded.push(x)
		e.send(x.port.output, x)
	}
	e.staged = e.staged[:0]
}

// relieve has the stepper work on the outputs until none is congested.
func (e *Engine) relieve() {
	e.mu.Lock()
	defer e.mu.Unlock()
	for e.congested > 0 && e.work.Err() == nil {
		if !e.write() && !e.encode() {
			e.changed.Wait()
		}
	}
}

// send queues a parcel. The caller holds mu, as for the three functions that follow.
func (e *Engine) send(out *output, x *parcel) {
	e.unsentRows += len(x.batch.Sel)
	if out.queue.push(x); len(out.queue) == e.readAhead() {
		e.congested++
	}
	e.offer(out)
}

// offer lets an output go on, if what is at its front is ready.
func (e *Engine) offer(out *output) {
	switch {
	case out.busy || len(out.queue) == 0:
	case out.queue[0].reached != nil:
		out.busy = true
		close(e.dequeue(out).reached)
	default:
		if next := slices.IndexFunc(out.queue, func(x *parcel) bool { return !x.encoded || x.endsRound }); out.queue[next].encoded {
			out.busy = true
			e.writable.push(out)
		}
	}
}

func (e *Engine) dequeue(out *output) *parcel {
	if len(out.queue) == e.readAhead() {
		e.congested--
		e.changed.Broadcast()
	}
	e.unsentRows -= len(out.queue[0].batch.Sel)
	return out.queue.pop()
}

func (e *Engine) encode() bool {
	if len(e.unencoded) == 0 {
		return false
	}
	x := e.unencoded.pop()
	e.unlocked(func() { x.encoder.Encode(&x.records) })
	x.encoded = true
	e.offer(x.port.output)
	return true
}

func (e *Engine) write() bool {
	if len(e.writable) == 0 {
		return false
	}
	out := e.writable.pop()
	for out.writing = out.writing[:0]; len(out.writing) == 0 || !out.writing[len(out.writing)-1].endsRound; {
		out.writing = append(out.writing, e.dequeue(out))
	}
	e.unlocked(func() {
		records := out.inOrder()
		if len(records.Ends) == 0 {
			return
		}
		if err := out.writer.Write(e.work, records); err != nil {
			e.abort(out.blame(err))
		} else {
			e.Account.RowsOut.Add(int64(len(records.Ends)))
		}
	})
	for _, x := range out.writing {
		if x.chunk != nil {
			x.chunk.release()
		}
		x.port.parcels.put(x)
	}
	out.busy = false
	e.offer(out)
	return true
}

func (out *output) blame(err error) error {
	if out.sink == nil {
		return fmt.Errorf("cannot print: %w", err)
	}
	return fmt.Errorf("sink '%s': %w", out.sink.Name, err)
}

// inOrder returns the records to write. Those of several printed streams go as their rows entered the app.
func (out *output) inOrder() *connector.Records {
	if len(out.writing) == 1 {
		return &out.writing[0].records
	}
	type placed struct {
		seq    int64
		rank   int
		record []byte
	}
	var all []placed
	for _, x := range out.writing {
		i := 0
		for _, row := range x.batch.Sel {
			if len(x.batch.Changes) == 0 || x.batch.Changes[row] != vec.UpdateBefore {
				all, i = append(all, placed{x.seq[row], x.port.rank, x.records.Record(i)}), i+1
			}
		}
	}
	slices.SortStableFunc(all, func(a, b placed) int { return cmp.Or(cmp.Compare(a.seq, b.seq), a.rank-b.rank) })
	records := &out.combined
	records.Data, records.Ends = records.Data[:0], records.Ends[:0]
	for _, p := range all {
		records.Data = append(records.Data, p.record...)
		records.Ends = append(records.Ends, len(records.Data))
	}
	return records
}

// printer writes records to standard output as they come.
type printer struct{ to io.Writer }

func (p printer) Write(_ context.Context, records *connector.Records) error {
	_, err := p.to.Write(records.Data)
	return err
}

func (printer) Start(context.Context) error                           { return nil }
func (printer) Cut(context.Context, bool) (connector.Position, error) { return nil, nil }
func (printer) Sync(context.Context) error                            { return nil }
func (printer) Close() error                                          { return nil }
