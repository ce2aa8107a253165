package plan

import (
	"fmt"
	"slices"
	"time"

	"github.com/eventflux-go/eventflux/internal/expr"
	"github.com/eventflux-go/eventflux/vec"
)

// Numbering is a way to give ordered rows their places.
type Numbering string

// The numberings, by their names in SQL, which are part of those of saved state.
const (
	RowNumber Numbering = "row_number"
	GapRank   Numbering = "rank"
	DenseRank Numbering = "dense_rank"
)

// Rank keeps the rows that have certain places in their partition, and appends the place.
type Rank struct {
	Unary
	Keys      []int
	Order     Order
	Numbering Numbering
	Places    Range
	// Window, if not nil, closes each partition, which is then emitted in order.
	Window *Windowing
	// Emit is Changes, or EachRow for just the rows that enter the places, as of each input row.
	Emit Emit
	// Unnumbered leaves the place out, so that a row which only moves is not a change.
	Unnumbered bool
	// TTL is the time on the clock after which an untouched partition is deleted; 0 means never.
	TTL time.Duration
}

// Schema implements [Node].
func (r *Rank) Schema() vec.Schema {
	if r.Unnumbered {
		return r.Input.Schema()
	}
	return slices.Concat(r.Input.Schema(), vec.Schema{{Name: string(r.Numbering), Type: vec.BigInt.Type()}})
}

// Updating implements [Node].
func (r *Rank) Updating() bool { return r.Emit == Changes }

// UsesEventTime implements [Stateful].
func (r *Rank) UsesEventTime() bool { return r.Window != nil && !r.Window.ByClock }

// Bound implements [Stateful].
func (r *Rank) Bound() string {
	rows := fmt.Sprintf("the rows up to place %d", r.Places.Last)
	if r.Places.Last == NoLimit {
		rows = "every row"
	}
	switch {
	case r.Input.Updating():
		return "the rows that its input holds"
	case r.Window != nil:
		return rows + " of open windows"
	case len(r.Keys) == 0 && r.Places.Last != NoLimit:
		return rows
	}
	return eachPartition(rows, r.TTL)
}

func eachPartition(what string, ttl time.Duration) string {
	if ttl > 0 {
		return fmt.Sprintf("%s of each partition, until that is untouched for %v", what, ttl)
	}
	return "unbounded, " + what + " of each partition (state.ttl on the target sets a bound)"
}

func (r *Rank) String() string {
	line := string(r.Numbering) + describeKeys(r.Input, r.Keys) + r.Order.describe(r.Input) + r.Places.String()
	if r.Unnumbered {
		line += ", unnumbered"
	}
	if r.Window != nil {
		return line + ", in " + r.Window.describe(r.Input)
	}
	return fmt.Sprintf("%s, emitting %s", line, r.Emit)
}

func (r *Rank) prune(wanted []bool) (moved []int) {
	places := append(placesOf(r.Keys), r.Order.places()...)
	if r.Window != nil {
		places = append(places, &r.Window.Time)
	}
	r.Unnumbered = !slices.Contains(wanted[len(r.Input.Schema()):], true)
	return pruneAppending(r.Input, wanted, places...)
}

func (r *Rank) meaning(in []meaning) meaning {
	parts := []any{
		"rank", pick(in[0].columns, r.Keys), r.Order.digest(in[0]), r.Numbering, r.Places.First, r.Places.Last,
		r.Emit, r.Unnumbered, r.TTL > 0, r.Input.Updating(), in[0].columns,
	}
	if r.Window != nil {
		parts = append(parts, r.Window.digest(in[0]))
	}
	return ownMeaning(r, in, parts...)
}

// absorb takes over a condition on the place, if that only narrows the places.
func (r *Rank) absorb(condition *expr.Expr) bool {
	places, ok := PlacesWhere(condition, func(e *expr.Expr) bool {
		return e.Op == expr.Column && e.Index == len(r.Input.Schema())
	})
	if ok {
		r.Places = Range{max(r.Places.First, places.First), min(r.Places.Last, places.Last)}
	}
	return ok
}

// PlacesWhere returns the places that pass a condition, if that compares a place with a whole constant.
func PlacesWhere(condition *expr.Expr, isPlace func(*expr.Expr) bool) (places Range, ok bool) {
	if condition.Op != expr.Call || len(condition.Args) != 2 {
		return places, false
	}
	op, place, bound := condition.Name, condition.Args[0], condition.Args[1]
	if isPlace(bound) {
		op, place, bound = map[string]string{"=": "=", "<": ">", "<=": ">=", ">": "<", ">=": "<="}[op], bound, place
	}
	if !isPlace(place) || bound.Op != expr.Const || !bound.Type.Kind.IsInteger() || bound.Value.IsNull(0) {
		return places, false
	}
	n := max(0, min(bound.Value.Ints[0], NoLimit-1))
	places, ok = map[string]Range{"=": {n, n}, "<": {1, n - 1}, "<=": {1, n}, ">": {n + 1, NoLimit}, ">=": {n, NoLimit}}[op]
	return places, ok
}
