package text

import (
	"errors"
	"math/bits"
	"strconv"
	"strings"

	"github.com/eventflux-go/eventflux/vec"
)

// intervalUnit is a number of microseconds or of months.
type intervalUnit struct {
	kind  vec.Kind
	size  uint64
	names []string // each may also take an s
}

var intervalUnits = []intervalUnit{
	{vec.Interval, 1, []string{"microsecond", "usec", "us"}},
	{vec.Interval, 1000, []string{"millisecond", "msec", "ms"}},
	{vec.Interval, second, []string{"second", "sec", "s"}},
	{vec.Interval, minute, []string{"minute", "min", "m"}},
	{vec.Interval, hour, []string{"hour", "hr", "h"}},
	{vec.Interval, day, []string{"day", "d"}},
	{vec.Interval, 7 * day, []string{"week", "w"}},
	{vec.IntervalMonths, 1, []string{"month", "mon"}},
	{vec.IntervalMonths, 3, []string{"quarter"}},
	{vec.IntervalMonths, 12, []string{"year", "yr", "y"}},
}

var errMixedUnits = errors.New("months and years have no fixed length, so they do not mix with smaller units")

// intervalSum adds up the terms of an interval, and keeps the first mistake.
type intervalSum struct {
	kind  vec.Kind
	total vec.Int128
	err   error
}

// parseInterval reads "90 minutes", "1h30m", "1 day 02:00:00", "1 year 2 mons" or ISO 8601's "P1DT2H".
func parseInterval(s string, kind vec.Kind) (int64, error) {
	sum := intervalSum{kind: kind}
	negative, unsigned := cutSign(s)
	iso, beforeT := unsigned != "" && unsigned[0]|0x20 == 'p', true
	if iso {
		s = unsigned[1:]
	} else {
		negative = false
	}
	for first := true; sum.err == nil && (first || s != ""); first = false {
		if iso && s != "" && s[0]|0x20 == 't' {
			s, beforeT = s[1:], false
		}
		var amount, unit string
		amount, s = cutAmount(s)
		if strings.HasPrefix(s, ":") {
			s = sum.addClock(amount, s)
		} else {
			if unit, s = cutLetters(strings.TrimLeft(s, " ")); iso && len(unit) == 2 && unit[1]|0x20 == 't' {
				sum.add(amount, isoUnit(unit[:1], true))
				beforeT = false
				continue
			}
			sum.add(amount, isoUnit(unit, iso && beforeT))
		}
		s = strings.TrimLeft(s, " ,")
	}
	if negative {
		sum.total = sum.total.Neg()
	}
	n, fits := sum.total.Int64()
	if sum.err == nil && !fits {
		return 0, errRange
	}
	return n, sum.err
}

// isoUnit resolves M, which means months in the date part of an ISO 8601 duration.
func isoUnit(unit string, inDate bool) string {
	if inDate && isOneOf(unit, "m") {
		return "month"
	}
	return unit
}

func cutAmount(s string) (amount, rest string) {
	_, rest = cutSign(s)
	rest = strings.TrimLeft(rest, "0123456789.")
	return s[:len(s)-len(rest)], rest
}

// addClock adds hours and the ":mm" or ":mm:ss.fff" that starts s, and returns what follows.
func (sum *intervalSum) addClock(hours, s string) string {
	sum.add(hours, "h")
	for _, unit := range [...]string{"m", "s"} {
		if rest, ok := strings.CutPrefix(s, ":"); ok && sum.err == nil {
			var amount string
			amount, s = cutAmount(rest)
			d, ok := scanNumeral(amount)
			if !ok || !isDigit(amount[0]) || valueOf(d.whole) > 59 {
				sum.err = errSyntax
				return ""
			}
			d.negative = hours[0] == '-'
			sum.addNumeral(d, unit)
		}
	}
	return s
}

func (sum *intervalSum) add(amount, unit string) {
	if d, ok := scanNumeral(amount); ok {
		sum.addNumeral(d, unit)
	} else {
		sum.err = errSyntax
	}
}

func (sum *intervalSum) addNumeral(d numeral, name string) {
	for _, unit := range intervalUnits {
		plural := len(name) > 2 && name[len(name)-1]|0x20 == 's' && isOneOf(name[:len(name)-1], unit.names...)
		if !plural && !isOneOf(name, unit.names...) {
			continue
		}
		const places = 12
		whole, err := strconv.ParseUint(strings.TrimLeft(d.whole, "0"), 10, 64)
		fraction, _, _ := numeral{fraction: d.fraction}.scaled(places)
		hi, lo := bits.Mul64(fraction.Lo, unit.size)
		part, rest := bits.Div64(hi, lo, pow10[places])
		hi, lo = bits.Mul64(whole, unit.size)
		switch {
		case errors.Is(err, strconv.ErrRange) || hi != 0:
			sum.err = errRange
		case unit.kind != sum.kind && lo|part|rest != 0:
			sum.err = errMixedUnits
		case unit.kind == vec.IntervalMonths && rest != 0:
			sum.err = errFraction
		}
		sum.total = sum.total.Add(d.signed(vec.Int128{Lo: lo}.Add(vec.Int128{Lo: part})))
		return
	}
	sum.err = errSyntax
}

// appendInterval writes microseconds as PostgreSQL does: "1 day 02:00:00".
func appendInterval(dst []byte, micros int64) []byte {
	days, rest := micros/day, micros%day
	if days != 0 {
		if dst = appendCount(dst, days, " day"); rest == 0 {
			return dst
		}
		dst = append(dst, ' ')
	}
	if rest < 0 {
		dst, rest = append(dst, '-'), -rest
	}
	return AppendTime(dst, rest)
}

// appendMonths writes months as PostgreSQL does: "1 year 2 mons".
func appendMonths(dst []byte, months int64) []byte {
	if years := months / 12; years != 0 {
		if dst = appendCount(dst, years, " year"); months%12 == 0 {
			return dst
		}
		dst = append(dst, ' ')
	}
	return appendCount(dst, months%12, " mon")
}

func appendCount(dst []byte, n int64, unit string) []byte {
	if dst = append(AppendInt(dst, n), unit...); n != 1 {
		dst = append(dst, 's')
	}
	return dst
}
