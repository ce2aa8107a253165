package xml

import (
	"iter"
	"slices"
	"strings"
)

// Record guesses which element is a row, in the start of an input whose columns nobody has declared: the
// outermost with children or attributes that comes twice. Failing that it is the root, or what that only wraps.
func Record(head string) (name string) {
	type element struct {
		path     string
		compound bool
		children int
	}
	var open []element
	var lone []string // the names from the root down, for as long as each is an only child with parts
	seen, depth := map[string]bool{}, len(head)
	for t := (&tokenizer{input: head}); ; {
		switch t.next() {
		case startTag:
			e := element{path: t.name, compound: len(t.attributes) > 0}
			if len(open) > 0 {
				parent := &open[len(open)-1]
				parent.compound, e.path = true, parent.path+"/"+t.name
				parent.children++
			}
			if open = append(open, e); len(open) > maxRecordDepth {
				return name
			}
		case endTag:
			e := open[len(open)-1]
			open = open[:len(open)-1]
			if e.compound && seen[e.path] && len(open) < depth {
				name, depth = t.name, len(open)
			}
			if seen[e.path] = e.compound; e.children != 1 {
				lone = nil
			}
			if e.compound {
				lone = append(lone, t.name)
			}
		case chars, cdata, remark:
		case mistake, endOfText:
			if name == "" && lone != nil {
				return lone[0]
			}
			return name
		}
	}
}

// maxRecordDepth bounds the search in an input that only nests.
const maxRecordDepth = 256

// Fields yields the name of each attribute and child of the elements named record, and where that record starts.
func Fields(input, record string) iter.Seq2[string, int] {
	return func(yield func(string, int) bool) {
		depth, start, base := 0, 0, 0 // depth is that of the open record, or 0
		for t := (&tokenizer{input: input}); ; {
			switch kind := t.next(); {
			case kind == endOfText:
				return
			case kind == mistake: // as at the end of a wrapper that opened before the input
				next := strings.IndexByte(input[min(base+t.from+1, len(input)):], '<')
				if next < 0 {
					return
				}
				base, depth = base+t.from+1+next, 0
				t.reset(input[base:])
			case kind == endTag && len(t.open) < depth:
				depth = 0
			case kind == startTag && depth == 0 && local(t.name) == local(record):
				depth, start = len(t.open), base+t.from
				if slices.ContainsFunc(t.attributes, func(a attribute) bool {
					return !strings.HasPrefix(a.name, "xmlns") && !yield(local(a.name), start)
				}) {
					return
				}
			case kind == startTag && depth > 0 && len(t.open) == depth+1 && !yield(local(t.name), start):
				return
			}
		}
	}
}
