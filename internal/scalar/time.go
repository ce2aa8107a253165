package scalar

import (
	"cmp"
	"errors"
	"fmt"
	"math"
	"strings"

	"github.com/eventflux-go/eventflux/internal/datefmt"
	"github.com/eventflux-go/eventflux/vec"
)

func clockFunctions() []*Function {
	now := func(result string, f func(now int64) int64) form {
		return form{"-> " + result, runs(func(c *Call) { fill(c.Sel, c.Out.Ints, f(c.Now)) }).with(readsClock)}
	}
	same := func(now int64) int64 { return now }
	return []*Function{
		define("now, current_timestamp", "The engine's clock.", "now() > TIMESTAMP '2020-01-01 00:00:00' => true",
			now("TIMESTAMPTZ", same)),
		define("localtimestamp", "The clock, without a zone.", "LOCALTIMESTAMP = now() => true", now("TIMESTAMP", same)),
		define("current_date", "The clock's date.", "CURRENT_DATE = CAST(now() AS DATE) => true",
			now("DATE", func(now int64) int64 { return (now - timeOfDay(now)) / datefmt.Day })),
		define("current_time, localtime", "The clock's time of day.", "CURRENT_TIME = CAST(now() AS TIME) => true",
			now("TIME", timeOfDay)),
		define("currenttimemillis", "The clock, in epoch milliseconds.",
			"currentTimeMillis() = CAST(now() AS BIGINT) => true",
			now("BIGINT", func(now int64) int64 { return now / datefmt.Milli })),
	}
}

func timeFunctions() []*Function {
	const instant = "TIMESTAMP '2026-03-01 10:47:05'"
	part := func(names, doc, result string, f field) *Function {
		name, _, _ := strings.Cut(names, ",")
		return define(names, doc, fmt.Sprintf("%s(%s) => %s", name, instant, result),
			form{"t TIMESTAMP|TIME|BIGINT -> BIGINT", f.of(0)})
	}
	sundayFirst := fields["dow"]
	sundayFirst.first = 1
	return []*Function{
		define("extract, date_part",
			"A field: `year`, `quarter`, `month`, `week` and `isoyear` (ISO 8601), `day`, `doy`, `dow` (Sunday is 0), "+
				"`isodow` (Monday is 1), `hour`, `minute`, `second` (whole), `millisecond` and `microsecond` (within the "+
				"minute), `decade`, `century`, `millennium`, or `epoch` (seconds, as a DOUBLE).",
			"EXTRACT(HOUR FROM "+instant+") => 10",
			form{"field STRING, t TIMESTAMP|TIME|BIGINT|INTERVAL|MONTHS -> BIGINT", extraction}),
		part("year", "The year.", "2026", fields["year"]),
		part("quarter", "The quarter, from 1 to 4.", "1", fields["quarter"]),
		part("month", "The month, from 1 to 12.", "3", fields["month"]),
		part("week, weekofyear", "The ISO 8601 week, from 1 to 53.", "9", fields["week"]),
		part("dayofyear", "The day of the year, from 1.", "60", fields["doy"]),
		part("dayofmonth, day", "The day of the month.", "1", fields["day"]),
		part("dayofweek", "The day of the week, from 1 for Sunday to 7.", "1", sundayFirst),
		part("hour", "The hour, from 0 to 23.", "10", fields["hour"]),
		part("minute", "The minute.", "47", fields["minute"]),
		part("second", "The whole second.", "5", fields["second"]),
		define("date_trunc",
			"The start of the unit, from `microsecond` to `millennium`, that holds `t`. Weeks start on Monday.",
			"date_trunc('week', "+instant+") => 2026-02-23 00:00:00",
			form{"unit STRING, t TIMESTAMP|DATE|TIME -> TIMESTAMP|DATE|TIME", truncation(0, 1, false)}),
		define("date_bin, time_bucket",
			"The start of the bucket that holds `t`. Buckets count from `origin`, or else from Monday 2000-01-03.",
			"date_bin(INTERVAL '15' MINUTE, "+instant+") => 2026-03-01 10:45:00",
			form{"width INTERVAL, t TIMESTAMP [, origin TIMESTAMP] -> TIMESTAMP", binning},
			form{"width MONTHS, t TIMESTAMP -> TIMESTAMP", tries(binMonths).with(inRange)}),
		define("date", "The same as `CAST(t AS DATE)`.", "date("+instant+") => 2026-03-01",
			form{"t TIMESTAMP -> DATE", runs(newDivisor(datefmt.Day).floors)}),
		define("last_day", "The last day of the month.", "last_day(DATE '2024-02-10') => 2024-02-29",
			form{"t TIMESTAMP -> DATE", runs(daily{0, func(days int64) int64 {
				_, next := monthsBelow(days, 1, 0)
				return next - 1
			}}.run)}),
		define("timestampadd", "Adds `n` units.", "TIMESTAMPADD(WEEK, 2, DATE '2026-03-01') => 2026-03-15",
			form{"unit STRING, n BIGINT, t TIMESTAMP|DATE|TIME -> TIMESTAMP|DATE|TIME", addition}),
		define("timestampdiff", "The number of whole units from `start` to `end`.",
			"TIMESTAMPDIFF(MONTH, DATE '2026-01-15', DATE '2026-03-14') => 1",
			form{"unit STRING, start TIMESTAMP, end TIMESTAMP -> BIGINT", byUnit(0, difference)},
			form{"unit STRING, start TIME, end TIME -> BIGINT", byUnit(0, difference)}),
		define("make_date", "A date from its fields.", "make_date(2026, 3, 1) => 2026-03-01",
			form{"year BIGINT, month BIGINT, day BIGINT -> DATE", tries(makeDate)}),
		define("make_time", "A time of day from its fields.", "make_time(10, 47, 5.25) => 10:47:05.250",
			form{"hour BIGINT, minute BIGINT, second DOUBLE -> TIME", tries(func(r row) (int64, error) {
				return makeTime(r, 0)
			})}),
		define("make_timestamp", "A timestamp from its fields.",
			"make_timestamp(2026, 3, 1, 10, 47, 5) => 2026-03-01 10:47:05",
			form{
				"year BIGINT, month BIGINT, day BIGINT, hour BIGINT, minute BIGINT, second DOUBLE -> TIMESTAMP",
				tries(func(r row) (int64, error) {
					days, badDate := makeDate(r)
					micros, badTime := makeTime(r, 3)
					return days*datefmt.Day + micros, cmp.Or(badDate, badTime)
				}),
			}),
	}
}

var errWidth = errors.New("the width of a bucket must be positive")

func binning(b *binding) error {
	const monday = 10959 * datefmt.Day // 2000-01-03, as in TimescaleDB and DuckDB
	width, fixed := constant[int64](b, 0)
	origin, known := int64(monday), true
	if len(b.args) > 2 {
		origin, known = constant[int64](b, 2)
		b.widenFor(b.interval(2))
	}
	b.widenFor(b.interval(0))
	switch {
	case fixed && width <= 0:
		return errWidth
	case fixed && known && (origin-datefmt.MinMicros)%width == 0: // so no bucket starts before the year 1
		return b.use(grid{1, newDivisor(uint64(width)), origin}.run)
	case fixed && known:
		return checkedInts(grid{1, newDivisor(uint64(width)), origin}.run)(b)
	}
	return tries(func(r row) (int64, error) {
		width, t := r.int(0), r.int(1)
		if width <= 0 {
			return 0, errWidth
		}
		into := (t - r.intOr(2, monday)) % width
		return t - into - into>>63&width, nil
	}).with(inRange)(b)
}

func binMonths(r row) (int64, error) {
	if r.int(0) <= 0 {
		return 0, errWidth
	}
	start, _ := monthsBelow((r.int(1)-timeOfDay(r.int(1)))/datefmt.Day, r.int(0), 2000*12)
	return checked(r, start*datefmt.Day, spanOf(vec.Date).has(start))
}

func addition(b *binding) error {
	word, _ := constant[string](b, 0)
	u, known := units[unitName(word)]
	if !known {
		u.micros = 1 // the finest that a row may name
	}
	if b.Result.Kind == vec.Date && u.micros%datefmt.Day != 0 {
		b.Result = vec.Type{Kind: vec.Timestamp}
		b.Params[2] = b.Result
	}
	if b.Result.Kind.IsTimestamp() {
		b.widenFor(u.micros)
	}
	return byUnit(0, addUnits)(b)
}

func addUnits(b *binding, u unit) error {
	scale := int64(1)
	switch b.Result.Kind {
	case vec.Time:
		perDay := max(datefmt.Day/max(u.micros, 1), 1)
		return computes(func(r row) int64 { return timeOfDay(r.int(2) + r.int(1)%perDay*u.micros) })(b)
	case vec.Date:
		scale = datefmt.Day
	}
	return tries(func(r row) (int64, error) {
		n, t := r.int(1), r.int(2)*scale
		ok := productFlag(n, u.micros+u.months) == 0 && sumFlag(t, n*u.micros) >= 0
		if t += n * u.micros; ok && u.months > 0 {
			t, ok = addMonths(t, n*u.months)
		}
		return checked(r, t/scale, ok)
	}).with(inRange)(b)
}

func difference(b *binding, u unit) error {
	if u.months == 0 {
		length := newDivisor(uint64(u.micros))
		return computes(func(r row) int64 { return length.truncate(r.int(2) - r.int(1)) })(b)
	}
	return computes(func(r row) int64 {
		if start, end := r.int(1), r.int(2); start > end {
			return -monthsBetween(end, start) / u.months
		}
		return monthsBetween(r.int(1), r.int(2)) / u.months
	})(b)
}

// monthsBetween returns the most months that can be added to start without passing end.
func monthsBetween(start, end int64) int64 {
	month := func(t int64) int64 {
		y, m, _ := datefmt.Civil((t - timeOfDay(t)) / datefmt.Day)
		return int64(y*12 + m)
	}
	n := month(end) - month(start)
	reached, _ := addMonths(start, n)
	return n - int64(vec.Bit(reached > end))
}

func makeDate(r row) (int64, error) {
	y, m, d := int(r.int(0)), int(r.int(1)), int(r.int(2))
	if y < 1 || y > 9999 || m < 1 || m > 12 || d < 1 || d > datefmt.DaysIn(y, m) {
		return 0, fmt.Errorf("%04d-%02d-%02d is not a date of years 1 to 9999", y, m, d)
	}
	return datefmt.Days(y, m, d), nil
}

func makeTime(r row, first int) (int64, error) {
	h, m, s := r.int(first), r.int(first+1), r.float(first+2)
	if uint64(h) > 23 || uint64(m) > 59 || !(0 <= s && s < 60) {
		return 0, fmt.Errorf("%02d:%02d:%02g is not a time of day", h, m, s)
	}
	return h*datefmt.Hour + m*datefmt.Minute + min(int64(math.Round(s*datefmt.Second)), datefmt.Minute-1), nil
}
