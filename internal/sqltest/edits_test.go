package sqltest

import (
	"fmt"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"
)

// TestEdits holds random inserts and edits, through several indexes, to a slice that is searched row by row.
func TestEdits(t *testing.T) {
	const app = `CREATE STREAM In (op INT, a INT, b INT) FILE('in.csv');
		CREATE TABLE T (id INT %s, v INT);
		CREATE STREAM Out (id INT, v INT) CHANGES;
		INSERT INTO T SELECT a, b FROM In WHERE op < 2;
		UPSERT INTO T SELECT a, b FROM In WHERE op = 2 ON T.id = a;
		UPDATE T SET id = id + 1 FROM In WHERE op = 3 AND v = b;
		UPDATE T SET v = (v + b) %% 8 FROM In WHERE op = 4 AND id > a;
		DELETE FROM T USING In WHERE op = 5 AND id = a AND v <= b;
		INSERT INTO Out SELECT * FROM T;`
	type row struct{ id, v int }
	for seed := range uint64(8) {
		random, keyed := rand.New(rand.NewPCG(seed, 0)), seed%2 == 0
		var table []row
		insert := func(r row) {
			table = append(slices.DeleteFunc(table, func(old row) bool { return keyed && old.id == r.id }), r)
		}
		var input strings.Builder
		input.WriteString("op,a,b\n")
		for range 300 {
			op, a, b := random.IntN(6), random.IntN(20), random.IntN(8)
			fmt.Fprintf(&input, "%d,%d,%d\n", op, a, b)
			before, moved := table, []row{}
			table = nil
			for _, r := range before {
				switch {
				case op == 2 && r.id == a:
					table = append(table, row{a, b})
				case op == 3 && r.v == b:
					moved = append(moved, row{r.id + 1, r.v})
				case op == 4 && r.id > a:
					table = append(table, row{r.id, (r.v + b) % 8})
				case op != 5 || r.id != a || r.v > b:
					table = append(table, r)
				}
			}
			if op < 2 || op == 2 && !slices.Contains(table, row{a, b}) {
				insert(row{a, b})
			}
			for _, r := range moved {
				insert(r)
			}
		}
		var want []string
		for _, r := range table {
			want = append(want, fmt.Sprintf(`{"id":%d,"v":%d}`, r.id, r.v))
		}
		slices.Sort(want)
		c := Case{SQL: fmt.Sprintf(app, map[bool]string{true: "PRIMARY KEY"}[keyed]), Files: map[string]string{"in.csv": input.String()}}
		for _, s := range Variety {
			if got := s.Outcome(t, c.Disk()); !slices.Equal(got, want) {
				t.Fatalf("seed %d with %+v:\n%v\nwant:\n%v", seed, s, got, want)
			}
		}
	}
}
