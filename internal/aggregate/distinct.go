package aggregate

import (
	"math"
	"slices"
	"strconv"

	"github.com/eventflux-go/eventflux/internal/state"
	"github.com/eventflux-go/eventflux/vec"
)

// distinctValues lets each value through to some DISTINCT calls once for each group. Calls with one
// argument share it whatever their filters, so a row costs one lookup for all of them.
//
// Invariant: seen has an entry for each group and value that a call has been given. Its first word
// links the group's entries into a list, below a bit for each call that holds the value. If rows can
// leave, there follow a link to the previous entry, and how many rows give the value to each call.
type distinctValues struct {
	set      *Set
	calls    []*runningCall
	retracts bool
	// onlyMarks leaves it to a [Hop] to give the calls their values.
	onlyMarks bool
	seen      *state.Map
	head      int // the word of a group's record that starts its list

	key     []*vec.Vector // group, value
	entries Groups
	present []int32
	changed []int32

	copied struct { // one run of a merge
		Rows
		ids    []state.ID
		values *vec.Vector
		arena  vec.Arena
	}
}

const (
	entryLink = iota
	entryPrevious
	entryCounts

	firstCallBit = 1 << 32
	mostSharing  = 32
	longestRun   = 1024
)

func (s *Set) shareDistinctValues(in state.Scope, retracts bool) {
	for _, c := range s.calls {
		if !c.Distinct {
			continue
		}
		i := slices.IndexFunc(s.distinct, func(d *distinctValues) bool { return d.calls[0].Arg == c.Arg && len(d.calls) < mostSharing })
		if i < 0 {
			i, s.distinct = len(s.distinct), append(s.distinct, &distinctValues{set: s, retracts: retracts, head: s.width})
			s.width++
		}
		s.distinct[i].calls = append(s.distinct[i].calls, c)
	}
	for i, d := range s.distinct {
		fields, spare := d.keyFields(), 1
		if retracts {
			spare = entryCounts + len(d.calls)
		}
		d.seen = state.NewMap(in.In("distinct"+strconv.Itoa(i)), fields, spare)
		d.key, d.copied.values = []*vec.Vector{vec.New(fields[0].Type, 0), nil}, vec.New(fields[1].Type, 0)
	}
}

func (d *distinctValues) keyFields() vec.Schema {
	return vec.Schema{{Type: vec.BigInt.Type(), NotNull: true}, {Type: d.calls[0].Param, NotNull: true}}
}

func (d *distinctValues) apply(rows *Rows, sel []int32, weight int64) {
	values := rows.Cols[d.calls[0].Arg]
	if len(d.calls) == 1 {
		sel = d.set.admit(d.calls[0], rows.Cols, sel)
	} else if values.HasNulls() {
		d.present = vec.Where(d.present, sel, values.Nulls, false)
		sel = d.present
	}
	d.find(rows.Groups, values, sel)
	for i, c := range d.calls {
		admitted := sel
		if len(d.calls) > 1 {
			admitted = d.set.admit(c, rows.Cols, sel)
		}
		if d.retracts {
			d.count(i, admitted, weight)
		} else {
			d.mark(i, admitted)
		}
		if !d.onlyMarks {
			c.add(d.set.inputOf(c, rows, weight), d.changed)
		}
	}
	if d.retracts {
		d.removeUnused(rows.Groups, sel)
	}
}

// keysOf returns the key of each selected row, and makes room for its entry.
func (d *distinctValues) keysOf(groups Groups, values *vec.Vector, sel []int32) []*vec.Vector {
	d.key[0].Reset(values.Len())
	d.key[1] = values
	for _, row := range sel {
		d.key[0].Ints[row] = int64(groups.IDs[row])
	}
	d.entries.Resize(values.Len())
	return d.key
}

// find sets the entry of each selected row, and adds those that are missing.
func (d *distinctValues) find(groups Groups, values *vec.Vector, sel []int32) {
	key := d.keysOf(groups, values, sel)
	for _, row := range d.seen.Upsert(key, sel, d.entries.IDs, d.entries.Records) {
		head, id := &groups.Records[row][d.head], uint64(d.entries.IDs[row])
		if d.retracts && *head != 0 {
			d.seen.Edit(state.ID(*head))[entryPrevious] = id
		}
		d.entries.Records[row][entryLink], *head = *head, id
	}
}

// mark sets changed to the rows whose value is new to a call.
func (d *distinctValues) mark(call int, sel []int32) {
	changed, entries, bit := vec.Resize(d.changed, len(sel)), d.entries.Records, uint64(firstCallBit)<<call
	n := 0
	for _, row := range sel {
		word := &entries[row][entryLink]
		changed[n] = row
		n += vec.Bit(*word&bit == 0)
		*word |= bit
	}
	d.changed = changed[:n]
}

// count sets changed to the rows with which a value enters or leaves a call.
func (d *distinctValues) count(call int, sel []int32, weight int64) {
	d.changed = d.changed[:0]
	for _, row := range sel {
		entry := d.entries.Records[row]
		before := entry[entryCounts+call]
		entry[entryCounts+call] += uint64(weight)
		if before == 0 || entry[entryCounts+call] == 0 {
			entry[entryLink] ^= firstCallBit << call
			d.changed = append(d.changed, row)
		}
	}
}

func (d *distinctValues) removeUnused(groups Groups, sel []int32) {
	const removed = math.MaxUint64 // so that another row with the same value passes the entry over
	for _, row := range sel {
		entry := d.entries.Records[row]
		next, previous := entry[entryLink], entry[entryPrevious]
		if next >= firstCallBit || previous == removed {
			continue
		}
		if previous == 0 {
			groups.Records[row][d.head] = next
		} else {
			link := &d.seen.Edit(state.ID(previous))[entryLink]
			*link = *link&^math.MaxUint32 | next
		}
		if next != 0 {
			d.seen.Edit(state.ID(next))[entryPrevious] = previous
		}
		entry[entryPrevious] = removed
		d.seen.Remove(d.entries.IDs[row])
	}
}

// merge offers each of src's values to the calls that src gave it to.
func (d *distinctValues) merge(dstID state.ID, dst, src state.Record) {
	c := &d.copied
	for next := state.ID(src[d.head]); next != state.None; {
		c.ids, c.IDs, c.Records = c.ids[:0], c.IDs[:0], c.Records[:0]
		for ; next != state.None && len(c.ids) < longestRun; next = state.ID(d.seen.Get(next)[entryLink]) {
			c.ids, c.IDs, c.Records = append(c.ids, next), append(c.IDs, dstID), append(c.Records, dst)
		}
		d.find(c.Groups, c.values, d.loadRun(d.seen))
		for i, call := range d.calls {
			d.present = d.present[:0]
			for row, id := range c.ids {
				if d.seen.Get(id)[entryLink]&(firstCallBit<<i) != 0 {
					d.present = append(d.present, int32(row))
				}
			}
			d.mark(i, d.present)
			d.giveRun(call, 1)
		}
	}
}

// loadRun reads the values of the entries that a run lists, and returns its rows.
func (d *distinctValues) loadRun(from *state.Map) []int32 {
	c, all := &d.copied, vec.All(len(d.copied.ids))
	c.arena.Reset()
	c.values.Reset(len(all))
	from.LoadKeys(c.ids, []*vec.Vector{nil, c.values}, all, &c.arena)
	return all
}

// giveRun gives a call the changed rows of a run.
func (d *distinctValues) giveRun(call *runningCall, weight int64) {
	d.set.in = input{records: d.copied.Records, arg: d.copied.values, weight: weight}
	call.add(&d.set.in, d.changed)
}

func (d *distinctValues) free(record state.Record) {
	for id := state.ID(record[d.head]); id != state.None; {
		next := state.ID(d.seen.Get(id)[entryLink])
		d.seen.Remove(id)
		id = next
	}
}
