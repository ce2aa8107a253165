// Package sql parses standard streaming SQL, EventFlux's own forms and the FORMAT ... ENCODE spelling
// into one syntax tree. Every node knows where it was written.
package sql

import (
	"iter"

	"github.com/eventflux-go/eventflux/internal/diag"
	"github.com/eventflux-go/eventflux/vec"
)

// Ident is a name as it was spelt, without quotes. One that was left out is empty.
type Ident struct {
	Name string
	Span diag.Span
}

// Statement is a [*Create], [*Function], [*Insert], [*Advance], [*Expect] or [*EndInput].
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
	View   Object = "VIEW"
)

// Create declares a stream or a table.
type Create struct {
	Object      Object
	Name        Ident
	IfNotExists bool
	Columns     []*Column // empty for a SINK, and when the columns come from a schema
	Star        bool      // asks for a schema's columns besides
	PrimaryKey  []Ident
	ViewColumns []Ident
	Watermark   *Watermark
	Includes    []*Include
	Query       *Select // what feeds a SINK or VIEW
	With        []*Option
	Format      *Format
	Trigger     *Trigger
	Aggregation *Aggregation
	// Materialized says that a view was declared so.
	Materialized bool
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
	Values  Rows
	Edit    *Edit
	// Broken marks a statement with a syntax error. Only its target can be relied on.
	Broken bool
}

// Rows are those of VALUES.
type Rows struct {
	Count int
	// All parses them anew, so that a large script never exists as a tree. It is nil if there are none.
	All iter.Seq[*Row]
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
