package sql

import "github.com/eventflux-go/eventflux/internal/diag"

func (*Recognize) relation() {}
func (*Pattern) relation()   {}

// Recognize is relation MATCH_RECOGNIZE (...).
type Recognize struct {
	Span        diag.Span // of its keyword
	Input       Relation
	PartitionBy []Expr
	OrderBy     []*Order
	Measures    []*Item
	AllRows     bool
	// Skip is PAST, NEXT, FIRST or LAST, and the last two go to the variable SkipTo.
	Skip   string
	SkipTo Ident
	Term   *Term
	Within Expr
	Define []*Item
}

// Pattern is PATTERN (...) or SEQUENCE (...).
type Pattern struct {
	Span            diag.Span // of its keyword
	Sequence, Every bool
	Term            *Term
	Within          []Expr // all of which hold
	WithinEvents    int
	PartitionBy     []Expr
}

// Term is a part of a pattern: a step, or else some Parts that Operator joins.
type Term struct {
	Span diag.Span
	// Operator is "->", "AND" or "OR".
	Operator string
	Parts    []*Term

	// Name is a variable, or the alias of Stream.
	Name, Stream Ident
	Filter       Expr
	// AbsentFor is set for NOT stream FOR duration.
	AbsentFor Expr

	// Min and Max count its repeats. Max is negative if they have no limit.
	Min, Max  int
	Reluctant bool
	// Counted says that they are written in braces.
	Counted bool
}
