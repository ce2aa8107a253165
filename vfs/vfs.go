// Package vfs is the file system as EventFlux uses it. Everything that must survive a crash goes
// through [FS], so that tests can fail any operation and drop whatever was not synced.
package vfs

import (
	"errors"
	"io"
	"io/fs"
)

// ErrLocked is the error of [FS.Lock] when the lock is held.
var ErrLocked = errors.New("locked by another process")

// FS is a file system. Its methods mean what their namesakes in packages os and filepath do.
type FS interface {
	OpenFile(name string, flag int, perm fs.FileMode) (File, error)
	Stat(name string) (fs.FileInfo, error)
	ReadDir(name string) ([]fs.DirEntry, error)
	Glob(pattern string) ([]string, error)
	MkdirAll(name string, perm fs.FileMode) error
	Rename(from, to string) error
	Remove(name string) error
	// SyncDir makes durable the creations, renames and removals in a folder.
	SyncDir(name string) error
	// Lock creates the named file if need be, and holds it until Close or the end of the process.
	Lock(name string) (io.Closer, error)
}

// File is an open file.
type File interface {
	io.ReadWriteSeeker
	io.ReaderAt
	io.WriterAt
	io.Closer
	Stat() (fs.FileInfo, error)
	Truncate(size int64) error
	Sync() error
}
