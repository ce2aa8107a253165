package bind

import (
	"cmp"
	"slices"
	"strconv"
	"strings"

	"github.com/eventflux-go/eventflux/internal/diag"
	"github.com/eventflux-go/eventflux/internal/expr"
	"github.com/eventflux-go/eventflux/internal/scalar"
	"github.com/eventflux-go/eventflux/internal/sql"
	"github.com/eventflux-go/eventflux/vec"
)

// scope binds expressions over the columns of a relation.
type scope struct {
	*binder
	*relation
	// grouping takes aggregate calls. Where it is nil, place names the clause that allows none.
	grouping *grouping
	place    string
	// aliases are the select items that HAVING may name.
	aliases []item
	// selection takes the values that need a node of their own, and outer has the columns of the query around
	// it. Either is nil where those cannot be used.
	selection *selection
	outer     *relation
	parts     int
}

// mostParts bounds an expression once BETWEEN, NULLIF and CASE have repeated their subjects, which
// nesting them makes exponential.
const mostParts = 1 << 20

func (b *binder) scopeOf(r *relation, place string) *scope {
	return &scope{binder: b, relation: r, place: place}
}

func (s *selection) scopeWithin(r *relation, place string) *scope {
	return &scope{binder: s.binder, relation: r, place: place, selection: s}
}

func (in *scope) bind(written sql.Expr) *expr.Expr {
	if in.parts++; in.parts >= mostParts {
		if in.parts == mostParts {
			in.problems.Errorf(written.Where(), "this expression expands to more than %d parts", mostParts)
		}
		return nil
	}
	if e, known := in.navigated[written]; known {
		return e
	}
	switch written := written.(type) {
	case *sql.Literal:
		return in.literal(written)
	case *sql.Interval:
		return expr.Constant(written.Kind.Type(), written.Length)
	case *sql.Parameter:
		return in.parameter(written)
	case *sql.Name:
		return in.name(written)
	case *sql.Call:
		return in.call(written)
	case *sql.Nested:
		return in.nested(written)
	case *sql.Case:
		return in.choice(written)
	case *sql.Cast:
		if written.Literal {
			return in.coerce(in.bind(written.Value), written.Type, written.Span)
		}
		e, _ := in.cast(in.bind(written.Value), written.Type, written.Try, written.Span)
		return e
	}
	in.problems.Errorf(written.Where(), "* can only be a whole item of a select list with FROM")
	return nil
}

func (in *scope) bindAll(written []sql.Expr, bind func(sql.Expr) *expr.Expr) (all []*expr.Expr, ok bool) {
	for _, w := range written {
		all = append(all, bind(w))
	}
	return all, !slices.Contains(all, nil)
}

func (in *scope) condition(written sql.Expr) *expr.Expr {
	e := in.bind(written)
	if e != nil && e.Type.Kind != vec.Boolean && e.Type.Kind != vec.Null {
		in.problems.Errorf(written.Where(), "expected a condition, and this is %v", e.Type)
		return nil
	}
	return in.coerce(e, vec.Boolean.Type(), written.Where())
}

func (in *scope) literal(l *sql.Literal) *expr.Expr {
	switch l.Kind {
	case vec.Null:
		return expr.Null(l.Kind.Type())
	case vec.Boolean:
		return expr.Constant(l.Kind.Type(), sameName(l.Text, "true"))
	case vec.Decimal:
		return in.number(l)
	}
	return expr.Constant(l.Kind.Type(), l.Text)
}

// number gives a literal the narrowest type that holds it exactly, or DOUBLE if it has an exponent.
func (in *scope) number(l *sql.Literal) *expr.Expr {
	if n, err := strconv.ParseInt(l.Text, 10, 64); err == nil && n == int64(int32(n)) {
		return expr.Constant(vec.Int.Type(), n)
	} else if err == nil {
		return expr.Constant(vec.BigInt.Type(), n)
	}
	t := vec.Double.Type()
	whole, fraction, _ := strings.Cut(strings.TrimPrefix(l.Text, "-"), ".")
	if digits := max(len(strings.TrimLeft(whole, "0")), 1) + len(fraction); !strings.ContainsAny(l.Text, "eE") && digits <= vec.MaxDecimalDigits {
		t = vec.Type{Kind: vec.Decimal, Precision: uint8(digits), Scale: uint8(len(fraction))}
	}
	return in.coerce(expr.Constant(vec.String.Type(), l.Text), t, l.Span)
}

func (in *scope) column(index int) *expr.Expr {
	c := in.columns[index]
	return &expr.Expr{Op: expr.Column, Type: c.Type, Name: cmp.Or(c.Name, c.label), Index: index}
}

func (in *scope) name(n *sql.Name) *expr.Expr {
	var visible, hidden []int
	var candidates []string
	for i, c := range in.columns {
		if n.Relation.Name != "" && !sameName(c.relation, n.Relation.Name) || c.Name == "" {
			continue
		}
		switch candidates = append(candidates, c.Name); {
		case !sameName(c.Name, n.Column.Name):
		case c.hidden:
			hidden = append(hidden, i)
		default:
			visible = append(visible, i)
		}
	}
	found := append(visible, hidden...) //nolint:gocritic // visible keeps its length.
	alias := slices.IndexFunc(in.aliases, func(it item) bool { return n.Relation.Name == "" && sameName(it.name, n.Column.Name) })
	switch {
	case alias >= 0 && (found == nil || !in.grouping.isKey(in.column(found[0]))):
		return in.aliases[alias].expr
	case len(visible) > 1:
		in.problems.Errorf(n.Span, "more than one column is called '%s'", n.Column.Name).Hintf("say which, as in a.%s, or give them different aliases", n.Column.Name)
	case found != nil:
		return in.column(found[0])
	case in.outer != nil && in.outer.has(n):
		e := in.scopeOf(in.outer, in.place).name(n)
		if e != nil {
			e.Index = -1 - e.Index
		}
		return e
	case in.reachesIn(n) || in.outer.reachesIn(n):
		return in.call(asField(n))
	case n.Relation.Name != "" && candidates == nil:
		in.unknownRelation(n.Relation)
	default:
		in.unknownColumn(n.Column, candidates)
	}
	return nil
}

func (r *relation) has(n *sql.Name) bool {
	return slices.ContainsFunc(r.columns, func(c column) bool {
		return sameName(c.Name, n.Column.Name) && (n.Relation.Name == "" || sameName(c.relation, n.Relation.Name))
	})
}

func (in *scope) unknownColumn(name sql.Ident, candidates []string) {
	const mostListed = 12
	problem := in.problems.Errorf(name.Span, "there is no column '%s'", name.Name)
	switch {
	case strings.HasPrefix(name.Span.Text(), `"`):
		problem.Hintf("double quotes make a name; text takes single quotes")
	case 0 < len(candidates) && len(candidates) <= mostListed:
		problem.Hintf("the columns are %s", strings.Join(candidates, ", "))
	}
	problem.Suggest(name.Name, candidates)
}

func (in *scope) unknownRelation(name sql.Ident) {
	var names []string
	for _, c := range in.columns {
		names = append(names, c.relation)
	}
	in.problems.Errorf(name.Span, "nothing in FROM is called '%s'", name.Name).Suggest(name.Name, names)
}

// cast converts a value. For a constant that cannot be converted it also returns why.
func (b *binder) cast(e *expr.Expr, to vec.Type, try bool, at diag.Span) (*expr.Expr, error) {
	if e == nil || e.Type == to {
		return e, nil
	}
	b.request.noteConversion(e, to)
	if bytes := b.request.hexBytes(e, to); bytes != nil {
		return bytes, nil
	}
	key := conversion{e.Type, to, try}
	if b.casts[key] == nil {
		f, err := scalar.Cast(e.Type, to, try)
		if err != nil {
			b.problems.Errorf(at, "%v", err)
			return nil, nil
		}
		name := expr.CastName
		if try {
			name = expr.TryCastName
		}
		if b.casts == nil {
			b.casts = map[conversion]func(*expr.Expr) (*expr.Expr, error){}
		}
		b.casts[key] = expr.Folder(name, f)
	}
	return b.casts[key](e)
}

type conversion struct {
	from, to vec.Type
	try      bool
}

// coerce is a conversion that is not written as CAST. Text is then a literal of the other type, so one
// that cannot be read is a mistake in the query and not the failure of a row.
func (b *binder) coerce(e *expr.Expr, to vec.Type, at diag.Span) *expr.Expr {
	converted, err := b.cast(e, to, false, at)
	if err != nil && e.Type.Kind == vec.String {
		b.problems.Errorf(at, "%v", err)
		return nil
	}
	return converted
}
