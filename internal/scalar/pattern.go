package scalar

import (
	"fmt"
	"strings"

	"github.com/eventflux-go/eventflux/internal/scalar/match"
	"github.com/eventflux-go/eventflux/vec"
)

const likeSignature = "s STRING, pattern STRING [, escape STRING] -> BOOLEAN"

func patternOperators() []*Function {
	const signature = "s STRING, pattern STRING -> BOOLEAN"
	return []*Function{
		define("similar to", "Like `LIKE`, with `| * + ? {m,n} ( ) [ ]` as in a regular expression.",
			"'abc' SIMILAR TO '%(b|d)_' => true", form{likeSignature, compiles(func(texts []string) (impl, error) {
				re, err := match.CompileSimilar(texts[0], optional(texts, 1, `\`))
				return matches(re), err
			}, 1, 2)}),
		define("~", "The same as `regexp_like`.", "'item 42' ~ '[0-9]+$' => true", form{signature, regexpTest("")}),
		define("~*", "Like `~`, in any letter case.", "'Apple' ~* '^a' => true", form{signature, regexpTest("i")}),
	}
}

func patternFunctions() []*Function {
	const two = "s STRING, pattern STRING"
	return []*Function{
		define("like", "Whether all of `s` fits a pattern in which `%` is any text and `_` any character. "+
			"There is no escape character unless one is given.",
			"'100%' LIKE '1_0!%' ESCAPE '!' => true", form{likeSignature, compiles(like, 1, 2)}),
		define("ilike", "Like `like`, in any letter case.", "'CRÈME' ILIKE 'crè%' => true",
			form{likeSignature, compiles(likeInAnyCase, 1, 2)}),
		define("regexp_like, regexp", "Whether `s` holds a match. The flags are `i` (any letter case), `s` (`.` takes "+
			"a newline too) and `m` (`^` and `$` match at each line).",
			"regexp_like('Error 404', '^error', 'i') => true", form{two + " [, flags STRING] -> BOOLEAN", regexpTest("")}),
		define("regexp_extract", "The first match, or one of its groups; NULL if there is none.",
			"regexp_extract('a=1&id=77', 'id=([^&]*)', 1) => 77",
			form{two + " [, group BIGINT] -> STRING", extractMatch}),
		define("regexp_substr", "The first match, or NULL.", "regexp_substr('item 42', '[0-9]+') => 42",
			form{two + " -> STRING", extractMatch}),
		define("regexp_instr", "The position of the first match, or 0.", "regexp_instr('item 42', '[0-9]') => 6",
			form{two + " -> INT", overMatches(1, func(r row, found []int, _ int) int64 {
				if len(found) == 0 {
					return 0
				}
				return r.chars(0).positionOf(found[0])
			})}),
		define("regexp_count", "The number of matches.", "regexp_count('a1b22', '[0-9]+') => 2",
			form{two + " -> INT", overMatches(-1, func(_ row, found []int, width int) int64 {
				return int64(len(found) / width)
			})}),
		define("regexp_replace", "Replaces every match; with `flags`, only the first unless they include `g`. "+
			"In `with`, `\\1` or `$1` is a group, `\\&` the match, and `\\\\` and `\\$` are themselves.",
			`regexp_replace('ann lee', '(\w+) (\w+)', '\2, \1') => lee, ann`,
			form{two + ", with STRING [, flags STRING] -> STRING", compiles(replaceMatches, 1, 3)}),
	}
}

func optional(texts []string, i int, absent string) string {
	if i < len(texts) {
		return texts[i]
	}
	return absent
}

func like(texts []string) (impl, error) {
	simple, re, err := match.CompileLike(texts[0], optional(texts, 1, ""))
	if simple == nil {
		return matches(re), err
	}
	return runs(func(c *Call) {
		in, out := c.Args[0].Strings, c.Out.Bools
		for _, row := range c.Sel {
			out[row] = simple.Match(in[row])
		}
	}), nil
}

// likeInAnyCase matches the text in lower case against the pattern in lower case.
func likeInAnyCase(texts []string) (impl, error) {
	inLowerCase, err := like([]string{strings.ToLower(texts[0]), strings.ToLower(optional(texts, 1, ""))})
	return inLowerCase.with(func(b *binding) {
		create := b.New
		b.New = func() Kernel {
			k, lowered, step := create(), []*vec.Vector{vec.New(vec.String.Type(), 0)}, new(Call)
			return func(c *Call) {
				lowered[0].Reset(c.Out.Len())
				*step = *c
				step.Out = lowered[0]
				lowerCase.run(step)
				step.Args, step.Out = lowered, c.Out
				k(step)
			}
		}
	}), err
}

func matches(re *match.Regexp) impl {
	return fresh(func() Kernel {
		m := re.NewMatcher()
		return func(c *Call) {
			in, out := c.Args[0].Strings, c.Out.Bools
			for _, row := range c.Sel {
				out[row] = m.Match(in[row])
			}
		}
	})
}

func compileRegexp(pattern, flags string) (*match.Regexp, error) {
	if strings.Trim(flags, "cims") != "" {
		return nil, fmt.Errorf("unknown flag in %.20q; use i, c, m or s, and g to replace every match", flags)
	}
	modes := strings.NewReplacer("c", "(?-i)", "i", "(?i)", "m", "(?m)", "s", "(?s)")
	return match.Compile(modes.Replace(flags) + pattern)
}

func regexpTest(flags string) impl {
	return compiles(func(texts []string) (impl, error) {
		re, err := compileRegexp(texts[0], optional(texts, 1, flags))
		return matches(re), err
	}, 1, 2)
}

// byRegexp implements a function whose second argument is a regular expression.
func byRegexp(f func(b *binding, re *match.Regexp) error) impl {
	return compiles(func(texts []string) (impl, error) {
		re, err := match.Compile(texts[0])
		return func(b *binding) error { return f(b, re) }, err
	}, 1)
}

// overMatches implements a function of the first n matches, each of which has width positions.
func overMatches(n int, f func(r row, found []int, width int) int64) impl {
	return byRegexp(func(b *binding, re *match.Regexp) error {
		return fresh(func() Kernel {
			m, width := re.NewMatcher(), 2*(re.Groups()+1)
			return func(c *Call) {
				for _, at := range c.Sel {
					c.Out.Ints[at] = f(row{c, at}, m.Find(c.Args[0].Strings[at], n), width)
				}
			}
		})(b)
	})
}

var (
	extractMatch = byRegexp(func(b *binding, re *match.Regexp) error { return extractGroup(b, re, 0) })
	// extractFirstGroup gives the whole match if the pattern has no group.
	extractFirstGroup = byRegexp(func(b *binding, re *match.Regexp) error {
		return extractGroup(b, re, int64(min(re.Groups(), 1)))
	})
)

func missingGroup(re *match.Regexp, group int64) error {
	if uint64(group) > uint64(re.Groups()) {
		return fmt.Errorf("there is no group %d; the pattern has %d", group, re.Groups())
	}
	return nil
}

// checkGroup checks the group that the third argument names, if that is known before any row is.
func checkGroup(b *binding, re *match.Regexp) error {
	if len(b.args) <= 2 {
		return nil
	}
	group, known := constant[int64](b, 2)
	b.Fallible = !known
	return missingGroup(re, group)
}

// extractGroup gives the group that the third argument names, or else the usual one.
func extractGroup(b *binding, re *match.Regexp, usual int64) error {
	if err := checkGroup(b, re); err != nil {
		return err
	}
	return fresh(func() Kernel {
		m := re.NewMatcher()
		return func(c *Call) {
			in, out := c.Args[0].Strings, c.Out.Strings
			for _, at := range c.Sel {
				group := row{c, at}.intOr(2, usual)
				if err := missingGroup(re, group); err != nil {
					c.Fail(at, err)
				} else if found := m.Find(in[at], 1); len(found) == 0 || found[2*group] < 0 {
					c.Out.SetNull(at)
				} else {
					out[at] = in[at][found[2*group]:found[2*group+1]]
				}
			}
			c.Out.Plain = c.Args[0].Plain
		}
	})(b)
}

func replaceMatches(texts []string) (impl, error) {
	flags, n := optional(texts, 1, "g"), 1
	if strings.Contains(flags, "g") {
		flags, n = strings.ReplaceAll(flags, "g", ""), -1
	}
	re, err := compileRegexp(texts[0], flags)
	return fresh(func() Kernel {
		m, width := re.NewMatcher(), 2*(re.Groups()+1)
		return writingKernel(func(dst []byte, r row) ([]byte, error) {
			s, done := r.text(0), 0
			for found := m.Find(s, n); len(found) > 0; found = found[width:] {
				dst, done = expand(append(dst, s[done:found[0]]...), r.text(2), s, found[:width]), found[1]
				if len(dst) > maxText {
					return nil, errTooLong
				}
			}
			if dst = append(dst, s[done:]...); len(dst) > max(maxText, len(s)) {
				return nil, errTooLong
			}
			return dst, nil
		})
	}).with(fallible), err
}

// expand appends a replacement with its references filled in. It gives up once dst is too long.
func expand(dst []byte, with, s string, found []int) []byte {
	for i := 0; i < len(with) && len(dst) <= maxText; i++ {
		c, next := with[i], byte(0)
		if i+1 < len(with) {
			next = with[i+1]
		}
		if c == '\\' && next == '&' {
			next = '0'
		}
		switch group := int(next - '0'); {
		case group <= 9 && 2*group < len(found) && (c == '\\' || c == '$'):
			dst, i = append(dst, s[max(found[2*group], 0):max(found[2*group+1], 0)]...), i+1
		case c == '\\' && (next == '\\' || next == '$'):
			dst, i = append(dst, next), i+1
		default:
			dst = append(dst, c)
		}
	}
	return dst
}
