package csv

import (
	"encoding/binary"
	"math/bits"
	"slices"

	"github.com/eventflux-go/eventflux/vec"
)

const (
	blockSize    = 64
	stripeBlocks = 32 // few enough that starting again after an unusual record wastes little
)

// block has a bit for each of 64 bytes, in each of five classes.
type block struct {
	delimiters, lineEnds, quotes uint64
	unplain                      uint64 // those that [vec.Vector.Plain] rules out
	parity                       uint64 // set where the block has had an odd number of quotes
}

// classifyWords fills blocks from the start of data. It is the portable twin of the assembly.
func classifyWords(blocks []block, data []byte, delimiter, quote byte) {
	const ones, low = 0x0101010101010101, 0x7F7F7F7F7F7F7F7F
	differs := func(w uint64, c byte) uint64 { w ^= uint64(c) * ones; return w&low + low | w }
	unset := func(highBits uint64) uint64 { return ^highBits &^ low * 0x0002040810204081 >> 56 }
	for i := range blocks {
		var b block
		for at := 0; at < blockSize; at += 8 {
			w := binary.LittleEndian.Uint64(data[i*blockSize+at:])
			b.delimiters |= unset(differs(w, delimiter)) << at
			b.lineEnds |= unset(differs(w, '\n')&differs(w, '\r')) << at
			b.quotes |= unset(differs(w, quote)) << at
			b.unplain |= unset((w&low+0x60*ones)&^(w&low+ones)&^w&differs(w, '"')&differs(w, '\\')) << at
		}
		b.parity = prefixXOR(b.quotes)
		blocks[i] = b
	}
}

// index finds the delimiters and line ends of usual records, whose quotes enclose whole fields.
// It works on 64 bytes at a time, without a branch for each.
type index struct {
	marks []int32 // the positions of delimiters and line ends, after that just before the first record
	ends  []int32 // which marks of the latest stripe are line ends
	at    int     // how far it has looked

	// These are not zero once a field has had a byte that is not plain, or a line end.
	unplain, spanning uint64
	doubled           []int32 // the positions of doubled quotes, in order

	// What the last byte was.
	inside          uint64 // within quotes: all bits or none
	mayOpen, closed uint64 // one that a quote may follow; a closing quote
	blocks          [stripeBlocks]block
}

// restart moves to the start of a record.
func (x *index) restart(at int) {
	x.marks = append(x.marks, int32(at-1))
	x.at, x.inside, x.mayOpen, x.closed = at, 0, 1, 0
}

// advance indexes the next stripe. It reports false once it is at an unusual record or the end of data.
func (x *index) advance(data []byte, l *layout) (more bool) {
	blocks := x.blocks[:min(stripeBlocks, (len(data)-x.at+blockSize-1)/blockSize)]
	classify(blocks, data[x.at:x.at+len(blocks)*blockSize], l.delimiter, l.quote)
	if past := x.at + len(blocks)*blockSize - len(data); past > 0 {
		b, valid := &blocks[len(blocks)-1], ^uint64(0)>>past
		*b = block{b.delimiters & valid, b.lineEnds & valid, b.quotes & valid, b.unplain & valid, b.parity}
	}
	blocks, usual := x.resolveQuotes(blocks)
	const room = (stripeBlocks + 1) * blockSize
	n := len(x.marks)
	x.marks, x.ends = slices.Grow(x.marks, room)[:n+room], vec.Resize(x.ends, room)
	marks, ends := extract(blocks, int32(x.at), x.marks[n:], int32(n), x.ends)
	x.marks, x.ends = x.marks[:n+marks], x.ends[:ends]
	x.at += len(blocks) * blockSize
	return usual && x.at < len(data)
}

// resolveQuotes clears the separators that are within quotes, and cuts blocks off at the first unusual byte.
func (x *index) resolveQuotes(blocks []block) (kept []block, usual bool) {
	quotes, unplain := x.inside|x.closed, uint64(0)
	for i := range blocks {
		b := &blocks[i]
		quotes, unplain = quotes|b.quotes, unplain|b.unplain&^(b.delimiters|b.lineEnds|b.quotes)
	}
	if x.unplain |= unplain; quotes == 0 {
		last := &blocks[len(blocks)-1]
		x.mayOpen = (last.delimiters | last.lineEnds) >> 63
		return blocks, true
	}
	for i := range blocks {
		b := &blocks[i]
		inside := b.parity ^ x.inside
		opening, closing := b.quotes&inside, b.quotes&^inside
		x.spanning, x.unplain = x.spanning|b.lineEnds&inside, x.unplain|b.unplain&inside&^b.quotes
		b.delimiters, b.lineEnds = b.delimiters&^inside, b.lineEnds&^inside
		separators, closed := b.delimiters|b.lineEnds, closing<<1|x.closed
		unusual := opening&^(separators<<1|x.mayOpen|closed) | closed&^(separators|opening)
		x.inside, x.mayOpen, x.closed = uint64(int64(inside)>>63), separators>>63, closing>>63
		for doubled := opening & closed; doubled != 0; doubled &= doubled - 1 {
			x.doubled = append(x.doubled, int32(x.at+i*blockSize+bits.TrailingZeros64(doubled)))
		}
		if unusual != 0 {
			b.lineEnds &= unusual&-unusual - 1
			return blocks[:i+1], false
		}
	}
	return blocks, true
}

// prefixXOR sets each bit that has an odd number of set bits at or below it.
func prefixXOR(w uint64) uint64 {
	w ^= w << 1
	w ^= w << 2
	w ^= w << 4
	w ^= w << 8
	w ^= w << 16
	return w ^ w<<32
}

// extractBits lists the positions of the blocks' separators in marks, and which of those are line ends,
// counting from first, in ends. It returns the lengths of both. It is the portable twin of the assembly.
func extractBits(blocks []block, at int32, marks []int32, first int32, ends []int32) (m, e int) {
	for _, b := range blocks {
		for separators := b.delimiters | b.lineEnds; separators != 0; separators &= separators - 1 {
			bit := bits.TrailingZeros64(separators)
			marks[m], ends[e] = at+int32(bit), first+int32(m)
			m, e = m+1, e+int(b.lineEnds>>(bit&63)&1)
		}
		at += blockSize
	}
	return m, e
}
