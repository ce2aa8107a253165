package scalar

import (
	"errors"
	"math"
	"math/bits"
	"math/rand/v2"

	"github.com/eventflux-go/eventflux/internal/decimal"
	"github.com/eventflux-go/eventflux/vec"
)

func numberFunctions() []*Function {
	const rounds = "x NUMBER [, digits BIGINT] -> NUMBER"
	const toUnit = "t TIMESTAMP|DATE|TIME, unit STRING -> TIMESTAMP|DATE|TIME"
	return []*Function{
		define("abs", "The magnitude.", "abs(-2.50) => 2.50", form{"x NUMBER -> NUMBER", byStorageOfFirst(
			tries(func(r row) (int64, error) {
				return checked(r, int64(magnitude(r.int(0))), r.int(0) != math.MinInt64)
			}).with(inRange),
			computes(func(r row) float64 { return math.Abs(r.float(0)) }),
			computes(func(r row) vec.Int128 { return r.decimal(0).Abs() }))}),
		define("sign", "-1, 0 or 1.", "sign(-8) => -1", form{"x NUMBER -> NUMBER", byStorageOfFirst(
			computes(func(r row) int64 { return min(max(r.int(0), -1), 1) }),
			computes(func(r row) float64 { return signOfFloat(r.float(0)) }),
			computes(func(r row) vec.Int128 { return vec.Int128From(int64(r.decimal(0).Compare(vec.Int128{}))) }).
				with(func(b *binding) { b.Result = decimalType(1, 0) }))}),
		define("round", "Rounds to a number of decimal digits, 0 unless given, and half away from zero.",
			"round(2.675E0, 2) => 2.68", form{rounds, rounding(decimal.HalfAway)}),
		define("trunc, truncate", "Like `round`, but toward zero.", "trunc(-1289, -2) => -1200",
			form{rounds, rounding(decimal.Truncate)}),
		define("floor", "Rounds down to a whole number, or to the start of a unit of time.",
			"FLOOR(TIMESTAMP '2026-03-01 10:47:00' TO HOUR) => 2026-03-01 10:00:00",
			form{"x NUMBER -> NUMBER", rounding(decimal.Floor)}, form{toUnit, truncation(1, 0, false)}),
		define("ceil, ceiling", "Like `floor`, but rounds up.", "ceil(-6.8) => -6",
			form{"x NUMBER -> NUMBER", rounding(decimal.Ceil)}, form{toUnit, truncation(1, 0, true)}),
		define("mod", "The same as `a % b`.", "mod(7, 3) => 1", form{twoNumbers, remainder}),
		define("div", "The whole part of `a / b`.", "div(7.5, 2) => 3",
			form{"a INTEGER, b INTEGER -> INTEGER", byStorage(quotientOfInts, nil, nil)},
			form{"a DECIMAL, b DECIMAL -> DECIMAL", byStorage(nil, nil, wholeQuotientOfDecimals)}),
		define("gcd", "The greatest common divisor.", "gcd(12, -18) => 6",
			form{twoIntegers, integers(tries(func(r row) (int64, error) {
				n := gcd(r.int(0), r.int(1))
				return checked(r, int64(n), n <= math.MaxInt64)
			}).with(inRange))}),
		define("lcm", "The least common multiple.", "lcm(4, 6) => 12",
			form{twoIntegers, integers(tries(func(r row) (int64, error) {
				hi, n := bits.Mul64(magnitude(r.int(0))/max(gcd(r.int(0), r.int(1)), 1), magnitude(r.int(1)))
				return checked(r, int64(n), hi == 0 && n <= math.MaxInt64)
			}).with(inRange))}),
		define("width_bucket",
			"Which of `count` equal buckets from `low` to `high` holds `x`; 0 and `count + 1` lie outside.",
			"width_bucket(35, 0, 100, 10) => 4",
			form{"x DOUBLE, low DOUBLE, high DOUBLE, count BIGINT -> INT", tries(widthBucket).with(inRange)}),
		define("isnan, is_nan", "Whether `x` is NaN.", "isnan(sqrt(-1)) => true",
			form{"x DOUBLE -> BOOLEAN", computes(func(r row) bool { return math.IsNaN(r.float(0)) })}),
		define("random, rand", "A random number from 0 up to but not including 1.", "random() < 1 => true",
			form{"-> DOUBLE", computes(func(row) float64 { return rand.Float64() }).with(volatile)}),
		define("rand_integer", "A random integer from 0 to `n - 1`.", "rand_integer(1) => 0",
			form{"n INTEGER -> INTEGER", tries(func(r row) (int64, error) {
				if r.int(0) <= 0 {
					return 0, errors.New("rand_integer needs a positive bound")
				}
				return rand.Int64N(r.int(0)), nil
			}).with(volatile)}),
	}
}

const twoIntegers = "a INTEGER, b INTEGER -> INTEGER"

// integers widens integer arguments to one type, which is also that of the result.
func integers(ints impl) impl { return byStorage(ints, nil, nil) }

func signOfFloat(x float64) float64 {
	if math.IsNaN(x) {
		return x
	}
	return float64(vec.Bit(x > 0) - vec.Bit(x < 0))
}

func gcd(x, y int64) uint64 {
	a, b := magnitude(x), magnitude(y)
	for b != 0 {
		a, b = b, a%b
	}
	return a
}

func wholeQuotientOfDecimals(b *binding) error {
	b.Result = decimalType(int(b.Result.Precision), 0)
	return divideDecimals(b, false, func(a, b vec.Int128) (vec.Int128, bool) {
		return decimal.Div(a.Add(decimal.Mod(a, b).Neg()), b, 0)
	})
}

func widthBucket(r row) (int64, error) {
	x, low, high, count := r.float(0), r.float(1), r.float(2), r.int(3)
	if count <= 0 || count > math.MaxInt32 || low == high || notFinite(high-low) < 0 || math.IsNaN(x) {
		return 0, errors.New("width_bucket needs a number, two different finite bounds and a positive INT count")
	}
	if low > high {
		x, low, high = -x, -low, -high
	}
	switch {
	case x < low:
		return 0, nil
	case x >= high:
		return count + 1, nil
	}
	// Multiplying first keeps whole numbers exact, so that a bucket's edge belongs to it.
	position := (x - low) * float64(count) / (high - low)
	if math.IsInf(position, 0) {
		position = (x - low) / (high - low) * float64(count)
	}
	return min(int64(position)+1, count), nil
}

// digits returns the second argument of a rounding function, limited to where it still makes a difference.
func (r row) digits() int { return int(min(max(r.intOr(1, 0), -400), 400)) }

func rounding(mode decimal.Rounding) impl {
	return byStorageOfFirst(roundInts(mode), roundFloats(mode), roundDecimals(mode))
}

// roundDecimal clears the last drop digits of v, and then shifts it.
func roundDecimal(v vec.Int128, drop, shift int, mode decimal.Rounding) (vec.Int128, bool) {
	v, _ = decimal.Rescale(v, -max(drop, 0), mode)
	return decimal.Rescale(v, max(drop, 0)+shift, mode)
}

func roundInts(mode decimal.Rounding) impl {
	return func(b *binding) error {
		if len(b.args) == 1 {
			return b.use(copyFirst)
		}
		return tries(func(r row) (int64, error) {
			v, ok := roundDecimal(vec.Int128From(r.int(0)), -r.digits(), 0, mode)
			n, narrow := v.Int64()
			return checked(r, n, ok && narrow)
		}).with(inRange)(b)
	}
}

func roundDecimals(mode decimal.Rounding) impl {
	return func(b *binding) error {
		from, digits, known := b.Params[0], int64(0), true
		if len(b.args) > 1 {
			digits, known = constant[int64](b, 1)
		}
		scale := int(from.Scale)
		if known {
			scale = int(min(max(digits, 0), int64(scale)))
		}
		b.Result = decimalType(wholeDigits(from)+1, scale)
		return triesDecimal(func(r row) (vec.Int128, bool) {
			return roundDecimal(r.decimal(0), int(from.Scale)-r.digits(), scale-int(from.Scale), mode)
		}).with(fallibleIf(wholeDigits(b.Result) == wholeDigits(from)))(b)
	}
}

func roundFloats(mode decimal.Rounding) impl {
	whole := [...]func(float64) float64{
		decimal.HalfAway: math.Round, decimal.Truncate: math.Trunc, decimal.Floor: math.Floor, decimal.Ceil: math.Ceil,
	}[mode]
	return func(b *binding) error {
		if len(b.args) == 1 {
			return computes(func(r row) float64 { return whole(r.float(0)) + 0 })(b) // the sum is never -0
		}
		size := bitSize(b.Result)
		digits, known := constant[int64](b, 1)
		return tries(func(r row) (float64, error) {
			v, ok := decimal.FromFloat(r.float(0), size, r.digits(), mode)
			if !ok { // it has no such digit
				return r.float(0), nil
			}
			x := decimal.ShiftedFloat(v, -r.digits())
			return checked(r, x, notFinite(x) >= 0)
		}).with(inFloatRange).with(fallibleIf(!known || digits < 0))(b)
	}
}

func mathFunctions() []*Function {
	unary := func(name, doc, example string, f func(float64) float64) *Function {
		return define(name, doc, example,
			form{"x DOUBLE -> DOUBLE", computes(func(r row) float64 { return f(r.float(0)) })})
	}
	binary := func(f func(x, y float64) float64) impl {
		return computes(func(r row) float64 { return f(r.float(0), r.float(1)) })
	}
	always := func(x float64) form { return form{"-> DOUBLE", computes(func(row) float64 { return x })} }
	return []*Function{
		unary("sqrt", "The square root.", "sqrt(2.25) => 1.5", math.Sqrt),
		unary("cbrt", "The cube root.", "cbrt(-27) => -3.0", math.Cbrt),
		define("power, pow", "`x` raised to `y`.", "power(2, 10) => 1024.0",
			form{"x DOUBLE, y DOUBLE -> DOUBLE", binary(math.Pow)}),
		unary("exp", "e raised to `x`.", "exp(0) => 1.0", math.Exp),
		unary("ln", "The natural logarithm.", "ln(-1) => NaN", math.Log),
		define("log", "The logarithm, to base 10 unless one is given.", "log(2, 8) => 3.0",
			form{"x DOUBLE -> DOUBLE", computes(func(r row) float64 { return log10(r.float(0)) })},
			form{"base DOUBLE, x DOUBLE -> DOUBLE", binary(logarithm)}),
		unary("log10", "The logarithm to base 10.", "log10(1000) => 3.0", log10),
		unary("log2", "The logarithm to base 2.", "log2(1024) => 10.0", math.Log2),
		define("pi", "The number π.", "pi() => 3.141592653589793", always(math.Pi)),
		define("e", "The number e.", "e() => 2.718281828459045", always(math.E)),
		unary("degrees", "Radians as degrees.", "degrees(pi()) => 180.0", func(x float64) float64 {
			return x * (180 / math.Pi)
		}),
		unary("radians", "Degrees as radians.", "radians(180) = pi() => true", func(x float64) float64 {
			return x * (math.Pi / 180)
		}),
		unary("sin", "The sine.", "sin(pi() / 2) => 1.0", math.Sin),
		unary("cos", "The cosine.", "cos(0) => 1.0", math.Cos),
		unary("tan", "The tangent.", "tan(0) => 0.0", math.Tan),
		unary("cot", "The cotangent.", "round(cot(1), 3) => 0.642", func(x float64) float64 { return 1 / math.Tan(x) }),
		unary("asin", "The inverse sine.", "degrees(asin(1)) => 90.0", math.Asin),
		unary("acos", "The inverse cosine.", "acos(1) => 0.0", math.Acos),
		unary("atan", "The inverse tangent.", "degrees(atan(1)) => 45.0", math.Atan),
		define("atan2", "The angle of the point (`x`, `y`).", "degrees(atan2(1, 0)) => 90.0",
			form{"y DOUBLE, x DOUBLE -> DOUBLE", binary(math.Atan2)}),
		unary("sinh", "The hyperbolic sine.", "round(sinh(1), 3) => 1.175", math.Sinh),
		unary("cosh", "The hyperbolic cosine.", "cosh(0) => 1.0", math.Cosh),
		unary("tanh", "The hyperbolic tangent.", "round(tanh(1), 3) => 0.762", math.Tanh),
		unary("asinh", "The inverse hyperbolic sine.", "asinh(0) => 0.0", math.Asinh),
		unary("acosh", "The inverse hyperbolic cosine.", "acosh(1) => 0.0", math.Acosh),
		unary("atanh", "The inverse hyperbolic tangent.", "atanh(0) => 0.0", math.Atanh),
	}
}

func log10(x float64) float64 { return logarithm(10, x) }

// logarithm is exact for the powers of base, so that floor(log10(1000)) is 3.
func logarithm(base, x float64) float64 {
	y := math.Log(x) / math.Log(base)
	if whole := math.Round(y); math.Abs(y-whole) < 1e-12 && math.Pow(base, whole) == x {
		return whole
	}
	return y
}

func bitFunctions() []*Function {
	bitwise := func(f func(a, b int64) int64) form {
		return form{twoIntegers, integers(computes(func(r row) int64 { return f(r.int(0), r.int(1)) }))}
	}
	shift := func(left bool) form {
		return form{"x INTEGER, n BIGINT -> INTEGER", tries(func(r row) (int64, error) {
			switch x, n := r.int(0), r.int(1); {
			case n < 0:
				return 0, errors.New("cannot shift by a negative number of bits")
			case left:
				return checked(r, x<<n, x<<n>>n == x)
			default:
				return x >> n, nil
			}
		}).with(inRange)}
	}
	return []*Function{
		define("bitand", "The bits that are set in both.", "bitand(12, 10) => 8",
			bitwise(func(a, b int64) int64 { return a & b })),
		define("bitor", "The bits that are set in either.", "bitor(12, 10) => 14",
			bitwise(func(a, b int64) int64 { return a | b })),
		define("bitxor", "The bits that are set in just one.", "bitxor(12, 10) => 6",
			bitwise(func(a, b int64) int64 { return a ^ b })),
		define("bitnot", "Inverts every bit.", "bitnot(0) => -1",
			form{"x INTEGER -> INTEGER", computes(func(r row) int64 { return ^r.int(0) })}),
		define("shiftleft", "Shifts left by `n` bits. Losing a bit is an overflow.", "shiftleft(3, 4) => 48", shift(true)),
		define("shiftright", "Shifts right by `n` bits, keeping the sign.", "shiftright(-16, 2) => -4", shift(false)),
		define("bit_count", "The number of bits that are set.", "bit_count(-1) => 32",
			form{"x INTEGER -> INT", computes(func(r row) int64 { return int64(bits.OnesCount64(r.bits())) })}),
	}
}

// bits returns the first argument's two's complement, in as many bits as its type has.
func (r row) bits() uint64 {
	if r.Args[0].Type.Kind == vec.Int {
		return uint64(uint32(r.int(0)))
	}
	return uint64(r.int(0))
}
