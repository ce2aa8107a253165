package state

import (
	"hash/crc32"
	"unsafe"
)

// PageSize is the unit of saving and spilling. Smaller pages write less for scattered changes, and
// larger ones need shorter page tables.
const PageSize = 8 << 10

const pageWords = PageSize / 8

type page [pageWords]uint64

// blankPage stands in for one that assembly finds absent, and is its source of zeros. Nothing writes to it.
var blankPage page //nolint:unused // Only assembly refers to it.

func (p *page) bytes() []byte { return (*[PageSize]byte)(unsafe.Pointer(p))[:] }

// word returns a word's address. Indexing the page would first check it for nil by loading its first word: a cache
// miss of its own, since the starts of all pages compete for the same few sets.
func (p *page) word(n uint32) *uint64 { return (*uint64)(unsafe.Add(unsafe.Pointer(p), n%pageWords*8)) }

func (p *page) from(n uint32) []uint64 { return unsafe.Slice(p.word(n), pageWords-n%pageWords) }

var castagnoli = crc32.MakeTable(crc32.Castagnoli)

func (p *page) checksum() uint32 { return crc32.Checksum(p.bytes(), castagnoli) }

type segmentName struct{ scope, name string }

// segment is a growing array of pages. It works as virtual memory does: an access is one lookup in a
// page table, and an empty entry leads to a fault handler, which is where all bookkeeping happens.
type segment struct {
	readable []*page
	writable []*page
	numbers  Numbers
	info     []pageInfo
	store    *Store
	name     segmentName
}

type pageInfo struct {
	data    *page  // nil if it is only on disk
	slot    uint32 // its place in the page file
	sum     uint32 // of what that slot holds
	dirty   bool   // data is newer than the slot
	frozen  bool   // a snapshot has data, so a writer must copy it unless it has been saved
	private bool   // no checkpoint refers to the slot, so it may be overwritten
}

func (s Scope) segment(name string) *segment {
	seg := &segment{store: s.store, name: segmentName{s.name, s.prefix + name}}
	if saved := s.store.saved[seg.name]; saved != nil {
		delete(s.store.saved, seg.name)
		seg.numbers = saved.Numbers
		for _, at := range saved.Pages {
			seg.add(pageInfo{slot: at.Slot, sum: at.Sum})
		}
	}
	s.store.segments = append(s.store.segments, seg)
	return seg
}

func (s *segment) add(info pageInfo) {
	s.readable, s.writable, s.info = append(s.readable, nil), append(s.writable, nil), append(s.info, info)
}

// grow adds a page of zeros, and returns its number.
func (s *segment) grow() uint32 {
	data := s.store.memory.allocate()
	clear(data[:])
	s.add(pageInfo{data: data, dirty: true})
	s.store.dirty++
	return uint32(len(s.info) - 1)
}

func (s *segment) read(n uint32) *page {
	if p := s.readable[n]; p != nil {
		return p
	}
	return s.readFault(n)
}

func (s *segment) write(n uint32) *page {
	if p := s.writable[n]; p != nil {
		return p
	}
	return s.writeFault(n)
}

func (s *segment) writeOrGrow(n uint32) *page {
	for int(n) >= len(s.writable) {
		s.grow()
	}
	return s.write(n)
}

func (s *segment) readFault(n uint32) *page {
	info := &s.info[n]
	if info.data == nil {
		data := s.store.memory.allocate()
		if err := s.store.file.read(info.slot, data.bytes()); err != nil {
			faultf("cannot read saved state: %w", err)
		}
		if data.checksum() != info.sum {
			faultf("saved state is damaged: page %d fails its checksum; restore the state folder, or run with --fresh", info.slot)
		}
		info.data = data
	}
	s.readable[n] = info.data
	return info.data
}

func (s *segment) writeFault(n uint32) *page {
	s.readFault(n)
	info := &s.info[n]
	if snap := s.store.saving; info.frozen && info.slot >= snap.savedBelow.Load() {
		own := s.store.memory.allocate()
		*own = *info.data
		info.data, snap.copied = own, append(snap.copied, info.data)
	}
	if info.slot != noSlot && !info.private {
		s.store.file.retire(info.slot)
		info.slot = noSlot
	}
	if !info.dirty {
		s.store.dirty++
	}
	info.dirty, info.frozen = true, false
	s.readable[n], s.writable[n] = info.data, info.data
	return info.data
}
