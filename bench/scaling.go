package main

import (
	"errors"
	"fmt"
	"strings"
)

// growth runs queries on a log of payments, and on one that goes on ten times as long.
func growth(b *bench) error {
	type trial struct {
		query
		flat bool // whether its memory must be
		used []usage
	}
	var trials []*trial
	add := func(names []string, suffix, input string, flat bool) {
		for _, name := range names {
			q := b.Apps[name]
			if q.Name, q.Input = name+suffix, input; b.chosen(q.Name) {
				trials = append(trials, &trial{query: q, flat: flat})
			}
		}
	}
	add(b.Scaling.Bounded, "", "json", true)
	add(b.Scaling.Unbounded, " (unbounded)", "json", false)
	add(b.Scaling.Hot, " (one key)", "hot", false)

	small := max(b.scaled(200_000), 3_000) // fewer would not reach across the far interval join
	for _, rows := range []int{small, 10 * small} {
		if err := errors.Join(b.generate(rows), b.derive("refunds", "rates", "hot")); err != nil {
			return err
		}
		for _, t := range trials {
			used, err := best(b.runs, func() (usage, error) { return b.ours(t.query) })
			if err == nil && rows == small {
				err = b.verify(t.query)
			}
			if b.ctx.Err() == nil && !b.fail(t.Name, err) {
				t.used = append(t.used, used)
			}
		}
	}

	b.table("Ten times the input", fmt.Sprintf("%s payments, whose answers are checked, and then %s at the same rate.\n"+
		"The target is at most 12x the CPU. Memory must stay flat, within 1.5x, unless the query's state is unbounded\n"+
		"or every payment has the same key.", count(small), count(10*small)),
		"Query", "CPU", "CPU at ten times", "Growth", "Memory", "Memory at ten times", "Growth")
	for _, t := range trials {
		if len(t.used) < 2 {
			b.row(t.Name, "**failed**")
			continue
		}
		one, ten := t.used[0], t.used[1]
		cpu, memory := ratio(ten.cpu, one.cpu), float64(ten.rss)/float64(one.rss)
		b.row(t.Name, seconds(one.cpu), seconds(ten.cpu), b.target(t.Name+", CPU growth", times(cpu), cpu <= 12),
			mib(one.rss), mib(ten.rss), b.target(t.Name+", memory growth", times(memory), !t.flat || memory <= 1.5))
	}
	return nil
}

// slides shows that a hop's cost does not grow with the number of windows that a row is in.
func slides(b *bench) error {
	rows := b.scaled(paymentRows)
	if err := b.generate(rows); err != nil {
		return err
	}
	b.table("Long hops", fmt.Sprintf("The query HOP over %s payments, with a slide of a minute and two sizes.\n"+
		"The target for 600 slides is at most 2x the CPU of 5.", count(rows)), "Slides", "CPU", "Wall", "Memory", "Against 5")
	var short usage
	for i, n := range []string{"5", "600"} {
		q := b.Apps["HOP"]
		q.SQL, q.DuckDB = strings.Replace(q.SQL, "15", n, 1), strings.Replace(q.DuckDB, "15", n, 1)
		used, err := b.measure(q, b.runs)
		if err != nil {
			return err
		}
		if i == 0 {
			short = used
		}
		cost := ratio(used.cpu, short.cpu)
		b.row(n, seconds(used.cpu), seconds(used.wall), mib(used.rss), b.target("600 slides", times(cost), cost <= 2))
	}
	return nil
}
