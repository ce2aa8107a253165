// Package datefmt reads and writes timestamps by a pattern that is compiled once to a list of steps.
// Timestamps are microseconds since the epoch, in UTC, and names are English.
package datefmt

import (
	"errors"
	"fmt"
	"strings"
)

// Pattern is a compiled date pattern. It is safe for concurrent use.
type Pattern struct {
	source string
	steps  []step
}

func (p *Pattern) String() string { return p.source }

type field uint8

// The fields. Those from year on are written as digits.
const (
	literal  field = iota
	optional       // the next width steps may be absent
	monthName
	weekdayName
	meridiem
	offset
	zoneName

	year
	shortYear
	weekYear
	quarter
	month
	week
	day
	yearDay
	weekday       // Monday is 1
	sundayWeekday // Sunday is 1
	hour
	hourFrom1
	hour12
	hour12From0
	minute
	second
	fraction
	fieldCount
)

// numbers gives the most digits and the range of each numeric field.
var numbers = [fieldCount]struct {
	name             string
	digits, low, top int
}{
	year:          {"year", 4, 1, 9999},
	shortYear:     {"year", 2, 0, 99},
	weekYear:      {"week-based year", 4, 1, 9999},
	quarter:       {"quarter", 1, 1, 4},
	month:         {"month", 2, 1, 12},
	week:          {"week", 2, 1, 53},
	day:           {"day", 2, 1, 31},
	yearDay:       {"day of the year", 3, 1, 366},
	weekday:       {"day of the week", 1, 1, 7},
	sundayWeekday: {"day of the week", 1, 1, 7},
	hour:          {"hour", 2, 0, 23},
	hourFrom1:     {"hour", 2, 1, 24},
	hour12:        {"hour", 2, 1, 12},
	hour12From0:   {"hour", 2, 0, 11},
	minute:        {"minute", 2, 0, 59},
	second:        {"second", 2, 0, 59},
	fraction:      {"fraction of a second", 9, 0, 999_999_999},
}

type step struct {
	field field
	width int      // the least digits that a number is written with
	text  string   // a literal, or how UTC is written
	names []string // the spellings of a named field's values
}

var (
	months = []string{
		"January", "February", "March", "April", "May", "June",
		"July", "August", "September", "October", "November", "December",
	}
	weekdays  = []string{"Monday", "Tuesday", "Wednesday", "Thursday", "Friday", "Saturday", "Sunday"}
	meridiems = []string{"AM", "PM"}
)

func respell(names []string, spell func(string) string) []string {
	spelled := make([]string, len(names))
	for i, name := range names {
		spelled[i] = spell(name)
	}
	return spelled
}

func abbreviate(name string) string { return name[:3] }

// Compile compiles a pattern of Java's DateTimeFormatter, such as yyyy-MM-dd'T'HH:mm:ss[.SSS]XXX.
func Compile(pattern string) (*Pattern, error) {
	steps, err := javaSteps(pattern)
	if err != nil {
		return nil, fmt.Errorf("date pattern %q: %w", pattern, err)
	}
	return &Pattern{source: pattern, steps: steps}, nil
}

func javaSteps(rest string) ([]step, error) {
	var steps []step
	var open []int // the optional sections that have not ended
	for rest != "" {
		c, n := rest[0], 1
		switch {
		case c == '\'':
			text, after, err := unquote(rest)
			if err != nil {
				return nil, err
			}
			steps, n = append(steps, step{text: text}), len(rest)-len(after)
		case c == '[':
			steps, open = append(steps, step{field: optional}), append(open, len(steps))
		case c == ']':
			if len(open) == 0 {
				return nil, errors.New("a ']' has no '['")
			}
			at := open[len(open)-1]
			steps[at].width, open = len(steps)-at-1, open[:len(open)-1]
		case isLetter(c):
			n = len(rest) - len(strings.TrimLeft(rest, rest[:1]))
			s, ok := javaStep(c, n)
			if !ok {
				return nil, fmt.Errorf("%s is not a field; put literal text in single quotes", rest[:n])
			}
			steps = append(steps, s)
		default:
			steps = append(steps, step{text: rest[:1]})
		}
		rest = rest[n:]
	}
	if len(open) > 0 {
		return nil, errors.New("a '[' is not closed")
	}
	return steps, nil
}

// unquote reads the quoted text at the start of s. Two quotes stand for one, inside it or alone.
func unquote(s string) (text, rest string, err error) {
	if rest, ok := strings.CutPrefix(s, "''"); ok {
		return "'", rest, nil
	}
	for {
		part, rest, closed := strings.Cut(s[1:], "'")
		if !closed {
			return "", "", errors.New("a quote is not closed")
		}
		if text += part; !strings.HasPrefix(rest, "'") {
			return text, rest, nil
		}
		text, s = text+"'", rest
	}
}

var javaNumbers = map[byte]field{
	'y': year, 'u': year, 'Y': weekYear, 'Q': quarter, 'q': quarter, 'M': month, 'L': month, 'w': week,
	'd': day, 'D': yearDay, 'e': weekday, 'H': hour, 'k': hourFrom1, 'h': hour12, 'K': hour12From0,
	'm': minute, 's': second, 'S': fraction,
}

// javaStep returns the step for a run of n equal letters.
func javaStep(letter byte, n int) (step, bool) {
	f, numeric := javaNumbers[letter]
	named := func(f field, names []string) (step, bool) {
		if n < 4 {
			names = respell(names, abbreviate)
		}
		return step{field: f, names: names}, n <= 4
	}
	switch {
	case f == year && n == 2:
		return step{field: shortYear, width: n}, true
	case f == month && n >= 3:
		return named(monthName, months)
	case letter == 'E', f == weekday && n >= 3:
		return named(weekdayName, weekdays)
	case numeric:
		return step{field: f, width: n}, n <= max(numbers[f].digits, 2)
	case letter == 'a':
		return step{field: meridiem, names: meridiems}, true
	case letter == 'X', letter == 'Z' && n == 5:
		return step{field: offset, text: "Z"}, n <= 5
	case letter == 'x' && n <= 5:
		return step{field: offset, text: [...]string{"+00", "+0000", "+00:00", "+0000", "+00:00"}[n-1]}, true
	case letter == 'Z':
		return step{field: offset, text: "+0000"}, n <= 3
	case letter == 'z', letter == 'V' && n == 2:
		return step{field: zoneName, text: "UTC"}, true
	}
	return step{}, false
}

func isLetter(c byte) bool { return 'a' <= c|0x20 && c|0x20 <= 'z' }
func isDigit(c byte) bool  { return c-'0' <= 9 }
