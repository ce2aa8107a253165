package xml

import (
	"fmt"
	"math"
	"strconv"
	"strings"

	"github.com/antchfx/xmlquery"
	"github.com/antchfx/xpath"
)

// queries evaluates the paths that are not plain, on a tree of the record.
type queries struct {
	columns     []int
	expressions []*xpath.Expr // which hold state, so each decoder has its own
}

func newQueries(paths []path) *queries {
	var q queries
	for column, p := range paths {
		if !p.plain {
			q.columns, q.expressions = append(q.columns, column), append(q.expressions, xpath.MustCompile(p.source))
		}
	}
	if q.columns == nil {
		return nil
	}
	return &q
}

func (q *queries) evaluate(d *decoder, record string) {
	document := d.tree(record)
	for i, column := range q.columns {
		at := xmlquery.CreateXPathNavigator(document)
		at.MoveToChild()
		if err := d.query(column, q.expressions[i], at); err != nil {
			d.Reject(d.row, false, fmt.Errorf("column '%s': %w", d.schema[column].Name, err))
		}
	}
}

func (d *decoder) query(column int, expression *xpath.Expr, at xpath.NodeNavigator) (err error) {
	defer func() {
		if cause := recover(); cause != nil { // how the library reports an argument of the wrong type
			err = fmt.Errorf("its XPath failed: %v", cause)
		}
	}()
	switch value := expression.Evaluate(at).(type) {
	case *xpath.NodeIterator:
		for value.MoveNext() && d.repeated == nil {
			d.found(column, match{value.Current().Value(), exactElement, true})
		}
	case float64:
		d.found(column, match{strconv.FormatFloat(value, 'f', -1, 64), exactElement, !math.IsNaN(value)})
	default:
		d.found(column, match{fmt.Sprint(value), exactElement, value != nil})
	}
	return nil
}

// tree builds the document of a well-formed record. The library's own parser would refuse prefixes that
// were declared outside the record.
func (d *decoder) tree(record string) *xmlquery.Node {
	document := &xmlquery.Node{Type: xmlquery.DocumentNode}
	t, parent := &d.inner, document
	for t.reset(record); t.at < len(record) || t.empty; {
		switch kind := t.next(); kind {
		case startTag:
			n := &xmlquery.Node{Type: xmlquery.ElementNode, Data: local(t.name)}
			n.Prefix = strings.TrimSuffix(t.name[:len(t.name)-len(n.Data)], ":")
			for _, a := range t.attributes {
				value, _ := d.meaning(a.value, inAttribute)
				xmlquery.AddAttr(n, a.name, value)
			}
			xmlquery.AddChild(parent, n)
			parent = n
		case endTag:
			parent = parent.Parent
		case chars, cdata:
			if last := parent.LastChild; last == nil || last.Type != xmlquery.TextNode {
				xmlquery.AddChild(parent, &xmlquery.Node{Type: xmlquery.TextNode})
			}
			s, _ := d.meaning(t.content, [...]place{chars: inElement, cdata: inCDATA}[kind])
			parent.LastChild.Data += s
		default:
		}
	}
	return document
}
