package xml

import (
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/eventflux-go/eventflux/connector"
	"github.com/eventflux-go/eventflux/vec"
)

// topLevel is the layout in which nothing wraps the records.
var topLevel = new(layout)

// candidate is an element that may be the first record.
type candidate struct {
	names   []string // from the root down to it
	start   int      // of the first element with its name
	columns []string // those that its attributes and children hold
}

func (c *candidate) name() string { return c.names[len(c.names)-1] }

func (c *candidate) holds(n *node) {
	if n != nil && !slices.Contains(c.columns, n.name) {
		c.columns = append(c.columns, n.name)
	}
}

// Sniff finds the first record. That is the first element with the name that the options give. If they
// give none it is the one that holds most columns, the outermost among equals, as soon as that is the root
// or is seen to be one of a list.
func (d *decoding) Sniff(head []byte, final bool) (connector.Layout, int, error) {
	var t tokenizer
	var open []candidate
	var best candidate
	starts := map[string]int{}
	for t.reset(vec.View(head)); ; {
		switch t.next() {
		case startTag:
			if _, seen := starts[t.name]; !seen {
				starts[t.name] = len(trimIndent(t.input[:t.from]))
			}
			c := candidate{names: slices.Clone(t.open), start: starts[t.name]}
			if t.name == d.record || local(t.name) == d.record || d.rootIsRecord {
				return d.accept(c)
			}
			if len(t.open) > d.maxDepth {
				return d.giveUp(best, t, len(starts))
			}
			for _, a := range t.attributes {
				c.holds(d.paths.attribute(a.name))
			}
			if len(open) > 0 {
				open[len(open)-1].holds(d.paths.child(t.name))
			}
			open = append(open, c)
		case endTag:
			c := open[len(open)-1]
			open = open[:len(open)-1]
			again := slices.Equal(c.names, best.names)
			if more := len(c.columns) - len(best.columns); more > 0 || more == 0 && len(c.names) < len(best.names) {
				best = c
			}
			outdone := slices.ContainsFunc(open, func(o candidate) bool { return len(o.columns) >= len(best.columns) })
			listed := len(open) == 0 || again || isListOf(open[len(open)-1].name(), c.name()) && c.start == best.start
			if d.record == "" && best.columns != nil && listed && !outdone {
				return d.accept(best)
			}
		case chars, cdata, remark:
		case mistake, endOfText:
			if !final && (t.err == nil || errors.Is(t.err, errCutShort)) {
				return nil, 0, connector.ErrShortHead
			}
			for _, c := range slices.Backward(open) {
				if len(c.columns) >= max(1, len(best.columns)) {
					best = c
				}
			}
			return d.giveUp(best, t, len(starts))
		}
	}
}

// isListOf reports whether a parent's name, such as orders or orderList, promises children of one kind.
func isListOf(parent, child string) bool {
	suffix, ok := strings.CutPrefix(strings.ToLower(parent), strings.ToLower(child))
	return ok && slices.Contains([]string{"s", "es", "list", "set"}, strings.TrimLeft(suffix, "-_"))
}

// giveUp settles for the best candidate where the head ends or is malformed.
func (d *decoding) giveUp(best candidate, t tokenizer, names int) (connector.Layout, int, error) {
	switch {
	case d.chosen && t.err == nil && best.columns != nil:
		return nil, 0, fmt.Errorf("there is no <%s>, which 'xml.record' names; the columns are in <%s>", d.record, best.name())
	case d.chosen && names > 0:
		return &layout{record: d.record}, 0, nil
	case best.columns != nil:
		return d.accept(best)
	case names == 1 && isEmptyElement(t.input):
		return topLevel, len(t.input), nil
	case len(t.open) > 1 && isListOf(t.open[0], t.open[1]):
		return &layout{wrappers: []string{strings.Clone(t.open[0])}}, 0, nil
	}
	return topLevel, 0, nil
}

// isEmptyElement reports whether an input is one element without content, as a list of no records is.
func isEmptyElement(input string) bool {
	elements := 0
	for t := (&tokenizer{input: input}); ; {
		switch kind := t.next(); {
		case kind == endOfText:
			return elements == 1
		case kind == startTag:
			elements++
		case kind == mistake || kind == cdata || kind == chars && skipSpaces(t.content) != "":
			return false
		}
	}
}

func (d *decoding) accept(first candidate) (connector.Layout, int, error) {
	if d.chosen {
		return &layout{record: d.record}, 0, nil
	}
	l := new(layout)
	for _, name := range first.names {
		if name != first.name() {
			l.wrappers = append(l.wrappers, strings.Clone(name))
		}
	}
	if l.wrappers == nil {
		return topLevel, 0, nil
	}
	return l, first.start, nil
}
