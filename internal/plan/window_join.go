package plan

import (
	"fmt"
	"slices"

	"github.com/eventflux-go/eventflux/internal/expr"
	"github.com/eventflux-go/eventflux/vec"
)

// WindowJoin pairs each row with those that the other side's window holds. Its input has the rows of both
// sides: first the columns of the left, then those of the right, then those that they share. It yields the
// first two, [SlidingFields], [PairFields] and those that it carries. If the right window has no kind, no row is of
// that side.
type WindowJoin struct {
	Unary
	Widths    [2]int
	Windows   [2]Keeping
	Preserved [2]bool
	// IsRight is the column that tells a row's side.
	IsRight int
	// Passes, unless NoColumn, is true of a row that is of neither side. That keeps its place among the pairs, its
	// left columns and its Carried ones, which are NULL in all others, and has 0 as its [SlidingArrival].
	Passes  int
	Carried []int
	// Held, unless NoColumn, is the [SlidingHeld] that the left rows already have.
	Held int
	// Stamp is the column that gives [PairTime], or NoColumn if nothing reads that.
	Stamp int
	// Time is the event time that rows are put in order of, or NoColumn.
	Time int
	// Keys must be equal, and not NULL, in a pair. So must the windows' partitions, in which NULL is a value.
	Keys     []int
	Residual *expr.Expr // or nil
	// Retracts deletes a pair when either of its rows leaves its window.
	Retracts bool
	Closes   Closes
	// Expiring is set for a join that is given one event at a time, and else nil.
	Expiring *Expiring
}

// Closes says where a [WindowJoin] shows the end of a batch, by a padded row of that whose [SlidingArrival] is 0.
type Closes uint8

// The places.
const (
	Nowhere Closes = iota
	AfterLeftBatch
	AfterEachRow // that has had candidates
)

// Expiring makes a [WindowJoin] account for each row as it leaves. A preserved row is padded then, if it has found
// no partner in all its stay, and not as it comes. Both windows are the same [KeepLength] or [KeepTime], and a time
// is in whatever unit the caller counts.
type Expiring struct {
	// Anti leaves out the pairs.
	Anti bool
	// PerKey is the most rows that a side holds for one key, or 0 for any number.
	PerKey [2]int
	// OneShot makes the rows of a side leave with their first pair.
	OneShot [2]bool
}

// PairFields follow the [SlidingFields] of a join.
var PairFields = vec.Schema{
	{Name: "left", Type: vec.BigInt.Type()}, {Name: "right", Type: vec.BigInt.Type()},
	{Name: "time", Type: vec.Type{Kind: vec.Timestamp, Precision: vec.MaxTimestampDigits}},
}

// The places of the columns that a join appends, after those of [SlidingFields].
const (
	PairArrivals = 2 // of each side's row, or else 0, which tell the pairs apart
	PairTime     = 4 // of the event or the timer that the row comes of
	PairCarried  = 5
)

// Schema implements [Node].
func (j *WindowJoin) Schema() vec.Schema {
	input := Nullable(j.Input.Schema())
	return slices.Concat(input[:j.Widths[Left]+j.Widths[Right]], SlidingFields, PairFields, pick(input, j.Carried))
}

// Repeats reports whether it deletes just the rows that it has inserted. If not, their times differ, and it may
// delete pairs that failed its condition.
func (j *WindowJoin) Repeats() bool {
	return j.Stamp == NoColumn && (j.Residual == nil || j.Residual.Repeatable())
}

// Updating implements [Node].
func (j *WindowJoin) Updating() bool { return j.Retracts }

// UsesEventTime implements [Stateful].
func (j *WindowJoin) UsesEventTime() bool { return j.Time != NoColumn }

// Bound implements [Stateful].
func (j *WindowJoin) Bound() string {
	return max(j.Windows[Left].Bound(), j.Windows[Right].Bound()) // "unbounded" sorts last
}

func (j *WindowJoin) String() string {
	if j.Windows[Right].Kind == "" {
		return "hold " + j.Windows[Left].describe(j.Input)
	}
	line := fmt.Sprintf("join %s with %s%s", j.Windows[Left].describe(j.Input), j.Windows[Right].describe(j.Input), describeKeys(j.Input, j.Keys))
	if j.Residual != nil {
		line += " where " + j.Residual.String()
	}
	return line
}

// sideOf returns the side that a column is of, and whether it is of either.
func (j *WindowJoin) sideOf(column int) (side int, ok bool) {
	return vec.Bit(column >= j.Widths[Left]), column < j.Widths[Left]+j.Widths[Right]
}

// operands returns the projections that make each side's rows of the input, if they are still there.
func (j *WindowJoin) operands() (sides [2]*Project, ok bool) {
	union, ok := j.Input.(*Union)
	for side := 0; ok && side < len(sides); side++ {
		sides[side], ok = union.Operands[side].(*Project)
	}
	return sides, ok
}

// push takes in a condition on one side, and reports whether no filter is needed. A row that fails must still take
// its place in its window, so it is given a NULL key: that spares it all else.
func (j *WindowJoin) push(condition *expr.Expr) bool {
	operands, ok := j.operands()
	if !ok || len(j.Keys) == 0 || j.Closes != Nowhere || j.Passes != NoColumn {
		return false
	}
	for side, operand := range operands {
		elsewhere := condition.Any(func(e *expr.Expr) bool {
			of, ok := j.sideOf(e.Index)
			return e.Op == expr.Column && (!ok || of != side)
		})
		if elsewhere || j.Preserved[1-side] {
			continue
		}
		own, key := condition.Substitute(operand.Exprs), &operand.Exprs[j.Keys[0]]
		if own.Fallible() || !own.Repeatable() {
			return false
		}
		*key = &expr.Expr{Op: expr.Case, Type: (*key).Type, Args: []*expr.Expr{own, *key, expr.Null((*key).Type)}}
		return !j.Preserved[side]
	}
	return false
}

// shareKeys moves each key into a wanted column of one side that has the same value, where the other side's rows
// have only a NULL. Then the input need not carry it twice.
func (j *WindowJoin) shareKeys(wanted []bool) {
	operands, ok := j.operands()
	for i := 0; ok && i < len(j.Keys); i++ {
		for column, key := 0, j.Keys[i]; column < j.Widths[Left]+j.Widths[Right] && key == j.Keys[i]; column++ {
			side, _ := j.sideOf(column)
			own, other := operands[side].Exprs, operands[1-side].Exprs
			if wanted[column] && !slices.Contains(j.Keys, column) && own[column].Equal(own[key]) && own[key].Type == other[key].Type {
				other[column], j.Keys[i] = other[key], column
			}
		}
	}
}

func (j *WindowJoin) prune(wanted []bool) (moved []int) {
	j.shareKeys(wanted)
	left, both := j.Widths[Left], j.Widths[Left]+j.Widths[Right]
	used := make([]bool, len(j.Input.Schema()))
	if copy(used, wanted[:both]); j.Residual != nil {
		markUsed(used, j.Residual)
	}
	if !wanted[both+PairTime] {
		j.Stamp = NoColumn
	}
	appended := slices.Concat(everything(PairCarried), wanted[both+PairCarried:])
	j.Carried = keep(j.Carried, appended[PairCarried:])
	places := slices.Concat(j.Windows[Left].Places(), j.Windows[Right].Places(), placesOf(j.Keys), placesOf(j.Carried),
		[]*int{&j.IsRight, &j.Passes, &j.Held, &j.Stamp, &j.Time})
	moved = pruneInput(j.Input, used, places...)[:both:both]
	if j.Residual != nil {
		j.Residual = renumber(moved, j.Residual)[0]
	}
	j.Widths = [2]int{}
	for i, to := range moved {
		j.Widths[vec.Bit(i >= left)] += vec.Bit(to != NoColumn)
	}
	for _, to := range compact(appended) {
		if to != NoColumn {
			to += j.Widths[Left] + j.Widths[Right]
		}
		moved = append(moved, to)
	}
	return moved
}

func (j *WindowJoin) meaning(inputs []meaning) meaning {
	in := inputs[0]
	parts := []any{
		"window join", j.Windows[Left].digest(in), j.Windows[Right].digest(in), j.Widths, j.Preserved, in.column(j.Time),
		pick(in.columns, j.Keys), j.Retracts, j.Closes, in.columns,
	}
	if j.Residual != nil {
		parts = append(parts, in.of(j.Residual))
	}
	return ownMeaning(j, inputs, parts...)
}
