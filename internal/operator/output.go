package operator

import (
	"github.com/eventflux-go/eventflux/internal/expr"
	"github.com/eventflux-go/eventflux/vec"
)

// output is a batch that an operator fills itself, with the memory that it reuses.
type output struct {
	Batch
	arena    vec.Arena
	failures []expr.Failure
	selected []int32
	marks    Batch
}

func newOutput(schema vec.Schema) *output {
	out := &output{}
	for _, f := range schema {
		out.Cols = append(out.Cols, vec.New(f.Type, 0))
	}
	out.Origin = Origin{Schema: schema, Cols: out.Cols}
	return out
}

// reset readies the batch for n rows, all selected.
func (out *output) reset(n int) {
	out.arena.Reset()
	for _, v := range out.Cols {
		v.Reset(n)
	}
	out.Rows, out.Sel, out.Seq, out.Marks = n, vec.All(n), vec.Resize(out.Seq, n), Marks{}
}

func (out *output) noteFailure(row int32, err error) {
	out.failures = append(out.failures, expr.Failure{Row: row, Err: err})
}

// send reports the rows whose failure was noted, and passes on the rest.
func (out *output) send(to Site) {
	if len(out.failures) > 0 {
		out.selected = to.drop(out.selected, &out.Batch, expr.FirstOfEachRow(out.failures))
		out.Sel, out.failures = out.selected, out.failures[:0]
	}
	to.Next.Push(&out.Batch)
}

// sendMarks passes on marks without rows.
func (out *output) sendMarks(to Site, marks Marks) {
	if len(marks.Seq) > 0 {
		out.marks.Marks = marks
		to.Next.Push(&out.marks)
	}
}

// drop reports failures, which are in order, and returns the other selected rows. It reuses dst, which
// may be the selection itself.
func (s Site) drop(dst []int32, b *Batch, failures []expr.Failure) []int32 {
	for _, f := range failures {
		s.fail(b, f.Row, f.Err)
	}
	return expr.WithoutFailed(append(dst[:0], b.Sel...), failures)
}

// mendUpdates returns a batch's changes after rows were dropped: what is left of half an update is a
// plain insert or delete. It reuses dst, which may be the changes themselves.
func mendUpdates(dst []vec.Change, b *Batch) []vec.Change {
	if len(b.Changes) == 0 {
		return dst[:0]
	}
	dst = append(dst[:0], b.Changes...)
	for i, row := range b.Sel {
		// Operators that make updates put the two halves in adjacent rows.
		switch {
		case dst[row] == vec.UpdateBefore && (i+1 == len(b.Sel) || b.Sel[i+1] != row+1):
			dst[row] = vec.Delete
		case dst[row] == vec.UpdateAfter && (i == 0 || b.Sel[i-1] != row-1):
			dst[row] = vec.Insert
		}
	}
	return dst
}

// columnsAt returns some columns of a batch, in a reused slice.
func columnsAt(dst []*vec.Vector, b *Batch, indexes []int) []*vec.Vector {
	for _, i := range indexes {
		dst = append(dst, b.Cols[i])
	}
	return dst
}
