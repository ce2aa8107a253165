package json

import (
	"bytes"
	stdjson "encoding/json"
	"fmt"
	"slices"
	"strconv"
	"strings"

	"github.com/theory/jsonpath"
	"github.com/theory/jsonpath/spec"

	"github.com/eventflux-go/eventflux/connector"
	"github.com/eventflux-go/eventflux/formats/internal/decode"
	"github.com/eventflux-go/eventflux/formats/json/internal/scan"
	"github.com/eventflux-go/eventflux/vec"
)

// path says where a column's value lies in a record.
type path struct {
	steps   []scan.Step
	anyCase bool
	query   *jsonpath.Path // instead of steps, if the path is more than keys and indexes
}

// maxPlainIndex bounds the array indexes that the walker follows, as it keeps a node for each lower one.
const maxPlainIndex = 255

// columnPaths returns the path of each column: its mapping if there are any, and else its name.
func columnPaths(stream connector.Stream) ([]path, error) {
	paths, err := decode.Mapping(mapping, stream, parsePath)
	if paths == nil {
		for _, field := range stream.Schema {
			paths = append(paths, path{steps: []scan.Step{{Key: field.Name}}, anyCase: true})
		}
	}
	return paths, err
}

func parsePath(source string) (path, error) {
	query, err := jsonpath.Parse(strings.TrimSpace(source))
	if err != nil {
		return path{}, fmt.Errorf("invalid JSON path '%s': %s; write it as $.a.b[0] or $['a b']",
			source, strings.TrimPrefix(err.Error(), "jsonpath: "))
	}
	if query.Query().Singular() == nil {
		return path{query: query}, nil
	}
	var steps []scan.Step
	for _, segment := range query.Query().Segments() {
		switch selector := segment.Selectors()[0].(type) {
		case spec.Name:
			steps = append(steps, scan.Step{Key: string(selector)})
		case spec.Index:
			if selector < 0 || selector > maxPlainIndex {
				return path{query: query}, nil
			}
			steps = append(steps, scan.Step{Index: int(selector), Array: true})
		}
	}
	return path{steps: steps}, nil
}

// queries evaluates the paths that a walker cannot follow. It writes the results for each record as one
// flat object, so that from there on they are read like any other values.
type queries struct {
	paths   []*jsonpath.Path
	lists   []bool // whether a single match is still given as an array
	results bytes.Buffer
	text    scan.Text
	spans   []connector.Span
	walker  *scan.Walker
}

func newQueries(maxDepth int) *queries {
	const wrapping = 2 // the flat object, and an array of matches
	return &queries{walker: scan.NewWalker(maxDepth + wrapping)}
}

func (q *queries) add(c *column, p *jsonpath.Path) {
	q.walker.Add([]scan.Step{{Key: strconv.Itoa(len(q.paths))}}, &c.Cells, false)
	c.source = &q.text
	q.paths = append(q.paths, p)
	kind := c.field.Type.Kind
	q.lists = append(q.lists, (kind == vec.JSON || kind == vec.Array) && p.Query().Singular() == nil)
}

func (q *queries) evaluate(d *decoder) {
	q.results.Reset()
	out := stdjson.NewEncoder(&q.results)
	out.SetEscapeHTML(false)
	for row := range int32(d.Rows) {
		var document any
		in := stdjson.NewDecoder(strings.NewReader(d.record(row)))
		in.UseNumber()
		_, valid := slices.BinarySearch(d.Sel, row)
		if !valid || in.Decode(&document) != nil || out.Encode(q.find(document)) != nil {
			q.results.WriteString("{}\n")
		}
	}
	q.results.Grow(connector.Padding)
	q.spans, _, _ = q.text.Lines(q.spans[:0], q.results.Bytes(), d.Rows)
	q.walker.Walk(&q.text, q.spans)
}

func (q *queries) find(document any) map[string]any {
	found := make(map[string]any, len(q.paths))
	for i, p := range q.paths {
		matches := p.SelectLocated(document)
		matches.Sort() // the members of an object come in random order
		switch key := strconv.Itoa(i); {
		case len(matches) > 1 || q.lists[i]:
			found[key] = slices.AppendSeq([]any{}, matches.Nodes())
		case len(matches) == 1:
			found[key] = matches[0].Node
		}
	}
	return found
}
