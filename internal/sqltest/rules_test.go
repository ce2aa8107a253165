package sqltest

import (
	"fmt"
	"slices"
	"strings"
	"testing"

	"pgregory.net/rapid"

	"github.com/eventflux-go/eventflux/internal/plan"
)

// The values of each column, which are also the constants that it is compared with.
var ruleColumns = []struct {
	name, kind string
	values     []string
}{
	{"i", "BIGINT", []string{"-9223372036854775808", "-2", "0", "1", "2", "7", "9223372036854775807"}},
	{"f", "DOUBLE", []string{"-Infinity", "-1.5", "-0.0", "0", "1e-300", "2.5", "Infinity", "NaN"}},
	{"d", "DECIMAL(30,2)", []string{"-1000000000000000000000", "-0.01", "0", "3.5", "1000000000000000000000", "2000000000000000000000"}},
	{"s", "STRING", []string{"a", "b", "é"}},
}

// The reference is the same rules with another query between each two, which leaves each a scan of its own.
func TestIndexedRulesMatchSeparateOnes(t *testing.T) {
	const head = "CREATE STREAM S (n INT, i BIGINT, f DOUBLE, d DECIMAL(30,2), s STRING) FILE('in.csv');\n" +
		"CREATE STREAM Out (rule STRING, n BIGINT, weight DOUBLE);\n"
	indexed := 0
	rapid.Check(t, func(r *rapid.T) {
		rows := []string{"n,i,f,d,s"}
		for n := range rapid.IntRange(1, 30).Draw(r, "rows") {
			fields := []string{fmt.Sprint(n)}
			for _, c := range ruleColumns {
				fields = append(fields, rapid.SampledFrom(append([]string{""}, c.values...)).Draw(r, c.name))
			}
			rows = append(rows, strings.Join(fields, ","))
		}
		var rules []string
		for n := range rapid.IntRange(4, 20).Draw(r, "rules") {
			conditions := rapid.SliceOfN(rapid.Custom(drawComparison), 1, 3).Draw(r, "conditions")
			rules = append(rules, fmt.Sprintf("INSERT INTO Out SELECT 'r%d', n, nullif(%d, 2) FROM S WHERE %s;\n", n, n, strings.Join(conditions, " AND ")))
		}
		files := map[string]string{"in.csv": strings.Join(rows, "\n")}
		together := Case{head + strings.Join(rules, ""), files}
		apart := Case{head + strings.Join(rules, "INSERT INTO Other SELECT n FROM S;\n") + "INSERT INTO Out SELECT '', n, 0 FROM Other WHERE n < 0;", files}

		settings := rapid.SampledFrom(Variety).Draw(r, "settings")
		if got, want := settings.Outcome(t, together.Disk()), Variety[0].Outcome(t, apart.Disk()); !slices.Equal(got, want) {
			r.Fatalf("%s\ngave:\n%s\nwant:\n%s", together.SQL, strings.Join(got, "\n"), strings.Join(want, "\n"))
		}
		app, err := Compile(t.Context(), together.Disk())
		if err != nil {
			r.Fatal(err)
		}
		indexed += strings.Count(plan.Explain(app.App), "rules, indexed by")
	})
	if indexed == 0 {
		t.Error("no rules were indexed")
	}
}

func drawComparison(t *rapid.T) string {
	c := rapid.SampledFrom(ruleColumns).Draw(t, "column")
	sides := []string{c.name, fmt.Sprintf("CAST('%s' AS %s)", rapid.SampledFrom(c.values).Draw(t, "constant"), c.kind)}
	if rapid.Bool().Draw(t, "mirrored") {
		slices.Reverse(sides)
	}
	return strings.Join(sides, rapid.SampledFrom([]string{" = ", " = ", " < ", " <= ", " > ", " >= ", " <> "}).Draw(t, "operator"))
}
