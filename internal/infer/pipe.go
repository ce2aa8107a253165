package infer

import (
	"bytes"
	"errors"
	"io"
	"syscall"
	"time"

	"github.com/eventflux-go/eventflux/clock"
)

// patience is how long a pipe has, once it has begun, to fill a sample. It is short enough to go unnoticed, and
// long enough for a program that has all its output at hand.
const patience = 200 * time.Millisecond

// pipe is an input that can be read only once. It keeps what the sample took, and gives that first.
type pipe struct {
	input io.Reader
	clock clock.Clock
	// stop ends the input, so that a query over an endless pipe gives its result on an interrupt.
	stop <-chan struct{}

	held    []byte
	buffer  []byte
	pending chan piece // of the read that is under way, which cannot be called off
	ended   bool
	err     error
	// live says that the input is probably made as it is read, since so little of it came for the sample.
	live bool
}

type piece struct {
	n   int
	err error
}

// await adds the next piece of the input to what is held, unless the other channel is ready first.
func (p *pipe) await(other <-chan struct{}) (got bool) {
	if p.buffer == nil {
		p.buffer = make([]byte, 256<<10)
	}
	if p.pending == nil {
		p.pending = make(chan piece, 1)
		go func(done chan<- piece) {
			n, err := p.input.Read(p.buffer)
			done <- piece{n, err}
		}(p.pending)
	}
	select {
	case read := <-p.pending:
		p.held, p.pending, p.ended, p.err = append(p.held, p.buffer[:read.n]...), nil, read.err != nil, read.err
	case <-p.stop:
		p.ended, p.err = true, io.EOF
	case <-other:
		return false
	}
	return true
}

// gather waits for more of the input, and then briefly for size bytes in all; or for all of it, if size is zero.
// It returns what is held, less any line that is not yet whole.
func (p *pipe) gather(size int) ([]byte, error) {
	p.await(nil)
	late := make(chan struct{})
	if size > 0 {
		defer p.clock.AfterFunc(patience, func() { close(late) })()
	}
	cutShort := false
	for !p.ended && !cutShort && (size == 0 || len(p.held) < size) {
		cutShort = !p.await(late)
	}
	p.live = cutShort && len(p.held) < len(p.buffer)
	if p.ended && !errors.Is(p.err, io.EOF) {
		return nil, p.err
	}
	if end := bytes.LastIndexByte(p.held, '\n'); !p.ended && (cutShort || end > len(p.held)/2) {
		return p.held[:end+1], nil
	}
	return p.held, nil
}

// SyscallConn lets the source enlarge the pipe, as it does when nothing stands in between.
func (p *pipe) SyscallConn() (syscall.RawConn, error) {
	if file, ok := p.input.(syscall.Conn); ok {
		return file.SyscallConn()
	}
	return nil, errors.ErrUnsupported
}

func (p *pipe) Read(into []byte) (int, error) {
	for len(p.held) == 0 {
		if p.ended {
			return 0, p.err
		}
		p.held = p.buffer[:0] // so that appending what was read moves nothing
		p.await(nil)
	}
	n := copy(into, p.held)
	p.held = p.held[n:]
	return n, nil
}
