package infer

import (
	"context"
	"errors"
	"reflect"
	"slices"
	"strings"

	"github.com/eventflux-go/eventflux/internal/diag"
	"github.com/eventflux-go/eventflux/internal/sql"
	"github.com/eventflux-go/eventflux/vec"
)

// Query is a query whose inputs have been sampled.
type Query struct {
	*sql.Insert
	Inputs []*Input
}

// Prepare samples the inputs of a bare SELECT, and makes it read them as streams. A mistake in the query or the
// settings is a [*diag.List].
func Prepare(ctx context.Context, statement *sql.Insert, settings *Settings) (*Query, error) {
	q, problems := &Query{Insert: statement}, &diag.List{}
	for _, name := range q.Query.Reads {
		if strings.EqualFold(name.Name, Stdin) {
			q.input(sql.Ident{Name: Stdin, Span: name.Span}, settings)
		} else {
			problems.Errorf(name.Span, "there is no stream '%s'", name.Name).
				Hintf("put a path in single quotes, as in FROM 'orders.csv', or read FROM stdin")
		}
	}
	if err := problems.Err(); err != nil {
		return nil, err
	}
	visit(reflect.ValueOf(q.Query), func(v reflect.Value) {
		if files, ok := v.Interface().(*sql.Files); ok && v.Kind() == reflect.Interface {
			path := files.Path
			if path.Name == "-" || path.Name == "/dev/stdin" {
				path.Name = Stdin
			}
			stem, _ := nameParts(path.Name)
			q.input(path, settings)
			q.Query.Reads = append(q.Query.Reads, path)
			v.Set(reflect.ValueOf(&sql.Aliased{Input: &sql.Named{Name: path}, Alias: sql.Ident{Name: stem, Span: path.Span}}))
		}
	})
	for _, in := range q.Inputs {
		if err := in.survey(ctx); err != nil {
			return nil, err
		}
	}
	q.declareColumns(settings.Columns)
	q.findEventTimes()
	q.warn()
	if key := unusedOption(settings.Options, q.Inputs); key != "" {
		problems.Errorf(diag.Span{}, "--option %s would have no effect, since no input of this query has it", key)
	}
	return q, problems.Err()
}

func (q *Query) input(path sql.Ident, settings *Settings) {
	if !slices.ContainsFunc(q.Inputs, func(in *Input) bool { return in.Path == path.Name }) {
		q.Inputs = append(q.Inputs, &Input{Settings: settings, Path: path.Name, span: path.Span})
	}
}

// Statements returns the app.
func (q *Query) Statements() (all []sql.Statement) {
	for _, in := range q.Inputs {
		all = append(all, in.declaration())
	}
	return append(all, q.Insert)
}

// IsLive reports whether some input has a watermark that moves before its end.
func (q *Query) IsLive() bool {
	return slices.ContainsFunc(q.Inputs, func(in *Input) bool {
		return in.eventTime != "" && in.delayMicros() != boundedDelay
	})
}

// Explain rewrites the hints of the app's mistakes that speak of declarations, which the user did not write.
func (q *Query) Explain(err error) error {
	problems, ok := errors.AsType[*diag.List](err)
	if !ok {
		return err
	}
	for _, p := range problems.Problems {
		switch {
		case strings.Contains(p.Hint, "timestamp-unit"):
			p.Hintf("for epoch numbers add --option timestamp-unit=ms (or s, us, ns); for text, --option date-format=PATTERN")
		case strings.HasPrefix(p.Message, "there is no column") && !strings.HasPrefix(p.Hint, "did you mean"):
			p.Hint = strings.TrimPrefix(p.Hint+"; if it only comes after the sample, add --column 'NAME TYPE' or --sample all", "; ")
		}
	}
	return problems
}

func (q *Query) having(column string) []*Input {
	return slices.DeleteFunc(slices.Clone(q.Inputs), func(in *Input) bool { return in.schema.Index(column) < 0 })
}

func (q *Query) declareColumns(declared []*sql.Column) {
	for _, c := range declared {
		inputs := q.having(c.Name.Name)
		if len(inputs) == 0 {
			inputs = q.Inputs
		}
		for _, in := range inputs {
			in.setColumn(vec.Field{Name: c.Name.Name, Type: c.Type})
		}
	}
	// An empty input has whatever the query asks of it, in the type that fits anywhere.
	for _, in := range q.Inputs {
		if len(in.schema) > 0 {
			continue
		}
		for _, name := range find[*sql.Name](q.Query) {
			if name.Relation.Name != "" || len(q.having(name.Column.Name)) == 0 {
				in.setColumn(vec.Field{Name: name.Column.Name})
			}
		}
		if len(in.schema) == 0 {
			in.setColumn(vec.Field{Name: "column1"})
		}
	}
}

// warn tells of the guesses that could change the answer. Text sorts and compares otherwise than numbers and dates.
func (q *Query) warn() {
	names := find[*sql.Name](q.Query)
	for _, cast := range find[*sql.Cast](q.Query) {
		names = slices.DeleteFunc(names, func(n *sql.Name) bool { return cast.Value == sql.Expr(n) })
	}
	for _, in := range q.Inputs {
		for _, f := range in.schema {
			if doubt := in.doubts[f.Name]; doubt != "" && (q.selectsAll() || slices.ContainsFunc(names, func(n *sql.Name) bool {
				return strings.EqualFold(n.Column.Name, f.Name)
			})) {
				in.notes = append(in.notes, "column '"+f.Name+"' is read as text, since "+doubt)
			}
		}
		for _, note := range in.notes {
			in.Log.Warn(in.Path + ": " + note)
		}
	}
}

func (q *Query) selectsAll() bool {
	return slices.ContainsFunc(find[*sql.Item](q.Query), func(item *sql.Item) bool {
		_, isStar := item.Expr.(*sql.Star)
		return isStar
	})
}

// findEventTimes makes a column the event time if a window is over it, or else if an OVER is ordered by it.
func (q *Query) findEventTimes() {
	for _, f := range find[*sql.TableFunction](q.Query) {
		inputs := q.having(f.Time.Column.Name)
		if named := slices.DeleteFunc(slices.Clone(inputs), func(in *Input) bool {
			return !slices.ContainsFunc(find[*sql.Named](f), func(n *sql.Named) bool { return strings.EqualFold(n.Name.Name, in.Path) })
		}); len(named) > 0 {
			inputs = named
		}
		for _, in := range inputs {
			in.timeBy(f.Time.Column.Name, true)
		}
	}
	for _, over := range find[*sql.Over](q.Query) {
		if len(over.OrderBy) == 0 {
			continue
		}
		if name, ok := over.OrderBy[0].Expr.(*sql.Name); ok {
			for _, in := range q.having(name.Column.Name) {
				if in.delayMicros() != boundedDelay { // or else it is sorted at the end, which keeps rows with no time
					in.timeBy(name.Column.Name, false)
				}
			}
		}
	}
}

// timeBy makes a column the event time, if it can be one. If it must be, dates and epoch numbers can too.
func (in *Input) timeBy(column string, must bool) {
	field := in.schema[in.schema.Index(column)]
	kind, hasUnit := field.Type.Kind, in.Options[in.format.Name+".timestamp-unit"] != ""
	if must && (kind == vec.Date || kind == vec.Null || kind.IsNumber() && hasUnit) {
		field.Type = vec.Timestamp.Type()
		in.setColumn(field)
	}
	if in.eventTime == "" && (must || field.Type.Kind.IsTimestamp()) {
		in.eventTime = field.Name
	}
}

// find returns the nodes of one type within a syntax tree.
func find[T any](tree any) (found []T) {
	visit(reflect.ValueOf(tree), func(v reflect.Value) {
		if node, ok := v.Interface().(T); ok && v.Kind() == reflect.Pointer {
			found = append(found, node)
		}
	})
	return found
}

// visit calls f for each pointer and interface in a syntax tree. It reflects so that it misses no kind of node.
func visit(v reflect.Value, f func(reflect.Value)) {
	switch v.Kind() {
	case reflect.Pointer, reflect.Interface:
		if !v.IsNil() {
			f(v)
			visit(v.Elem(), f)
		}
	case reflect.Slice:
		for i := range v.Len() {
			visit(v.Index(i), f)
		}
	case reflect.Struct:
		for _, field := range v.Fields() {
			if field.CanInterface() && field.Type() != reflect.TypeFor[diag.Span]() {
				visit(field, f)
			}
		}
	default:
	}
}
