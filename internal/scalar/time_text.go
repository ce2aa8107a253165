package scalar

import (
	"cmp"
	"errors"
	"fmt"
	"math"

	"github.com/eventflux-go/eventflux/internal/datefmt"
	"github.com/eventflux-go/eventflux/vec"
)

func timeOperators() []*Function {
	return []*Function{
		define("at time zone",
			"What clocks in a zone show at a TIMESTAMPTZ; or, for a TIMESTAMP, the instant at which they show it.",
			"TIMESTAMP '2026-03-01 10:47:05' AT TIME ZONE 'Asia/Kolkata' => 2026-03-01 05:17:05Z",
			form{"t TIMESTAMP, zone STRING -> TIMESTAMP", atTimeZone}),
	}
}

// timeTextFunctions go between timestamps and text, epoch numbers and time zones.
func timeTextFunctions() []*Function {
	const instant = "TIMESTAMP '2026-03-01 10:47:05'"
	same := func(micros int64) int64 { return micros }
	days, seconds := newDivisor(datefmt.Day).floor, newDivisor(datefmt.Second).floor
	return []*Function{
		define("date_format", "A timestamp as text, by a Java pattern.",
			"date_format("+instant+", 'EEE d MMM yyyy, HH:mm') => Sun 1 Mar 2026, 10:47",
			form{"t TIMESTAMP|TIME|BIGINT|STRING, pattern STRING -> STRING", formatting(datefmt.Compile, 1)}),
		define("to_char", "A timestamp as text, by a PostgreSQL pattern.",
			"to_char("+instant+", 'FMMonth DD, HH24:MI') => March 01, 10:47",
			form{"t TIMESTAMP|TIME, pattern STRING -> STRING", formatting(datefmt.CompilePostgres, 1)}),
		define("to_date", "Reads a date as CAST does, or by a pattern of either kind.",
			"to_date('01/03/2026', 'DD/MM/YYYY') => 2026-03-01",
			form{"s STRING -> DATE", parseText}, form{"s STRING, pattern STRING -> DATE", parsing(days)}),
		define("to_timestamp", "Reads a timestamp as CAST does, or by a pattern of either kind, or from epoch seconds.",
			"to_timestamp('1.3.2026 10:47', 'd.M.yyyy HH:mm') => 2026-03-01 10:47:00",
			form{"s STRING -> TIMESTAMP", parseText}, form{"s STRING, pattern STRING -> TIMESTAMP", parsing(same)},
			form{"seconds BIGINT|DOUBLE -> TIMESTAMPTZ", fromEpoch(0)}),
		define("to_timestamp_ltz", "The instant of an epoch number with a `precision` of 0 (seconds), 3 (milliseconds, "+
			"the default), 6 or 9.", "to_timestamp_ltz(1772362025250, 3) => 2026-03-01 10:47:05.250Z",
			form{"n BIGINT|DOUBLE [, precision BIGINT] -> TIMESTAMPTZ", fromEpoch(3)}),
		define("from_unixtime", "Epoch seconds as text, by a Java pattern or else as `yyyy-MM-dd HH:mm:ss`.",
			"from_unixtime(1772362025) => 2026-03-01 10:47:05",
			form{"seconds BIGINT [, pattern STRING] -> STRING", formatting(datefmt.Compile, datefmt.Second)}),
		define("unix_timestamp",
			"The whole epoch seconds of the clock, of a timestamp, or of text that `to_timestamp` reads.",
			"unix_timestamp('2026-03-01 10:47:05') => 1772362025",
			form{"-> BIGINT", computes(func(r row) int64 { return seconds(r.Now) }).with(readsClock)},
			form{"t TIMESTAMP|STRING -> BIGINT", runs(newDivisor(datefmt.Second).floors).
				with(func(b *binding) { b.asTimestamp(0) })},
			form{"s STRING, pattern STRING -> BIGINT", parsing(seconds)}),
		define("timezone", "The same as `t AT TIME ZONE zone`.",
			"timezone('+02:00', to_timestamp(0)) => 1970-01-01 02:00:00",
			form{"zone STRING, t TIMESTAMP -> TIMESTAMP", swapped(atTimeZone)}),
		define("convert_tz", "What clocks in one zone show when those in another show `t`.",
			"convert_tz("+instant+", 'UTC', 'America/New_York') => 2026-03-01 05:47:05",
			form{"t TIMESTAMP|STRING, from STRING, to STRING -> TIMESTAMP", betweenZones}),
	}
}

// formatting writes the first argument. If that is a BIGINT and unit is not 1, it counts unit microseconds.
func formatting(compile func(string) (*datefmt.Pattern, error), unit int64) impl {
	valid := span{datefmt.MinMicros / unit, datefmt.MaxMicros / unit}
	byPattern := compiles(func(texts []string) (impl, error) {
		pattern, err := compile(optional(texts, 0, "yyyy-MM-dd HH:mm:ss"))
		write := triesWriting(func(dst []byte, r row) ([]byte, error) {
			if !valid.has(r.int(0)) {
				return nil, fmt.Errorf("%d seconds from the epoch is outside years 1 to 9999", r.int(0))
			}
			return pattern.Append(dst, r.int(0)*unit), nil
		})
		return write.with(fallibleIf(unit != 1)).with(plainIfArgs), err
	}, 1)
	return func(b *binding) error {
		if unit == 1 {
			b.asTimestamp(0)
		}
		return byPattern(b)
	}
}

func parsing(convert func(micros int64) int64) impl {
	return compiles(func(texts []string) (impl, error) {
		pattern, err := datefmt.CompileEither(texts[0])
		return tries(func(r row) (int64, error) {
			micros, err := pattern.Parse(r.text(0))
			return convert(micros), err
		}), err
	}, 1)
}

var errPrecision = errors.New("the precision of an epoch number must be 0, 3, 6 or 9")

// fromEpoch reads a number whose last digits, as many as the second argument says, are a fraction of a second.
func fromEpoch(usualDigits int64) impl {
	valid := func(digits int64) bool { return uint64(digits) <= 9 && digits%3 == 0 }
	return func(b *binding) error {
		if len(b.args) > 1 {
			if digits, _ := constant[int64](b, 1); !valid(digits) {
				return errPrecision
			}
		}
		isFloat := b.Params[0].Kind == vec.Double
		return tries(func(r row) (int64, error) {
			switch digits := r.intOr(1, usualDigits); {
			case !valid(digits):
				return 0, errPrecision
			case isFloat:
				return roundedMicros(r, r.float(0)*math.Pow10(6-int(digits)))
			case digits == 9:
				return r.int(0)/1000 + r.int(0)%1000>>63, nil
			default:
				unit := tick(uint8(digits))
				return checked(r, r.int(0)*unit, productFlag(r.int(0), unit) == 0)
			}
		}).with(inRange)(b)
	}
}

func atTimeZone(b *binding) error {
	shift := datefmt.ToZone
	if b.Result = b.Params[0]; b.Result.Kind == vec.TimestampTZ {
		b.Result.Kind = vec.Timestamp
	} else {
		b.Result.Kind, shift = vec.TimestampTZ, datefmt.FromZone
	}
	return compiles(func(texts []string) (impl, error) {
		zone, err := datefmt.Zone(texts[0])
		return computes(func(r row) int64 { return shift(r.int(0), zone) }).with(inRange), err
	}, 1)(b)
}

func betweenZones(b *binding) error {
	b.asTimestamp(0)
	b.Result = vec.Type{Kind: vec.Timestamp, Precision: b.Params[0].Precision}
	return compiles(func(texts []string) (impl, error) {
		from, badFrom := datefmt.Zone(texts[0])
		to, badTo := datefmt.Zone(texts[1])
		return computes(func(r row) int64 {
			return datefmt.ToZone(datefmt.FromZone(r.int(0), from), to)
		}).with(inRange), cmp.Or(badFrom, badTo)
	}, 1, 2)(b)
}
