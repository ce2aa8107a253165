package aggregate_test

import (
	"encoding/json"
	"flag"
	"fmt"
	"os"
	"slices"
	"strings"
	"testing"

	"github.com/eventflux-go/eventflux/internal/aggregate"
	"github.com/eventflux-go/eventflux/internal/sqltest"
)

var update = flag.Bool("update", false, "rewrite docs/aggregates.md")

const sales = "item,price,qty\npen,10,2\nink,40,1\npen,20,2\npad,70,1\nink,,5\n"

func TestReferenceIsCurrent(t *testing.T) {
	const path = "../../docs/aggregates.md"
	introduction, err := os.ReadFile("testdata/introduction.md")
	if err != nil {
		t.Fatal(err)
	}
	var want strings.Builder
	fmt.Fprintf(&want, "%s\n```csv\n%s```\n", introduction, sales)
	for _, e := range aggregate.Entries {
		fmt.Fprintf(&want, "\n### `%s`\n\n%s\n\n```text\n%s\n\n%s  →  %s\n```\n",
			strings.ReplaceAll(e.Names, " ", "`, `"), e.Doc, e.Usage, e.Example, e.Result)
	}
	if *update {
		if err := os.WriteFile(path, []byte(want.String()), 0o644); err != nil {
			t.Fatal(err)
		}
	}
	if got, err := os.ReadFile(path); err != nil || string(got) != want.String() {
		t.Errorf("docs/aggregates.md is stale; run go test ./internal/aggregate -update")
	}
}

func TestExamples(t *testing.T) {
	for _, e := range aggregate.Entries {
		c := sqltest.Case{Files: map[string]string{"in.csv": sales}, SQL: `
			CREATE STREAM Sales (item STRING, price INT, qty INT) FILE('in.csv');
			INSERT INTO Out SELECT CAST(` + e.Example + ` AS STRING) AS result FROM Sales;`}
		lines := sqltest.Settings{}.Outcome(t, c.Disk())
		var got struct{ Result string }
		if err := json.Unmarshal([]byte(lines[len(lines)-1]), &got); err != nil || got.Result != e.Result {
			t.Errorf("%s gives %s, want %s", e.Example, lines[len(lines)-1], e.Result)
		}
	}
}

func TestEachNameMeansOneFunction(t *testing.T) {
	if names := aggregate.Names(); len(slices.Compact(slices.Clone(names))) != len(names) {
		t.Errorf("a name is declared twice: %v", names)
	}
}
