package bind

import (
	"slices"

	"github.com/eventflux-go/eventflux/internal/expr"
	"github.com/eventflux-go/eventflux/internal/scalar"
	"github.com/eventflux-go/eventflux/internal/sql"
	"github.com/eventflux-go/eventflux/vec"
)

// reachesIn reports whether a.b, which names no column, can be field b of a column a.
func (r *relation) reachesIn(n *sql.Name) bool {
	return r != nil && n.Relation.Name != "" && slices.ContainsFunc(r.columns, func(c column) bool {
		return sameName(c.Name, n.Relation.Name) && (c.Type.Kind.IsNested() || c.Type.Kind == vec.JSON)
	})
}

// asField returns a.b as the field of a column.
func asField(n *sql.Name) *sql.Call {
	return &sql.Call{At: n.At, Func: sql.Ident{Name: scalar.Field, Span: n.Column.Span}, Args: []sql.Expr{
		&sql.Name{At: sql.At{Span: n.Relation.Span}, Column: n.Relation},
		&sql.Literal{At: sql.At{Span: n.Column.Span}, Kind: vec.String, Text: n.Column.Name},
	}}
}

// fieldName returns the declared name of the field that e is, or "".
func fieldName(e *expr.Expr) string {
	if e == nil || e.Op != expr.Call || e.Name != scalar.Field {
		return ""
	}
	name, fields := e.Args[1].Value.Strings[0], e.Args[0].Type.Parts()
	if i := fields.Index(name); i >= 0 {
		return fields[i].Name
	}
	return name
}

// fieldItems expands a.*, which names no relation, to the fields of the ROW column a, if there is one.
func (in *scope) fieldItems(star *sql.Star) (items []item) {
	i := slices.IndexFunc(in.columns, func(c column) bool { return sameName(c.Name, star.Relation.Name) && c.Type.Kind == vec.Row })
	if i < 0 {
		return nil
	}
	for _, f := range in.columns[i].Type.Parts() {
		name := &sql.Name{At: star.At, Relation: star.Relation, Column: sql.Ident{Name: f.Name, Span: star.Span}}
		items = append(items, item{name: f.Name, span: star.Span, expr: in.call(asField(name))})
	}
	return items
}

const quantifierHint = "an array can be searched with x = ANY(a) and x <> ALL(a); else use array_min or array_max"

// misplaced has a hint for each word that looks like a function, but belongs elsewhere.
var misplaced = map[string]string{
	"unnest": "write FROM s CROSS JOIN UNNEST(...) AS name",
	"any":    quantifierHint, "some": quantifierHint, "all": quantifierHint,
}

// quantifiers gives the operator that a comparison and the word after it stand for.
var quantifiers = map[[2]string]string{{"=", "any"}: "= any", {"=", "some"}: "= any", {"<>", "all"}: "<> all"}

// unquantified returns x = ANY(a) and x <> ALL(a) as operators of x and a, and any other call as it is.
func unquantified(c *sql.Call) *sql.Call {
	if len(c.Args) != 2 {
		return c
	}
	if word, ok := c.Args[1].(*sql.Call); ok && len(word.Args) == 1 {
		if name := quantifiers[[2]string{c.Func.Name, word.Func.Name}]; name != "" {
			return &sql.Call{At: c.At, Func: sql.Ident{Name: name, Span: c.Func.Span}, Args: []sql.Expr{c.Args[0], word.Args[0]}}
		}
	}
	return c
}
