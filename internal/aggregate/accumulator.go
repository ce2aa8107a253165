package aggregate

import (
	"github.com/eventflux-go/eventflux/internal/state"
	"github.com/eventflux-go/eventflux/vec"
)

// accumulator computes one call. It keeps its state in some words of each group's record, which are
// zero for a group that has no rows.
type accumulator interface {
	width() int
	// add takes the selected rows into their groups, or out of them if in.weight is -1.
	add(in *input, sel []int32)
	// merge adds src's rows to dst, and leaves src as it is. One that retracts need not merge.
	merge(dst, src state.Record)
	result(out *output, sel []int32)
	// free releases what a record holds elsewhere.
	free(record state.Record)
}

// collection is an accumulator that can also lose the rows of another group, if it was built to retract.
type collection interface {
	accumulator
	// pour is merge for a weight of 1, and undoes it for -1.
	pour(dst, src state.Record, weight int64)
}

// guarded is an accumulator that refuses a row which would take it out of range.
type guarded interface {
	// mayOverflow is exact for one row. For more it only has to be right when it says no.
	mayOverflow(in *input, sel []int32) bool
}

type input struct {
	records []state.Record // of each row's group
	arg     *vec.Vector
	weight  int64
	order   *vec.Vector
	// firstOrdinal is added to a row's index to place it among all the rows that have arrived.
	firstOrdinal int64
	outOfTurn    []bool
}

func (in *input) ordinal(row int32) int64 {
	if in.order != nil {
		return in.order.Ints[row]
	}
	return in.firstOrdinal + int64(row)
}

type output struct {
	records []state.Record
	values  *vec.Vector
	arena   *vec.Arena
	onError func(row int32, err error)
}

func (out *output) fail(row int32, err error) {
	out.values.SetNull(row)
	out.onError(row, err)
}

// selfContained is embedded by accumulators that hold nothing outside their words.
type selfContained struct{}

func (selfContained) free(state.Record) {}
func (selfContained) holdsNothing()     {}

type count struct {
	selfContained
	at int
}

func newCount(s site) accumulator { return count{at: s.at} }

func (count) width() int { return 1 }

func (c count) add(in *input, sel []int32) {
	records, weight := in.records, uint64(in.weight)
	for _, row := range sel {
		records[row][c.at] += weight
	}
}

func (c count) merge(dst, src state.Record) { dst[c.at] += src[c.at] }

func (c count) result(out *output, sel []int32) {
	for _, row := range sel {
		out.values.Ints[row] = int64(out.records[row][c.at])
	}
}
