package plan

import (
	"fmt"
	"slices"
	"strconv"
	"strings"

	"github.com/eventflux-go/eventflux/vec"
)

// KeepKind is a rule for which rows a window holds.
type KeepKind string

// The kinds, by their names in SQL, which are part of those of saved state.
const (
	KeepLength        KeepKind = "length"
	KeepTime          KeepKind = "time"
	KeepExternalTime  KeepKind = "externalTime"
	KeepSorted        KeepKind = "sort"
	KeepUnique        KeepKind = "unique"
	KeepFirstUnique   KeepKind = "firstUnique"
	KeepFrequent      KeepKind = "frequent"
	KeepLossyFrequent KeepKind = "lossyFrequent"
	// KeepJoined holds the rows that come of each pair of a [WindowJoin], until a row whose External column is true
	// says that the pair has gone. Its key tells the pairs apart.
	KeepJoined KeepKind = "joined"

	KeepLengthBatch       KeepKind = "lengthBatch"
	KeepTumbling          KeepKind = "tumbling"
	KeepTimeBatch         KeepKind = "timeBatch"
	KeepExternalTimeBatch KeepKind = "externalTimeBatch"
	KeepHopping           KeepKind = "hopping"
	KeepCron              KeepKind = "cron"
	KeepSession           KeepKind = "session"
)

// IsBatch reports whether the rows of a window leave as it closes, which but for a hopping one they all do.
func (k KeepKind) IsBatch() bool {
	return k == KeepLengthBatch || k == KeepExternalTimeBatch || k.IsTimed() && k != KeepTime
}

// IsTimed reports whether the clock or the watermark makes rows leave.
func (k KeepKind) IsTimed() bool {
	return k == KeepTime || k == KeepTumbling || k == KeepTimeBatch || k == KeepCron || k == KeepSession || k == KeepHopping
}

// Passes reports whether a row may be evicted as it comes.
func (k KeepKind) Passes() bool { return k == KeepSorted || k == KeepLossyFrequent }

// WholeShare is all rows, as a [Keeping.Share]. A whole number keeps a share such as 0.3 exact.
const WholeShare = 1e12

// Keeping is a window that holds rows by some rule. Each value of Partition has one of its own.
type Keeping struct {
	Kind      KeepKind
	Partition []int
	// Size is a number of rows, of keys or of microseconds; for lossy counting, the rows of a bucket.
	Size int64
	// Step is the time from one close of a hopping window to the next.
	Step int64
	// External is the column that an external time is read from, or NoColumn.
	External int
	Order    Order
	// Key has the columns whose values are told apart or counted.
	Key []int
	// Apart has the columns for each value of which a partition has a session, or a batch of what that has joined.
	Apart []int
	// Share is how much of the input a key must make up in lossy counting.
	Share    int64
	Schedule string
}

// Places returns the places in which the window names a column.
func (k *Keeping) Places() []*int {
	return slices.Concat(placesOf(k.Partition), placesOf(k.Key), placesOf(k.Apart), k.Order.places(), []*int{&k.External})
}

func (k *Keeping) describe(input Node) string {
	var args []string
	switch {
	case k.Kind == KeepCron:
		args = append(args, k.Schedule)
	case k.Kind == KeepLossyFrequent:
		args = append(args, fmt.Sprintf("share %v", float64(k.Share)/WholeShare))
	case k.External != NoColumn && k.Size > 0:
		args = append(args, input.Schema()[k.External].Name, length(k.Size))
	case k.Kind == KeepHopping:
		args = append(args, length(k.Size), length(k.Step))
	case k.Kind.IsTimed():
		args = append(args, length(k.Size))
	case k.Size > 0:
		args = append(args, strconv.FormatInt(k.Size, 10))
	}
	args = append(args, pick(input.Schema(), slices.Concat(k.Key, k.Apart)).Names()...)
	return fmt.Sprintf("%s(%s)%s%s", k.Kind, strings.Join(args, ", "), k.Order.describe(input), describeKeys(input, k.Partition))
}

// Bound implements [Stateful].
func (k *Keeping) Bound() string {
	switch {
	case k.Kind == KeepUnique || k.Kind == KeepFirstUnique:
		return "unbounded, an entry for each key"
	case len(k.Partition) > 0:
		return "unbounded, a window for each partition"
	}
	return "the rows of its window"
}

func (k *Keeping) digest(in meaning) string {
	return digest(k.Kind, pick(in.columns, k.Partition), k.Size, in.column(k.External), k.Order.digest(in),
		pick(in.columns, slices.Concat(k.Key, k.Apart)), k.Share, k.Schedule, k.Step)
}

// The columns that follow the rows of a sliding window.
const (
	SlidingArrival = iota // numbers the rows
	SlidingHeld           // is false for a row that was evicted as it came, and so is in no aggregate
)

// SlidingFields describes those columns.
var SlidingFields = vec.Schema{{Name: "arrival", Type: vec.BigInt.Type()}, {Name: "held", Type: vec.Boolean.Type()}}

// Retain is a changelog of the rows that a sliding window holds, with [SlidingFields] appended. Before each
// arrival come the deletes of the rows that it evicts.
type Retain struct {
	Unary
	Keeping
	// ArrivalsOnly leaves out the deletes.
	ArrivalsOnly bool
}

// Schema implements [Node].
func (r *Retain) Schema() vec.Schema { return slices.Concat(r.Input.Schema(), SlidingFields) }

// Updating implements [Node].
func (r *Retain) Updating() bool { return !r.ArrivalsOnly }

// UsesEventTime implements [Stateful].
func (*Retain) UsesEventTime() bool { return false }

// KeepsNothing reports whether the node only passes all rows on.
func (r *Retain) KeepsNothing() bool {
	return r.ArrivalsOnly && (r.Kind == KeepLength || r.Kind == KeepSorted || r.Kind == KeepUnique)
}

// Bound implements [Stateful].
func (r *Retain) Bound() string {
	if r.KeepsNothing() {
		return "nothing, since no aggregate reads the window"
	}
	return r.Keeping.Bound()
}

func (r *Retain) String() string { return "retain " + r.describe(r.Input) }

func (r *Retain) prune(wanted []bool) (moved []int) {
	return pruneAppending(r.Input, wanted, r.Places()...)
}

func (r *Retain) meaning(in []meaning) meaning {
	return ownMeaning(r, in, "retain", r.digest(in[0]), r.ArrivalsOnly, in[0].columns)
}

// Release emits rows as they leave a window. It numbers the batches that they leave in, and appends that number
// as all the bounds of a [Given] window. Its watermark is the number of the last whole batch, so that what
// follows can group and rank batches as it does windows in time.
type Release struct {
	Unary
	Keeping
	Time int // or NoColumn for arrival time
	// Early emits a row as it enters. That needs batches to close in the order that they open, and all to close.
	Early bool
}

// Batches describes the windows that a [Release] appends.
func Batches() *Windowing {
	return &Windowing{Kind: Given, Time: NoColumn, Stamp: vec.Type{Kind: vec.Timestamp, Precision: vec.MaxTimestampDigits}}
}

// Schema implements [Node].
func (r *Release) Schema() vec.Schema { return slices.Concat(r.Input.Schema(), Batches().Fields()) }

// UsesEventTime implements [Stateful].
func (r *Release) UsesEventTime() bool { return r.Time != NoColumn }

func (r *Release) String() string { return "release from " + r.describe(r.Input) }

func (r *Release) prune(wanted []bool) (moved []int) {
	return pruneAppending(r.Input, wanted, append(r.Places(), &r.Time)...)
}

func (r *Release) meaning(in []meaning) meaning {
	return ownMeaning(r, in, "release", r.digest(in[0]), in[0].column(r.Time), r.Early, in[0].columns)
}

// JoinedBatches is a [Release] of joined rows, whose window is another node's. A row whose Arrival column is 0 only
// shows that this has closed, at the time in its Stamp column.
type JoinedBatches struct {
	Release
	Arrival, Stamp int
}

func (j *JoinedBatches) String() string {
	return "release at each close of the join" + describeKeys(j.Input, slices.Concat(j.Partition, j.Apart))
}

func (j *JoinedBatches) prune(wanted []bool) (moved []int) {
	return pruneAppending(j.Input, wanted, append(j.Places(), &j.Time, &j.Arrival, &j.Stamp)...)
}

func (j *JoinedBatches) meaning(in []meaning) meaning {
	return ownMeaning(j, in, "joined batches", j.digest(in[0]), in[0].column(j.Time), in[0].columns)
}

// OpenBatch is a changelog of the rows in the open batch of a window, with [SlidingFields] appended.
type OpenBatch struct {
	Unary
	Keeping
	Time int // or NoColumn for arrival time
}

// Schema implements [Node].
func (o *OpenBatch) Schema() vec.Schema { return slices.Concat(o.Input.Schema(), SlidingFields) }

// Updating implements [Node].
func (*OpenBatch) Updating() bool { return true }

// UsesEventTime implements [Stateful].
func (o *OpenBatch) UsesEventTime() bool { return o.Time != NoColumn }

func (o *OpenBatch) String() string { return "open batch of " + o.describe(o.Input) }

func (o *OpenBatch) prune(wanted []bool) (moved []int) {
	return pruneAppending(o.Input, wanted, append(o.Places(), &o.Time)...)
}

func (o *OpenBatch) meaning(in []meaning) meaning {
	return ownMeaning(o, in, "open batch", o.digest(in[0]), in[0].column(o.Time), in[0].columns)
}
