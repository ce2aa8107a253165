package scalar

import (
	"flag"
	"fmt"
	"os"
	"strings"
	"testing"
)

var update = flag.Bool("update", false, "rewrite docs/functions.md")

func reference(t *testing.T) string {
	introduction, err := os.ReadFile("testdata/introduction.md")
	if err != nil {
		t.Fatal(err)
	}
	var page strings.Builder
	page.Write(introduction)
	group := ""
	for _, f := range All() {
		if f.Group != group {
			group = f.Group
			fmt.Fprintf(&page, "\n## %s\n", group)
		}
		fmt.Fprintf(&page, "\n### `%s`\n\n%s\n\n```text\n%s\n\n%s  →  %s\n```\n",
			strings.Join(append([]string{f.Name}, f.Aliases...), "`, `"), f.Doc, strings.Join(f.Signatures, "\n"),
			f.Example, f.Result)
	}
	return page.String()
}

func TestReferenceIsCurrent(t *testing.T) {
	const path = "../../docs/functions.md"
	want := reference(t)
	if *update {
		if err := os.WriteFile(path, []byte(want), 0o644); err != nil {
			t.Fatal(err)
		}
	}
	if got, err := os.ReadFile(path); err != nil || string(got) != want {
		t.Errorf("docs/functions.md is stale; run go test ./internal/scalar -update")
	}
}

func TestEachNameMeansOneFunction(t *testing.T) {
	for _, f := range All() {
		for _, name := range append([]string{f.Name}, f.Aliases...) {
			if Lookup(name) != f || name != strings.ToLower(name) {
				t.Errorf("%s is declared twice, or not in lower case", name)
			}
		}
	}
}
