package sqltest

import (
	"flag"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"go.uber.org/goleak"

	"github.com/eventflux-go/eventflux/internal/plan"
)

var update = flag.Bool("update", false, "rewrite the answers in testdata; read the diff as you would code")

func TestMain(m *testing.M) { goleak.VerifyTestMain(m) }

// TestScripts runs testdata/*.test. A file is a series of cases:
//
//	=== what the case shows
//	SQL
//	--- in.csv
//	the text of a file
//	--- want
//	the answer; or under "--- explain", the plan
//
// A case with no files of its own has those of the case before.
func TestScripts(t *testing.T) {
	paths, err := filepath.Glob("testdata/*.test")
	if err != nil || len(paths) == 0 {
		t.Fatalf("no scripts: %v", err)
	}
	for _, path := range paths {
		t.Run(strings.TrimSuffix(filepath.Base(path), ".test"), func(t *testing.T) {
			t.Parallel()
			runScript(t, path)
		})
	}
}

type scriptCase struct {
	Case
	name, given, mode, want string
}

func readScript(t testing.TB, path string) (cases []scriptCase) {
	text, err := os.ReadFile(path)
	if err != nil {
		t.Fatal(err)
	}
	var files map[string]string
	for _, written := range strings.Split("\n"+string(text), "\n=== ")[1:] {
		sections := strings.Split(written, "\n--- ")
		last := len(sections) - 1
		c := scriptCase{given: strings.Join(sections[:last], "\n--- ")}
		c.name, c.SQL, _ = strings.Cut(sections[0], "\n")
		c.mode, c.want, _ = strings.Cut(sections[last], "\n")
		if last > 1 {
			files = map[string]string{}
		}
		for _, section := range sections[1:last] {
			name, content, _ := strings.Cut(section+"\n", "\n")
			files[name] = content
		}
		c.Files = files
		cases = append(cases, c)
	}
	return cases
}

func runScript(t *testing.T, path string) {
	var rewritten []string
	for _, c := range readScript(t, path) {
		got := c.want
		t.Run(c.name, func(t *testing.T) {
			if got = c.answer(t); got != strings.TrimSpace(c.want) && !*update {
				t.Errorf("got:\n%s\nwant:\n%s", got, c.want)
			}
		})
		rewritten = append(rewritten, strings.TrimSpace("=== "+c.given+"\n--- "+c.mode+"\n"+got)+"\n")
	}
	if *update {
		if err := os.WriteFile(path, []byte(strings.Join(rewritten, "\n")), 0o644); err != nil {
			t.Fatal(err)
		}
	}
}

func (c scriptCase) answer(t *testing.T) string {
	if c.mode != "explain" {
		return strings.Join(Replay(t, c.Case), "\n")
	}
	a, err := Compile(t.Context(), c.Disk())
	if err != nil {
		t.Fatal(err)
	}
	var lines []string
	for line := range strings.Lines(plan.Explain(a.App)) {
		if strings.Contains(line, " into Result: ") { // the runner's own query, and all after it
			break
		}
		lines = append(lines, line)
	}
	return strings.TrimSpace(strings.Join(lines, ""))
}

// FuzzCompile holds the parser, the binder and the optimiser to a plan or a message for any text.
func FuzzCompile(f *testing.F) {
	paths, _ := filepath.Glob("testdata/*.test")
	for _, path := range paths {
		for _, c := range readScript(f, path) {
			f.Add(c.SQL)
		}
	}
	f.Fuzz(func(t *testing.T, sql string) {
		if strings.Contains(sql, "${") { // it could name a file or a server
			t.Skip()
		}
		a, err := Compile(t.Context(), Case{SQL: sql}.Disk())
		if err != nil && !strings.Contains(err.Error(), "error: ") {
			t.Errorf("not a diagnostic: %v", err)
		} else if err == nil && len(a.Queries) > 0 && !strings.Contains(plan.Explain(a.App), "query ") {
			t.Errorf("the plan lacks the queries")
		}
	})
}
