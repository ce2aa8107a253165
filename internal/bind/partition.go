package bind

import (
	"slices"

	"github.com/eventflux-go/eventflux/internal/expr"
	"github.com/eventflux-go/eventflux/internal/plan"
	"github.com/eventflux-go/eventflux/internal/scalar"
	"github.com/eventflux-go/eventflux/internal/sql"
)

// partition returns the PARTITION WITH that the query stands in, or nil.
func (s *selection) partition() *sql.Partition {
	if s.query == nil {
		return nil
	}
	return s.query.Partition
}

// partitioned marks the columns that the query's PARTITION WITH keys a stream by. Each operator then adds
// them to its own keys.
func (s *selection) partitioned(r *relation, name sql.Ident) *relation {
	if r == nil || s.partition() == nil {
		return r
	}
	if s.ownScans++; r.isTable {
		return r
	}
	keys := s.partition().Of(name.Name)
	if keys == nil {
		return s.broadcast(r, name)
	}
	for i, key := range keys {
		e := s.scopeOf(r, "PARTITION WITH").name(&sql.Name{At: sql.At{Span: key.Span}, Column: key})
		if e == nil {
			return nil
		}
		r.columns[e.Index].partition = i + 1
	}
	return r
}

// partitionColumns returns the columns of a relation's partition key, in order.
func (r *relation) partitionColumns() (columns []int) {
	for {
		next := slices.IndexFunc(r.columns, func(c column) bool { return c.partition == len(columns)+1 })
		if next < 0 {
			return columns
		}
		columns = append(columns, next)
	}
}

// joinWithinPartitions lets the rows of two streams meet only if they are in one partition.
func (s *selection) joinWithinPartitions(r *relation) bool {
	j := r.joining
	left, right := j.sides[plan.Left].partitionColumns(), j.sides[plan.Right].partitionColumns()
	if left == nil || right == nil {
		return true
	}
	in := s.scopeOf(r, "")
	for i := range left {
		a, b := in.column(left[i]), in.column(len(j.sides[plan.Left].columns)+right[i])
		if _, ok := scalar.Common(a.Type, b.Type); !ok {
			s.problems.Errorf(j.span, "PARTITION WITH keys these streams by %s and by %s, which cannot be equal", a.Type, b.Type)
			return false
		}
		differ := s.operator("is distinct from", j.span, a, b)
		if differ == nil {
			return false
		}
		j.conditions = append(j.conditions, s.operator("not", j.span, differ))
	}
	return true
}

// keyPaddedRows gives a partition to the rows of a right or full join that have no left side.
func (s *selection) keyPaddedRows(r *relation, j *joining) *relation {
	left, right := j.sides[plan.Left].partitionColumns(), j.sides[plan.Right].partitionColumns()
	if r == nil || !j.preserved[plan.Right] || left == nil || right == nil {
		return r
	}
	width := len(j.sides[plan.Left].columns)
	if r = s.buildJoins(r, nil); r == nil {
		return nil
	}
	for i := range left {
		a, b := s.scopeOf(r, "").column(left[i]), s.scopeOf(r, "").column(width+right[i])
		common, _ := scalar.Common(a.Type, b.Type) // they have been compared
		key := r.compute(&expr.Expr{Op: expr.Coalesce, Type: common, Args: []*expr.Expr{s.coerce(a, common, j.span), s.coerce(b, common, j.span)}})
		r.columns[a.Index].partition, r.columns[b.Index].partition, r.columns[key].partition = 0, 0, i+1
	}
	return r
}

// groupByPartition keeps the groups of different partitions apart.
func (g *grouping) groupByPartition() {
	for _, column := range g.input.partitionColumns() {
		g.keys = append(g.keys, g.scopeOf(g.input, "").column(column))
	}
}

// checkPartition refuses what would share its state among partitions.
func (s *selection) checkPartition(r *relation) {
	q, construct := s.query, ""
	switch {
	case q.Partition == nil:
	case q.Set != nil:
		construct = q.Set.Operator.Name
	case s.scans != s.ownScans:
		construct = "a subquery"
	case r.partitionColumns() == nil:
		construct = "a query that reads no keyed stream"
	case q.Distinct:
		construct = "DISTINCT"
	case q.Sets != nil:
		construct = "a grouping set"
	case s.windowCalls != nil:
		construct = "OVER"
	}
	if construct != "" {
		s.problems.Errorf(q.Span, "in PARTITION WITH, %s is not supported", construct)
	}
}

// checkSpentWindow refuses what needs a window that a join or a subquery has since come after.
func (s *selection) checkSpentWindow(g *grouping, having *expr.Expr) {
	if q := s.query; s.spentWindow && (g.isNeeded(having) || q.OrderBy != nil || q.Limit != nil || q.Offset != nil) {
		s.problems.Errorf(q.Span, "aggregating or ordering this window after this kind of join, UNNEST, IN or EXISTS is not supported").
			Hintf("write the WINDOW clause after the join, or do the join in a subquery")
	}
}
