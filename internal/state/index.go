package state

// index finds records by a 32-bit hash, with extendible hashing. Each page is a small table with
// linear probing, and a directory picks the page by the top bits of the hash. A page that fills up
// splits alone, so growth never pauses the app or doubles its memory, and a probe touches one page.
//
// A slot holds a hash above an ID, or zero.
type index struct {
	buckets   *segment
	shapes    Array    // a bucketShape for each page
	directory []uint32 // derived from shapes
	shift     uint32   // of a hash, to give its place in the directory
}

const (
	slotMask = pageWords - 1
	// mostSlots keeps the table about half empty, where a probe rarely leaves its first cache line.
	mostSlots = pageWords * 9 / 16
)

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

// prepare gives an index its first page, which one that is never used does without.
func (x *index) prepare() {
	if len(x.buckets.info) == 0 {
		x.buckets.grow()
	}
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

// insert fills the empty slot at which a probe for hash ended.
func (x *index) insert(bucket, at, hash uint32, id ID) {
	x.buckets.write(bucket)[at&slotMask] = uint64(hash)<<32 | uint64(id)
	shape := &x.shapes.pages.writeOrGrow(bucket / pageWords)[bucket%pageWords]
	if *shape++; bucketShape(*shape).count() > mostSlots {
		x.split(bucket, bucketShape(*shape))
	}
}

func (x *index) split(bucket uint32, shape bucketShape) {
	halves := [2]uint32{bucket, x.buckets.grow()}
	pages := [2]*page{x.buckets.write(halves[0]), x.buckets.write(halves[1])}
	var full page
	n := 0
	for _, slot := range pages[0] {
		full[n&slotMask] = slot
		if slot != 0 {
			n++
		}
	}
	clear(pages[0][:])

	var counts [2]int
	for _, slot := range full[:n] {
		half := slot >> (63 - shape.depth()) & 1
		p, at := pages[half], slot>>32&slotMask
		for p[at] != 0 {
			at = (at + 1) & slotMask
		}
		p[at] = slot
		counts[half]++
	}
	for half, b := range halves {
		lowest := shape.lowest() | uint32(half)<<(31-shape.depth())
		x.shapes.Set(int(b), uint64(shapeOf(lowest, shape.depth()+1, counts[half])))
		x.direct(b)
	}
}

// remove empties a slot, and moves back the ones after it that a probe would no longer reach.
func (x *index) remove(hash uint32, id ID) {
	bucket := x.bucketOf(hash)
	p := x.buckets.write(bucket)
	hole := hash & slotMask
	for ID(p[hole]) != id {
		hole = (hole + 1) & slotMask
	}
	for at := (hole + 1) & slotMask; p[at] != 0; at = (at + 1) & slotMask {
		if home := uint32(p[at] >> 32); (at-home)&slotMask >= (at-hole)&slotMask {
			p[hole], hole = p[at], at
		}
	}
	p[hole] = 0
	x.shapes.Set(int(bucket), x.shapes.Get(int(bucket))-1)
}
