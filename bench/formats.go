package main

import (
	"errors"
	"fmt"
	"strings"
	"time"
)

// formats times the same values in each format, against plain JSON.
func formats(b *bench) error {
	rows := b.scaled(paymentRows)
	if err := errors.Join(b.generate(rows), b.derive("flat", "nested", "csv", "xml")); err != nil {
		return err
	}
	b.table("Formats", fmt.Sprintf("%s payments. Reading feeds every column to an aggregate; writing copies plain JSON.\n"+
		"The target for JSON paths and templates is at most 1.5x the CPU of plain JSON.", count(rows)),
		"Format", "CPU", "Wall", "Memory", "Against plain JSON")
	var plain usage
	for _, f := range []struct {
		name, app, input, output string
		baseline, limited        bool
	}{
		{name: "Read plain JSON", app: "read", input: "flat", baseline: true},
		{name: "Read nested JSON by paths", app: "read", input: "nested", limited: true},
		{name: "Read CSV", app: "read", input: "csv"},
		{name: "Read XML", app: "read", input: "xml"},
		{name: "Write plain JSON", app: "write", input: "flat", baseline: true},
		{name: "Write a JSON template", app: "write", input: "flat", output: "template", limited: true},
		{name: "Write CSV", app: "write", input: "flat", output: "csv"},
		{name: "Write XML", app: "write", input: "flat", output: "xml"},
	} {
		if !f.baseline && !b.chosen(f.name) {
			continue
		}
		q := b.Apps[f.app]
		q.Input, q.Output = f.input, f.output
		used, err := b.measure(q, b.runs)
		if f.baseline {
			plain = used
		}
		if b.fail(f.name, err) {
			b.row(f.name, "**failed**")
			continue
		}
		cost := ratio(used.cpu, plain.cpu)
		b.row(f.name, seconds(used.cpu), seconds(used.wall), mib(used.rss),
			b.target(f.name, times(cost), !f.limited || cost <= 1.5))
	}
	return nil
}

// largeApp validates pairs of a source and a sink, each with a query and a section of configuration.
func largeApp(b *bench) error {
	pairs, q, payments := b.scaled(500), b.Apps["stateless"], b.Streams["Payments"]
	var app, config strings.Builder
	for i := range pairs {
		fmt.Fprintf(&app, `CREATE STREAM In%[1]d (%[2]s) WITH ('type' = 'source', 'extension' = 'file', 'format' = 'json');
CREATE STREAM Out%[1]d (%[3]s) WITH ('type' = 'sink', 'extension' = 'file', 'format' = 'csv');
INSERT INTO Out%[1]d %[4]s;
`, i, payments.Columns, q.Columns, strings.ReplaceAll(q.SQL, "Payments", fmt.Sprint("In", i)))
		fmt.Fprintf(&config, "[streams.In%[1]d]\nfile.path = 'in/%[1]d.jsonl'\n", i)
		fmt.Fprintf(&config, "[streams.Out%[1]d]\nfile.path = 'out/%[1]d.csv'\n", i)
	}
	if err := errors.Join(b.write("large.sql", app.String()), b.write("large.toml", config.String())); err != nil {
		return err
	}
	used, err := best(b.runs, func() (usage, error) {
		_, used, err := b.finish(0, b.eventflux, "config", "validate", "large.sql", "--config", "large.toml")
		return used, err
	})
	if err != nil {
		return err
	}
	b.table("A large app", "`config validate`, with a query for every two streams and a TOML section for each.\n"+
		"The target is under 1 s.", "Streams", "CPU", "Wall", "Memory")
	b.row(count(2*pairs), seconds(used.cpu), b.target("validation", seconds(used.wall), used.wall < time.Second),
		mib(used.rss))
	return nil
}
