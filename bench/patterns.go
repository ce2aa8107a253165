package main

import (
	"bufio"
	_ "embed"
	"errors"
	"fmt"
	"io"
	"math/rand/v2"
	"os"
	"path/filepath"
	"strconv"
	"strings"
	"time"

	"github.com/pelletier/go-toml/v2"
)

//go:embed patterns.toml
var patternsText string

// patternApps is patterns.toml, which explains the fields.
type patternApps struct {
	Filter, Aggregate, Long string
	Windows, Lengths        []string
	Forms                   []query
}

func loadPatterns() (apps patternApps, err error) {
	err = toml.NewDecoder(strings.NewReader(patternsText)).DisallowUnknownFields().Decode(&apps)
	return apps, err
}

// over gives a query for each window, named after its kind.
func over(sql string, windows []string) (all []query) {
	for _, window := range windows {
		kind, _, _ := strings.Cut(window, "(")
		all = append(all, query{Name: kind, SQL: strings.Replace(sql, "$window", window, 1)})
	}
	return all
}

func (b *bench) manyKeys() int { return b.scaled(1_000_000) }
func (b *bench) fewKeys() int  { return min(1000, b.manyKeys()) }

// eventRows is enough for each key to open and to close.
func (b *bench) eventRows(keys int) int { return max(2*keys, b.scaled(1_000_000)) }

// forms times every window kind and pattern form against a plain filter, with few keys and with many.
func forms(b *bench) error {
	apps, err := loadPatterns()
	if err != nil {
		return err
	}
	for _, size := range []struct {
		keys  int
		limit float64
	}{{b.fewKeys(), 3}, {b.manyKeys(), 6}} {
		if err := b.generateEvents(size.keys); err != nil {
			return err
		}
		filter, rows, err := b.onEvents(query{SQL: apps.Filter})
		if err != nil {
			return err
		}
		b.table(fmt.Sprintf("Windows and patterns, %s keys", count(size.keys)),
			fmt.Sprintf("%s events of six fields, a little out of order. Answers are counted, not checked.\n"+
				"The target is at most %gx the CPU of the filter.", count(b.eventRows(size.keys)), size.limit),
			"Form", "Rows out", "CPU", "Memory", "Against the filter")
		b.row("A plain filter", count(rows), seconds(filter.cpu), mib(filter.rss), times(1))
		fill := strings.NewReplacer("$keys", strconv.Itoa(size.keys), "$twice", strconv.Itoa(2*size.keys),
			"$share", strconv.FormatFloat(1/float64(size.keys), 'f', -1, 64))
		for _, q := range append(over(apps.Aggregate, apps.Windows), apps.Forms...) {
			if !b.chosen(q.Name) {
				continue
			}
			q.SQL = fill.Replace(q.SQL)
			what := fmt.Sprintf("%s, %s keys", q.Name, count(size.keys))
			used, rows, err := b.onEvents(q)
			if b.fail(what, err) {
				b.row(q.Name, "**failed**")
				continue
			}
			cost := ratio(used.cpu, filter.cpu)
			b.row(q.Name, count(rows), seconds(used.cpu), mib(used.rss), b.target(what, times(cost), cost <= size.limit))
		}
	}
	return nil
}

// lengths shows that a window's cost does not grow with its length.
func lengths(b *bench) error {
	apps, err := loadPatterns()
	if err := errors.Join(err, b.generateEvents(b.fewKeys())); err != nil {
		return err
	}
	short, long := max(100, b.scaled(5_000)), b.scaled(500_000) // a shorter one would find some events late
	b.table("Long windows", fmt.Sprintf("A sum and a maximum for each of %s keys, over windows of two lengths.\n"+
		"The target for the long one is at most 1.5x the CPU of the short.", count(b.fewKeys())),
		"Window", "CPU for "+count(short)+" rows", "CPU for "+count(long), "Growth")
	for _, q := range over(apps.Long, apps.Lengths) {
		ofLength := func(n int) query { return query{SQL: strings.Replace(q.SQL, "$length", strconv.Itoa(n), 1)} }
		b.growthRow(q.Name, ofLength(short), ofLength(long), 1.5)
	}
	return nil
}

// rules times many filters of one stream against one.
func rules(b *bench) error {
	keys, n := b.scaled(500_000), b.scaled(1000)
	if err := b.generateEvents(keys); err != nil {
		return err
	}
	b.table("Many rules", fmt.Sprintf("Filters over %s events. An equality picks one of %s cards, and a range ten\n"+
		"accounts. They have one sink, or take turns with ten. The target is at most 5x the CPU of one rule.",
		count(b.eventRows(keys)), count(keys)), "Rules", "CPU for one", "CPU for "+count(n), "Growth")
	equality := func(key int) string { return fmt.Sprintf("card = '%s'", cardOf(key)) }
	between := func(key int) string { return fmt.Sprintf("account BETWEEN %d AND %d", key, key+9) }
	either := func(key int) string {
		return fmt.Sprintf("(card IN ('%s', '%s') OR account = %d)", cardOf(key), cardOf(key+1), key+2)
	}
	for _, kind := range []struct {
		name, rule string
		condition  func(key int) string
		sinks      int
	}{
		{"Equalities", "SELECT card, amount FROM Events WHERE ", equality, 1},
		{"Ranges", "SELECT card, amount FROM Events WHERE ", between, 1},
		{"Equalities, ten sinks", "SELECT card, amount FROM Events WHERE ", equality, 10},
		{"Ranges, ten sinks", "SELECT card, amount FROM Events WHERE ", between, 10},
		{"IN and OR, after a test that all pass", "SELECT card, amount FROM Events WHERE id >= 0 AND ", either, 1},
		{"Equalities, selecting what can fail", "SELECT card, id * amount FROM Events WHERE ", equality, 1},
		{"Ranges, testing what can fail", "SELECT card, amount FROM Events WHERE id * amount >= 0 AND ", between, 1},
	} {
		var others strings.Builder
		sinks := []string{"Answer"}
		for i := 1; i < kind.sinks; i++ {
			sinks = append(sinks, "Other"+strconv.Itoa(i))
			fmt.Fprintf(&others, "CREATE STREAM %s (card STRING, n BIGINT) WITH ('type' = 'sink', 'format' = 'json', %s);\n",
				sinks[i], file(filepath.Join(b.stateDir(), sinks[i]))) // which each run clears
		}
		for i := 1; i < n; i++ {
			fmt.Fprintf(&others, "INSERT INTO %s %s%s;\n", sinks[i%len(sinks)], kind.rule, kind.condition(i*(keys/n)))
		}
		first := kind.rule + kind.condition(0)
		b.growthRow(kind.name, query{SQL: first}, query{SQL: first, Setup: others.String()}, 5)
	}
	return nil
}

// growthRow reports the CPU of two queries, of which the second may cost limit times the first.
func (b *bench) growthRow(name string, small, large query, limit float64) {
	if !b.chosen(name) {
		return
	}
	base, _, smallErr := b.onEvents(small)
	used, _, largeErr := b.onEvents(large)
	if b.fail(name, errors.Join(smallErr, largeErr)) {
		b.row(name, "**failed**")
		return
	}
	cost := ratio(used.cpu, base.cpu)
	b.row(name, seconds(base.cpu), seconds(used.cpu), b.target(name+", growth", times(cost), cost <= limit))
}

// onEvents gives our best run of q over the events, and the number of rows in its answer, which must have some.
func (b *bench) onEvents(q query) (used usage, rows int, err error) {
	q.Input, q.Columns = "events", "card STRING, n BIGINT"
	if used, err = best(b.runs, func() (usage, error) { return b.ours(q) }); err != nil {
		return used, 0, err
	}
	answer, err := os.Open(b.path(ourAnswer))
	if err != nil {
		return used, 0, err
	}
	lines := bufio.NewScanner(answer)
	for lines.Scan() {
		rows++
	}
	if rows == 0 {
		err = errors.New("the answer is empty")
	}
	return used, rows, errors.Join(err, lines.Err(), answer.Close())
}

func cardOf(key int) string { return fmt.Sprintf("tok_%016x", scatter(uint64(key))) }

// generateEvents writes rounds in which each key appears once, in a new order each time.
func (b *bench) generateEvents(keys int) error {
	random, order := rand.New(rand.NewPCG(b.seed, 0)), make([]int32, keys)
	for i := range order {
		order[i] = int32(i)
	}
	return b.create(b.Inputs["events"].File, func(w io.Writer) {
		for id := range b.eventRows(keys) {
			if id%keys == 0 {
				random.Shuffle(keys, func(i, j int) { order[i], order[j] = order[j], order[i] })
			}
			key, at := int(order[id%keys]), firstPayment.Add(time.Duration(id+random.IntN(20))*time.Millisecond)
			fmt.Fprintf(w, `{"id":%d,"ts":"%s","card":"%s","account":%d,"opens":%t,"amount":%d}`+"\n",
				id, at.Format("2006-01-02T15:04:05.000Z"), cardOf(key), key, id/keys%2 == 0, random.IntN(1000))
		}
	})
}
