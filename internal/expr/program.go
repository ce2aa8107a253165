package expr

import (
	"cmp"
	"math"
	"slices"

	"github.com/eventflux-go/eventflux/internal/scalar"
	"github.com/eventflux-go/eventflux/vec"
)

// Program evaluates expressions. It owns their results, and is not safe for concurrent use.
type Program struct {
	exprs    []*Expr
	roots    []evaluator
	results  []*vec.Vector
	failures []Failure

	cols  []*vec.Vector
	rows  int
	now   int64
	arena vec.Arena

	// piece is how many rows are computed at once. Long constants bound it, as each row's result may have them.
	piece, longestPiece int
	gathered            *gathered
}

// Failure is why a row has no result.
type Failure struct {
	Row int32
	Err error
}

// evaluator returns a vector whose selected rows hold an expression's values.
type evaluator func(sel []int32) *vec.Vector

// Compile returns a program for the expressions.
func Compile(exprs ...*Expr) *Program {
	p := &Program{exprs: exprs, results: make([]*vec.Vector, len(exprs)), longestPiece: vec.MaxRows}
	p.roots = p.compileAll(exprs)
	p.piece = p.longestPiece
	return p
}

// Eval computes each expression for the selected rows of a batch, at the time now in microseconds. It
// also returns the first failure of each row that had one, in order. All lasts until the next call.
func (p *Program) Eval(cols []*vec.Vector, rows int, sel []int32, now int64) ([]*vec.Vector, []Failure) {
	if !p.atOnce(cols, rows, sel, now) {
		p.gather(sel, nil, math.MaxInt)
	}
	return p.results, FirstOfEachRow(p.failures)
}

// EvalSome is Eval for as many of a batch's first selected rows as give a few megabytes, and returns their number.
func (p *Program) EvalSome(b *vec.Batch, now int64) (results []*vec.Vector, failures []Failure, done int) {
	if done = len(b.Sel); !p.atOnce(b.Cols, b.Rows, b.Sel, now) {
		done = p.gather(b.Sel, b.Changes, pieceBytes)
	}
	return p.results, FirstOfEachRow(p.failures), done
}

func (p *Program) atOnce(cols []*vec.Vector, rows int, sel []int32, now int64) bool {
	p.cols, p.rows, p.now, p.failures = cols, rows, now, p.failures[:0]
	if len(sel) > p.piece || !p.try(sel) {
		return false
	}
	p.gathered = nil
	return true
}

// Size returns about how many bytes of strings the last evaluation has left.
func (p *Program) Size() int {
	if p.gathered != nil {
		return p.arena.Size() + p.gathered.arena.Size()
	}
	return p.arena.Size()
}

// FirstOfEachRow sorts failures by row, in place, and drops all but the first of each.
func FirstOfEachRow(failures []Failure) []Failure {
	if len(failures) < 2 {
		return failures
	}
	slices.SortStableFunc(failures, func(a, b Failure) int { return cmp.Compare(a.Row, b.Row) })
	return slices.CompactFunc(failures, func(a, b Failure) bool { return a.Row == b.Row })
}

// WithoutFailed removes from a selection the rows of some failures, which are in order.
func WithoutFailed(sel []int32, failures []Failure) []int32 {
	if len(failures) == 0 {
		return sel
	}
	return slices.DeleteFunc(sel, func(row int32) bool {
		for len(failures) > 0 && failures[0].Row < row {
			failures = failures[1:]
		}
		return len(failures) > 0 && failures[0].Row == row
	})
}

func (p *Program) compileAll(exprs []*Expr) []evaluator {
	evaluators := make([]evaluator, len(exprs))
	for i, e := range exprs {
		evaluators[i] = p.compile(e)
	}
	return evaluators
}

func (p *Program) compile(e *Expr) evaluator {
	switch e.Op {
	case Column:
		return func([]int32) *vec.Vector { return p.cols[e.Index] }
	case Const:
		return p.constant(e)
	case And, Or:
		return p.junction(e)
	case Coalesce:
		return p.coalesce(e)
	case Case:
		return p.choice(e)
	default:
		return p.call(e)
	}
}

// constant repeats its value once for all batches, so that kernels need no form for scalars.
func (p *Program) constant(e *Expr) evaluator {
	out, filled := vec.New(e.Type, 0), 0
	out.Plain = e.Value.Plain
	for _, s := range e.Value.Strings {
		p.longestPiece = min(p.longestPiece, 1+pieceBytes/(1+len(s)))
	}
	return func([]int32) *vec.Vector {
		if out.Len() == p.rows {
			return out
		}
		out.Resize(p.rows)
		if p.rows > filled {
			out.Copy(vec.All(p.rows), e.Value, firstRow[:p.rows])
			filled = p.rows * vec.Bit(!e.Value.IsNull(0)) // Resize does not keep NULLs
		}
		return out
	}
}

var firstRow [vec.MaxRows]int32

func (p *Program) call(e *Expr) evaluator {
	if e.Func.Identity {
		return p.compile(e.Args[0])
	}
	reads, args, kernel := e.Func.Reads, make([]evaluator, len(e.Args)), e.Func.New()
	for i := 0; e.Func.Reads == nil && i < len(args); i++ {
		reads = append(reads, i)
	}
	for _, i := range reads {
		args[i] = p.compile(e.Args[i])
	}
	c := &scalar.Call{Args: make([]*vec.Vector, len(args)), Out: vec.New(e.Type, 0), Arena: &p.arena}
	c.OnError = func(row int32, err error) { p.failures = append(p.failures, Failure{row, err}) }
	var present []int32
	return func(sel []int32) *vec.Vector {
		c.Out.Reset(p.rows)
		for _, i := range reads {
			c.Args[i] = args[i](sel)
			if c.Args[i].HasNulls() && !e.Func.SeesNulls {
				// Later arguments are spared these rows too.
				nulls := c.Out.NullMask()
				for _, row := range sel {
					nulls[row] = c.Args[i].Nulls[row]
				}
				present = vec.Where(present, sel, nulls, false)
				sel = present
			}
		}
		if len(sel) > 0 {
			c.Sel, c.Now = sel, p.now
			kernel(c)
		}
		return c.Out
	}
}
