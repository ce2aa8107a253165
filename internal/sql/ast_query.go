package sql

import "github.com/eventflux-go/eventflux/internal/diag"

// Select is a query. If it has a Set, that stands in place of the clauses from Distinct to Qualify.
type Select struct {
	Span diag.Span // of the word SELECT
	With []*NamedQuery
	Set  *SetOperation

	Distinct bool
	Items    []*Item
	From     Relation // nil if there is no FROM
	Where    Expr
	GroupBy  []Expr
	// Sets lists the grouping sets, if there are several, by the places of their keys in GroupBy.
	Sets [][]int
	// GroupWindow is the call of TUMBLE, HOP or SESSION that GROUP BY had. It has become a table function.
	GroupWindow *Call
	Having      Expr
	Windows     []*NamedWindow
	Qualify     Expr

	OrderBy       []*Order
	Limit, Offset Expr
	Rate          *Rate // only of a statement's own query

	// Reads has the name of each stream that the query reads anywhere within it. Only a statement's own
	// query has it.
	Reads []Ident
	// Partition is the PARTITION WITH that a statement's own query stands in, or nil.
	Partition *Partition
}

// NamedQuery is one query of a WITH clause.
type NamedQuery struct {
	Name    Ident
	Columns []Ident
	Query   *Select
}

// SetOperation is UNION, INTERSECT or EXCEPT, in capitals.
type SetOperation struct {
	Operator Ident
	All      bool
	Operands []*Select
}

// Order is one key of an ORDER BY.
type Order struct {
	Expr       Expr
	Descending bool
	// NullsFirst is as written, or else such that NULL sorts as the largest value.
	NullsFirst bool
}

// NamedWindow is WINDOW name AS (...).
type NamedWindow struct {
	Name Ident
	Over *Over
}

// Over is the window of a function.
type Over struct {
	Span        diag.Span
	Base        Ident // the named window that it is or extends
	PartitionBy []Expr
	OrderBy     []*Order
	Frame       *Frame
}

// Frame is ROWS or RANGE BETWEEN start AND end.
type Frame struct {
	Span       diag.Span
	Rows       bool
	Start, End Bound
}

// Bound is one end of a frame: the current row, or else Offset rows or time away, without limit if that is nil.
type Bound struct {
	Current, Following bool
	Offset             Expr
}

// Item is one entry of a select list.
type Item struct {
	Expr  Expr
	Alias Ident
}

// Relation is what FROM reads.
type Relation interface{ relation() }

func (*Named) relation()         {}
func (*Subquery) relation()      {}
func (*Aliased) relation()       {}
func (*TableFunction) relation() {}
func (*Windowed) relation()      {}
func (*Join) relation()          {}
func (*Versioned) relation()     {}
func (*Unnest) relation()        {}
func (*Files) relation()         {}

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
	Where       Expr // keeps rows out of the windows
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

// JoinKind says which rows of a join survive without a partner.
type JoinKind string

// The kinds. A comma and CROSS JOIN are Inner, without a condition.
const (
	Inner JoinKind = "INNER"
	Left  JoinKind = "LEFT"
	Right JoinKind = "RIGHT"
	Full  JoinKind = "FULL"
	Semi  JoinKind = "SEMI"
	Anti  JoinKind = "ANTI"
)

// Join pairs the rows of two relations.
type Join struct {
	Span        diag.Span // of its keywords
	Kind        JoinKind
	AsOf        bool
	Left, Right Relation
	On          Expr
	Using       []Ident
	Natural     bool
}

// Versioned is table FOR SYSTEM_TIME AS OF time.
type Versioned struct {
	Input Relation
	Time  Expr
}

// Unnest is UNNEST(value) [WITH ORDINALITY].
type Unnest struct {
	Span       diag.Span
	Value      Expr
	Ordinality bool
}

// Files is a path or glob in quotes.
type Files struct{ Path Ident }
