package plan

import (
	"slices"
	"strings"

	"github.com/eventflux-go/eventflux/internal/expr"
	"github.com/eventflux-go/eventflux/vec"
)

// Edited keeps the rows of a table that is updated, deleted from or upserted into, and yields its changes. It
// runs with an input for each of the table's feeders, and then one for each other way that rows come.
type Edited struct {
	Unary
	// Indexes lists the sets of columns that rows are found by. If Keyed, the first is the primary key.
	Indexes [][]int
	Keyed   bool
	// Edits has what each feeder does, or nil for one that inserts.
	Edits []*Edit
}

// Edit is what one event does to a table. Its expressions read the table's columns and then the event's.
type Edit struct {
	Event vec.Schema
	// Only the rows whose values in an index are those of the event's Keys can meet the condition.
	Index     int
	Keys      []int
	Condition *expr.Expr
	// Values replace each row that does. Without them it is deleted.
	Values []*expr.Expr
	// Inserts says that the values are added if no row does.
	Inserts bool
}

// Schema implements [Node].
func (e *Edited) Schema() vec.Schema { return e.Input.Schema() }

// Updating implements [Node].
func (*Edited) Updating() bool { return true }

// Bound implements [Stateful].
func (*Edited) Bound() string { return "unbounded, its rows" }

// UsesEventTime implements [Stateful].
func (*Edited) UsesEventTime() bool { return false }

func (e *Edited) String() string {
	parts := []string{"apply changes"}
	for _, index := range e.Indexes {
		if len(index) == 0 {
			parts = append(parts, "looking at every row")
		} else {
			parts = append(parts, "finding rows"+describeKeys(e.Input, index))
		}
	}
	return strings.Join(parts, ", ")
}

func (e *Edited) prune(wanted []bool) (moved []int) { return e.Input.prune(everything(len(wanted))) }

func (e *Edited) meaning(in []meaning) meaning {
	return ownMeaning(e, in, "edited", e.Keyed, e.Indexes, in[0].columns)
}

// SortIndexes puts the indexes in an order that moving a statement does not change.
func (e *Edited) SortIndexes() {
	before := slices.Clone(e.Indexes)
	slices.SortFunc(e.Indexes[vec.Bit(e.Keyed):], slices.Compare)
	for _, edit := range e.Edits {
		if edit != nil {
			edit.Index = e.IndexOn(before[edit.Index])
		}
	}
}

// IndexOn returns the index on some columns, which it adds if there is none.
func (e *Edited) IndexOn(columns []int) int {
	if i := slices.IndexFunc(e.Indexes, func(index []int) bool { return slices.Equal(index, columns) }); i >= 0 {
		return i
	}
	e.Indexes = append(e.Indexes, columns)
	return len(e.Indexes) - 1
}
