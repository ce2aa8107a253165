package plan

import (
	"crypto/sha256"
	"encoding/hex"
	"fmt"
	"slices"
	"strings"

	"github.com/eventflux-go/eventflux/internal/expr"
)

// StateNames returns the name under which each operator that remembers rows saves them: its query's
// target, a slash, and a digest of what it means. Moving a query, renaming an alias, adding a column to
// a stream or changing what follows the operator all leave the name alone. It is part of the stored format.
func StateNames(app *App) map[Node]string {
	names, uses, revisers := map[Node]string{}, map[string]int{}, map[*Stream][]meaning{}
	nameAll := func(root Node, target *Stream) meaning {
		return meaningOf(root, revisers, func(n Node, digest string) {
			name := strings.ToLower(target.Name) + "/" + digest
			if uses[name]++; uses[name] > 1 {
				name += fmt.Sprintf("-%d", uses[name])
			}
			names[n] = name
		})
	}
	for _, s := range app.Streams {
		for _, q := range s.Feeders {
			if m := nameAll(q.Root, s); q.Root.Updating() && s.Keyed == nil {
				revisers[s] = append(revisers[s], m)
			}
		}
		if s.Keyed != nil {
			nameAll(s.Keyed, s)
		} else if s.Edited != nil {
			nameAll(s.Edited, s)
		}
	}
	return names
}

// QueryNames returns a name for each query that lasts while the query is mended: its target, and its
// number if several queries write to that from the same stream.
func QueryNames(app *App) map[*Query]string {
	names := map[*Query]string{}
	for _, s := range app.Streams {
		uses := map[*Stream]int{}
		for _, q := range s.Readers {
			names[q] = q.Target.Name
			if uses[q.Target]++; uses[q.Target] > 1 {
				names[q] += fmt.Sprintf("#%d", uses[q.Target])
			}
		}
	}
	return names
}

// meaning describes a relation in a way that rewriting its plan does not change.
type meaning struct {
	rows    []string // where they come from, and each condition that they pass
	columns []string
}

func digest(parts ...any) string {
	sum := sha256.Sum256(fmt.Appendln(nil, parts...))
	return hex.EncodeToString(sum[:8])
}

// meaningOf describes a node. The inputs of a scan are the queries that revise its stream, since only those very
// queries can take back the rows that were read from it.
func meaningOf(n Node, revisers map[*Stream][]meaning, stateful func(Node, string)) meaning {
	var inputs []meaning
	if scan, ok := n.(*Scan); ok {
		inputs = revisers[scan.Stream]
	}
	for _, input := range n.Inputs() {
		inputs = append(inputs, meaningOf(*input, revisers, stateful))
	}
	m := n.meaning(inputs)
	if _, ok := n.(Stateful); ok {
		stateful(n, m.rows[0])
	}
	return m
}

// ownMeaning is that of a node whose rows are of its own making. The parts say all that decides them, and
// the layout of its state, besides which rows its inputs have.
func ownMeaning(n Node, inputs []meaning, parts ...any) meaning {
	for _, input := range inputs {
		parts = append(parts, slices.Sorted(slices.Values(input.rows)))
	}
	m := meaning{rows: []string{digest(parts...)}}
	for i := range n.Schema() {
		m.columns = append(m.columns, digest(m.rows[0], i))
	}
	return m
}

func (m meaning) narrowed(by string) meaning {
	return meaning{append(slices.Clip(m.rows), by), m.columns}
}

func (m meaning) column(index int) string {
	if index == NoColumn {
		return "none"
	}
	return m.columns[index]
}

func (m meaning) of(e *expr.Expr) string {
	switch e.Op {
	case expr.Column:
		return m.columns[e.Index]
	case expr.Const:
		return digest(e.Type, e.String())
	}
	return digest(uint8(e.Op), e.Name, e.Type, m.ofAll(e.Args))
}

func (m meaning) ofAll(exprs []*expr.Expr) (all []string) {
	for _, e := range exprs {
		all = append(all, m.of(e))
	}
	return all
}
