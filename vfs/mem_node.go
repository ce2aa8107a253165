package vfs

import (
	"io/fs"
	"maps"
	"math/rand/v2"
	"path/filepath"
	"slices"
	"syscall"
	"time"
)

// node is a file or folder. What is seen is always what is durable with the unsynced changes applied.
type node struct {
	inode, modified int64
	lockedBy        *memFile
	deleted         bool

	data, durableData []byte
	edits             []edit

	entries, durableEntries links // nil for a file
	relinks                 []links
}

// links maps the names in a folder to nodes. As a change, which is atomic, nil removes a name.
type links map[string]*node

func (l links) apply(change links) {
	for name, child := range change {
		if l[name] = child; child == nil {
			delete(l, name)
		}
	}
}

// edit writes data at an offset, or truncates there.
type edit struct {
	at       int64
	data     []byte
	truncate bool
}

func (e edit) apply(content []byte) []byte {
	if missing := int(e.at) + len(e.data) - len(content); missing > 0 {
		content = append(content, make([]byte, missing)...)
	}
	if copy(content[e.at:], e.data); e.truncate {
		return content[:e.at]
	}
	return content
}

func (m *Mem) newNode(dir bool) *node {
	m.ticks++
	n := &node{inode: m.ticks, modified: m.ticks}
	if dir {
		n.entries, n.durableEntries = links{}, links{}
	}
	return n
}

func (m *Mem) edit(n *node, e edit) {
	m.ticks++
	n.data, n.edits, n.modified = e.apply(n.data), append(n.edits, e), m.ticks
}

func (n *node) isDir() bool { return n.entries != nil }

func (n *node) relink(change links) {
	n.entries.apply(change)
	n.relinks = append(n.relinks, change)
}

func (n *node) sync() {
	for _, e := range n.edits {
		n.durableData = e.apply(n.durableData)
	}
	for _, change := range n.relinks {
		n.durableEntries.apply(change)
	}
	n.edits, n.relinks = nil, nil
}

// Crash returns a copy of m as a power cut might leave it, with no locks and no hook. All that was
// synced is there. Of the rest, seed 0 keeps nothing and seed 1 everything, as when only the process
// dies; any other seed drops, keeps or tears each write, and drops or keeps each change to a folder.
func (m *Mem) Crash(seed uint64) *Mem {
	m.mu.Lock()
	defer m.mu.Unlock()
	dice := rand.New(rand.NewPCG(seed, 0))
	survives := func() bool { return seed == 1 || seed > 1 && dice.IntN(3) > 0 }
	var clone func(*node) *node
	clone = func(n *node) *node {
		left := &node{inode: n.inode, modified: n.modified}
		left.data, left.entries = slices.Clone(n.durableData), maps.Clone(n.durableEntries)
		for _, e := range n.edits {
			if survives() {
				if !survives() {
					e.data = e.data[:dice.IntN(len(e.data)+1)]
				}
				left.data = e.apply(left.data)
			}
		}
		for _, change := range n.relinks {
			if survives() {
				left.entries.apply(change)
			}
		}
		for _, name := range slices.Sorted(maps.Keys(left.entries)) {
			left.entries[name] = clone(left.entries[name])
		}
		left.durableData, left.durableEntries = slices.Clone(left.data), maps.Clone(left.entries)
		return left
	}
	return &Mem{root: clone(m.root), ticks: m.ticks}
}

func (n *node) info(name string) fs.FileInfo {
	return memInfo{filepath.Base(name), int64(len(n.data)), n.inode, n.modified, n.isDir(), n.deleted}
}

type memInfo struct {
	name                  string
	size, inode, modified int64
	dir, deleted          bool
}

func (i memInfo) Name() string       { return i.name }
func (i memInfo) Size() int64        { return i.size }
func (i memInfo) ModTime() time.Time { return time.Unix(i.modified, 0) }
func (i memInfo) IsDir() bool        { return i.dir }

func (i memInfo) Sys() any {
	if i.deleted {
		return &syscall.Stat_t{Ino: uint64(i.inode)}
	}
	return &syscall.Stat_t{Ino: uint64(i.inode), Nlink: 1}
}

func (i memInfo) Mode() fs.FileMode {
	if i.dir {
		return fs.ModeDir | 0o755
	}
	return 0o644
}
