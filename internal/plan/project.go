package plan

import (
	"slices"
	"strings"

	"github.com/eventflux-go/eventflux/internal/expr"
	"github.com/eventflux-go/eventflux/vec"
)

// Filter keeps the rows for which a condition is true.
type Filter struct {
	Unary
	Condition *expr.Expr
}

// Schema implements [Node].
func (f *Filter) Schema() vec.Schema { return f.Input.Schema() }

func (f *Filter) String() string { return "filter " + f.Condition.String() }

func (f *Filter) prune(wanted []bool) (moved []int) {
	markUsed(wanted, f.Condition)
	moved = f.Input.prune(wanted)
	f.Condition = renumber(moved, f.Condition)[0]
	return moved
}

func (f *Filter) meaning(in []meaning) meaning { return in[0].narrowed(in[0].of(f.Condition)) }

// NewRows makes a changelog append-only: it keeps inserts and new versions, and drops the rest.
type NewRows struct{ Unary }

// Schema implements [Node].
func (n *NewRows) Schema() vec.Schema { return n.Input.Schema() }

// Updating implements [Node].
func (*NewRows) Updating() bool { return false }

func (*NewRows) String() string                      { return "keep new rows" }
func (n *NewRows) prune(wanted []bool) (moved []int) { return n.Input.prune(wanted) }
func (*NewRows) meaning(in []meaning) meaning        { return in[0].narrowed("new rows") }

// Project computes columns.
type Project struct {
	Unary
	Exprs  []*expr.Expr
	Fields vec.Schema
}

// Schema implements [Node].
func (p *Project) Schema() vec.Schema { return p.Fields }

// Add appends a column, and returns its index.
func (p *Project) Add(name string, e *expr.Expr) int {
	p.Exprs, p.Fields = append(p.Exprs, e), append(p.Fields, vec.Field{Name: name, Type: e.Type})
	return len(p.Exprs) - 1
}

// Widen returns a projection that passes all of a node's columns on, so that more can be added.
func Widen(n Node) *Project { return &Project{Unary{n}, Columns(n.Schema()), slices.Clone(n.Schema())} }

func (p *Project) String() string { return strings.TrimSpace("project " + expr.Join(p.Exprs)) }

func (p *Project) prune(wanted []bool) (moved []int) {
	p.Exprs, p.Fields = keep(p.Exprs, wanted), keep(p.Fields, wanted)
	used := make([]bool, len(p.Input.Schema()))
	markUsed(used, p.Exprs...)
	p.Exprs = renumber(p.Input.prune(used), p.Exprs...)
	return compact(wanted)
}

func (p *Project) meaning(in []meaning) meaning { return meaning{in[0].rows, in[0].ofAll(p.Exprs)} }
