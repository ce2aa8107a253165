package operator

import (
	"github.com/eventflux-go/eventflux/internal/aggregate"
	"github.com/eventflux-go/eventflux/internal/plan"
	"github.com/eventflux-go/eventflux/internal/state"
)

// slots gives a key a total for each of its open windows, where those are few. Hopping windows take the slots by turns. A
// cumulating window only gains panes, so all of its ends share one.
//
// A key has the end of its last window, and then the slots. Each is laid out as a group, but has the complement of its
// ordinal, so that an empty one is zeros.
type slots struct {
	*overlap
	set   *aggregate.Set
	count int64
	width int
}

// Up to these, merging a group into each of its windows costs less than [partQueues] do.
const (
	mostSlots     = 6
	mostSlotWords = 48
)

func newSlots(o *overlap, set *aggregate.Set, count int64) (_ *slots, keyWords int) {
	s := &slots{overlap: o, set: set, count: count, width: o.own + groupWords}
	return s, 1 + int(count)*s.width
}

// slotOf returns the first word of a window's slot.
func (s *slots) slotOf(end int64) int { return 1 + s.turnOf(end, s.count)*s.width }

func (s *slots) admit(groups []state.Record, added []int32, last int64) {
	keys, ordinal := s.groups.Records[:len(groups)], s.own+groupOrdinal
	for _, row := range added {
		keys[row][0] = uint64(last)
	}
	for _, key := range keys {
		key[0] = uint64(max(int64(key[0]), last))
	}
	for end := last; end >= s.end && end > last-s.count*s.Slide; end -= s.Slide {
		at := s.slotOf(end)
		for row, group := range groups {
			slot := keys[row][at:]
			s.set.Merge(^s.groups.IDs[row], slot, group) // counting down, so that no group has the same ID
			slot[ordinal] = max(slot[ordinal], ^group[ordinal])
		}
	}
	s.set.Free(groups...)
}

func (s *slots) ordinals(keys []arrival, records []state.Record) {
	at := s.slotOf(s.end) + s.own + groupOrdinal
	for i, record := range records {
		keys[i].ordinal = ^record[at]
	}
}

func (s *slots) contents(records []state.Record) {
	at := s.slotOf(s.end)
	for i, record := range records {
		records[i] = record[at:]
	}
}

func (s *slots) leave(_ []state.ID, records []state.Record) {
	at := s.slotOf(s.end)
	s.leaving = s.leaving[:0]
	for i, record := range records {
		isOver := int64(record[0]) <= s.end
		if isOver || s.Kind == plan.Hop {
			s.leaving = append(s.leaving, record[at:at+s.width])
		}
		if isOver {
			records[i] = nil
		}
	}
	s.set.Free(s.leaving...)
	for _, slot := range s.leaving {
		clear(slot)
	}
}
