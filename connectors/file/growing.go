package file

import (
	"errors"
	"io"
	"io/fs"
	"syscall"

	"github.com/eventflux-go/eventflux/connector"
	"github.com/eventflux-go/eventflux/vfs"
)

var errCaughtUp = errors.New("the file has no more for now")

const noLimit = 1<<63 - 1

// growing reads a file that is still being written. It fails with [connector.ErrChanged] once what it
// has read is no longer there.
type growing struct {
	fs.FileInfo
	file     vfs.File
	splitter *connector.Splitter
	trail    connector.Trail
	limit    int64
	final    bool // its writer has moved on, so its end is real
}

func (g *growing) Read(p []byte) (int, error) {
	mark := g.trail.Mark()
	n, err := g.file.ReadAt(p[:min(int64(len(p)), g.limit-mark.Length)], mark.Length)
	if err != nil && !errors.Is(err, io.EOF) {
		return 0, err
	}
	if _, err := trailOf(g.file, mark); err != nil {
		return 0, err
	}
	switch g.trail.Add(p[:n]); {
	case n > 0:
		return n, nil
	case g.final:
		return 0, io.EOF
	}
	return 0, errCaughtUp
}

// Seek goes to an offset from the start, which is all that a splitter asks.
func (g *growing) Seek(offset int64, _ int) (_ int64, err error) {
	g.trail, err = connector.TrailAt(g.file, offset)
	return offset, err
}

func (g *growing) deleted() bool {
	info, err := g.file.Stat()
	if err != nil {
		return false
	}
	stat, ok := info.Sys().(*syscall.Stat_t)
	return ok && stat.Nlink == 0
}

// trailOf returns the trail of a file up to mark, or [connector.ErrChanged] if mark does not fit it.
func trailOf(file io.ReaderAt, mark connector.Mark) (connector.Trail, error) {
	trail, err := connector.TrailAt(file, mark.Length)
	if err == nil && trail.Mark() != mark {
		err = connector.ErrChanged
	}
	return trail, err
}
