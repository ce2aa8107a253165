package state

import (
	"bytes"
	"math/rand/v2"
	"slices"

	"github.com/eventflux-go/eventflux/vec"
)

// Map gives each distinct key a record, a batch at a time. NULL is a key like any other. A record
// starts with words that are the caller's to use, and which start at zero.
type Map struct {
	keys  *Rows
	index index
	seed  *int64 // random, so that nobody can choose keys that collide

	hashes []uint32
	lines  []*line
	missed [blockRows]int32
	added  []int32
	stored []uint64
}

// NewMap returns a map from keys of the given fields to records with spare words for the caller.
func NewMap(in Scope, key vec.Schema, spare int) *Map {
	return &Map{keys: NewRows(in, key, spare), index: newIndex(in), seed: &in.Numbers("seed")[0]}
}

// begin readies a map for its first keys, since one that is never used has no pages.
func (m *Map) begin(cols []*vec.Vector, sel []int32) {
	*m.seed = rand.Int64() | 1
	m.keys.fit(cols, sel, 0)
	m.index.buckets.grow()
	m.index.shapes.Set(0, 0)
	id, _ := m.keys.table.Add()
	m.keys.table.Remove(id)
}

// FewKeys may stay in a map when they have nothing to remember, since they take little room and are likely to come again.
const FewKeys = 4096

// Len returns the number of keys.
func (m *Map) Len() int { return m.keys.Len() }

// Get returns a key's record for reading.
func (m *Map) Get(id ID) Record { return m.keys.table.Get(id) }

// Edit returns a key's record for writing its spare words.
func (m *Map) Edit(id ID) Record { return m.keys.table.Edit(id) }

// GetAll is [Table.GetAll].
func (m *Map) GetAll(dst []Record, ids []ID) []Record { return m.keys.table.GetAll(dst, ids) }

// EditAll is [Table.EditAll].
func (m *Map) EditAll(dst []Record, ids []ID) []Record { return m.keys.table.EditAll(dst, ids) }

// Fetch brings keys' records into the processor's cache.
func (m *Map) Fetch(ids []ID) { m.keys.table.Fetch(ids) }

// LoadKeys sets row at[i] of the columns to the key ids[i]. A nil column is passed over.
func (m *Map) LoadKeys(ids []ID, cols []*vec.Vector, at []int32, arena *vec.Arena) {
	m.keys.Load(ids, cols, at, arena)
}

// Upsert finds or adds the key of each selected row, and sets ids[row] and, for writing, records[row].
// It returns the rows that added a key, in a slice that lasts until the next call.
func (m *Map) Upsert(cols []*vec.Vector, sel []int32, ids []ID, records []Record) (added []int32) {
	if len(sel) == 0 {
		return nil
	}
	if *m.seed == 0 {
		m.begin(cols, sel)
	}
	layout := &m.keys.layout
	m.keys.encoded = layout.encode(m.keys.encoded, cols, sel, true)
	if !m.allSame(len(sel)) {
		return m.upsertEncoded(cols, sel, ids, records)
	}
	added = m.upsertEncoded(cols, sel[:1], ids, records)
	id, record := ids[sel[0]], records[sel[0]]
	for _, row := range sel {
		ids[row], records[row] = id, record
	}
	return added
}

// allSame reports whether a batch has just one key, as it mostly does when that is a day or a window.
func (m *Map) allSame(rows int) bool {
	encoded, width := m.keys.encoded, m.keys.layout.width()
	for _, c := range m.keys.layout.strings {
		if encoded[c.at+1] >= isLong { // equal hashes prove nothing
			return false
		}
	}
	return bytes.Equal(asBytes(encoded[width:]), asBytes(encoded[:(rows-1)*width]))
}

// gather returns stored keys as encode makes them: without the places of their long strings.
func (m *Map) gather(ids ...ID) []uint64 {
	layout, width := &m.keys.layout, m.keys.layout.width()
	m.stored = vec.Resize(m.stored, len(ids)*width)
	for i := 0; i < len(ids); i++ {
		if layout.inVectors() {
			if i += gatherAVX2(m.keys, m.stored[i*width:], ids[i:]); i == len(ids) {
				break
			}
		}
		key := m.stored[i*width:][:width]
		copy(key, m.Get(ids[i])[layout.start:])
		for s := range layout.strings {
			if at := layout.strings[s].at; key[at+1] >= isLong {
				key[at] = 0
			}
		}
	}
	return m.stored
}

// holds reports whether a record has the key of a row, which is also given encoded. It overwrites the places of
// that key's long strings.
func (m *Map) holds(record Record, key []uint64, cols []*vec.Vector, row int32) bool {
	layout := &m.keys.layout
	words := record[layout.start:layout.end]
	for i := range layout.strings {
		if c := &layout.strings[i]; key[c.at+1] >= isLong {
			if key[c.at+1] != words[c.at+1] || layout.heap.view(words[c.at:]) != cols[c.index].Strings[row] {
				return false
			}
			key[c.at] = words[c.at]
		}
	}
	return slices.Equal(key, words)
}

// Remove deletes a key and its record.
func (m *Map) Remove(id ID) {
	m.index.remove(hashWords(uint64(*m.seed), m.gather(id)), id)
	m.keys.Remove(id)
}

// RemoveAll is Remove for many keys, whose cache misses overlap.
func (m *Map) RemoveAll(ids []ID) {
	if len(ids) == 0 {
		return
	}
	m.hashes, m.lines = vec.Resize(m.hashes, len(ids)), vec.Resize(m.lines, len(ids))
	m.locate(m.gather(ids...), 0, len(ids))
	m.index.removeAll(m.hashes, ids)
	m.keys.RemoveAll(ids)
}
