// Package apptest runs the tests that users write in SQL: an app and its test file as one script, on the
// virtual clock, connected to nothing.
package apptest

import (
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"log/slog"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"github.com/eventflux-go/eventflux/clock"
	"github.com/eventflux-go/eventflux/connector"
	"github.com/eventflux-go/eventflux/connectors/file"
	"github.com/eventflux-go/eventflux/internal/app"
	"github.com/eventflux-go/eventflux/internal/config"
	"github.com/eventflux-go/eventflux/internal/engine"
	"github.com/eventflux-go/eventflux/internal/plan"
	"github.com/eventflux-go/eventflux/vfs"
)

const suffix = "_test.sql"

// Find returns the tests that some paths name: a test itself, or all those in and below a folder.
func Find(paths []string) (tests []string, err error) {
	for _, root := range paths {
		err := filepath.WalkDir(root, func(path string, d fs.DirEntry, err error) error {
			switch {
			case err != nil:
				return err
			case d.IsDir() && path != root && strings.HasPrefix(d.Name(), "."):
				return filepath.SkipDir
			case !d.IsDir() && strings.HasSuffix(path, suffix) && !slices.Contains(tests, path):
				tests = append(tests, path)
			}
			return nil
		})
		if err != nil {
			return nil, err
		}
	}
	if tests == nil {
		return nil, fmt.Errorf("there is no *%s file in %s", suffix, strings.Join(paths, ", "))
	}
	return tests, nil
}

// appOf returns the app of a test. That of fraud_late_test.sql is fraud_late.sql, or else fraud.sql.
func appOf(test string) (string, error) {
	dir, stem := filepath.Split(strings.TrimSuffix(test, suffix))
	for end := len(stem); end > 0; end = strings.LastIndexByte(stem[:end], '_') {
		if _, err := os.Stat(dir + stem[:end] + ".sql"); err == nil {
			return dir + stem[:end] + ".sql", nil
		}
	}
	return "", fmt.Errorf("%s tests %s.sql, which does not exist", test, dir+stem)
}

// Runner runs tests.
type Runner struct {
	Inputs   config.Inputs
	Registry *connector.Registry
	// Update rewrites each expectation that does not hold.
	Update bool
}

// Result is how one test went.
type Result struct {
	Name string
	Took time.Duration
	// Checked counts the expectations, and Updated those that were rewritten.
	Checked, Updated int
	// Failures describes each expectation that does not hold.
	Failures []string
	// Log has the app's warnings, such as of rows that failed.
	Log string
	// Err is why the test could not be run to its end.
	Err error
}

// Passed reports whether all is well.
func (r *Result) Passed() bool { return r.Err == nil && r.Failures == nil }

// Run runs one test.
func (r Runner) Run(ctx context.Context, test string) *Result {
	result, started := &Result{Name: test}, time.Now()
	result.Err = r.run(ctx, result)
	result.Took = time.Since(started)
	return result
}

func (r Runner) run(ctx context.Context, result *Result) error {
	name, err := appOf(result.Name)
	if err != nil {
		return err
	}
	inputs := r.Inputs
	inputs.Offline, inputs.Flags = true, map[string]string{"clock": "virtual", "state-dir": "state"}
	a, err := app.Compile(ctx, []string{name, result.Name}, inputs, r.Registry)
	if err != nil {
		return err
	}
	if len(a.Test.Expectations) == 0 {
		return fmt.Errorf("%s has no EXPECT, so it checks nothing", result.Name)
	}
	for s, path := range a.Test.Replays {
		readFrom(s, beside(result.Name, path))
	}
	c, err := newChecker(a.Test.Expectations)
	if err != nil {
		return err
	}

	var log strings.Builder
	env := connector.Env{FS: vfs.NewMem(), Clock: clock.Wall{}, Log: warningsTo(&log), Stdout: io.Discard}
	outcome, err := a.Engine(engine.Options{Env: env, Once: true, Observer: c}).Run(ctx)
	if result.Log = a.Config.Redact(log.String()); err != nil {
		return errors.New(a.Config.Redact(err.Error()))
	} else if !outcome.Finished {
		return errors.New("the test was stopped")
	}
	c.Reached(plan.AfterInput)
	return c.judge(result, r.Update)
}

func warningsTo(out io.Writer) *slog.Logger {
	return slog.New(slog.NewTextHandler(out, &slog.HandlerOptions{Level: slog.LevelWarn, ReplaceAttr: func(_ []string, a slog.Attr) slog.Attr {
		if a.Key == slog.TimeKey {
			return slog.Attr{}
		}
		return a
	}}))
}

// beside resolves a path that a test file names.
func beside(test, path string) string {
	if filepath.IsAbs(path) {
		return path
	}
	return filepath.Join(filepath.Dir(test), path)
}

// readFrom points a source at files, which it decodes as it would its real input.
func readFrom(s *plan.Stream, path string) {
	source := *file.Source
	source.Open = func(ctx context.Context, c connector.SourceConfig) (*connector.Input, error) {
		c.FS = vfs.OS{}
		return file.Source.Open(ctx, c)
	}
	maps.DeleteFunc(s.Config.Options, func(key, _ string) bool { return strings.HasPrefix(key, "file.") && key != "file.skip.lines" })
	s.Config.Source, s.Config.Options["file.path"] = &source, path
}
