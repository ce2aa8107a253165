package bind

import (
	"slices"

	"github.com/eventflux-go/eventflux/internal/expr"
	"github.com/eventflux-go/eventflux/internal/plan"
)

// takeNewRows turns a plain read of a table into its new rows at once, if what follows could not be taken back.
func (s *selection) takeNewRows(r *relation, items []item, where *expr.Expr) {
	varies := where != nil && !where.Repeatable() || slices.ContainsFunc(items, func(it item) bool { return !it.expr.Repeatable() })
	if varies && r.updating && r.isTable && !r.isJoin && !s.query.Distinct && s.deferred == nil && !s.takesSnapshots() {
		r.node, r.updating = &plan.NewRows{Unary: plan.Unary{Input: r.node}}, false
	}
}

// putOff takes out of the items what reads the clock or is random, if rows are revised on their way to a result that only
// appends. Such an item's place carries the one value of the row that it needs, until [selection.finishLate].
func (s *selection) putOff(r *relation, items []item, o *ordering) {
	q := s.query
	revises := q.Rate == nil && (r.updating || o.order != nil && r.window == nil)
	if !s.appendsVersions || q.Distinct || !revises && (!s.takesSnapshots() || s.readsEventTimestamp()) {
		return
	}
	s.late = map[int]*expr.Expr{}
	for i, it := range items {
		if it.expr.Repeatable() || s.hasDeferred(it.expr) || slices.ContainsFunc(o.order, func(k plan.SortKey) bool { return k.Column == i }) {
			continue
		}
		var needed []*expr.Expr
		late := it.expr.Rewrite(func(part *expr.Expr) *expr.Expr {
			if !part.Repeatable() || !part.Any(func(e *expr.Expr) bool { return e.Op == expr.Column }) {
				return nil
			}
			if !slices.ContainsFunc(needed, part.Equal) {
				needed = append(needed, part)
			}
			return &expr.Expr{Op: expr.Column, Type: part.Type, Name: it.name, Index: i}
		})
		// One that can fail may have been guarded by a CASE.
		if len(needed) <= 1 && !slices.ContainsFunc(needed, (*expr.Expr).Fallible) {
			s.late[i], items[i].expr = late, append(needed, expr.Null(late.Type))[0]
		}
	}
}

// finishLate computes the items that were put off.
func (s *selection) finishLate(r *relation) *relation {
	if r == nil || len(s.late) == 0 {
		return r
	}
	items := r.items(len(r.columns))
	for i, late := range s.late {
		items[i].expr = late
	}
	return s.project(r, items)
}
