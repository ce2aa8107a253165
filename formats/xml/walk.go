package xml

import (
	"errors"
	"fmt"
	"strings"

	"github.com/eventflux-go/eventflux/vec"
)

// element is an open element.
type element struct {
	node     *node // nil if no path leads through it
	from     int   // where its content starts
	rank     rank
	isNil    bool
	compound bool // its content is more than characters
	nested   bool // and has elements
}

var errNoElement = errors.New("there is text outside any element")

// walk checks a record, and finds the values that plain paths lead to.
func (d *decoder) walk(record string) (err error) {
	if record[0] != '<' {
		return errNoElement
	}
	d.escaped = inElement.index(record) < len(record)
	t := &d.tokens
	t.reset(record)
	// The first entry stands for the document, so that every element has a parent.
	d.open = append(d.open[:0], element{})
	for err = checkChars(record); err == nil; {
		switch top := &d.open[len(d.open)-1]; t.next() {
		case startTag:
			top.compound, top.nested = true, true
			err = d.enter(top.node)
		case endTag:
			if top.node != nil {
				d.leave(top, record[top.from:t.from])
			}
			d.open = d.open[:len(d.open)-1]
		case chars:
			if d.escaped && strings.IndexByte(t.content, '&') >= 0 {
				d.scratch, err = appendMeaning(d.scratch[:0], t.content, inElement)
			}
		case cdata, remark:
			top.compound = true
		case mistake:
			return t.err
		case endOfText:
			return nil
		}
	}
	return err
}

func (d *decoder) enter(parent *node) error {
	t := &d.tokens
	e := element{from: t.at, rank: exactElement}
	switch {
	case len(t.open) > d.maxDepth:
		return fmt.Errorf("it is nested more than %d levels deep", d.maxDepth)
	case len(t.open) == 1:
		e.node, d.root = d.paths, t.name
	case parent != nil:
		if e.node = parent.child(t.name); e.node != nil && parent.byName && e.node.name != t.name {
			e.rank = looseElement
		}
	}
	for _, a := range t.attributes {
		value, err := d.meaning(a.value, inAttribute)
		if err != nil {
			return err
		}
		if e.node == nil {
			continue
		}
		e.isNil = e.isNil || strings.HasSuffix(a.name, ":nil") && (value == "true" || value == "1")
		if n := e.node.attribute(a.name); n != nil {
			for _, target := range n.targets {
				d.reached(target, match{value, looseAttribute + rank(vec.Bit(n.name == a.name)), true})
			}
		}
	}
	d.open = append(d.open, e)
	return nil
}

func (d *decoder) leave(e *element, content string) {
	for _, target := range e.node.targets {
		s := content
		switch {
		case e.nested && d.mapped == nil: // stays XML, since its texts would run together
		case e.compound:
			s = d.textOf(content, target.ownText)
		case d.escaped:
			s, _ = d.meaning(content, inElement) // which walk has checked
		}
		d.reached(target, match{s, e.rank, !e.isNil && (s != "" || !target.ownText)})
	}
}

func (d *decoder) reached(t target, m match) {
	if t.root == "" || t.root == d.root {
		d.found(t.column, m)
	}
}

// meaning returns the text that s stands for.
func (d *decoder) meaning(s string, p place) (string, error) {
	if p.index(s) == len(s) {
		return s, nil
	}
	buf, err := appendMeaning(d.Arena.Reserve(len(s)), s, p)
	return d.Arena.Keep(buf), err
}

// textOf returns the text in well-formed content, without that of its elements if ownText is set.
func (d *decoder) textOf(content string, ownText bool) string {
	t, buf := &d.inner, d.Arena.Reserve(len(content))
	for t.reset(content); t.at < len(content) || t.empty; {
		switch kind := t.next(); {
		case ownText && len(t.open) > 0:
		case kind == chars:
			buf, _ = appendMeaning(buf, t.content, inElement)
		case kind == cdata:
			buf, _ = appendMeaning(buf, t.content, inCDATA)
		}
	}
	return d.Arena.Keep(buf)
}
