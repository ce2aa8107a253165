package plan

import (
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/eventflux-go/eventflux/internal/aggregate"
	"github.com/eventflux-go/eventflux/internal/expr"
	"github.com/eventflux-go/eventflux/vec"
)

// Emit says when an aggregate without a window emits.
type Emit string

// The ways to emit. Their names are part of those of saved state.
const (
	Changes  Emit = "changes"   // a changelog, merged for each step
	EachRow  Emit = "each row"  // the group's new totals, for each row that is inserted
	FirstRow Emit = "first row" // the key of each new group
)

// Aggregate groups rows. Its columns are the keys, the calls' results, and the window if it has one.
type Aggregate struct {
	Unary
	Keys  []int
	Calls []aggregate.Call
	// Names describes each call.
	Names []string
	// Window, if not nil, also groups by window, and emits each group when that closes.
	Window *Windowing
	Emit   Emit
	// Retracts says that the input is a changelog.
	Retracts bool
	// Totals has, as constants, the keys that have a result even if no row has them. Without keys there is one.
	Totals [][]*expr.Expr
	// TTL is the time on the clock after which an untouched group is forgotten; 0 means never.
	TTL time.Duration
}

// Schema implements [Node].
func (a *Aggregate) Schema() vec.Schema {
	schema := KeyFields(a.Input, a.Keys)
	for i, call := range a.Calls {
		schema = append(schema, vec.Field{Name: a.Names[i], Type: call.Result})
	}
	if a.Window != nil {
		schema = append(schema, a.Window.Fields()...)
	}
	return schema
}

// Updating implements [Node].
func (a *Aggregate) Updating() bool { return a.Emit == Changes }

// UsesEventTime implements [Stateful].
func (a *Aggregate) UsesEventTime() bool { return a.Window != nil && !a.Window.ByClock }

// Bound implements [Stateful].
func (a *Aggregate) Bound() string {
	var entries []string
	if len(a.Keys) > 0 {
		entries = append(entries, "group")
	}
	outlivesRows := !a.Retracts
	for _, c := range a.Calls {
		outlivesRows = outlivesRows || c.Func.Forever != nil
		if c.Distinct && !slices.Contains(entries, "distinct value") {
			entries = append(entries, "distinct value")
		}
	}
	each := "an entry for each " + strings.Join(entries, " and ")
	switch {
	case a.Window != nil:
		return "the groups of open windows"
	case !outlivesRows:
		return "the groups of the rows that its input holds"
	case entries == nil:
		return "one row"
	case a.TTL > 0:
		return fmt.Sprintf("%s, until its group is untouched for %v", each, a.TTL)
	}
	return "unbounded, " + each + " (state.ttl on the target sets a bound)"
}

func (a *Aggregate) String() string {
	line := strings.TrimSpace("aggregate "+strings.Join(a.Names, ", ")) + describeKeys(a.Input, a.Keys)
	if a.Window != nil {
		return line + " in " + a.Window.describe(a.Input)
	}
	return fmt.Sprintf("%s, emitting %s", line, a.Emit)
}

// prune keeps every call, so that the layout of saved state does not depend on what follows.
func (a *Aggregate) prune(wanted []bool) (moved []int) {
	places := placesOf(a.Keys)
	for i := range a.Calls {
		places = append(places, a.Calls[i].Columns()...)
	}
	if a.Window != nil {
		places = append(places, &a.Window.Time)
	}
	pruneInput(a.Input, make([]bool, len(a.Input.Schema())), places...)
	return Indexes(len(wanted))
}

func (a *Aggregate) meaning(in []meaning) meaning {
	parts := []any{"aggregate", pick(in[0].columns, a.Keys), a.Emit, a.Retracts, a.TTL > 0}
	for _, c := range a.Calls {
		parts = append(parts, in[0].call(c))
	}
	if a.Window != nil {
		parts = append(parts, a.Window.digest(in[0]))
	}
	return ownMeaning(a, in, parts...)
}

func (m meaning) call(c aggregate.Call) string {
	parts := []any{c.Func.Name, c.Distinct}
	for _, column := range c.Columns() {
		parts = append(parts, m.column(*column))
	}
	return digest(parts...)
}
