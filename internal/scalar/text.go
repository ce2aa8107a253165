package scalar

import (
	"errors"
	"fmt"
	"math"
	"slices"
	"strings"
	"sync"
	"unicode"
	"unicode/utf8"

	"github.com/eventflux-go/eventflux/internal/scalar/wide"
	"github.com/eventflux-go/eventflux/vec"
)

func textOperators() []*Function {
	joins := joinsArrays(asText(runs(concatenate)))
	return []*Function{
		define("||", "Joins two texts. One of them may be any value, which is cast to text. "+
			"With an array it is `array_concat`, `array_append` or `array_prepend`.", "'row ' || 7 => row 7",
			form{"a STRING, b ANY -> STRING", joins},
			form{"a ANY, b STRING -> STRING", joins},
			form{"a BYTES, b BYTES -> BYTES", runs(concatenate)},
			form{"a ARRAY, b ANY -> ARRAY", joins},
			form{"a ANY, b ARRAY -> ARRAY", joins}),
	}
}

func textFunctions() []*Function {
	const one, counted = "s STRING -> STRING", "s STRING, n BIGINT -> STRING"
	const padded = "s STRING, n BIGINT [, pad STRING] -> STRING"
	part := func(f func(r row) string) impl { return computes(f).with(plainIfFirst) }
	trim := func(f func(s, cutset string) string) form {
		return form{"s STRING [, characters STRING] -> STRING", part(func(r row) string {
			return f(r.text(0), r.textOr(1, " "))
		})}
	}
	return []*Function{
		define("length, char_length, character_length", "The number of characters, or of bytes in BYTES.",
			"length('crème') => 5", form{"s STRING|BYTES -> INT", runs(lengths)}),
		define("octet_length", "The number of bytes.", "octet_length('crème') => 6",
			form{"s STRING|BYTES -> INT", runs(sizes)}),
		define("bit_length", "The number of bits.", "bit_length('ab') => 16",
			form{"s STRING|BYTES -> INT", computes(func(r row) int64 { return 8 * int64(len(r.text(0))) })}),
		define("lower, lcase", "In lower case.", "lower('CRÈME') => crème", form{one, runs(lowerCase.run)}),
		define("upper, ucase", "In upper case.", "upper('crème') => CRÈME", form{one, runs(upperCase.run)}),
		define("initcap", "Each word with a capital, and the rest in lower case.",
			"initcap('mary-ANN lee') => Mary-Ann Lee",
			form{one, writes(capitalise).with(plainIfFirst)}),
		define("concat", "Joins values as text; NULL if any is.", "concat('a', '-', 1) => a-1",
			form{"x ANY... -> STRING", asText(runs(concatenate))}),
		define("concat_ws", "Joins values as text with a separator, leaving out NULLs.",
			"concat_ws('/', 'a', NULL, 2) => a/2",
			form{"separator STRING, x ANY... -> STRING", asText(writes(join)).with(seesNulls)}),
		define("substring, substr", "The characters from `start` on. Positions before 1 use up `length`. "+
			"With a regular expression: its first group or else its match, or NULL.",
			"substring('maple', 2, 3) => apl",
			form{"s STRING|BYTES, start BIGINT [, length BIGINT] -> STRING|BYTES", substring},
			form{"s STRING, pattern STRING -> STRING", extractFirstGroup}),
		define("left", "The first `n` characters, or all but the last `-n`.", "left('maple', 2) => ma",
			form{counted, part(func(r row) string {
				if r.int(1) < 0 {
					return r.chars(0).take(r.chars(0).count() + r.int(1))
				}
				return r.chars(0).take(r.int(1))
			})}),
		define("right", "The last `n` characters, or all but the first `-n`.", "right('maple', -1) => aple",
			form{counted, part(func(r row) string {
				if r.int(1) < 0 {
					return r.chars(0).skip(-max(r.int(1), -math.MaxInt64)).s
				}
				return r.chars(0).skip(r.chars(0).count() - r.int(1)).s
			})}),
		define("trim, btrim", "Without spaces, or any of the given characters, at both ends.",
			"TRIM(BOTH '*' FROM '**a*b*') => a*b", trim(strings.Trim)),
		define("ltrim", "Like `trim`, at the start only.", "ltrim('007', '0') => 7", trim(strings.TrimLeft)),
		define("rtrim", "Like `trim`, at the end only.", "rtrim('1.500', '0') => 1.5", trim(strings.TrimRight)),
		define("lpad", "Filled at the start to `n` characters, with spaces unless `pad` is given. A longer text is cut.",
			"lpad('7', 3, '0') => 007", form{padded, padding(true)}),
		define("rpad", "Like `lpad`, but filled at the end.", "rpad('a', 4, '.-') => a.-.", form{padded, padding(false)}),
		define("repeat", "`s`, `n` times.", "repeat('ab', 3) => ababab",
			form{counted, triesWriting(func(dst []byte, r row) ([]byte, error) {
				return appendRepeated(dst, r.text(0), r.int(1))
			}).with(plainIfFirst)}),
		define("reverse", "The characters in the opposite order.", "reverse('crème') => emèrc",
			form{one, writes(reverse).with(plainIfFirst)}),
		define("overlay", "Puts `with` in place of `length` characters, or as many as it has, from `start` on.",
			"OVERLAY('maple' PLACING 'rb' FROM 3 FOR 1) => marble",
			form{"s STRING, with STRING, start BIGINT [, length BIGINT] -> STRING",
				triesWriting(overlay).with(plainIfArgs)}),
		define("ascii", "The code point of the first character, or 0.", "ascii('é') => 233",
			form{"s STRING -> INT", computes(func(r row) int64 {
				first, size := utf8.DecodeRuneInString(r.text(0))
				return int64(first) * int64(min(size, 1))
			})}),
		define("chr, char", "The character with a code point.", "chr(233) => é",
			form{"n BIGINT -> STRING", triesWriting(func(dst []byte, r row) ([]byte, error) {
				if n := r.int(0); uint64(n) > unicode.MaxRune || !utf8.ValidRune(rune(n)) {
					return nil, fmt.Errorf("%d is not the code point of a character", n)
				}
				return utf8.AppendRune(dst, rune(r.int(0))), nil
			})}),
	}
}

// asText casts every argument to STRING.
func asText(joins impl) impl {
	return joins.with(plainIfArgs).with(func(b *binding) { b.castAll(vec.String.Type()) })
}

func sizes(c *Call) {
	each1(c.Sel, c.Out.Ints, c.Args[0].Strings, func(s string) int64 { return int64(len(s)) })
}

func lengths(c *Call) {
	if in := c.Args[0]; in.Plain || in.Type.Kind == vec.Bytes {
		sizes(c)
	} else {
		each1(c.Sel, c.Out.Ints, in.Strings, func(s string) int64 { return int64(wide.CountCharacters(s)) })
	}
}

// letterCase is a case that text is changed to.
type letterCase struct {
	other byte // the first ASCII letter of the other case
	to    func(rune) rune
	short func() *[0x800]rune
}

func newLetterCase(other byte, to func(rune) rune) letterCase {
	return letterCase{other, to, sync.OnceValue(func() *[0x800]rune {
		var table [0x800]rune
		for r := range table {
			table[r] = to(rune(r))
		}
		return &table
	})}
}

var (
	lowerCase = newLetterCase('A', unicode.ToLower)
	upperCase = newLetterCase('a', unicode.ToUpper)
)

func (lc letterCase) run(c *Call) {
	in, out := c.Args[0].Strings, c.Out.Strings
	for _, row := range c.Sel {
		s := in[row]
		dst := c.Arena.Reserve(len(s) + wide.Slack)[:len(s)]
		if !wide.FlipCase(dst[:len(s)+wide.Slack], s, lc.other) {
			dst = lc.appendWide(c.Arena.Reserve(2*len(s)), s)
		}
		out[row] = c.Arena.Keep(dst)
	}
	c.Out.Plain = c.Args[0].Plain
}

// appendWide looks up the characters of two bytes, where most letters with a case are, since a search takes ten times as long.
func (lc letterCase) appendWide(dst []byte, s string) []byte {
	short := lc.short()
	for i := 0; i < len(s); {
		switch c := s[i]; {
		case c < utf8.RuneSelf:
			dst, i = append(dst, byte(short[c])), i+1
		case c-0xc2 < 0xe0-0xc2 && i+1 < len(s) && !utf8.RuneStart(s[i+1]):
			dst, i = utf8.AppendRune(dst, short[int(c&0x1f)<<6|int(s[i+1]&0x3f)]), i+2
		default:
			r, size := utf8.DecodeRuneInString(s[i:])
			if r < firstCaseless || r > lastCaseless {
				r = lc.to(r)
			}
			dst, i = utf8.AppendRune(dst, r), i+size
		}
	}
	return dst
}

// The scripts of China and Japan lie between these.
const firstCaseless, lastCaseless = 0x2e00, 0xa63f

func capitalise(dst []byte, r row) []byte {
	inWord := false
	for _, c := range r.text(0) {
		if inWord {
			dst = utf8.AppendRune(dst, unicode.ToLower(c))
		} else {
			dst = utf8.AppendRune(dst, unicode.ToUpper(c))
		}
		inWord = unicode.IsLetter(c) || unicode.IsDigit(c) || unicode.IsMark(c)
	}
	return dst
}

func concatenate(c *Call) {
	for _, row := range c.Sel {
		size := 0
		for _, arg := range c.Args {
			size += len(arg.Strings[row])
		}
		dst := c.Arena.Reserve(size)
		for _, arg := range c.Args {
			dst = append(dst, arg.Strings[row]...)
		}
		c.Out.Strings[row] = c.Arena.Keep(dst)
	}
}

func join(dst []byte, r row) []byte {
	if r.Args[0].IsNull(r.at) {
		r.setNull()
		return dst
	}
	separator := ""
	for _, arg := range r.Args[1:] {
		if !arg.IsNull(r.at) {
			dst, separator = append(append(dst, separator...), arg.Strings[r.at]...), r.text(0)
		}
	}
	return dst
}

var errNegativeLength = errors.New("the length of a substring cannot be negative")

func substring(b *binding) error {
	length, known := int64(0), true
	if len(b.args) > 2 {
		length, known = constant[int64](b, 2)
	}
	return tries(func(r row) (string, error) {
		start := max(r.int(1), -math.MaxInt64) - 1
		rest := r.chars(0).skip(start)
		switch {
		case !r.has(2):
			return rest.s, nil
		case r.int(2) < 0:
			return "", errNegativeLength
		}
		return rest.take(r.int(2) + min(start, 0)), nil
	}).with(fallibleIf(!known || length < 0)).with(plainIfFirst)(b)
}

func overlay(dst []byte, r row) ([]byte, error) {
	s, start, length := r.chars(0), r.int(2), r.intOr(3, r.chars(1).count())
	if start < 1 || length < 0 {
		return nil, errors.New("overlay needs a start of at least 1 and a length that is not negative")
	}
	dst = append(append(dst, s.take(start-1)...), r.text(1)...)
	return append(dst, s.skip(start-1).skip(length).s...), nil
}

func appendRepeated(dst []byte, s string, n int64) ([]byte, error) {
	if s == "" || n <= 0 {
		return dst, nil
	}
	if n > int64(maxText/len(s)) {
		return nil, errTooLong
	}
	start, end := len(dst), len(dst)+int(n)*len(s)
	for dst = append(slices.Grow(dst, end-start), s...); len(dst) < end; {
		dst = append(dst, dst[start:min(len(dst), start+end-len(dst))]...)
	}
	return dst, nil
}

func padding(atStart bool) impl {
	return triesWriting(func(dst []byte, r row) ([]byte, error) {
		s, pad := r.chars(0), chars{s: r.textOr(2, " ")}
		missing := max(r.int(1), 0) - s.count()
		if missing <= 0 || pad.s == "" {
			return append(dst, s.take(r.int(1))...), nil
		}
		before, after := s.s, ""
		if atStart {
			before, after = after, before
		}
		width := pad.count()
		dst, err := appendRepeated(append(dst, before...), pad.s, missing/width)
		if dst = append(append(dst, pad.take(missing%width)...), after...); len(dst) > maxText {
			err = errTooLong
		}
		return dst, err
	}).with(plainIfArgs)
}

func reverse(dst []byte, r row) []byte {
	for s := r.text(0); s != ""; {
		last, size := utf8.DecodeLastRuneInString(s)
		dst, s = utf8.AppendRune(dst, last), s[:len(s)-size]
	}
	return dst
}
