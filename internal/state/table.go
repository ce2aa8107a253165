package state

import (
	"math"
	"math/bits"
	"strings"
	"unsafe"

	"github.com/eventflux-go/eventflux/vec"
)

// ID names a record of a table. No record has the ID [None].
type ID uint32

// None is the ID of no record, which a new record's links hold.
const None ID = 0

// Record is the words of one record, in place. It lasts until the operator that holds it returns or
// passes a batch on, since the store may then spill or freeze its page. One from [Table.Get] does not
// see later writes.
type Record []uint64

// Table is a set of records of one width.
type Table struct {
	*segment
	// removed is a stack. A list through the records themselves would make each Add wait for a cache miss.
	removed Array
	width   uint32
	// An ID is a page number and then a place in that page, so that finding a record needs no division.
	placeBits, placeMask uint32
}

// The numbers that a table saves.
const (
	tableNext = iota // the lowest ID that was never used
	tableFree        // the number of removed records
	tableLen
	tableRoom // the extras of its rows' layout
)

// NewTable returns a table whose records have the given number of words.
func NewTable(in Scope, name string, width int) *Table {
	t := &Table{segment: in.segment(name), removed: NewArray(in, name+".removed")}
	t.setWidth(width)
	return t
}

const widestRecord = pageWords / 2

// setWidth is for a table that has not been used.
func (t *Table) setWidth(width int) {
	if width > widestRecord {
		target, _, _ := strings.Cut(t.name.scope, "/")
		faultf("a query into '%s' needs %d bytes of state for each row or group, and the limit is %d; split it",
			target, width*8, widestRecord*8)
	}
	t.width = uint32(max(width, 1))
	t.placeBits = uint32(bits.Len32(pageWords/t.width - 1))
	t.placeMask = 1<<t.placeBits - 1
}

// Len returns the number of records.
func (t *Table) Len() int { return int(t.numbers[tableLen]) }

// Get returns a record for reading.
func (t *Table) Get(id ID) Record {
	return unsafe.Slice(t.find(id, t.readable, (*segment).readFault), t.width)
}

// Edit returns a record for writing.
func (t *Table) Edit(id ID) Record {
	return unsafe.Slice(t.find(id, t.writable, (*segment).writeFault), t.width)
}

// find takes the fault handler as an argument, which is what lets the compiler inline its callers.
func (t *Table) find(id ID, pages []*page, fault func(*segment, uint32) *page) *uint64 {
	p := pages[id>>(t.placeBits&31)]
	if p == nil {
		p = fault(t.segment, uint32(id>>t.placeBits))
	}
	return (*uint64)(unsafe.Add(unsafe.Pointer(p), uint32(id)&t.placeMask*t.width*8)) // see page.word
}

// GetAll returns the records of some IDs for reading, in a reused slice, and starts to bring them into the cache.
func (t *Table) GetAll(dst []Record, ids []ID) []Record {
	return t.findAll(dst, ids, t.readable, (*segment).readFault)
}

// EditAll is GetAll for writing.
func (t *Table) EditAll(dst []Record, ids []ID) []Record {
	return t.findAll(dst, ids, t.writable, (*segment).writeFault)
}

func (t *Table) findAll(dst []Record, ids []ID, pages []*page, fault func(*segment, uint32) *page) []Record {
	dst = vec.Resize(dst, len(ids))
	var wanted fetchList
	for i := 0; i < len(ids); i++ {
		if useAVX2 {
			if i += findAVX2(t, pages, dst[i:], ids[i:]); i == len(ids) {
				break
			}
		}
		if dst[i] = unsafe.Slice(t.find(ids[i], pages, fault), t.width); t.Len() > CachedRecords {
			wanted.add(dst[i])
		}
	}
	wanted.flush()
	return dst
}

// Add returns a new record of zeros.
func (t *Table) Add() (ID, Record) {
	isReused := t.numbers[tableFree] > 0
	id, record := t.take()
	if isReused {
		clear(record)
	}
	return id, record
}

// take returns a new record with any content.
func (t *Table) take() (ID, Record) {
	numbers := &t.numbers
	numbers[tableLen]++
	if numbers[tableFree] > 0 {
		numbers[tableFree]--
		top := uint32(numbers[tableFree])
		id := ID(*t.removed.pages.read(top / pageWords).word(top))
		return id, t.Edit(id)
	}
	next := numbers[tableNext]
	if place := uint32(next) & t.placeMask; place == 0 || (place+1)*t.width > pageWords {
		next = max(int64(t.grow())<<t.placeBits, 1)
		if next > math.MaxUint32 {
			faultf("a query holds more than two billion rows or groups, which is the limit")
		}
	}
	numbers[tableNext] = next + 1
	return ID(next), t.Edit(ID(next))
}

// addAll sets ids[row] and records[row] to a new record of zeros for each selected row.
func (t *Table) addAll(sel []int32, ids []ID, records []Record) {
	for len(sel) > 0 && t.numbers[tableFree] > 0 {
		top := uint32(t.numbers[tableFree] - 1)
		free := t.removed.pages.read(top / pageWords)[:top%pageWords+1]
		n := min(len(sel), len(free))
		t.reuse(free[len(free)-n:], sel, ids, records) // in the order that they were removed, which was often that of memory
		sel, t.numbers[tableFree], t.numbers[tableLen] = sel[n:], t.numbers[tableFree]-int64(n), t.numbers[tableLen]+int64(n)
	}
	for len(sel) > 0 {
		first, record := t.Add()
		ids[sel[0]], records[sel[0]], sel = first, record, sel[1:]
		// The rest of its page has never been used.
		width := int(t.width)
		rest := t.writable[first>>t.placeBits][int(uint32(first)&t.placeMask+1)*width:]
		n := min(len(sel), len(rest)/width)
		for i, row := range sel[:n] {
			ids[row], records[row], rest = first+1+ID(i), rest[:width], rest[width:]
		}
		sel, t.numbers[tableNext], t.numbers[tableLen] = sel[n:], t.numbers[tableNext]+int64(n), t.numbers[tableLen]+int64(n)
	}
}

// reuse clears some free records, and gives them to the first selected rows.
func (t *Table) reuse(free []uint64, sel []int32, ids []ID, records []Record) {
	for i := 0; i < len(free); i++ {
		if useAVX2 {
			if i += reuseAVX2(t, free[i:], sel[i:], ids, records); i == len(free) {
				return
			}
		}
		ids[sel[i]], records[sel[i]] = ID(free[i]), t.Edit(ID(free[i]))
		clear(records[sel[i]])
	}
}

// Remove frees a record for reuse.
func (t *Table) Remove(id ID) {
	numbers := &t.numbers
	top := uint32(numbers[tableFree])
	*t.removed.pages.writeOrGrow(top / pageWords).word(top) = uint64(id)
	numbers[tableFree]++
	numbers[tableLen]--
}

// RemoveAll is Remove for many records.
func (t *Table) RemoveAll(ids []ID) {
	for len(ids) > 0 {
		top := uint32(t.numbers[tableFree])
		free := t.removed.pages.writeOrGrow(top / pageWords)[top%pageWords:]
		n := min(len(ids), len(free))
		for i, id := range ids[:n] {
			free[i] = uint64(id)
		}
		ids, t.numbers[tableFree], t.numbers[tableLen] = ids[n:], t.numbers[tableFree]+int64(n), t.numbers[tableLen]-int64(n)
	}
}

// CachedRecords is about the most records that stay in the processor's cache. Fetching fewer gains nothing.
const CachedRecords = 1 << 14

// Fetch brings records into the processor's cache, with many misses in flight at once.
func (t *Table) Fetch(ids []ID) {
	var wanted fetchList
	for _, id := range ids {
		wanted.add(t.Get(id))
	}
	wanted.flush()
}

func addressOf(word *uint64) uintptr { return uintptr(unsafe.Pointer(word)) }

// fetchList gathers records to prefetch.
type fetchList struct {
	n uint
	// lines has the start, the middle and the end of each, which is all of one that has up to 16 words.
	lines [3 * 32]uintptr
}

func (f *fetchList) add(record Record) {
	first, size := addressOf(unsafe.SliceData(record)), uintptr(8*len(record))
	*(*[3]uintptr)(f.lines[f.n%32*3:]) = [3]uintptr{first, first + size/2, first + size - 1}
	if f.n++; f.n == 32 {
		f.flush()
	}
}

func (f *fetchList) flush() {
	prefetch(f.lines[:3*f.n])
	f.n = 0
}
