package scalar

import (
	"slices"
	"strings"
	"sync"
)

// operatorGroup holds what is written as a symbol or as keywords, and cannot be called by name.
const operatorGroup = "Operators"

// All returns every function and operator, in the order of the reference.
var All = sync.OnceValue(func() (all []*Function) {
	add := func(group string, lists ...[]*Function) {
		for _, f := range slices.Concat(lists...) {
			f.Group = group
			all = append(all, f)
		}
	}
	add(operatorGroup, arithmeticOperators(), comparisonOperators(), textOperators(), patternOperators(), timeOperators(),
		nestedOperators(), jsonOperators())
	add("Conditions", conditionalFunctions())
	add("Numbers", numberFunctions(), mathFunctions(), bitFunctions())
	add("Text", textFunctions(), searchFunctions())
	add("Patterns", patternFunctions())
	add("Encodings and hashes", encodingFunctions(), urlFunctions())
	add("Dates and times", clockFunctions(), timeFunctions(), timeTextFunctions())
	add("Rows, arrays and maps", nestedFunctions(), arrayFunctions(), mapFunctions())
	add("JSON", jsonFunctions(), jsonShapeFunctions())
	return all
})

var byName = sync.OnceValue(func() map[string]*Function {
	functions := map[string]*Function{}
	for _, f := range All() {
		functions[f.Name] = f
		for _, alias := range f.Aliases {
			functions[alias] = f
		}
	}
	return functions
})

// Lookup returns the function or operator with a lower-case name or alias, or nil.
func Lookup(name string) *Function { return byName()[name] }

// Names returns the names and aliases of the functions, in order and without the operators.
func Names() (names []string) {
	for name, f := range byName() {
		if f.Group != operatorGroup {
			names = append(names, name)
		}
	}
	slices.Sort(names)
	return names
}

// define declares a function. Commas separate its name and aliases, and " => " the example and its result.
func define(names, doc, example string, forms ...form) *Function {
	all := strings.Split(names, ", ")
	f := &Function{Name: all[0], Aliases: all[1:], Doc: doc}
	f.Example, f.Result, _ = strings.Cut(example, " => ")
	for _, form := range forms {
		f.Signatures = append(f.Signatures, form.show(f.Name))
	}
	f.Bind = func(args []Arg) (*Bound, error) { return resolve(f, forms, args) }
	return f
}
