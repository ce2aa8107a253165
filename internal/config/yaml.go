package config

import (
	"errors"
	"fmt"
	"io"
	"slices"
	"strings"
	"unicode/utf8"

	"go.yaml.in/yaml/v3"

	"github.com/eventflux-go/eventflux/internal/diag"
)

// Aliases can refer to themselves, or multiply, so a file's size does not bound what it spells out.
const (
	mostYAMLDepth  = 32
	mostYAMLLeaves = 1 << 18
)

// parseYAML flattens a YAML file of one document.
func parseYAML(file *diag.File, problems *diag.List) (leaves []leaf, ok bool) {
	y := yamlReader{file: file, problems: problems, lines: []int{0}}
	for line := range strings.Lines(file.Text) {
		y.lines = append(y.lines, y.lines[len(y.lines)-1]+len(line))
	}
	var root, second yaml.Node
	decoder := yaml.NewDecoder(strings.NewReader(file.Text))
	err := decoder.Decode(&root)
	if err == nil {
		err = decoder.Decode(&second)
	}
	switch {
	case err == nil:
		problems.Errorf(y.at(second.Line, 1), "a configuration file holds one YAML document")
		return nil, false
	case !errors.Is(err, io.EOF):
		y.syntaxError(err)
		return nil, false
	case root.Kind == 0:
		return nil, true
	}
	y.noteStarts(&root)
	slices.Sort(y.starts)
	ok = y.walk(nil, root.Content[0], 0)
	return y.leaves, ok
}

type yamlReader struct {
	file     *diag.File
	lines    []int // where each line starts, and then where the text ends
	starts   []int // where each key starts
	leaves   []leaf
	problems *diag.List
}

func (y *yamlReader) syntaxError(err error) {
	message, line := strings.TrimPrefix(err.Error(), "yaml: "), 1
	if _, err := fmt.Sscanf(message, "line %d:", &line); err == nil {
		_, message, _ = strings.Cut(message, ": ")
	}
	if strings.HasPrefix(message, "unknown anchor") { // the name may be a password that starts with a star
		message = "unknown anchor; a value that starts with * needs quotes"
	}
	y.problems.Errorf(y.at(line, 1), "invalid YAML: %s", message)
}

// at returns the empty span at a line and column.
func (y *yamlReader) at(line, column int) diag.Span {
	offset := y.lines[max(0, min(line, len(y.lines))-1)]
	for range column - 1 {
		_, size := utf8.DecodeRuneInString(y.file.Text[offset:])
		offset += size
	}
	return diag.Span{File: y.file, Start: offset, End: offset}
}

func (y *yamlReader) noteStarts(node *yaml.Node) {
	for i, child := range node.Content {
		if node.Kind == yaml.MappingNode && i%2 == 0 {
			y.starts = append(y.starts, y.at(child.Line, child.Column).Start)
		}
		y.noteStarts(child)
	}
}

// valueSpan runs up to the next key, since the parser does not say where a value ends.
func (y *yamlReader) valueSpan(node *yaml.Node) diag.Span {
	span := y.at(node.Line, node.Column)
	span.End = len(y.file.Text)
	if next, _ := slices.BinarySearch(y.starts, span.Start+1); next < len(y.starts) {
		span.End = y.starts[next]
	}
	span.End = span.Start + len(strings.TrimRight(span.Text(), " \t\r\n"))
	return span
}

func (y *yamlReader) walk(path []step, node *yaml.Node, depth int) bool {
	at := y.valueSpan(node)
	switch {
	case depth > mostYAMLDepth || len(y.leaves) > mostYAMLLeaves:
		y.problems.Errorf(at, "this file nests deeper than %d levels, or holds more than %d values",
			mostYAMLDepth, mostYAMLLeaves)
		return false
	case node.Kind == yaml.AliasNode:
		return y.walk(path, node.Alias, depth+1)
	case node.Kind == yaml.MappingNode:
		return y.mapping(path, node, depth)
	case node.Tag == "!!null":
		y.leaves = append(y.leaves, leaf{path: path, valueAt: at, section: true})
		return true
	case path == nil:
		y.problems.Errorf(at, "expected the sections application, streams and tables")
		return false
	}
	items := []string{node.Value}
	if node.Kind == yaml.SequenceNode {
		if slices.ContainsFunc(node.Content, func(item *yaml.Node) bool { return item.Kind != yaml.ScalarNode }) {
			y.problems.Errorf(at, nestedList)
			return false
		}
		items = names(node.Content, func(item *yaml.Node) string { return item.Value })
	}
	y.leaves = append(y.leaves, leaf{path: path, text: strings.Join(items, ","), valueAt: at})
	return true
}

func (y *yamlReader) mapping(path []step, node *yaml.Node, depth int) bool {
	y.leaves = append(y.leaves, leaf{path: path, section: true})
	var bases []*yaml.Node
	first := len(y.leaves)
	for pair := range slices.Chunk(node.Content, 2) {
		key, value := pair[0], pair[1]
		switch {
		case key.Tag == "!!merge" && value.Kind == yaml.SequenceNode:
			bases = append(bases, value.Content...)
		case key.Tag == "!!merge":
			bases = append(bases, value)
		case value.Tag == "!!null" && strings.ContainsAny(key.Value, `:="'`): // a value that has run into its key
			y.problems.Errorf(y.at(key.Line, key.Column), "invalid YAML: a key is followed by a colon and a space")
			return false
		default:
			at := y.at(key.Line, key.Column)
			at.End = min(at.Start+len(key.Value), len(y.file.Text))
			if !y.walk(append(slices.Clip(path), step{key.Value, at}), value, depth+1) {
				return false
			}
		}
	}
	// What << merges in yields to the keys that are there already.
	for _, base := range bases {
		own, taken := len(y.leaves), map[string]bool{}
		for _, l := range y.leaves[first:] {
			taken[joinPath(l.path)] = true
		}
		if !y.walk(path, base, depth+1) {
			return false
		}
		kept := slices.DeleteFunc(y.leaves[own:], func(l leaf) bool { return !l.section && taken[joinPath(l.path)] })
		y.leaves = y.leaves[:own+len(kept)]
	}
	return true
}

func joinPath(path []step) string {
	return strings.Join(names(path, func(s step) string { return s.name }), ".")
}
