package operator

import (
	"slices"

	"github.com/eventflux-go/eventflux/internal/aggregate"
	"github.com/eventflux-go/eventflux/internal/plan"
	"github.com/eventflux-go/eventflux/internal/state"
	"github.com/eventflux-go/eventflux/vec"
)

// keeper decides which rows a window holds, for each partition. It emits nothing: its owner reads the rows that
// have left, retires them, and frees them once it has sent all that it has queued.
//
// Invariant: a window of a timed kind has one timer while it has rows. One of external batches has one from its
// first row on, for the end of input.
type keeper struct {
	Site
	cadence
	rows     *state.Rows
	tree     *state.Forest
	windows  *state.Map
	counters *state.Map // for the kinds with a key
	timers   *state.Timers
	arrivals *int64
	kept     state.View[keptRow]
	held     state.View[keptWindow]
	// shared, if not nil, is the one of windows and counters whose keys the owner finds and removes.
	shared *state.Map
	// inBulk lets a timer evict all rows that are too old by now, and not only those of its own time.
	inBulk bool

	// left has the rows that the last call evicted, and closed says that it ended a batch, of which witness is a row.
	left    []state.ID
	closed  bool
	witness state.ID

	first, width               int        // of the input's columns that are stored
	order                      plan.Order // over the stored columns
	cols, keyCols              []*vec.Vector
	added, windowOf, counterOf aggregate.Groups
	retired, idle, emptied     []state.ID
	neighbours                 []state.ID
	windowKey                  []int
	fresh                      freshRows
}

// keptRow is the spare words of a row.
type keptRow struct {
	links         [2]uint64 // its children in a tree; or first, in a list by external time, the row before it
	id, next      state.ID
	time, arrival int64
	// A join lists the rows of each key.
	key, before, after state.ID
	passing, padded    bool
	matched, outOfTurn bool
}

// keptWindow has a window's rows in a list, oldest first, and in a tree. For the kinds that count keys, the list
// is one of counters.
type keptWindow struct {
	head, tail state.ID
	root       uint64
	size       int64
	// mark is the latest external time, the end of the latest batch, or the number of rows counted.
	mark    int64
	started bool
}

// fate is what becomes of a row that comes to a window.
type fate uint8

const (
	fateRefused fate = iota
	fateHeld
	fatePassing // admitted, and evicted at once
)

// newKeeper returns a keeper that stores some adjacent columns of its input.
func newKeeper(window plan.Keeping, input plan.Node, first, width int, site Site) *keeper {
	in, schema, windowKey := site.State, input.Schema(), slices.Concat(window.Partition, window.Apart)
	if window.Kind == plan.KeepUnique || window.Kind == plan.KeepFirstUnique || window.Kind == plan.KeepJoined {
		windowKey = nil // their counters say all
	}
	k := &keeper{
		Site: site, cadence: newCadence(window, schema), first: first, width: width, order: slices.Clone(window.Order),
		rows:   state.NewRows(in.In("kept"), plan.Nullable(schema[first:first+width]), state.WordsOf[keptRow]()),
		timers: state.NewTimers(in), arrivals: &in.Numbers("keeper")[0], windowKey: windowKey,
	}
	k.tree, k.kept = k.rows.Forest(), state.ViewOf[keptRow](k.rows)
	k.setWindows(state.NewMap(in.In("windows"), plan.KeyFields(input, windowKey), state.WordsOf[keptWindow]()))
	for i := range k.order {
		k.order[i].Column -= first
	}
	if len(k.Key) > 0 {
		k.counters = state.NewMap(in.In("counters"), plan.KeyFields(input, slices.Concat(k.Partition, k.Key)), state.WordsOf[keyCounter]())
	}
	return k
}

func (k *keeper) setWindows(m *state.Map) { k.windows, k.held = m, state.ViewOf[keptWindow](m) }

func (k *keeper) row(id state.ID) *keptRow       { return k.kept.Edit(id) }
func (k *keeper) peek(id state.ID) *keptRow      { return k.kept.Get(id) }
func (k *keeper) window(id state.ID) *keptWindow { return k.held.Edit(id) }

// begin stores some rows of a batch, each of which must then be given to take, in order.
func (k *keeper) begin(b *Batch, sel []int32) {
	k.reserve(b, sel)
	k.rows.Fill(k.cols, sel, k.added.IDs)
}

// reserve is begin, but leaves the rows without values.
func (k *keeper) reserve(b *Batch, sel []int32) {
	if len(sel) == 0 {
		return
	}
	k.added.Resize(b.Rows)
	k.cols = b.Cols[k.first : k.first+k.width]
	k.rows.ReserveAll(k.cols, sel, k.added.IDs, k.added.Records)
	if k.windows != k.shared {
		k.windowOf.Resize(b.Rows)
		k.keyCols = columnsAt(k.keyCols[:0], b, k.windowKey)
		k.windows.Upsert(k.keyCols, sel, k.windowOf.IDs, k.windowOf.Records)
	}
	if k.counters != nil && k.counters != k.shared {
		k.counterOf.Resize(b.Rows)
		k.keyCols = columnsAt(columnsAt(k.keyCols[:0], b, k.Partition), b, k.Key)
		k.counters.Upsert(k.keyCols, sel, k.counterOf.IDs, k.counterOf.Records)
	}
	if k.rows.Len() > state.CachedRecords && (k.counters != nil || len(k.Partition) > 0) {
		k.fetchNeighbours(sel)
	}
}

// fetchNeighbours brings into the processor's cache the rows that new ones will replace or follow.
func (k *keeper) fetchNeighbours(sel []int32) {
	k.neighbours = k.neighbours[:0]
	for _, row := range sel {
		if k.counters != nil {
			k.neighbours = append(k.neighbours, state.As[keyCounter](k.counterOf.Records[row]).row)
		} else if w := state.As[keptWindow](k.windowOf.Records[row]); w.head != state.None {
			k.neighbours = append(k.neighbours, w.head, w.tail)
		}
	}
	k.rows.Fetch(k.neighbours)
}

// end stores the fresh rows that are still held, and forgets the windows and keys that have nothing to remember.
func (k *keeper) end() {
	k.storeFresh()
	if k.windows != k.shared {
		k.emptied = removeIdle(k.windows, k.emptied, (*keptWindow).isIdle)
	}
	if k.counters != nil && k.counters != k.shared {
		k.idle = removeIdle(k.counters, k.idle, (*keyCounter).isIdle)
	}
}

func (w *keptWindow) isIdle() bool { return w.size == 0 && w.mark == 0 && !w.started }
func (c *keyCounter) isIdle() bool { return c.count == 0 }

// removeIdle removes those of some keys that are still idle, and returns the list emptied. A key must last until
// the end of a batch, since later rows may have found it.
func removeIdle[T any](m *state.Map, ids []state.ID, isIdle func(*T) bool) []state.ID {
	ids = onlyIdle(m, ids, isIdle)
	slices.Sort(ids)
	m.RemoveAll(slices.Compact(ids))
	return ids[:0]
}

func onlyIdle[T any](m *state.Map, ids []state.ID, isIdle func(*T) bool) []state.ID {
	return slices.DeleteFunc(ids, func(id state.ID) bool { return !isIdle(state.As[T](m.Get(id))) })
}

func (k *keeper) noteIfEmpty(id state.ID, w *keptWindow) {
	if w.size == 0 && len(k.windowKey) > 0 {
		k.emptied = append(k.emptied, id)
	}
}

func (k *keeper) retire(id state.ID) {
	if k.fresh.sel != nil {
		k.fresh.settle(k.peek(id))
	}
	k.retired = append(k.retired, id)
}

func (k *keeper) free() {
	k.rows.RemoveAll(k.retired)
	k.retired = k.retired[:0]
}

// take offers a row to its window. It retires one that is refused.
func (k *keeper) take(b *Batch, row int32, now int64) (id state.ID, f fate) {
	id, k.left, k.closed = k.added.IDs[row], k.left[:0], false
	w, r := k.window(k.windowOf.IDs[row]), k.row(id)
	*k.arrivals++
	r.id, r.time, r.arrival, f = id, now, *k.arrivals, fateHeld
	switch {
	case k.Kind == plan.KeepLength:
		if k.enlist(w, id); w.size > k.Size {
			k.evictOldest(w)
		}
	case k.Kind == plan.KeepJoined:
		f = k.takeFound(k.counterOf.IDs[row], id, b.Cols[k.External].Bools[row])
	case k.counters != nil:
		f = k.count(w, k.counterOf.IDs[row], id)
	case k.External != plan.NoColumn:
		if err := k.takeExternal(k.windowOf.IDs[row], r, b.Cols[k.External], row); err != nil {
			k.fail(b, row, err)
			f = fateRefused
		}
	case k.Kind == plan.KeepSorted:
		f = k.takeSorted(w, id, row)
	default:
		if w.size == 0 && k.Kind != plan.KeepLengthBatch {
			k.timers.Add(state.Timer{Time: k.endOf(w, now), Order: r.arrival, ID: k.windowOf.IDs[row]})
		}
		k.enlist(w, id)
	}
	k.noteIfEmpty(k.windowOf.IDs[row], w)
	switch f {
	case fateRefused:
		k.retire(id)
	case fatePassing:
		r.passing = true
	case fateHeld:
	}
	return id, f
}

// closeIfFull ends the batch that a row has filled, if it has.
func (k *keeper) closeIfFull(row int32) bool {
	if k.Kind != plan.KeepLengthBatch {
		return false
	}
	w := k.window(k.windowOf.IDs[row])
	if k.left, k.closed = k.left[:0], false; w.size == k.Size {
		k.close(w)
		k.noteIfEmpty(k.windowOf.IDs[row], w)
	}
	return k.closed
}

// expire fires one timer that is due, and returns its time.
func (k *keeper) expire(now int64) (at int64, due bool) {
	if k.timers.Next() > min(now, state.Never-1) {
		return 0, false
	}
	return k.fire(now)
}

func (k *keeper) fire(now int64) (at int64, due bool) {
	if !k.Kind.IsTimed() && now != EndOfInput {
		return 0, false
	}
	timer, _ := k.timers.Pop(now)
	w := k.window(timer.ID)
	if k.left, k.closed = k.left[:0], false; k.Kind == plan.KeepSession {
		if newest := k.peek(w.tail); newest.time+k.Size > timer.Time { // it has grown since the timer was set
			k.timers.Add(state.Timer{Time: newest.time + k.Size, Order: newest.arrival, ID: timer.ID})
			return timer.Time, true
		}
	}
	switch {
	case k.Kind == plan.KeepTime && k.inBulk:
		k.evictListedUpTo(w, now-k.Size)
	case k.Kind == plan.KeepTime:
		k.evictListedUpTo(w, timer.Time-k.Size)
	case k.Kind == plan.KeepHopping: // it keeps the rows of its next batch
		k.closed, k.witness = true, w.head
		k.evictListedUpTo(w, timer.Time+k.Step-k.Size-1)
	default:
		k.close(w)
	}
	if k.noteIfEmpty(timer.ID, w); w.head != state.None {
		oldest := k.peek(w.head)
		next := oldest.time + k.Size
		if k.Kind == plan.KeepHopping {
			next = timer.Time + k.Step
		}
		k.timers.Add(state.Timer{Time: next, Order: oldest.arrival, ID: timer.ID})
	}
	return timer.Time, true
}

func (k *keeper) enlist(w *keptWindow, id state.ID) {
	if w.size++; w.head == state.None {
		w.head = id
	} else {
		k.row(w.tail).next = id
	}
	w.tail = id
}

func (k *keeper) evictOldest(w *keptWindow) {
	k.left, w.head = append(k.left, w.head), k.peek(w.head).next
	w.size--
}

func (k *keeper) evictListedUpTo(w *keptWindow, time int64) {
	for w.head != state.None {
		oldest := k.peek(w.head)
		if oldest.time > time {
			return
		}
		k.left, w.head = append(k.left, w.head), oldest.next
		w.size--
	}
}

func (k *keeper) close(w *keptWindow) {
	for k.witness = w.head; w.head != state.None; {
		k.evictOldest(w)
	}
	w.size, k.closed = 0, true
}
