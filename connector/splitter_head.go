package connector

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"slices"
	"strings"

	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"
)

const (
	firstHead = 16 << 10 // enough for nearly any header, and cheap for each of many small files
	maxHead   = 1 << 20
)

// start deals with all that comes before the first record. After an error it can be called again.
func (s *Splitter) start() error {
	for s.framer == nil {
		enough, err := s.examineHead()
		if err == nil && !enough {
			if err = s.readAhead(); s.ended {
				continue
			}
		}
		if err != nil {
			return err
		}
	}
	return nil
}

// examineHead takes one step toward the first record, or reports that it has too few bytes to.
func (s *Splitter) examineHead() (enough bool, err error) {
	switch {
	case len(s.ahead) == 0 && !s.ended:
		return false, nil
	case !s.unicode:
		s.unicode = s.byteOrder()
		return s.unicode, nil
	case s.line <= int64(s.SkipLines) && len(s.ahead) > 0:
		line, _, found := bytes.Cut(s.ahead, []byte{'\n'})
		s.pass(len(line))
		if found {
			s.pass(1)
			s.line++
		}
		return true, nil
	}
	head := s.ahead[:min(len(s.ahead), maxHead)]
	layout, preamble, err := s.decoding.Sniff(head, s.ended || len(head) == maxHead)
	switch {
	case errors.Is(err, ErrShortHead) && !s.ended && len(head) < maxHead:
		return false, nil
	case err != nil:
		return false, err
	case preamble == maxHead:
		return false, fmt.Errorf("no record starts within the first %d MiB", maxHead>>20)
	}
	s.line += int64(bytes.Count(head[:preamble], []byte{'\n'}))
	s.preamble = append([]byte(nil), head[:preamble]...)
	s.pass(preamble)
	s.first, s.layout, s.framer = s.trail.length, layout, layout.NewFramer()
	return true, nil
}

// byteOrder takes off the byte-order mark, or reports that it cannot yet tell whether there is one.
func (s *Splitter) byteOrder() bool {
	if decoding, ok := s.decoding.(Binary); ok && decoding.IsBinary() {
		return true
	}
	for _, mark := range [...]string{"\xEF\xBB\xBF", "\xFF\xFE", "\xFE\xFF"} {
		seen := string(s.ahead[:min(len(s.ahead), len(mark))])
		switch {
		case seen != mark && strings.HasPrefix(mark, seen) && !s.ended:
			return false
		case seen != mark:
			continue
		case len(mark) == 3:
			s.pass(len(mark))
		default:
			decoder := unicode.UTF16(unicode.BigEndian, unicode.ExpectBOM).NewDecoder()
			s.input = &transcoder{input: s.input, decoder: decoder, raw: slices.Clone(s.ahead), err: s.pending}
			s.ahead, s.pending, s.ended = s.ahead[:0], nil, false
		}
		break
	}
	return true
}

func (s *Splitter) readAhead() error {
	if cap(s.ahead)-len(s.ahead) < firstHead/2 {
		if size := max(firstHead, 2*len(s.ahead)); cap(s.head) < size {
			s.head = make([]byte, 0, size)
		}
		s.ahead = append(s.head[:0], s.ahead...)
	}
	n, err := s.pull(s.ahead[len(s.ahead):cap(s.ahead)])
	s.ahead = s.ahead[:len(s.ahead)+n]
	return err
}

func (s *Splitter) pass(n int) {
	s.trail.Add(s.ahead[:n])
	s.ahead = s.ahead[n:]
}

// Resume moves a new splitter to a mark, by seeking if the input is an [io.Seeker] that began at
// offset 0. It returns [ErrChanged] if this is not the input that the mark was made in.
func (s *Splitter) Resume(mark Mark) error {
	if mark.Length == 0 {
		return nil
	}
	err := s.start()
	if err == nil {
		err = s.passUntil(min(mark.Length, sampleSize))
	}
	sample := mark.Length - sampleSize
	if seeker, ok := s.input.(io.Seeker); ok && err == nil && sample > s.trail.length+int64(len(s.ahead)) {
		_, err = seeker.Seek(sample, io.SeekStart)
		s.trail.length, s.ahead = sample, s.ahead[:0]
	}
	if err == nil {
		err = s.passUntil(mark.Length)
	}
	if errors.Is(err, io.EOF) || err == nil && s.trail.Mark() != mark {
		return ErrChanged
	}
	s.mark, s.line = mark, 0
	return err
}

func (s *Splitter) passUntil(offset int64) error {
	for s.trail.length < offset {
		if len(s.ahead) == 0 {
			if err := s.readAhead(); err != nil {
				return err
			}
		}
		s.pass(int(min(int64(len(s.ahead)), offset-s.trail.length)))
	}
	return nil
}

// transcoder reads UTF-16 as UTF-8. Unlike [transform.Reader] it can go on after an error of its input,
// as a followed file does.
type transcoder struct {
	input     io.Reader
	decoder   transform.Transformer
	raw, text []byte
	err       error
}

func (t *transcoder) Read(p []byte) (int, error) {
	for len(t.text) == 0 {
		t.text = make([]byte, 2*len(t.raw)+8) // room for all of it, so only a split character is left over
		made, used, _ := t.decoder.Transform(t.text, t.raw, errors.Is(t.err, io.EOF))
		t.text, t.raw = t.text[:made], t.raw[used:]
		if made > 0 {
			break
		}
		if err := t.err; err != nil {
			t.err = nil
			return 0, err
		}
		t.raw = slices.Grow(t.raw, firstHead)
		var n int
		n, t.err = t.input.Read(t.raw[len(t.raw):cap(t.raw)])
		t.raw = t.raw[:len(t.raw)+n]
	}
	n := copy(p, t.text)
	t.text = t.text[n:]
	return n, nil
}
