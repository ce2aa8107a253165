package engine

import (
	"bytes"
	"cmp"
	"errors"
	"fmt"
	"slices"

	"github.com/dustin/go-humanize"

	"github.com/eventflux-go/eventflux/connector"
	"github.com/eventflux-go/eventflux/internal/errstore"
	"github.com/eventflux-go/eventflux/internal/operator"
	"github.com/eventflux-go/eventflux/internal/plan"
	"github.com/eventflux-go/eventflux/vec"
)

// failure is a row that failed. Its stream's strategy decides what becomes of it.
type failure struct {
	errstore.Entry
	stream *plan.Stream
	seq    int64
}

// blame says whose failure that of an operator is.
type blame struct {
	stream *plan.Stream // the one that the query reads
	query  string
	// ownRow says that no operator with state has come between that stream's row and this one.
	ownRow bool
}

// reportFrame reports what failed in a slice while it was being decoded and filtered.
func (e *Engine) reportFrame(taken slice) {
	f, s := taken.frame, taken.partition.source.stream
	first, _ := slices.BinarySearchFunc(f.failures, taken.from, func(x frameFailure, row int) int { return int(x.Row) - row })
	for _, x := range f.failures[first:] {
		if int(x.Row) >= taken.to {
			break
		}
		if x.blame != nil {
			e.failRow(*x.blame, x.batch, x.Row, f.seq[x.Row], x.Cause)
			continue
		}
		kind := errstore.MappingError
		if x.Malformed {
			kind = errstore.ParseError
		}
		e.fail(&failure{stream: s, seq: f.seq[x.Row], Entry: errstore.Entry{
			Kind: kind, Cause: x.Cause.Error(), Origin: taken.partition.chunk.Origin, Line: f.lineOf(x.Row),
			Form: errstore.Record, Bytes: slices.Clone(f.record(x.Row)),
		}})
	}
}

// failRow reports a row that an operator failed on. It keeps the source's record if the row is that, since
// the columns that no query reads were never decoded.
func (e *Engine) failRow(at blame, b *operator.Batch, row int32, seq int64, err error) {
	x := &failure{stream: at.stream, seq: seq, Entry: errstore.Entry{Kind: errstore.ProcessingError, Query: at.query, Cause: err.Error()}}
	if errors.As(err, new(operator.Late)) {
		x.Kind = errstore.LateEvent
	}
	// What an operator with state emits is a row of its own making, though that operator is the first.
	ownRow := at.ownRow && (x.Kind == errstore.LateEvent || slices.Equal(b.Origin.Schema, at.stream.Schema) || b.Origin.Cols == nil)
	if last := e.lastFailure; ownRow && last != nil && last.seq == seq && last.stream == x.stream && last.Query == x.Query && last.Form == errstore.Record {
		return // the same record, in another of its windows
	}

	if taken, sourceRow, found := e.locate(seq); found {
		x.Origin, x.Line = taken.partition.chunk.Origin, taken.frame.lineOf(sourceRow)
		if ownRow && taken.partition.source.stream == at.stream {
			x.Form, x.Bytes = errstore.Record, slices.Clone(taken.frame.record(sourceRow))
		}
	} else if i := seq - e.scriptSeq; 0 <= i && i < int64(len(e.scriptRows)) {
		line, _ := e.scriptRows[i].Span.Position()
		x.Origin, x.Line = e.scriptRows[i].Span.File.Name, int64(line)
	}
	if x.Form == "" {
		if x.Form, x.Bytes = errstore.Partial, e.asJSON(b.Origin, row); slices.Equal(b.Origin.Schema, at.stream.Schema) {
			x.Form = errstore.Row
		}
	}
	e.fail(x)
}

// locate finds the record with a sequence number among those of this round.
func (e *Engine) locate(seq int64) (_ slice, row int32, found bool) {
	for _, s := range e.sliced {
		for _, taken := range s.slices {
			if i, found := slices.BinarySearch(taken.frame.seq[taken.from:taken.to], seq); found {
				return taken, int32(taken.from + i), true
			}
		}
	}
	return slice{}, 0, false
}

func (e *Engine) asJSON(origin operator.Origin, row int32) []byte {
	if len(origin.Schema) == 0 {
		return []byte("{}")
	}
	encoder := e.rowEncoders[&origin.Schema[0]]
	if encoder == nil {
		encoding, err := e.JSON.Encoding(connector.EncodeConfig{Stream: connector.Stream{Schema: origin.Schema}, Envelope: connector.Plain})
		if err != nil {
			panic(fmt.Sprintf("engine: JSON without options cannot fail: %v", err))
		}
		encoder = encoding.NewEncoder(e.time)
		e.rowEncoders[&origin.Schema[0]] = encoder
	}
	records := connector.Records{Batch: &vec.Batch{Cols: origin.Cols, Rows: origin.Cols[0].Len(), Sel: []int32{row}}}
	encoder.Encode(&records)
	return bytes.TrimSuffix(records.Data, []byte("\n"))
}

// failOversized takes one piece of a record that is too long to decode. The first is the failure, and the
// rest follow it into the error store, if that is where it went.
func (e *Engine) failOversized(p *partition) {
	c, s := p.chunk, p.source.stream
	if c.Line > 0 {
		p.Line = c.Line
	}
	if first := p.oversized; first == nil {
		e.Account.RowsIn.Add(1)
		e.openOversized++
		p.oversized = &failure{stream: s, seq: e.nextSeq(), Entry: errstore.Entry{
			Kind: errstore.ParseError, Origin: c.Origin, Line: max(p.Line, 1), Form: errstore.Record, Bytes: slices.Clone(c.Data), More: c.More,
			Cause: fmt.Sprintf("the record is longer than limits.record-size, which is %s", humanize.IBytes(uint64(e.settings.MaxRecord))),
		}}
		e.fail(p.oversized)
	} else if first.ID != 0 {
		piece := &failure{stream: s, seq: e.nextSeq(), Entry: first.Entry}
		piece.Bytes, piece.More = c.Data, c.More
		e.toKeep = append(e.toKeep, piece)
	}
	e.endRound(false)
	if p.Line = max(p.Line, 1) + int64(bytes.Count(c.Data, []byte("\n"))); !c.More {
		p.oversized = nil
		e.openOversized--
	}
}

func bySeq(a, b *failure) int { return cmp.Compare(a.seq, b.seq) }

func place(origin string, line int64) string {
	if line == 0 {
		return origin
	}
	return fmt.Sprintf("%s:%d", origin, line)
}
