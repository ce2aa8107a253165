package datefmt

import (
	"errors"
	"fmt"
	"strings"
	"time"
)

// Parse reads a timestamp, which must be all of text. What the pattern leaves out is taken from
// 1970-01-01T00:00:00Z. A number may lack its leading zeros unless another follows directly.
// The error does not point into text.
func (p *Pattern) Parse(text string) (micros int64, err error) {
	r := reader{rest: text}
	switch failed := r.read(p.steps); {
	case failed != nil:
		err = fmt.Errorf("expected %s at character %d", failed.expected(), len(text)-len(r.rest)+1)
	case r.rest != "":
		err = fmt.Errorf("%.20q is left over", r.rest)
	default:
		micros, err = r.micros()
	}
	if err != nil {
		return 0, fmt.Errorf("%.64q does not fit the pattern %q: %w", text, p.source, err)
	}
	return micros, nil
}

func (s *step) expected() string {
	switch {
	case s.field == literal:
		return fmt.Sprintf("%q", s.text)
	case s.names != nil:
		return fmt.Sprintf("a name such as %s", strings.TrimSpace(s.names[0]))
	case s.field == offset:
		return "an offset such as Z or +05:30"
	case s.field == zoneName:
		return "a time zone such as UTC or Europe/Paris"
	}
	n := numbers[s.field]
	return fmt.Sprintf("the %s (%d to %d)", n.name, n.low, n.top)
}

// reader holds the text that is unread and the fields that were found.
type reader struct {
	rest   string
	values [fieldCount]int
	seen   uint32
	zone   *time.Location
}

func (r *reader) set(f field, value int) { r.values[f], r.seen = value, r.seen|1<<f }
func (r *reader) has(f field) bool       { return r.seen&(1<<f) != 0 }

// read returns the first step that the text does not fit, or nil.
func (r *reader) read(steps []step) *step {
	for i := 0; i < len(steps); i++ {
		s, ok := &steps[i], true
		switch s.field {
		case literal:
			r.rest, ok = strings.CutPrefix(r.rest, s.text)
		case optional:
			if before := *r; r.read(steps[i+1:][:s.width]) != nil {
				*r = before
			}
			i += s.width
		case monthName, weekdayName, meridiem:
			ok = r.name(s)
		case offset:
			ok = r.offset()
		case zoneName:
			ok = r.offset() || r.zoneName()
		default:
			ok = r.number(s, i+1 < len(steps) && steps[i+1].field >= year)
		}
		if !ok {
			return s
		}
	}
	return nil
}

func (r *reader) number(s *step, abutted bool) bool {
	limits := &numbers[s.field]
	least, most := 1, max(limits.digits, s.width)
	switch {
	case abutted && s.width > 1:
		least, most = s.width, s.width
	case s.field == year || s.field == shortYear: // so that 25 is never silently the year 0025
		least = s.width
	}
	value, n := 0, 0
	for ; n < min(most, len(r.rest)) && isDigit(r.rest[n]); n++ {
		value = value*10 + int(r.rest[n]-'0')
	}
	if n < least || value < limits.low || value > limits.top {
		return false
	}
	if s.field == fraction {
		value *= powersOfTen[9-n]
	}
	if r.has(s.field) && r.values[s.field] != value { // as when HH:MM is written for HH:mm
		return false
	}
	r.set(s.field, value)
	r.rest = r.rest[n:]
	return true
}

func (r *reader) name(s *step) bool {
	for i, padded := range s.names {
		name := strings.TrimRight(padded, " ")
		if hasPrefixFold(r.rest, name) {
			r.set(s.field, i+1)
			if r.rest = r.rest[len(name):]; strings.HasPrefix(r.rest, padded[len(name):]+" ") {
				r.rest = r.rest[len(padded)-len(name):]
			}
			return true
		}
	}
	return false
}

func (r *reader) offset() bool {
	seconds, rest, ok := cutOffset(r.rest)
	if ok {
		r.set(offset, seconds)
		r.rest = rest
	}
	return ok
}

func (r *reader) zoneName() bool {
	n := strings.IndexFunc(r.rest, func(c rune) bool {
		return c > 'z' || !isLetter(byte(c)) && !isDigit(byte(c)) && !strings.ContainsRune("/_+-:", c)
	})
	if n < 0 {
		n = len(r.rest)
	}
	zone, err := Zone(r.rest[:n])
	if err == nil {
		r.zone, r.rest = zone, r.rest[n:]
	}
	return err == nil
}

func (r *reader) micros() (int64, error) {
	days, err := r.days()
	if err != nil {
		return 0, err
	}
	v := &r.values
	h := v[hour] + v[hourFrom1]%24
	if !r.has(hour) && !r.has(hourFrom1) {
		h = v[hour12]%12 + v[hour12From0] + 12*(v[meridiem]/2)
		if v[hour12] == 12 && !r.has(meridiem) {
			h = 12
		}
	}
	micros := days*Day + int64(h*3600+v[minute]*60+v[second]-v[offset])*Second + int64(v[fraction]/1000)
	if r.zone != nil && !r.has(offset) {
		micros = FromZone(micros, r.zone)
	}
	if micros < MinMicros || micros > MaxMicros {
		return 0, errors.New("it is outside years 1 to 9999")
	}
	return micros, nil
}

func (r *reader) days() (int64, error) {
	v := &r.values
	y, m, d := 1970, max(v[month], v[monthName], 1), max(v[day], 1)
	switch {
	case r.has(year):
		y = v[year]
	case r.has(shortYear):
		y = 2000 + v[shortYear]
	case r.has(weekYear): // YYYY with a month and a day is a common slip for yyyy
		y = v[weekYear]
	}
	hasMonth := r.has(month) || r.has(monthName)
	switch {
	case r.has(yearDay) && !hasMonth:
		if v[yearDay] > 337+DaysIn(y, 2) {
			return 0, fmt.Errorf("%d has no day %d", y, v[yearDay])
		}
		return Days(y, 1, v[yearDay]), nil
	case r.has(week) && !hasMonth:
		fourth := Days(y, 1, 4) // always in week 1
		monday := fourth - (fourth%7+10)%7
		return monday + int64(7*(v[week]-1)+max(v[weekday], v[weekdayName], 1)-1), nil
	case r.has(day) && !hasMonth && (r.has(year) || r.has(shortYear) || r.has(weekYear)):
		return 0, errors.New("it has a year and a day but no month, which is MM")
	case r.has(quarter) && !hasMonth:
		m = 3*v[quarter] - 2
	}
	if !r.has(day) && r.has(yearDay) { // and DD with a month is one for dd
		d = v[yearDay]
	}
	if d > DaysIn(y, m) {
		return 0, fmt.Errorf("%s %d has no day %d", months[m-1], y, d)
	}
	return Days(y, m, d), nil
}
