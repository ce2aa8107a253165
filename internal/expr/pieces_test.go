package expr_test

import (
	"strings"
	"testing"

	"github.com/eventflux-go/eventflux/internal/expr"
	"github.com/eventflux-go/eventflux/internal/scalar"
	"github.com/eventflux-go/eventflux/vec"
)

// sized gives as many bytes as its column says. It does not touch them, so they cost no memory.
var sized = expr.Apply("sized", &scalar.Bound{Result: vec.Bytes.Type(), New: func() scalar.Kernel {
	return func(c *scalar.Call) {
		for _, row := range c.Sel {
			n := int(c.Args[0].Ints[row])
			c.Out.Strings[row] = c.Arena.Keep(c.Arena.Reserve(n)[:n])
		}
	}
}}, &expr.Expr{Op: expr.Column, Type: vec.Int.Type()})

func TestLargeResultsComeInPieces(t *testing.T) {
	sizes := vec.New(vec.Int.Type(), 200)
	for i := range sizes.Ints {
		sizes.Ints[i] = 1 << 18
	}
	sizes.Ints[100] = 300 << 20
	for name, e := range map[string]*expr.Expr{"call": sized, "constant": expr.Constant(vec.String.Type(), strings.Repeat("x", 1<<18))} {
		p, b := expr.Compile(e), vec.Batch{Cols: []*vec.Vector{sizes}, Rows: 200, Sel: vec.All(200)}
		for len(b.Sel) > 0 {
			results, failures, done := p.EvalSome(&b, 0)
			if done == 0 || done > 40 {
				t.Fatalf("%s: a piece has %d rows", name, done)
			}
			for _, row := range b.Sel[:done] {
				if e == sized && row == 100 {
					if len(failures) != 1 || failures[0].Row != row || !strings.Contains(failures[0].Err.Error(), "256 MiB") {
						t.Errorf("the failures are %v", failures)
					}
				} else if got := len(results[0].Strings[row]); got != 1<<18 {
					t.Fatalf("%s: row %d has %d bytes", name, row, got)
				}
			}
			b.Sel = b.Sel[done:]
		}
	}
}
