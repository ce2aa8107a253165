package json

import (
	"bytes"
	"cmp"
	"errors"
	"fmt"
	"io"
	"slices"

	"github.com/go-json-experiment/json/jsontext"

	"github.com/eventflux-go/eventflux/connector"
	"github.com/eventflux-go/eventflux/formats/json/internal/scan"
	"github.com/eventflux-go/eventflux/vec"
	"github.com/eventflux-go/eventflux/vec/text"
)

// decoder works in three passes: it finds the records, then the text of each column in them, and then
// turns those texts into values.
type decoder struct {
	*decoding
	text     scan.Text
	splitter splitter
	walkers  []*scan.Walker // one, unless mapped paths overlap
	queries  *queries       // nil if every path is plain
	columns  []*column

	out       connector.Decoded
	rejected  []bool
	sel, rows []int32
	arena     vec.Arena
	critic    jsontext.Decoder
}

func (d *decoding) NewDecoder(needs []connector.Need) connector.Decoder {
	dec := &decoder{decoding: d, walkers: []*scan.Walker{scan.NewWalker(d.maxDepth)}}
	dec.out.Cols = make([]*vec.Vector, len(d.schema))
	for i, field := range d.schema {
		c := dec.newColumn(field, needs[i])
		dec.columns = append(dec.columns, c)
		dec.locate(c, d.paths[i])
		if needs[i] != connector.NeedNever {
			dec.out.Cols[i] = &c.values
		}
	}
	return dec
}

// locate arranges for the cells of c to be filled from path.
func (d *decoder) locate(c *column, p path) {
	if p.query != nil {
		if d.queries == nil {
			d.queries = newQueries(d.maxDepth)
		}
		d.queries.add(c, p.query)
		return
	}
	for i := 0; !d.walkers[i].Add(p.steps, &c.Cells, p.anyCase); i++ {
		if i == len(d.walkers)-1 {
			d.walkers = append(d.walkers, scan.NewWalker(d.maxDepth))
		}
	}
}

func (d *decoder) Decode(data []byte, l connector.Layout, limit int) *connector.Decoded {
	out := &d.out
	d.findRecords(data, l.(layout), limit)
	out.Rows, out.Sel, out.Rejects = len(out.Spans), vec.All(len(out.Spans)), out.Rejects[:0]
	d.rejected = vec.Resize(d.rejected, out.Rows)
	clear(d.rejected)
	d.arena.Reset()

	for _, w := range d.walkers {
		for _, row := range w.Walk(&d.text, out.Spans) {
			d.reject(row, true, d.syntaxError(d.record(row)))
		}
	}
	d.deselect()
	if d.queries != nil {
		d.queries.evaluate(d)
	}
	d.rejectStrangers()
	for _, c := range d.columns {
		c.load(out.Rows, out.Sel)
	}
	d.deselect()
	slices.SortFunc(out.Rejects, func(a, b connector.Reject) int { return cmp.Compare(a.Row, b.Row) })
	return out
}

func (d *decoder) Complete(sel []int32) {
	for _, c := range d.columns {
		if c.need == connector.NeedLater {
			c.convert(c.present(sel))
		}
	}
}

func (d *decoder) findRecords(data []byte, l layout, limit int) {
	out := &d.out
	if l == lines {
		out.Spans, out.Consumed, out.Lines = d.text.Lines(out.Spans[:0], data, limit)
		return
	}
	d.splitter = splitter{layout: l, record: record{open: d.splitter.open[:0], margin: -1}}
	out.Spans, out.Consumed = d.splitter.split(out.Spans[:0], data, limit)
	out.Lines = d.text.Load(data[:out.Consumed])
}

func (d *decoder) record(row int32) string { return d.text.Slice(d.out.Spans[row]) }

// reject keeps the first cause that is found for a row.
func (d *decoder) reject(row int32, malformed bool, cause error) {
	if !d.rejected[row] {
		d.rejected[row] = true
		d.out.Rejects = append(d.out.Rejects, connector.Reject{Row: row, Malformed: malformed, Cause: cause})
	}
}

// deselect takes the rejected rows out of the selection.
func (d *decoder) deselect() {
	if out := &d.out; len(out.Sel)+len(out.Rejects) > out.Rows {
		d.sel = vec.Where(d.sel, out.Sel, d.rejected, false)
		out.Sel = d.sel
	}
}

// rejectStrangers rejects the records that have none of the columns.
func (d *decoder) rejectStrangers() {
	if len(d.columns) == 0 {
		return
	}
	rows := d.out.Sel
	for _, c := range d.columns {
		if _, missing := c.Survey(); !missing || len(rows) == 0 {
			return
		}
		d.rows = c.Lacking(d.rows, rows, scan.Any)
		rows = d.rows
	}
	for _, row := range rows {
		if record := bytes.TrimLeft(vec.ViewBytes(d.record(row)), spaces); record[0] != '{' {
			d.reject(row, false, fmt.Errorf("the record %s is not a JSON object", text.Quote(vec.View(record))))
		} else {
			d.reject(row, false, d.noColumns)
		}
	}
	d.deselect()
}

var (
	errCutShort = errors.New("invalid JSON: the record is cut short")
	errUnclosed = errors.New("invalid JSON: the array is not closed, so the input may be truncated")
)

// syntaxError says what is wrong with a record that the walker refused.
func (d *decoder) syntaxError(record string) error {
	if record == "" {
		return errUnclosed
	}
	d.critic.Reset(bytes.NewBuffer(vec.ViewBytes(record)), jsontext.AllowDuplicateNames(true))
	var err error
	for done := false; !done && err == nil; done = d.critic.StackDepth() == 0 {
		if _, err = d.critic.ReadToken(); d.critic.StackDepth() > d.maxDepth {
			return fmt.Errorf("the record is nested more than %d levels deep", d.maxDepth)
		}
	}
	syntax, found := errors.AsType[*jsontext.SyntacticError](err)
	switch {
	case err == nil:
		return fmt.Errorf("invalid JSON: more text follows the record, after byte %d", d.critic.InputOffset())
	case !found || errors.Is(err, io.ErrUnexpectedEOF):
		return errCutShort
	}
	return fmt.Errorf("invalid JSON at byte %d: %s", syntax.ByteOffset+1, syntax.Err.Error())
}
