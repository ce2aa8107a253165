package config

import (
	"errors"
	"slices"
	"strconv"
	"strings"

	"github.com/pelletier/go-toml/v2/unstable"

	"github.com/eventflux-go/eventflux/internal/diag"
)

// leaf is a value of a file under its full path, or else a section, which may be empty.
type leaf struct {
	path    []step
	text    string
	valueAt diag.Span
	section bool
}

// step is one key of a path.
type step struct {
	name string
	at   diag.Span
}

// parseTOML flattens a TOML file. It uses the parser without the decoder, which keeps positions, and lets
// a key be both a value and a prefix, as schema.registry and schema.registry.username are.
func parseTOML(file *diag.File, problems *diag.List) (leaves []leaf, ok bool) {
	t := tomlReader{file: file, problems: problems}
	t.parser.Reset([]byte(file.Text))
	var table []step
	for t.parser.NextExpression() {
		node := t.parser.Expression()
		if node.Kind == unstable.KeyValue {
			t.keyValue(table, node)
			continue
		}
		table = t.path(nil, node)
		if node.Kind == unstable.ArrayTable {
			problems.Errorf(table[0].at, "a section has one pair of brackets")
		}
		t.leaves = append(t.leaves, leaf{path: table, section: true})
	}
	err := t.parser.Error()
	if err == nil {
		return t.leaves, true
	}
	at := diag.Span{File: file, Start: len(file.Text), End: len(file.Text)}
	if syntax, ok := errors.AsType[*unstable.ParserError](err); ok && len(syntax.Highlight) > 0 {
		at = t.span(t.parser.Range(syntax.Highlight))
	}
	problems.Errorf(at, "invalid TOML: %v", err)
	return nil, false
}

type tomlReader struct {
	parser   unstable.Parser
	file     *diag.File
	leaves   []leaf
	problems *diag.List
}

func (t *tomlReader) span(r unstable.Range) diag.Span {
	return diag.Span{File: t.file, Start: int(r.Offset), End: int(r.Offset + r.Length)}
}

func (t *tomlReader) path(parent []step, node *unstable.Node) []step {
	path := slices.Clone(parent)
	for keys := node.Key(); keys.Next(); {
		path = append(path, step{string(keys.Node().Data), t.span(keys.Node().Raw)})
	}
	return path
}

func (t *tomlReader) keyValue(parent []step, node *unstable.Node) {
	path, value := t.path(parent, node), node.Value()
	if value.Kind == unstable.InlineTable {
		t.leaves = append(t.leaves, leaf{path: path, section: true})
		for members := value.Children(); members.Next(); {
			t.keyValue(path, members.Node())
		}
		return
	}
	at := t.span(node.Raw)
	at.Start = at.End - len(strings.TrimLeft(t.file.Text[path[len(path)-1].at.End:at.End], " \t="))
	text := scalarText(value)
	if value.Kind == unstable.Array {
		var items []string
		for children := value.Children(); children.Next(); {
			if kind := children.Node().Kind; kind == unstable.Array || kind == unstable.InlineTable {
				hide(at)
				t.problems.Errorf(at, nestedList)
				return
			}
			items = append(items, scalarText(children.Node()))
		}
		text = strings.Join(items, ",")
	}
	t.leaves = append(t.leaves, leaf{path: path, text: text, valueAt: at})
}

const nestedList = "a list holds only plain values"

func scalarText(node *unstable.Node) string {
	if node.Kind == unstable.Integer {
		if n, err := strconv.ParseInt(string(node.Data), 0, 64); err == nil {
			return strconv.FormatInt(n, 10)
		}
	}
	return string(node.Data)
}
