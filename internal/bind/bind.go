// Package bind turns parsed statements into a checked plan: it resolves names, settles types, and
// orders streams by what feeds them.
//
// It goes on after a mistake, so that all are reported at once. A function that has reported one returns
// nil, and its callers pass that on without a further message.
package bind

import (
	"strings"

	"github.com/eventflux-go/eventflux/connector"
	"github.com/eventflux-go/eventflux/internal/config"
	"github.com/eventflux-go/eventflux/internal/diag"
	"github.com/eventflux-go/eventflux/internal/expr"
	"github.com/eventflux-go/eventflux/internal/plan"
	"github.com/eventflux-go/eventflux/internal/sql"
	"github.com/eventflux-go/eventflux/vec"
)

// Resolver gives declarations their configuration.
type Resolver func([]config.Declaration) *config.Config

// Options changes how statements are bound.
type Options struct {
	// Bounded promises that all input ends. A bare SELECT then gives its final answer, as a batch engine would.
	Bounded bool
	// Live says that such input is made as it is read, so that an OVER follows its event time rather than wait.
	Live bool
	// Test allows the statements of a test, and takes away every connector that it does not replay.
	Test bool
	// Functions has those that are not built in. It may be nil.
	Functions *Functions
}

// Bind returns the plan of an app, which is usable only if no problems were added.
func Bind(statements []sql.Statement, resolve Resolver, options Options, problems *diag.List) *plan.App {
	b := newBinder(statements, options.Functions, problems)
	b.options = options
	b.configure(resolve(b.declarations(statements)))
	if b.bindAll(); options.Test {
		b.disconnect()
	}
	return b.app
}

type binder struct {
	// navigated has the meaning of each expression that refers to the events of a pattern.
	navigated map[sql.Expr]*expr.Expr
	functions *Functions
	request   *Request // nil in an app

	options  Options
	problems *diag.List
	app      *plan.App
	streams  []*stream // declared ones first, each kind in order of appearance
	byName   map[string]*stream
	queries  []*query
	script   []sql.Statement
	outputs  int          // streams made for bare queries after the first
	current  *query       // the one being bound
	scans    int          // in that
	unit     *plan.Stream // what queries without FROM read, if there are any
	inputEnd *sql.EndInput
	targets  map[*sql.Insert]*stream
	packer   plan.RowPacker
	casts    map[conversion]func(*expr.Expr) (*expr.Expr, error)
}

// stream is what the binder knows of a stream beyond its plan.
type stream struct {
	*plan.Stream
	create *sql.Create // nil if it was not declared
	// stored has the columns that rows are given with, and compute makes the whole schema from those.
	stored  vec.Schema
	compute []*expr.Expr
	feeders []*query
	values  []*sql.Insert
	feeds   []edge
	// passedOn has the columns of the one query that feeds it, if it takes them as they are.
	passedOn []column
	// broken says that a reported mistake leaves its columns unknown.
	broken bool
}

// edge says that rows flow on to another stream.
type edge struct {
	to *stream
	at diag.Span
}

type query struct {
	*plan.Query
	insert *sql.Insert
	target *stream
	// strict says that the target takes no updating query, even one that could append its versions.
	strict bool
}

func newBinder(statements []sql.Statement, functions *Functions, problems *diag.List) *binder {
	b := &binder{problems: problems, app: &plan.App{}, byName: map[string]*stream{}, targets: map[*sql.Insert]*stream{}}
	b.functions = functions
	for _, statement := range statements {
		if create, ok := statement.(*sql.Create); ok {
			b.declare(create)
		}
	}
	for _, statement := range statements {
		b.collect(statement)
	}
	return b
}

func (b *binder) lookup(name string) *stream { return b.byName[strings.ToLower(name)] }

func (b *binder) add(name sql.Ident) *stream {
	s := &stream{Stream: &plan.Stream{Name: name.Name, Span: name.Span, EventTime: plan.NoColumn}}
	b.streams, b.byName[strings.ToLower(name.Name)] = append(b.streams, s), s
	return s
}

func (b *binder) streamNames(but *stream) (names []string) {
	for _, s := range b.streams {
		if s != but {
			names = append(names, s.Name)
		}
	}
	return names
}

// declarations lists what needs configuring. Formats are set up from their columns, and those of CREATE
// SINK come from its query, whose own binding depends on the configuration. A rehearsal without any
// finds them.
func (b *binder) declarations(statements []sql.Statement) (all []config.Declaration) {
	var rehearsal *binder
	for _, s := range b.declared() {
		schema := s.Schema
		switch {
		case s.create.Object == sql.Sink:
			if rehearsal == nil {
				rehearsal = newBinder(statements, b.functions, &diag.List{})
				rehearsal.bindAll()
			}
			schema = rehearsal.lookup(s.Name).Schema
		case s.compute != nil && !declaresSink(s.create):
			schema = s.stored
		}
		all = append(all, config.Declaration{Create: s.create, Schema: schema})
	}
	return all
}

func declaresSink(c *sql.Create) bool {
	for _, o := range c.With {
		if strings.EqualFold(o.Key, "type") {
			return strings.EqualFold(o.Value, "sink")
		}
	}
	return false
}

func (b *binder) declared() (all []*stream) {
	for _, s := range b.streams {
		if s.create != nil && !s.create.Broken {
			all = append(all, s)
		}
	}
	return all
}

func (b *binder) configure(c *config.Config) {
	b.app.Config = c
	for _, s := range b.streams {
		s.Errors = c.App.Errors
	}
	for rank, s := range b.declared() {
		s.Config = c.Streams[rank]
		s.Errors = s.Config.Errors
		if s.Config.Role == config.Source {
			s.Source = &plan.Source{Rank: rank, Stored: s.stored, Compute: s.compute}
		}
		if b.keyByOption(s); s.Keyed != nil {
			s.Keyed.Captured = s.Config.Envelope != connector.Plain
		}
	}
}

func (b *binder) bindAll() {
	b.connect()
	for _, s := range b.order() {
		b.app.Streams = append(b.app.Streams, s.Stream)
		b.feed(s)
		b.bindEdits(s)
		b.keyAggregation(s)
		b.bindOutside(s)
		s.Access = s.access()
	}
	for _, q := range b.queries {
		b.app.Queries = append(b.app.Queries, q.Query)
		b.checkOutsideReads(q, q.Root)
	}
	b.checkRemovals()
	if b.app.Config != nil {
		b.bindScript()
		b.print(b.app.Config.App.Print)
		b.checkTargets()
		b.checkShared()
		b.checkKeys()
	}
}
