package scalar_test

import (
	"os"
	"strings"
	"testing"

	"github.com/eventflux-go/eventflux/internal/bind"
	"github.com/eventflux-go/eventflux/internal/config"
	"github.com/eventflux-go/eventflux/internal/diag"
	"github.com/eventflux-go/eventflux/internal/expr"
	"github.com/eventflux-go/eventflux/internal/plan"
	"github.com/eventflux-go/eventflux/internal/scalar"
	"github.com/eventflux-go/eventflux/internal/sql"
	"github.com/eventflux-go/eventflux/vec"
)

// evaluate returns an expression's value as text, or "refused: " or "failed: " and the cause.
// The expression may use the INT column n, which is 0.
func evaluate(expression string) string {
	var problems diag.List
	file := &diag.File{Name: "x.sql", Text: "CREATE STREAM S (n INT); SELECT CAST((" + expression + ") AS STRING) FROM S;"}
	app := bind.Bind(sql.Parse(file, 128, &problems), func([]config.Declaration) *config.Config {
		return &config.Config{Streams: []*config.Stream{{}}}
	}, &problems)
	if problems.Err() != nil {
		return "refused: " + problems.Problems[0].Message
	}
	project := app.Queries[0].Root.(*plan.Project)
	e := project.Exprs[0]
	for inner, ok := project.Input.(*plan.Project); ok; inner, ok = inner.Input.(*plan.Project) {
		e = e.Substitute(inner.Exprs)
	}
	const now = 1767225600e6
	out, failures := expr.Compile(e).Eval([]*vec.Vector{vec.Of[int64](vec.Int.Type(), 0)}, 1, vec.All(1), now)
	switch {
	case len(failures) > 0:
		return "failed: " + failures[0].Err.Error()
	case out[0].IsNull(0):
		return "NULL"
	}
	return out[0].Strings[0]
}

func TestExamplesOfTheReference(t *testing.T) {
	for _, f := range scalar.All() {
		if got := evaluate(f.Example); got != f.Result {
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
		got := evaluate(expression)
		if start, cut := strings.CutSuffix(want, "..."); cut && strings.HasPrefix(got, start) {
			continue
		}
		if got != want && "'"+got+"'" != want {
			t.Errorf("%s = %s, want %s", expression, got, want)
		}
	}
}
