package flink

import (
	"fmt"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/eventflux-go/eventflux/connector"
	"github.com/eventflux-go/eventflux/internal/expr"
	"github.com/eventflux-go/eventflux/internal/plan"
	"github.com/eventflux-go/eventflux/vec"
)

// records is a table of Flink's from which a stream's rows are made.
type records struct {
	declared []string // its columns
	with     with
	// texts has the text of each stored column. isRow, unless it is empty, is false of a record that is no row.
	texts []string
	isRow string
	// shape, unless it is empty, is the pattern of each record's line.
	shape string
}

// mostFiles bounds a glob, since each file is a table of its own, to have a watermark of its own.
const mostFiles = 256

// beforeAll is the time of the rows of a table that never changes.
const beforeAll = "TIMESTAMP '0001-01-01 00:00:00.001'"

func (c *compiler) absolute(path string) string {
	path, err := filepath.Abs(path)
	c.check(err)
	return path
}

// source returns the rows of each file of a source, or of its topics.
func (c *compiler) source(s *plan.Stream) (parts []relation) {
	o := c.optionsOf(s)
	if s.Config.Envelope != connector.Plain {
		o.refuseAt("envelope", "it reads changes by other rules, and needs the whole of each old row")
	}
	read, unit := c.reader(o), strings.ToLower(o.take(s.Config.Format.Name+".timestamp-unit", ""))
	switch extension := s.Config.Source.Name; extension {
	case "file":
		pattern := o.take("file.path", "")
		o.finish()
		paths := c.files(o, pattern)
		for _, path := range paths {
			r := read(c.sample(o, path))
			r.with["connector"], r.with["path"] = "filesystem", c.fileURI(path)
			rows := c.decode(s, r, unit)
			parts, c.inputs = append(parts, c.stamped(s, rows, nil, rows.time, len(paths) == 1)), append(c.inputs, path)
		}
	case "kafka":
		r := read(nil)
		o.kafkaSource(r.with)
		r.declared = append(r.declared,
			"`$topic` STRING METADATA FROM 'topic' VIRTUAL", "`$partition` INT METADATA FROM 'partition' VIRTUAL")
		o.take("watermark.max-future", "")
		rows := c.decode(s, r, unit)
		parts = []relation{c.stamped(s, rows, []string{"`$topic`", "`$partition`"}, c.unlessFuture(s, rows.time), false)}
		parts[0].live = true
		o.finish()
	default:
		o.refuseAt("extension", "it has no connector like the source '%s'", extension)
	}
	return parts
}

func (c *compiler) files(o options, pattern string) []string {
	pattern = c.absolute(pattern)
	paths := []string{pattern}
	if _, err := os.Stat(pattern); err != nil {
		if paths, _ = filepath.Glob(pattern); paths == nil {
			c.check(fmt.Errorf("source %s: no file matches %s", o.stream.Name, pattern))
		}
	}
	if len(paths) > mostFiles {
		o.refuseAt("file.path", "%d files match, and at most %d can be read", len(paths), mostFiles)
	}
	return paths
}

// fileURI refuses the names that Flink passes over as hidden.
func (c *compiler) fileURI(path string) string {
	if name := filepath.Base(path); strings.HasPrefix(name, ".") || strings.HasPrefix(name, "_") {
		c.refuse("it passes over a file whose name starts as '%s' does", name)
	}
	return "file://" + filepath.ToSlash(path)
}

func (o options) kafkaSource(w with) {
	maps.Copy(w, o.kafka())
	w["properties.group.id"] = o.take("kafka.consumer.group", "eventflux-"+o.stream.Name)
	w["properties.isolation.level"] = "read_committed"
	w["scan.startup.mode"] = strings.ToLower(o.take("kafka.startup.mode", "earliest")) + "-offset"
	if at := o.take("kafka.startup.timestamp.millis", ""); at != "" {
		w["scan.startup.mode"], w["scan.startup.timestamp-millis"] = "timestamp", at
	}
	// While a source is idle Flink goes by the others, and one that has ended would close every window for good.
	ends := func(s *plan.Stream) bool {
		return s.Watermark != nil && (s.Scripted || s.Source != nil && s.Config.Source.Name != "kafka")
	}
	switch idle := o.duration("watermark.idle-timeout", "10s"); {
	case idle == 0 || o.stream.Watermark == nil:
	case slices.ContainsFunc(o.app.Streams, ends):
		o.notes = append(o.notes, fmt.Sprintf("%v: beside input that ends, an idle partition holds the watermark back.", o.at))
	default:
		w["scan.watermark.idle-timeout"] = fmt.Sprint(idle, " ms")
	}
}

// decode declares some records, and returns their rows. Each value is read as text and converted by our rules.
// Unit, unless it is empty, is what a number counts in a timestamp.
func (c *compiler) decode(s *plan.Stream, r records, unit string) relation {
	stored := make([]column, len(s.Source.Stored))
	var checked []column
	for i, f := range s.Source.Stored {
		stored[i] = column{Type: f.Type, refused: !isReadable(f.Type)}
		value, t := c.decoded(f.Name, r.texts[i], f.Type, unit)
		if f.NotNull {
			value = c.unless(r.texts[i]+" IS NULL", fmt.Sprintf("column '%s' is NOT NULL", f.Name), "''", value, t)
		}
		if stored[i].sql = value; stored[i].refused {
			checked = append(checked, column{sql: value, Type: t})
		} else if value != r.texts[i] {
			checked = append(checked, stored[i])
		}
	}
	rows := c.timed(s, stored, s.Source.Compute, r)
	for i, e := range s.Source.Compute {
		if e.Fallible() {
			checked = append(checked, rows.columns[i])
		}
	}
	if checked != nil || len(s.Readers) == 0 {
		c.force(rows.become(checked))
	}
	for i, f := range s.Source.Stored {
		c.checkElements(rows.untimed(), f.Name, r.texts[i], f.Type, false)
	}
	if r.shape != "" {
		c.checkLines(r)
	}
	return rows
}

// decoded returns the value of a text, or of a nested value that has text for each of its own, and its type. What is
// not translated becomes a BOOLEAN, which says that it is there.
func (c *compiler) decoded(name, text string, t vec.Type, unit string) (string, vec.Type) {
	switch {
	case t.Kind == vec.Row:
		parts, values := slices.Clone(t.Parts()), make([]string, len(t.Parts()))
		for i, f := range parts {
			values[i], parts[i].Type = c.decoded(name+"."+f.Name, member(text, f), f.Type, unit)
		}
		return c.rowOf(text, values, vec.RowOf(parts)), vec.RowOf(parts)
	case !isReadable(t):
		return "(" + text + " IS NOT NULL)", vec.Boolean.Type()
	case t.Kind.IsNested():
		return c.as(text, t), t
	}
	bad := c.unreadable(name, text, t)
	if unit != "" && t.Kind.IsTimestamp() {
		bad = fill("CASE WHEN #1 THEN #2 ELSE #3 END", spelled(text, `\d{1,19}`), c.fromEpoch(text, unit, t), bad)
	}
	return c.parsed(text, t, bad), t
}

func isReadable(t vec.Type) bool {
	if t.Kind == vec.Row {
		return !slices.ContainsFunc(t.Parts(), func(f vec.Field) bool { return !isReadable(f.Type) })
	}
	return isNative(t) || !t.Kind.IsNested() && t.Kind != vec.JSON
}

// unlessFuture returns a time of a live source, or NULL if that is too far ahead of the clock to move a watermark.
func (c *compiler) unlessFuture(s *plan.Stream, time string) string {
	limit := s.Config.Watermark.MaxFuture.Milliseconds() * millisecond
	return fill("CASE WHEN #1 <= #2 THEN #1 END", time, c.shifted(rowClock, limit))
}

func (c *compiler) fromEpoch(digits, unit string, t vec.Type) string {
	places := map[string]int{"s": 0, "ms": 3, "us": 6, "ns": 9}[unit]
	padded := fill("LPAD(#1, 22, '0')", digits)
	second := fromMillis(fill("CAST(SUBSTRING(#1, 1, #2) AS BIGINT) * 1000", padded, 22-places))
	fraction := fill("SUBSTRING(SUBSTRING(#1, #2) || '000000', 1, #3)", padded, 23-places, t.Precision)
	return c.as(fill("#1 || '.' || #2 || '0'", formatted(second, "uuuu-MM-dd HH:mm:ss"), fraction), t)
}

// timed declares the table that a stream's stored columns are made from, with a watermark, and returns the rows.
func (c *compiler) timed(s *plan.Stream, stored []column, compute []*expr.Expr, r records) relation {
	rows := relation{columns: stored, where: r.isRow}
	if compute != nil {
		rows.columns = each(compute, func(e *expr.Expr) column {
			if e.Op == expr.Column {
				return stored[e.Index]
			}
			return column{sql: c.expr(e, stored), Type: e.Type}
		})
	}
	if s.Watermark == nil && r.with["connector"] != "filesystem" {
		rows.from = c.table(s.Name, r.declared, r.with)
		return rows
	}
	// Flink's watermark is the last time that is late, and ours the first that is not. A file without event time gets
	// one all the same: that of a table is before that of a stream, which so waits for it.
	time, delay := rowClock, int64(0)
	if s.Watermark != nil {
		rows.columns[s.EventTime].role = eventTime
		stamp := c.used(rows.pick([]int{s.EventTime})).columns[0]
		if !stamp.Type.Kind.IsTimestamp() {
			c.refuse("its event time must be a timestamp")
		}
		time, delay = fill("CAST(#1 AS TIMESTAMP(3))", stamp.sql), s.Watermark.Delay
		if r.isRow != "" {
			time = fill("CASE WHEN #1 THEN #2 ELSE #3 END", r.isRow, time, beforeAll)
		}
	} else if s.IsTable {
		time = beforeAll
	}
	rows.time = "`$time`"
	moving := rows.time
	if r.with["connector"] == "kafka" {
		moving = c.unlessFuture(s, moving)
	}
	rows.from = c.table(s.Name, append(r.declared, rows.time+" AS "+time,
		fill("WATERMARK FOR #1 AS #2", rows.time, c.shifted(moving, -delay-millisecond))), r.with)
	return rows
}

// scripted returns the rows that INSERT ... VALUES gives a stream; of a table's, the last for each key.
func (c *compiler) scripted(s *plan.Stream) (rows [][]string) {
	places := map[string]int{}
	for _, action := range c.app.Script {
		for _, row := range action.Rows {
			if action.Target != s {
				break
			}
			values := each(row.Values(s.Schema), func(e *expr.Expr) string { return c.expr(e, nil) })
			key := fmt.Sprint(len(rows))
			if s.Keyed != nil && s.Watermark == nil {
				key = list(each(s.Keyed.Keys, func(i int) string { return values[i] }))
			}
			if _, known := places[key]; !known {
				places[key], rows = len(rows), append(rows, nil)
			}
			rows[places[key]] = values
		}
	}
	return rows
}

// rowAt returns the columns of the row at a place, which counts from 1.
func rowAt(place string, rows [][]string, schema vec.Schema) []column {
	columns := make([]column, len(schema))
	for i, f := range schema {
		columns[i] = column{sql: fill("ARRAY[#1][#2]", list(each(rows, func(row []string) string { return row[i] })), place), Type: f.Type}
	}
	return columns
}

// values makes scripted rows from a sequence of numbers, since only a table can have a watermark.
func (c *compiler) values(s *plan.Stream) relation {
	rows := c.scripted(s)
	r := c.timed(s, rowAt("n", rows, s.Schema), nil, records{declared: []string{"n INT"}, with: counting(len(rows))})
	return c.stampedValues(s, r, rows)
}

// counting is a table whose column n counts from 1.
func counting(rows int) with {
	return with{"connector": "datagen", "fields.n.kind": "sequence", "fields.n.start": "1", "fields.n.end": fmt.Sprint(rows)}
}
