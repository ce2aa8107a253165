package scalar_test

import (
	"bytes"
	"encoding/json"
	"errors"
	"io"
	"log/slog"
	"os"
	"strings"
	"testing"

	"github.com/eventflux-go/eventflux/clock"
	"github.com/eventflux-go/eventflux/connector"
	"github.com/eventflux-go/eventflux/internal/app"
	"github.com/eventflux-go/eventflux/internal/config"
	"github.com/eventflux-go/eventflux/internal/diag"
	"github.com/eventflux-go/eventflux/internal/engine"
	"github.com/eventflux-go/eventflux/internal/scalar"
	"github.com/eventflux-go/eventflux/vfs"
)

// evaluate runs an app that selects an expression, which may use the INT column n, whose value is 0.
// It returns the value as text, or "refused: " and the cause, or "failed: " and what was logged.
func evaluate(t *testing.T, expression string) string {
	t.Helper()
	fsys := vfs.NewMem()
	source := "CREATE STREAM S (n INT); INSERT INTO S VALUES (0); " +
		"SELECT coalesce(CAST((" + expression + ") AS STRING), 'NULL') AS result FROM S;"
	if err := vfs.ReplaceFile(fsys, "x.sql", []byte(source)); err != nil {
		t.Fatal(err)
	}
	a, err := app.Compile(t.Context(), []string{"x.sql"}, config.Inputs{FS: fsys}, new(connector.Registry))
	if problems, ok := errors.AsType[*diag.List](err); ok {
		return "refused: " + problems.Problems[0].Message
	}
	var printed, logged bytes.Buffer
	env := connector.Env{FS: fsys, Clock: clock.Wall{}, Log: slog.New(slog.NewJSONHandler(&logged, nil)), Stdout: &printed}
	if _, err := a.Engine(engine.Options{Env: env}).Run(t.Context()); err != nil {
		t.Fatal(err)
	}
	var row struct{ Result, Msg string }
	if err := json.NewDecoder(io.MultiReader(&printed, &logged)).Decode(&row); err != nil {
		t.Fatalf("%s gave neither a row nor a failure: %v", expression, err)
	}
	if row.Msg != "" {
		return "failed: " + row.Msg
	}
	return row.Result
}

func TestExamplesOfTheReference(t *testing.T) {
	for _, f := range scalar.All() {
		if got := evaluate(t, f.Example); got != f.Result {
			t.Errorf("%s = %s, want %s", f.Example, got, f.Result)
		}
	}
}

func TestEdgeCases(t *testing.T) {
	cases, err := os.ReadFile("testdata/cases.txt")
	if err != nil {
		t.Fatal(err)
	}
	for line := range strings.Lines(string(cases)) {
		if line[0] == '#' || line[0] == '\n' {
			continue
		}
		expression, want, _ := strings.Cut(strings.TrimSpace(line), " => ")
		got := evaluate(t, expression)
		fits := got == want || "'"+got+"'" == want
		if outcome, cause, bad := strings.Cut(want, ": "); bad {
			fits = strings.HasPrefix(got, outcome) && strings.Contains(got, cause)
		}
		if !fits {
			t.Errorf("%s = %s, want %s", expression, got, want)
		}
	}
}
