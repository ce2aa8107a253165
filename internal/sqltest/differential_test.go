package sqltest

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strconv"
	"strings"
	"testing"

	"pgregory.net/rapid"
)

// TestRandomQueriesMatchNaive runs random queries over streams and changelogs with NULLs, duplicates and skew.
// The table that each leaves must be what recomputing it from the final inputs gives.
func TestRandomQueriesMatchNaive(test *testing.T) {
	for shard := range 4 {
		test.Run(strconv.Itoa(shard), func(test *testing.T) {
			test.Parallel()
			rapid.Check(test, func(t *rapid.T) {
				g := &generator{T: t, c: Case{Files: map[string]string{}}}
				g.inputs = []query{g.stream("S1"), g.stream("S2"), g.changelog("T1"), g.changelog("T2")}
				q := g.query(1 + shard%3)
				g.c.SQL += "CREATE STREAM Out (a BIGINT, b BIGINT, c BIGINT) CHANGES;\nINSERT INTO Out " + q.sql + ";"
				t.Log(g.c.SQL, g.c.Files)

				var want []string
				for _, r := range q.rows {
					want = append(want, "{"+r.json()+"}")
				}
				settings := drawSettings(t)
				settings.EachStep = rapid.Bool().Draw(t, "each step")
				mustEqual(t, settings.Outcome(test, g.c.Disk()), slices.Sorted(slices.Values(want)))
			})
		})
	}
}

// row has the columns a, b and c, which every generated relation has.
type row [3]int

const null = -1 << 31

func (r row) json() string {
	return strings.ReplaceAll(fmt.Sprintf(`"a":%d,"b":%d,"c":%d`, r[0], r[1], r[2]), strconv.Itoa(null), "null")
}

// query is SQL, and its answer.
type query struct {
	sql  string
	rows []row
}

type generator struct {
	*rapid.T
	c      Case
	inputs []query
}

func pickOne[T any](g *generator, choices ...T) T {
	return rapid.SampledFrom(choices).Draw(g.T, "choice")
}

func (g *generator) row() (r row) {
	for i := range r {
		r[i] = pickOne(g, 1, 1, 1, 2, 2, 3, 4, null)
	}
	return r
}

func (g *generator) stream(name string) (q query) {
	g.c.Files[name+".jsonl"] = ""
	for range rapid.IntRange(0, 8).Draw(g.T, "rows") {
		r := g.row()
		q.rows, g.c.Files[name+".jsonl"] = append(q.rows, r), g.c.Files[name+".jsonl"]+"{"+r.json()+"}\n"
	}
	g.c.SQL += fmt.Sprintf("CREATE STREAM %s (a BIGINT, b BIGINT, c BIGINT) FILE('%[1]s.jsonl');\n", name)
	q.sql = "SELECT * FROM " + name
	return q
}

// changelog reads its table through a view, so that a stream which is joined with it sees its changes.
func (g *generator) changelog(name string) query {
	table, text := map[int]row{}, ""
	for range rapid.IntRange(0, 14).Draw(g.T, "changes") {
		if id, r := pickOne(g, 1, 2, 3, 4, 5), g.row(); pickOne(g, false, false, true) {
			delete(table, id)
			text += fmt.Sprintf(`{"op":"d","before":{"id":%d}}`+"\n", id)
		} else {
			table[id] = r
			text += fmt.Sprintf(`{"op":"u","after":{"id":%d,%s}}`+"\n", id, r.json())
		}
	}
	g.c.Files[name+".jsonl"] = text
	g.c.SQL += fmt.Sprintf(`CREATE TABLE %sRows (id INT PRIMARY KEY, a BIGINT, b BIGINT, c BIGINT)
		WITH (connector = 'file', path = '%[1]s.jsonl') FORMAT DEBEZIUM ENCODE JSON; CREATE VIEW %[1]s AS SELECT a, b, c FROM %[1]sRows;
		`, name)
	return query{"SELECT * FROM " + name, slices.Collect(maps.Values(table))}
}

func (g *generator) query(depth int) query {
	if depth == 0 {
		return pickOne(g, g.inputs...)
	}
	in := g.query(depth - 1)
	other := func() query { return g.query(rapid.IntRange(0, depth-1).Draw(g.T, "depth")) }
	switch pickOne(g, "filter", "join", "join", "member", "scalar", "aggregate", "set", "rank") {
	case "filter":
		c := g.condition("l", "l")
		rows := slices.DeleteFunc(slices.Clone(in.rows), func(r row) bool { return !c.holds(r, r) })
		for i, r := range rows {
			rows[i] = row{r[2], r[0], plus(r[0], r[1])}
		}
		return query{"SELECT c AS a, a AS b, a + b AS c FROM (" + in.sql + ") l WHERE " + c.sql, rows}
	case "join":
		return g.join(in, other())
	case "member":
		return g.member(in, other())
	case "scalar":
		return g.scalar(in, other())
	case "aggregate":
		return g.aggregate(in)
	case "rank":
		return g.rank(in)
	}
	return g.setOperation(in, other())
}

func plus(a, b int) int {
	if a == null || b == null {
		return null
	}
	return a + b
}

type condition struct {
	sql   string
	holds func(l, r row) bool
}

func (g *generator) condition(left, right string) condition {
	i, j := pickOne(g, 0, 1, 2), pickOne(g, 0, 1, 2)
	l, r := left+"."+string(rune('a'+i)), right+"."+string(rune('a'+j))
	known := func(holds func(x, y int) bool) func(l, r row) bool {
		return func(l, r row) bool { return l[i] != null && r[j] != null && holds(l[i], r[j]) }
	}
	switch pickOne(g, "=", "=", "=", "<=", "sum", "left", "right", "and", "and", "or") {
	case "=":
		return condition{l + " = " + r, known(func(x, y int) bool { return x == y })}
	case "<=":
		return condition{l + " <= " + r, known(func(x, y int) bool { return x <= y })}
	case "sum":
		return condition{r + " = " + l + " + 1", known(func(x, y int) bool { return y == x+1 })}
	case "left":
		return condition{l + " > 1", func(l, _ row) bool { return l[i] > 1 }}
	case "right":
		return condition{"(" + r + " IS NULL OR " + r + " < 3)", func(_, r row) bool { return r[j] < 3 }}
	case "and":
		x, y := g.condition(left, right), g.condition(left, right)
		return condition{x.sql + " AND " + y.sql, func(l, r row) bool { return x.holds(l, r) && y.holds(l, r) }}
	}
	x, y := g.condition(left, right), g.condition(left, right)
	return condition{"(" + x.sql + " OR " + y.sql + ")", func(l, r row) bool { return x.holds(l, r) || y.holds(l, r) }}
}

func (g *generator) join(left, right query) (q query) {
	kind, on, where := pickOne(g, "INNER", "LEFT", "RIGHT", "FULL"), g.condition("l", "r"), condition{"TRUE", func(_, _ row) bool { return true }}
	if pickOne(g, false, true) {
		where = g.condition("l", "r")
	}
	q.sql = fmt.Sprintf("SELECT l.a, r.b, coalesce(r.c, l.c) AS c FROM (%s) l %s JOIN (%s) r ON %s WHERE %s", left.sql, kind, right.sql, on.sql, where.sql)
	emit := func(l, r row) {
		if where.holds(l, r) {
			q.rows = append(q.rows, row{l[0], r[1], cmp.Or(r[2]-null, l[2]-null) + null})
		}
	}
	padding := row{null, null, null}
	for _, l := range left.rows {
		for _, r := range right.rows {
			if on.holds(l, r) {
				emit(l, r)
			}
		}
		if (kind == "LEFT" || kind == "FULL") && !slices.ContainsFunc(right.rows, func(r row) bool { return on.holds(l, r) }) {
			emit(l, padding)
		}
	}
	for _, r := range right.rows {
		if (kind == "RIGHT" || kind == "FULL") && !slices.ContainsFunc(left.rows, func(l row) bool { return on.holds(l, r) }) {
			emit(padding, r)
		}
	}
	return q
}

// correlated returns a subquery's FROM and WHERE, and its rows for an outer row.
func correlated(right query, c condition) (string, func(l row) []row) {
	return "FROM (" + right.sql + ") r WHERE " + c.sql, func(l row) []row {
		return slices.DeleteFunc(slices.Clone(right.rows), func(r row) bool { return !c.holds(l, r) })
	}
}

func (g *generator) member(left, right query) (q query) {
	c := g.condition("l", "r")
	if pickOne(g, false, true) {
		c = condition{"r.c > 1", func(_, r row) bool { return r[2] > 1 }}
	}
	from, rowsFor := correlated(right, c)
	test := pickOne(g, "EXISTS", "NOT EXISTS", "l.a IN", "l.a NOT IN")
	q.sql = fmt.Sprintf("SELECT * FROM (%s) l WHERE %s (SELECT r.b %s)", left.sql, test, from)
	for _, l := range left.rows {
		found := slices.ContainsFunc(rowsFor(l), func(r row) bool {
			unknown := l[0] == null || r[1] == null
			return strings.HasSuffix(test, "EXISTS") || l[0] == r[1] && !unknown || unknown && test == "l.a NOT IN"
		})
		if found != strings.Contains(test, "NOT") {
			q.rows = append(q.rows, l)
		}
	}
	return q
}

type aggregateCall struct {
	sql string
	of  func([]row) int
}

func (g *generator) aggregateCall() aggregateCall {
	name, distinct, filtered := pickOne(g, "count", "sum", "min", "max"), pickOne(g, "", "DISTINCT "), pickOne(g, "", " FILTER (WHERE r.b > 1)")
	return aggregateCall{name + "(" + distinct + "r.c)" + filtered, func(rows []row) int {
		var values []int
		sum := 0
		for _, r := range rows {
			if r[2] != null && (filtered == "" || r[1] > 1) && (distinct == "" || !slices.Contains(values, r[2])) {
				values, sum = append(values, r[2]), sum+r[2]
			}
		}
		switch {
		case name == "count":
			return len(values)
		case values == nil:
			return null
		}
		return map[string]int{"sum": sum, "min": slices.Min(values), "max": slices.Max(values)}[name]
	}}
}

func (g *generator) scalar(left, right query) (q query) {
	call := g.aggregateCall()
	from, rowsFor := correlated(right, pickOne(g,
		condition{"r.a = l.b", func(l, r row) bool { return r[0] == l[1] && r[0] != null }},
		condition{"r.a > 1", func(_, r row) bool { return r[0] > 1 }}))
	q.sql = fmt.Sprintf("SELECT a, b, (SELECT %s + 1 %s) AS c FROM (%s) l", call.sql, from, left.sql)
	for _, l := range left.rows {
		q.rows = append(q.rows, row{l[0], l[1], plus(call.of(rowsFor(l)), 1)})
	}
	return q
}

func (g *generator) aggregate(in query) (q query) {
	type grouping struct {
		keys, clause string
		sets         [][2]bool
	}
	call, by := g.aggregateCall(), pickOne(g,
		grouping{"a, b", "GROUP BY a, b", [][2]bool{{true, true}}},
		grouping{"a, CAST(NULL AS BIGINT) AS b", "GROUP BY a", [][2]bool{{true, false}}},
		grouping{"CAST(NULL AS BIGINT) AS a, CAST(NULL AS BIGINT) AS b", "", [][2]bool{{}}},
		grouping{"a, b", "GROUP BY ROLLUP (a, b)", [][2]bool{{true, true}, {true, false}, {}}},
		grouping{"a, b", "GROUP BY GROUPING SETS (a, b)", [][2]bool{{true, false}, {false, true}}})
	least := pickOne(g, 0, 0, 2)
	q.sql = fmt.Sprintf("SELECT %s, %s AS c FROM (%s) r %s HAVING count(*) >= %d", by.keys, call.sql, in.sql, by.clause, least)
	for _, set := range by.sets {
		groups := map[[2]int][]row{}
		if set == [2]bool{} {
			groups[[2]int{null, null}] = nil
		}
		for _, r := range in.rows {
			key := [2]int{null, null}
			for i := range key {
				if set[i] {
					key[i] = r[i]
				}
			}
			groups[key] = append(groups[key], r)
		}
		for key, rows := range groups {
			if len(rows) >= least {
				q.rows = append(q.rows, row{key[0], key[1], call.of(rows)})
			}
		}
	}
	return q
}

// rank orders by every column, so that rows which tie are the same.
func (g *generator) rank(in query) (q query) {
	function, most := pickOne(g, "row_number", "rank", "dense_rank"), pickOne(g, 1, 2, 3)
	q.sql = fmt.Sprintf(`SELECT a, b, place AS c FROM (SELECT *, %s() OVER (PARTITION BY a ORDER BY b DESC NULLS LAST, c NULLS FIRST) AS place
		FROM (%s)) WHERE place <= %d`, function, in.sql, most)
	sorted := slices.SortedFunc(slices.Values(in.rows), func(x, y row) int { return cmp.Or(x[0]-y[0], y[1]-x[1], x[2]-y[2]) })
	places := map[string]int{}
	for i, r := range sorted {
		if i == 0 || sorted[i-1][0] != r[0] {
			clear(places)
		}
		if places["row_number"]++; i == 0 || sorted[i-1] != r {
			places["rank"], places["dense_rank"] = places["row_number"], places["dense_rank"]+1
		}
		if places[function] <= most {
			q.rows = append(q.rows, row{r[0], r[1], places[function]})
		}
	}
	return q
}

func (g *generator) setOperation(left, right query) (q query) {
	operator, all := pickOne(g, "UNION", "INTERSECT", "EXCEPT"), pickOne(g, "", " ALL")
	q.sql = fmt.Sprintf("(%s) %s%s (%s)", left.sql, operator, all, right.sql)
	counts := map[row][2]int{}
	for side, rows := range [][]row{left.rows, right.rows} {
		for _, r := range rows {
			n := counts[r]
			if n[side]++; all == "" {
				n[side] = 1
			}
			counts[r] = n
		}
	}
	for r, n := range counts {
		copies := map[string]int{"UNION": n[0] + n[1], "INTERSECT": min(n[0], n[1]), "EXCEPT": max(n[0]-n[1], 0)}[operator]
		if all == "" {
			copies = min(copies, 1)
		}
		q.rows = append(q.rows, slices.Repeat([]row{r}, copies)...)
	}
	return q
}
