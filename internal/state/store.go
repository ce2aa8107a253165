// Package state holds all that operators remember, in a few pointer-free containers made of pages.
//
// A page has one form in memory, in a checkpoint and when spilled. So dirty tracking, checkpoints,
// accounting and spilling are written once, here, and an operator has them by using only these
// containers. Nothing in this package is safe for concurrent use, except [Snapshot.Save].
package state

import (
	"errors"
	"fmt"

	"github.com/eventflux-go/eventflux/vfs"
)

// Store owns the pages of one app.
type Store struct {
	segments []*segment
	saved    map[segmentName]*SegmentImage // restored, and not yet claimed by a container
	memory   pageMemory
	file     pageFile
	limit    int // most pages in memory between batches
	dirty    int // pages
	saving   *Snapshot
	hand     struct{ segment, page int }
}

// Fault is the panic of a container that cannot go on, because its disk failed or a limit was reached.
// Returning errors instead would put a check on every access. See [Recover].
type Fault struct{ error }

// Recover turns a [Fault] into an error. It must be deferred.
func Recover(err *error) {
	switch r := recover().(type) {
	case nil:
	case Fault:
		*err = r.error
	default:
		panic(r)
	}
}

func faultf(format string, args ...any) { panic(Fault{fmt.Errorf(format, args...)}) }

// NewStore returns a store with the content of image, whose pages load when they are first used. It
// keeps about memory bytes, and calls open when it first needs its page file.
func NewStore(image Image, memory int64, open func() (vfs.File, error)) *Store {
	s := &Store{saved: map[segmentName]*SegmentImage{}, limit: int(memory / PageSize), file: pageFile{open: open}}
	for i, saved := range image {
		s.saved[segmentName{saved.Scope, saved.Name}] = &image[i]
	}
	s.file.reserve(image)
	return s
}

// Close frees the store's memory. No container may be used afterwards.
func (s *Store) Close() error { return errors.Join(s.memory.close(), s.file.close()) }

// Scope is one operator's share of a store. Its containers find their saved content by name.
type Scope struct {
	store        *Store
	name, prefix string
}

// Scope returns the scope with the given name, which must be the same in every run.
func (s *Store) Scope(name string) Scope { return Scope{store: s, name: name} }

// In returns a scope within s, so that the parts of an operator need not agree on names.
func (s Scope) In(part string) Scope {
	s.prefix += part + "/"
	return s
}

// Numbers is room for an operator's few loose values, such as its watermark. They start at zero.
type Numbers [4]int64

// Numbers returns saved numbers.
func (s Scope) Numbers(name string) *Numbers { return &s.segment(name).numbers }

// Resident returns the bytes of state that are in memory.
func (s *Store) Resident() int64 { return int64(s.memory.used) * PageSize }

// Unsaved returns the bytes that a snapshot would have to write.
func (s *Store) Unsaved() int64 { return int64(s.dirty) * PageSize }

// Trim spills pages until the store is within its memory. It ends the life of every [Record].
func (s *Store) Trim() {
	if s.memory.used > s.limit {
		s.spill()
	}
}

// spill is the CLOCK algorithm. The hand first only unmaps a page, so that using it again shows as a
// cheap fault, and the hot path needs no reference bit.
func (s *Store) spill() {
	for laps := 0; s.memory.used > s.limit && laps < 3; {
		seg := s.segments[s.hand.segment]
		if s.hand.page >= len(seg.info) {
			s.hand.page, s.hand.segment = 0, (s.hand.segment+1)%len(s.segments)
			if s.hand.segment == 0 {
				laps++
			}
			continue
		}
		n := s.hand.page
		s.hand.page++
		switch info := &seg.info[n]; {
		case seg.readable[n] != nil:
			seg.readable[n], seg.writable[n] = nil, nil
		case info.data != nil && !info.frozen:
			s.evict(info)
		}
	}
}

func (s *Store) evict(info *pageInfo) {
	if info.dirty {
		if info.slot == noSlot {
			info.slot, info.private = s.file.allocate(), true
		}
		info.sum, info.dirty = info.data.checksum(), false
		s.dirty--
		if err := s.file.write(info.slot, info.data.bytes()); err != nil {
			faultf("cannot spill state to disk: %w", err)
		}
	}
	s.memory.free(info.data)
	info.data = nil
}
