package bind

import (
	"fmt"
	"math"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"sync"

	"github.com/eventflux-go/eventflux/internal/aggregate"
	"github.com/eventflux-go/eventflux/internal/cron"
	"github.com/eventflux-go/eventflux/internal/expr"
	"github.com/eventflux-go/eventflux/internal/plan"
	"github.com/eventflux-go/eventflux/internal/sql"
	"github.com/eventflux-go/eventflux/vec"
)

// keptKind is a kind of WINDOW clause that holds rows by a rule.
type keptKind struct {
	kind         plan.KeepKind
	params       string
	fewest, most int
	read         func(*keptArgs) bool
}

// keptKinds returns them by their names in lower case. Outside a join, those in clauseKinds have cheaper operators.
func keptKinds() map[string]keptKind {
	return map[string]keptKind{
		"length":            {plan.KeepLength, "rows", 1, 1, (*keptArgs).count},
		"expression":        {plan.KeepLength, "'count() <= rows'", 1, 1, (*keptArgs).countExpression},
		"time":              {plan.KeepTime, "size", 1, 1, (*keptArgs).length},
		"sliding":           {plan.KeepTime, "size [, step]", 1, 2, (*keptArgs).sliding},
		"delay":             {plan.KeepTime, "time", 1, 1, (*keptArgs).length},
		"externaltime":      {plan.KeepExternalTime, "column, size", 2, 2, (*keptArgs).external},
		"sort":              {plan.KeepSorted, "rows, column [, 'asc' or 'desc'], ...", 2, math.MaxInt, (*keptArgs).sorted},
		"unique":            {plan.KeepUnique, "column, ...", 1, math.MaxInt, (*keptArgs).key},
		"firstunique":       {plan.KeepFirstUnique, "column, ...", 1, math.MaxInt, (*keptArgs).key},
		"frequent":          {plan.KeepFrequent, "keys [, column, ...]", 1, math.MaxInt, (*keptArgs).frequent},
		"lossyfrequent":     {plan.KeepLossyFrequent, "support [, error] [, column, ...]", 1, math.MaxInt, (*keptArgs).lossy},
		"lengthbatch":       {plan.KeepLengthBatch, "rows", 1, 1, (*keptArgs).count},
		"tumbling":          {plan.KeepTumbling, "size", 1, 1, (*keptArgs).length},
		"timebatch":         {plan.KeepTimeBatch, "size", 1, 1, (*keptArgs).length},
		"externaltimebatch": {plan.KeepExternalTimeBatch, "column, size", 2, 2, (*keptArgs).external},
		"session":           {plan.KeepSession, "gap [, column]", 1, 2, (*keptArgs).session},
		"cron":              {plan.KeepCron, "'schedule'", 1, 1, (*keptArgs).schedule},
	}
}

func (s *selection) unknownWindow(kind sql.Ident) {
	const names = "length expression time sliding externalTime sort unique firstUnique frequent lossyFrequent delay " +
		"lengthBatch tumbling timeBatch externalTimeBatch session cron"
	s.problems.Errorf(kind.Span, "the window kind '%s' is not supported", kind.Name).
		Hintf("the kinds are %s", strings.ReplaceAll(names, " ", ", ")).Suggest(strings.ToLower(kind.Name), strings.Fields(names))
}

// keptArgs reads the arguments of a window. Each method takes some, and reports whether they were sound.
type keptArgs struct {
	*scope
	window plan.Keeping
	rest   []sql.Expr
	// grouped has the keys of a session that names none.
	grouped []sql.Expr
}

func (a *keptArgs) next() (arg sql.Expr) {
	arg, a.rest = a.rest[0], a.rest[1:]
	return arg
}

func (a *keptArgs) refuse(arg sql.Expr, expected string) bool {
	a.problems.Errorf(arg.Where(), "expected %s", expected)
	return false
}

func textOf(arg sql.Expr) string {
	if !isText(arg) {
		return ""
	}
	return arg.(*sql.Literal).Text
}

func (a *keptArgs) count() (ok bool) {
	arg := a.next()
	a.window.Size, ok = wholeNumber(arg)
	return ok && a.window.Size > 0 || a.refuse(arg, "a whole number above 0")
}

var countLimit = sync.OnceValue(func() *regexp.Regexp {
	return regexp.MustCompile(`(?i)^\s*count\s*\(\s*\*?\s*\)\s*(<=?)\s*(\d{1,18})\s*$`)
})

func (a *keptArgs) countExpression() bool {
	arg := a.next()
	if parts := countLimit().FindStringSubmatch(textOf(arg)); parts != nil {
		limit, _ := strconv.ParseInt(parts[2], 10, 64) // it has only digits, and few enough
		a.window.Size = limit - int64(vec.Bit(parts[1] == "<"))
	}
	return a.window.Size > 0 || a.refuse(arg, "'count() <= n' or 'count() < n', with room for at least one row")
}

func (a *keptArgs) length() (ok bool) {
	a.window.Size, ok = a.duration(a.next(), 1)
	return ok
}

func (a *keptArgs) sliding() (ok bool) {
	if ok = a.length(); !ok || len(a.rest) == 0 {
		return ok
	}
	arg, w := a.next(), &a.window
	w.Kind = plan.KeepHopping
	w.Step, ok = a.duration(arg, 1)
	return ok && (w.Step <= w.Size && w.Size/w.Step <= mostWindowsOfRow ||
		a.refuse(arg, fmt.Sprintf("a step that fits from 1 to %d times in the size", mostWindowsOfRow)))
}

// value returns the column that an argument names, or that is added to compute it.
func (a *keptArgs) value() (column int, ok bool) {
	arg := a.next()
	switch e := a.bind(arg); {
	case e == nil:
		return 0, false
	case e.Op == expr.Const:
		return 0, a.refuse(arg, "a column, without quotes")
	case e.Op == expr.Column:
		return e.Index, true
	default:
		return a.compute(e), true
	}
}

func (a *keptArgs) external() (ok bool) {
	arg := a.rest[0]
	if a.window.External, ok = a.value(); !ok {
		return false
	}
	kind := a.columns[a.window.External].Type.Kind
	return (kind.IsInteger() || kind.IsTimestamp() || a.refuse(arg, "a timestamp, or milliseconds since the epoch")) && a.length()
}

func (a *keptArgs) session() bool {
	ok := a.length()
	if len(a.rest) == 0 {
		a.rest = a.grouped
	}
	for ok && len(a.rest) > 0 {
		var column int
		column, ok = a.value()
		a.window.Apart = append(a.window.Apart, column)
	}
	return ok
}

func (a *keptArgs) sorted() bool {
	ok := a.count()
	for ok && len(a.rest) > 0 {
		arg, key := a.rest[0], plan.SortKey{}
		key.Column, ok = a.value()
		if ok = ok && a.hasOrder(a.column(key.Column), arg); ok && len(a.rest) > 0 && isText(a.rest[0]) {
			direction := a.next()
			key.Descending = sameName(textOf(direction), "desc")
			ok = key.Descending || sameName(textOf(direction), "asc") || a.refuse(direction, "'asc' or 'desc'")
		}
		key.NullsFirst = key.Descending
		a.window.Order = append(a.window.Order, key)
	}
	return ok
}

// key takes the remaining arguments, and without any all columns.
func (a *keptArgs) key() bool {
	for i, c := range a.columns {
		if len(a.rest) == 0 && !c.hidden {
			a.window.Key = append(a.window.Key, i)
		}
	}
	for len(a.rest) > 0 {
		column, ok := a.value()
		if !ok {
			return false
		}
		a.window.Key = append(a.window.Key, column)
	}
	return true
}

func (a *keptArgs) frequent() bool { return a.count() && a.key() }

func (a *keptArgs) lossy() bool {
	const defaultError = 10 // times smaller than the support
	share := func(arg sql.Expr) (parts int64, isNumber bool) {
		literal, ok := arg.(*sql.Literal)
		if !ok || literal.Kind != vec.Decimal {
			return 0, false
		}
		value, _ := strconv.ParseFloat(literal.Text, 64) // one out of range is infinite
		return int64(math.Round(max(0, min(value, 2)) * plan.WholeShare)), true
	}
	arg := a.next()
	support, _ := share(arg)
	if support < defaultError || support > plan.WholeShare {
		return a.refuse(arg, "a support above 0 and at most 1")
	}
	slack := support / defaultError
	if len(a.rest) > 0 {
		if given, isNumber := share(a.rest[0]); isNumber {
			if arg, slack = a.next(), given; slack == 0 || slack > support {
				return a.refuse(arg, "an error above 0 and at most the support")
			}
		}
	}
	a.window.Share, a.window.Size = support-slack, (plan.WholeShare+slack-1)/slack
	return a.key()
}

func (a *keptArgs) schedule() bool {
	arg := a.next()
	if !isText(arg) {
		return a.refuse(arg, "a schedule in quotes, such as '0 */5 * * * ?'")
	}
	a.window.Schedule = textOf(arg)
	_, err := cron.Parse(a.window.Schedule)
	if err != nil {
		a.problems.Errorf(arg.Where(), "%v", err)
	}
	return err == nil
}

// keeping binds a window's arguments, after the WHERE that precedes it. A session that names no key asks for them.
func (s *selection) keeping(r *relation, clause *sql.Windowed, grouped func() []sql.Expr) (_ plan.Keeping, ok bool) {
	kind, known := keptKinds()[strings.ToLower(clause.Kind.Name)]
	a := &keptArgs{s.scopeOf(r, "a window"), plan.Keeping{Kind: kind.kind, External: plan.NoColumn}, clause.Args, nil}
	switch {
	case !known:
		s.unknownWindow(clause.Kind)
	case len(a.rest) < kind.fewest || len(a.rest) > kind.most:
		s.problems.Errorf(clause.Kind.Span, "expected WINDOW %s(%s)", clause.Kind.Name, kind.params)
	case r != nil && s.canWindow(r, clause.Kind.Span) && s.keepOut(r, clause.Where):
		if kind.kind == plan.KeepSession && len(a.rest) == 1 {
			a.grouped = grouped()
		}
		ok = kind.read(a)
		a.window.Partition = r.partitionColumns()
	}
	return a.window, ok
}

// keepOut applies the WHERE that precedes a window, if there is one.
func (s *selection) keepOut(r *relation, where sql.Expr) bool {
	if where == nil {
		return true
	}
	condition := s.scopeOf(r, "WHERE").condition(where)
	return condition != nil && s.filter(r, condition, where) != nil
}

// keptWindow applies a WINDOW clause of one of the [keptKinds].
func (s *selection) keptWindow(r *relation, clause *sql.Windowed) *relation {
	window, ok := s.keeping(r, clause, func() []sql.Expr { return s.groupKeys(r) })
	if !ok {
		return nil
	}
	if r.isJoin = false; !window.Kind.IsBatch() && !window.Kind.IsTimed() {
		r.slide(func(input plan.Node, waits bool) plan.Node {
			return &plan.Retain{Unary: plan.Unary{Input: input}, Keeping: window, ArrivalsOnly: waits}
		})
		r.window.passes = window.Kind.Passes()
		return r
	}

	node := &plan.Release{Unary: plan.Unary{Input: r.node}, Keeping: window, Time: plan.NoColumn}
	time := r.eventTime()
	if window.Kind.IsTimed() {
		node.Time = time
	}
	if window.Kind.IsBatch() && s.takesSnapshots() {
		r.forgetTime()
		r.slide(func(input plan.Node, _ bool) plan.Node {
			return &plan.OpenBatch{Unary: plan.Unary{Input: input}, Keeping: window, Time: node.Time}
		})
		r.window.keys = slices.Clone(window.Apart)
		return r
	}
	if r.forgetTime(); !window.Kind.IsBatch() { // a delay, which is the same in every partition
		node.Partition = nil
		r.become(node)
		return r
	}
	r.batch(func(input plan.Node, waits bool) plan.Node {
		node.Input, node.Early = input, !waits && node.Partition == nil && node.Kind != plan.KeepLengthBatch
		return node
	})
	r.window.Time = time
	return r
}

// batch gives a relation a window whose node is like a [plan.Release].
func (r *relation) batch(build func(plan.Node, bool) plan.Node) {
	bounds := plan.Batches()
	r.window = &ownWindow{Windowing: bounds, first: len(r.columns), clause: true, build: build}
	for part, field := range bounds.Fields() {
		r.columns = append(r.columns, column{Field: vec.Field{Type: field.Type}, hidden: true, label: "batch", bounds: bounds, part: part})
	}
}

// slide gives a relation a sliding window, whose node appends [plan.SlidingFields].
func (r *relation) slide(build func(plan.Node, bool) plan.Node) {
	r.window = &ownWindow{first: len(r.columns), clause: true, build: build}
	r.columns = append(slices.Clip(r.columns), relationOf("", plan.SlidingFields).hide()...)
}

// skipPassing keeps the rows that a window evicts as they come out of every aggregate.
func (g *grouping) skipPassing() {
	own := g.input.window
	if own == nil || !own.passes {
		return
	}
	held := g.scopeOf(g.input, "").column(own.first + plan.SlidingHeld)
	held.Name = "held"
	for _, c := range g.calls {
		switch {
		case c.function == aggregate.Latest:
		case c.filter == nil:
			c.filter = held
		default:
			c.filter = &expr.Expr{Op: expr.And, Type: held.Type, Args: []*expr.Expr{held, c.filter}}
		}
	}
}
