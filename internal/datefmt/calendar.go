package datefmt

import "time"

// Lengths of time, in microseconds.
const (
	Milli  = 1000
	Second = 1000 * Milli
	Minute = 60 * Second
	Hour   = 60 * Minute
	Day    = 24 * Hour
)

// The first and the last instant of years 1 to 9999, in microseconds since the epoch.
const (
	MinMicros = -719162 * Day
	MaxMicros = 2932897*Day - 1
)

// Civil returns the date that lies the given number of days after 1970-01-01.
func Civil(days int64) (year, month, day int) {
	y, m, d := time.Unix(days*(Day/Second), 0).UTC().Date()
	return y, int(m), d
}

// Days is the inverse of [Civil]. A month or day out of range carries into the next larger unit.
func Days(year, month, day int) int64 {
	return time.Date(year, time.Month(month), day, 0, 0, 0, 0, time.UTC).Unix() / (Day / Second)
}

// DaysIn returns the length of a month.
func DaysIn(year, month int) int {
	switch {
	case month != 2:
		return 30 + (month+month>>3)&1
	case year%4 == 0 && (year%100 != 0 || year%400 == 0):
		return 29
	}
	return 28
}
