package scalar

import (
	"errors"
	"fmt"
	"math"

	"github.com/eventflux-go/eventflux/internal/datefmt"
	"github.com/eventflux-go/eventflux/vec"
	"github.com/eventflux-go/eventflux/vec/text"
)

var errDivisionByZero = errors.New("division by zero")

// span is the range of the values of a kind that is stored as integers.
type span struct{ low, high int64 }

func spanOf(k vec.Kind) span {
	switch k {
	case vec.Int, vec.IntervalMonths:
		return span{math.MinInt32, math.MaxInt32}
	case vec.Date:
		return span{datefmt.MinMicros / datefmt.Day, datefmt.MaxMicros / datefmt.Day}
	case vec.Timestamp, vec.TimestampTZ:
		return span{datefmt.MinMicros, datefmt.MaxMicros}
	}
	return span{math.MinInt64, math.MaxInt64}
}

func (s span) has(n int64) bool { return uint64(n-s.low) <= uint64(s.high-s.low) }

// check fails the rows whose value is outside the span.
func (s span) check(c *Call, values []int64) {
	outside := 0
	for _, row := range c.Sel {
		outside |= vec.Bit(!s.has(values[row]))
	}
	if outside != 0 {
		failOverflows(c, func(r row) bool { return !s.has(values[r.at]) })
	}
}

// inRange marks a function whose kernel computes in 64 bits, and may leave the range of its result.
func inRange(b *binding) {
	b.Fallible = true
	if s := spanOf(b.Result.Kind); s.high != math.MaxInt64 {
		b.then(func(c *Call) { s.check(c, c.Out.Ints) })
	}
}

func failOverflows(c *Call, overflows func(r row) bool) {
	failWhere(c, func(r row) error {
		if overflows(r) {
			return r.overflow()
		}
		return nil
	})
}

// overflow returns the error of a row whose result is out of range.
func (r row) overflow() error {
	var operands []byte
	for i, arg := range r.Args {
		if i > 0 {
			operands = append(operands, " and "...)
		}
		operands = text.NewPrinter(arg.Type, text.SQL).Append(operands, arg, r.at)
	}
	if kind := r.Out.Type.Kind; kind == vec.Date || kind.IsTimestamp() {
		return fmt.Errorf("overflow: the result for %.200s is outside years 1 to 9999", operands)
	}
	return fmt.Errorf("overflow: the result for %.200s is out of range for %v", operands, r.Out.Type)
}

// checked returns v, or an overflow unless it is ok.
func checked[T any](r row, v T, ok bool) (T, error) {
	if !ok {
		return v, r.overflow()
	}
	return v, nil
}

// notFinite has its sign bit set if f is infinite or NaN, so that flags can be gathered with OR.
func notFinite(f float64) int64 { return int64(math.Float64bits(f)&(0x7FF<<52) + 1<<52) }

// failInfinite fails the rows that made an infinity out of finite arguments.
func failInfinite(c *Call) {
	failOverflows(c, func(r row) bool {
		for _, arg := range c.Args {
			if arg.Type.Kind.Storage() == vec.Floats && notFinite(arg.Floats[r.at]) < 0 {
				return false
			}
		}
		return math.IsInf(c.Out.Floats[r.at], 0)
	})
}

// narrowFloats rounds the results to FLOAT.
func narrowFloats(c *Call) {
	var flags int64
	each1(c.Sel, c.Out.Floats, c.Out.Floats, func(x float64) float64 {
		x = float64(float32(x))
		flags |= notFinite(x)
		return x
	})
	if flags < 0 {
		failInfinite(c)
	}
}

// inFloatRange is [inRange] for floats.
func inFloatRange(b *binding) {
	b.Fallible = true
	if b.Result.Kind == vec.Float {
		b.then(narrowFloats)
	}
}
