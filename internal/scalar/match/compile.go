package match

import (
	"errors"
	"fmt"
	"math"
	"regexp"
	"regexp/syntax"
	"slices"
	"unicode"
	"unicode/utf8"
)

// Regexp is a compiled regular expression with the syntax and the meaning of package regexp, which
// spends most of its time trying every start. Here the search begins near a literal that each match
// must hold, and a pattern that repeats only single characters is matched by plain loops.
type Regexp struct {
	engine *regexp.Regexp

	required Literal // in every match; may be empty
	reach    int     // the most bytes of a match that precede it
	looksOut bool    // the pattern has an assertion, which may depend on text before the match

	first    *step     // nil if only the engine will do
	starts   [256]bool // the bytes that a match can begin with
	anchored bool
	branches bool
}

const unbounded = math.MaxInt32

// Compile parses a regular expression.
func Compile(pattern string) (*Regexp, error) {
	engine, err := regexp.Compile(pattern)
	if bad, ok := errors.AsType[*syntax.Error](err); ok {
		return nil, fmt.Errorf("bad regular expression %.80q: %s at %.40q", pattern, bad.Code, bad.Expr)
	}
	tree, err := syntax.Parse(pattern, syntax.Perl)
	if err != nil {
		return nil, err
	}
	re := &Regexp{engine: engine, looksOut: hasAssertion(tree)}
	re.findRequired(tree, 0)
	if re.first = re.link(tree, &step{op: accept}); re.first != nil {
		re.markStarts(re.first, map[*step]bool{})
		s := re.first
		for s.op == save {
			s = s.next
		}
		re.anchored = s.op == assert && s.context == syntax.EmptyBeginText
	}
	return re, nil
}

// Groups returns the number of capturing groups.
func (re *Regexp) Groups() int { return re.engine.NumSubexp() }

var assertions = map[syntax.Op]syntax.EmptyOp{
	syntax.OpBeginText: syntax.EmptyBeginText, syntax.OpEndText: syntax.EmptyEndText,
	syntax.OpBeginLine: syntax.EmptyBeginLine, syntax.OpEndLine: syntax.EmptyEndLine,
	syntax.OpWordBoundary: syntax.EmptyWordBoundary, syntax.OpNoWordBoundary: syntax.EmptyNoWordBoundary,
}

func hasAssertion(t *syntax.Regexp) bool {
	return assertions[t.Op] != 0 || slices.ContainsFunc(t.Sub, hasAssertion)
}

// findRequired keeps the longest literal of t, before which a match has at most reach bytes.
func (re *Regexp) findRequired(t *syntax.Regexp, reach int) {
	switch {
	case t.Op == syntax.OpConcat || t.Op == syntax.OpCapture:
		for _, sub := range t.Sub {
			re.findRequired(sub, reach)
			reach = min(reach+longest(sub), unbounded)
		}
	case isExact(t) && len(string(t.Rune)) > len(re.required.text):
		re.required, re.reach = NewLiteral(string(t.Rune)), reach
	}
}

func isExact(t *syntax.Regexp) bool {
	return t.Op == syntax.OpLiteral && t.Flags&syntax.FoldCase == 0 &&
		!slices.ContainsFunc(t.Rune, func(r rune) bool { return !utf8.ValidRune(r) })
}

// longest returns a bound on the bytes that t matches.
func longest(t *syntax.Regexp) (n int) {
	switch {
	case isExact(t):
		return len(string(t.Rune))
	case t.Op == syntax.OpLiteral:
		return utf8.UTFMax * len(t.Rune)
	case t.Op == syntax.OpCharClass && len(t.Rune) > 0 && t.Rune[len(t.Rune)-1] < utf8.RuneSelf:
		return 1
	case classOf(t) != nil:
		return utf8.UTFMax
	}
	for _, sub := range t.Sub {
		if t.Op == syntax.OpAlternate {
			n = max(n, longest(sub))
		} else {
			n += longest(sub)
		}
	}
	_, most := repeats(t)
	return min(min(n, unbounded)*most, unbounded)
}

func repeats(t *syntax.Regexp) (least, most int) {
	switch t.Op {
	case syntax.OpStar:
		return 0, unbounded
	case syntax.OpPlus:
		return 1, unbounded
	case syntax.OpQuest:
		return 0, 1
	case syntax.OpRepeat:
		if t.Max < 0 {
			return t.Min, unbounded
		}
		return t.Min, t.Max
	}
	return 1, 1
}

// link returns the steps that match t and then go on to next, or nil if t repeats a group without bound.
func (re *Regexp) link(t *syntax.Regexp, next *step) *step {
	if next == nil {
		return nil
	}
	if isExact(t) {
		return &step{op: literal, text: string(t.Rune), next: next}
	}
	if c := classOf(t); c != nil {
		return &step{op: run, class: c, least: 1, next: next}
	}
	if context := assertions[t.Op]; context != 0 {
		return &step{op: assert, context: context, next: next}
	}
	switch t.Op {
	case syntax.OpEmptyMatch:
		return next
	case syntax.OpLiteral:
		for _, r := range slices.Backward(t.Rune) {
			next = &step{op: run, class: classOfRune(r, t.Flags), least: 1, next: next}
		}
		return next
	case syntax.OpConcat:
		for _, sub := range slices.Backward(t.Sub) {
			next = re.link(sub, next)
		}
		return next
	case syntax.OpCapture:
		if body := re.link(t.Sub[0], &step{op: save, slot: 2*t.Cap + 1, next: next}); body != nil {
			return &step{op: save, slot: 2 * t.Cap, next: body}
		}
	case syntax.OpAlternate:
		rest := re.link(t.Sub[len(t.Sub)-1], next)
		for _, sub := range slices.Backward(t.Sub[:len(t.Sub)-1]) {
			rest = re.either(re.link(sub, next), rest)
		}
		return rest
	case syntax.OpStar, syntax.OpPlus, syntax.OpQuest, syntax.OpRepeat:
		return re.linkRepeat(t, next)
	}
	return nil
}

func (re *Regexp) linkRepeat(t *syntax.Regexp, next *step) *step {
	least, most := repeats(t)
	lazy := t.Flags&syntax.NonGreedy != 0
	if c := classOf(t.Sub[0]); c != nil {
		if most != unbounded {
			most -= least
		}
		return &step{op: run, class: c, least: least, extra: most, lazy: lazy, next: next}
	}
	const mostUnrolled = 8
	if most > mostUnrolled {
		return nil
	}
	rest := next
	for n := most; n > 0; n-- {
		switch rest = re.link(t.Sub[0], rest); {
		case n > least && lazy:
			rest = re.either(next, rest)
		case n > least:
			rest = re.either(rest, next)
		}
	}
	return rest
}

func (re *Regexp) either(preferred, other *step) *step {
	if preferred == nil || other == nil {
		return nil
	}
	re.branches = true
	return &step{op: branch, next: preferred, other: other}
}

func (re *Regexp) markStarts(s *step, seen map[*step]bool) {
	for ; s != nil && !seen[s]; s = s.next {
		seen[s] = true
		switch s.op {
		case literal:
			re.starts[s.text[0]] = true
			return
		case branch:
			re.markStarts(s.other, seen)
		case run, accept:
			for b := range re.starts {
				leads := b >= utf8.RuneSelf && utf8.RuneStart(byte(b))
				re.starts[b] = re.starts[b] || leads || b < utf8.RuneSelf && (s.op == accept || s.class.ascii[b])
			}
			if s.least > 0 {
				return
			}
		}
	}
}

// class is a set of characters.
type class struct {
	ascii  [utf8.RuneSelf]bool
	ranges []rune // pairs of first and last, in order
	allBut int    // the one character that is missing, if that is ASCII; otherwise -1
}

// classOf returns nil unless t matches exactly one character.
func classOf(t *syntax.Regexp) *class {
	switch {
	case t.Op == syntax.OpCharClass:
		return newClass(t.Rune...)
	case t.Op == syntax.OpAnyChar:
		return newClass(0, unicode.MaxRune)
	case t.Op == syntax.OpAnyCharNotNL:
		return newClass(0, '\n'-1, '\n'+1, unicode.MaxRune)
	case t.Op == syntax.OpLiteral && len(t.Rune) == 1:
		return classOfRune(t.Rune[0], t.Flags)
	}
	return nil
}

func classOfRune(r rune, flags syntax.Flags) *class {
	ranges := []rune{r, r}
	for other := unicode.SimpleFold(r); other != r && flags&syntax.FoldCase != 0; other = unicode.SimpleFold(other) {
		ranges = append(ranges, other, other)
	}
	slices.Sort(ranges)
	return newClass(ranges...)
}

func newClass(ranges ...rune) *class {
	c := &class{ranges: ranges, allBut: -1}
	for r := range c.ascii {
		c.ascii[r] = c.has(rune(r))
	}
	if len(ranges) == 4 && ranges[0] == 0 && ranges[2] == ranges[1]+2 && ranges[2] <= utf8.RuneSelf &&
		ranges[3] == unicode.MaxRune {
		c.allBut = int(ranges[1] + 1)
	}
	return c
}

func (c *class) has(r rune) bool {
	i, edge := slices.BinarySearch(c.ranges, r)
	return edge || i%2 == 1
}
