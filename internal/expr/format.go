package expr

import (
	"strings"
	"unicode"

	"github.com/eventflux-go/eventflux/internal/scalar"
	"github.com/eventflux-go/eventflux/vec"
	"github.com/eventflux-go/eventflux/vec/text"
)

// Names of the calls that convert a value to the expression's type.
const (
	CastName    = "cast"
	TryCastName = "try_cast"
)

// String returns e much as SQL would write it.
func (e *Expr) String() string {
	switch e.Op {
	case Column:
		return e.Name
	case Const:
		return e.literal()
	case And:
		return e.joinOperands(" AND ")
	case Or:
		return e.joinOperands(" OR ")
	case Coalesce:
		return "coalesce(" + Join(e.Args) + ")"
	case Case:
		parts := []string{"CASE"}
		for i := 0; i+1 < len(e.Args); i += 2 {
			parts = append(parts, "WHEN", e.Args[i].String(), "THEN", e.Args[i+1].String())
		}
		return strings.Join(append(parts, "ELSE", e.Args[len(e.Args)-1].String(), "END"), " ")
	}
	switch {
	case e.Func.Identity:
		return e.Args[0].String()
	case e.Name == CastName || e.Name == TryCastName:
		return strings.ToUpper(e.Name) + "(" + e.Args[0].String() + " AS " + e.Type.String() + ")"
	case e.Name == scalar.Subscript:
		return e.Args[0].String() + "[" + e.Args[1].String() + "]"
	case e.Name == scalar.Field:
		return e.Args[0].String() + "." + e.Args[1].Value.Strings[0]
	case e.isInfix():
		return e.joinOperands(" " + e.Name + " ")
	}
	return e.Name + "(" + Join(e.Args) + ")"
}

// Join lists expressions with commas between them.
func Join(exprs []*Expr) string {
	parts := make([]string, len(exprs))
	for i, e := range exprs {
		parts[i] = e.String()
	}
	return strings.Join(parts, ", ")
}

func (e *Expr) isInfix() bool {
	return e.Op == And || e.Op == Or || e.Op == Call && len(e.Args) == 2 && !unicode.IsLetter(rune(e.Name[0])) &&
		e.Name != scalar.Subscript && e.Name != scalar.Field
}

func (e *Expr) joinOperands(operator string) string {
	parts := make([]string, len(e.Args))
	for i, arg := range e.Args {
		if parts[i] = arg.String(); arg.isInfix() {
			parts[i] = "(" + parts[i] + ")"
		}
	}
	return strings.Join(parts, operator)
}

func (e *Expr) literal() string {
	if e.Value.IsNull(0) {
		return "NULL"
	}
	value, kind := string(text.NewPrinter(e.Type, text.SQL).Append(nil, e.Value, 0)), e.Type.Kind
	if kind == vec.Boolean || kind.IsNumber() {
		return value
	}
	value = "'" + strings.ReplaceAll(value, "'", "''") + "'"
	if kind == vec.String {
		return value
	}
	return strings.Fields(kind.String())[0] + " " + value
}
