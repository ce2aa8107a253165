package checkpoint

import (
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"

	"github.com/eventflux-go/eventflux/internal/errstore"
	"github.com/eventflux-go/eventflux/vfs"
)

// The files of a state folder, besides the error store's.
const (
	lockFile     = "lock"
	manifestFile = "checkpoint"
	pagesFile    = "pages"
)

// Folder is a state folder that this process has locked.
type Folder struct {
	// Last is the latest checkpoint. In a new folder it is empty.
	Last   *Manifest
	Errors *errstore.Store

	fs   vfs.FS
	dir  string
	lock io.Closer
}

// Open locks a state folder, which it creates if need be, and rolls its error store back to its checkpoint.
func Open(fsys vfs.FS, dir string) (*Folder, error) {
	if err := vfs.MakeDirs(fsys, dir, 0o700); err != nil {
		return nil, fmt.Errorf("cannot make the state folder: %w; choose another with --state-dir", err)
	}
	lock, err := fsys.Lock(filepath.Join(dir, lockFile))
	if errors.Is(err, vfs.ErrLocked) {
		return nil, fmt.Errorf("the state folder %s is %w: stop that run, or give this one its own --state-dir", dir, vfs.ErrLocked)
	} else if err != nil {
		return nil, err
	}
	f := &Folder{fs: fsys, dir: dir, lock: lock}
	if f.Last, err = Read(fsys, dir); err == nil {
		f.Errors, err = errstore.Open(fsys, dir, f.Last.Errors)
	}
	if err != nil {
		return nil, errors.Join(err, lock.Close())
	}
	return f, nil
}

// Read returns a folder's latest checkpoint, or an empty one if there is none. It needs no lock.
func Read(fsys vfs.FS, dir string) (*Manifest, error) {
	name := filepath.Join(dir, manifestFile)
	data, err := vfs.ReadFile(fsys, name)
	if errors.Is(err, fs.ErrNotExist) {
		return &Manifest{Errors: errstore.Position{Open: true}}, nil
	} else if err != nil {
		return nil, err
	}
	m, err := decode(data)
	if err != nil {
		return nil, fmt.Errorf("cannot read the checkpoint %s: %w", name, err)
	}
	return m, nil
}

// Commit makes m the latest checkpoint. All that it refers to must be durable already.
func (f *Folder) Commit(m *Manifest) error {
	m.Number = f.Last.Number + 1
	data, err := m.encode()
	if err == nil {
		err = vfs.ReplaceFile(f.fs, filepath.Join(f.dir, manifestFile), data)
	}
	if err != nil {
		return err
	}
	f.Last = m
	return nil
}

// OpenPages opens the file that holds the pages of state.
func (f *Folder) OpenPages() (vfs.File, error) {
	file, err := f.fs.OpenFile(filepath.Join(f.dir, pagesFile), os.O_RDWR|os.O_CREATE, 0o600)
	if err != nil {
		return nil, err
	}
	if err := f.fs.SyncDir(f.dir); err != nil {
		return nil, errors.Join(err, file.Close())
	}
	return file, nil
}

// Close unlocks the folder, and first removes the page file if the checkpoint has no use for it.
func (f *Folder) Close() (err error) {
	if !f.Last.Resumable {
		if err = f.fs.Remove(filepath.Join(f.dir, pagesFile)); errors.Is(err, fs.ErrNotExist) {
			err = nil
		}
	}
	return errors.Join(err, f.Errors.Close(), f.lock.Close())
}
