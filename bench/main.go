// Command bench measures EventFlux beside DuckDB on data that it generates, and checks every answer.
// It prints Markdown, and fails on a wrong answer or, at full scale, a missed target. It runs on Linux.
//
//	go run ./bench [flags] [suite...]
//
// With no names it runs every suite but the soak, which lasts as long as -for says.
package main

import (
	"context"
	"errors"
	"flag"
	"fmt"
	"io"
	"os"
	"os/exec"
	"os/signal"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"syscall"
	"time"

	"github.com/google/pprof/profile"
)

type suite struct {
	name  string
	parts []func(*bench) error // a part that fails does not stop the others
}

var suites = []suite{
	{"queries", []func(*bench) error{queries}},
	{"untuned", []func(*bench) error{untuned}},
	{"footprint", []func(*bench) error{stateless, startup, loneEvent}},
	{"formats", []func(*bench) error{formats, largeApp}},
	{"scaling", []func(*bench) error{growth, slides}},
	{"patterns", []func(*bench) error{forms, lengths, rules}},
	{"recovery", []func(*bench) error{checkpoints, spill, webhook}},
	{"library", []func(*bench) error{groupedSums, roundTrips}},
	{"fluent", []func(*bench) error{fluentJoins}},
	{"broker", []func(*bench) error{brokerThroughput, brokerLatency}},
	{"kafka", []func(*bench) error{kafkaFormats}},
	{"queues", []func(*bench) error{queues}},
	{"binary", []func(*bench) error{binaryFiles}},
	{"serving", []func(*bench) error{accountsShare, openConsole, keyReads, httpIngest}},
	{"postgres", []func(*bench) error{postgresCopy, postgresKeys}},
	{"databases", []func(*bench) error{databases}},
	{"soak", []func(*bench) error{soak}},
}

// bench is what every suite works with.
type bench struct {
	report
	workload

	ctx     context.Context
	scale   float64
	runs    int
	seed    uint64
	only    *regexp.Regexp
	timeout time.Duration
	length  time.Duration
	keep    bool
	chart   string
	// guide is the file for the merged profiles, or empty.
	guide    string
	profiles []*profile.Profile

	eventflux, duckdb string // the programs
	data, state       string // scratch folders; the programs run in data
}

func main() {
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM)
	err := run(ctx, os.Args[1:], os.Stdout)
	stop()
	if err != nil {
		fmt.Fprintln(os.Stderr, err)
		os.Exit(1)
	}
}

func run(ctx context.Context, args []string, out io.Writer) error {
	b := &bench{ctx: ctx}
	flags := flag.NewFlagSet("bench", flag.ExitOnError)
	flags.Float64Var(&b.scale, "scale", 1, "multiplies every size; targets are judged only at 1")
	flags.IntVar(&b.runs, "runs", 3, "how many runs to take the best of")
	flags.Uint64Var(&b.seed, "seed", 1, "the seed of the generated data")
	flags.DurationVar(&b.timeout, "timeout", 10*time.Minute, "the time allowed for one process")
	flags.DurationVar(&b.length, "for", 30*time.Minute, "how long the soak lasts")
	flags.BoolVar(&b.keep, "keep", false, "leave the last inputs, app.sql, duckdb.sql and outputs in place")
	flags.StringVar(&b.chart, "chart", "", "draw the suite queries in this SVG `file`")
	flags.StringVar(&b.guide, "profile", "", "merge the CPU profiles of all queries into this `file`, to guide the compiler")
	flags.StringVar(&b.duckdb, "duckdb", "duckdb", "the DuckDB `program`")
	flags.StringVar(&b.data, "data", os.TempDir(), "a `folder` for inputs and outputs")
	flags.StringVar(&b.state, "state", "/var/tmp", "a `folder` for checkpoints, on a real disk")
	flags.Func("only", "run only the queries and formats whose names match this `regexp`", func(s string) (err error) {
		b.only, err = regexp.Compile(s)
		return err
	})
	_ = flags.Parse(args) // it exits on a mistake
	if b.scale <= 0 || b.runs < 1 || b.length < time.Second {
		return errors.New("-scale, -runs and -for must be above zero")
	}
	var names []string
	for _, s := range suites {
		names = append(names, s.name)
	}
	for _, name := range flags.Args() {
		if !slices.Contains(names, name) {
			return fmt.Errorf("no suite %q: choose from %s, after any flags", name, strings.Join(names, ", "))
		}
	}
	b.report = report{out: out, judged: b.scale == 1 && b.guide == ""}

	for _, dir := range []*string{&b.data, &b.state} {
		made, err := os.MkdirTemp(*dir, "eventflux-bench-")
		if err != nil {
			return err
		}
		if b.keep {
			fmt.Fprintln(os.Stderr, "keeping", made)
		} else {
			defer os.RemoveAll(made) //nolint:errcheck // scratch
		}
		if *dir, err = filepath.Abs(made); err != nil {
			return err
		}
	}
	if err := errors.Join(b.load(), b.findPrograms()); err != nil {
		return err
	}
	if err := b.describeMachine(); err != nil {
		return err
	}
	for _, s := range suites {
		if (flags.NArg() > 0 || s.name == "soak") && !slices.Contains(flags.Args(), s.name) {
			continue
		}
		for _, part := range s.parts {
			b.fail(s.name, errors.Join(forgetPeak(), part(b)))
			if ctx.Err() != nil {
				return ctx.Err()
			}
		}
	}
	if b.guide != "" && len(b.failures) == 0 {
		return b.writeGuide()
	}
	return errors.Join(b.failures...)
}

// findPrograms finds DuckDB, and builds EventFlux as it is released.
func (b *bench) findPrograms() (err error) {
	if b.duckdb, err = exec.LookPath(b.duckdb); err != nil {
		return fmt.Errorf("install DuckDB, or name it with -duckdb: %w", err)
	}
	if b.duckdb, err = filepath.Abs(b.duckdb); err != nil {
		return err
	}
	b.eventflux = b.path("eventflux")
	build := exec.CommandContext(b.ctx, "go", "build", "-trimpath", "-o", b.eventflux, "github.com/eventflux-go/eventflux/cmd/eventflux")
	build.Env = append(os.Environ(), "CGO_ENABLED=0")
	if out, err := build.CombinedOutput(); err != nil {
		return fmt.Errorf("go build: %w\n%s", err, out)
	}
	return nil
}

// scaled shrinks a full-scale count.
func (b *bench) scaled(n int) int { return max(1, int(float64(n)*b.scale)) }

func (b *bench) path(name string) string { return filepath.Join(b.data, name) }

func (b *bench) write(name, text string) error {
	return os.WriteFile(b.path(name), []byte(text), 0o644)
}
