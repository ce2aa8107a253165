package main

import (
	"cmp"
	"fmt"
	"strings"
)

// comparison pairs the rows of the two answers, and prints the first pairs that differ.
const comparison = `
CREATE TABLE got (%[1]s); %[2]s;
CREATE TABLE want (%[1]s); COPY want FROM '%[3]s' (FORMAT json);
SELECT 'the query has no rows to check' FROM want HAVING count(*) = 0;
SELECT format('{} rows, where DuckDB has {}', g, w)
FROM (SELECT count(*) g FROM got), (SELECT count(*) w FROM want) WHERE g <> w;
SELECT format('ours   {}{}DuckDB {}', to_json(g), chr(10), to_json(w))
FROM (FROM got ORDER BY %[4]s) g POSITIONAL JOIN (FROM want ORDER BY %[4]s) w WHERE %[5]s LIMIT 3;`

// check compares the answers that the two engines last gave to q. Floats may differ by a billionth, since DuckDB
// sums them in another order.
func (b *bench) check(q query) error {
	var exact, floats, differs []string
	for _, c := range splitColumns(q.Columns) {
		test := "g.%[1]s IS DISTINCT FROM w.%[1]s"
		if c.kind == "DOUBLE" {
			test += " AND coalesce(abs(g.%[1]s - w.%[1]s) > 1e-9 * greatest(1, abs(w.%[1]s)), true)"
			floats = append(floats, c.name)
		} else {
			exact = append(exact, c.name)
		}
		differs = append(differs, fmt.Sprintf(test, c.name))
	}
	order := strings.Join(append(exact, floats...), ", ")
	if q.Ordered {
		order = "rowid"
	}
	read := strings.NewReplacer("$file", "'"+ourAnswer+"'", "$columns", q.Columns).
		Replace(b.Outputs[cmp.Or(q.Output, "json")].Read)
	found, err := b.ask(fmt.Sprintf(comparison, q.Columns, read, theirAnswer, order, strings.Join(differs, " OR ")))
	if found != "" {
		return fmt.Errorf("wrong answer\n%s", found)
	}
	return err
}

// verify has DuckDB answer q, and checks our last answer against it.
func (b *bench) verify(q query) error {
	if _, err := b.theirs(q); err != nil {
		return err
	}
	return b.check(q)
}

// measure gives our best of several runs of q, and verifies the last.
func (b *bench) measure(q query, runs int, flags ...string) (usage, error) {
	used, err := best(runs, func() (usage, error) { return b.ours(q, flags...) })
	if err != nil {
		return used, err
	}
	return used, b.verify(q)
}
