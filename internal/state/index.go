package state

import (
	"math/bits"
	"unsafe"

	"github.com/eventflux-go/eventflux/vec"
)

// index finds records by a 32-bit hash, with extendible hashing: each page is a small hash table, and a
// directory picks the page by the top bits of the hash. A page that fills up splits alone, so growth never
// pauses the app or doubles its memory, and a lookup touches one page.
type index struct {
	buckets   *segment
	shapes    Array    // a bucketShape for each page
	directory []uint32 // derived from shapes
	shift     uint32   // of a hash, to give its place in the directory
}

// line is one cache line of a page: seven slots, each a hash above an ID, and then a control word. That has
// a byte of each slot's hash, or zero if the slot is empty, so that a line is searched without a branch.
// Its top byte counts the entries that found the line full and went on to the next.
type line [slotsInLine + 1]uint64

const (
	slotsInLine = 7
	control     = slotsInLine
	linesInPage = pageWords / len(line{})
	// mostSlots leaves nine entries in ten in their first line, even just before a split.
	mostSlots = linesInPage * slotsInLine * 3 / 4

	eachSlot    = 0x01_01_01_01_01_01_01
	oneOverflow = 1 << 56
	// A count that reaches this stays there, which only makes lookups go on further.
	mostOverflow = 0xFF << 56
)

func (p *page) line(n uint32) *line { return (*line)(unsafe.Pointer(p.word(n * uint32(len(line{}))))) }

// tagOf takes bits of the hash that choose neither the line nor, in all but a huge index, the page.
func tagOf(hash uint32) uint64 { return uint64(hash>>7&0x7F | 0x80) }

// matching marks the slots that may hold a hash. [firstSlot] finds the first, and m &= m-1 drops it.
func (l *line) matching(hash uint32) uint64 {
	differ := l[control] ^ tagOf(hash)*eachSlot
	return (differ - eachSlot) &^ differ & l[control] & (0x80 * eachSlot)
}

func (l *line) count() int { return int(l[control] >> 7 & eachSlot * eachSlot >> 48 & 0xFF) }

func (l *line) isFull() int { return vec.Bit(l[control]&(0x80*eachSlot) == 0x80*eachSlot) }

// firstSlot returns 0 if none is marked.
func firstSlot(marks uint64) uint { return uint(bits.TrailingZeros64(marks)) / 8 % 8 }

// place puts an entry in the first line with room, from the one that its hash picks.
func (p *page) place(slot uint64) {
	hash := uint32(slot >> 32)
	for n := hash; ; n++ {
		l := p.line(n)
		if empty := ^l[control] & (0x80 * eachSlot); empty != 0 {
			at := firstSlot(empty)
			l[at], l[control] = slot, l[control]|tagOf(hash)<<(8*at)
			return
		}
		if l[control] < mostOverflow {
			l[control] += oneOverflow
		}
	}
}

// bucketShape says which hashes a page holds, and how many: from the top, the lowest such hash, the
// number of leading bits that they share, and their count.
type bucketShape uint64

func shapeOf(lowest, depth uint32, count int) bucketShape {
	return bucketShape(lowest)<<32 | bucketShape(depth)<<16 | bucketShape(count)
}
func (s bucketShape) lowest() uint32 { return uint32(s >> 32) }
func (s bucketShape) depth() uint32  { return uint32(s) >> 16 }
func (s bucketShape) count() int     { return int(uint16(s)) }

func newIndex(in Scope) index {
	x := index{buckets: in.segment("buckets"), shapes: NewArray(in, "shapes"), directory: []uint32{0}, shift: 32}
	for bucket := range x.buckets.info {
		x.direct(uint32(bucket))
	}
	return x
}

func (x *index) bucketOf(hash uint32) uint32 { return x.directory[uint64(hash)>>(x.shift&63)] }

// direct points a bucket's share of the directory at it.
func (x *index) direct(bucket uint32) {
	shape := bucketShape(x.shapes.Get(int(bucket)))
	for 32-x.shift < shape.depth() {
		doubled := make([]uint32, 2*len(x.directory))
		for i := range doubled {
			doubled[i] = x.directory[i/2]
		}
		x.directory, x.shift = doubled, x.shift-1
	}
	share := x.directory[uint64(shape.lowest())>>x.shift:][:1<<(32-x.shift-shape.depth())]
	for i := range share {
		share[i] = bucket
	}
}

// fetch sets lines[i] to the first line for hashes[i], and starts to bring them into the cache.
func (x *index) fetch(hashes []uint32, lines []*line) {
	lines, buckets, directory, shift := lines[:len(hashes)], x.buckets, x.directory, x.shift&63
	for i, hash := range hashes {
		lines[i] = buckets.read(directory[uint64(hash)>>shift]).line(hash)
	}
	const cachedBuckets = 16
	if len(buckets.info) > cachedBuckets {
		prefetch(unsafe.Slice((*uintptr)(unsafe.Pointer(unsafe.SliceData(lines))), len(lines)))
	}
}

// guess returns the line's first entry with a hash, or None, without a branch.
func (l *line) guess(hash uint32) ID {
	slot := l[firstSlot(l.matching(hash))]
	return ID(slot & uint64(int64((slot>>32^uint64(hash))-1)>>63))
}

// find returns the entry with a hash for which is returns true, or None.
func (x *index) find(hash uint32, is func(ID) bool) ID {
	p := x.buckets.read(x.bucketOf(hash))
	for n := range uint32(linesInPage) {
		l := p.line(hash + n)
		for m := l.matching(hash); m != 0; m &= m - 1 {
			if slot := l[firstSlot(m)]; uint32(slot>>32) == hash && is(ID(slot)) {
				return ID(slot)
			}
		}
		if l[control] < oneOverflow {
			break
		}
	}
	return None
}

func (x *index) insert(hash uint32, id ID) {
	bucket := x.bucketOf(hash)
	x.buckets.write(bucket).place(uint64(hash)<<32 | uint64(id))
	shape := x.shapes.pages.write(bucket / pageWords).word(bucket)
	if *shape++; bucketShape(*shape).count() > mostSlots {
		x.split(bucket, bucketShape(*shape))
	}
}

// split moves the entries with the next bit of their hash set to a new page, and to the same slots there. Only those that
// had overflowed are placed afresh.
func (x *index) split(bucket uint32, shape bucketShape) {
	halves := [2]uint32{bucket, x.buckets.grow()}
	pages := [2]*page{x.buckets.write(halves[0]), x.buckets.write(halves[1])}
	var (
		displaced page
		n         uint
		counts    [2]int
	)
	bit := (63 - shape.depth()) & 63
	for number := range uint32(linesInPage) {
		low, high := pages[0].line(number), pages[1].line(number)
		var stays, moves uint64 // the bytes of the control word
		for at, mask := 0, uint64(0xFF); at < slotsInLine; at, mask = at+1, mask<<8 {
			slot := low[at]
			isHome, isHigh := -uint64(vec.Bit(uint32(slot>>32)%uint32(linesInPage) == number)), -(slot >> bit & 1)
			low[at], high[at], displaced[n%pageWords] = slot&isHome&^isHigh, slot&isHome&isHigh, slot
			stays, moves, n = stays|mask&isHome&^isHigh, moves|mask&isHome&isHigh, n+uint(vec.Bit(slot&^isHome != 0))
		}
		low[control], high[control] = low[control]&stays, low[control]&moves
		counts[0], counts[1] = counts[0]+low.count(), counts[1]+high.count()
	}
	for _, slot := range displaced[:n] {
		pages[slot>>bit&1].place(slot)
		counts[slot>>bit&1]++
	}
	for half, b := range halves {
		lowest := shape.lowest() | uint32(half)<<(31-shape.depth())
		x.shapes.Set(int(b), uint64(shapeOf(lowest, shape.depth()+1, counts[half])))
		x.direct(b)
	}
}

func (x *index) remove(hash uint32, id ID) {
	bucket := x.bucketOf(hash)
	*x.shapes.pages.write(bucket / pageWords).word(bucket)--
	p := x.buckets.write(bucket)
	for n := hash; ; n++ {
		l := p.line(n)
		for m := l.matching(hash); m != 0; m &= m - 1 {
			if at := firstSlot(m); ID(l[at]) == id {
				l[at], l[control] = 0, l[control]&^(0xFF<<(8*at))
				return
			}
		}
		if l[control] < mostOverflow {
			l[control] -= oneOverflow
		}
	}
}

func (x *index) removeAll(hashes []uint32, ids []ID) {
	for i := 0; i < len(ids); i++ {
		if useAVX2 {
			if i += eraseAVX2(x, hashes[i:], ids[i:]); i == len(ids) {
				return
			}
		}
		x.remove(hashes[i], ids[i])
	}
}
