package engine

import (
	"bytes"
	"cmp"
	"slices"

	"github.com/eventflux-go/eventflux/connector"
	"github.com/eventflux-go/eventflux/internal/message"
	"github.com/eventflux-go/eventflux/internal/operator"
	"github.com/eventflux-go/eventflux/vec"
)

// chunk is what one read of a partition gave, with the frames that it decodes to.
type chunk struct {
	connector.Chunk
	buffer    []byte
	partition *partition
	// end is io.EOF, or why the partition cannot be read further. Such a chunk has no records.
	end     error
	frames  []*frame
	decoded bool
	users   int // the partition, and each parcel that borrows its rows

	rest  []byte // yet to be decoded
	rows  int    // before rest
	limit int    // on the records of a frame
	// piece, if not nil, is the frame in which the stepper decodes rest, since the front makes too much of it to hold.
	piece *frame
}

// frame is one batch of a chunk, with an instance of the source's front that has run on it. What comes
// out of the front stays in that instance's own vectors, so nothing is copied to wait for the stepper.
type frame struct {
	needs []connector.Need
	// Each decoder is made when it is first needed.
	decoder  connector.Decoder
	messages *message.Decoder
	env      operator.Env
	front    operator.Operator
	input    operator.Batch
	probes   []*probe
	watch    stopwatch

	data     []byte
	rest     []byte // of the chunk, from the start of data
	first    int    // among the chunk's messages
	decoded  *connector.Decoded
	exits    []*operator.Batch
	failures []frameFailure // by row
	// stamps has the watermark that each row would set. It is empty unless the source is timed.
	stamps []int64
	// asked is the most records that it was decoded with, and limit the most that the front has room for.
	asked, limit int

	// The stepper's part: how many rows it has taken, and each one's place in the input.
	taken               int
	seq, horizon, marks []int64
	line                int64 // of the start of data
	counted             int32 // how far lineOf has come, and the lines that it passed
	countedLines        int64
}

// frameFailure is a record that was rejected, or else a row that an operator of the front failed on.
type frameFailure struct {
	connector.Reject
	blame *blame
	batch *operator.Batch
}

type operatorFunc func(*operator.Batch)

func (f operatorFunc) Push(b *operator.Batch) { f(b) }

func (s *source) newFrame() *frame {
	f := &frame{needs: s.Needs}
	f.env.GiveUp = f.giveUp
	if slices.Contains(s.Needs, connector.NeedLater) {
		f.input.Complete = f.complete
	}
	f.front = f.instantiate(s.root)
	if next := f.front; s.Timed {
		f.front = operatorFunc(func(b *operator.Batch) {
			f.stamp(b, s.stream.EventTime, s.stream.Watermark.Delay)
			next.Push(b)
		})
	}
	if s.Compute != nil {
		f.front = operator.NewProject(s.Compute, f.site(&blame{stream: s.stream, ownRow: true}, f.front))
	}
	return f
}

func (f *frame) site(at *blame, next operator.Operator) operator.Site {
	return operator.Site{Env: &f.env, Next: next, Fail: func(b *operator.Batch, row int32, err error) {
		f.failures = append(f.failures, frameFailure{connector.Reject{Row: row, Cause: err}, at, b})
	}}
}

func (f *frame) instantiate(v *vertex) operator.Operator {
	next := fanout(v.outs, func(out edge) operator.Operator {
		if out.to.front {
			return f.instantiate(out.to)
		}
		exit := len(f.exits)
		f.exits = append(f.exits, nil)
		return operatorFunc(func(b *operator.Batch) { f.exits[exit] = b })
	})
	if v.meter != nil {
		return f.probed(v, next)
	} else if v.make == nil {
		return next
	}
	return v.make(f.site(&v.blame, next))
}

func (f *frame) stamp(b *operator.Batch, column int, delay int64) {
	f.stamps = vec.Resize(f.stamps, b.Rows)
	if len(b.Sel) < b.Rows {
		for row := range f.stamps {
			f.stamps[row] = operator.NoTime
		}
	}
	if len(b.Sel) == 0 {
		return
	}
	stamps, v := f.stamps, b.Cols[column]
	times := v.Ints[:len(stamps)]
	for _, row := range b.Sel {
		stamps[row] = times[row] - delay
	}
	for row, isNull := range v.Nulls {
		if isNull { // a delete may have only its key
			stamps[row] = operator.NoTime
		}
	}
}

// decode turns a chunk into frames. It runs on any worker. If the front makes a great deal of its rows, the rest
// is left to [Engine.decodePiece].
func (e *Engine) decode(c *chunk) {
	const roomForAny, roomPerByte = 8 << 20, 8
	if c.rest, c.rows, c.piece, c.limit = nil, 0, nil, e.BatchRows; c.end != nil || c.Oversized {
		return
	}
	s, room := c.partition.source, roomForAny+roomPerByte*len(c.Data)
	for c.rest = c.Data; len(c.rest) > 0; {
		f := s.frames.get(s.newFrame)
		if room < 0 || !e.fillFrame(f, c) {
			c.piece = f
			return
		}
		c.frames, room = append(c.frames, f), room-f.env.Computed
	}
}

// fillFrame decodes the next rows of a chunk and runs the front on them. If that gives up, it lowers the chunk's limit.
func (e *Engine) fillFrame(f *frame, c *chunk) (ok bool) {
	f.decode(c, c.rest, c.rows, c.limit)
	f.failures, f.taken, f.counted, f.countedLines = f.failures[:0], 0, 0, 0
	for _, reject := range f.decoded.Rejects {
		f.failures = append(f.failures, frameFailure{Reject: reject})
	}
	if c.partition.source.Compute != nil {
		f.env.Now = e.time.Now().UnixMicro()
	}
	f.input.Batch, f.env.Computed, f.asked, f.limit = f.decoded.Batch, 0, c.limit, c.limit
	f.watch.nextRound()
	if f.front.Push(&f.input); f.limit < c.limit {
		c.limit = f.limit
		return false
	}
	slices.SortStableFunc(f.failures, func(a, b frameFailure) int { return int(a.Row - b.Row) })
	c.rest, c.rows = c.rest[len(f.data):], c.rows+f.decoded.Rows
	return true
}

// giveUp asks for fewer rows. It cannot if they are those of one record, as the halves of an update are.
func (f *frame) giveUp(row int32) bool {
	if f.asked > 1 {
		f.limit = min(f.limit, int(row), f.asked-1)
	}
	return f.asked > 1
}

// decodePiece has the stepper decode the next few rows of its chunk, all in the same frame, once the outputs have room.
func (e *Engine) decodePiece(p *partition) {
	e.relieve()
	c, line := p.chunk, p.firstLine()
	if n := len(c.frames); n > 0 {
		line = c.frames[n-1].line + int64(c.frames[n-1].decoded.Lines)
	}
	for !e.fillFrame(c.piece, c) {
	}
	if !slices.Contains(c.frames, c.piece) {
		c.frames = append(c.frames, c.piece)
	}
	p.frame = len(c.frames) - 1
	p.place(c.piece, line)
}

// decode decodes the front of data, which is what remains of a chunk after some rows.
func (f *frame) decode(c *chunk, data []byte, rows, limit int) {
	s := c.partition.source
	if f.rest = data; len(c.Messages.Values) > 0 {
		if f.decoder, f.first = nil, rows; f.messages == nil {
			f.messages = s.messages.NewDecoder(f.needs)
		}
		f.decoded, f.data = f.messages.Decode(&c.Chunk, rows, limit)
		return
	}
	if f.decoder == nil {
		f.decoder = s.stream.Config.Decoding.NewDecoder(f.needs)
	}
	f.decoded = f.decoder.Decode(data, c.Layout, limit)
	f.data = data[:f.decoded.Consumed]
}

func (f *frame) complete(sel []int32) {
	if f.decoder != nil {
		f.decoder.Complete(sel)
	} else {
		f.messages.Complete(sel)
	}
}

func (f *frame) record(row int32) []byte {
	if f.decoded.Spell != nil {
		return f.decoded.Spell(row)
	}
	span := f.decoded.Spans[row]
	return f.data[span.Start:span.End]
}

// lineOf counts lines only when asked, and from where it last stopped, since only failures need them.
func (f *frame) lineOf(row int32) int64 {
	if f.decoded.Binary {
		return f.line + int64(row)
	}
	start := f.decoded.Spans[row].Start
	if start < f.counted {
		f.counted, f.countedLines = 0, 0
	}
	passed := f.data[f.counted:start]
	f.countedLines += int64(cmp.Or(bytes.Count(passed, []byte("\n")), bytes.Count(passed, []byte("\r"))))
	f.counted = start
	return f.line + f.countedLines
}
