package vfs

import (
	"errors"
	"io"
	"io/fs"
	"os"
	"slices"
	"syscall"
)

type memFile struct {
	mem    *Mem
	node   *node
	name   string
	flag   int
	offset int64
	closed bool
}

func (f *memFile) do(kind OpKind, size int, run func()) error {
	return f.mem.do(Op{kind, f.name, size}, func() error {
		err := f.allows(kind)
		if err == nil {
			run()
		}
		return err
	})
}

func (f *memFile) allows(kind OpKind) error {
	switch access := f.flag & syscall.O_ACCMODE; {
	case f.closed:
		return fs.ErrClosed
	case kind == OpRead && access == os.O_WRONLY, (kind == OpWrite || kind == OpTruncate) && access == os.O_RDONLY:
		return syscall.EBADF
	}
	return nil
}

func (f *memFile) Read(p []byte) (int, error) {
	n, err := f.ReadAt(p, f.offset)
	if f.offset += int64(n); n > 0 {
		return n, nil
	}
	return 0, err
}

func (f *memFile) ReadAt(p []byte, at int64) (n int, err error) {
	err = f.do(OpRead, len(p), func() { n = copy(p, f.node.data[min(at, int64(len(f.node.data))):]) })
	if err == nil && n < len(p) {
		err = io.EOF
	}
	return n, err
}

func (f *memFile) Write(p []byte) (int, error) {
	return f.write(p, func(n int) int64 {
		if f.flag&os.O_APPEND != 0 {
			f.offset = int64(len(f.node.data))
		}
		f.offset += int64(n)
		return f.offset - int64(n)
	})
}

func (f *memFile) WriteAt(p []byte, at int64) (int, error) {
	if f.flag&os.O_APPEND != 0 {
		return 0, errors.New("WriteAt on a file opened with O_APPEND")
	}
	return f.write(p, func(int) int64 { return at })
}

// write stores p where place, which is called under the lock, says that so many bytes go.
func (f *memFile) write(p []byte, place func(n int) int64) (int, error) {
	store := func() {
		if len(p) > 0 {
			f.mem.edit(f.node, edit{at: place(len(p)), data: slices.Clone(p)})
		}
	}
	err := f.do(OpWrite, len(p), store)
	if err != nil {
		f.mem.mu.Lock()
		defer f.mem.mu.Unlock()
		if p = p[:len(p)/2]; f.allows(OpWrite) != nil {
			return 0, err
		}
		store()
	}
	return len(p), err
}

func (f *memFile) Seek(offset int64, whence int) (int64, error) {
	f.mem.mu.Lock()
	defer f.mem.mu.Unlock()
	offset += [...]int64{io.SeekCurrent: f.offset, io.SeekEnd: int64(len(f.node.data))}[whence]
	if offset < 0 {
		return 0, &fs.PathError{Op: "seek", Path: f.name, Err: syscall.EINVAL}
	}
	f.offset = offset
	return offset, nil
}

func (f *memFile) Stat() (info fs.FileInfo, err error) {
	err = f.do(OpStat, 0, func() { info = f.node.info(f.name) })
	return info, err
}

func (f *memFile) Truncate(size int64) error {
	return f.do(OpTruncate, 0, func() { f.mem.edit(f.node, edit{at: size, truncate: true}) })
}

func (f *memFile) Sync() error { return f.do(OpSync, 0, f.node.sync) }

func (f *memFile) Close() error {
	f.mem.mu.Lock()
	defer f.mem.mu.Unlock()
	if f.closed {
		return &fs.PathError{Op: "close", Path: f.name, Err: fs.ErrClosed}
	}
	if f.closed = true; f.node.lockedBy == f {
		f.node.lockedBy = nil
	}
	return nil
}
