package sql

import (
	"slices"
	"strings"
)

// lowerGroupWindow rewrites Flink's older GROUP BY TUMBLE(ts, ...), HOP and SESSION as their table functions.
func (p *parser) lowerGroupWindow(q *Select) {
	at := slices.IndexFunc(q.GroupBy, func(key Expr) bool {
		c, ok := key.(*Call)
		return ok && slices.Contains([]string{"tumble", "hop", "session"}, c.Func.Name) && len(c.Args) > 0
	})
	if at < 0 || q.From == nil {
		return
	}
	c := q.GroupBy[at].(*Call)
	time, isColumn := c.Args[0].(*Name)
	isPlace := func(key Expr) bool { _, is := key.(*Literal); return is }
	if !isColumn || q.Sets != nil || slices.ContainsFunc(q.GroupBy, isPlace) {
		p.fail(p.problems.Errorf(c.Span, "a window in GROUP BY starts with a time column, and goes with no grouping sets or positions"))
	}
	f := &TableFunction{Name: Ident{strings.ToUpper(c.Func.Name), c.Func.Span}, Input: q.From, Time: time}
	for _, length := range c.Args[1:] {
		f.Args = append(f.Args, &Item{Expr: length})
	}
	q.GroupWindow, q.From, q.GroupBy = c, f, slices.Delete(q.GroupBy, at, at+1)
	if c.Func.Name == "session" { // each group has its own, which a row that WHERE rejects does not keep open
		f.PartitionBy, f.Where, q.Where = slices.Clone(q.GroupBy), q.Where, nil
	}
	for _, bound := range []string{"window_start", "window_end"} {
		q.GroupBy = append(q.GroupBy, &Name{At: c.At, Column: Ident{bound, c.Span}})
	}
}
