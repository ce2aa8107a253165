package plan

import (
	"math"

	"github.com/eventflux-go/eventflux/internal/diag"
	"github.com/eventflux-go/eventflux/internal/expr"
	"github.com/eventflux-go/eventflux/vec"
)

// Row is one row of VALUES. A script may have millions, so its constants take little more room than their text.
type Row struct {
	Span      diag.Span
	constants vec.List
	// computed has the values that are not constants, in their places. It is nil if there are none.
	computed []*expr.Expr
}

// RowPacker makes rows. The zero value is ready to use.
type RowPacker struct {
	// Size counts the bytes of their constants.
	Size  int
	list  vec.Builder
	arena vec.Arena
}

// Pack returns the row that has the given values.
func (p *RowPacker) Pack(at diag.Span, values []*expr.Expr) Row {
	row := Row{Span: at}
	for i, e := range values {
		switch {
		case e.Op != expr.Const:
			row.computed = append(append(row.computed, make([]*expr.Expr, i-len(row.computed))...), e)
			p.list.Add(vec.Item{Null: true})
		case len(e.Value.Floats) > 0 && !e.Value.IsNull(0):
			p.list.AddWord(math.Float64bits(e.Value.Floats[0])) // which keeps the sign of a zero
		default:
			p.list.AddRow(e.Value, 0)
		}
	}
	p.Size += p.list.Size()
	row.constants = vec.List(p.list.Finish(&p.arena))
	return row
}

func (r Row) isComputed(column int) bool {
	return column < len(r.computed) && r.computed[column] != nil
}

// Values returns an expression for each column.
func (r Row) Values(schema vec.Schema) []*expr.Expr {
	values := make([]*expr.Expr, len(schema))
	for i, f := range schema {
		if r.isComputed(i) {
			values[i] = r.computed[i]
			continue
		}
		values[i] = &expr.Expr{Op: expr.Const, Type: f.Type, Value: vec.New(f.Type, 1)}
		values[i].Value.SetItem(0, r.constants.At(i))
	}
	return values
}

// Evaluate makes a batch of rows at the time now. One that fails is not selected.
func Evaluate(rows []Row, schema vec.Schema, now int64) (b vec.Batch, failures []expr.Failure) {
	b.Rows = len(rows)
	for column, f := range schema {
		v := vec.New(f.Type, len(rows))
		for i, row := range rows {
			if !row.isComputed(column) {
				v.SetItem(int32(i), row.constants.At(column))
			} else if values, failed := expr.Compile(row.computed[column]).Eval(nil, 1, vec.All(1), now); len(failed) > 0 {
				failures = append(failures, expr.Failure{Row: int32(i), Err: failed[0].Err})
			} else {
				v.Copy(vec.All(i + 1)[i:], values[0], vec.All(1))
			}
		}
		b.Cols = append(b.Cols, v)
	}
	failures = expr.FirstOfEachRow(failures)
	b.Sel = expr.WithoutFailed(append(b.Sel, vec.All(len(rows))...), failures)
	return b, failures
}
