package vfs

import (
	"io"
	"io/fs"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"syscall"
)

// Mem is a file system in memory, for tests. It knows what has been synced, so [Mem.Crash] can show
// what a power cut might leave. Relative names start at its root. It is safe for concurrent use.
type Mem struct {
	mu    sync.Mutex
	root  *node
	ticks int64 // counts changes, to give inode numbers and modification times
	hook  func(Op) error
}

// Op is an operation that a [Mem] is about to do.
type Op struct {
	Kind OpKind
	Name string
	Size int // of a read or write
}

// OpKind names an operation.
type OpKind string

// The operations.
const (
	OpOpen     OpKind = "open"
	OpRead     OpKind = "read"
	OpStat     OpKind = "stat"
	OpReadDir  OpKind = "readdir"
	OpCreate   OpKind = "create" // an open that may create or empty the file
	OpWrite    OpKind = "write"
	OpTruncate OpKind = "truncate"
	OpSync     OpKind = "sync"
	OpMkdir    OpKind = "mkdir"
	OpRename   OpKind = "rename"
	OpRemove   OpKind = "remove"
	OpSyncDir  OpKind = "syncdir"
)

// Mutates reports whether the operation can change what is stored, or what a crash would leave.
func (o Op) Mutates() bool {
	return o.Kind != OpOpen && o.Kind != OpRead && o.Kind != OpStat && o.Kind != OpReadDir
}

// NewMem returns an empty file system.
func NewMem() *Mem {
	m := &Mem{}
	m.root = m.newNode(true)
	return m
}

// SetHook has hook called before each operation; nil removes it. It may use m, to crash it for
// instance. If it returns an error the operation fails, though a failed write stores half of its bytes.
func (m *Mem) SetHook(hook func(Op) error) {
	m.mu.Lock()
	defer m.mu.Unlock()
	m.hook = hook
}

// do runs an operation under the lock, if the hook allows it.
func (m *Mem) do(op Op, run func() error) (err error) {
	m.mu.Lock()
	defer m.mu.Unlock()
	if hook := m.hook; hook != nil {
		m.mu.Unlock()
		func() {
			defer m.mu.Lock() // also when a test's hook panics or exits its goroutine
			err = hook(op)
		}()
	}
	if err == nil {
		err = run()
	}
	if err != nil {
		return &fs.PathError{Op: string(op.Kind), Path: op.Name, Err: err}
	}
	return nil
}

func components(name string) []string {
	return strings.FieldsFunc(filepath.Clean("/"+name), func(r rune) bool { return r == '/' })
}

func (m *Mem) find(name string) (*node, error) {
	at := m.root
	for _, part := range components(name) {
		if !at.isDir() {
			return nil, syscall.ENOTDIR
		}
		if at = at.entries[part]; at == nil {
			return nil, syscall.ENOENT
		}
	}
	return at, nil
}

func (m *Mem) findDir(name string) (*node, error) {
	dir, err := m.find(name)
	if err == nil && !dir.isDir() {
		return nil, syscall.ENOTDIR
	}
	return dir, err
}

// OpenFile implements [FS].
func (m *Mem) OpenFile(name string, flag int, _ fs.FileMode) (File, error) {
	op := Op{Kind: OpOpen, Name: name}
	if flag&(os.O_CREATE|os.O_TRUNC) != 0 {
		op.Kind = OpCreate
	}
	file := &memFile{mem: m, name: name, flag: flag}
	err := m.do(op, func() error {
		dir, err := m.findDir(filepath.Dir(name))
		if err != nil {
			return err
		}
		file.node, err = m.find(name)
		switch {
		case err != nil && flag&os.O_CREATE == 0:
			return err
		case err != nil:
			file.node = m.newNode(false)
			dir.relink(links{filepath.Base(name): file.node})
		case flag&os.O_EXCL != 0:
			return syscall.EEXIST
		case file.node.isDir():
			return syscall.EISDIR
		case flag&os.O_TRUNC != 0:
			m.edit(file.node, edit{truncate: true})
		}
		return nil
	})
	if err != nil {
		return nil, err
	}
	return file, nil
}

// Stat implements [FS].
func (m *Mem) Stat(name string) (info fs.FileInfo, err error) {
	err = m.do(Op{Kind: OpStat, Name: name}, func() error {
		found, err := m.find(name)
		if err == nil {
			info = found.info(name)
		}
		return err
	})
	return info, err
}

// ReadDir implements [FS].
func (m *Mem) ReadDir(name string) (entries []fs.DirEntry, err error) {
	err = m.do(Op{Kind: OpReadDir, Name: name}, func() error {
		dir, err := m.findDir(name)
		if err != nil {
			return err
		}
		for _, child := range slices.Sorted(maps.Keys(dir.entries)) {
			entries = append(entries, fs.FileInfoToDirEntry(dir.entries[child].info(child)))
		}
		return nil
	})
	return entries, err
}

// Glob implements [FS].
func (m *Mem) Glob(pattern string) ([]string, error) {
	if _, err := filepath.Match(pattern, ""); err != nil {
		return nil, err
	}
	matches := []string{"."}
	if filepath.IsAbs(pattern) {
		matches[0] = "/"
	}
	for _, part := range components(pattern) {
		var deeper []string
		for _, dir := range matches {
			entries, _ := m.ReadDir(dir) // like filepath.Glob, it passes over what it cannot list
			for _, entry := range entries {
				if ok, _ := filepath.Match(part, entry.Name()); ok {
					deeper = append(deeper, filepath.Join(dir, entry.Name()))
				}
			}
		}
		matches = deeper
	}
	return matches, nil
}

// MkdirAll implements [FS]. A new folder survives a crash only once its parent is synced.
func (m *Mem) MkdirAll(name string, _ fs.FileMode) error {
	return m.do(Op{Kind: OpMkdir, Name: name}, func() error {
		at := m.root
		for _, part := range components(name) {
			if at.entries[part] == nil {
				at.relink(links{part: m.newNode(true)})
			}
			if at = at.entries[part]; !at.isDir() {
				return syscall.ENOTDIR
			}
		}
		return nil
	})
}

// Rename implements [FS].
func (m *Mem) Rename(from, to string) error {
	return m.do(Op{Kind: OpRename, Name: from}, func() error {
		moved, err := m.find(from)
		if err != nil {
			return err
		}
		target, err := m.findDir(filepath.Dir(to))
		if err != nil {
			return err
		}
		if old := target.entries[filepath.Base(to)]; old != nil && old.isDir() {
			return syscall.EEXIST
		} else if old != nil {
			old.deleted = old != moved
		}
		change := links{filepath.Base(from): nil}
		if source, _ := m.find(filepath.Dir(from)); source != target {
			source.relink(change)
			change = links{}
		}
		change[filepath.Base(to)] = moved
		target.relink(change)
		return nil
	})
}

// Remove implements [FS].
func (m *Mem) Remove(name string) error {
	return m.do(Op{Kind: OpRemove, Name: name}, func() error {
		removed, err := m.find(name)
		if err != nil {
			return err
		}
		if len(removed.entries) > 0 {
			return syscall.ENOTEMPTY
		}
		dir, _ := m.find(filepath.Dir(name))
		dir.relink(links{filepath.Base(name): nil})
		removed.deleted = true
		return nil
	})
}

// SyncDir implements [FS].
func (m *Mem) SyncDir(name string) error {
	return m.do(Op{Kind: OpSyncDir, Name: name}, func() error {
		dir, err := m.findDir(name)
		if err == nil {
			dir.sync()
		}
		return err
	})
}

// Lock implements [FS].
func (m *Mem) Lock(name string) (io.Closer, error) {
	opened, err := m.OpenFile(name, os.O_RDWR|os.O_CREATE, 0o600)
	if err != nil {
		return nil, err
	}
	file := opened.(*memFile)
	m.mu.Lock()
	defer m.mu.Unlock()
	if file.node.lockedBy != nil {
		return nil, &fs.PathError{Op: "lock", Path: name, Err: ErrLocked}
	}
	file.node.lockedBy = file
	return file, nil
}
