package plan

import (
	"crypto/sha256"
	"encoding/hex"
	"fmt"
	"slices"
	"strings"

	"github.com/eventflux-go/eventflux/internal/aggregate"
	"github.com/eventflux-go/eventflux/internal/expr"
)

// StateNames returns the name under which each operator that remembers rows saves them: its query's
// target, a slash, and a digest of what it means. Moving a query, renaming an alias, adding a column to
// a stream or changing what follows the operator all leave the name alone. It is part of the stored format.
func StateNames(app *App) map[Node]string {
	names, uses := map[Node]string{}, map[string]int{}
	for _, q := range app.Queries {
		meaningOf(q.Root, func(n Node, digest string) {
			name := strings.ToLower(q.Target.Name) + "/" + digest
			if uses[name]++; uses[name] > 1 {
				name += fmt.Sprintf("-%d", uses[name])
			}
			names[n] = name
		})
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

func meaningOf(n Node, stateful func(Node, string)) (m meaning) {
	if scan, ok := n.(*Scan); ok {
		m.rows = []string{strings.ToLower(scan.Stream.Name)}
		for _, f := range scan.Schema() {
			m.columns = append(m.columns, digest(strings.ToLower(f.Name), f.Type))
		}
		m.rows = append(m.rows, m.ofAll(scan.Filters)...)
		return m
	}

	m = meaningOf(*n.Inputs()[0], stateful)
	var own []any
	switch n := n.(type) {
	case *Filter:
		return meaning{append(m.rows, m.of(n.Condition)), m.columns}
	case *NewRows:
		return meaning{append(m.rows, "new rows"), m.columns}
	case *Project:
		return meaning{m.rows, m.ofAll(n.Exprs)}
	case *Assign:
		window := m.window(&n.Windowing)
		return meaning{append(m.rows, window), append(m.columns, window+"s", window+"e", window+"t")}
	case *Hold:
		own = []any{"hold", m.window(&n.Windowing), pick(m.columns, n.Keys), m.columns}
	case *Slide:
		own = []any{"slide", m.column(n.Time), n.Length, n.ArrivalsOnly, m.columns}
	case *Aggregate:
		own = []any{"aggregate", pick(m.columns, n.Keys), n.Emit, n.Retracts, n.TTL > 0}
		for _, c := range n.Calls {
			own = append(own, m.call(c))
		}
		if n.Window != nil {
			own = append(own, m.window(n.Window))
		}
	}
	self := digest(append(own, slices.Sorted(slices.Values(m.rows)))...)
	stateful(n, self)
	m = meaning{rows: []string{self}}
	for i := range n.Schema() {
		m.columns = append(m.columns, digest(self, i))
	}
	return m
}

func (m meaning) column(index int) string {
	if index == NoColumn {
		return "none"
	}
	return m.columns[index]
}

func (m meaning) window(w *Windowing) string {
	return digest(w.Kind, m.column(w.Time), w.ByClock, w.Size, w.Slide, w.Offset)
}

func (m meaning) call(c aggregate.Call) string {
	return digest(c.Func.Name, c.Distinct, m.column(c.Arg), m.column(c.Filter))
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
