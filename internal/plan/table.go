package plan

import "github.com/eventflux-go/eventflux/vec"

// Upsert keeps the latest row of each key of a table, and yields that table's changes.
type Upsert struct {
	Unary
	Keys []int
	// Captured says that the rows are another database's changes: a delete may hold only its key, and a
	// value that did not change may be left out.
	Captured bool
}

// Schema implements [Node].
func (u *Upsert) Schema() vec.Schema { return u.Input.Schema() }

// Updating implements [Node].
func (*Upsert) Updating() bool { return true }

// Bound implements [Stateful].
func (*Upsert) Bound() string { return "unbounded, a row for each key" }

// UsesEventTime implements [Stateful].
func (*Upsert) UsesEventTime() bool { return false }

func (u *Upsert) String() string { return "keep the latest row" + describeKeys(u.Input, u.Keys) }

// prune keeps whole rows, since a table serves every query.
func (u *Upsert) prune(wanted []bool) (moved []int) { return u.Input.prune(everything(len(wanted))) }

func (u *Upsert) meaning(in []meaning) meaning {
	return ownMeaning(u, in, "upsert", u.Keys, in[0].columns)
}
