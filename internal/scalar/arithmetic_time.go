package scalar

import (
	"math"
	"slices"

	"github.com/eventflux-go/eventflux/internal/datefmt"
	"github.com/eventflux-go/eventflux/vec"
)

func timeSums() []form {
	return slices.Concat(shifts(1, addInts), []form{
		{"i INTERVAL, t TIMESTAMP -> TIMESTAMP", swapped(shiftTimestamp(addInts))},
		{"i MONTHS, t TIMESTAMP|DATE|BIGINT -> TIMESTAMP|DATE|BIGINT", swapped(shiftMonths(1))},
		{"i INTERVAL, d DATE -> DATE", swapped(shiftDate(1, addInts))},
		{"i INTERVAL, millis BIGINT -> BIGINT", swapped(shiftMillis(1))},
		{"i INTERVAL, t TIME -> TIME", swapped(shiftTime(1))},
		{"days BIGINT, d DATE -> DATE", checkedInts(addInts)},
		{"d DATE, t TIME -> TIMESTAMP", computes(func(r row) int64 { return r.int(0)*datefmt.Day + r.int(1) })},
	})
}

func timeDifferences() []form {
	return append(shifts(-1, subtractInts),
		form{"a TIMESTAMP, b TIMESTAMP -> INTERVAL", runs(subtractInts)},
		form{"a DATE, b DATE -> INT", runs(subtractInts)},
		form{"a TIME, b TIME -> INTERVAL", runs(subtractInts)})
}

// shifts returns the forms that + and - share.
func shifts(sign int64, ints Kernel) []form {
	return []form{
		{"t TIMESTAMP, i INTERVAL -> TIMESTAMP", shiftTimestamp(ints)},
		{"d DATE, i INTERVAL -> DATE", shiftDate(sign, ints)},
		{"millis BIGINT, i INTERVAL -> BIGINT", shiftMillis(sign)},
		{"t TIME, i INTERVAL -> TIME", shiftTime(sign)},
		{"t TIMESTAMP|DATE|BIGINT, i MONTHS -> TIMESTAMP|DATE|BIGINT", shiftMonths(sign)},
		{"d DATE, days BIGINT -> DATE", checkedInts(ints)},
		{"a INTERVAL, b INTERVAL -> INTERVAL", checkedInts(ints)},
		{"a MONTHS, b MONTHS -> MONTHS", checkedInts(ints)},
	}
}

// swapped lets an impl of two arguments take them in the other order.
func swapped(ordered impl) impl {
	return func(b *binding) error {
		b.args = []Arg{b.args[1], b.args[0]}
		slices.Reverse(b.Params)
		if err := ordered(b); err != nil {
			return err
		}
		slices.Reverse(b.Params)
		create := b.New
		b.New = func() Kernel {
			k, turned, args := create(), new(Call), make([]*vec.Vector, 2)
			return func(c *Call) {
				*turned = *c
				turned.Args, args[0], args[1] = args, c.Args[1], c.Args[0]
				k(turned)
			}
		}
		return nil
	}
}

// widenFor gives a timestamp result the digits that it needs to move by multiples of micros.
func (b *binding) widenFor(micros int64) {
	for micros%tick(b.Result.Precision) != 0 {
		b.Result.Precision++
	}
}

// interval returns argument i if it is a constant, and otherwise the finest interval that it could be.
func (b *binding) interval(i int) int64 {
	if micros, known := constant[int64](b, i); known {
		return micros
	}
	return 1
}

func shiftTimestamp(ints Kernel) impl {
	return func(b *binding) error {
		b.widenFor(b.interval(1))
		return checkedInts(ints)(b)
	}
}

// shiftDate gives a DATE for a constant number of whole days, and otherwise a TIMESTAMP.
func shiftDate(sign int64, ints Kernel) impl {
	return func(b *binding) error {
		if micros := b.interval(1); micros%datefmt.Day == 0 {
			return computes(func(r row) int64 { return r.int(0) + micros/datefmt.Day*sign }).with(inRange)(b)
		}
		b.Result = vec.Type{Kind: vec.Timestamp}
		b.Params[0] = b.Result
		return shiftTimestamp(ints)(b)
	}
}

func shiftMillis(sign int64) impl {
	return tries(func(r row) (int64, error) {
		by := r.int(1) / datefmt.Milli * sign
		return checked(r, r.int(0)+by, sumFlag(r.int(0), by) >= 0)
	})
}

func shiftTime(sign int64) impl {
	return computes(func(r row) int64 { return timeOfDay(r.int(0) + r.int(1)%datefmt.Day*sign) })
}

func shiftMonths(sign int64) impl {
	return func(b *binding) error {
		unit, valid := int64(1), spanOf(b.Result.Kind)
		switch b.Result.Kind {
		case vec.Date:
			unit = datefmt.Day
		case vec.BigInt:
			unit, valid = datefmt.Milli, epochMillis
		}
		return tries(func(r row) (int64, error) {
			micros, ok := addMonths(r.int(0)*unit, r.int(1)*sign)
			return checked(r, micros/unit, ok && valid.has(r.int(0)))
		})(b)
	}
}

// addMonths keeps the time of day, and the day unless the month is too short for it.
func addMonths(micros, months int64) (int64, bool) {
	clock := timeOfDay(micros)
	y, m, d := datefmt.Civil((micros - clock) / datefmt.Day)
	months += int64(y*12 + m - 1)
	if months < 12 || months >= 10000*12 {
		return 0, false
	}
	y, m = int(months/12), int(months%12+1)
	return datefmt.Days(y, m, min(d, datefmt.DaysIn(y, m)))*datefmt.Day + clock, true
}

func intervalProducts() []form {
	scale := tries(func(r row) (int64, error) { return roundedMicros(r, float64(r.int(0))*r.float(1)) })
	return []form{
		{"i INTERVAL|MONTHS, n BIGINT -> INTERVAL|MONTHS", checkedInts(multiplyInts)},
		{"n BIGINT, i INTERVAL|MONTHS -> INTERVAL|MONTHS", checkedInts(multiplyInts)},
		{"i INTERVAL, x DOUBLE -> INTERVAL", scale},
		{"x DOUBLE, i INTERVAL -> INTERVAL", swapped(scale)},
	}
}

func intervalQuotients() []form {
	return []form{
		{"i INTERVAL|MONTHS, n BIGINT -> INTERVAL|MONTHS", quotientOfInts},
		{"i INTERVAL, x DOUBLE -> INTERVAL", tries(func(r row) (int64, error) {
			if r.float(1) == 0 {
				return 0, errDivisionByZero
			}
			return roundedMicros(r, float64(r.int(0))/r.float(1))
		})},
	}
}

func roundedMicros(r row, micros float64) (int64, error) {
	return checked(r, int64(math.Round(micros)), fitsInt64(micros))
}
