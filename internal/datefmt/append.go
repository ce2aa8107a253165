package datefmt

import (
	"slices"
	"time"
)

var powersOfTen = [...]int{1, 1e1, 1e2, 1e3, 1e4, 1e5, 1e6, 1e7, 1e8, 1e9}

// Append writes a timestamp of years 1 to 9999 by the pattern.
func (p *Pattern) Append(dst []byte, micros int64) []byte {
	t := time.UnixMicro(micros).UTC()
	y, m, d := t.Date()
	h, mins, sec := t.Clock()
	for i := range p.steps {
		s, n := &p.steps[i], 0
		switch s.field {
		case literal, optional, offset, zoneName:
			dst = append(dst, s.text...)
			continue
		case year:
			n = y
		case shortYear:
			n = y % 100
		case weekYear:
			n, _ = t.ISOWeek()
		case quarter:
			n = (int(m) + 2) / 3
		case month, monthName:
			n = int(m)
		case week:
			_, n = t.ISOWeek()
		case day:
			n = d
		case yearDay:
			n = t.YearDay()
		case weekday, weekdayName:
			n = (int(t.Weekday())+6)%7 + 1
		case sundayWeekday:
			n = int(t.Weekday()) + 1
		case meridiem:
			n = h/12 + 1
		case hour:
			n = h
		case hourFrom1:
			n = (h+23)%24 + 1
		case hour12:
			n = (h+11)%12 + 1
		case hour12From0:
			n = h % 12
		case minute:
			n = mins
		case second:
			n = sec
		case fraction:
			n = t.Nanosecond() / powersOfTen[9-s.width]
		}
		if s.names != nil {
			dst = append(dst, s.names[n-1]...)
		} else {
			dst = appendPadded(dst, uint(n), s.width)
		}
	}
	return dst
}

func appendPadded(dst []byte, n uint, width int) []byte {
	for n >= uint(powersOfTen[width]) {
		width++
	}
	start := len(dst)
	dst = slices.Grow(dst, width)[:start+width]
	for i := len(dst) - 1; i >= start; i-- {
		dst[i], n = byte('0'+n%10), n/10
	}
	return dst
}
