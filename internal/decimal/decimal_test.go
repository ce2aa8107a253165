package decimal

import (
	"math"
	"math/big"
	"math/rand/v2"
	"strconv"
	"testing"

	"github.com/eventflux-go/eventflux/vec"
)

func exact(v vec.Int128) *big.Rat {
	n := new(big.Int).Lsh(big.NewInt(v.Hi), 64)
	return new(big.Rat).SetInt(n.Add(n, new(big.Int).SetUint64(v.Lo)))
}

func shifted(x *big.Rat, shift int) *big.Rat {
	power, _ := new(big.Rat).SetString("1e" + strconv.Itoa(shift))
	return power.Mul(power, x)
}

func rounded(x *big.Rat, mode Rounding) *big.Rat {
	q, rest := new(big.Int).QuoRem(x.Num(), x.Denom(), new(big.Int))
	half := new(big.Int).Lsh(rest, 1).CmpAbs(x.Denom()) >= 0
	if mode == HalfAway && half || mode == Floor && rest.Sign() < 0 || mode == Ceil && rest.Sign() > 0 {
		q.Add(q, big.NewInt(int64(x.Sign())))
	}
	return new(big.Rat).SetInt(q)
}

// random favours the values at which carries and ties occur.
func random(r *rand.Rand) vec.Int128 {
	for {
		word := func() uint64 {
			return [...]uint64{0, 1, math.MaxUint64, r.Uint64(), r.Uint64()}[r.IntN(5)] >> r.IntN(64)
		}
		v := vec.Int128{Lo: word(), Hi: int64(word())}
		switch r.IntN(3) {
		case 0:
			v = vec.Int128{Lo: v.Lo}
		case 1:
			v, _ = Rescale(vec.Int128From(r.Int64N(20)), r.IntN(39), Truncate)
			v = v.Add(vec.Int128From(r.Int64N(3) - 1))
		}
		if r.IntN(2) == 0 {
			v = v.Neg()
		}
		if Fits(v, maxDigits) {
			return v
		}
	}
}

func TestArithmeticAgreesWithRationals(t *testing.T) {
	r, limit := rand.New(rand.NewPCG(1, 2)), exact(powersOfTen[maxDigits])
	for range 20_000 {
		a, b, shift, mode := random(r), random(r), r.IntN(77)>>r.IntN(6), Rounding(r.IntN(4))
		x, y := exact(a), exact(b)
		expect := func(op string, want *big.Rat) func(vec.Int128, bool) {
			return func(got vec.Int128, ok bool) {
				if fits := new(big.Rat).Abs(want).Cmp(limit) < 0; ok != fits || ok && exact(got).Cmp(want) != 0 {
					t.Fatalf("%s of %v and %v, shift %d, mode %d: got %v, %v, want %v", op, x, y, shift, mode,
						exact(got), ok, want)
				}
			}
		}
		expect("Rescale up", shifted(x, shift))(Rescale(a, shift, mode))
		expect("Rescale down", rounded(shifted(x, -2*shift), mode))(Rescale(a, -2*shift, mode))
		expect("Mul", rounded(shifted(new(big.Rat).Mul(x, y), -shift), HalfAway))(Mul(a, b, -shift))
		if y.Sign() != 0 {
			ratio := new(big.Rat).Quo(x, y)
			expect("Div", rounded(shifted(ratio, shift), HalfAway))(Div(a, b, shift))
			expect("Mod", new(big.Rat).SetInt(new(big.Int).Rem(x.Num(), y.Num())))(Mod(a, b), true)
		}
		if n := int64(b.Lo); n != 0 {
			mean := new(big.Rat).Quo(x, big.NewRat(n, 1))
			expect("DivInt", rounded(shifted(mean, shift), HalfAway))(DivInt(a, n, uint8(shift)))
		}
		if got := Compare(a, b, shift-20); got != shifted(x, shift-20).Cmp(y) {
			t.Fatalf("Compare(%v, %v, %d) = %d", x, y, shift-20, got)
		}
		f, _ := shifted(x, -shift/2).Float64()
		if got := Float(a, uint8(shift/2)); got != f {
			t.Fatalf("Float(%v, %d) = %v, want %v", x, shift/2, got, f)
		}
		written, _ := new(big.Rat).SetString(strconv.FormatFloat(f, 'e', -1, 64))
		scale := shift/2 - r.IntN(4)
		expect("FromFloat", rounded(shifted(written, scale), mode))(FromFloat(f, 64, scale, mode))
	}
}

func TestFitsCountsDigits(t *testing.T) {
	for precision, power := range powersOfTen {
		largest := power.Add(vec.Int128From(-1))
		p := uint8(precision)
		if !Fits(largest, p) || !Fits(largest.Neg(), p) || Fits(power, p) || Fits(power.Neg(), p) {
			t.Errorf("the limit of %d digits is misplaced", precision)
		}
	}
	if Fits(vec.Int128{Hi: math.MinInt64}, maxDigits) {
		t.Error("-2^127 fits")
	}
}

func TestWideValuesDoNotAllocate(t *testing.T) {
	a := powersOfTen[37].Add(vec.Int128From(12345))
	if n := testing.AllocsPerRun(10, func() {
		Div(a, a, 20)
		Mul(a, a, -40)
		FromFloat(Float(a, 30), 64, 25, HalfAway)
	}); n != 0 {
		t.Errorf("%v allocations", n)
	}
}
