package sql

import (
	"github.com/eventflux-go/eventflux/internal/diag"
	"github.com/eventflux-go/eventflux/vec"
)

// Expr is an expression. Operators and special syntax are lowered to [*Call] and [*Case].
type Expr interface{ Where() diag.Span }

// At gives an expression its place in the text.
type At struct{ Span diag.Span }

// Where implements [Expr].
func (a At) Where() diag.Span { return a.Span }

// Literal is a constant. Kind is Null, Boolean, String, Bytes, or Decimal for any number.
type Literal struct {
	At
	Kind vec.Kind
	Text string
}

// Interval is a constant length of time: microseconds, or months if Kind is IntervalMonths.
type Interval struct {
	At
	Kind   vec.Kind
	Length int64
}

// Name refers to a column.
type Name struct {
	At
	Relation Ident
	Column   Ident
}

// Star is * or relation.*, perhaps without some columns.
type Star struct {
	At
	Relation Ident
	Except   []Ident
}

// Call applies an operator or a function, whose name is in lower case. "[]" is a subscript, "." takes the
// field that its second argument names, and "array" and "map" are also written with brackets.
type Call struct {
	At
	Func     Ident
	Args     []Expr
	Distinct bool
	Filter   Expr
	// OrderBy is written among the arguments, or else as WITHIN GROUP.
	OrderBy     []*Order
	WithinGroup bool
	IgnoreNulls bool
	Over        *Over
}

// Nested is a query within an expression: its one value, EXISTS, or whether Operator is true of Values and
// any of its rows, as in IN.
type Nested struct {
	At
	Query    *Select
	Exists   bool
	Values   []Expr
	Operator string
}

// Case gives the result of the first condition that is true.
type Case struct {
	At
	When, Then []Expr
	Else       Expr
}

// Cast converts a value. With Try, a failure gives NULL.
type Cast struct {
	At
	Value Expr
	Type  vec.Type
	Try   bool
	// Literal marks one that is written as a typed constant, such as DATE '2026-03-01'.
	Literal bool
}
