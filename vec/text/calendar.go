package text

import "github.com/eventflux-go/eventflux/vec"

// Lengths of time, in microseconds.
const (
	second = 1_000_000
	minute = 60 * second
	hour   = 60 * minute
	day    = 24 * hour
)

// The first instant of the year 1, and the first after the year 9999.
const (
	firstInstant = -719162 * day
	endOfTime    = 2932897 * day
)

func inRange(micros int64) bool { return uint64(micros-firstInstant) < endOfTime-firstInstant }

func floorDiv(a, b int64) int64 { return a/b - int64(vec.Bit(a%b < 0)) }

// months holds each month's length in a leap year, and its distance from the 1st of March before it.
var months = [16]struct{ length, start uint16 }{
	1: {31, 306}, {29, 337}, {31, 0}, {30, 31}, {31, 61}, {30, 92},
	{31, 122}, {31, 153}, {30, 184}, {31, 214}, {30, 245}, {31, 275},
}

// Years are counted from March, which puts the leap day last. This is the day of 0000-03-01.
const marchOfYearZero = -719468

// dayNumber returns the days from the epoch to a date, and whether the date exists.
func dayNumber(y, m, d uint32) (days int64, ok bool) {
	month := months[m&15]
	if y-1 >= 9999 || m > 12 || d-1 >= uint32(month.length) || m<<8|d == 2<<8|29 && (y%4 != 0 || y%100 == 0 && y%400 != 0) {
		return 0, false
	}
	y -= (m - 3) >> 31
	return int64(y*1461/4-y/100+y/400+uint32(month.start)+d-1) + marchOfYearZero, true
}

// civil is the inverse of [dayNumber], by the method of Neri and Schneider.
func civil(days int64) (y, m, d uint32) {
	n := 4*uint32(days-marchOfYearZero) + 3
	century := n / 146097
	n = n%146097 | 3
	dayOfYear := n % 1461 / 4
	md := 2141*dayOfYear + 197913
	january := uint32(vec.Bit(dayOfYear >= 306))
	return 100*century + n/1461 + january, md>>16 - 12*january, md&0xFFFF/2141 + 1
}
