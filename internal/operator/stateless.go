package operator

import (
	"slices"

	"github.com/eventflux-go/eventflux/internal/expr"
	"github.com/eventflux-go/eventflux/internal/plan"
	"github.com/eventflux-go/eventflux/vec"
)

// view is a batch that has another's rows at the same positions, with other columns or fewer selected.
// No data moves. It stays valid for as long as that other does, until the operator's next push.
type view struct {
	Site
	out      Batch
	selected []int32
	changes  []vec.Change
}

// eval computes expressions, and deselects the rows for which they fail.
func (v *view) eval(program *expr.Program) []*vec.Vector {
	results, failures := program.Eval(v.out.Cols, v.out.Rows, v.out.Sel, v.Now)
	v.settle(program, failures)
	return results
}

func (v *view) settle(program *expr.Program, failures []expr.Failure) {
	if v.Computed += program.Size(); len(failures) > 0 {
		v.narrow(v.drop(v.selected, &v.out, failures))
	}
}

func (v *view) keepWhere(condition *expr.Program) {
	if len(v.out.Sel) > 0 {
		holds := v.eval(condition)[0]
		v.narrow(holds.True(v.selected, v.out.Sel))
	}
}

// narrow takes a selection that reuses v.selected.
func (v *view) narrow(selected []int32) {
	v.selected, v.out.Sel = selected, selected
	v.changes = mendUpdates(v.changes, &v.out)
	v.out.Changes = v.changes
}

// scan picks a query's columns from its stream, and runs the filters that were pushed into it.
type scan struct {
	view
	node    *plan.Scan
	filters []*expr.Program
	cols    []*vec.Vector
}

func newScan(node *plan.Scan, site Site) *scan {
	s := &scan{view: view{Site: site}, node: node}
	for _, condition := range node.Filters {
		s.filters = append(s.filters, expr.Compile(condition))
	}
	return s
}

func (s *scan) Push(b *Batch) {
	if s.out = *b; len(b.Sel) > 0 {
		s.cols = columnsAt(s.cols[:0], b, s.node.Columns)
		s.out.Cols, s.out.Origin, s.out.Complete = s.cols, Origin{Schema: s.node.Stream.Schema, Cols: b.Cols, Scanned: true}, nil
		for _, condition := range s.filters {
			s.keepWhere(condition)
		}
		if b.Complete != nil {
			b.Complete(s.out.Sel)
		}
	}
	s.Next.Push(&s.out)
}

type filter struct {
	view
	condition *expr.Program
}

func (f *filter) Push(b *Batch) {
	f.out = *b
	f.keepWhere(f.condition)
	f.Next.Push(&f.out)
}

type project struct {
	view
	program *expr.Program
}

// NewProject returns an operator that computes a column from each expression.
func NewProject(exprs []*expr.Expr, site Site) Operator {
	return &project{view{Site: site}, expr.Compile(exprs...)}
}

// Push passes a batch on in pieces if its values are very large.
func (p *project) Push(b *Batch) {
	for p.out = *b; len(p.out.Sel) > 0; {
		sel := p.out.Sel
		results, failures, done := p.program.EvalSome(&p.out.Batch, p.Now)
		switch {
		case done == len(sel):
		case p.GiveUp == nil:
			p.out.Sel, p.out.Marks = sel[:done], Marks{}
		case p.GiveUp(sel[done]):
			return
		default:
			results, failures = p.program.Eval(b.Cols, b.Rows, sel, p.Now)
			done = len(sel)
		}
		p.settle(p.program, failures)
		if p.out.Cols = results; done == len(sel) {
			break
		}
		p.Next.Push(&p.out)
		p.out = *b
		p.out.Sel = sel[done:]
	}
	p.Next.Push(&p.out)
}

// newRows keeps the inserts and new versions of a changelog.
type newRows struct{ view }

func (n *newRows) Push(b *Batch) {
	if n.out = *b; len(b.Changes) > 0 {
		n.selected = withWeight(n.selected, b, b.Sel, 1)
		n.out.Sel, n.out.Changes = n.selected, nil
	}
	n.Next.Push(&n.out)
}

// withWeight returns the rows of sel that enter a changelog's table, or with -1 leave it. It reuses dst.
func withWeight(dst []int32, b *Batch, sel []int32, weight int64) []int32 {
	dst = dst[:0]
	for _, row := range sel {
		if b.Changes[row].Weight() == weight {
			dst = append(dst, row)
		}
	}
	return dst
}

// realChanges drops the updates of a changelog that change nothing.
type realChanges struct{ view }

// NewRealChanges returns an operator that drops updates whose two rows are the same.
func NewRealChanges(site Site) Operator { return &realChanges{view{Site: site}} }

func (r *realChanges) Push(b *Batch) {
	if r.out = *b; len(b.Changes) > 0 {
		r.selected = r.selected[:0]
		for i := 0; i < len(b.Sel); i++ {
			if row := b.Sel[i]; b.Changes[row] == vec.UpdateBefore && sameRows(b.Cols, row, b.Sel[i+1]) {
				i++
			} else {
				r.selected = append(r.selected, row)
			}
		}
		r.out.Sel = r.selected
	}
	r.Next.Push(&r.out)
}

func sameRows(cols []*vec.Vector, a, b int32) bool {
	for _, v := range slices.Backward(cols) { // keys tend to come first, and never differ
		if !v.Same(a, b) {
			return false
		}
	}
	return true
}
