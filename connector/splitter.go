package connector

import (
	"context"
	"errors"
	"io"
	"slices"
)

// Splitter turns one input, such as a file, a pipe or the body of a message, into chunks of whole records.
//
// Invariant: the input, as UTF-8, is what trail has passed, then tail, then ahead, then what input has
// yet to give. The framer has seen tail and has not seen ahead.
type Splitter struct {
	// SkipLines is the number of lines that come before anything the format should see.
	SkipLines int

	decoding Decoding
	window   int // the longest record with its line end; no chunk is longer, so none can hide a longer one
	origin   string

	input   io.Reader
	pending error // from input, held back until the bytes that came with it are used
	ended   bool
	head    []byte // the array behind ahead, kept for the next input
	ahead   []byte
	tail    []byte
	trail   Trail

	unicode   bool // the byte-order mark has been dealt with
	line      int64
	preamble  []byte
	first     int64
	layout    Layout
	framer    Framer // nil until the head has been sniffed
	oversized bool
	mark      Mark

	abandoned chan outcome // of a ReadLive whose context ended
}

// NewSplitter returns a splitter of input, which origin names in messages.
func NewSplitter(config SourceConfig, origin string, input io.Reader) *Splitter {
	s := &Splitter{decoding: config.Decoding, window: config.MaxRecord + 1, origin: origin}
	s.Reset(input)
	return s
}

// Reset starts on another input, reusing memory.
func (s *Splitter) Reset(input io.Reader) {
	*s = Splitter{
		SkipLines: s.SkipLines, decoding: s.decoding, window: s.window, origin: s.origin,
		input: input, line: 1, head: s.head, ahead: s.head[:0], tail: s.tail[:0],
		trail: Trail{head: s.trail.head[:0], tail: s.trail.tail[:0]},
	}
}

// Mark returns the end of the last whole record that Read gave, for [Splitter.Resume].
func (s *Splitter) Mark() Mark { return s.mark }

// First returns the offset of the first record, once [Splitter.Read] or [Splitter.Resume] has come to it.
func (s *Splitter) First() int64 { return s.first }

// Read fills chunk, all but its Position, reading only until it has a whole record. It returns io.EOF
// at the end. Any other error of the input is returned after the records before it, and loses nothing:
// if the input can go on, so can Read.
func (s *Splitter) Read(chunk *Chunk) error {
	if err := s.start(); err != nil {
		return err
	}
	read := s.records
	if s.oversized {
		read = s.piece
	}
	chunk.Oversized, chunk.More = false, false
	switch err := read(chunk); {
	case err == nil:
		s.trail.Add(chunk.Data)
	case errors.Is(err, io.EOF) && s.unfinished():
		chunk.Data, s.framer = append(chunk.Data[:0], '\n'), s.layout.NewFramer()
	default:
		chunk.Data = chunk.Data[:0]
		return err
	}
	if !chunk.More {
		s.mark = s.trail.Mark()
	}
	chunk.Layout, chunk.Preamble, chunk.Origin, chunk.Line = s.layout, s.preamble, s.origin, s.line
	s.line = 0
	return nil
}

func (s *Splitter) unfinished() bool {
	framer, ok := s.framer.(Bracketed)
	return ok && framer.Unfinished()
}

func (s *Splitter) records(chunk *Chunk) error {
	chunk.Data = append(reserve(chunk.Data[:0], min(len(s.tail)+1, s.window)), s.tail...)
	for len(chunk.Data) < s.window {
		err := s.fill(chunk)
		whole := len(chunk.Data)
		switch {
		case err == nil:
			whole = s.framer.Frame(chunk.Data)
		case !errors.Is(err, io.EOF) || whole == 0:
			s.tail = append(s.tail[:0], chunk.Data...)
			return err
		}
		if whole > 0 {
			s.tail = append(s.tail[:0], chunk.Data[whole:]...)
			chunk.Data = chunk.Data[:whole]
			return nil
		}
	}
	s.tail = s.tail[:0]
	s.endPiece(chunk, s.framer.Skip(chunk.Data))
	return nil
}

// piece reads on through an oversized record.
func (s *Splitter) piece(chunk *Chunk) error {
	chunk.Data = chunk.Data[:0]
	switch err := s.fill(chunk); {
	case err == nil:
		s.endPiece(chunk, s.framer.Skip(chunk.Data))
	case errors.Is(err, io.EOF):
		s.endPiece(chunk, 0)
	default:
		return err
	}
	return nil
}

func (s *Splitter) endPiece(chunk *Chunk, end int) {
	s.oversized = end < 0
	chunk.Oversized, chunk.More = true, s.oversized
	if !s.oversized {
		s.ahead = append(append([]byte(nil), chunk.Data[end:]...), s.ahead...)
		chunk.Data = chunk.Data[:end]
		s.framer = s.layout.NewFramer()
	}
}

// fill adds at least a byte to a chunk that is shorter than the window.
func (s *Splitter) fill(chunk *Chunk) (err error) {
	data := chunk.Data
	if len(data)+Padding >= cap(data) {
		data = reserve(data, min(max(2*len(data), firstHead), s.window))
	}
	room := data[len(data):min(cap(data)-Padding, s.window)]
	n := copy(room, s.ahead)
	if s.ahead = s.ahead[n:]; n == 0 {
		n, err = s.pull(room)
	}
	chunk.Data = data[:len(data)+n]
	return err
}

// pull returns either bytes of the input or an error.
func (s *Splitter) pull(p []byte) (n int, err error) {
	for n == 0 && s.pending == nil {
		n, s.pending = s.input.Read(p)
	}
	if n > 0 {
		return n, nil
	}
	err = s.pending
	if s.ended = errors.Is(err, io.EOF); !s.ended {
		s.pending = nil
	}
	return 0, err
}

// reserve returns data with the capacity for size bytes and the padding.
func reserve(data []byte, size int) []byte {
	if size+Padding <= cap(data) {
		return data
	}
	return append(make([]byte, 0, size+Padding), data...)
}

// Append adds a copy of data to the chunk, and keeps [Padding] after it.
func (c *Chunk) Append(data []byte) {
	c.Data = append(slices.Grow(c.Data, len(data)+Padding), data...)
}

type outcome struct {
	chunk Chunk
	err   error
}

// ReadLive is Read for an input that blocks and cannot be interrupted, such as a pipe. It returns when
// ctx ends. The read then goes on until the input yields or is closed, and the next call gets its result.
func (s *Splitter) ReadLive(ctx context.Context, chunk *Chunk) error {
	done := s.abandoned
	if done == nil {
		done = make(chan outcome, 1)
		go func(lent Chunk) {
			err := s.Read(&lent)
			done <- outcome{lent, err}
		}(Chunk{Data: chunk.Data})
	}
	select {
	case got := <-done:
		s.abandoned, got.chunk.Position = nil, chunk.Position
		*chunk = got.chunk
		return got.err
	case <-ctx.Done():
		s.abandoned, chunk.Data = done, make([]byte, 0, cap(chunk.Data)) // the read keeps the old array
		return context.Cause(ctx)
	}
}
