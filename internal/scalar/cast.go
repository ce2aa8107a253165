package scalar

import (
	"fmt"
	"math"

	"github.com/eventflux-go/eventflux/internal/datefmt"
	"github.com/eventflux-go/eventflux/internal/decimal"
	"github.com/eventflux-go/eventflux/vec"
	"github.com/eventflux-go/eventflux/vec/text"
)

// Cast returns the explicit cast between two types. With try, a value that fails becomes NULL.
func Cast(from, to vec.Type, try bool) (*Bound, error) {
	convert := conversion(from, to)
	if convert == nil {
		return nil, fmt.Errorf("cannot cast %v to %v", from, to)
	}
	b := binding{Bound: Bound{Params: []vec.Type{from}, Result: to}, args: []Arg{{Type: from}}}
	if err := convert(&b); err != nil {
		return nil, err
	}
	if strict := b.New; try && b.Fallible {
		b.Fallible = false
		b.New = func() Kernel {
			k := strict()
			return func(c *Call) {
				report := c.OnError
				c.OnError = func(int32, error) {}
				k(c)
				c.OnError = report
			}
		}
	}
	return &b.Bound, nil
}

// conversion returns nil if there is no cast.
func conversion(from, to vec.Type) impl {
	f, t := from.Kind, to.Kind
	switch {
	case from == to, f == vec.String && t == vec.Bytes, f == vec.JSON && (t == vec.String || t == vec.Bytes):
		return identity
	case f == vec.Null:
		return runs(func(*Call) {}) // it is given no rows, since all are NULL
	case t == vec.Null:
		return nil
	case f == vec.String, f == vec.Bytes && (t == vec.String || t == vec.JSON):
		return parseText
	case t == vec.String:
		return printText
	case f == vec.JSON:
		return fromJSON
	case t == vec.JSON:
		return toJSON
	case alike(from, to):
		return castParts
	case f == vec.Boolean && t.IsNumber():
		return fromBoolean(to)
	case f.IsNumber() && t == vec.Boolean:
		return toBoolean(from)
	case f.IsNumber() && t.IsNumber():
		return betweenNumbers(from, to)
	}
	return betweenTimes(from, to)
}

func identity(b *binding) error {
	b.Identity = true
	return b.use(copyFirst)
}

func copyFirst(c *Call) {
	c.Out.Copy(c.Sel, c.Args[0], c.Sel)
	c.Out.Plain = c.Args[0].Plain
}

func parseText(b *binding) error {
	t := b.Result
	b.Fallible = true
	b.New = func() Kernel {
		p := text.NewParser(t, text.Options{})
		return func(c *Call) { p.Parse(c.Out, c.Args[0].Strings, c.Sel, c.Arena, c.Fail) }
	}
	return nil
}

func printText(b *binding) error {
	t := b.Params[0]
	b.New = func() Kernel {
		p := text.NewPrinter(t, text.SQL)
		return func(c *Call) {
			in, out, previous := c.Args[0], c.Out.Strings, int32(-1)
			for _, row := range c.Sel {
				if t.Kind == vec.Date && previous >= 0 && in.Ints[row] == in.Ints[previous] { // as it nearly always is
					out[row] = out[previous]
					continue
				}
				out[row], previous = c.Arena.Keep(p.Append(c.Arena.Reserve(text.Room), in, row)), row
			}
			c.Out.Plain = !t.Kind.IsNested()
		}
	}
	return nil
}

func fromBoolean(to vec.Type) impl {
	bit := func(r row) int64 { return int64(vec.Bit(r.Args[0].Bools[r.at])) }
	switch to.Kind.Storage() {
	case vec.Ints:
		return computes(bit)
	case vec.Floats:
		return computes(func(r row) float64 { return float64(bit(r)) })
	}
	return triesDecimal(func(r row) (vec.Int128, bool) {
		return decimal.Rescale(vec.Int128From(bit(r)), int(to.Scale), decimal.Truncate)
	}).with(fallibleIf(wholeDigits(to) == 0))
}

func toBoolean(from vec.Type) impl {
	switch from.Kind.Storage() {
	case vec.Ints:
		return computes(func(r row) bool { return r.int(0) != 0 })
	case vec.Floats:
		return computes(func(r row) bool { return r.float(0) != 0 })
	}
	return computes(func(r row) bool { return r.decimal(0) != vec.Int128{} })
}

func fallibleIf(can bool) func(b *binding) { return func(b *binding) { b.Fallible = can } }

func betweenNumbers(from, to vec.Type) impl {
	f, t := from.Kind, to.Kind
	switch {
	case f == vec.Int && t == vec.BigInt, f == vec.Float && t == vec.Double:
		return identity
	case t == vec.Decimal:
		return toDecimal(from, to)
	case f == vec.BigInt && t == vec.Int:
		return runs(copyFirst).with(inRange)
	case f == vec.Double && t == vec.Float:
		return runs(copyFirst).with(inFloatRange)
	case f.IsInteger() && t == vec.Double:
		return runs(intsToDoubles)
	case f.IsInteger():
		return computes(func(r row) float64 { return float64(float32(r.int(0))) })
	case f != vec.Decimal:
		return runs(floatsToInts).with(inRange)
	case t == vec.Double:
		return computes(func(r row) float64 { return decimal.Float(r.decimal(0), from.Scale) })
	case t == vec.Float:
		return computes(func(r row) float64 { return float64(float32(decimal.Float(r.decimal(0), from.Scale))) })
	}
	return tries(func(r row) (int64, error) {
		whole, _ := decimal.Rescale(r.decimal(0), -int(from.Scale), decimal.Truncate)
		n, ok := whole.Int64()
		return checked(r, n, ok && spanOf(t).has(n))
	}).with(fallibleIf(wholeDigits(from) >= wholeDigits(asDecimal(to))))
}

func intsToDoubles(c *Call) {
	each1(c.Sel, c.Out.Floats, c.Args[0].Ints, func(n int64) float64 { return float64(n) })
}

func floatsToInts(c *Call) {
	suspects := 0
	each1(c.Sel, c.Out.Ints, c.Args[0].Floats, func(x float64) int64 {
		suspects |= vec.Bit(!(math.Abs(x) < 1<<63))
		return int64(x)
	})
	if suspects != 0 {
		failOverflows(c, func(r row) bool { return !fitsInt64(r.float(0)) })
	}
}

func fitsInt64(x float64) bool { return -1<<63 <= x && x < 1<<63 }

func toDecimal(from, to vec.Type) impl {
	if from.Kind.Storage() == vec.Floats {
		return triesDecimal(func(r row) (vec.Int128, bool) {
			return decimal.FromFloat(r.float(0), bitSize(from), int(to.Scale), decimal.HalfAway)
		})
	}
	exact := asDecimal(from)
	shift := int(to.Scale) - int(exact.Scale)
	fits := wholeDigits(to) >= wholeDigits(exact)+vec.Bit(shift < 0) // rounding may carry
	switch {
	case from.Kind == vec.Decimal && fits && shift == 0:
		return identity
	case from.Kind == vec.Decimal:
		return triesDecimal(func(r row) (vec.Int128, bool) {
			return decimal.Rescale(r.decimal(0), shift, decimal.HalfAway)
		}).with(fallibleIf(!fits))
	case fits && shift <= 18:
		return runs(scaler(math.Pow10(shift)).intsToDecimals)
	}
	return triesDecimal(func(r row) (vec.Int128, bool) {
		return decimal.Rescale(vec.Int128From(r.int(0)), shift, decimal.HalfAway)
	}).with(fallibleIf(!fits))
}

func bitSize(float vec.Type) int { return 64 >> vec.Bit(float.Kind == vec.Float) }

// scaler multiplies its argument, which is known not to overflow.
type scaler int64

func (s scaler) intsToDecimals(c *Call) {
	each1(c.Sel, c.Out.Decimals, c.Args[0].Ints, func(n int64) vec.Int128 { return decimal.Mul64(n, int64(s)) })
}

func (s scaler) ints(c *Call) {
	each1(c.Sel, c.Out.Ints, c.Args[0].Ints, func(n int64) int64 { return n * int64(s) })
}

// tick returns the microseconds that the last digit of a timestamp stands for.
func tick(precision uint8) int64 { return int64(math.Pow10(vec.MaxTimestampDigits - int(precision))) }

// epochMillis is the range of a BIGINT that stands for a timestamp.
var epochMillis = span{datefmt.MinMicros / datefmt.Milli, datefmt.MaxMicros / datefmt.Milli}

func betweenTimes(from, to vec.Type) impl {
	f, t := from.Kind, to.Kind
	switch {
	case f.IsTimestamp() && t.IsTimestamp() && to.Precision >= from.Precision, f == vec.Time && t == vec.Interval:
		return identity
	case f.IsTimestamp() && t.IsTimestamp():
		return runs(newDivisor(uint64(tick(to.Precision))).multiplesBelow)
	case f.IsTimestamp() && t == vec.Date:
		return runs(newDivisor(datefmt.Day).floors)
	case f.IsTimestamp() && t == vec.Time:
		return computes(func(r row) int64 { return timeOfDay(r.int(0)) })
	case f.IsTimestamp() && t == vec.BigInt:
		return runs(newDivisor(datefmt.Milli).floors)
	case f == vec.Date && t.IsTimestamp():
		return runs(scaler(datefmt.Day).ints)
	case f.IsInteger() && t.IsTimestamp():
		step := max(tick(to.Precision), datefmt.Milli)
		millis := newDivisor(uint64(step / datefmt.Milli))
		return runs(func(c *Call) {
			millis.floors(c)
			for _, row := range c.Sel {
				c.Out.Ints[row] *= step
			}
			epochMillis.check(c, c.Args[0].Ints)
		}).with(fallibleIf(f == vec.BigInt))
	}
	return nil
}

func timeOfDay(micros int64) int64 { return (micros%datefmt.Day + datefmt.Day) % datefmt.Day }
