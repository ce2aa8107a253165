package vec

import "unsafe"

// Arena holds the bytes of strings that are computed for one batch. Once it has grown to a batch's
// needs it allocates nothing. The zero value is ready to use.
type Arena struct {
	block   []byte
	spent   int  // bytes in blocks that were outgrown since the last Reset
	limit   int  // of Size during Within, and negative once it is passed
	fetched byte // receives loads that are made only to fill the cache
}

// Reset reuses the arena's memory, which ends the life of all its strings.
func (a *Arena) Reset() {
	if a.spent > 0 {
		a.block, a.spent = make([]byte, 0, a.spent+cap(a.block)), 0
	}
	a.block = a.block[:0]
}

// Size returns the bytes of the strings that have been kept since the last Reset.
func (a *Arena) Size() int { return a.spent + len(a.block) }

// overflow is the panic that stops the function which was passed to Within.
type overflow struct{}

// Within resets the arena and calls fill, which it stops with a panic once that wants more than limit bytes. It
// reports whether all fitted. The limit is looked at only when the arena grows, and so costs nothing for each string.
func (a *Arena) Within(limit int, fill func()) (fits bool) {
	if a.spent+cap(a.block) > limit {
		*a = Arena{}
	}
	a.Reset()
	a.limit = limit
	defer func() {
		if fits, a.limit = a.limit > 0, 0; !fits { // also if fill has caught the panic itself
			_ = recover()
		}
	}()
	fill()
	return true
}

// Reserve returns an empty buffer with room for at least n bytes. Append one string's bytes to it,
// then pass it to Keep. Appending more than n is correct, but may allocate.
func (a *Arena) Reserve(n int) []byte {
	if cap(a.block)-len(a.block) < n {
		a.grow(n)
	}
	return a.block[len(a.block):]
}

func (a *Arena) grow(n int) {
	const smallestBlock = 256
	size := max(n, 2*cap(a.block), smallestBlock)
	if a.limit != 0 {
		if size = min(size, a.limit-a.Size()); size < n {
			a.limit = -1
			panic(overflow{})
		}
	}
	a.spent, a.block = a.Size(), make([]byte, 0, size)
}

// Keep returns the bytes of a buffer from the latest Reserve as a string that lasts until Reset.
func (a *Arena) Keep(buf []byte) string {
	if cap(buf) == cap(a.block)-len(a.block) { // else append has moved it to the heap
		a.block = a.block[:len(a.block)+len(buf)]
	}
	return View(buf)
}

// Clone copies s into the arena.
func (a *Arena) Clone(s string) string { return a.Keep(append(a.Reserve(len(s)), s...)) }

// CloneAll replaces the strings of some rows with copies in the arena, and returns those as one. It copies whole
// blocks where the rest of a page allows, since a branch on each length is hard to predict.
//
//go:norace
//go:nocheckptr
func (a *Arena) CloneAll(strings []string, rows []int32) string {
	const block, smallestPage = 16, 4096
	size, longest, first := 0, 0, byte(0)
	for _, row := range rows {
		s := strings[row]
		if size, longest = size+len(s), max(longest, len(s)); s != "" {
			first |= s[0] // in this short loop many cache misses overlap
		}
	}
	a.fetched = first
	stride := min(longest+block-1, 8*block) &^ (block - 1)
	buf := a.Reserve(size + stride + 1)[:size]
	to := unsafe.Pointer(unsafe.SliceData(buf))
	for _, row := range rows {
		s := strings[row]
		if from := unsafe.Pointer(unsafe.StringData(s)); uint(len(s)-1) < uint(stride) && int(uintptr(from)%smallestPage) <= smallestPage-stride {
			for at := 0; at < stride; at += block {
				*(*[block]byte)(unsafe.Add(to, at)) = *(*[block]byte)(unsafe.Add(from, at))
			}
		} else {
			copy(unsafe.Slice((*byte)(to), len(s)), s)
		}
		strings[row], to = unsafe.String((*byte)(to), len(s)), unsafe.Add(to, len(s))
	}
	return a.Keep(buf)
}

// View returns b as a string without copying. The string is valid only while b is unchanged.
func View(b []byte) string { return unsafe.String(unsafe.SliceData(b), len(b)) }

// ViewBytes returns s as bytes without copying. They must not be written to.
func ViewBytes(s string) []byte { return unsafe.Slice(unsafe.StringData(s), len(s)) }
