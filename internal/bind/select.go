package bind

import (
	"slices"
	"strconv"
	"time"

	"github.com/eventflux-go/eventflux/internal/aggregate"
	"github.com/eventflux-go/eventflux/internal/diag"
	"github.com/eventflux-go/eventflux/internal/expr"
	"github.com/eventflux-go/eventflux/internal/plan"
	"github.com/eventflux-go/eventflux/internal/sql"
	"github.com/eventflux-go/eventflux/vec"
)

// selection binds one SELECT.
type selection struct {
	*binder
	// appendsVersions says that the target is append-only, and takes each new version of a group's row.
	appendsVersions bool
	ttl             time.Duration

	query        *sql.Select
	computedKeys []computedKey
}

// item is one column of a query's result.
type item struct {
	name string
	span diag.Span
	expr *expr.Expr
}

func (s *selection) bind(q *sql.Select) *relation {
	s.query = q
	if q.From == nil {
		s.problems.Errorf(q.Span, "a subquery needs a FROM clause")
		return nil
	}
	r := s.relation(q.From)
	if r == nil {
		return nil
	}

	known := len(s.problems.Problems)
	g := &grouping{selection: s, input: r}
	if q.Where != nil {
		g.where = s.scopeOf(r, "WHERE").condition(q.Where)
	}
	for _, key := range s.groupKeys(r) {
		g.keys = append(g.keys, s.scopeOf(r, "GROUP BY").bind(key))
	}
	in := &scope{binder: s.binder, relation: r, grouping: g}
	items := in.items(q.Items)
	var having *expr.Expr
	if q.Having != nil && len(s.problems.Problems) == known {
		in.aliases = items
		having = in.condition(q.Having)
	}
	if len(s.problems.Problems) > known {
		return nil
	}

	if len(g.keys)+len(g.calls) > 0 || having != nil {
		r = g.build(items, having)
	} else {
		r = s.ungrouped(r, g.where, items)
	}
	if r != nil && q.Distinct {
		r = s.distinct(r)
	}
	return r
}

// groupKeys returns the expressions of GROUP BY, where a number or an alias stands for a select item.
func (s *selection) groupKeys(r *relation) (keys []sql.Expr) {
	items := s.query.Items
	for _, key := range s.query.GroupBy {
		switch written := key.(type) {
		case *sql.Literal:
			if n, err := strconv.Atoi(written.Text); err == nil && written.Kind == vec.Decimal {
				if n < 1 || n > len(items) {
					s.problems.Errorf(written.Span, "the select list has only %s", plural(len(items), "item"))
					continue
				}
				key = items[n-1].Expr
			}
		case *sql.Name:
			named := func(name string) bool { return written.Relation.Name == "" && sameName(name, written.Column.Name) }
			i := slices.IndexFunc(items, func(it *sql.Item) bool { return named(it.Alias.Name) })
			if i >= 0 && !slices.ContainsFunc(r.columns, func(c column) bool { return named(c.Name) }) {
				key = items[i].Expr
			}
		}
		keys = append(keys, key)
	}
	return keys
}

func (in *scope) items(written []*sql.Item) (items []item) {
	for _, w := range written {
		if star, ok := w.Expr.(*sql.Star); ok {
			items = append(items, in.expand(star)...)
			continue
		}
		it := item{name: w.Alias.Name, span: w.Expr.Where(), expr: in.bind(w.Expr)}
		if _, isColumn := w.Expr.(*sql.Name); it.name == "" && isColumn && it.expr != nil {
			it.name = it.expr.Name
		} else if it.name == "" {
			it.name = unnamed(len(items))
		}
		items = append(items, it)
	}
	return items
}

func (in *scope) expand(star *sql.Star) (items []item) {
	for i, c := range in.columns {
		if !c.hidden && (star.Relation.Name == "" || sameName(c.relation, star.Relation.Name)) {
			items = append(items, item{c.Name, star.Span, in.column(i)})
		}
	}
	if items == nil {
		in.unknownRelation(star.Relation)
	}
	return items
}

func (s *selection) ungrouped(r *relation, where *expr.Expr, items []item) *relation {
	if w := r.window; w != nil {
		r.node = w.rows(r, w.clause)
	}
	return s.project(s.filter(r, where, s.query.Where), items)
}

func (s *selection) filter(r *relation, condition *expr.Expr, written sql.Expr) *relation {
	if r == nil || condition == nil {
		return r
	}
	if !s.canRetract(r, condition, written.Where()) {
		return nil
	}
	r.node = &plan.Filter{Unary: plan.Unary{Input: r.node}, Condition: condition}
	return r
}

func (s *selection) project(r *relation, items []item) *relation {
	if r == nil {
		return nil
	}
	node := &plan.Project{Unary: plan.Unary{Input: r.node}}
	result := &relation{node: node, updating: r.updating}
	for _, it := range items {
		if !s.canRetract(r, it.expr, it.span) {
			return nil
		}
		var c column
		if it.expr.Op == expr.Column {
			c = r.columns[it.expr.Index]
		}
		c.Field, c.span, c.relation, c.hidden = vec.Field{Name: it.name, Type: it.expr.Type}, it.span, "", false
		node.Add(it.name, it.expr)
		result.columns = append(result.columns, c)
	}
	return result
}

// canRetract checks that an expression will give the same value when its row leaves as when it came.
func (s *selection) canRetract(r *relation, e *expr.Expr, at diag.Span) bool {
	if r.updating && !e.Repeatable() {
		s.problems.Errorf(at, "this reads the clock or is random, so it could not be taken back when its row is").
			Hintf("compute it in a subquery, before the aggregate or window")
		return false
	}
	return true
}

func (s *selection) distinct(r *relation) *relation {
	node := &plan.Aggregate{Unary: plan.Unary{Input: r.node}, Emit: plan.FirstRow, Retracts: r.updating, TTL: s.ttl}
	for i, c := range r.columns {
		node.Keys = append(node.Keys, i)
		if c.fixesEnd() && !r.updating {
			node.Window, node.Emit, node.TTL = given(c.bounds, i, c.part), "", 0
		}
	}
	if r.updating {
		node.Emit, node.TTL = plan.Changes, 0
	}
	if r.node = node; node.Window != nil {
		for i := range r.columns {
			r.columns[i].eventTime = r.columns[i].eventTime && r.columns[i].bounds != nil
		}
		r.node = &plan.Project{Unary: plan.Unary{Input: node}, Exprs: plan.Columns(node.Schema()[:len(r.columns)]), Fields: node.Input.Schema()}
	}
	return r
}

// aggregateOf returns the aggregate function that a call names, with what its name implies, or nil.
func aggregateOf(c *sql.Call) (*aggregate.Function, *sql.Call) {
	implied := *c
	switch name := c.Func.Name; {
	case name == "distinctcount":
		implied.Distinct = true
	case name == "count_if" && len(c.Args) == 1 && c.Filter == nil:
		implied.Args, implied.Filter = nil, c.Args[0]
	case (name == "and" || name == "or") && len(c.Args) != 1:
		return nil, nil
	default:
		return aggregate.Lookup(name), c
	}
	return aggregate.Count, &implied
}
