package bind

import (
	"slices"
	"strings"

	"github.com/eventflux-go/eventflux/internal/aggregate"
	"github.com/eventflux-go/eventflux/internal/diag"
	"github.com/eventflux-go/eventflux/internal/expr"
	"github.com/eventflux-go/eventflux/internal/plan"
	"github.com/eventflux-go/eventflux/internal/scalar"
	"github.com/eventflux-go/eventflux/internal/sql"
	"github.com/eventflux-go/eventflux/vec"
)

// specialArity gives the number of arguments of each function that the binder lowers by itself; -1 is any.
var specialArity = map[string]int{
	"coalesce": -1, "ifnull": 2, "nvl": 2, "default": 2, "nullif": 2, "if": 3, "iif": 3, "eventtimestamp": 0,
}

func (in *scope) call(c *sql.Call) *expr.Expr {
	c = unquantified(c)
	name := c.Func.Name
	if isWindowCall(c) {
		return in.windowCall(c)
	}
	if e, is := in.groupBound(c); is {
		return e
	}
	if name == "grouping" || name == "grouping_id" {
		return in.groupingBits(c)
	}
	if f, implied := in.aggregateOf(c); f != nil {
		if in.grouping != nil {
			return in.grouping.bindCall(f, implied)
		}
		problem := in.problems.Errorf(c.Func.Span, "an aggregate cannot be used in %s", in.place)
		if in.place == "WHERE" {
			problem.Hintf("use HAVING")
		}
		return nil
	}
	if c.OrderBy != nil || c.IgnoreNulls {
		in.problems.Errorf(c.Func.Span, "only an aggregate takes ORDER BY or IGNORE NULLS, and '%s' is not one", name).Suggest(name, aggregate.Names())
		return nil
	}
	if c.Distinct || c.Filter != nil {
		in.problems.Errorf(c.Func.Span, "only an aggregate takes DISTINCT or FILTER, and '%s' is not one", name).Suggest(name, aggregate.Names())
		return nil
	}
	if name == "and" || name == "or" {
		return in.junction(c)
	}
	if isLongIn(c) {
		return in.longIn(c)
	}
	if arity, ok := specialArity[name]; ok {
		if len(c.Args) != arity && (arity >= 0 || len(c.Args) == 0) {
			in.problems.Errorf(c.Span, "%s takes %s", name, strings.Replace(plural(arity, "argument"), "-1", "one or more", 1))
			return nil
		}
		return in.special(c)
	}
	args, ok := in.bindAll(c.Args, in.bind)
	if own := in.functions.find(name); own != nil {
		if ok {
			return in.callOwn(own, args, c)
		}
	} else if f := scalar.Lookup(name); f == nil {
		in.unknownFunction(c.Func)
	} else if ok {
		return in.apply(f, args, c)
	}
	return nil
}

func (in *scope) unknownFunction(name sql.Ident) {
	known := slices.Concat(scalar.Names(), aggregate.Names(), in.functions.names())
	for special := range specialArity {
		known = append(known, special)
	}
	slices.Sort(known)
	problem := in.problems.Errorf(name.Span, "there is no function '%s'", name.Span.Text()).Suggest(name.Name, known)
	if hint := misplaced[name.Name]; hint != "" {
		problem.Hintf("%s", hint)
	}
	if kind, _, _ := strings.Cut(name.Name, "_"); parameters[plan.WindowKind(kind)] != nil {
		problem.Hintf("write FROM TABLE(%s(TABLE s, DESCRIPTOR(ts), ...)) and GROUP BY window_start, window_end", strings.ToUpper(kind))
	}
}

func argsOf(exprs []*expr.Expr) []scalar.Arg {
	args := make([]scalar.Arg, len(exprs))
	for i, e := range exprs {
		args[i] = scalar.Arg{Type: e.Type, Const: e.Value}
	}
	return args
}

// overload picks the form of a function that takes some arguments.
func (in *scope) overload(f *scalar.Function, args []*expr.Expr, written *sql.Call) *scalar.Bound {
	bound, err := f.Bind(argsOf(args))
	if err != nil && in.request != nil {
		bound, err = in.bindUnquoted(f, args, err)
	}
	if err != nil {
		in.problems.Errorf(written.Func.Span, "%v", err)
		return nil
	}
	return bound
}

func (in *scope) apply(f *scalar.Function, args []*expr.Expr, written *sql.Call) *expr.Expr {
	bound := in.overload(f, args, written)
	if bound == nil {
		return nil
	}
	for i, param := range bound.Params {
		if args[i] = in.coerce(args[i], param, written.Args[i].Where()); args[i] == nil {
			return nil
		}
	}
	return fold(expr.Apply(f.Name, bound, args...))
}

// fold leaves a constant failure, such as 1 / 0, to the rows that come to it.
func fold(e *expr.Expr) *expr.Expr {
	folded, _ := expr.Fold(e)
	return folded
}

func (in *scope) junction(c *sql.Call) *expr.Expr {
	args, ok := in.bindAll(c.Args, in.condition)
	if !ok {
		return nil
	}
	op := expr.And
	if c.Func.Name == "or" {
		op = expr.Or
	}
	return fold(&expr.Expr{Op: op, Type: vec.Boolean.Type(), Args: args})
}

func (in *scope) special(c *sql.Call) *expr.Expr {
	switch c.Func.Name {
	case "if", "iif":
		return in.choice(&sql.Case{At: c.At, When: c.Args[:1], Then: c.Args[1:2], Else: c.Args[2]})
	case "nullif":
		equal := &sql.Call{At: c.At, Func: sql.Ident{Name: "=", Span: c.Func.Span}, Args: c.Args}
		return in.choice(&sql.Case{At: c.At, When: []sql.Expr{equal}, Then: []sql.Expr{&sql.Literal{At: c.At}}, Else: c.Args[0]})
	case "eventtimestamp":
		if column := in.stamp(); column != plan.NoColumn {
			return in.coerce(in.column(column), vec.BigInt.Type(), c.Span)
		}
		return in.apply(scalar.Lookup("currenttimemillis"), nil, c)
	}
	args := in.unified(c.Args, c.Span)
	if args == nil {
		return nil
	}
	return fold(&expr.Expr{Op: expr.Coalesce, Type: args[0].Type, Args: args})
}

// stamp returns the column with each row's own event time, even where that has fallen behind the watermark.
func (r *relation) stamp() int {
	if column := slices.IndexFunc(r.columns, func(c column) bool { return c.isStamp }); column >= 0 {
		return column
	}
	if r.window != nil && r.window.Windowing != nil {
		return r.window.Time
	}
	return r.eventTime()
}

// stamped notes each row's time before it enters a window, if the query asks for that.
func (s *selection) stamped(r *relation) *relation {
	if r == nil || r.window != nil || r.updating || !s.readsEventTimestamp() {
		return r
	}
	stamp := r.compute(s.scopeOf(r, "").special(&sql.Call{Func: sql.Ident{Name: "eventtimestamp"}}))
	r.columns[stamp].isStamp = true
	return r
}

func (in *scope) choice(c *sql.Case) *expr.Expr {
	otherwise := c.Else
	if otherwise == nil {
		otherwise = &sql.Literal{At: c.At}
	}
	conditions, ok := in.bindAll(c.When, in.condition)
	results := in.unified(append(slices.Clip(c.Then), otherwise), c.Span)
	if !ok || results == nil {
		return nil
	}
	e := &expr.Expr{Op: expr.Case, Type: results[0].Type}
	for i, condition := range conditions {
		e.Args = append(e.Args, condition, results[i])
	}
	e.Args = append(e.Args, results[len(conditions)])
	return fold(e)
}

// unified binds alternatives, and widens them to one type.
func (in *scope) unified(written []sql.Expr, whole diag.Span) []*expr.Expr {
	all, ok := in.bindAll(written, in.bind)
	if !ok {
		return nil
	}
	t, ok := scalar.Unify(argsOf(all))
	if !ok {
		var types []string
		for _, e := range all {
			if e.Type.Kind != vec.Null && !slices.Contains(types, e.Type.String()) {
				types = append(types, e.Type.String())
			}
		}
		in.problems.Errorf(whole, "these results have no common type: %s", strings.Join(types, ", ")).Hintf("convert them with CAST")
		return nil
	}
	for i, e := range all {
		if all[i] = in.coerce(e, t, written[i].Where()); all[i] == nil {
			return nil
		}
	}
	return all
}
