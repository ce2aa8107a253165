package scalar

import (
	"github.com/eventflux-go/eventflux/internal/decimal"
	"github.com/eventflux-go/eventflux/vec"
)

// triesDecimal implements a function whose result must fit its DECIMAL type.
func triesDecimal(f func(r row) (vec.Int128, bool)) impl {
	return runs(func(c *Call) {
		out, precision := c.Out.Decimals, c.Out.Type.Precision
		for _, at := range c.Sel {
			v, ok := f(row{c, at})
			if out[at] = v; !ok || !decimal.Fits(v, precision) {
				c.Fail(at, row{c, at}.overflow())
			}
		}
	}).with(fallible)
}

func sumOfDecimals(subtract bool) impl {
	return func(b *binding) error {
		operands := b.Result
		b.Result = decimalType(wholeDigits(operands)+1, int(operands.Scale))
		b.Fallible = operands.Precision == vec.MaxDecimalDigits
		return b.use(decimalSum{subtract, b.Fallible}.run)
	}
}

type decimalSum struct{ subtract, canOverflow bool }

func (s decimalSum) run(c *Call) {
	out, a, b := c.Out.Decimals, c.Args[0].Decimals, c.Args[1].Decimals
	if s.subtract {
		each2(c.Sel, out, a, b, func(x, y vec.Int128) vec.Int128 { return x.Add(y.Neg()) })
	} else {
		each2(c.Sel, out, a, b, func(x, y vec.Int128) vec.Int128 { return x.Add(y) })
	}
	if s.canOverflow { // a sum that wraps past 2^127 has a magnitude above 10^38 too
		failOverflows(c, func(r row) bool { return !decimal.Fits(out[r.at], vec.MaxDecimalDigits) })
	}
}

// ownScales lets each of two operands keep its scale, and returns their types.
func (b *binding) ownScales() (x, y vec.Type) {
	for i, arg := range b.args {
		b.Params[i] = asDecimal(arg.Type)
		if n, known := constant[vec.Int128](b, i); known && arg.Type.Kind.IsInteger() {
			// An integer constant claims only its own digits, which leaves more to the result's fraction.
			for b.Params[i].Precision > 1 && decimal.Fits(n, b.Params[i].Precision-1) {
				b.Params[i].Precision--
			}
		}
	}
	return b.Params[0], b.Params[1]
}

// roundedType is the type of a product or a quotient. As in Flink, past 38 digits the fraction gives
// way, but not below 6 digits.
func roundedType(whole, scale int) vec.Type {
	return decimalType(whole, min(scale, max(vec.MaxDecimalDigits-whole, 6)))
}

func productOfDecimals(b *binding) error {
	x, y := b.ownScales()
	whole, scale := wholeDigits(x)+wholeDigits(y), int(x.Scale+y.Scale)
	b.Result = roundedType(whole+1, scale)
	shift := int(b.Result.Scale) - scale
	if max(x.Precision, y.Precision) <= 18 {
		return b.use(multiplyNarrowDecimals)
	}
	return triesDecimal(func(r row) (vec.Int128, bool) {
		return decimal.Mul(r.decimal(0), r.decimal(1), shift)
	}).with(fallibleIf(wholeDigits(b.Result) <= whole))(b)
}

func multiplyNarrowDecimals(c *Call) {
	each2(c.Sel, c.Out.Decimals, c.Args[0].Decimals, c.Args[1].Decimals, func(a, b vec.Int128) vec.Int128 {
		return decimal.Mul64(int64(a.Lo), int64(b.Lo))
	})
}

func quotientOfDecimals(b *binding) error {
	x, y := b.ownScales()
	whole := wholeDigits(x) + int(y.Scale)
	const leastScale = 16 // as in PostgreSQL, so that n / 3.0 is as good as a DOUBLE
	b.Result = roundedType(whole, max(leastScale, int(x.Scale+y.Precision)+1))
	shift := int(b.Result.Scale) - int(x.Scale) + int(y.Scale)
	return divideDecimals(b, wholeDigits(b.Result) < whole, func(a, b vec.Int128) (vec.Int128, bool) {
		return decimal.Div(a, b, shift)
	})
}

func remainderOfDecimals(b *binding) error {
	return divideDecimals(b, false, func(a, b vec.Int128) (vec.Int128, bool) { return decimal.Mod(a, b), true })
}

func divideDecimals(b *binding, canOverflow bool, divide func(a, b vec.Int128) (vec.Int128, bool)) error {
	d, _ := constant[vec.Int128](b, 1)
	return tries(func(r row) (vec.Int128, error) {
		if r.decimal(1) == (vec.Int128{}) {
			return vec.Int128{}, errDivisionByZero
		}
		v, ok := divide(r.decimal(0), r.decimal(1))
		return checked(r, v, ok)
	}).with(fallibleIf(canOverflow || d == vec.Int128{}))(b)
}
