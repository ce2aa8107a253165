package bind

import (
	"slices"
	"strconv"

	"github.com/eventflux-go/eventflux/internal/expr"
	"github.com/eventflux-go/eventflux/internal/plan"
	"github.com/eventflux-go/eventflux/internal/sql"
	"github.com/eventflux-go/eventflux/vec"
)

// ordering is a query's ORDER BY, LIMIT and OFFSET. Its columns are those of the select list, and then of
// the extra items that only it needs.
type ordering struct {
	order  plan.Order
	places plan.Range
	extra  []item
	// emission has the columns that tell apart the emissions of a WINDOW clause, to each of which it then applies.
	emission []int
	// partition has the key of PARTITION WITH, if it applies to all the rows of each.
	partition []int
}

// ordering binds the end of a query, in the scope of its select list.
func (s *selection) ordering(in *scope, items []item) *ordering {
	q := s.query
	o := &ordering{places: s.places(q)}
	for _, written := range q.OrderBy {
		if e := s.orderKey(in, items, written.Expr); e != nil && s.hasOrder(e, written.Expr) {
			column := o.column(items, item{e.String(), written.Expr.Where(), e})
			o.order = append(o.order, sortKey(column, written))
		}
	}
	if q.Distinct && o.extra != nil {
		s.problems.Errorf(o.extra[0].span, "with DISTINCT, ORDER BY can use only what the select list has")
	}
	own, isLimited := in.window, o.places != plan.AllPlaces
	switch isClause := own != nil && own.clause; {
	case s.takesSnapshots():
		if own != nil && own.Windowing == nil && !s.aggregates() && !q.Distinct {
			arrival := item{"arrival", q.Span, in.column(own.first + plan.SlidingArrival)}
			o.order = append(o.order, plan.SortKey{Column: o.column(items, arrival)})
		}
	case !isLimited && (o.order == nil || s.correlation != nil || !s.bounded && !isClause):
		return &ordering{places: o.places}
	case isClause && own.Windowing == nil: // each emission is one row
		if o.places.First == 1 && o.places.Last > 0 {
			o.places = plan.AllPlaces
		} else {
			o.places = plan.Range{First: 1}
		}
		return &ordering{places: o.places}
	case isClause:
		for _, column := range append(slices.Clip(own.keys), own.first+plan.WindowEnd) {
			o.emission = append(o.emission, o.column(items, item{in.column(column).Name, q.Span, s.separator(in.relation, column)}))
		}
	default:
		for _, column := range in.partitionColumns() {
			o.partition = append(o.partition, o.column(items, item{in.column(column).Name, q.Span, s.separator(in.relation, column)}))
		}
	}
	return o
}

// column returns the place of a value, which it adds if no item has it.
func (o *ordering) column(items []item, it item) int {
	all := slices.Concat(items, o.extra)
	same := func(other item) bool { return other.expr == it.expr || other.expr != nil && other.expr.Equal(it.expr) }
	if i := slices.IndexFunc(all, same); i >= 0 {
		return i
	}
	o.extra = append(o.extra, it)
	return len(all)
}

func sortKey(column int, written *sql.Order) plan.SortKey {
	return plan.SortKey{Column: column, Descending: written.Descending, NullsFirst: written.NullsFirst}
}

// orderKey binds a key. A number or a name alone is first of all a select item.
func (s *selection) orderKey(in *scope, items []item, written sql.Expr) *expr.Expr {
	if n, isNumber := wholeNumber(written); isNumber {
		if own := len(items) - s.carriedKeys; n < 1 || n > int64(own) {
			s.problems.Errorf(written.Where(), "the select list has only %s", plural(own, "item"))
			return nil
		}
		return items[n-1].expr
	}
	if name, ok := written.(*sql.Name); ok && name.Relation.Name == "" {
		if i := slices.IndexFunc(items, func(it item) bool { return sameName(it.name, name.Column.Name) }); i >= 0 {
			return items[i].expr
		}
	}
	return in.withAliases(items).bind(written)
}

// withAliases returns a scope that also knows select items, where no column has their name.
func (in *scope) withAliases(items []item) *scope {
	wider := *in
	wider.aliases = slices.DeleteFunc(slices.Clone(items), func(it item) bool {
		return in.has(&sql.Name{Column: sql.Ident{Name: it.name}})
	})
	return &wider
}

func wholeNumber(written sql.Expr) (n int64, ok bool) {
	literal, ok := written.(*sql.Literal)
	if !ok || literal.Kind != vec.Decimal {
		return 0, false
	}
	n, err := strconv.ParseInt(literal.Text, 10, 64)
	return n, err == nil
}

func (b *binder) hasOrder(e *expr.Expr, written sql.Expr) bool {
	if e.Type.Kind.IsNested() || e.Type.Kind == vec.JSON {
		b.problems.Errorf(written.Where(), "values of %v have no order", e.Type)
		return false
	}
	return true
}

func (b *binder) places(q *sql.Select) plan.Range {
	places := plan.AllPlaces
	if q.Offset != nil && !b.isUnsetCount(q.Offset) {
		places.First += b.rowCount(q.Offset)
	}
	if q.Limit != nil && !b.isUnsetCount(q.Limit) {
		places.Last = places.First - 1 + b.rowCount(q.Limit)
	}
	return places
}

// rowCount reads a constant number of rows.
func (b *binder) rowCount(written sql.Expr) int64 {
	const most = 1 << 61 // more than any input has, and safe to add to
	switch e := b.unquoted(b.scopeOf(&relation{}, "a number of rows").bind(written)); {
	case e == nil:
	case e.Op != expr.Const || !e.Type.Kind.IsInteger() || e.Value.IsNull(0) || e.Value.Ints[0] < 0:
		b.problems.Errorf(written.Where(), "expected a number of rows: a whole constant that is not negative")
	default:
		return min(e.Value.Ints[0], most)
	}
	return 0
}

// orderResult applies the end of a set operation.
func (s *selection) orderResult(r *relation) *relation {
	if q := s.query; r == nil || q.OrderBy == nil && q.Limit == nil && q.Offset == nil {
		return r
	}
	known, items := len(s.problems.Problems), r.items(len(r.columns))
	o := s.ordering(s.scopeOf(r, "the ORDER BY of a set operation"), items)
	if len(s.problems.Problems) > known {
		return nil
	}
	return s.arrange(s.project(r, append(items, o.extra...)), o)
}

// items returns a relation's first columns as a select list.
func (r *relation) items(n int) (items []item) {
	for i, c := range r.columns[:n] {
		items = append(items, item{c.Name, c.span, (&scope{relation: r}).column(i)})
	}
	return items
}

// arrange applies an ordering, and drops its extra items.
func (s *selection) arrange(r *relation, o *ordering) *relation {
	if r == nil || o.order == nil && o.places == plan.AllPlaces {
		return r
	}
	items := r.items(len(r.columns) - len(o.extra))
	top := &plan.Rank{Keys: slices.Concat(o.emission, o.partition), Order: o.order, Numbering: plan.RowNumber, Places: o.places, Emit: plan.Changes}
	appendsRows := s.appendsVersions && (!r.updating || r.isTable && !r.isJoin)
	switch {
	case o.places.Last < o.places.First:
		r = s.filter(r, expr.Constant(vec.Boolean.Type(), false), sql.At{Span: s.query.Span})
	case o.emission != nil:
		s.rank(r, top)
	case s.bounded && o.partition == nil && (o.order != nil || r.updating) && o.places.Last > mostRankedOnce:
		r.sort(o.order)
		r = s.limit(r, o)
	case o.order == nil && (!r.updating || appendsRows):
		if r.updating {
			r.become(&plan.NewRows{Unary: plan.Unary{Input: r.node}})
		}
		r = s.limit(r, o)
	default:
		if appendsRows {
			top.Emit = plan.EachRow
		}
		s.rank(r, top)
	}
	return s.project(r, items)
}

// mostRankedOnce is about where sorting all rows gets cheaper than keeping the best in order.
const mostRankedOnce = 100_000

// limit keeps the rows that arrive at some places.
func (s *selection) limit(r *relation, o *ordering) *relation {
	places := o.places
	if places == plan.AllPlaces {
		return r
	}
	at, place := s.query.Span, s.scopeOf(r, "").column(r.numberArrivals(o.partition...))
	for _, condition := range []*expr.Expr{
		s.operator("<=", at, place, expr.Constant(place.Type, places.Last)),
		s.operator(">=", at, place, expr.Constant(place.Type, places.First)),
	} {
		r = s.filter(r, condition, sql.At{Span: at})
	}
	return r
}

// replaceVersions makes a table of an aggregate that appends its groups' versions, if they are to be ranked. Unlike
// its changelog, that changes with each row, so what enters the ranking does not depend on steps.
func (g *grouping) replaceVersions(r *relation, keys int) {
	if q := g.query; q.OrderBy != nil && (q.Limit != nil || q.Offset != nil) && g.emit() == plan.EachRow && !g.isSliding() &&
		!g.takesSnapshots() {
		r.become(&plan.Upsert{Unary: plan.Unary{Input: r.node}, Keys: plan.Indexes(keys)})
		r.isTable = true
	}
}

// sort holds a relation's rows until the end of input. It returns the column that numbers runs of equal keys.
func (r *relation) sort(order plan.Order) (run int) {
	r.become(&plan.Sort{Unary: plan.Unary{Input: r.node}, Order: order})
	r.forgetTime()
	return len(r.columns) - 1
}

// become puts a node over a relation, which appends hidden columns.
func (r *relation) become(node plan.Node) {
	r.node, r.updating, r.isTable, r.key = node, node.Updating(), false, nil
	r.columns = append(slices.Clip(r.columns), relationOf("", node.Schema()[len(r.columns):]).hide()...)
}

// forgetTime notes that the rows have fallen behind the watermark.
func (r *relation) forgetTime() {
	for i := range r.columns {
		r.columns[i].eventTime, r.columns[i].bounds = false, nil
	}
}

// final returns the rows that a relation holds when its input has ended.
func (s *selection) final(r *relation) *relation {
	if r == nil || !r.updating {
		return r
	}
	items := r.items(len(r.columns))
	r.sort(nil)
	return s.project(r, items)
}
