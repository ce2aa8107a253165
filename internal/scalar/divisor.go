package scalar

import "math/bits"

// divisor divides by a positive constant with one multiplication, which is several times as fast as
// the hardware's division (Granlund and Montgomery, "Division by invariant integers").
type divisor struct {
	n, magic uint64
	shift    uint
	one      uint64 // all ones if n is 1, whose magic number would need 65 bits
}

func newDivisor(n uint64) divisor {
	if n == 1 {
		return divisor{n: 1, one: ^uint64(0)}
	}
	shift := uint(bits.Len64(n-1) - 1)
	magic, rest := bits.Div64(1<<shift, 0, n)
	return divisor{n: n, magic: magic + min(rest, 1), shift: shift}
}

// quotient returns x / n for x up to 2^63.
func (d divisor) quotient(x uint64) uint64 {
	hi, _ := bits.Mul64(x, d.magic)
	return hi>>(d.shift&63) | x&d.one
}

// truncate returns x / n, rounded toward zero.
func (d divisor) truncate(x int64) int64 {
	sign := x >> 63
	return int64(d.quotient(uint64(x^sign-sign))) ^ sign - sign
}

// floor returns x / n, rounded down.
func (d divisor) floor(x int64) int64 {
	sign := x >> 63
	return int64(d.quotient(uint64(x^sign))) ^ sign
}

// The kernels, over the first argument.

func (d divisor) quotients(c *Call) {
	in, out := c.Args[0].Ints, c.Out.Ints
	for _, row := range c.Sel {
		out[row] = d.truncate(in[row])
	}
}

func (d divisor) remainders(c *Call) {
	each1(c.Sel, c.Out.Ints, c.Args[0].Ints, func(x int64) int64 { return x - d.truncate(x)*int64(d.n) })
}

func (d divisor) floors(c *Call) {
	in, out := c.Args[0].Ints, c.Out.Ints
	for _, row := range c.Sel {
		out[row] = d.floor(in[row])
	}
}

func (d divisor) multiplesBelow(c *Call) {
	each1(c.Sel, c.Out.Ints, c.Args[0].Ints, func(x int64) int64 { return d.floor(x) * int64(d.n) })
}

func magnitude(x int64) uint64 { return uint64(x ^ x>>63 - x>>63) }
