package sqltest

import (
	"fmt"
	"slices"
	"strings"
	"testing"
)

// TestALongInListMeansWhatAShortOneDoes repeats the items of a list until they are bound as one array.
func TestALongInListMeansWhatAShortOneDoes(t *testing.T) {
	for _, c := range [][2]string{
		{"n", "1, 3000000000, 7"}, {"n", "1, 2.5, NULL"}, {"n * 1e0", "-0e0, 7"}, {"s", "'a', ''"}, {"7", "1, 7"},
		{"d", "'2026-01-02', DATE '2026-01-03'"},
	} {
		outcome := func(times int) []string {
			return Settings{}.Outcome(t, Case{
				SQL: fmt.Sprintf("CREATE STREAM S (n INT, s STRING, d DATE) FILE('in.csv'); INSERT INTO Out SELECT %s IN (%s) AS found FROM S;",
					c[0], strings.Repeat(c[1]+", ", times)+c[1]),
				Files: map[string]string{"in.csv": "n,s,d\n0,a,2026-01-01\n1,b,2026-01-02\n7,\"\",2026-01-03\n2,,\n,c,\n"},
			}.Disk())
		}
		if short, long := outcome(0), outcome(5000); len(short) != 5 || !slices.Equal(short, long) {
			t.Errorf("%s IN (%s) gives %v, and when long %v", c[0], c[1], short, long)
		}
	}
}
