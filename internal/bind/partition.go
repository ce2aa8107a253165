package bind

import (
	"cmp"
	"slices"

	"github.com/eventflux-go/eventflux/internal/expr"
	"github.com/eventflux-go/eventflux/internal/plan"
	"github.com/eventflux-go/eventflux/internal/scalar"
	"github.com/eventflux-go/eventflux/internal/sql"
	"github.com/eventflux-go/eventflux/vec"
)

// partitionKey is what a plan calls a column that a query carries only to keep partitions apart.
const partitionKey = "partition key"

// partition returns the PARTITION WITH that the query stands in, or nil.
func (s *selection) partition() *sql.Partition {
	if s.query == nil {
		return s.enclosing
	}
	return cmp.Or(s.query.Partition, s.enclosing)
}

// partitioned marks the columns that the query's PARTITION WITH keys a stream by. Each operator then adds
// them to its own keys.
func (s *selection) partitioned(r *relation, name sql.Ident) *relation {
	if r == nil || r.isTable || s.partition() == nil {
		return r
	}
	if s.inExpression {
		s.problems.Errorf(name.Span, "in PARTITION WITH, a subquery in an expression can read only tables").
			Hintf("join '%s' instead", name.Name)
		return nil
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

func (s *selection) partitionKeys(r *relation) (keys []*expr.Expr) {
	for _, column := range r.partitionColumns() {
		keys = append(keys, s.separator(r, column))
	}
	return keys
}

// separator returns a column by which to keep rows apart. Beside grouping sets, a partition's is wrapped so as to differ
// from any key that a set can name, and thereby leave out.
func (s *selection) separator(r *relation, column int) *expr.Expr {
	key := s.scopeOf(r, "").column(column)
	if s.query.Sets == nil || r.columns[column].partition == 0 {
		return key
	}
	return &expr.Expr{Op: expr.Coalesce, Type: key.Type, Args: []*expr.Expr{key}}
}

// carryKeys adds the key of a query's partition to its items, if what comes after them has to keep partitions apart.
func (s *selection) carryKeys(in *scope, items []item) []item {
	if q := s.query; q.Rate == nil && !q.Distinct && s.enclosing == nil {
		return items
	}
	for _, key := range s.partitionKeys(in.relation) {
		items = append(items, item{partitionKey, s.query.Span, key})
		s.carriedKeys++
	}
	return items
}

// endInKey hides a relation's last columns, and makes them its partition key.
func endInKey(r *relation, width int) *relation {
	if r == nil {
		return nil
	}
	key := r.columns[len(r.columns)-width:]
	for i, c := range key {
		key[i] = column{Field: vec.Field{Type: c.Type}, span: c.span, hidden: true, label: partitionKey, partition: i + 1}
	}
	return r
}

// handOverKeys leaves the carried key to the OUTPUT clause or the query around this one, or else drops it.
func (s *selection) handOverKeys(r *relation) *relation {
	switch {
	case r == nil || s.carriedKeys == 0 || s.query.Rate != nil:
		return r
	case s.enclosing != nil:
		return endInKey(r, s.carriedKeys)
	}
	return s.project(r, r.items(len(r.columns)-s.carriedKeys))
}

// shareKeys checks that the operands of a set operation are partitioned alike, so that their keys are just further columns.
func (s *selection) shareKeys(set *sql.SetOperation, operands []*relation) bool {
	for _, r := range operands {
		s.carriedKeys = max(s.carriedKeys, len(r.partitionColumns()))
	}
	for i, r := range operands {
		if len(r.partitionColumns()) != s.carriedKeys {
			s.problems.Errorf(set.Operands[i].Span, "in PARTITION WITH, each query of a %s must read a stream with as many keys", set.Operator.Name)
			return false
		}
	}
	return s.isKeyed(operands[0])
}

// isKeyed refuses a whole query in a partition that has no key to go by. A part of one may read only tables.
func (s *selection) isKeyed(r *relation) bool {
	if s.query.Partition != nil && r.partitionColumns() == nil {
		s.problems.Errorf(s.query.Span, "in PARTITION WITH, a query that reads no keyed stream is not supported")
		return false
	}
	return true
}

// checkSpentWindow refuses what needs a window that a join or a subquery has since come after.
func (s *selection) checkSpentWindow(g *grouping, having *expr.Expr) {
	if q := s.query; s.spentWindow && (g.isNeeded(having) || q.OrderBy != nil || q.Limit != nil || q.Offset != nil) {
		s.problems.Errorf(q.Span, "aggregating or ordering this window after this kind of join, UNNEST, IN or EXISTS is not supported").
			Hintf("write the WINDOW clause after the join, or do the join in a subquery")
	}
}
