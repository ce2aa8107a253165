package state

import (
	"errors"
	"syscall"
	"unsafe"
)

// slabSize is a multiple of the huge page size. What is never touched costs nothing.
const slabSize = 16 << 20

// pageMemory hands out pages from outside the Go heap. There, a large state would let as much garbage
// pile up between collections, and could not ask for huge pages, which random probes need most.
type pageMemory struct {
	slabs  [][]byte
	fresh  []byte // the unused end of the last slab
	reused []*page
	used   int
}

// allocate returns a page with any content.
func (m *pageMemory) allocate() *page {
	m.used++
	if last := len(m.reused) - 1; last >= 0 {
		p := m.reused[last]
		m.reused = m.reused[:last]
		return p
	}
	if len(m.fresh) == 0 {
		slab, err := syscall.Mmap(-1, 0, slabSize, syscall.PROT_READ|syscall.PROT_WRITE, syscall.MAP_ANON|syscall.MAP_PRIVATE)
		if err != nil {
			faultf("out of memory for state: %w; a lower --memory spills it to disk sooner", err)
		}
		adviseHugePages(slab)
		m.slabs, m.fresh = append(m.slabs, slab), slab
	}
	p := (*page)(unsafe.Pointer(&m.fresh[0]))
	m.fresh = m.fresh[PageSize:]
	return p
}

func (m *pageMemory) free(p *page) {
	m.used--
	m.reused = append(m.reused, p)
}

func (m *pageMemory) close() (err error) {
	for _, slab := range m.slabs {
		err = errors.Join(err, syscall.Munmap(slab))
	}
	*m = pageMemory{}
	return err
}
