package text

import (
	"errors"
	"strings"
	"time"

	"github.com/eventflux-go/eventflux/vec"
)

var (
	errDayOrMonth = &unsettled{"either the day or the month may come first", "date-format",
		"to a pattern such as 'dd/MM/yyyy' or 'MM/dd/yyyy'"}
	errShortYear  = &unsettled{"the year must have four digits", "date-format", "to a pattern such as 'dd/MM/yy'"}
	errSpelling   = &unsettled{"its spelling is not known", "date-format", "to its pattern"}
	errZoneName   = errors.New("only UTC and offsets such as +01:00 name a zone beyond doubt")
	errNoSuchDay  = errors.New("there is no such day")
	errNoSuchTime = errors.New("there is no such time of day")
)

// spelled gathers the parts of a date and time as people and programs write them, in any order.
type spelled struct {
	rest     string
	numbers  [3]string // of the date
	count    int
	month    int64 // if it was named
	hasClock bool
	clock    int64
	offset   int64
}

// parseSpelled returns the microseconds since the epoch that s stands for in a column of the given kind.
// With anyOrder, a number above 12 tells the day from the month.
func parseSpelled(s string, kind vec.Kind, anyOrder bool) (int64, error) {
	m := spelled{rest: s}
	for m.skip(" \t,-/.\u00a0\u202f"); m.rest != ""; m.skip(" \t,-/.\u00a0\u202f") {
		if err := m.readPart(); err != nil {
			return 0, err
		}
	}
	if kind == vec.Time && m.count == 0 && m.month == 0 && m.hasClock {
		return m.clock - m.offset, nil
	}
	days, err := m.date(anyOrder)
	if kind == vec.Date {
		return days * day, err
	}
	if kind == vec.Time && !m.hasClock {
		return 0, errSpelling
	}
	return days*day + m.clock - m.offset, err
}

func (m *spelled) skip(set string) { m.rest = strings.TrimLeft(m.rest, set) }

// take consumes prefix if it is next.
func (m *spelled) take(prefix string) (ok bool) {
	m.rest, ok = strings.CutPrefix(m.rest, prefix)
	return ok
}

// takeWord consumes the next word, after any spaces, if it is one of words.
func (m *spelled) takeWord(words ...string) bool {
	next, rest := cutLetters(strings.TrimLeft(m.rest, " \u00a0\u202f"))
	if !isOneOf(next, words...) {
		return false
	}
	m.rest = rest
	return true
}

func (m *spelled) digits() (digits string) {
	digits, m.rest = cutDigits(m.rest)
	return digits
}

func (m *spelled) readPart() error {
	number := m.digits()
	if number == "" {
		return m.readWord()
	}
	next, _ := cutLetters(strings.TrimLeft(m.rest, " "))
	switch {
	case len(number) <= 2 && (strings.HasPrefix(m.rest, ":") || isOneOf(next, "am", "pm")):
		minutes, seconds := "00", "00"
		if m.take(":") {
			if minutes = m.digits(); m.take(":") {
				seconds = m.digits()
			} else if len(m.rest) > 1 && m.rest[0] == '.' {
				return errSpelling
			}
		}
		return m.readClock(number, minutes, seconds)
	case len(number) == len("20260301") && m.count == 0:
		m.numbers, m.count = [3]string{number[:4], number[4:6], number[6:]}, 3
	case len(number) == len("234000") && m.count == 3:
		return m.readClock(number[:2], number[2:4], number[4:])
	case len(number) <= 4 && m.count < 3:
		m.numbers[m.count] = number
		m.count++
		_ = m.takeWord("st", "nd", "rd", "th") || m.take(":") // web servers write 01/Mar/2026:23:40:00
	default:
		return errSpelling
	}
	return nil
}

func (m *spelled) readWord() error {
	if m.takeWord("t", "at", "of") {
		return nil
	}
	var name string
	name, m.rest = cutLetters(m.rest)
	abbreviates := func(full string) bool {
		return len(name) >= 3 && len(name) <= len(full) && strings.EqualFold(name, full[:len(name)])
	}
	for month := time.January; month <= time.December && m.month == 0; month++ {
		if abbreviates(month.String()) {
			m.month = int64(month)
			return nil
		}
	}
	for weekday := range time.Saturday + 1 {
		if abbreviates(weekday.String()) {
			return nil
		}
	}
	if m.hasClock && name != "" {
		return errZoneName
	}
	return errSpelling
}

// readClock takes the parts of a time of day, and reads the fraction, half of the day and zone after them.
func (m *spelled) readClock(hours, minutes, seconds string) error {
	if m.hasClock || len(minutes) != 2 || len(seconds) != 2 {
		return errSpelling
	}
	if len(m.rest) > 1 && isDigit(m.rest[1]) && (m.take(".") || m.take(",")) {
		m.clock = fractionMicros(m.digits())
	}
	hh, mm, ss := valueOf(hours), valueOf(minutes), valueOf(seconds)
	if pm := m.takeWord("pm"); pm || m.takeWord("am") {
		if hh > 12 {
			return errNoSuchTime
		}
		hh = hh%12 + 12*int64(vec.Bit(pm))
	}
	if hh > 23 || mm > 59 || ss > 59 {
		return errNoSuchTime
	}
	m.hasClock, m.clock = true, m.clock+hh*hour+mm*minute+ss*second
	return m.readZone()
}

// fractionMicros returns the microseconds in the digits after a second's point.
func fractionMicros(digits string) int64 {
	digits = digits[:min(len(digits), vec.MaxTimestampDigits)]
	return valueOf(digits) * int64(pow10[vec.MaxTimestampDigits-len(digits)])
}

func (m *spelled) readZone() error {
	m.takeWord("z", "utc", "gmt", "ut")
	m.skip(" ")
	west := m.take("-")
	if !west && !m.take("+") {
		return nil
	}
	hours, minutes := m.digits(), "00"
	if len(hours) == 4 {
		hours, minutes = hours[:2], hours[2:]
	} else if m.take(":") {
		minutes = m.digits()
	}
	if hours == "" || len(hours) > 2 || len(minutes) != 2 || valueOf(hours) > 23 || valueOf(minutes) > 59 {
		return errSpelling
	}
	m.offset = (valueOf(hours)*hour + valueOf(minutes)*minute) * int64(1-2*vec.Bit(west))
	// Beside an offset, a zone's name is a remark: +01:00[Europe/Paris], +0100 (CET), +0100 CET.
	if m.skip(" "); m.count+vec.Bit(m.month != 0) == 3 && !strings.ContainsAny(m.rest, "0123456789") {
		m.rest = ""
	}
	return nil
}

func (m *spelled) date(anyOrder bool) (days int64, err error) {
	n := m.numbers
	var y, month, d int64
	switch {
	case m.count+vec.Bit(m.month != 0) != 3:
		return 0, errSpelling
	case m.month != 0 && len(n[0]) == 4:
		y, month, d = valueOf(n[0]), m.month, valueOf(n[1])
	case m.month != 0 && len(n[1]) == 4:
		y, month, d = valueOf(n[1]), m.month, valueOf(n[0])
	case len(n[0]) == 4:
		y, month, d = valueOf(n[0]), valueOf(n[1]), valueOf(n[2])
	case len(n[2]) == 4:
		y, month, d = valueOf(n[2]), min(valueOf(n[0]), valueOf(n[1])), max(valueOf(n[0]), valueOf(n[1]))
		if !anyOrder || d <= 12 && d != month && month > 0 {
			return 0, errDayOrMonth
		}
	default:
		return 0, errShortYear
	}
	days, ok := dayNumber(uint32(y), uint32(month), uint32(d))
	if !ok {
		return 0, errNoSuchDay
	}
	return days, nil
}
