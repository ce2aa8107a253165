package state

import (
	"slices"
	"unsafe"

	"github.com/eventflux-go/eventflux/vec"
)

// blockRows is how many keys go through a stage of a lookup together. While one block is compared, the records of
// the next and the lines of the one after that are on their way to the cache. And since a key that a block adds is
// soon guessed too, a batch in which new keys repeat mostly stays on the fast path.
const blockRows = 64

func (m *Map) upsertEncoded(cols []*vec.Vector, sel []int32, ids []ID, records []Record) (added []int32) {
	n := len(sel)
	m.added, m.hashes, m.lines = slices.Grow(m.added[:0], n), vec.Resize(m.hashes, n), vec.Resize(m.lines, n)
	for from := -2 * blockRows; from < n; from += blockRows {
		if start := from + 2*blockRows; start < n {
			m.locate(m.keys.encoded, start, min(start+blockRows, n))
		}
		if start := from + blockRows; start >= 0 && start < n {
			m.guess(start, sel[start:min(start+blockRows, n)], ids, records)
		}
		if from >= 0 {
			m.settle(m.misguessed(from, sel[from:min(from+blockRows, n)], ids, records), cols, sel, ids, records)
		}
	}
	return m.added
}

// locate sets the hashes and the first lines of some encoded keys.
func (m *Map) locate(encoded []uint64, start, end int) {
	hashes, seed, width := m.hashes[start:end], uint64(*m.seed), m.keys.layout.width()
	if m.keys.layout.inVectors() {
		locateAVX2(&m.index, hashes, m.lines[start:], seed, encoded[start*width:], width)
		return
	}
	hashRows(hashes, seed, encoded[start*width:], width)
	m.index.fetch(hashes, m.lines[start:])
}

// guess gives each row of a block the record that its line suggests. None leads to one that nothing uses.
func (m *Map) guess(start int, block []int32, ids []ID, records []Record) {
	table, hashes, lines := m.keys.table, m.hashes[start:][:len(block)], m.lines[start:][:len(block)]
	if m.keys.layout.inVectors() {
		guessAVX2(table, hashes, lines, block, ids, records)
		return
	}
	pages, placeBits, placeMask, width := table.segment, table.placeBits&31, table.placeMask, table.width
	for i, row := range block {
		id := lines[i].guess(hashes[i])
		ids[row], records[row] = id, unsafe.Slice(pages.write(uint32(id)>>placeBits).word(uint32(id)&placeMask*width), width)
	}
	if table.Len() > CachedRecords {
		var wanted [blockRows][2]uintptr
		for i, row := range block { // a key that is not in its line may be in the next, or go there
			first, next := addressOf(unsafe.SliceData(records[row])), addressOf(&lines[i][0])+uintptr(lines[i].isFull())*unsafe.Sizeof(line{})
			found := -uintptr(vec.Bit(ids[row] != None))
			wanted[i%blockRows] = [2]uintptr{first, (first+uintptr(8*width-1))&found | next&^found}
		}
		prefetch(unsafe.Slice(&wanted[0][0], 2*len(block)))
	}
}

// misguessed returns the places in the batch of a block's new keys, displaced ones, and long strings.
func (m *Map) misguessed(start int, block []int32, ids []ID, records []Record) []int32 {
	if m.keys.layout.inVectors() {
		return m.missed[:misguessedAVX2(m, start, block, ids, records)]
	}
	first, width, missed, n := m.keys.layout.start, m.keys.layout.width(), &m.missed, 0
	encoded := m.keys.encoded[start*width:]
	if width == 2 {
		for i, row := range block {
			key, stored := (*[2]uint64)(encoded[2*i:]), (*[2]uint64)(records[row][first:])
			missed[n%blockRows] = int32(start + i)
			n += vec.Bit((key[0]^stored[0])|(key[1]^stored[1])|uint64(vec.Bit(ids[row] == None)) != 0)
		}
		return missed[:n]
	}
	for i, row := range block {
		differ, stored := uint64(vec.Bit(ids[row] == None)), records[row][first:][:width]
		for w, word := range encoded[i*width:][:width] {
			differ |= word ^ stored[w]
		}
		missed[n%blockRows] = int32(start + i)
		n += vec.Bit(differ != 0)
	}
	return missed[:n]
}

// settle finds or adds the keys at some places of the batch.
func (m *Map) settle(missed []int32, cols []*vec.Vector, sel []int32, ids []ID, records []Record) {
	layout := &m.keys.layout
	if m.keys.hasColdStrings() {
		var wanted fetchList
		for _, i := range missed {
			layout.fetchStrings(&wanted, records[sel[i]])
		}
		wanted.flush()
	}
	for ; len(missed) > 0; missed = missed[1:] {
		if layout.inVectors() {
			if missed = missed[settleAVX2(m, missed, sel, ids, records):]; len(missed) == 0 {
				return
			}
		}
		m.settleOne(int(missed[0]), cols, sel[missed[0]], ids, records)
	}
}

func (m *Map) settleOne(place int, cols []*vec.Vector, row int32, ids []ID, records []Record) {
	layout, table, width := &m.keys.layout, m.keys.table, m.keys.layout.width()
	hash, key := m.hashes[place], m.keys.encoded[place*width:][:width]
	if ids[row] != None && m.holds(records[row], key, cols, row) {
		return
	}
	id := m.index.find(hash, func(id ID) bool { return m.holds(table.Get(id), key, cols, row) })
	if id != None {
		ids[row], records[row] = id, table.Edit(id)
		return
	}
	id, record := table.Add()
	layout.keep(record, key, cols, row)
	m.index.insert(hash, id)
	ids[row], records[row], m.added = id, record, append(m.added, row)
}
