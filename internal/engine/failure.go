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
	"github.com/eventflux-go/eventflux/internal/message"
	"github.com/eventflux-go/eventflux/internal/operator"
	"github.com/eventflux-go/eventflux/internal/plan"
	"github.com/eventflux-go/eventflux/option"
	"github.com/eventflux-go/eventflux/vec"
)

// failure is a row that failed. Its stream's strategy decides what becomes of it. Its bytes may be lent, and
// last until the round ends.
type failure struct {
	errstore.Entry
	stream *plan.Stream
	seq    int64
	// oversized says that the record was never looked at, so it is not known to be malformed.
	oversized bool
	meter     *meter // that has counted it
}

// blame says whose failure that of an operator is.
type blame struct {
	stream *plan.Stream // the one that the query reads
	query  string       // empty if it is the stream itself that failed, as in a computed column
	// ownRow says that no operator with state has come between that stream's row and this one.
	ownRow bool
	meter  *meter // of the operator, if it is a query's
}

// reportFrame reports what failed in a slice while it was being decoded and filtered.
func (e *Engine) reportFrame(taken slice) {
	f := taken.frame
	first, _ := slices.BinarySearchFunc(f.failures, taken.from, func(x frameFailure, row int) int { return int(x.Row) - row })
	for _, x := range f.failures[first:] {
		if int(x.Row) >= taken.to {
			break
		}
		if x.blame != nil {
			e.failRow(*x.blame, x.batch, x.Row, f.seq[x.Row], x.Cause)
		} else {
			e.failRecord(taken.event(x.Row), x.Reject)
		}
	}
}

// event returns a record as a failure that has no cause yet.
func (taken slice) event(row int32) *failure {
	f, c := taken.frame, taken.partition.chunk
	origin, line, note := f.origin(c, row)
	return &failure{stream: taken.partition.source.stream, seq: f.seq[row], Entry: errstore.Entry{
		Origin: origin, Line: line, Form: errstore.Record, Preamble: c.Preamble, Bytes: f.record(row), Note: note,
	}}
}

// eventAt returns the input event of this round that has a sequence number, as far as it is known.
func (e *Engine) eventAt(seq int64) *failure {
	for _, s := range e.sliced {
		if taken, row, found := s.rowAt(seq); found {
			return taken.event(row)
		}
	}
	x := &failure{seq: seq}
	if replayed := e.replaying.entryAt(seq); replayed != nil {
		*x = replayed.failure
		x.Attempts = 0
	} else if i := seq - e.scriptSeq; 0 <= i && i < int64(len(e.scriptRows)) {
		at := e.scriptRows[i].Span
		x.Origin, x.Line = at.File.Name, int64(at.Line())
	}
	return x
}

// failRecord reports a record that gave no row.
func (e *Engine) failRecord(x *failure, reject connector.Reject) {
	if x.Kind, x.Cause = errstore.MappingError, reject.Cause.Error(); reject.Malformed {
		x.Kind = errstore.ParseError
	}
	if errors.Is(reject.Cause, message.ErrOversized) {
		x.Cause, x.oversized = e.tooLong(), true
	}
	e.fail(x)
}

// failRow reports a row that an operator failed on, in the form that best lets it be replayed.
func (e *Engine) failRow(at blame, b *operator.Batch, row int32, seq int64, err error) {
	x, late := e.eventAt(seq), errors.As(err, new(operator.Late))
	if x.meter = nil; at.meter != nil {
		x.meter, at.meter = e.countFailure(at.meter, nil, late), nil
	}
	// A query can be given its input row again only if it has made nothing else of it, and if the row cannot
	// since have been retracted.
	origin := b.Origin
	if origin.Before != nil {
		origin, row = origin.Before(seq)
	}
	whole := origin.Scanned && !at.stream.Updating
	switch {
	case x.stream == at.stream && (whole || at.query == "" || late && at.ownRow):
		// The row is the event itself. Its record has even the columns that were never decoded.
		if e.failedRecords[failedRecord{seq, at}] {
			return // in another of its windows, or on the other side of a join
		} else if e.failedRecords == nil {
			e.failedRecords = map[failedRecord]bool{}
		}
		e.failedRecords[failedRecord{seq, at}] = true
	case whole:
		x.Form, x.Preamble, x.Note, x.Bytes = errstore.Row, nil, nil, e.asJSON(origin, row)
	default:
		x.Form, x.Preamble, x.Note, x.Bytes = errstore.Partial, nil, nil, e.asJSON(origin, row)
	}
	x.stream, x.Query = at.stream, cmp.Or(at.query, x.Query) // a record that only one query lacks stays that one's
	if x.Kind, x.Cause = errstore.ProcessingError, err.Error(); late {
		x.Kind = errstore.LateEvent
	}
	e.fail(x)
}

type failedRecord struct {
	seq int64
	blame
}

// rowOptions make the JSON of a row decode to the same values.
var rowOptions = option.Values{"json.jsonb.handling.mode": "dynamic"}

func (e *Engine) asJSON(origin operator.Origin, row int32) []byte {
	if len(origin.Schema) == 0 {
		return []byte("{}")
	}
	e.sending.complete()
	encoder := e.rowEncoders[&origin.Schema[0]]
	if encoder == nil {
		encoder = e.newRowEncoder(distinctNames(origin.Schema))
		e.rowEncoders[&origin.Schema[0]] = encoder
	}
	return encodeRow(encoder, origin.Cols, row)
}

// distinctNames numbers the columns whose names repeat, as those of a join's two sides may. Readers of JSON would keep only one.
func distinctNames(schema vec.Schema) vec.Schema {
	schema, seen := slices.Clone(schema), map[string]int{}
	for i, f := range schema {
		if seen[f.Name]++; seen[f.Name] > 1 {
			schema[i].Name = fmt.Sprintf("%s#%d", f.Name, seen[f.Name])
		}
	}
	return schema
}

func (e *Engine) newRowEncoder(schema vec.Schema) connector.Encoder {
	stream := connector.Stream{Schema: schema, Options: rowOptions}
	encoding, err := e.JSON.Encoding(connector.EncodeConfig{Stream: stream, Envelope: connector.Plain})
	if err != nil {
		panic(fmt.Sprintf("engine: any row has a JSON encoding: %v", err))
	}
	return encoding.NewEncoder(e.time)
}

func encodeRow(encoder connector.Encoder, cols []*vec.Vector, row int32) []byte {
	records := connector.Records{Batch: &vec.Batch{Cols: cols, Rows: cols[0].Len(), Sel: []int32{row}}}
	encoder.Encode(&records)
	return records.Message(0)
}

// failOversized takes one piece of a record that is too long to decode. The first is the failure, and the
// rest follow it into the error store, if that is where it went.
func (e *Engine) failOversized(p *partition) {
	c, s := p.chunk, p.source.stream
	if c.Line > 0 {
		p.Line = c.Line
	}
	data := c.Data
	if !c.More {
		data = bytes.TrimSuffix(bytes.TrimSuffix(data, []byte("\n")), []byte("\r"))
	}
	if p.oversized == nil {
		e.Account.RowsIn.Add(1)
		e.openOversized++
		p.oversized = &failure{stream: s, seq: e.nextSeq(), oversized: true, Entry: errstore.Entry{
			Kind: errstore.ParseError, Cause: e.tooLong(), Origin: c.Origin, Line: max(p.Line, 1),
			Form: errstore.Record, Preamble: c.Preamble, Bytes: data, More: c.More,
		}}
		e.fail(p.oversized)
	} else if first := p.oversized; first.ID != 0 {
		e.toKeep = append(e.toKeep, &failure{stream: s, seq: e.nextSeq(), Entry: errstore.Entry{
			ID: first.ID, Run: first.Run, Bytes: data, More: c.More,
		}})
	}
	if p.Line = max(p.Line, 1) + int64(bytes.Count(c.Data, []byte("\n"))); !c.More {
		p.oversized = nil
		e.openOversized--
	}
	e.endRound(false)
}

func (e *Engine) tooLong() string {
	return "the record is longer than limits.record-size, which is " + humanize.IBytes(uint64(e.settings.MaxRecord))
}

func bySeq(a, b *failure) int { return cmp.Compare(a.seq, b.seq) }

func place(origin string, line int64) string {
	if line == 0 {
		return origin
	}
	return fmt.Sprintf("%s:%d", origin, line)
}
