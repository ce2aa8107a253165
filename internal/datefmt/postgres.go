package datefmt

import (
	"errors"
	"fmt"
	"slices"
	"strings"
)

// postgresFields lists the fields of to_char, each before any that its name starts with.
var postgresFields = []struct {
	name string
	step step
}{
	{"HH24", step{field: hour, width: 2}},
	{"HH12", step{field: hour12, width: 2}},
	{"HH", step{field: hour12, width: 2}},
	{"MI", step{field: minute, width: 2}},
	{"SS", step{field: second, width: 2}},
	{"MS", step{field: fraction, width: 3}},
	{"US", step{field: fraction, width: 6}},
	{"FF1", step{field: fraction, width: 1}},
	{"FF2", step{field: fraction, width: 2}},
	{"FF3", step{field: fraction, width: 3}},
	{"FF4", step{field: fraction, width: 4}},
	{"FF5", step{field: fraction, width: 5}},
	{"FF6", step{field: fraction, width: 6}},
	{"AM", step{field: meridiem, names: meridiems}},
	{"PM", step{field: meridiem, names: meridiems}},
	{"YYYY", step{field: year, width: 4}},
	{"YY", step{field: shortYear, width: 2}},
	{"IYYY", step{field: weekYear, width: 4}},
	{"IW", step{field: week, width: 2}},
	{"ID", step{field: weekday, width: 1}},
	{"Q", step{field: quarter, width: 1}},
	{"MONTH", step{field: monthName, names: months, width: len("September")}},
	{"MON", step{field: monthName, names: respell(months, abbreviate)}},
	{"MM", step{field: month, width: 2}},
	{"DAY", step{field: weekdayName, names: weekdays, width: len("Wednesday")}},
	{"DY", step{field: weekdayName, names: respell(weekdays, abbreviate)}},
	{"DDD", step{field: yearDay, width: 3}},
	{"DD", step{field: day, width: 2}},
	{"D", step{field: sundayWeekday, width: 1}},
	{"TZH:TZM", step{field: offset, text: "+00:00"}},
	{"TZHTZM", step{field: offset, text: "+0000"}},
	{"TZH", step{field: offset, text: "+00"}},
	{"OF", step{field: offset, text: "+00"}},
	{"TZ", step{field: zoneName, text: "UTC"}},
}

// CompilePostgres compiles a pattern of PostgreSQL's to_char, such as YYYY-MM-DD"T"HH24:MI:SS.MS.
// Unlike PostgreSQL it refuses other letters than T and Z outside quotes, since they may be fields that
// are not known here.
func CompilePostgres(pattern string) (*Pattern, error) {
	p := &Pattern{source: pattern}
	for rest := pattern; rest != ""; {
		s, n, err := postgresStep(rest)
		if err != nil {
			return nil, fmt.Errorf("date pattern %q: %w", pattern, err)
		}
		p.steps, rest = append(p.steps, s), rest[n:]
	}
	return p, nil
}

// postgresStep returns the step at the start of rest, and the number of bytes that spell it.
func postgresStep(rest string) (s step, n int, err error) {
	if rest[0] == '"' {
		text, _, closed := strings.Cut(rest[1:], `"`)
		if !closed {
			return s, 0, errors.New("a quote is not closed")
		}
		return step{text: text}, len(text) + 2, nil
	}
	unpadded := hasPrefixFold(rest, "FM")
	if unpadded {
		n = len("FM")
	}
	for _, f := range postgresFields {
		if !hasPrefixFold(rest[n:], f.name) || hasPrefixFold(rest[n:], "SSSS") || hasPrefixFold(rest[n:], "DDTH") {
			continue
		}
		if s = f.step; unpadded && s.field != fraction {
			s.width = 1
		}
		written := rest[n : n+len(f.name)]
		if s.names != nil {
			s.names = respell(s.names, func(name string) string {
				return fmt.Sprintf("%-*s", s.width, inCaseOf(written, name))
			})
		}
		return s, n + len(written), nil
	}
	if c := rest[0]; isLetter(c) && c != 'T' && c != 'Z' {
		return s, 0, fmt.Errorf("%.8q does not start with a known field; put literal text in double quotes", rest)
	}
	return step{text: rest[:1]}, 1, nil
}

func hasPrefixFold(s, prefix string) bool {
	return len(s) >= len(prefix) && strings.EqualFold(s[:len(prefix)], prefix)
}

// inCaseOf spells a name as its field is: MON, Mon or mon.
func inCaseOf(written, name string) string {
	switch written {
	case strings.ToUpper(written):
		return strings.ToUpper(name)
	case strings.ToLower(written):
		return strings.ToLower(name)
	}
	return name
}

// CompileEither compiles a pattern of either kind. It is PostgreSQL's if it has what makes no sense in
// Java's: a field such as HH24, MI or Mon, or else no hours but mm (minutes) or MM with DD (day of the year).
func CompileEither(pattern string) (*Pattern, error) {
	has := func(parts ...string) bool {
		return slices.ContainsFunc(parts, func(part string) bool { return strings.Contains(pattern, part) })
	}
	postgres := has("HH24", "hh24", "HH12", "hh12", "MI", "mi", "MON", "Mon", "mon", "IYYY") ||
		!has("H", "h", "k", "K", "ss", "MMM") && (has("mm") || has("MM") && has("DD"))
	if postgres && !has("'") {
		return CompilePostgres(pattern)
	}
	return Compile(pattern)
}
