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
	{"s", "STRING", []string{"a", "ab", "abc", "b", "c_", "é"}},
	{"b", "BOOLEAN", []string{"true", "false"}},
}

// The reference is the same rules with conditions that no index can see into. Plain ones become one query, and the
// rest are routed.
func TestIndexedRulesMatchSeparateOnes(t *testing.T) {
	const head = "CREATE STREAM S (n INT, i BIGINT, f DOUBLE, d DECIMAL(30,2), s STRING, b BOOLEAN, ts TIMESTAMP, WATERMARK FOR ts AS ts)\n" +
		"FILE('in.csv'); CREATE STREAM Other (rule STRING, n BIGINT);\n" +
		"INSERT INTO Timed SELECT 'none' AS rule, ts FROM S WHERE n < 0;\n" +
		"INSERT INTO Other SELECT 'timed', count(*) FROM Timed WINDOW tumbling(2 SECONDS);\n" +
		"CREATE STREAM Out (rule STRING, n BIGINT, weight DOUBLE);\n"
	var plans strings.Builder
	rapid.Check(t, func(r *rapid.T) {
		rows := []string{"n,i,f,d,s,b,ts"}
		for n := range rapid.IntRange(1, 30).Draw(r, "rows") {
			fields := []string{fmt.Sprint(n)}
			for _, c := range ruleColumns {
				fields = append(fields, rapid.SampledFrom(append([]string{""}, c.values...)).Draw(r, c.name))
			}
			rows = append(rows, strings.Join(fields, ",")+fmt.Sprintf(",2026-01-01 00:00:%02d", n))
		}
		var rules, hidden string
		plain := rapid.Bool().Draw(r, "plain")
		for n := range rapid.IntRange(4, 20).Draw(r, "rules") {
			conditions := rapid.SliceOfN(rapid.Custom(drawCondition), 1, 3).Draw(r, "conditions")
			query, where := "INSERT INTO Out SELECT 'r%[1]d', n, nullif(%[1]d, 2) FROM S WHERE %s;\n", strings.Join(conditions, " AND ")
			if !plain {
				query = rapid.SampledFrom(routedQueries).Draw(r, "query") + ";\n"
			}
			rules, hidden = rules+fmt.Sprintf(query, n, where), hidden+fmt.Sprintf(query, n, "coalesce("+where+", false)")
		}
		files := map[string]string{"in.csv": strings.Join(rows, "\n")}
		together, apart := Case{head + rules, files}, Case{head + hidden, files}

		settings := rapid.SampledFrom(Variety).Draw(r, "settings")
		if got, want := settings.Outcome(t, together.Disk()), Variety[0].Outcome(t, apart.Disk()); !slices.Equal(got, want) {
			r.Fatalf("%s\ngave:\n%s\nwant:\n%s", together.SQL, strings.Join(got, "\n"), strings.Join(want, "\n"))
		}
		app, err := Compile(t.Context(), together.Disk())
		if err != nil {
			r.Fatal(err)
		}
		plans.WriteString(plan.Explain(app.App))
	})
	if !strings.Contains(plans.String(), "rules, indexed by") || !strings.Contains(plans.String(), "scans, indexed by") {
		t.Error("no rules were indexed")
	}
}

var routedQueries = []string{
	"INSERT INTO Out SELECT 'r%d', 10 %% (n %% 3), f FROM S WHERE %s",
	"INSERT INTO Other SELECT 'r%d', n FROM S WHERE %s AND 10 %% (n %% 4) = 0",
	"INSERT INTO Other SELECT 'r%d', count(*) FROM S WHERE %s WINDOW tumbling(3 SECONDS)",
	"INSERT INTO Timed SELECT 'r%d', ts FROM S WHERE %s",
}

func drawCondition(t *rapid.T) string {
	c := rapid.SampledFrom(ruleColumns).Draw(t, "column")
	switch rapid.IntRange(0, 9).Draw(t, "form") {
	case 3:
		return fmt.Sprintf("(%s AND %s OR %s)", drawComparison(t), drawComparison(t), drawCondition(t))
	case 4:
		items := rapid.SliceOfN(rapid.SampledFrom(c.values), 1, 12).Draw(t, "items")
		return fmt.Sprintf("%s IN (CAST('%s' AS %s))", c.name, strings.Join(items, "' AS "+c.kind+"), CAST('"), c.kind)
	case 5:
		return rapid.SampledFrom([]string{
			"b", "NOT b", "s LIKE 'a%'", "s LIKE 'a_c'", "s LIKE '%b'", "s LIKE 'é'", "starts_with(s, 'c_')", "s IN ('a', NULL)",
			"i BETWEEN -0.5 AND 1.5", "d < 3.505", "i IN (7, n)", "upper(s) = 'AB'",
		}).Draw(t, "condition")
	}
	return drawComparison(t)
}

func drawComparison(t *rapid.T) string {
	c := rapid.SampledFrom(ruleColumns).Draw(t, "column")
	sides := []string{c.name, fmt.Sprintf("CAST('%s' AS %s)", rapid.SampledFrom(c.values).Draw(t, "constant"), c.kind)}
	if rapid.Bool().Draw(t, "mirrored") {
		slices.Reverse(sides)
	}
	return strings.Join(sides, rapid.SampledFrom([]string{" = ", " = ", " < ", " <= ", " > ", " >= ", " <> "}).Draw(t, "operator"))
}
