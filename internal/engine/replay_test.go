package engine_test

import (
	"errors"
	"fmt"
	"io"
	"log/slog"
	"runtime"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"syscall"
	"testing"

	"github.com/eventflux-go/eventflux/clock"
	"github.com/eventflux-go/eventflux/connector"
	"github.com/eventflux-go/eventflux/internal/checkpoint"
	"github.com/eventflux-go/eventflux/internal/engine"
	"github.com/eventflux-go/eventflux/internal/errstore"
	"github.com/eventflux-go/eventflux/internal/sqltest"
	"github.com/eventflux-go/eventflux/vfs"
)

func newEngine(t testing.TB, disk vfs.FS, options engine.Options) *engine.Engine {
	t.Helper()
	a, err := sqltest.Compile(t.Context(), disk)
	if err != nil {
		t.Fatal(err)
	}
	options.Env = connector.Env{FS: disk, Clock: clock.Wall{}, Log: slog.New(slog.DiscardHandler), Stdout: io.Discard}
	return a.Engine(options)
}

func replayAll(t testing.TB, disk vfs.FS) (engine.Replayed, error) {
	t.Helper()
	return newEngine(t, disk, engine.Options{BatchRows: 3}).ReplayStopped(t.Context(), errstore.Filter{})
}

func answer(t testing.TB, disk vfs.FS) []string {
	t.Helper()
	lines, err := sqltest.Answer(disk)
	if err != nil {
		t.Fatal(err)
	}
	return lines
}

// mendedAfterRun returns the disk of an app that has finished, and has then been edited.
func mendedAfterRun(t testing.TB, c sqltest.Case, edits ...string) *vfs.Mem {
	t.Helper()
	disk := c.Disk()
	sqltest.Settings{}.Outcome(t, disk)
	sqltest.Case{SQL: strings.NewReplacer(edits...).Replace(c.SQL)}.WriteTo(disk)
	return disk
}

// crashesOf returns the disk as a power cut might leave it before each change that work makes.
func crashesOf(disk *vfs.Mem, work func()) (crashed []*vfs.Mem) {
	var mu sync.Mutex
	disk.SetHook(func(op vfs.Op) error {
		mu.Lock()
		defer mu.Unlock()
		if op.Mutates() {
			crashed = append(crashed, disk.Crash(0), disk.Crash(1), disk.Crash(uint64(len(crashed)+2)))
		}
		return nil
	})
	defer disk.SetHook(nil)
	work()
	return crashed
}

var mixed = sqltest.Case{
	SQL: `CREATE STREAM S (id INT, n INT) FILE('in.csv');
		INSERT INTO Out SELECT id, CAST(n AS DOUBLE) AS n FROM S;
		INSERT INTO Out SELECT id, CAST(10 / n AS DOUBLE) FROM S;`,
	Files: map[string]string{"in.csv": "n;id\n1;1\n2.5;2\n0;3\nnever;4\n0.5;5\n0;6\n5;7\n"},
}

var mixedMends = []string{"n INT", "n DOUBLE", "10 / n", "10 / NULLIF(n, 0)"}

func TestReplayIsExactlyOnceAcrossFaults(t *testing.T) {
	t.Parallel()
	before := mendedAfterRun(t, mixed, mixedMends...)
	disk := before.Crash(1)
	crashed := crashesOf(disk, func() {
		if result, err := replayAll(t, disk); err != nil || result.Passed != 4 || result.Failed != 1 {
			t.Fatalf("%+v, %v", result, err)
		}
	})
	want := answer(t, disk)
	if len(want) != 13 || !strings.HasPrefix(want[12], "kept MappingError in.csv:5 never;4") {
		t.Fatalf("%q", want)
	}
	for n := range int64(len(crashed) / 3) {
		var ops atomic.Int64
		full := before.Crash(1)
		full.SetHook(func(op vfs.Op) error {
			if op.Mutates() && ops.Add(1) == n+1 {
				return syscall.ENOSPC
			}
			return nil
		})
		if _, err := replayAll(t, full); !errors.Is(err, syscall.ENOSPC) {
			t.Fatalf("operation %d failed, and the replay gave %v", n, err)
		}
		crashed = append(crashed, full.Crash(uint64(n)))
	}
	for i, disk := range crashed {
		if _, err := replayAll(t, disk); err != nil || !slices.Equal(answer(t, disk), want) {
			t.Fatalf("after fault %d: %v\n%q\nwant %q", i, err, answer(t, disk), want)
		}
	}
}

func TestPurgeIsAllOrNothing(t *testing.T) {
	t.Parallel()
	disk := mendedAfterRun(t, mixed)
	before := answer(t, disk)
	crashed := crashesOf(disk, func() {
		folder, err := checkpoint.Open(disk, "state")
		if err != nil {
			t.Fatal(err)
		}
		_, err = folder.Purge(errstore.Filter{Kinds: []errstore.Kind{errstore.MappingError}})
		if err = errors.Join(err, folder.Close()); err != nil {
			t.Fatal(err)
		}
	})
	after := answer(t, disk)
	for i, disk := range crashed {
		got := answer(t, disk)
		files, _ := disk.Glob("state/errors*")
		if len(after) != len(before)-3 || len(files) != 1 || !slices.Equal(got, before) && !slices.Equal(got, after) {
			t.Fatalf("after crash %d: %q in %q", i, got, files)
		}
	}
}

// TestRequestsWhileRunning replays while the app takes a backlog. Nothing is mended, so the
// outcome must be that of a run that was left alone, also after a crash.
func TestRequestsWhileRunning(t *testing.T) {
	t.Parallel()
	c := sqltest.Case{SQL: `CREATE STREAM S (k INT, n INT) FILE('in.csv');
		INSERT INTO Out SELECT k, sum(10 / n) AS total FROM S GROUP BY k;`, Files: map[string]string{"in.csv": "k,n\n"}}
	for i := range 60 {
		c.Files["in.csv"] += fmt.Sprintf("%d,%s\n", i%3, []string{"1", "2", "0", "5", "x"}[i%5])
	}
	want, disk := sqltest.Settings{}.Outcome(t, c.Disk()), c.Disk()
	var retried int64
	options := engine.Options{BatchRows: 2, ChunkBytes: 1}
	options.Listen = func(e *engine.Engine) (func() error, error) {
		var asking sync.WaitGroup
		asking.Go(func() {
			for _, kept := range []int64{1, 3, 6} {
				for e.Account.Kept.Load() < kept {
					runtime.Gosched()
				}
				result, _ := e.Replay(errstore.Filter{}) // the run may end first
				retried += result.Failed
			}
		})
		return func() error { asking.Wait(); return nil }, nil
	}
	var crashed []*vfs.Mem
	for retried == 0 {
		disk = c.Disk()
		crashed = crashesOf(disk, func() {
			if _, err := newEngine(t, disk, options).Run(t.Context()); err != nil {
				t.Fatal(err)
			}
		})
	}
	if got := answer(t, disk); !slices.Equal(got, want) {
		t.Fatalf("got %q\nwant %q", got, want)
	}
	for i := 0; i < len(crashed); i += 4 {
		if got := (sqltest.Settings{}).Outcome(t, crashed[i]); !slices.Equal(got, want) {
			t.Fatalf("after crash %d: %q\nwant %q", i, got, want)
		}
	}
}

func TestRowsReplayWithTheirValues(t *testing.T) {
	t.Parallel()
	c := sqltest.Case{SQL: `
		CREATE STREAM S (n INT, s STRING, d DOUBLE, x DECIMAL(38, 2), b BYTES, j JSON, t TIMESTAMP(6), z TIMESTAMPTZ, day DATE);
		INSERT INTO Out SELECT 1 / n AS q, s, CAST(d AS STRING) AS d, x, b, CAST(j AS STRING) AS j, t, z, day FROM S;
		INSERT INTO S VALUES
			(0, 'a"é', 0.1, 123456789012345678901234567890.25, CAST('é' AS BYTES), CAST('{"a":[1]}' AS JSON),
				TIMESTAMP '2026-01-02 03:04:05.678901', TIMESTAMPTZ '2026-01-02 03:04:05+02:00', DATE '2026-01-02'),
			(0, '', CAST('NaN' AS DOUBLE), NULL, NULL, CAST('"text"' AS JSON), NULL, NULL, NULL),
			(0, ' 1 ', CAST('-Infinity' AS DOUBLE), NULL, NULL, NULL, NULL, NULL, NULL);`}
	disk := mendedAfterRun(t, c, "1 / n", "n")
	if _, err := replayAll(t, disk); err != nil {
		t.Fatal(err)
	}
	c.SQL = strings.Replace(c.SQL, "1 / n", "n", 1)
	if got, want := answer(t, disk), (sqltest.Settings{}).Outcome(t, c.Disk()); len(got) != 3 || !slices.Equal(got, want) {
		t.Fatalf("got %q\nwant %q", got, want)
	}
}

// TestWhatIsLeft has rows that a query has made something of, and must not be given again.
func TestWhatIsLeft(t *testing.T) {
	t.Parallel()
	for query, reason := range map[string]string{
		`SELECT 1 / n AS q FROM S UNION ALL SELECT n FROM S`:                                                   "more than once",
		`SELECT 1 / sum(n) AS q FROM S WINDOW TUMBLING(1 MINUTE)`:                                              "within a query",
		`SELECT 1 / n AS q FROM TABLE(HOP(TABLE S, DESCRIPTOR(ts), INTERVAL '1' MINUTE, INTERVAL '2' MINUTE))`: "within a query",
		`SELECT sum(1 / n) AS q FROM S WINDOW TUMBLING(1 MINUTE)`:                                              "run the app again",
	} {
		disk := mendedAfterRun(t, sqltest.Case{
			SQL:   `CREATE STREAM S (n INT, ts TIMESTAMP(3), WATERMARK FOR ts AS ts) FILE('in.csv'); INSERT INTO Out ` + query + ";",
			Files: map[string]string{"in.csv": "n,ts\n0,2026-01-01 00:00:00\n"},
		}, "1 / ", "1 + ")
		before := answer(t, disk)
		result, err := replayAll(t, disk)
		if err != nil || !strings.Contains(fmt.Sprint(result.Left), reason) || !slices.Equal(answer(t, disk), before) {
			t.Errorf("%s: %+v, %v", query, result, err)
		}
	}
}

func BenchmarkKeepAndReplay(b *testing.B) {
	const rows = 100_000
	for _, every := range []int{100, 1} {
		b.Run(fmt.Sprint("one bad in ", every), func(b *testing.B) {
			good, bad := `{"n":1}`+"\n", `{"n":1.5}`+"\n"
			c := sqltest.Case{
				SQL:   `CREATE STREAM S (n INT) FILE('in.jsonl'); INSERT INTO Out SELECT n FROM S;`,
				Files: map[string]string{"in.jsonl": strings.Repeat(strings.Repeat(good, every-1)+bad, rows/every)},
			}
			for b.Loop() {
				disk := c.Disk()
				_, runErr := newEngine(b, disk, engine.Options{}).Run(b.Context())
				sqltest.Case{SQL: strings.Replace(c.SQL, "INT)", "DOUBLE)", 1)}.WriteTo(disk)
				result, err := newEngine(b, disk, engine.Options{}).ReplayStopped(b.Context(), errstore.Filter{})
				if runErr != nil || err != nil || result.Passed != int64(rows/every) {
					b.Fatal(runErr, err, result)
				}
			}
		})
	}
}
