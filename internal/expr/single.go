package expr

import (
	"math"

	"github.com/eventflux-go/eventflux/internal/scalar"
	"github.com/eventflux-go/eventflux/vec"
)

// Value is one value of a known type. Strings and decimals are in Text, and all else in Word. A NULL has neither.
type Value struct {
	Word int64
	Text string
	Null bool
}

// InText reports whether the values of a type are in [Value.Text].
func InText(t vec.Type) bool {
	return t.Kind.Storage() == vec.Strings || t.Kind.Storage() == vec.Decimals
}

// Set makes it the value of a row.
func (v Value) Set(in *vec.Vector, row int32) {
	switch {
	case v.Null:
		in.SetNull(row)
	case len(in.Ints) > 0:
		in.Ints[row] = v.Word
	case len(in.Floats) > 0:
		in.Floats[row] = math.Float64frombits(uint64(v.Word))
	case len(in.Bools) > 0:
		in.Bools[row] = v.Word != 0
	default:
		in.SetItem(row, vec.Item{Data: v.Text})
	}
}

// ValueAt returns the value of a row. A decimal is copied to arena.
func ValueAt(in *vec.Vector, row int32, arena *vec.Arena) Value {
	switch {
	case in.IsNull(row):
		return Value{Null: true}
	case len(in.Ints) > 0:
		return Value{Word: in.Ints[row]}
	case len(in.Floats) > 0:
		return Value{Word: int64(math.Float64bits(in.Floats[row]))}
	case len(in.Bools) > 0:
		return Value{Word: int64(vec.Bit(in.Bools[row]))}
	}
	return Value{Text: in.Item(row, arena).Data}
}

// Single evaluates expressions one row at a time, for work in which each row depends on the one before. It runs
// the same kernels as a [Program].
type Single struct {
	// Column returns the function that reads a column.
	Column func(index int) func() Value
	Now    int64
	// Arena holds computed strings. Its owner resets it.
	Arena vec.Arena
	// Err is the first failure since its owner cleared it. What failed gives NULL.
	Err error
}

// Compile returns the function that evaluates e.
func (s *Single) Compile(e *Expr) func() Value {
	switch {
	case e.Op == Column:
		return s.Column(e.Index)
	case e.Op == Const:
		value := ValueAt(e.Value, 0, new(vec.Arena))
		return func() Value { return value }
	case e.Op == Call && e.Func.Identity:
		return s.Compile(e.Args[0])
	}
	args := make([]func() Value, len(e.Args))
	for i, arg := range e.Args {
		args[i] = s.Compile(arg)
	}
	switch e.Op {
	case And, Or:
		return singleJunction(args, int64(vec.Bit(e.Op == Or)))
	case Coalesce:
		return func() (v Value) {
			for _, arg := range args {
				if v = arg(); !v.Null {
					break
				}
			}
			return v
		}
	case Case:
		return func() Value {
			for i := 0; i+1 < len(args); i += 2 {
				if args[i]().Word != 0 {
					return args[i+1]()
				}
			}
			return args[len(args)-1]()
		}
	}
	if len(args) == 2 && e.Args[0].Type.Kind.IsInteger() && e.Args[1].Type.Kind.IsInteger() {
		if quick := s.onInts(e, args[0], args[1]); quick != nil {
			return quick
		}
	}
	return s.call(e, args)
}

// outcomes has, for each comparison, a bit for each of less, equal and greater that makes it true.
var outcomes = map[string]int64{"<": 0b001, "=": 0b010, "<=": 0b011, ">": 0b100, "<>": 0b101, ">=": 0b110}

// onInts spares the commonest operators on integers their vectors. It returns nil for any other.
func (s *Single) onInts(e *Expr, left, right func() Value) func() Value {
	holds, isComparison := outcomes[e.Name]
	isSum, isProduct := e.Name == "+", e.Name == "*"
	if !isComparison && (!isSum && !isProduct || e.Type.Kind != vec.BigInt) {
		return nil
	}
	var large [2]Value
	kernel := s.call(e, []func() Value{func() Value { return large[0] }, func() Value { return large[1] }})
	return func() Value {
		a := left()
		if a.Null {
			return a
		}
		switch b := right(); {
		case b.Null:
			return b
		case isComparison:
			return Value{Word: holds >> (vec.Bit(a.Word >= b.Word) + vec.Bit(a.Word > b.Word)) & 1}
		case a.Word != int64(int32(a.Word)) || b.Word != int64(int32(b.Word)): // it may overflow
			large = [2]Value{a, b}
			return kernel()
		case isSum:
			return Value{Word: a.Word + b.Word}
		default:
			return Value{Word: a.Word * b.Word}
		}
	}
}

func singleJunction(args []func() Value, decisive int64) func() Value {
	return func() Value {
		result := Value{Word: 1 - decisive}
		for _, arg := range args {
			if v := arg(); v.Null {
				result = v
			} else if v.Word == decisive {
				return v
			}
		}
		return result
	}
}

func (s *Single) call(e *Expr, args []func() Value) func() Value {
	reads, kernel, seesNulls := e.Func.Reads, e.Func.New(), e.Func.SeesNulls
	for i := 0; e.Func.Reads == nil && i < len(args); i++ {
		reads = append(reads, i)
	}
	c := &scalar.Call{Args: make([]*vec.Vector, len(args)), Out: vec.New(e.Type, 1), Arena: &s.Arena}
	for _, i := range reads {
		c.Args[i] = vec.New(e.Args[i].Type, 1)
	}
	c.OnError = func(_ int32, err error) {
		if c.Out.SetNull(0); s.Err == nil {
			s.Err = err
		}
	}
	return func() Value {
		for _, i := range reads {
			v, in := args[i](), c.Args[i]
			if v.Null && !seesNulls {
				return v
			}
			in.Nulls = in.Nulls[:0]
			v.Set(in, 0)
		}
		c.Out.Nulls, c.Sel, c.Now = c.Out.Nulls[:0], vec.All(1), s.Now
		kernel(c)
		return ValueAt(c.Out, 0, &s.Arena)
	}
}
