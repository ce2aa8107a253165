package aggregate

import (
	"math"
	"slices"
	"strings"

	"github.com/eventflux-go/eventflux/internal/state"
	"github.com/eventflux-go/eventflux/vec"
)

// Entry is a function under its names, with its place in the reference.
type Entry struct {
	Func *Function
	// Names are in lower case, with spaces between them.
	Names, Usage, Doc string
	// Example gives Result for the rows that the reference starts with.
	Example, Result string
}

// The functions that the binder uses by itself.
var (
	Count = &Function{Name: "count", Types: giving(vec.BigInt.Type()), CountsRepeats: true, lower: lowerCount, build: newCount}
	// Latest is the value in a group's latest row, even if that is NULL.
	Latest = &Function{Name: "latest", Types: sameType, ByArrival: true, seesNulls: true, build: newLatest}
)

var (
	approxCount = &Function{Name: "approx_count_distinct", Types: giving(vec.BigInt.Type()), lower: lowerToCoupon, build: newCardinality}

	lowest  = &Function{Name: "min", Takes: orderable, Types: sameOrderedType, build: newExtreme(state.Lowest, false)}
	highest = &Function{Name: "max", Takes: orderable, Types: sameOrderedType, build: newExtreme(state.Highest, false)}
)

const summable = "a number or an interval"

// Entries lists the functions that queries can name.
var Entries = []Entry{{
	Count, "count", "count(*)\ncount(x)\ncount(DISTINCT x, ...)",
	"The number of rows, of values, or of different combinations that have no NULL, as a BIGINT. `distinctCount(x)` is " +
		"`count(DISTINCT x)`, and `count_if(c)` is `count(*) FILTER (WHERE c)`.",
	"count(DISTINCT item, qty)", "4",
}, {
	approxCount, "approx_count_distinct approx_distinct", "approx_count_distinct(x)",
	"An estimate of `count(DISTINCT x)` with a standard error of 1.1%. A group takes at most 72 bytes for each different " +
		"value, and about 16 KiB for a million. In a hopping window, or where rows can leave, a million take about 2.5 MiB.",
	"approx_count_distinct(item)", "3",
}, {
	&Function{Name: "sum", Takes: summable, Types: typesOfSum, CountsRepeats: true, build: newSum(false)},
	"sum", "sum(x)",
	"The sum of numbers or intervals: BIGINT for integers, DOUBLE for floats, and a DECIMAL of 38 digits for decimals. " +
		"A sum that does not fit is an error.",
	"sum(price) FILTER (WHERE item = 'pen')", "30",
}, {
	&Function{Name: "avg", Takes: summable, Types: typesOfAvg, CountsRepeats: true, build: newSum(true)},
	"avg", "avg(x)",
	"The mean of numbers or intervals: DOUBLE for integers and floats. For decimals it has at least 6 digits after the point.",
	"avg(qty)", "2.2",
}, {
	lowest, "min", "min(x)", "The least value. JSON, ARRAY, MAP and ROW have no order, and are refused.", "min(item)", "ink",
}, {
	highest, "max", "max(x)", "The greatest value. NaN is above every number.", "max(price)", "70",
}, {
	&Function{Name: "minforever", Takes: orderable, Types: sameOrderedType, Forever: lowest, build: newExtreme(state.Lowest, true)},
	"minforever", "minForever(x)", "The least value that the group has had in this or any earlier window.", "minForever(price)", "10",
}, {
	&Function{Name: "maxforever", Takes: orderable, Types: sameOrderedType, Forever: highest, build: newExtreme(state.Highest, true)},
	"maxforever", "maxForever(x)", "The greatest value that the group has had in this or any earlier window.", "maxForever(price)", "70",
}, {
	argMin, "arg_min min_by", "arg_min(x, by)",
	"The `x` of the row with the least `by`, among rows that have both. A tie goes to the least `x`.", "arg_min(item, price)", "pen",
}, {
	argMax, "arg_max max_by", "arg_max(x, by)",
	"The `x` of the row with the greatest `by`, among rows that have both. A tie goes to the greatest `x`.", "arg_max(item, price)", "pad",
}, {
	&Function{Name: "first", Types: sameType, ByArrival: true, build: newByArrival(state.Lowest)},
	"first first_value any_value", "first(x)", "The value that arrived first.", "first(item)", "pen",
}, {
	&Function{Name: "last", Types: sameType, ByArrival: true, build: newByArrival(state.Highest)},
	"last last_value", "last(x)", "The value that arrived last.", "last(price)", "70",
}, {
	&Function{Name: "string_agg", lower: lowerStringAgg},
	"string_agg listagg", "string_agg(x [, separator] [ORDER BY key, ...])\nlistagg(x [, separator]) WITHIN GROUP (ORDER BY key, ...)",
	"The values as text, with a constant separator between them: `','` unless given. See [Order](#order).",
	"string_agg(item, '/' ORDER BY qty DESC, price)", "ink/pen/pen/ink/pad",
}, {
	&Function{Name: "array_agg", lower: lowerArrayAgg},
	"array_agg", "array_agg(x [ORDER BY key, ...]) [IGNORE NULLS]",
	"The values as an ARRAY. It keeps NULLs, unless told to ignore them. See [Order](#order).",
	"array_agg(price)", "[10,40,20,70,null]",
}, {
	&Function{Name: "median", lower: lowerMedian},
	"median", "median(x)", "The same as `percentile_cont(x, 0.5)`.", "median(price)", "30.0",
}, {
	percentileFunction("percentile_cont", quantiles{}),
	"percentile_cont percentile quantile_cont", "percentile_cont(fraction) WITHIN GROUP (ORDER BY x)\npercentile(x, fraction)",
	"The DOUBLE that lies a constant fraction of the way through the sorted numbers, between two of them if need be. An " +
		"ARRAY of fractions gives an ARRAY. It keeps each different value.",
	"percentile_cont(0.25) WITHIN GROUP (ORDER BY price)", "17.5",
}, {
	percentileFunction("percentile_disc", quantiles{discrete: true}),
	"percentile_disc quantile_disc", "percentile_disc(fraction) WITHIN GROUP (ORDER BY x)\nquantile_disc(x, fraction)",
	"The first of the sorted values by which at least that fraction of them has been passed, in its own type. An ARRAY of " +
		"fractions gives an ARRAY. It keeps each different value.",
	"percentile_disc(ARRAY[0.5, 0.9]) WITHIN GROUP (ORDER BY price)", "[20,70]",
}, {
	percentileFunction("approx_percentile", quantiles{discrete: true, coarse: true}),
	"approx_percentile approx_quantile", "approx_percentile(x, fraction)\napprox_percentile(fraction) WITHIN GROUP (ORDER BY x)",
	"A DOUBLE within 0.4% of `percentile_disc`, and equal to it for integers up to 256. However many numbers a group has, " +
		"it takes at most 6 KiB for each doubling from their least magnitude to their greatest.",
	"approx_percentile(price * 101, 0.99)", "7072.0",
}, {
	&Function{Name: "mode", Takes: orderable, Types: sameOrderedType, CountsRepeats: true, collects: true, lower: lowerMode, build: newMode},
	"mode", "mode(x)\nmode() WITHIN GROUP (ORDER BY x)", "The commonest value. A tie goes to the least.", "mode(item)", "ink",
}, {
	spreadFunction("stddev", spread{sample: true, root: true}), "stddev stddev_samp", "stddev(x)",
	"The standard deviation of a sample, as a DOUBLE; NULL for one value.", "round(stddev(price), 2)", "26.46",
}, {
	spreadFunction("stddev_pop", spread{root: true}), "stddev_pop", "stddev_pop(x)",
	"The standard deviation of a whole population.", "round(stddev_pop(price), 2)", "22.91",
}, {
	spreadFunction("variance", spread{sample: true}), "variance var_samp", "variance(x)",
	"The variance of a sample, as a DOUBLE; NULL for one value.", "round(variance(price), 2)", "700.0",
}, {
	spreadFunction("var_pop", spread{}), "var_pop", "var_pop(x)", "The variance of a whole population.", "round(var_pop(price), 2)", "525.0",
}, {
	covarianceFunction("covar_samp", covariance{sample: true}), "covar_samp", "covar_samp(x, y)",
	"The covariance of a sample, over rows that have both numbers; NULL for one row.", "round(covar_samp(price, qty), 2)", "-13.33",
}, {
	covarianceFunction("covar_pop", covariance{}), "covar_pop", "covar_pop(x, y)",
	"The covariance of a whole population.", "round(covar_pop(price, qty), 2)", "-10.0",
}, {
	covarianceFunction("corr", covariance{scaled: true}), "corr", "corr(x, y)",
	"Pearson's correlation, from -1 to 1; NULL if either number never varies.", "round(corr(price, qty), 2)", "-0.87",
}, {
	&Function{Name: "and", Takes: "a BOOLEAN", Types: onlyBoolean, build: lowest.build},
	"and bool_and every", "bool_and(x)", "Whether all values are true.", "bool_and(price > 10)", "false",
}, {
	&Function{Name: "or", Takes: "a BOOLEAN", Types: onlyBoolean, build: highest.build},
	"or bool_or", "bool_or(x)", "Whether any value is true.", "bool_or(price > 10)", "true",
}, {
	bitwiseFunction("bit_and", bitwise{flip: math.MaxUint64}), "bit_and", "bit_and(x)",
	"The bits that all of the integers have.", "bit_and(qty) FILTER (WHERE item = 'ink')", "1",
}, {
	bitwiseFunction("bit_or", bitwise{}), "bit_or", "bit_or(x)", "The bits that any of the integers has.", "bit_or(qty)", "7",
}, {
	bitwiseFunction("bit_xor", bitwise{xor: true}), "bit_xor", "bit_xor(x)",
	"The bits that an odd number of the integers have.", "bit_xor(qty)", "5",
}}

// Lookup returns the function with the given lower-case name, or nil.
func Lookup(name string) *Function {
	for _, e := range Entries {
		for known := range strings.FieldsSeq(e.Names) {
			if known == name {
				return e.Func
			}
		}
	}
	return nil
}

// Names returns the names of all functions.
func Names() (names []string) {
	for _, e := range Entries {
		names = append(names, strings.Fields(e.Names)...)
	}
	slices.Sort(names)
	return names
}
