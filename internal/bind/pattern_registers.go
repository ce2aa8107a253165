package bind

import (
	"fmt"
	"slices"

	"github.com/eventflux-go/eventflux/internal/aggregate"
	"github.com/eventflux-go/eventflux/internal/diag"
	"github.com/eventflux-go/eventflux/internal/expr"
	"github.com/eventflux-go/eventflux/vec"
)

// register is a value that an attempt keeps of the events of one variable, or of all.
type register struct {
	kind     string
	variable int
	arg      *expr.Expr
	value    *expr.Expr
	// update gives the next value from an event and the registers before it.
	update *expr.Expr
}

// allVariables is the variable that every event of a match belongs to.
const allVariables = -1

// firstRegister is the column of the first register until the number of an event's columns is known.
const firstRegister = 1 << 24

func isRegister(e *expr.Expr) bool { return e.Op == expr.Column && e.Index >= firstRegister }

func (r *register) takes(variable int) bool {
	return r.variable == variable || r.variable == allVariables
}

// register returns the register of a kind for an argument. If it is new, update says how it changes.
func (m *matching) register(kind string, variable int, arg *expr.Expr, t vec.Type, update func(own *expr.Expr) *expr.Expr) *expr.Expr {
	for _, r := range m.registers {
		if r.kind == kind && r.variable == variable && r.arg.Equal(arg) {
			return r.value
		}
	}
	name := arg.String()
	if variable != allVariables {
		name = m.node.Variables[variable].Name + "." + name
	}
	if kind != "" {
		name = kind + "(" + name + ")"
	}
	r := &register{kind: kind, variable: variable, arg: arg}
	r.value = &expr.Expr{Op: expr.Column, Type: t, Name: name, Index: firstRegister + len(m.registers)}
	m.registers = append(m.registers, r)
	r.update = update(r.value)
	return r.value
}

// including returns e as it will be once a variable has taken the event at hand.
func (m *matching) including(variable int, e *expr.Expr) *expr.Expr {
	return e.Rewrite(func(part *expr.Expr) *expr.Expr {
		if isRegister(part) && m.registers[part.Index-firstRegister].takes(variable) {
			return m.registers[part.Index-firstRegister].update
		}
		return nil
	})
}

func whole(n int64) *expr.Expr { return expr.Constant(vec.BigInt.Type(), n) }

func firstKnown(args ...*expr.Expr) *expr.Expr {
	return &expr.Expr{Op: expr.Coalesce, Type: args[0].Type, Args: args}
}

func either(condition, then, otherwise *expr.Expr) *expr.Expr {
	return &expr.Expr{Op: expr.Case, Type: then.Type, Args: []*expr.Expr{condition, then, otherwise}}
}

func allOf(conditions []*expr.Expr) *expr.Expr {
	switch len(conditions) {
	case 0:
		return nil
	case 1:
		return conditions[0]
	}
	return &expr.Expr{Op: expr.And, Type: vec.Boolean.Type(), Args: conditions}
}

// last returns x for the event that is some way back from a variable's last.
func (m *matching) last(variable int, x *expr.Expr, back int64) *expr.Expr {
	value := m.register("", variable, x, x.Type, func(*expr.Expr) *expr.Expr { return x })
	for i := range back {
		later := value
		value = m.register(fmt.Sprint("last", i+1), variable, x, x.Type, func(*expr.Expr) *expr.Expr { return later })
	}
	return value
}

// first returns x for the event that is some way on from a variable's first.
func (m *matching) first(variable int, x *expr.Expr, on int64, at diag.Span) *expr.Expr {
	return m.register(fmt.Sprint("first", on), variable, x, x.Type, func(own *expr.Expr) *expr.Expr {
		return either(m.operator("=", at, m.count(variable, whole(1), at), whole(on)), x, own)
	})
}

func (m *matching) count(variable int, x *expr.Expr, at diag.Span) *expr.Expr {
	return firstKnown(m.register("count", variable, x, vec.BigInt.Type(), func(own *expr.Expr) *expr.Expr {
		return either(m.operator("is_null", at, x), own, m.operator("+", at, firstKnown(own, whole(0)), whole(1)))
	}), whole(0))
}

// spreads gives, for each measure of spread, what is taken from the count and whether it is a root.
var spreads = map[string]struct {
	less int64
	root bool
}{"stddev": {1, true}, "stddev_pop": {0, true}, "variance": {1, false}, "var_pop": {0, false}}

func isStepAggregate(f *aggregate.Function) bool {
	_, isSpread := spreads[f.Name]
	return isSpread || slices.Contains([]string{"count", "sum", "avg", "min", "max"}, f.Name)
}

// total returns an aggregate over a variable's events, or nil if it cannot take x.
func (m *matching) total(f *aggregate.Function, variable int, x *expr.Expr, at diag.Span) *expr.Expr {
	param, result, ok := f.Types(x.Type)
	if !ok || x.Type.Kind == vec.Null {
		m.problems.Errorf(at, "%s cannot take %v", f.Name, x.Type)
		return nil
	}
	switch f.Name {
	case "count":
		return m.count(variable, x, at)
	case "sum":
		x = m.coerce(x, result, at)
		return m.register("sum", variable, x, result, func(own *expr.Expr) *expr.Expr {
			return firstKnown(m.coerce(m.operator("+", at, own, x), result, at), own, x)
		})
	case "avg":
		sum := m.total(aggregate.Lookup("sum"), variable, m.coerce(x, param, at), at)
		return m.coerce(m.operator("/", at, m.coerce(sum, result, at), m.count(variable, x, at)), result, at)
	case "min", "max":
		return m.register(f.Name, variable, x, x.Type, func(own *expr.Expr) *expr.Expr {
			return firstKnown(either(m.operator(map[string]string{"min": "<", "max": ">"}[f.Name], at, x, own), x, own), x)
		})
	}
	return m.spread(f.Name, variable, m.coerce(x, result, at), at)
}

// spread is Welford's method.
func (m *matching) spread(name string, variable int, x *expr.Expr, at diag.Span) *expr.Expr {
	op := func(name string, args ...*expr.Expr) *expr.Expr { return m.operator(name, at, args...) }
	count := m.count(variable, x, at)
	mean := m.register("mean", variable, x, x.Type, func(own *expr.Expr) *expr.Expr {
		return firstKnown(op("+", own, op("/", op("-", x, own), op("+", count, whole(1)))), own, x)
	})
	squares := m.register("squares", variable, x, x.Type, func(own *expr.Expr) *expr.Expr {
		added := op("*", op("-", x, mean), op("-", x, m.including(variable, mean)))
		return firstKnown(op("+", own, added), own, expr.Constant(x.Type, 0.0))
	})
	less := whole(spreads[name].less)
	value := either(op(">", count, less), op("/", squares, op("-", count, less)), expr.Null(x.Type))
	if spreads[name].root {
		return op("sqrt", value)
	}
	return value
}
