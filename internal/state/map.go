package state

import (
	"math/bits"
	"math/rand/v2"

	"github.com/eventflux-go/eventflux/vec"
)

// Map gives each distinct key a record, a batch at a time. NULL is a key like any other. A record
// starts with words that are the caller's to use, and which start at zero.
type Map struct {
	keys  *Rows
	index index
	seed  *int64 // random, so that nobody can choose keys that collide

	hashes  []uint32
	added   []int32
	stored  []uint64
	touched uint64 // receives the loads of touch, so that the compiler keeps them
}

// NewMap returns a map from keys of the given fields to records with spare words for the caller.
func NewMap(in Scope, key vec.Schema, spare int) *Map {
	return &Map{keys: NewRows(in, key, spare), index: newIndex(in), seed: &in.Numbers("seed")[0]}
}

// Len returns the number of keys.
func (m *Map) Len() int { return m.keys.Len() }

// Get returns a key's record for reading.
func (m *Map) Get(id ID) Record { return m.keys.table.Get(id) }

// Edit returns a key's record for writing its spare words.
func (m *Map) Edit(id ID) Record { return m.keys.table.Edit(id) }

// LoadKeys sets row at[i] of the columns to the key ids[i]. A nil column is passed over.
func (m *Map) LoadKeys(ids []ID, cols []*vec.Vector, at []int32, arena *vec.Arena) {
	m.keys.Load(ids, cols, at, arena)
}

// Upsert finds or adds the key of each selected row, and sets ids[row] and, for writing, records[row].
// It returns the rows that added a key, in a slice that lasts until the next call.
func (m *Map) Upsert(cols []*vec.Vector, sel []int32, ids []ID, records []Record) (added []int32) {
	m.added = m.added[:0]
	if len(sel) == 0 {
		return nil
	}
	if *m.seed == 0 {
		*m.seed = rand.Int64() | 1
		m.index.prepare()
	}
	layout, table := &m.keys.layout, m.keys.table
	m.keys.encoded = layout.encode(m.keys.encoded, cols, sel, true)
	encoded, width := m.keys.encoded, layout.width()
	m.hashes = vec.Resize(m.hashes, len(sel))
	for i := range m.hashes {
		m.hashes[i] = hashWords(uint64(*m.seed), encoded[i*width:][:width])
	}
	m.touch()

	for i, row := range sel {
		hash, key := m.hashes[i], encoded[i*width:][:width]
		bucket := m.index.bucketOf(hash)
		slots := m.index.buckets.read(bucket)
		for at := hash; ; at++ {
			slot := slots[at&slotMask]
			if slot == 0 {
				id, record := table.Add()
				layout.keep(record, key, cols, row)
				m.index.insert(bucket, at, hash, id)
				ids[row], records[row], m.added = id, record, append(m.added, row)
				break
			}
			if uint32(slot>>32) != hash {
				continue
			}
			id := ID(slot)
			record := table.in(table.pages.write(uint32(id)>>(table.placeBits&31)), id)
			if equalWords(key, record[layout.start:]) || m.equalWithLongStrings(key, record, cols, row) {
				ids[row], records[row] = id, record
				break
			}
		}
	}
	return m.added
}

// touch loads the slots and then the records that a batch will need. Nothing here waits on a branch,
// so the cache misses overlap, where in the probing loop they would come one at a time.
func (m *Map) touch() {
	const cachedBuckets = 32 // with their records, about what the second-level cache holds
	buckets, table := m.index.buckets.readable, m.keys.table
	if len(buckets) <= cachedBuckets {
		return
	}
	var sum uint64
	for _, hash := range m.hashes {
		if slots := buckets[m.index.bucketOf(hash)]; slots != nil {
			sum += slots[hash&slotMask]
		}
	}
	for _, hash := range m.hashes {
		if slots := buckets[m.index.bucketOf(hash)]; slots != nil {
			slot := slots[hash&slotMask]
			id := uint32(slot) & -uint32(vec.Bit(uint32(slot>>32) == hash))
			if p := table.pages.readable[id>>(table.placeBits&31)]; p != nil {
				sum += p[id&table.placeMask*table.width%pageWords]
			}
		}
	}
	m.touched = sum
}

// hashWords is part of the stored format, since slots are saved.
func hashWords(seed uint64, words []uint64) uint32 {
	const odd = 0x9E3779B97F4A7C15 // 2^64 over the golden ratio
	h := seed
	for _, word := range words {
		high, low := bits.Mul64(h^word, odd)
		h = high ^ low
	}
	return uint32(h * odd >> 32)
}

func equalWords(key, stored []uint64) bool {
	stored = stored[:len(key)]
	var differ uint64
	for i, word := range key {
		differ |= word ^ stored[i]
	}
	return differ == 0
}

// asEncoded returns a stored key as encode makes it: without the places of its long strings.
func (m *Map) asEncoded(record Record) []uint64 {
	layout := &m.keys.layout
	m.stored = append(m.stored[:0], record[layout.start:layout.end]...)
	for i := range layout.strings {
		if at := layout.strings[i].at; m.stored[at+1] >= isLong {
			m.stored[at] = 0
		}
	}
	return m.stored
}

func (m *Map) equalWithLongStrings(key []uint64, record Record, cols []*vec.Vector, row int32) bool {
	if !equalWords(key, m.asEncoded(record)) {
		return false
	}
	layout := &m.keys.layout
	for i := range layout.strings {
		c := &layout.strings[i]
		if key[c.at+1] >= isLong && layout.heap.view(record[layout.start+c.at:]) != cols[c.index].Strings[row] {
			return false
		}
	}
	return true
}

// Remove deletes a key and its record.
func (m *Map) Remove(id ID) {
	m.index.remove(hashWords(uint64(*m.seed), m.asEncoded(m.Get(id))), id)
	m.keys.Remove(id)
}
