// Package sql parses standard streaming SQL, EventFlux's own forms and the FORMAT ... ENCODE spelling
// into one syntax tree. Every node knows where it was written.
package sql

import (
	"github.com/eventflux-go/eventflux/internal/diag"
	"github.com/eventflux-go/eventflux/vec"
)

// Ident is a name as it was spelt, without quotes. One that was left out is empty.
type Ident struct {
	Name string
	Span diag.Span
}

// Statement is a [*Create], [*Insert] or [*Advance].
type Statement interface{ statement() }

func (*Create) statement()  {}
func (*Insert) statement()  {}
func (*Advance) statement() {}

// Object is the word after CREATE.
type Object string

// The objects.
const (
	Stream Object = "STREAM"
	Table  Object = "TABLE"
	Source Object = "SOURCE"
	Sink   Object = "SINK"
)

// Create declares a stream or a table.
type Create struct {
	Object      Object
	Name        Ident
	IfNotExists bool
	Columns     []*Column // empty for a SINK, and when the columns come from a schema
	PrimaryKey  []Ident
	Watermark   *Watermark
	Includes    []*Include
	Query       *Select // what feeds a SINK
	With        []*Option
	Format      *Format
	// Broken marks a statement with a syntax error. Only its name can be relied on.
	Broken bool
}

// Column declares a column. A computed one has an expression, and may leave its type to it.
type Column struct {
	Name     Ident
	Type     vec.Type
	NotNull  bool
	Computed Expr
}

// Watermark is WATERMARK FOR column AS expr.
type Watermark struct {
	Column Ident
	Expr   Expr
}

// Include is INCLUDE what ['header' [type]] [AS column].
type Include struct {
	What   Ident // KEY, OFFSET, PARTITION, TIMESTAMP or HEADER, in capitals
	Header string
	Type   Ident // BYTEA or VARCHAR, in capitals
	As     Ident
}

// Option is key = value. The words of an unquoted key are joined with dots, in the case they were written.
type Option struct {
	Key, Value         string
	KeySpan, ValueSpan diag.Span
}

// Format is FORMAT envelope ENCODE encode (options) KEY ENCODE key. Its words are in capitals.
type Format struct {
	Envelope  Ident
	Encode    Ident
	Options   []*Option
	KeyEncode Ident
}

// Insert is a standing query, or rows to send. A bare SELECT has no target.
type Insert struct {
	Span    diag.Span
	Target  Ident
	Columns []Ident
	Query   *Select
	Values  []*Row
	// Broken marks a statement with a syntax error. Only its target can be relied on.
	Broken bool
}

// Row is one row of VALUES.
type Row struct {
	Span   diag.Span
	Values []Expr
}

// Advance is ADVANCE CLOCK BY duration.
type Advance struct {
	Span diag.Span
	By   Expr
}

// Select is a query.
type Select struct {
	Span     diag.Span // of the word SELECT
	Distinct bool
	Items    []*Item
	From     Relation // nil if there is no FROM
	Where    Expr
	GroupBy  []Expr
	Having   Expr
}

// Item is one entry of a select list.
type Item struct {
	Expr  Expr
	Alias Ident
}

// Relation is a [*Named], [*Subquery], [*Aliased], [*TableFunction] or [*Windowed].
type Relation interface{ relation() }

func (*Named) relation()         {}
func (*Subquery) relation()      {}
func (*Aliased) relation()       {}
func (*TableFunction) relation() {}
func (*Windowed) relation()      {}

// Named is a stream or table.
type Named struct{ Name Ident }

// Subquery is a query in parentheses.
type Subquery struct{ Query *Select }

// Aliased renames a relation, and perhaps its columns.
type Aliased struct {
	Input   Relation
	Alias   Ident
	Columns []Ident
}

// TableFunction is TUMBLE, HOP, CUMULATE or SESSION applied to a relation.
type TableFunction struct {
	Name        Ident
	Input       Relation
	PartitionBy []Expr
	Time        *Name
	Args        []*Item // the alias is the name of a named argument
}

// Windowed is relation [WHERE condition] WINDOW kind(args).
type Windowed struct {
	Input Relation
	Where Expr
	Kind  Ident
	Args  []Expr
}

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

// Star is * or relation.*.
type Star struct {
	At
	Relation Ident
}

// Call applies an operator or a function, whose name is in lower case.
type Call struct {
	At
	Func     Ident
	Args     []Expr
	Distinct bool
	Filter   Expr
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
