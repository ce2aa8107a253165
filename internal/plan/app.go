// Package plan is the logical plan of an app: what it computes, whatever spelling that was written in
// and whatever will run it.
package plan

import (
	"github.com/eventflux-go/eventflux/connector"
	"github.com/eventflux-go/eventflux/internal/config"
	"github.com/eventflux-go/eventflux/internal/diag"
	"github.com/eventflux-go/eventflux/internal/expr"
	"github.com/eventflux-go/eventflux/vec"
)

// NoColumn stands for a column that is absent.
const NoColumn = -1

// App is a checked app.
type App struct {
	Config *config.Config
	// Streams has each stream after all that feed it, dead letters included.
	Streams []*Stream
	// Queries is in the order of declaration.
	Queries []*Query
	// Script is run once, in order, before any source starts.
	Script []Action
	Test   Test
	// Portable says that another engine will run it, so that each query must stay one of its own.
	Portable bool
}

// Stream is a named flow of rows.
type Stream struct {
	Name   string
	Span   diag.Span
	Schema vec.Schema
	// Config is nil if the stream was not declared.
	Config *config.Stream
	Errors config.ErrorPolicy
	// DeadLetters is the stream that Errors names, if any.
	DeadLetters *Stream

	// EventTime is the column that watermarks are about, or NoColumn.
	EventTime int
	// Watermark is nil if the stream has no event time, or takes over that of its feeders.
	Watermark *Watermark
	// Updating says that the rows are a changelog.
	Updating bool
	// IsTable says that a stream which is joined with it looks rows up in it. Keyed, if not nil, makes its
	// rows from those that it is given.
	IsTable bool
	Keyed   *Upsert
	Edited  *Edited  // takes the place of Keyed if rows are also updated or deleted
	Outside *Outside // nil unless it is a table in an outside store
	Printed bool
	// Constant says that its rows come from VALUES and queries without FROM, before the script starts.
	Constant bool
	// Watched says that a test looks at its rows.
	Watched bool
	Access

	// Rows come from a source, from a trigger, from queries, from the script, and from the failures of other streams.
	Source     *Source
	Trigger    *Trigger
	Feeders    []*Query
	Scripted   bool
	TakesFails bool
	Readers    []*Query
	// InTurns says that one event can cause several of its rows, and that what its readers make of them meets again.
	// Each row must then get to all readers before the next gets to any.
	InTurns bool
	// Staggered says that each of its readers must also have a turn of its own at a row, since no fixed order of the
	// inputs where their results meet is that of the readers.
	Staggered bool
	// Routing is nil unless many of the readers' scans share an index.
	Routing *Routing
}

// IsSink reports whether the stream's rows are sent out through a connector.
func (s *Stream) IsSink() bool { return s.Config != nil && s.Config.Role == config.Sink }

// Inputs returns the number of places that the stream's rows come from.
func (s *Stream) Inputs() int {
	return len(s.Feeders) + vec.Bit(s.Source != nil) + vec.Bit(s.Trigger != nil) + vec.Bit(s.Scripted) + vec.Bit(s.TakesFails)
}

// Watermark says that no row is expected more than Delay microseconds behind the latest.
type Watermark struct{ Delay int64 }

// Source is how a stream's rows are made from records.
type Source struct {
	// Rank is the source's place in the order of declaration.
	Rank int
	// Stored has the columns that records hold.
	Stored vec.Schema
	// Compute makes the stream's columns from those. It is nil if they are the same.
	Compute []*expr.Expr
	// Needs says when each stored column is wanted.
	Needs []connector.Need
	// Timed says that some operator depends on the watermark, or on how the source interleaves with another.
	Timed bool
	// Meets has the other timed sources whose rows come together with this one's.
	Meets map[*Stream]bool
}

// Query is a standing query.
type Query struct {
	Span   diag.Span
	Root   Node
	Target *Stream
	// Fill, if not empty, has a new query start with the rows that its tables and changing views already hold. It names
	// the saved mark that this was done.
	Fill string
}

// Action is a step of the script: rows to send, or else a move of the virtual clock.
type Action struct {
	Target *Stream
	Rows   []Row
	// Advance is in microseconds.
	Advance int64
}
