package operator

import (
	"math/bits"

	"github.com/eventflux-go/eventflux/internal/state"
	"github.com/eventflux-go/eventflux/vec"
)

// arrival is a row or a group, with the ordinal that places it.
type arrival struct {
	ordinal uint64
	id      state.ID
}

// arrivals is a list that sorts in linear time, which for thousands of groups is several times as fast as
// comparing them. The sort is stable.
type arrivals struct{ list, spare []arrival }

func (a *arrivals) sort() {
	a.spare = vec.Resize(a.spare, len(a.list))
	if dealArrivals(a.list, a.spare) {
		a.list, a.spare = a.spare, a.list
	}
	insertInOrder(a.list)
}

// dealArrivals deals a list into twice as many buckets as it has members. Few are then out of order, and not far. It
// reports whether it has moved them to spare, which a short list or one of equals does not need.
func dealArrivals(list, spare []arrival) (moved bool) {
	const mostBuckets, few = 1 << 12, 24
	if len(list) <= few {
		return false
	}
	least, most := extremesOf(list)
	if least == most {
		return false
	}
	// A multiplication spreads the top 32 bits of the differences over all buckets.
	buckets, shift := uint64(min(2*len(list), mostBuckets)), uint(bits.LeadingZeros64(most-least))
	scale := (buckets << 32) / ((most-least)<<shift>>32 + 1)
	bucketOf := func(x arrival) uint64 { return ((x.ordinal - least) << (shift & 63) >> 32) * scale >> 32 % mostBuckets }
	var counts [mostBuckets]uint32
	for _, x := range list {
		counts[bucketOf(x)]++
	}
	places, total, largest := counts[:buckets], uint32(0), uint32(0)
	for i, count := range places {
		places[i], total, largest = total, total+count, max(largest, count)
	}
	for _, x := range list {
		place := &counts[bucketOf(x)]
		spare[*place] = x
		*place++
	}
	if from := uint32(0); largest > few {
		for _, to := range places {
			if to-from > few && dealArrivals(spare[from:to], list[from:to]) {
				copy(spare[from:to], list[from:to])
			}
			from = to
		}
	}
	return true
}

// extremesOf would branch if it were inlined, since the compiler sees its results used in addresses.
//
//go:noinline
func extremesOf(list []arrival) (least, most uint64) {
	least, most = list[0].ordinal, list[0].ordinal
	for _, x := range list {
		least, most = min(least, x.ordinal), max(most, x.ordinal)
	}
	return least, most
}

// insertInOrder sorts a list that is nearly in order.
func insertInOrder(list []arrival) {
	var greatest uint64
	for i := range list {
		if list[i].ordinal >= greatest {
			greatest = list[i].ordinal
			continue
		}
		for at := i; at > 0 && list[at-1].ordinal > list[at].ordinal; at-- {
			list[at-1], list[at] = list[at], list[at-1]
		}
	}
}

// sortRows puts rows in the order of their times.
func (a *arrivals) sortRows(rows []int32, times []int64) {
	inOrder := 1
	for inOrder < len(rows) && times[rows[inOrder-1]] <= times[rows[inOrder]] {
		inOrder++
	}
	if inOrder >= len(rows) {
		return
	}
	a.list = vec.Resize(a.list, len(rows))
	for i, row := range rows {
		a.list[i] = arrival{uint64(times[row] ^ NoTime), state.ID(row)}
	}
	a.sort()
	for i, x := range a.list {
		rows[i] = int32(x.id)
	}
}
