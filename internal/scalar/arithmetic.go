package scalar

import (
	"math"
	"math/bits"

	"github.com/eventflux-go/eventflux/vec"
)

const twoNumbers = "a NUMBER, b NUMBER -> NUMBER"

func arithmeticOperators() []*Function {
	return []*Function{
		define("+", "Adds. A month is added on the calendar, and the day is cut to the month's length.",
			"DATE '2024-01-31' + INTERVAL '1' MONTH => 2024-02-29",
			append([]form{
				{twoNumbers, byStorage(checkedInts(addInts), checkedFloats(addFloats), sumOfDecimals(false))},
				{"x NUMBER -> NUMBER", runs(copyFirst)},
				{"x INTERVAL|MONTHS -> INTERVAL|MONTHS", runs(copyFirst)},
			}, timeSums()...)...),
		define("-", "Subtracts or negates. Two dates differ by a number of days.",
			"DATE '2024-03-01' - DATE '2024-02-01' => 29",
			append([]form{
				{twoNumbers, byStorage(checkedInts(subtractInts), checkedFloats(subtractFloats), sumOfDecimals(true))},
				{"x NUMBER -> NUMBER", negation},
				{"x INTERVAL|MONTHS -> INTERVAL|MONTHS", negation},
			}, timeDifferences()...)...),
		define("*", "Multiplies.", "1.5 * 2.25 => 3.375",
			append([]form{
				{twoNumbers, byStorage(checkedInts(multiplyInts), checkedFloats(multiplyFloats), productOfDecimals)},
			}, intervalProducts()...)...),
		define("/", "Divides. The quotient of integers is cut toward zero.", "-9 / 2 => -4",
			append([]form{
				{twoNumbers, byStorage(quotientOfInts, quotientOfFloats, quotientOfDecimals)},
			}, intervalQuotients()...)...),
		define("%", "The remainder of `a / b`, which has the sign of `a`.", "-9 % 4 => -1", form{twoNumbers, remainder}),
	}
}

var (
	remainder = byStorage(remainderOfInts, remainderOfFloats, remainderOfDecimals)
	negation  = byStorageOfFirst(
		tries(func(r row) (int64, error) { return checked(r, -r.int(0), r.int(0) != math.MinInt64) }).with(inRange),
		computes(func(r row) float64 { return -r.float(0) }),
		computes(func(r row) vec.Int128 { return r.decimal(0).Neg() }))
)

// byStorage widens numbers to one type, which is also that of the result, and picks the impl for it.
func byStorage(ints, floats, decimals impl) impl {
	return func(b *binding) error {
		t, _ := Unify(b.args)
		if t.Kind != vec.Null {
			b.castAll(t)
			b.Result = t
		}
		return byStorageOfFirst(ints, floats, decimals)(b)
	}
}

func byStorageOfFirst(ints, floats, decimals impl) impl {
	return func(b *binding) error {
		return [...]impl{vec.Ints: ints, vec.Floats: floats, vec.Decimals: decimals}[b.Params[0].Kind.Storage()](b)
	}
}

func checkedInts(k Kernel) impl   { return runs(k).with(inRange) }
func checkedFloats(k Kernel) impl { return runs(k).with(inFloatRange) }

// The sign bits of these are set if the operation overflows.
func sumFlag(a, b int64) int64        { return (a ^ (a + b)) & (b ^ (a + b)) }
func differenceFlag(a, b int64) int64 { return (a ^ b) & (a ^ (a - b)) }

// productFlag is not zero if a * b overflows.
func productFlag(a, b int64) int64 {
	hi, lo := bits.Mul64(uint64(a), uint64(b))
	return int64(hi) - a>>63&b - b>>63&a - int64(lo)>>63
}

func addInts(c *Call) {
	var flags int64
	each2(c.Sel, c.Out.Ints, c.Args[0].Ints, c.Args[1].Ints, func(a, b int64) int64 {
		flags |= sumFlag(a, b)
		return a + b
	})
	if flags < 0 {
		failOverflows(c, func(r row) bool { return sumFlag(r.int(0), r.int(1)) < 0 })
	}
}

func subtractInts(c *Call) {
	var flags int64
	each2(c.Sel, c.Out.Ints, c.Args[0].Ints, c.Args[1].Ints, func(a, b int64) int64 {
		flags |= differenceFlag(a, b)
		return a - b
	})
	if flags < 0 {
		failOverflows(c, func(r row) bool { return differenceFlag(r.int(0), r.int(1)) < 0 })
	}
}

func multiplyInts(c *Call) {
	var flags int64
	each2(c.Sel, c.Out.Ints, c.Args[0].Ints, c.Args[1].Ints, func(a, b int64) int64 {
		flags |= productFlag(a, b)
		return a * b
	})
	if flags != 0 {
		failOverflows(c, func(r row) bool { return productFlag(r.int(0), r.int(1)) != 0 })
	}
}

func quotientOfInts(b *binding) error {
	switch n, _ := constant[int64](b, 1); {
	case n > 0:
		return b.use(newDivisor(uint64(n)).quotients)
	case n < -1:
		return computes(func(r row) int64 { return r.int(0) / n })(b)
	}
	return checkedInts(divideInts)(b)
}

func divideInts(c *Call) {
	out, dividends, divisors := c.Out.Ints, c.Args[0].Ints, c.Args[1].Ints
	for _, at := range c.Sel {
		switch a, b := dividends[at], divisors[at]; {
		case b == 0:
			c.Fail(at, errDivisionByZero)
		case b == -1 && a == math.MinInt64:
			c.Fail(at, row{c, at}.overflow())
		default:
			out[at] = a / b
		}
	}
}

func remainderOfInts(b *binding) error {
	if n, _ := constant[int64](b, 1); n != 0 {
		return b.use(newDivisor(magnitude(n)).remainders)
	}
	b.Fallible = true
	return b.use(func(c *Call) {
		out, dividends, divisors := c.Out.Ints, c.Args[0].Ints, c.Args[1].Ints
		for _, row := range c.Sel {
			if divisors[row] == 0 {
				c.Fail(row, errDivisionByZero)
			} else {
				out[row] = dividends[row] % divisors[row]
			}
		}
	})
}

func addFloats(c *Call) {
	var flags int64
	each2(c.Sel, c.Out.Floats, c.Args[0].Floats, c.Args[1].Floats, func(a, b float64) float64 {
		flags |= notFinite(a + b)
		return a + b
	})
	if flags < 0 {
		failInfinite(c)
	}
}

func subtractFloats(c *Call) {
	var flags int64
	each2(c.Sel, c.Out.Floats, c.Args[0].Floats, c.Args[1].Floats, func(a, b float64) float64 {
		flags |= notFinite(a - b)
		return a - b
	})
	if flags < 0 {
		failInfinite(c)
	}
}

func multiplyFloats(c *Call) {
	var flags int64
	each2(c.Sel, c.Out.Floats, c.Args[0].Floats, c.Args[1].Floats, func(a, b float64) float64 {
		flags |= notFinite(a * b)
		return a * b
	})
	if flags < 0 {
		failInfinite(c)
	}
}

func divideFloats(c *Call) {
	var flags int64
	each2(c.Sel, c.Out.Floats, c.Args[0].Floats, c.Args[1].Floats, func(a, b float64) float64 {
		flags |= notFinite(a / b)
		return a / b
	})
	if flags < 0 {
		failWhere(c, func(r row) error {
			if r.float(1) == 0 {
				return errDivisionByZero
			}
			return nil
		})
		failInfinite(c)
	}
}

func quotientOfFloats(b *binding) error {
	d, _ := constant[float64](b, 1)
	return checkedFloats(divideFloats).with(fallibleIf(!(math.Abs(d) >= 1)))(b) // a smaller one can overflow
}

func remainderOfFloats(b *binding) error {
	d, _ := constant[float64](b, 1)
	return tries(func(r row) (float64, error) {
		if r.float(1) == 0 {
			return 0, errDivisionByZero
		}
		return math.Mod(r.float(0), r.float(1)), nil
	}).with(fallibleIf(d == 0))(b)
}
