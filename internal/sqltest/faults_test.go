package sqltest

import (
	"context"
	"errors"
	"fmt"
	"math/rand/v2"
	"os"
	"slices"
	"strings"
	"sync/atomic"
	"syscall"
	"testing"
	"time"

	"github.com/eventflux-go/eventflux/internal/engine"
	"github.com/eventflux-go/eventflux/vfs"
)

// busyCase has every kind of thing that a checkpoint holds: two partitions, state of several sorts that
// spills, a script, and rows that are kept.
func busyCase() Case {
	dice := rand.New(rand.NewPCG(1, 2))
	c := Case{Files: map[string]string{}, SQL: `
		CREATE STREAM S (k STRING, v INT, ts TIMESTAMP(3), WATERMARK FOR ts AS ts - INTERVAL '3' SECOND) FILE('in*.csv');
		INSERT INTO Out SELECT k, count(DISTINCT v) AS n FROM S WINDOW SLIDING(20 SECONDS, 10 SECONDS) GROUP BY k;
		INSERT INTO Out SELECT k, sum(100 / v) FROM S WINDOW SESSION(4 SECONDS) GROUP BY k;
		INSERT INTO Out SELECT k, count(*) FROM S GROUP BY k;
		INSERT INTO Out VALUES ('once', 1);`}
	for _, name := range []string{"in1.csv", "in2.csv"} {
		c.Files[name] = "k,v,ts\n"
		for i := range 24 {
			at := time.Unix(int64(2*i+dice.IntN(9)), 0).UTC().Format(time.DateTime)
			c.Files[name] += fmt.Sprintf("a key that is long and numbered %d,%d,%s\n", dice.IntN(5), dice.IntN(9), at)
		}
	}
	return c
}

var stepwise = Settings{Workers: 2, BatchRows: 4, ChunkBytes: 400, EachStep: true, Spill: true}

func wantOutcome(t *testing.T, what string, got, want []string) {
	t.Helper()
	if !slices.Equal(got, want) {
		t.Fatalf("%s:\n%s\nwant:\n%s", what, strings.Join(got, "\n"), strings.Join(want, "\n"))
	}
}

func TestPowerCutAtEveryWrite(t *testing.T) {
	t.Parallel()
	c := busyCase()
	want := Settings{}.Outcome(t, c.Disk())
	unspilled := stepwise
	unspilled.Spill = false
	for _, first := range []Settings{unspilled, stepwise} {
		var ops int
		crashed := first.Crashes(t, c, func(op vfs.Op) bool {
			ops++
			return op.Mutates() && (!first.Spill || ops%11 == 0) // spilling makes thousands of writes
		})
		if len(crashed) < 50 {
			t.Fatalf("only %d crashes", len(crashed))
		}
		for i, disk := range crashed {
			wantOutcome(t, fmt.Sprintf("after crash %d", i), Variety[i%2*3].Outcome(t, disk), want)
		}
	}
}

// failAt runs a case with the nth change to the disk failing, and reports whether there was one.
func failAt(t *testing.T, disk *vfs.Mem, n int64, cause error) bool {
	t.Helper()
	var ops atomic.Int64
	disk.SetHook(func(op vfs.Op) error {
		if op.Mutates() && ops.Add(1) == n {
			return cause
		}
		return nil
	})
	defer disk.SetHook(nil)
	_, err := stepwise.Run(t.Context(), disk)
	if ops.Load() >= n && !errors.Is(err, cause) {
		t.Fatalf("operation %d failed with %q, and the run gave: %v", n, cause, err)
	}
	return err != nil
}

func TestFailedWriteStopsTheRunAndLosesNothing(t *testing.T) {
	t.Parallel()
	c := busyCase()
	want := Settings{}.Outcome(t, c.Disk())
	for n := int64(1); ; n += 1 + n/25 {
		disk := c.Disk()
		if !failAt(t, disk, n, syscall.ENOSPC) {
			return
		}
		wantOutcome(t, fmt.Sprintf("after operation %d failed", n), Settings{}.Outcome(t, disk.Crash(uint64(n))), want)
	}
}

// stopMidway runs a case until it has taken some checkpoints, and then stops it as a signal would.
func stopMidway(t *testing.T, disk *vfs.Mem, checkpoints int64) engine.Outcome {
	t.Helper()
	ctx, stop := context.WithCancel(t.Context())
	defer stop()
	var syncs atomic.Int64
	disk.SetHook(func(op vfs.Op) error {
		if isCommit(op) && syncs.Add(1) > checkpoints {
			stop()
		}
		return nil
	})
	defer disk.SetHook(nil)
	outcome, err := stepwise.Run(ctx, disk)
	if err != nil {
		t.Fatal(err)
	}
	return outcome
}

func TestStopClosesNothingAndResumes(t *testing.T) {
	t.Parallel()
	c := busyCase()
	disk, stops := c.Disk(), 0
	for outcome := stopMidway(t, disk, 2); !outcome.Finished; outcome = stopMidway(t, disk, 2) {
		if stops++; outcome.Waiting == 0 && stops > 1 || !outcome.Resumable {
			t.Fatalf("stop %d: %+v", stops, outcome)
		}
	}
	got, err := Answer(disk)
	if err != nil || stops == 0 {
		t.Fatalf("after %d stops: %v", stops, err)
	}
	wantOutcome(t, "after stops", got, Settings{}.Outcome(t, c.Disk()))
}

func TestStopWithinAnOversizedRecordFinishesIt(t *testing.T) {
	t.Parallel()
	long := `{"s":"` + strings.Repeat("x", 40<<20) + `"}`
	c := Case{SQL: "CREATE STREAM Out (s STRING) FILE('in.jsonl');", Files: map[string]string{"in.jsonl": "{\"s\":\"a\"}\n" + long + "\n{\"s\":\"b\"}\n"}}
	disk := c.Disk()
	ctx, stop := context.WithCancel(t.Context())
	defer stop()
	disk.SetHook(func(op vfs.Op) error {
		if op.Kind == vfs.OpWrite && strings.Contains(op.Name, "errors") {
			stop()
		}
		return nil
	})
	if _, err := (Settings{}).Run(ctx, disk); err != nil {
		t.Fatal(err)
	}
	if got := (Settings{}).Outcome(t, disk); !slices.Equal(got[:2], []string{`{"s":"a"}`, `{"s":"b"}`}) {
		t.Fatalf("got %.100q", got)
	}
}

func TestFlippedBitIsNeverAWrongAnswer(t *testing.T) {
	t.Parallel()
	c, dice := busyCase(), rand.New(rand.NewPCG(3, 4))
	want, stopped := Settings{}.Outcome(t, c.Disk()), c.Disk()
	stopMidway(t, stopped, 8)
	files, err := stopped.Glob(stateDir + "/*")
	if err != nil {
		t.Fatal(err)
	}
	refused := 0
	for i := range 40 * len(files) {
		disk, name := stopped.Crash(1), files[i%len(files)]
		data, err := vfs.ReadFile(disk, name)
		if err != nil || len(data) == 0 {
			continue
		}
		at := dice.IntN(len(data))
		file, _ := disk.OpenFile(name, os.O_WRONLY, 0)
		if _, err := file.WriteAt([]byte{data[at] ^ 1<<dice.IntN(8)}, int64(at)); errors.Join(err, file.Close()) != nil {
			t.Fatal(err)
		}

		var got []string
		if _, err = (Settings{}).Run(t.Context(), disk); err == nil {
			got, err = Answer(disk)
		}
		if err == nil {
			wantOutcome(t, fmt.Sprintf("with byte %d of %s changed", at, name), got, want)
		} else if refused++; !strings.Contains(err.Error(), "damaged") && !strings.Contains(err.Error(), "format") {
			t.Fatalf("with byte %d of %s changed: %v", at, name, err)
		}
	}
	if refused == 0 {
		t.Fatal("no change was noticed")
	}
}

func TestEditKeepsTheStateOfWhatStaysTheSame(t *testing.T) {
	t.Parallel()
	c := busyCase()
	source, _, _ := strings.Cut(c.SQL, ";")
	c.SQL = source + "; INSERT INTO Out SELECT k, count(*) AS n FROM S WHERE v > 0 AND v < 8 GROUP BY k;"
	want := Settings{}.Outcome(t, c.Disk())

	edited := Case{SQL: "INSERT INTO Other SELECT max(v) FROM S;" + strings.Replace(source, "(k STRING", "(note STRING, k STRING", 1) +
		"; insert into Out select key as k, count(*) as n from (select k as key, v from s where v < 8) where v > 0 group by key;"}
	disk := c.Disk()
	stopMidway(t, disk, 4)
	changed := disk.Crash(1)
	edited.WriteTo(disk)
	wantOutcome(t, "after an edit", Settings{}.Outcome(t, disk), want)

	Case{SQL: strings.Replace(c.SQL, "v < 8", "v < 7", 1)}.WriteTo(changed)
	if _, err := (Settings{}).Run(t.Context(), changed); !errors.As(err, new(*engine.LostState)) {
		t.Fatalf("a changed filter gave: %v", err)
	}
}

func TestEditThatWouldMissHeldRowsIsRefused(t *testing.T) {
	t.Parallel()
	c := busyCase()
	source, _, _ := strings.Cut(c.SQL, ";")
	c.SQL = source + `; CREATE TABLE T (v INT); INSERT INTO T VALUES (1); INSERT INTO Out SELECT v FROM S;
		CREATE VIEW V AS SELECT k, count(*) + 0 AS n FROM S GROUP BY k; CREATE VIEW W AS SELECT max(n) AS most FROM V;`
	stopped := c.Disk()
	stopMidway(t, stopped, 4)
	for edited, fits := range map[string]bool{
		c.SQL + "CREATE VIEW X AS SELECT n, count(*) FROM V GROUP BY n;":                                             false,
		c.SQL + "INSERT INTO X SELECT k FROM S JOIN T USING (v);":                                                    false,
		strings.Replace(c.SQL, "+ 0", "+ 1", 1):                                                                      false,
		strings.Replace(c.SQL, "max(n)", "max(n) + 1", 1):                                                            true,
		c.SQL + "CREATE VIEW X AS SELECT k FROM V WHERE n > 1;":                                                      true,
		c.SQL + `CREATE VIEW X AS SELECT v, count(*) AS n FROM S GROUP BY v; CREATE VIEW Y AS SELECT min(n) FROM X;`: true,
	} {
		disk := stopped.Crash(1)
		Case{SQL: edited}.WriteTo(disk)
		_, err := Settings{}.Run(t.Context(), disk)
		if fits && err != nil || !fits && !strings.Contains(fmt.Sprint(err), "would miss the rows") {
			t.Errorf("%s\ngave: %v", edited, err)
		}
	}
}

func TestEditThatMovesTheFirstRecordIsRefused(t *testing.T) {
	t.Parallel()
	c := busyCase()
	disk := c.Disk()
	stopMidway(t, disk, 2)
	Case{SQL: strings.Replace(c.SQL, "FILE('in*.csv'", "FILE('in*.csv', csv.header = false", 1)}.WriteTo(disk)
	if _, err := (Settings{}).Run(t.Context(), disk); !strings.Contains(fmt.Sprint(err), "header or skipped lines") {
		t.Fatalf("it gave: %v", err)
	}
}
