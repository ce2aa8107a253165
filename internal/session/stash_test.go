package session_test

import (
	"context"
	"fmt"
	"runtime"
	"strings"
	"testing"

	"github.com/eventflux-go/eventflux/internal/session"
	"github.com/eventflux-go/eventflux/internal/sql"
	"github.com/eventflux-go/eventflux/vec"
	"github.com/eventflux-go/eventflux/vfs"
)

// weighing is an output that notes the size of the heap once a query has its copy of the rows.
type weighing struct {
	lines
	heap *int64
}

func (w weighing) Columns(vec.Schema) error {
	*w.heap = heapInUse()
	return nil
}

func heapInUse() int64 {
	var m runtime.MemStats
	runtime.GC()
	runtime.ReadMemStats(&m)
	return int64(m.HeapAlloc)
}

func TestAScanOfALargeViewSpills(t *testing.T) {
	const side, width = 250, 500 // 30 MB of rows
	var digits []string
	for i := range side {
		digits = append(digits, fmt.Sprint(i))
	}
	r := startOn(t, vfs.OS{}, t.TempDir(), fmt.Sprintf(`CREATE STREAM Seeds (all_n INT[]);
		CREATE MATERIALIZED VIEW Wide AS SELECT a * %d + b AS n, nullif(b, 7) AS b, lpad(CAST(a AS STRING), %d, '.') AS pad
			FROM Seeds, UNNEST(all_n) AS x(a), UNNEST(all_n) AS y(b);`, side, width), "memory", "64MiB")
	r.want("INSERT INTO Seeds VALUES (ARRAY["+strings.Join(digits, ",")+"])", "")

	var during int64
	before, n := heapInUse(), 0
	out := weighing{heap: &during, lines: func(line string) {
		a, b := fmt.Sprint(n/side), fmt.Sprint(n%side)
		if b == "7" {
			b = "NULL"
		}
		if want := fmt.Sprint(n, " ", b, " ", strings.Repeat(".", width-len(a)), a); line != want {
			t.Fatalf("got %s, want %s", line, want)
		}
		n++
	}}
	r.check(r.Session().Run(t.Context(), "SELECT * FROM Wide", func(*sql.Request) session.Output { return out }, func(string) {}))
	if n != side*side || during-before > side*side*width/3 {
		t.Errorf("%d rows came, and took %d bytes of the heap", n, during-before)
	}
	r.want("SELECT count(*) FROM Wide", fmt.Sprint(side*side))
}

// withMany starts an app whose view Many has 10,000 rows of a number n, and further columns.
func withMany(t *testing.T, columns, more string, settings ...string) *running {
	r := startOn(t, vfs.NewMem(), "/app", `CREATE STREAM Seeds (all_n INT[]); CREATE MATERIALIZED VIEW Many AS SELECT n`+columns+
		` FROM (SELECT a * 100 + b AS n FROM Seeds, UNNEST(all_n) AS x(a), UNNEST(all_n) AS y(b));`+more, settings...)
	r.want("INSERT INTO Seeds VALUES (ARRAY["+numbered(",%d", 100)[1:]+"])", "")
	return r
}

func TestAScanOfManyColumns(t *testing.T) {
	r := withMany(t, numbered(", n + %d AS c%[1]d", 300), "")
	r.want("SELECT count(*), min(greatest(n"+numbered(", c%d", 300)+") - n), max(c299 - c0) FROM Many", "10000 299 299")
}

func TestAScanSpillsInAnAppThatSavesNoState(t *testing.T) {
	r := withMany(t, ", lpad(CAST(n AS STRING), 1500, '.') AS pad",
		"CREATE STREAM Piped (n INT) WITH (type = 'source', extension = 'stdin', format = 'json');", "state-dir", "", "memory", "64MiB")
	r.want("SELECT sum(length(pad)) FROM Many", "15000000")
}

// impatient is a context that is canceled as soon as some rows of a load have been sent.
type impatient struct {
	context.Context
	cancel func()
	sent   *int64
}

func (c impatient) Err() error {
	if *c.sent > 0 {
		c.cancel()
	}
	return c.Context.Err()
}

func TestACanceledLoadSendsAllOrNothing(t *testing.T) {
	r := start(t, shop)
	for _, early := range []bool{true, false} {
		l, err := r.Session().Load(sql.Ident{Name: "Orders"}, nil)
		r.check(err)
		defer l.Close()
		row := []*vec.Vector{vec.Of(vec.String.Type(), "ann"), vec.Of(vec.BigInt.Type(), int64(1))}
		for range 3 {
			r.check(l.Add(t.Context(), &vec.Batch{Cols: row, Rows: 1, Sel: vec.All(1)}))
		}
		ctx, cancel := context.WithCancel(t.Context())
		defer cancel()
		if early {
			cancel()
		}
		if err := l.Finish(impatient{ctx, cancel, &l.Sent}); (err != nil) != early {
			t.Errorf("canceled early: %v; the error is %v", early, err)
		}
	}
	r.want("SELECT total FROM Totals", "3")
}
