package sqltest

import (
	"fmt"
	"slices"
	"strings"
	"testing"

	"pgregory.net/rapid"
)

// depthFirst is a network of queries over streams of one number, which takes each event all its way before the next.
type depthFirst struct {
	sql     strings.Builder
	readers [networkStreams][]func(v int)
	table   []int
	answer  []string
}

const (
	networkStreams = 5 // of which the last is the answer
	tableLevel     = 2 // the table comes just before this stream, so that there is no cycle
)

func (n *depthFirst) send(stream, v int) {
	if stream == networkStreams-1 {
		n.answer = append(n.answer, fmt.Sprintf(`{"v":%d}`, v))
	}
	for _, read := range n.readers[stream] {
		read(v)
	}
}

func (n *depthFirst) drawQuery(r *rapid.T, id int) {
	target := rapid.IntRange(1, networkStreams-1).Draw(r, "target")
	from, other := rapid.IntRange(0, target-1).Draw(r, "from"), rapid.IntRange(0, target-1).Draw(r, "other")
	declare := func(value, rest string, args ...any) {
		fmt.Fprintf(&n.sql, "INSERT INTO S%d SELECT ((%s) * 31 + %d) %% 1009 FROM %s;\n", target, value, id, fmt.Sprintf(rest, args...))
	}
	emit := func(v int) { n.send(target, (v*31+id)%1009) }
	read := func(stream int, take func(v int)) { n.readers[stream] = append(n.readers[stream], take) }

	switch rapid.SampledFrom([]string{"filter", "sum", "batch", "unnest", "insert", "lookup", "join", "pattern"}).Draw(r, "kind") {
	case "filter":
		// Many of them share an index.
		for _, least := range rapid.SliceOfN(rapid.IntRange(0, 1009), 1, 5).Draw(r, "bounds") {
			declare("v", "S%d WHERE v >= %d", from, least)
			read(from, func(v int) {
				if v >= least {
					emit(v)
				}
			})
		}
	case "sum":
		declare("sum(v)", "S%d GROUP BY v * 0", from)
		total := 0
		read(from, func(v int) { total += v; emit(total) })
	case "batch":
		declare("v", "S%d WINDOW lengthBatch(2)", from)
		var held []int
		read(from, func(v int) {
			if held = append(held, v); len(held) == 2 {
				emit(held[0])
				emit(held[1])
				held = nil
			}
		})
	case "unnest":
		declare("item", "S%d CROSS JOIN UNNEST(ARRAY[v, v + 1]) AS u (item)", from)
		read(from, func(v int) { emit(v); emit(v + 1) })
	case "insert":
		from %= tableLevel
		fmt.Fprintf(&n.sql, "UPSERT INTO T SELECT 0 AS k, v AS t FROM S%d ON T.k = 0;\n", from)
		read(from, func(v int) { n.table = []int{v} })
	case "lookup":
		target = max(target, tableLevel)
		declare("v + t", "S%d JOIN T ON k = v * 0", from)
		read(from, func(v int) {
			for _, t := range n.table {
				emit(v + t)
			}
		})
	case "join":
		declare("a.v * 2 + b.v", "S%d a WINDOW length(1) JOIN S%d b WINDOW length(1)", from, other)
		var last [2][]int
		for side, stream := range []int{from, other} {
			read(stream, func(v int) {
				if last[side] = []int{v}; len(last[1-side]) > 0 {
					emit(last[0][0]*2 + last[1][0])
				}
			})
		}
	case "pattern":
		if from == other {
			return
		}
		declare("a.v * 2 + b.v", "PATTERN (EVERY (a=S%d -> b=S%d))", from, other)
		var waiting []int
		read(from, func(v int) { waiting = append(waiting, v) })
		read(other, func(v int) {
			for _, first := range waiting {
				emit(first*2 + v)
			}
			waiting = nil
		})
	}
}

// The order matters wherever the ways that an event takes meet again: in a stream, a table, a join or a pattern.
func TestEventsGoAllTheirWayInTurn(t *testing.T) {
	rapid.Check(t, func(r *rapid.T) {
		var n depthFirst
		n.sql.WriteString("CREATE STREAM S0 (v BIGINT) FILE('in.csv'); CREATE TABLE T (k BIGINT PRIMARY KEY, t BIGINT);\n")
		for stream := 1; stream < networkStreams; stream++ {
			fmt.Fprintf(&n.sql, "CREATE STREAM S%d (v BIGINT);\n", stream)
		}
		for id := range rapid.IntRange(2, 20).Draw(r, "queries") {
			n.drawQuery(r, id)
		}
		fmt.Fprintf(&n.sql, "INSERT INTO Out SELECT v FROM S%d;", networkStreams-1)
		rows := []byte("v\n")
		for v := range rapid.IntRange(1, 6).Draw(r, "rows") {
			rows = fmt.Appendln(rows, v*200)
			n.send(0, v*200)
		}
		c := Case{n.sql.String(), map[string]string{"in.csv": string(rows)}}
		if got := rapid.SampledFrom(Variety).Draw(r, "settings").Outcome(t, c.Disk()); !slices.Equal(got, n.answer) {
			r.Fatalf("%s\ngave %s\nwant %s", c.SQL, got, n.answer)
		}
	})
}
