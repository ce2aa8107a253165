package xml

import (
	"bytes"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/eventflux-go/eventflux/connector"
	"github.com/eventflux-go/eventflux/formats/internal/decode"
	"github.com/eventflux-go/eventflux/vec"
	"github.com/eventflux-go/eventflux/vec/text"
)

// decoding is the format made ready for one source.
type decoding struct {
	schema   vec.Schema
	spelling text.Options
	maxDepth int
	mapped   []path // nil if columns are found by name
	paths    *node  // the plain ones

	record       string // the name of a record's element, if the options tell it
	chosen       bool   // by the user, and not by the paths
	rootIsRecord bool   // since nothing tells what else could be
	noColumns    error
}

func newDecoding(config connector.DecodeConfig) (connector.Decoding, error) {
	mapped, err := decode.Mapping(mapping, config.Stream, parsePath)
	if err != nil {
		return nil, err
	}
	d := &decoding{schema: config.Schema, spelling: spelling.Get(config.Options), maxDepth: config.MaxDepth, mapped: mapped}
	d.spelling.ValidUTF8 = true
	d.record, d.chosen = recordName.Lookup(config.Options)
	d.paths, d.noColumns = &node{byName: mapped == nil}, errors.New("the record has nothing that a mapping leads to")
	for i, p := range mapped {
		if p.plain {
			d.paths.add(p, i)
		}
		if d.chosen && p.plain && p.root != "" && local(p.root) != local(d.record) {
			return nil, recordName.Errorf("the path '%s' must start at the record's element, as in '/%s/...'", p.source, d.record)
		}
		if d.record == "" {
			d.record = p.root
		}
	}
	if mapped == nil {
		for i, field := range d.schema {
			d.paths.add(path{steps: []string{field.Name}}, i)
			d.paths.add(path{attribute: field.Name}, i)
		}
		d.noColumns = fmt.Errorf("the record has none of the columns %s as a child or attribute; "+
			"for other names or nested values use 'xml.mapping.<column>', and for another element 'xml.record'",
			strings.Join(d.schema.Names(), ", "))
	}
	d.rootIsRecord = d.record == "" && len(d.paths.children)+len(d.paths.attributes) == 0
	return d, nil
}

type decoder struct {
	*decode.Result
	*decoding
	splitter splitter
	tokens   tokenizer
	inner    tokenizer // of an element's content, read again
	open     []element
	queries  *queries // nil if every path is plain

	row      int32
	root     string         // the name of the record's element
	escaped  bool           // the record has references or CRs
	matches  []match        // the best for each column
	repeated *decode.Column // one that has had two equal matches
	scratch  []byte
}

// match is what a record has for a column.
type match struct {
	text    string
	rank    rank
	present bool // and not NULL
}

// rank orders the matches for one column. The best wins, and two equal ones are a mistake.
type rank uint8

const (
	unmatched rank = iota
	looseAttribute
	exactAttribute
	looseElement
	exactElement
)

func (d *decoding) NewDecoder(needs []connector.Need) connector.Decoder {
	return &decoder{
		Result: decode.NewResult(d.schema, needs, d.spelling), decoding: d,
		queries: newQueries(d.mapped), matches: make([]match, len(d.schema)),
	}
}

func (d *decoder) Complete([]int32) {}

func (d *decoder) Decode(data []byte, l connector.Layout, limit int) *connector.Decoded {
	d.Begin(limit)
	d.findRecords(vec.View(data), l.(*layout), limit)
	d.Lines = bytes.Count(data[:d.Consumed], []byte{'\n'})
	for _, c := range d.Columns {
		c.Reset(len(d.Spans))
	}
	for row, span := range d.Spans {
		if d.row = int32(row); span.End > 0 {
			d.readRecord(vec.View(data[span.Start:span.End]))
		}
	}
	sel := d.Select()
	for _, c := range d.Columns {
		c.Convert(sel)
	}
	return d.Finish()
}

func (d *decoder) findRecords(data string, l *layout, limit int) {
	d.splitter = splitter{layout: l, name: d.splitter.name}
	for d.Consumed < len(data) && len(d.Spans) < limit {
		rest := data[d.Consumed:]
		end, isRecord := d.splitter.next(rest)
		if end < 0 {
			end, isRecord = len(rest), l.record == "" || strings.Contains(rest, "<")
		}
		item := skipSpaces(rest[:end])
		if start := d.Consumed + end - len(item); isRecord && item != "" {
			d.Spans = append(d.Spans, connector.Span{Start: int32(start), End: int32(start + len(trimSpaces(item)))})
		}
		d.Consumed += end
	}
	if len(d.Spans) == 0 && l.wrappers != nil && !strings.Contains(data, "</"+l.wrappers[0]) {
		d.Spans = append(d.Spans, connector.Span{})
		d.Reject(0, true, fmt.Errorf("invalid XML: <%s> is not closed, so the input may be truncated", l.wrappers[0]))
	}
}

func (d *decoder) readRecord(record string) {
	clear(d.matches)
	d.repeated = nil
	if err := d.walk(record); err != nil {
		d.Reject(d.row, true, fmt.Errorf("invalid XML: %w", err))
		return
	}
	if d.queries != nil {
		d.queries.evaluate(d, record)
	}
	if d.repeated != nil {
		d.Reject(d.row, false, fmt.Errorf("column '%s' matches more than once; map it to one match, as with [1], "+
			"or set 'xml.record' if each is a row", d.repeated.Name))
	}
	if !slices.ContainsFunc(d.matches, func(m match) bool { return m.rank != unmatched }) {
		d.Reject(d.row, false, d.noColumns)
	}
	for i, m := range d.matches {
		c := d.Columns[i]
		kind := c.Type.Kind
		if c.Texts[d.row] = m.text; !m.present || kind != vec.String && kind != vec.Bytes && skipSpaces(m.text) == "" {
			c.SetNull(d.row)
		}
	}
}

// found notes a match for a column, unless there has been a better one.
func (d *decoder) found(column int, m match) {
	switch best := &d.matches[column]; {
	case m.rank > best.rank:
		*best = m
	case m.rank == best.rank:
		d.repeated = d.Columns[column]
	}
}
