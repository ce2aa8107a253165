package expr

import "github.com/eventflux-go/eventflux/vec"

// junction evaluates AND or OR, in three-valued logic.
func (p *Program) junction(e *Expr) evaluator {
	args, decisive, out := p.compileAll(e.Args), e.Op == Or, vec.New(e.Type, 0)
	var undecided []int32
	return func(sel []int32) *vec.Vector {
		out.Reset(p.rows)
		for i := 0; i < len(args) && len(sel) > 0; i++ {
			v := args[i](sel)
			if v.HasNulls() || out.HasNulls() {
				nulls := out.NullMask()
				for _, row := range sel {
					decides := !v.IsNull(row) && v.Bools[row] == decisive
					out.Bools[row], nulls[row] = decides == decisive, !decides && (nulls[row] || v.IsNull(row))
				}
			} else {
				out.Copy(sel, v, sel)
			}
			if i < len(args)-1 {
				undecided = vec.Where(undecided, sel, out.Bools, !decisive)
				sel = undecided
			}
		}
		return out
	}
}

func (p *Program) coalesce(e *Expr) evaluator {
	args, out := p.compileAll(e.Args), vec.New(e.Type, 0)
	var missing []int32
	return func(sel []int32) *vec.Vector {
		v := args[0](sel)
		if !v.HasNulls() {
			return v
		}
		out.Reset(p.rows)
		out.Plain = true
		fill(out, v, sel)
		for i := 1; i < len(args) && v.HasNulls(); i++ {
			if missing = vec.Where(missing, sel, v.Nulls, true); len(missing) == 0 {
				break
			}
			sel = missing
			v = args[i](sel)
			fill(out, v, sel)
		}
		return out
	}
}

func (p *Program) choice(e *Expr) evaluator {
	args, out := p.compileAll(e.Args), vec.New(e.Type, 0)
	var taken, open []int32
	return func(sel []int32) *vec.Vector {
		out.Reset(p.rows)
		out.Plain = true
		for i := 0; i+1 < len(args) && len(sel) > 0; i += 2 {
			condition := args[i](sel)
			if taken = condition.True(taken, sel); len(taken) > 0 {
				fill(out, args[i+1](taken), taken)
				open = notTrue(open, sel, condition)
				sel = open
			}
		}
		if len(sel) > 0 {
			fill(out, args[len(args)-1](sel), sel)
		}
		return out
	}
}

func fill(out, from *vec.Vector, rows []int32) {
	out.Copy(rows, from, rows)
	out.Plain = out.Plain && from.Plain
}

// notTrue is the complement of [vec.Vector.True].
func notTrue(dst, sel []int32, condition *vec.Vector) []int32 {
	if !condition.HasNulls() {
		return vec.Where(dst, sel, condition.Bools, false)
	}
	dst = vec.Resize(dst, len(sel))
	n := 0
	for _, row := range sel {
		dst[n] = row
		n += vec.Bit(!condition.Bools[row]) | vec.Bit(condition.Nulls[row])
	}
	return dst[:n]
}
