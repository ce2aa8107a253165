// Package aggregate holds SQL's aggregate functions, and the [Set] that computes some of them for
// many groups at once.
package aggregate

import (
	"maps"
	"slices"

	"github.com/eventflux-go/eventflux/internal/state"
	"github.com/eventflux-go/eventflux/vec"
)

// Function is an aggregate function of one argument.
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
	// Forever is set for a function that outlives windows. It is the one that it applies within each.
	Forever *Function

	seesNulls bool
	build     func(site) accumulator
}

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
}

// The functions that the binder uses by itself.
var (
	Count = &Function{Name: "count", Types: typesOfCount, CountsRepeats: true, build: newCount}
	// Latest is the value in a group's latest row, even if that is NULL.
	Latest = &Function{Name: "latest", Types: sameType, ByArrival: true, seesNulls: true, build: newLatest}
)

var (
	lowest   = &Function{Name: "min", Takes: orderable, Types: sameOrderedType, build: newExtreme(state.Lowest, false)}
	highest  = &Function{Name: "max", Takes: orderable, Types: sameOrderedType, build: newExtreme(state.Highest, false)}
	first    = &Function{Name: "first", Types: sameType, ByArrival: true, build: newByArrival(state.Lowest)}
	last     = &Function{Name: "last", Types: sameType, ByArrival: true, build: newByArrival(state.Highest)}
	allTrue  = &Function{Name: "and", Takes: "a BOOLEAN", Types: onlyBoolean, build: lowest.build}
	anyTrue  = &Function{Name: "or", Takes: "a BOOLEAN", Types: onlyBoolean, build: highest.build}
	stddev   = spreadFunction("stddev", spread{sample: true, root: true})
	variance = spreadFunction("variance", spread{sample: true})
)

const orderable = "a value that has an order"

var functions = map[string]*Function{
	"count": Count,
	"sum":   {Name: "sum", Takes: "a number or an interval", Types: typesOfSum, CountsRepeats: true, build: newSum(false)},
	"avg":   {Name: "avg", Takes: "a number or an interval", Types: typesOfAvg, CountsRepeats: true, build: newSum(true)},

	"min": lowest, "max": highest,
	"minforever": {Name: "minforever", Takes: orderable, Types: sameOrderedType, Forever: lowest, build: newExtreme(state.Lowest, true)},
	"maxforever": {Name: "maxforever", Takes: orderable, Types: sameOrderedType, Forever: highest, build: newExtreme(state.Highest, true)},

	"first": first, "first_value": first, "any_value": first,
	"last": last, "last_value": last,
	"and": allTrue, "bool_and": allTrue, "every": allTrue,
	"or": anyTrue, "bool_or": anyTrue,

	"stddev": stddev, "stddev_samp": stddev, "stddev_pop": spreadFunction("stddev_pop", spread{root: true}),
	"variance": variance, "var_samp": variance, "var_pop": spreadFunction("var_pop", spread{}),
}

// Lookup returns the function with the given lower-case name, or nil.
func Lookup(name string) *Function { return functions[name] }

// Names returns the names of all functions.
func Names() []string { return slices.Sorted(maps.Keys(functions)) }

func typesOfCount(arg vec.Type) (param, result vec.Type, ok bool) {
	return arg, vec.BigInt.Type(), true
}

func sameType(arg vec.Type) (param, result vec.Type, ok bool) { return arg, arg, true }

func sameOrderedType(arg vec.Type) (param, result vec.Type, ok bool) {
	return arg, arg, arg.Kind != vec.JSON && !arg.Kind.IsNested()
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
