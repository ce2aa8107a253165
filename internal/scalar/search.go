package scalar

import (
	"errors"
	"slices"
	"strings"
	"unicode/utf8"

	"github.com/eventflux-go/eventflux/internal/scalar/match"
	"github.com/eventflux-go/eventflux/internal/scalar/wide"
)

func searchFunctions() []*Function {
	test := func(f func(s, part string) bool) impl {
		return computes(func(r row) bool { return f(r.text(0), r.text(1)) })
	}
	const tests, splits = "s STRING, part STRING -> BOOLEAN", "s STRING, separator STRING, n BIGINT -> STRING"
	return []*Function{
		define("starts_with, startswith", "Whether `s` begins with `part`.", "starts_with('maple', 'ma') => true",
			form{tests, test(strings.HasPrefix)}),
		define("ends_with, endswith", "Whether `s` ends with `part`.", "ends_with('maple', 'ma') => false",
			form{tests, test(strings.HasSuffix)}),
		define("contains", "Whether `part` occurs in `s`.", "contains('maple', 'pl') => true",
			form{tests, func(b *binding) error {
				if part, known := constant[string](b, 1); known {
					literal := match.NewLiteral(part)
					return computes(func(r row) bool { return literal.Index(r.text(0)) >= 0 })(b)
				}
				return test(strings.Contains)(b)
			}}),
		define("position, locate", "Where `part` first occurs in `s`, looking from `start` on; or 0.",
			"POSITION('m' IN 'crème') => 4", form{"part STRING, s STRING [, start BIGINT] -> INT", position(0, 1)}),
		define("instr, strpos", "Like `position`, with the arguments in the other order.", "instr('maple', 'x') => 0",
			form{"s STRING, part STRING -> INT", position(1, 0)}),
		define("replace", "Replaces every occurrence of `from`.", "replace('a-b-c', '-', '+') => a+b+c",
			form{"s STRING, from STRING, to STRING -> STRING", impl(replacement).with(plainIfArgs)}),
		define("translate", "Replaces each character of `from` by the one at the same place in `to`, or removes it.",
			"translate('1,234.5', '.,', ',') => 1234,5",
			form{"s STRING, from STRING, to STRING -> STRING", compiles(translation, 1, 2).with(plainIfArgs)}),
		define("split_part", "Field `n`, counted from 1, or from the end if negative; empty if there is none.",
			"split_part('a/b/c', '/', -1) => c", form{splits, impl(splitPart).with(plainIfFirst)}),
		define("split_index", "Field `n`, counted from 0; NULL if there is none.", "split_index('a/b/c', '/', 1) => b",
			form{splits, runs(splitIndex).with(plainIfFirst)}),
	}
}

func position(part, whole int) impl {
	return computes(func(r row) int64 {
		s, start := r.chars(whole), max(r.intOr(2, 1), 1)
		from := s.offset(start - 1)
		at := strings.Index(s.s[from:], r.text(part))
		if at < 0 || from == len(s.s) && start > s.count()+1 {
			return 0
		}
		return s.positionOf(from + at)
	})
}

func replacement(b *binding) error {
	from, knownFrom := constant[string](b, 1)
	to, knownTo := constant[string](b, 2)
	if len(from) == 1 && knownTo && to == "" {
		return b.use(byteRemoval(from[0]).run)
	}
	return triesWriting(func(dst []byte, r row) ([]byte, error) {
		s, from, to := r.text(0), r.text(1), r.text(2)
		for grows := len(to) > len(from); from != ""; {
			before, after, found := strings.Cut(s, from)
			if !found {
				break
			}
			if dst, s = append(append(dst, before...), to...), after; grows && len(dst)+len(s) > maxText {
				return nil, errTooLong
			}
		}
		return append(dst, s...), nil
	}).with(fallibleIf(!knownFrom || !knownTo || len(to) > len(from)))(b)
}

type byteRemoval byte

func (unwanted byteRemoval) run(c *Call) {
	in, out := c.Args[0].Strings, c.Out.Strings
	for _, row := range c.Sel {
		room := len(in[row]) + wide.Slack
		dst := c.Arena.Reserve(room)[:room]
		out[row] = c.Arena.Keep(dst[:wide.Remove(dst, in[row], byte(unwanted))])
	}
}

func translation(texts []string) (impl, error) {
	const removed = -1
	mapping, to := map[rune]rune{}, []rune(texts[1])
	var mapped [256]bool                                  // by the low byte, which spares most lookups
	for i, c := range slices.Backward([]rune(texts[0])) { // so that the first mention wins
		if mapping[c], mapped[byte(c)] = removed, true; i < len(to) {
			mapping[c] = to[i]
		}
	}
	return writes(func(dst []byte, r row) []byte {
		for _, c := range r.text(0) {
			if mapped[byte(c)] {
				if other, ok := mapping[c]; ok {
					c = other
				}
			}
			if c != removed {
				dst = utf8.AppendRune(dst, c)
			}
		}
		return dst
	}), nil
}

// nthField returns field n, from 0, of a text that is split at separator.
func nthField(s, separator string, n int64) (field string, found bool) {
	switch {
	case n < 0 || separator == "":
		return s, n == 0
	case len(separator) == 1:
		return wide.Field(s, separator[0], n)
	}
	for found = true; n >= 0 && found; n-- {
		field, s, found = strings.Cut(s, separator)
	}
	return field, n < 0
}

var errFieldZero = errors.New("the fields of split_part count from 1")

func splitPart(b *binding) error {
	n, _ := constant[int64](b, 2)
	return tries(func(r row) (string, error) {
		s, separator, n := r.text(0), r.text(1), r.int(2)
		switch {
		case n == 0:
			return "", errFieldZero
		case n > 0:
			n--
		case separator == "":
			n++
		default:
			n += int64(strings.Count(s, separator)) + 1
		}
		if field, found := nthField(s, separator, n); found {
			return field, nil
		}
		return "", nil
	}).with(fallibleIf(n == 0))(b)
}

func splitIndex(c *Call) {
	out := c.Out.Strings
	in, separators, indexes := c.Args[0].Strings[:len(out)], c.Args[1].Strings[:len(out)], c.Args[2].Ints[:len(out)]
	for _, row := range c.Sel {
		var found bool
		s, separator, n := in[row], separators[row], indexes[row]
		if len(separator) == 1 && n >= 0 { // spares a call
			out[row], found = wide.Field(s, separator[0], n)
		} else {
			out[row], found = nthField(s, separator, n)
		}
		if !found || s == "" {
			c.Out.SetNull(row) // as in Flink, an empty text has no fields
		}
	}
}
