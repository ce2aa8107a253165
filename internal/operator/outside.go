package operator

import (
	"slices"
	"sync"
	"sync/atomic"

	"github.com/eventflux-go/eventflux/connector"
	"github.com/eventflux-go/eventflux/internal/plan"
	"github.com/eventflux-go/eventflux/vec"
)

// Outside is the app's view of a table in an outside store. As an operator, it takes the table's changes.
//
// Invariant: the table is the store with the pending writes laid over it. The first so many of those are sealed in
// a commit, which the store may or may not have yet; they are forgotten once it is known to.
type Outside struct {
	*plan.Stream
	// Lookup asks the store, and reports whether it answered. If not, the run is being given up.
	Lookup func(columns []int, keys []*vec.Vector, found func(*connector.Found)) bool
	// Wrote is called for each batch of changes.
	Wrote func()

	pending   []Write
	sealed    int
	openBytes int
	arena     vec.Arena
	packed    vec.Vector
	kept      []int32
	finders   []*finder

	stored atomic.Bool
	// storing keeps a commit apart from the lookups in a table with no key, which could not tell its rows in the store
	// from those that are still pending.
	storing sync.Mutex
}

// Write is a change to a row, which is a [vec.List] of its values.
type Write struct {
	Row     string
	Deletes bool
	seq     int64
}

// Push implements [Operator].
func (o *Outside) Push(b *Batch) {
	if len(b.Sel) == 0 {
		return
	}
	o.kept = slices.DeleteFunc(append(o.kept[:0], b.Sel...), func(row int32) bool { return b.change(row) == vec.UpdateBefore })
	rows := packRows(&o.packed, b.Cols, b.Rows, o.kept, &o.arena)
	for _, row := range o.kept {
		o.pending = append(o.pending, Write{rows[row], b.change(row) == vec.Delete, b.Seq[row]})
		o.openBytes += len(rows[row])
	}
	o.Wrote()
}

// Renumber changes the sequence numbers of the latest writes, back to the first that keeps its own.
func (o *Outside) Renumber(number func(seq int64) int64) {
	for i := len(o.pending) - 1; i >= o.sealed && number(o.pending[i].seq) != o.pending[i].seq; i-- {
		o.pending[i].seq = number(o.pending[i].seq)
	}
}

// Full reports whether as many writes wait for the next commit as should.
func (o *Outside) Full() bool {
	// Enough that the fixed cost of a checkpoint and a transaction does not show.
	const mostRows, mostBytes = 1 << 16, 16 << 20
	return len(o.pending)-o.sealed >= mostRows || o.openBytes >= mostBytes
}

// Seal returns the writes since the last call that came before a sequence number. Those of that call must have
// been stored.
func (o *Outside) Seal(before int64) []Write {
	o.settle()
	o.pending = slices.DeleteFunc(o.pending, func(w Write) bool { return w.seq >= before })
	o.sealed, o.openBytes, o.arena = len(o.pending), 0, vec.Arena{}
	return o.pending[:o.sealed:o.sealed]
}

// Store calls apply, which gives the sealed writes to the store. It may be called from any goroutine.
func (o *Outside) Store(apply func() error) error {
	o.storing.Lock()
	defer o.storing.Unlock()
	err := apply()
	o.stored.Store(err == nil)
	return err
}

// settle forgets the sealed writes, if the store has them.
func (o *Outside) settle() {
	if !o.stored.Swap(false) || o.sealed == 0 {
		return
	}
	for _, f := range o.finders {
		f.forget(o.pending[:o.sealed])
	}
	o.pending, o.sealed = o.pending[:copy(o.pending, o.pending[o.sealed:])], 0
}

// packRows returns each selected row as a list, at the same position.
func packRows(into *vec.Vector, cols []*vec.Vector, rows int, sel []int32, arena *vec.Arena) []string {
	into.Strings = vec.Resize(into.Strings, rows)
	into.PackRows(cols, sel, arena)
	return into.Strings
}

// UnpackRows sets the selected rows of cols, and their number, from lists.
func UnpackRows(cols []*vec.Vector, rows []string, sel []int32) {
	for i, v := range cols {
		v.Reset(len(rows))
		v.Unpack(rows, i, len(cols), sel)
	}
}
