package bind

import (
	"slices"

	"github.com/eventflux-go/eventflux/internal/expr"
	"github.com/eventflux-go/eventflux/internal/plan"
	"github.com/eventflux-go/eventflux/internal/sql"
	"github.com/eventflux-go/eventflux/vec"
)

// collectAggregation feeds an aggregation with a running aggregate for each unit. Each gives a bucket's new
// totals for every row, so that a lookup finds them up to date.
func (b *binder) collectAggregation(s *stream) {
	q, written := s.create.Query, s.create.Aggregation
	unfiltered := *q
	unfiltered.Having = nil
	if _, joins := q.From.(*sql.Join); !readsOneStream(&unfiltered) && (!joins || !hasFewClauses(&unfiltered)) {
		b.problems.Errorf(q.Span, "an aggregation may have joins, WHERE, GROUP BY and HAVING, but no window or order")
		s.broken = true
		return
	}
	for i, unit := range written.Units {
		if slices.ContainsFunc(written.Units[:i], func(other sql.Ident) bool { return other.Name == unit.Name }) {
			b.problems.Errorf(unit.Span, "this unit is given twice")
		}
		at := sql.At{Span: unit.Span}
		name := func(text string) sql.Ident { return sql.Ident{Name: text, Span: unit.Span} }
		var time sql.Expr = &sql.Call{At: at, Func: name("now")}
		if written.By.Name != "" {
			by := sql.At{Span: written.By.Span}
			time = &sql.Cast{At: by, Value: &sql.Name{At: by, Column: written.By}, Type: vec.Type{Kind: vec.Timestamp, Precision: vec.MaxTimestampDigits}}
		}
		granularity := &sql.Literal{At: at, Kind: vec.String, Text: unit.Name}
		start := &sql.Cast{At: at, Value: &sql.Call{At: at, Func: name("date_trunc"), Args: []sql.Expr{granularity, time}}, Type: vec.BigInt.Type()}

		buckets := *q
		buckets.Items = append(slices.Clip(q.Items), &sql.Item{Expr: granularity, Alias: name("granularity")}, &sql.Item{Expr: start, Alias: name("bucket_start")})
		buckets.GroupBy = append(slices.Clip(q.GroupBy), start)
		b.addQuery(s, &sql.Insert{Span: q.Span, Target: s.create.Name, Query: &buckets})
	}
}

// keyAggregation makes an aggregation, whose queries have been bound, the table of their latest rows.
func (b *binder) keyAggregation(s *stream) {
	if !s.isAggregation() || s.broken || s.feeders[0].Root == nil {
		return
	}
	width, at := len(s.Schema), s.create.Query.Span
	totals, columns := s.feeders[0].Root, plan.Columns(s.Schema)
	for p, ok := totals.(*plan.Project); ok; p, ok = totals.(*plan.Project) {
		for i := range columns {
			columns[i] = columns[i].Substitute(p.Exprs)
		}
		totals = p.Input
	}
	having, filters := totals.(*plan.Filter)
	if filters {
		totals = having.Input
	}
	switch groups, ok := totals.(*plan.Aggregate); {
	case !ok || groups.Retracts || groups.Window != nil || len(groups.Calls) == 0:
		b.problems.Errorf(at, "an aggregation needs aggregates over an append-only stream, and no subquery or OVER around them")
	case s.Schema.Index("granularity") != width-2 || s.Schema.Index("bucket_start") != width-1:
		b.problems.Errorf(at, "an aggregation has columns of its own named granularity and bucket_start").Hintf("rename yours with AS")
	case s.Config != nil && (s.Config.StateTTL > 0 || s.Config.Table != nil && !b.options.Test):
		b.problems.Errorf(s.Span, "state.ttl and other stores than inMemory are not supported for an aggregation")
	default:
		keys := []int{width - 2}
		for key := range groups.Keys {
			keys = append(keys, slices.IndexFunc(columns, func(e *expr.Expr) bool {
				return withoutIdentity(e).Op == expr.Column && withoutIdentity(e).Index == key
			}))
		}
		if filters || slices.Contains(keys, -1) {
			// A row can leave, or its columns do not tell which one it replaces. Bound for a table, the queries retract it.
			s.IsTable, s.Schema = true, nil
			b.feed(s)
		} else {
			s.Keyed = &plan.Upsert{Unary: plan.Unary{Input: &plan.Scan{Stream: s.Stream, Columns: plan.Indexes(width)}}, Keys: keys}
		}
	}
	s.IsTable, s.Updating, s.EventTime = true, true, plan.NoColumn
}

func (s *stream) isAggregation() bool { return s.create != nil && s.create.Aggregation != nil }
