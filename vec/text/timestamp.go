package text

import (
	"math"
	"math/bits"
	"strings"
	"time"

	"github.com/eventflux-go/eventflux/vec"
)

// stampReader reads ISO 8601 timestamps. It remembers the last minute, which most rows share.
type stampReader struct {
	date, clock uint64 // the text "2026-03-" and "01 23:40"
	minute      int64  // its value
	keep        uint64 // masks the digits of a second that the type keeps
	step        int64  // the type's resolution
}

func newStampReader(t vec.Type) stampReader {
	const epoch = "1970-01-01 00:00"
	digits := vec.MaxTimestampDigits
	if t.Kind.IsTimestamp() {
		digits = min(digits, int(t.Precision))
	}
	cut := vec.MaxTimestampDigits - digits
	return stampReader{date: word(epoch, 0), clock: word(epoch, 8), keep: ^uint64(0) >> (8 * cut), step: int64(pow10[cut])}
}

func (r *stampReader) usualTimestamps(out []int64, in []string, sel []int32) int {
	const wholeSeconds = len("2026-03-01 23:40:00")
	for i, row := range sel {
		s := in[row]
		if len(s) < wholeSeconds {
			return i
		}
		if (word(s, 0)^r.date)|(word(s, 8)^r.clock) != 0 && !r.readMinute(word(s, 0), word(s, 8)) {
			return i
		}
		micros, end := r.minute, len(s)-vec.Bit(s[len(s)-1] == 'Z')
		if len(s) >= wholeSeconds+len("+05:30") && s[len(s)-3] == ':' {
			offset, ok := usualOffset(word(s, len(s)-8))
			if micros, end = micros-offset, len(s)-len("+05:30"); !ok || !inRange(micros) {
				return i
			}
		}
		seconds := word(s, wholeSeconds-8)>>40 ^ ('0'<<16 | '0'<<8 | ':')
		var fraction uint64
		if places := end - wholeSeconds - 1; places != -1 {
			if places == 9 && isDigit(s[end-1]) {
				places, end = 8, end-1
			}
			if uint(places-1) >= 8 || s[wholeSeconds] != '.' {
				return i
			}
			fraction = (word(s, end-8) ^ zeros) >> (uint(-8*places) & 63)
		}
		withinMinute := pack((seconds>>8 | fraction<<16) & r.keep)
		if nonDigits(seconds)|nonDigits(fraction)|seconds&0xFF != 0 || withinMinute >= minute {
			return i
		}
		out[row] = micros + int64(withinMinute)
	}
	return len(sel)
}

// usualEpochs reads whole numbers of the declared unit.
func (p *Parser) usualEpochs(out []int64, in []string, sel []int32) int {
	unit, step := int64(p.options.Unit), p.stamps.step
	if unit < int64(time.Microsecond) {
		n := p.usualIntegers(out, in, sel, math.MaxInt64)
		for _, row := range sel[:n] {
			out[row] = floorDiv(out[row], 1000*step) * step
		}
		return n
	}
	unit /= int64(time.Microsecond)
	n := p.usualIntegers(out, in, sel, min(-firstInstant, endOfTime-1)/unit)
	for _, row := range sel[:n] {
		if out[row] *= unit; step > unit {
			out[row] = floorDiv(out[row], step) * step
		}
	}
	return n
}

// pairs returns, in the byte of each digit, the number that it and the next digit spell.
func pairs(digits uint64) uint64 { return digits*10 + digits>>8 }

// readMinute reads the first 16 characters of a timestamp.
func (r *stampReader) readMinute(date, clock uint64) bool {
	between := byte(clock >> 16)
	c := (clock ^ zeros ^ (':'^'0')<<40) &^ (0xFF << 16)
	days, ok := usualDate(date, clock)
	hh, mm := int64(byte(pairs(c)>>24)), int64(byte(pairs(c)>>48))
	if !ok || nonDigits(c)|c&(0xFF<<40) != 0 || hh > 23 || mm > 59 || between != ' ' && between != 'T' {
		return false
	}
	r.date, r.clock, r.minute = date, clock, days*day+(hh*60+mm)*minute
	return true
}

// usualDate reads "2026-03-" from one word, and the day from the start of the next.
func usualDate(date, next uint64) (days int64, ok bool) {
	const dashes = 1<<32 | 1<<56
	date, next = date^zeros^('-'^'0')*dashes, (next^zeros)&0xFFFF
	p := pairs(date)
	days, ok = dayNumber(uint32(byte(p))*100+uint32(byte(p>>16)), uint32(byte(p>>40)), uint32(byte(pairs(next))))
	return days, ok && nonDigits(date)|nonDigits(next)|date&(0xFF*dashes) == 0
}

// usualOffset reads "+05:30" from the end of w.
func usualOffset(w uint64) (micros int64, ok bool) {
	sign := ',' - int64(byte(w>>16)) // the comma lies between + and -
	digits := (w ^ zeros) & 0xFFFF00FFFF000000
	hh, mm := int64(byte(pairs(digits)>>24)), int64(byte(pairs(digits)>>48))
	return sign * (hh*60 + mm) * minute, sign*sign == 1 && nonDigits(digits) == 0 && hh < 24 && mm < 60
}

func usualDates(out []int64, in []string, sel []int32) int {
	for i, row := range sel {
		s := in[row]
		if len(s) != len(time.DateOnly) {
			return i
		}
		days, ok := usualDate(word(s, 0), bits.RotateLeft64(word(s, 2), 16))
		if !ok {
			return i
		}
		out[row] = days
	}
	return len(sel)
}

var errNoUnit = &unsettled{"a number needs a unit", "timestamp-unit", "to s, ms, us or ns"}

// parseMoment reads a DATE, TIME or timestamp: by the declared pattern, as a number, or as it is spelled.
func (p *Parser) parseMoment(s string) (int64, error) {
	micros, err := int64(0), errSyntax
	if p.options.Pattern != nil {
		micros, err = p.options.Pattern.Parse(s)
	}
	if err != nil {
		mismatch := err
		if micros, err = p.parseWithoutPattern(s); err != nil && p.options.Pattern != nil {
			return 0, mismatch
		}
	}
	switch {
	case err != nil:
		return 0, err
	case !inRange(micros):
		return 0, errRange
	case p.typ.Kind == vec.Date && p.options.Lossless && (micros%day != 0 || strings.Contains(s, ":")):
		return 0, errClock
	case p.typ.Kind == vec.Date:
		return floorDiv(micros, day), nil
	case p.typ.Kind == vec.Time:
		return micros - floorDiv(micros, day)*day, nil
	}
	return floorDiv(micros, p.stamps.step) * p.stamps.step, nil
}

func (p *Parser) parseWithoutPattern(s string) (micros int64, err error) {
	d, isNumber := scanNumeral(s)
	switch {
	case isNumber && p.options.Unit != 0:
		return sinceEpoch(d, p.options.Unit)
	case isNumber && (p.typ.Kind != vec.Date || len(s) != len("20260301")):
		return 0, errNoUnit
	}
	return parseSpelled(s, p.typ.Kind, p.options.Pattern == nil)
}

func sinceEpoch(d numeral, unit time.Duration) (micros int64, err error) {
	scale := -3
	for ; unit > time.Nanosecond; unit /= 10 {
		scale++
	}
	magnitude, rest, err := d.scaled(scale)
	micros, fits := d.signed(magnitude).Int64()
	if err != nil || !fits {
		return 0, errRange
	}
	return micros - int64(vec.Bit(d.negative && rest != nothing)), nil
}
