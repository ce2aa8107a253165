package operator

import (
	"github.com/eventflux-go/eventflux/internal/plan"
	"github.com/eventflux-go/eventflux/vec"
)

// router gives each of many scans the rows that an index finds for it. If those are few they are copied to a batch of
// their own, so that a query's memory follows the rows that it gets.
type router struct {
	Site
	*ruleFinder
	routes  []plan.Route
	scans   Fanout
	rows    [][]int32 // by rule
	copied  *output
	columns []int // of the stream, that the shared scan reads
	out     Batch
}

// NewRouter returns the operator that follows a routing's shared scan. Its next ones are the scans of the routes.
func NewRouter(routing *plan.Routing, routes []plan.Route, site Site) Operator {
	r := &router{
		Site: site, ruleFinder: newRuleFinder(&routing.Index), routes: routes, scans: site.Next.(Fanout),
		rows: make([][]int32, len(routing.Boxes)), copied: newOutput(routing.Shared.Schema()), columns: routing.Shared.Columns,
	}
	r.out.Cols = make([]*vec.Vector, len(routing.Shared.Stream.Schema))
	r.show(&r.copied.Batch, nil)
	return r
}

func (r *router) Push(b *Batch) {
	r.prepare(b, r.Now)
	for _, row := range b.Sel {
		for _, rule := range r.find(row) {
			r.rows[rule] = append(r.rows[rule], row)
		}
	}
	out, end := &r.out, b.Marks.end()
	for i, route := range r.routes {
		if out.Marks = end; route.Timed {
			out.Marks = b.Marks
		}
		if out.Sel = nil; len(r.rows[route.Rule]) > 0 {
			r.pick(b, r.rows[route.Rule])
		}
		if len(out.Sel)+len(out.Marks.Seq) > 0 {
			r.scans[i].Push(out)
		}
	}
	for rule, rows := range r.rows {
		r.rows[rule] = rows[:0]
	}
}

// pick makes out some rows of b.
func (r *router) pick(b *Batch, rows []int32) {
	const sparse = 8
	if len(rows)*sparse < b.Rows {
		r.copied.copyRows(b, rows)
		b, rows = &r.copied.Batch, r.copied.Sel
	}
	r.show(b, rows)
}

func (r *router) show(b *Batch, rows []int32) {
	for i, column := range r.columns {
		r.out.Cols[column] = b.Cols[i]
	}
	r.out.Rows, r.out.Sel, r.out.Seq, r.out.Horizon = b.Rows, rows, b.Seq, b.Horizon
}
