package scalar

import (
	"errors"
	"fmt"
	"math"
	"strings"
	"time"

	"github.com/eventflux-go/eventflux/internal/datefmt"
	"github.com/eventflux-go/eventflux/vec"
)

// unit is a length of time, which is either fixed or a number of months.
type unit struct{ micros, months int64 }

var units = map[string]unit{
	"microsecond": {micros: 1},
	"millisecond": {micros: datefmt.Milli},
	"second":      {micros: datefmt.Second},
	"minute":      {micros: datefmt.Minute},
	"hour":        {micros: datefmt.Hour},
	"day":         {micros: datefmt.Day},
	"week":        {micros: 7 * datefmt.Day},
	"month":       {months: 1},
	"quarter":     {months: 3},
	"year":        {months: 12},
	"decade":      {months: 120},
	"century":     {months: 1200},
	"millennium":  {months: 12000},
}

var unitAliases = map[string]string{
	"us": "microsecond", "ms": "millisecond", "s": "second", "sec": "second", "min": "minute", "h": "hour",
	"d": "day", "dayofmonth": "day", "mon": "month", "centuries": "century", "millennia": "millennium",
	"dayofweek": "dow", "dayofyear": "doy",
}

// unitName returns the usual spelling of a unit or a field.
func unitName(word string) string {
	word = strings.TrimPrefix(strings.ToLower(word), "sql_tsi_")
	if name, ok := unitAliases[word]; ok {
		return name
	}
	if _, ok := units[strings.TrimSuffix(word, "s")]; ok {
		return strings.TrimSuffix(word, "s")
	}
	return word
}

// byUnit implements a function whose argument i names a unit.
func byUnit(i int, f func(b *binding, u unit) error) impl {
	return compiles(func(texts []string) (impl, error) {
		u, err := oneOf("unit", unitName(texts[0]), units)
		return func(b *binding) error { return f(b, u) }, err
	}, i)
}

// grid rounds argument arg down to origin plus a multiple of step.
type grid struct {
	arg    int
	step   divisor
	origin int64
}

func (g grid) run(c *Call) {
	step, origin := g.step, g.origin
	each1(c.Sel, c.Out.Ints, c.Args[g.arg].Ints, func(t int64) int64 {
		return step.floor(t-origin)*int64(step.n) + origin
	})
}

// daily computes a function of the day of argument arg, once for each run of rows of the same day.
type daily struct {
	arg int
	f   func(days int64) int64
}

func (d daily) run(c *Call) {
	in, out := c.Args[d.arg].Ints, c.Out.Ints
	midnight, value := int64(math.MinInt64), int64(0)
	for _, row := range c.Sel {
		if t := in[row]; uint64(t-midnight) >= datefmt.Day {
			midnight = t - timeOfDay(t)
			value = d.f(midnight / datefmt.Day)
		}
		out[row] = value
	}
}

// monthsBelow returns the first day of the period of n months, counted from the month origin of the
// year 0, that holds a day; and that of the next period.
func monthsBelow(days, n, origin int64) (start, next int64) {
	y, m, _ := datefmt.Civil(days)
	month := int64(y*12 + m - 1)
	month -= ((month-origin)%n + n) % n
	return datefmt.Days(0, int(month+1), 1), datefmt.Days(0, int(month+n+1), 1)
}

// bounds returns the start of the unit that holds an instant, and that of the next. Weeks start on
// Monday, and centuries with the year 1.
func (u unit) bounds(micros int64) (start, next int64) {
	if u.months == 0 {
		start = micros - (micros-datefmt.MinMicros)%u.micros // 0001-01-01 was a Monday
		return start, start + u.micros
	}
	origin := int64(12 * vec.Bit(u.months > 120))
	start, next = monthsBelow((micros-timeOfDay(micros))/datefmt.Day, u.months, origin)
	return start * datefmt.Day, next * datefmt.Day
}

// truncation rounds argument arg to the unit that argument unitArg names.
func truncation(unitArg, arg int, up bool) impl {
	return byUnit(unitArg, func(b *binding, u unit) error {
		kind := b.Result.Kind
		switch {
		case kind == vec.Time && (u.months > 0 || u.micros >= datefmt.Day):
			return errors.New("a TIME has no unit longer than an hour")
		case up || kind == vec.Date:
			return roundToUnit(u, arg, up)(b)
		case u.months == 0:
			return b.use(grid{arg, newDivisor(uint64(u.micros)), datefmt.MinMicros}.run)
		}
		first := runs(daily{arg, func(days int64) int64 {
			start, _ := u.bounds(days * datefmt.Day)
			return start
		}}.run)
		if u == units["decade"] { // the first began in the year 0
			first = first.with(inRange)
		}
		return first(b)
	})
}

func roundToUnit(u unit, arg int, up bool) impl {
	return computes(func(r row) int64 {
		kind, scale := r.Out.Type.Kind, int64(1)
		if kind == vec.Date {
			scale = datefmt.Day
		}
		t, next := u.bounds(r.int(arg) * scale)
		if up && t != r.int(arg)*scale {
			t = next
		}
		if kind == vec.Time {
			return timeOfDay(t)
		}
		return t / scale
	}).with(inRange)
}

// clockField is a field that repeats at a fixed period: (time since the year 1) / unit % count + first.
type clockField struct {
	arg         int
	unit, count divisor
	lead, first int64
}

func (f clockField) run(c *Call) {
	unit, count, origin, first := f.unit, f.count, datefmt.MinMicros-f.lead, f.first
	each1(c.Sel, c.Out.Ints, c.Args[f.arg].Ints, func(t int64) int64 {
		n := unit.quotient(uint64(t - origin))
		return int64(n-count.quotient(n)*count.n) + first
	})
}

// field is a part of a timestamp: a function of the date, or else a [clockField].
type field struct {
	ofDate      func(t time.Time) int
	unit, count int64
	lead, first int64
}

var fields = map[string]field{
	"microsecond": {unit: 1, count: 60e6},
	"millisecond": {unit: datefmt.Milli, count: 60e3},
	"second":      {unit: datefmt.Second, count: 60},
	"minute":      {unit: datefmt.Minute, count: 60},
	"hour":        {unit: datefmt.Hour, count: 24},
	"dow":         {unit: datefmt.Day, count: 7, lead: datefmt.Day},
	"isodow":      {unit: datefmt.Day, count: 7, first: 1},
	"day":         {ofDate: time.Time.Day},
	"doy":         {ofDate: time.Time.YearDay},
	"week":        {ofDate: func(t time.Time) int { _, week := t.ISOWeek(); return week }},
	"month":       {ofDate: func(t time.Time) int { return int(t.Month()) }},
	"quarter":     {ofDate: func(t time.Time) int { return int(t.Month()+2) / 3 }},
	"year":        {ofDate: time.Time.Year},
	"isoyear":     {ofDate: func(t time.Time) int { year, _ := t.ISOWeek(); return year }},
	"decade":      {ofDate: func(t time.Time) int { return t.Year() / 10 }},
	"century":     {ofDate: func(t time.Time) int { return (t.Year() + 99) / 100 }},
	"millennium":  {ofDate: func(t time.Time) int { return (t.Year() + 999) / 1000 }},
	"epoch":       {},
}

// of extracts the field from argument arg.
func (f field) of(arg int) impl {
	return func(b *binding) error {
		b.asTimestamp(arg)
		switch {
		case b.Params[arg].Kind == vec.Time && (f.ofDate != nil || f.unit == datefmt.Day):
			return errors.New("a TIME has no date")
		case f.ofDate != nil:
			return b.use(daily{arg, func(days int64) int64 {
				return int64(f.ofDate(time.UnixMicro(days * datefmt.Day).UTC()))
			}}.run)
		}
		return b.use(clockField{arg, newDivisor(uint64(f.unit)), newDivisor(uint64(f.count)), f.lead, f.first}.run)
	}
}

// asTimestamp has argument i read as a timestamp if it is text, or a BIGINT of epoch milliseconds.
func (b *binding) asTimestamp(i int) {
	if kind := b.Params[i].Kind; kind == vec.BigInt || kind == vec.String {
		b.Params[i] = vec.Timestamp.Type()
	}
}

// extraction implements EXTRACT. The field is a constant, since it decides the type of the result.
func extraction(b *binding) error {
	word, known := constant[string](b, 0)
	if !known {
		return errors.New("the field must be a constant, such as 'hour'")
	}
	name, kind := unitName(word), b.Params[1].Kind
	f, err := oneOf("field", name, fields)
	switch {
	case err != nil:
		return err
	case name == "epoch" && kind != vec.IntervalMonths:
		b.asTimestamp(1)
		b.Result = vec.Double.Type()
		return computes(func(r row) float64 { return float64(r.int(1)) / datefmt.Second })(b)
	case kind == vec.Interval && name == "day":
		return computes(func(r row) int64 { return r.int(1) / datefmt.Day })(b)
	case kind == vec.Interval && f.ofDate == nil && f.unit < datefmt.Day:
		return computes(func(r row) int64 { return r.int(1) / f.unit % f.count })(b)
	case kind == vec.IntervalMonths && name == "month":
		return computes(func(r row) int64 { return r.int(1) % 12 })(b)
	case kind == vec.IntervalMonths && units[name].months >= 12:
		months := units[name].months
		return computes(func(r row) int64 { return r.int(1) / months })(b)
	case kind == vec.Interval || kind == vec.IntervalMonths:
		return fmt.Errorf("an %v has no %s", kind, name)
	}
	return f.of(1)(b)
}
