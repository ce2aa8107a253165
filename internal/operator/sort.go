package operator

import (
	"cmp"
	"slices"

	"github.com/eventflux-go/eventflux/internal/aggregate"
	"github.com/eventflux-go/eventflux/internal/plan"
	"github.com/eventflux-go/eventflux/internal/state"
	"github.com/eventflux-go/eventflux/vec"
)

// sorter holds rows until its input ends, and then emits them in order.
//
// Invariant: the first *held words of list name the stored rows: in order of arrival, or for a changelog
// each distinct row whose weights sum above zero.
type sorter struct {
	Site
	node     *plan.Sort
	order    plan.Order
	rows     *state.Rows // of an append-only input
	distinct *state.Map  // of a changelog
	load     func(ids []state.ID, cols []*vec.Vector, at []int32, arena *vec.Arena)
	list     state.Array
	held     *int64

	added   aggregate.Groups
	levels  []sortLevel
	spare   radixSort
	ids     []state.ID
	at      []int32
	out     *output
	run     int64
	runs    []int64
	emitted []state.ID
	seq     int64
}

// The words of a distinct row.
const (
	distinctCopies = iota
	distinctPlace  // in the list
	distinctWords
)

// sortEntry is a row, with its place in the vector of the key being sorted by, and its current word of that.
type sortEntry struct {
	word uint64
	id   state.ID
	at   int32
}

// sortLevel has one key's values, for the rows that the keys before it leave tied.
type sortLevel struct {
	cols  []*vec.Vector // all nil but the key's
	arena vec.Arena
}

func newSorter(node *plan.Sort, site Site) *sorter {
	fields := plan.Nullable(node.Input.Schema())
	s := &sorter{
		Site: site, node: node, order: node.Order.Total(node.Input), out: newOutput(node.Schema()),
		list: state.NewArray(site.State, "list"), held: &site.State.Numbers("sort")[0],
	}
	if node.Input.Updating() {
		s.distinct = state.NewMap(site.State, fields, distinctWords)
		s.load = s.distinct.LoadKeys
	} else {
		s.rows = state.NewRows(site.State, fields, 0)
		s.load = s.rows.Load
	}
	for _, key := range s.order {
		level := sortLevel{cols: make([]*vec.Vector, len(fields))}
		level.cols[key.Column] = vec.New(fields[key.Column].Type, 0)
		s.levels = append(s.levels, level)
	}
	return s
}

func (s *sorter) Push(b *Batch) {
	s.Store.Trim()
	if s.added.Resize(b.Rows); s.distinct != nil {
		s.count(b)
	} else {
		s.rows.Add(b.Cols, b.Sel, s.added.IDs, s.added.Records)
		for _, row := range b.Sel {
			s.append(s.added.IDs[row])
		}
	}
	if end := b.Marks.end(); end.Seq != nil {
		entries := make([]sortEntry, *s.held)
		for i := range entries {
			entries[i].id = state.ID(s.list.Get(i))
		}
		s.seq, *s.held = end.Seq[0], 0
		s.emitSorted(entries, 0)
		s.flush()
		s.out.sendMarks(s.Site, end)
	}
}

func (s *sorter) append(id state.ID) {
	s.list.Set(int(*s.held), uint64(id))
	*s.held++
}

func (s *sorter) count(b *Batch) {
	for _, row := range s.distinct.Upsert(b.Cols, b.Sel, s.added.IDs, s.added.Records) {
		s.added.Records[row][distinctPlace] = uint64(*s.held)
		s.append(s.added.IDs[row])
	}
	for _, row := range b.Sel {
		s.added.Records[row][distinctCopies] += uint64(b.change(row).Weight())
	}
	s.ids = s.ids[:0]
	for _, row := range b.Sel {
		if record := s.added.Records[row]; record[distinctCopies] == 0 {
			*s.held--
			last := s.list.Get(int(*s.held))
			s.list.Set(int(record[distinctPlace]), last)
			s.distinct.Edit(state.ID(last))[distinctPlace] = record[distinctPlace]
			record[distinctCopies], s.ids = 1, append(s.ids, s.added.IDs[row]) // so that no other row lists it again
		}
	}
	for _, id := range s.ids {
		s.distinct.Remove(id)
	}
}

// emitSorted emits rows that the keys before one leave tied.
func (s *sorter) emitSorted(entries []sortEntry, key int) {
	if key == len(s.node.Order) || key < len(s.node.Order) && len(entries) == 1 {
		s.run++
	}
	if key == len(s.order) || len(entries) <= 1 {
		for _, e := range entries {
			s.emit(e.id)
		}
		return
	}
	level := &s.levels[key]
	values := level.cols[s.order[key].Column]
	level.arena.Reset()
	values.Reset(len(entries))
	for first := 0; first < len(entries); first += s.BatchRows {
		s.ids, s.at = s.ids[:0], s.at[:0]
		for i := first; i < min(first+s.BatchRows, len(entries)); i++ {
			entries[i].at, s.ids, s.at = int32(i), append(s.ids, entries[i].id), append(s.at, int32(i))
		}
		s.Store.Trim()
		s.load(s.ids, level.cols, s.at, &level.arena)
	}
	s.emitByWords(entries, key, values, 0)
}

// emitByWords sorts rows by one word of a key, and goes on to the next only for those that it leaves tied.
func (s *sorter) emitByWords(entries []sortEntry, key int, values *vec.Vector, depth int) {
	hasMore := func(e sortEntry) bool {
		_, more := sortWord(s.order[key], values, e.at, depth)
		return more
	}
	for ; ; depth++ { // a long common prefix takes no stack
		var differ uint64
		for i := range entries {
			entries[i].word, _ = sortWord(s.order[key], values, entries[i].at, depth)
			differ |= entries[i].word ^ entries[0].word
		}
		if differ != 0 || !hasMore(entries[0]) {
			s.spare.sort(entries, differ)
			break
		}
	}
	for n := 0; len(entries) > 0; entries = entries[n:] {
		for n = 1; n < len(entries) && entries[n].word == entries[0].word; {
			n++
		}
		if n > 1 && hasMore(entries[0]) {
			s.emitByWords(entries[:n], key, values, depth+1)
		} else {
			s.emitSorted(entries[:n], key+1)
		}
	}
}

// radixSort is the memory that sorting reuses.
type radixSort []sortEntry

// sort is stable, and passes over the bytes in which no words differ.
func (spare *radixSort) sort(entries []sortEntry, differ uint64) {
	const fewEntries = 64 // below which clearing the counts costs more than comparing
	if len(entries) < fewEntries {
		slices.SortStableFunc(entries, func(a, b sortEntry) int { return cmp.Compare(a.word, b.word) })
		return
	}
	*spare = vec.Resize(*spare, len(entries))
	from, to := entries, []sortEntry(*spare)
	for shift := 0; differ>>shift != 0; shift += 8 {
		if byte(differ>>shift) == 0 {
			continue
		}
		var starts [256]int
		for _, e := range from {
			starts[byte(e.word>>shift)]++
		}
		for digit, sum := 0, 0; digit < len(starts); digit++ {
			starts[digit], sum = sum, sum+starts[digit]
		}
		for _, e := range from {
			start := &starts[byte(e.word>>shift)]
			to[*start] = e
			*start++
		}
		from, to = to, from
	}
	copy(entries, from)
}

func (s *sorter) emit(id state.ID) {
	copies := uint64(1)
	if s.distinct != nil {
		copies = s.distinct.Get(id)[distinctCopies]
	}
	for range copies {
		if s.emitted, s.runs = append(s.emitted, id), append(s.runs, s.run); len(s.emitted) == s.BatchRows {
			s.flush()
		}
	}
}

func (s *sorter) flush() {
	if len(s.emitted) == 0 {
		return
	}
	out := s.out
	out.reset(len(s.emitted))
	s.load(s.emitted, out.Cols, out.Sel, &out.arena)
	for i, run := range s.runs {
		out.Cols[len(out.Cols)-1].Ints[i], out.Seq[i] = run, s.seq
	}
	s.emitted, s.runs = s.emitted[:0], s.runs[:0]
	out.send(s.Site)
	s.Store.Trim()
}
