// Package aggregate holds SQL's aggregate functions, and the [Set] that computes some of them for
// many groups at once.
package aggregate

import (
	"github.com/eventflux-go/eventflux/internal/state"
	"github.com/eventflux-go/eventflux/vec"
)

// Function is an aggregate function of one argument. [Use.Lower] brings every call to that form.
type Function struct {
	// Name is part of the name of saved state, so it never changes.
	Name string
	// Takes describes the argument, for a message.
	Takes string
	// Types gives the type that an argument is cast to and that of the result, if the argument will do.
	Types func(arg vec.Type) (param, result vec.Type, ok bool)
	// CountsRepeats says that DISTINCT changes the result.
	CountsRepeats bool
	// ByArrival says that the result depends on the order of the rows.
	ByArrival bool
	// Lists says that the result is as large as the group.
	Lists bool
	// OnlyAdds says that rows cannot be taken out again.
	OnlyAdds bool
	// Forever is set for a function that outlives windows. It is the one that it applies within each.
	Forever *Function

	seesNulls bool
	// collects says that the accumulator is a [collection].
	collects bool
	// lower, if set, rewrites a use and returns the function for what is left of it.
	lower func(*Use) (*Function, error)
	build func(site) accumulator
}

// Counts reports whether the result for no rows is 0, and not NULL.
func (f *Function) Counts() bool { return f == Count || f == approxCount }

// Call is one use of a function. Its columns are those of the batches that a [Set] is given.
type Call struct {
	Func     *Function
	Distinct bool
	// Arg is the argument. Filter is the condition that admits a row. Order numbers the rows, which a
	// function that goes by arrival needs if they can leave again. Each may be [NoColumn].
	Arg, Filter, Order int
	Param, Result      vec.Type
}

// Columns returns the places in which the call names a column.
func (c *Call) Columns() []*int { return []*int{&c.Arg, &c.Filter, &c.Order} }

// NoColumn stands for a part of a [Call] that is absent.
const NoColumn = -1

// site is what an accumulator is built for.
type site struct {
	Call
	scope    state.Scope
	at       int // the first of its words in a group's record
	retracts bool
	// order is that in which rows are retracted.
	order Departure
}

const orderable = "a value that has an order"

func sameType(arg vec.Type) (param, result vec.Type, ok bool) { return arg, arg, true }

func sameOrderedType(arg vec.Type) (param, result vec.Type, ok bool) {
	return arg, arg, hasOrder(arg)
}

func onlyNumbers(arg vec.Type) (param, result vec.Type, ok bool) {
	return vec.Double.Type(), vec.Double.Type(), isNumber(arg)
}

func onlyBoolean(arg vec.Type) (param, result vec.Type, ok bool) {
	return vec.Boolean.Type(), vec.Boolean.Type(), arg.Kind == vec.Boolean || arg.Kind == vec.Null
}

func typesOfSum(arg vec.Type) (param, result vec.Type, ok bool) {
	switch arg.Kind {
	case vec.Null, vec.Int, vec.BigInt:
		return vec.BigInt.Type(), vec.BigInt.Type(), true
	case vec.Float, vec.Double:
		return vec.Double.Type(), vec.Double.Type(), true
	case vec.Decimal:
		return arg, vec.Type{Kind: vec.Decimal, Precision: vec.MaxDecimalDigits, Scale: arg.Scale}, true
	default:
		return arg, arg, arg.Kind == vec.Interval
	}
}

func typesOfAvg(arg vec.Type) (param, result vec.Type, ok bool) {
	const leastDecimalScale = 6 // as in Flink
	param, result, ok = typesOfSum(arg)
	switch result.Kind {
	case vec.BigInt:
		result = vec.Double.Type()
	case vec.Decimal:
		result.Scale = max(result.Scale, leastDecimalScale)
	}
	return param, result, ok
}
