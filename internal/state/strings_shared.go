package state

import (
	"encoding/binary"
	"math"

	"github.com/zeebo/xxh3"
)

// recentBlocks remembers blocks by the hash of their text, since long strings such as URLs tend to repeat.
// It is only a hint, and is not saved.
type recentBlocks struct {
	byHash  *[1 << 15]recentBlock
	misses  uint
	pending []longString
	touched uint64 // receives loads that are made only to fill the cache
}

type recentBlock struct {
	check uint32 // more of the hash, and the size of the block
	id    ID
}

// textHash is a place in byHash above a check. It is zero for a string that is not looked for.
type textHash uint64

// longString is one that is about to be stored.
type longString struct {
	text  string
	table *Table
	hash  textHash
	word  *uint64
}

// hash passes over most strings while they do not repeat.
func (r *recentBlocks) hash(table *Table, s string) textHash {
	const patience, sampled = 1 << 12, 16
	if r.misses++; table.Len() < patience/sampled || r.misses >= patience && r.misses%sampled != 0 {
		return 0
	}
	if r.byHash == nil {
		r.byHash = new([len(r.byHash)]recentBlock)
	}
	return textHash(xxh3.HashString(s)&^0xFF | uint64(table.width))
}

func (r *recentBlocks) at(hash textHash) *recentBlock {
	return &r.byHash[hash>>32%textHash(len(r.byHash))]
}

// share returns a block with a string's text, which is a recent one if that has it.
func (r *recentBlocks) share(table *Table, s string, hash textHash) ID {
	if hash != 0 && r.at(hash).check == uint32(hash) {
		// The block may have been freed or reused since.
		id := r.at(hash).id
		content, users := splitBlock(table.Edit(id))
		if n := binary.LittleEndian.Uint32(users); n > 0 && n < math.MaxUint32 && string(content[:len(s)]) == s {
			binary.LittleEndian.PutUint32(users, n+1)
			r.misses = 0
			return id
		}
	}
	id, block := table.Add()
	content, users := splitBlock(block)
	copy(content, s)
	binary.LittleEndian.PutUint32(users, 1)
	if hash != 0 {
		*r.at(hash) = recentBlock{uint32(hash), id}
	}
	return id
}

// storeAll gives a place to each long string among the selected rows, whose words are stride apart. Sharing one
// costs two cache misses, so short loops first fetch what it will need, with many misses in flight.
func (h *stringHeap) storeAll(words []uint64, stride int, strings []string, sel []int32) {
	r := &h.recent
	r.pending = r.pending[:0]
	for i, row := range sel {
		if words[i*stride+1] < isLong {
			continue
		}
		s, word := strings[row], &words[i*stride]
		table, hash := h.tableFor(len(s)), textHash(0)
		if isChain(len(s)) {
			*word = h.storeLong(s)
		} else if hash = r.hash(table, s); hash == 0 {
			*word = referenceTo(s, r.share(table, s, 0))
		} else {
			r.pending = append(r.pending, longString{s, table, hash, word})
		}
	}
	var sum uint64
	for i := range r.pending {
		sum += uint64(r.at(r.pending[i].hash).id)
	}
	for i := range r.pending {
		long := &r.pending[i]
		if recent := r.at(long.hash); recent.check == uint32(long.hash) {
			block := long.table.Get(recent.id)
			sum += block[0] + block[len(block)-1]
		}
	}
	r.touched = sum
	for i := range r.pending {
		long := &r.pending[i]
		*long.word = referenceTo(long.text, r.share(long.table, long.text, long.hash))
	}
}
