package aggregate

import (
	"errors"
	"math"

	"github.com/eventflux-go/eventflux/internal/expr"
	"github.com/eventflux-go/eventflux/internal/state"
	"github.com/eventflux-go/eventflux/vec"
)

// covariance is that of pairs of numbers, or with scaled their correlation.
type covariance struct{ sample, scaled bool }

func covarianceFunction(name string, kind covariance) *Function {
	return &Function{
		Name: name, Types: giving(vec.Double.Type()), CountsRepeats: true, lower: lowerPair,
		build: func(s site) accumulator {
			if s.retracts {
				return exactCovariance{covariance: kind, at: s.at}
			}
			return runningCovariance{covariance: kind, at: s.at}
		},
	}
}

func lowerPair(u *Use) (*Function, error) {
	if len(u.Args) != 2 || !isNumber(u.Args[0].Type) || !isNumber(u.Args[1].Type) {
		return nil, errors.New("takes two numbers")
	}
	x, y := u.Cast(u.Args[0], vec.Double.Type()), u.Cast(u.Args[1], vec.Double.Type())
	u.Args = []*expr.Expr{packing{keys: []Sort{{Expr: x}}, value: y}.expr()}
	return u.Func, nil
}

func unpackPair(packed string) (x, y float64) {
	first, rest := cutInt(packed)
	second, _ := cutInt(rest)
	return floatOf(first), floatOf(second)
}

// set writes a result, given sums of products of the distances of count pairs from their means.
func (c covariance) set(out *output, row int32, count, xx, yy, xy float64) {
	switch {
	case !c.scaled:
		spread{sample: c.sample}.set(out, row, count, xy)
	case count == 0 || xx <= 0 || yy <= 0:
		out.values.SetNull(row)
	default:
		scale := math.Sqrt(xx * yy)
		if scale == 0 || math.IsInf(scale, 0) {
			scale = math.Sqrt(xx) * math.Sqrt(yy)
		}
		out.values.Floats[row] = max(-1, min(xy/scale, 1))
	}
}

// runningCovariance has the words of a [runningSpread] for each number, and then their sum of products.
type runningCovariance struct {
	selfContained
	covariance
	at int
}

func (runningCovariance) width() int { return 2*momentWords + 1 }

func (c runningCovariance) load(record state.Record) (x, y moments, xy float64) {
	return runningSpread{at: c.at}.load(record), runningSpread{at: c.at + momentWords}.load(record),
		math.Float64frombits(record[c.at+2*momentWords])
}

func (c runningCovariance) addTo(record state.Record, moreX, moreY moments, moreXY float64) {
	if moreX.count == 0 {
		return
	}
	x, y, xy := c.load(record)
	between := float64(x.count * moreX.count / (x.count + moreX.count) * (moreX.mean - x.mean) * (moreY.mean - y.mean))
	record[c.at+2*momentWords] = math.Float64bits(xy + moreXY + between)
	runningSpread{at: c.at}.addTo(record, moreX)
	runningSpread{at: c.at + momentWords}.addTo(record, moreY)
}

func (c runningCovariance) add(in *input, sel []int32) {
	for _, row := range sel {
		x, y := unpackPair(in.arg.Strings[row])
		c.addTo(in.records[row], moments{count: 1, mean: x}, moments{count: 1, mean: y}, 0)
	}
}

func (c runningCovariance) merge(dst, src state.Record) {
	x, y, xy := c.load(src)
	c.addTo(dst, x, y, xy)
}

func (c runningCovariance) result(out *output, sel []int32) {
	for _, row := range sel {
		x, y, xy := c.load(out.records[row])
		c.set(out, row, x.count, x.squares, y.squares, xy)
	}
}

// exactCovariance serves pairs that come and go. Its words are a count and the sums of x, y, x², y² and xy.
type exactCovariance struct {
	selfContained
	retractsOnly
	covariance
	at int
}

func (exactCovariance) width() int { return 1 + 5*len(exactFloat{}) }

func (c exactCovariance) sums(record state.Record) (x, y, xx, yy, xy *exactFloat) {
	sum := func(i int) *exactFloat { return (*exactFloat)(record[c.at+1+i*len(exactFloat{}):]) }
	return sum(0), sum(1), sum(2), sum(3), sum(4)
}

func (c exactCovariance) add(in *input, sel []int32) {
	for _, row := range sel {
		a, b := unpackPair(in.arg.Strings[row])
		x, y, xx, yy, xy := c.sums(in.records[row])
		in.records[row][c.at] += uint64(in.weight)
		x.add(a, in.weight)
		y.add(b, in.weight)
		xx.addProduct(a, a, in.weight)
		yy.addProduct(b, b, in.weight)
		xy.addProduct(a, b, in.weight)
	}
}

func (c exactCovariance) result(out *output, sel []int32) {
	for _, row := range sel {
		n := float64(out.records[row][c.at])
		x, y, xx, yy, xy := c.sums(out.records[row])
		c.set(out, row, n, centred(n, x, x, xx), centred(n, y, y, yy), centred(n, x, y, xy))
	}
}
