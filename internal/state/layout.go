package state

import (
	"unsafe"

	"github.com/zeebo/xxh3"

	"github.com/eventflux-go/eventflux/vec"
)

// layout arranges a row's columns in the words of a record, after those that the record's owner
// keeps for itself: first the values, then a bit for each column that may be NULL.
type layout struct {
	columns    []column
	strings    []column
	heap       *stringHeap
	start, end int // of the row's words in a record
	// lengthLanes marks the last word of each string, among the [lanes] words that end with the row.
	lengthLanes uint8
	long        []int32
}

// lanes is the number of words in the widest row that the kernels take.
const lanes = 8

// inVectors reports whether its rows go through the kernels in assembly.
func (l *layout) inVectors() bool { return useAVX2 && uint(l.width()-1) < lanes }

type column struct {
	Cell
	index int
	at    int // of its value, from the layout's start
	// extra is the words before at with which a string begins, if it is short enough to be held in the record.
	extra    int
	nullWord int
	nullBit  uint64 // zero if it is never NULL
}

func newLayout(in Scope, fields vec.Schema, start int) layout {
	l, nullable := layout{start: start}, 0
	for i, f := range fields {
		c := column{Cell: Cell{storage: f.Type.Kind.Storage()}, index: i}
		if !f.NotNull {
			c.nullBit = 1 << (nullable % 64)
			nullable++
		}
		if c.storage == vec.Strings {
			if l.heap == nil {
				l.heap = newStringHeap(in)
			}
			c.heap = l.heap
		}
		l.columns = append(l.columns, c)
	}
	l.arrange(0)
	return l
}

// extras has four bits for each of a layout's first string columns: its extra words.
type extras uint64

// mostExtra makes room for a UUID, or a hash in 40 hexadecimal digits.
const mostExtra = 4

// extrasFor returns room for the strings of some rows, as far as a record should hold them, in each column where
// more than a few need it.
func (l *layout) extrasFor(cols []*vec.Vector, sel []int32, few int) (all extras) {
	for i, c := range l.strings {
		v, extra, needing := cols[c.index], 0, 0
		for _, row := range sel {
			if needs := len(v.Strings[row])/8 - 1; needs > 0 && needs <= mostExtra && !v.IsNull(row) {
				extra, needing = max(extra, needs), needing+1
			}
		}
		all |= extras(extra*vec.Bit(needing > few)) << (4 * i)
	}
	return all
}

// arrange gives the columns their places.
func (l *layout) arrange(room extras) {
	width, nullable := 0, 0
	for i := range l.columns {
		c := &l.columns[i]
		if c.storage == vec.Strings {
			c.extra, room = int(room&15), room>>4
		}
		c.at = width + c.extra
		width = c.at + c.Width()
	}
	l.strings = nil
	for i := range l.columns {
		c := &l.columns[i]
		if c.nullBit != 0 {
			c.nullWord = width + nullable/64
			nullable++
		}
		if c.storage == vec.Strings {
			l.strings = append(l.strings, *c)
		}
	}
	l.end, l.lengthLanes = l.start+width+(nullable+63)/64, 0
	for _, c := range l.strings {
		l.lengthLanes |= 1 << (lanes - 1) >> (l.width() - c.at - stringWords)
	}
}

func (l *layout) width() int { return l.end - l.start }

// encode packs the selected rows one after another, in a reused slice. A long string is left as only
// its flag, until keep gives it a place. As keys, rows that SQL groups together get equal words.
func (l *layout) encode(dst []uint64, cols []*vec.Vector, sel []int32, asKeys bool) []uint64 {
	width := l.width()
	if dst = vec.Resize(dst, len(sel)*width); len(dst) == 0 {
		return dst
	}
	clear(dst)
	for _, c := range l.columns {
		v, out := cols[c.index], dst[c.at:]
		switch c.storage {
		case vec.Ints:
			spreadWords(out, width, v.Ints, sel)
		case vec.Strings:
			encodeStrings(dst[c.at-c.extra:], width, c.extra+stringWords, v, sel, asKeys)
		default:
			for i, row := range sel {
				c.Store(out[i*width:], v, row)
			}
		}
		if c.storage == vec.Floats && asKeys {
			for i, row := range sel {
				out[i*width] = vec.CanonicalBits(v.Floats[row])
			}
		}
		if v.HasNulls() {
			for i, row := range sel {
				if v.Nulls[row] {
					clear(dst[i*width+c.at-c.extra:][:c.extra+c.Width()])
					dst[i*width+c.nullWord] |= c.nullBit
				}
			}
		}
	}
	return dst
}

//go:noinline
func spreadWords(out []uint64, stride int, values []int64, sel []int32) {
	at := 0
	for _, row := range sel {
		out[at] = uint64(values[row])
		at += stride
	}
}

func encodeStrings(out []uint64, stride, size int, v *vec.Vector, sel []int32, hashed bool) {
	pack := packStrings
	if useAVX512 {
		pack = packStringsAVX512
	}
	if !pack(out, stride, size, v.Strings, sel) || !hashed {
		return
	}
	for i, row := range sel {
		if last := &out[i*stride+size-1]; *last >= isLong {
			*last |= xxh3.HashString(v.Strings[row])
		}
	}
}

// packStrings writes strings to words of zeros, or only the flag for those that do not fit, and reports whether there
// are any such.
func packStrings(out []uint64, stride, size int, strings []string, sel []int32) (anyLong bool) {
	for i, row := range sel {
		words := out[i*stride:][:size]
		switch s := strings[row]; {
		case size == stringWords && len(s) <= longestShort && canOverread(s):
			words[0], words[1] = packShortWide(s)
		case len(s) < 8*size:
			words[size-1] = uint64(len(s)) << 56
			copy(asBytes(words), s)
		default:
			words[size-1], anyLong = isLong, true
		}
	}
	return anyLong
}

// encodeStored is encode for rows that will all be stored, so it gives their long strings places.
func (l *layout) encodeStored(dst []uint64, cols []*vec.Vector, sel []int32) []uint64 {
	dst = l.encode(dst, cols, sel, false)
	for _, c := range l.strings {
		l.heap.storeAll(dst[c.at:], l.width(), cols[c.index].Strings, sel)
	}
	return dst
}

// fill copies a row's words to its record, and returns them there.
func (l *layout) fill(record Record, encoded []uint64) []uint64 {
	words := record[l.start:][:len(encoded)]
	for i, word := range encoded { //nolint:staticcheck // For so few words, a loop beats the call that copy makes.
		words[i] = word
	}
	return words
}

// fillAll is fill for each selected row.
func (l *layout) fillAll(records []Record, sel []int32, encoded []uint64) {
	width := l.width()
	if useAVX2 && len(encoded) > 0 {
		fillAVX2(records, sel, encoded, width)
		return
	}
	for i, row := range sel {
		l.fill(records[row], encoded[i*width:][:width])
	}
}

// keep fills a record from the words that encode made of a row.
func (l *layout) keep(record Record, encoded []uint64, cols []*vec.Vector, row int32) {
	words := l.fill(record, encoded)
	for i := range l.strings {
		if c := &l.strings[i]; words[c.at+1] >= isLong {
			hash := words[c.at+1]
			if len(l.columns) == 1 { // no other key has it
				hash = 0
			}
			words[c.at] = l.heap.storeLong(cols[c.index].Strings[row], hash)
		}
	}
}

// decode sets row at[i] of the columns from records[i]. A nil column is passed over.
func (l *layout) decode(records []Record, cols []*vec.Vector, at []int32, arena *vec.Arena) {
	for _, c := range l.columns {
		v := cols[c.index]
		if v == nil {
			continue
		}
		// The words of a NULL are zeros, which load like any value.
		var nulls uint64
		switch value, nullWord := l.start+c.at, l.start+c.nullWord; c.storage {
		case vec.Ints:
			nulls = loadWords(v.Ints, at, records, value, nullWord)
		case vec.Floats:
			nulls = loadWords(v.Floats, at, records, value, nullWord)
		case vec.Strings:
			nulls = l.loadStrings(v.Strings, at, records, &c, arena)
		default:
			for i, record := range records {
				c.Load(record[value:], v, at[i], arena)
				nulls |= record[nullWord]
			}
		}
		for i := 0; nulls&c.nullBit != 0 && i < len(records); i++ {
			if records[i][l.start+c.nullWord]&c.nullBit != 0 {
				v.SetNull(at[i])
			}
		}
	}
}

// loadStrings sets values from a column of each record, and returns the union of the words with its NULL flags.
func (l *layout) loadStrings(values []string, at []int32, records []Record, c *column, arena *vec.Arena) (nulls uint64) {
	size, value := 8*(c.extra+stringWords), l.start+c.at
	buffer := arena.Reserve(size * len(records))[:size*len(records)]
	arena.Keep(buffer)
	l.long = vec.Resize(l.long, len(records))
	long, nulls := copyShort(values, at, records, buffer, l.long, value-c.extra, c.extra+stringWords, l.start+c.nullWord)
	for n, i := range long {
		s := l.heap.view(records[i][value:])
		if isChain(len(s)) {
			s = arena.Clone(s)
		}
		values[at[i]], long[n] = s, at[i]
	}
	arena.CloneAll(values, long)
	return nulls
}

// copyShort sets values to copies in buffer of the strings that some words of each record hold. It lists the records
// whose strings are long instead, and returns the union of another word.
//
//go:noinline
func copyShort(values []string, at []int32, records []Record, buffer []byte, long []int32, first, size, other int) (_ []int32, union uint64) {
	type pair = [2]uint64
	to, n := unsafe.Pointer(unsafe.SliceData(buffer)), 0
	for i, row := range at[:len(records)] {
		record := records[i]
		last, from := record[first+size-1], unsafe.Pointer(&record[first])
		for w := 0; w < size-2; w += 2 {
			*(*pair)(unsafe.Add(to, 8*(i*size+w))) = *(*pair)(unsafe.Add(from, 8*w))
		}
		*(*pair)(unsafe.Add(to, 8*(i*size+size-2))) = *(*pair)(unsafe.Add(from, 8*(size-2)))
		values[row], long[n] = unsafe.String((*byte)(unsafe.Add(to, 8*i*size)), last>>56&^-uint64(vec.Bit(last >= isLong))), int32(i)
		n, union = n+vec.Bit(last >= isLong), union|record[other]
	}
	return long[:n], union
}

// loadWords sets values from one word of each record, and returns the union of another.
//
//go:noinline
func loadWords[T int64 | float64](values []T, at []int32, records []Record, value, other int) (union uint64) {
	for i, row := range at[:len(records)] {
		values[row], union = *(*T)(unsafe.Pointer(&records[i][value])), union|records[i][other]
	}
	return union
}

// fetchStrings adds a record's long strings to those that are wanted in the processor's cache.
func (l *layout) fetchStrings(wanted *fetchList, record Record) {
	for i := range l.strings {
		if words := record[l.start+l.strings[i].at:]; words[1] >= isLong {
			wanted.add(l.heap.firstBlock(words))
		}
	}
}

func (l *layout) free(record Record) {
	for i := range l.strings {
		if words := record[l.start+l.strings[i].at:]; words[1] >= isLong {
			l.heap.free(words)
		}
	}
}
