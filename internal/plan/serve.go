package plan

import (
	"slices"
	"strings"

	"github.com/eventflux-go/eventflux/connector"
	"github.com/eventflux-go/eventflux/internal/expr"
	"github.com/eventflux-go/eventflux/vec"
)

// Access is what callers from outside a running app may do with a stream.
type Access struct {
	// Given has the columns that rows are sent with. Compute makes the schema from those, unless it is nil.
	Given   vec.Schema
	Compute []*expr.Expr
	// ReadOnly says that the stream makes all its own rows, as a view or a trigger does.
	ReadOnly bool
	// Materialized says that it is a view which keeps its rows even if they never change.
	Materialized bool

	// The rest is set by [Serve].

	// Open says that the stream does not end until the callers say so.
	Open bool
	// Unread has the given columns that nothing in the app reads or keeps.
	Unread []int
	// Readable says that its rows are kept. Key has the columns, if any, that find them without a scan.
	Readable bool
	Key      []int
	// Groups works those rows out when they are read, or else Copy keeps them, if neither Keyed nor Edited does.
	Groups *Groups
	Copy   *Copy
}

// Groups is how a view is read from the state of its own aggregate.
type Groups struct {
	Aggregate *Aggregate
	// Then has the filters and projections that make the view's rows of the aggregate's, the last first.
	Then []Node
	// Prompt says that no operator before the aggregate holds changes back until the end of a step.
	Prompt bool
	// Name changes whenever the rows would, as that of a [Copy] does.
	Name string
}

// Copy is how the rows of a view, or of a table without a key, are kept for reading.
type Copy struct {
	// Indexes lists sets of columns. The first is the key, and the last tells the row that a delete stands for.
	Indexes [][]int
	// Name is that of its saved state.
	Name string
}

// Serve readies an optimised app for callers that may at any time send to, follow or read any stream.
func Serve(app *App) {
	hasSources := slices.ContainsFunc(app.Streams, func(s *Stream) bool { return s.Source != nil })
	for _, s := range app.Streams {
		if s.isExternal() {
			continue
		}
		// An open stream holds back the watermark of all that it meets, so it is one that has no other rows to give.
		scriptOnly := s.Scripted && s.Inputs() == 1 && (s.Watermark == nil || !hasSources)
		s.Open = !s.ReadOnly && (s.Inputs() == 0 || scriptOnly || s.IsTable && s.Watermark == nil)
		s.Readable = s.IsTable || s.Materialized || s.Updating && !s.IsSink()
		if s.Source != nil && (s.Readable || s.Open) { // every row is kept whole
			s.Source.Needs = slices.Repeat([]connector.Need{connector.NeedNow}, len(s.Source.Needs))
		}
		s.Unread = unreadColumns(app, s)
		if s.Key = streamKey(s); s.Readable {
			s.Groups, s.Copy = keeping(s)
		}
	}
}

// KeepDeclared gives a Copy to each table and materialized view that would need one if the app were served later.
func KeepDeclared(app *App) {
	for _, s := range app.Streams {
		if s.Materialized || s.IsTable && s.Source == nil && !s.isExternal() {
			_, s.Copy = keeping(s)
		}
	}
}

// keeping returns the way to read a stream's rows, or neither if it holds them itself.
func keeping(s *Stream) (*Groups, *Copy) {
	if s.Keyed != nil || s.Edited != nil {
		return nil, nil
	} else if groups := groupsOf(s); groups != nil {
		return groups, nil
	}
	key := streamKey(s)
	indexes := [][]int{key}
	if s.Updating && (len(key) == 0 || !s.Identifies(key)) {
		indexes = append(indexes[:vec.Bit(len(key) > 0)], Indexes(len(s.Schema)))
	}
	return nil, &Copy{Indexes: indexes, Name: strings.ToLower(s.Name) + "/copy-" + digest(indexes, contentsOf(s))}
}

// unreadColumns returns none unless all of a stream's rows come from callers, and go only to queries.
func unreadColumns(app *App, s *Stream) []int {
	if !s.AwaitsCallers() || s.Readable || s.Updating || s.Printed || s.Watched || s.TakesFails || s.InTurns || s.Compute != nil {
		return nil
	}
	read := make([]bool, len(s.Schema))
	if s.Watermark != nil {
		read[s.EventTime] = true
	}
	for _, q := range app.Queries {
		Walk(q.Root, func(n Node) {
			if scan, ok := n.(*Scan); ok && scan.Stream == s {
				for _, column := range scan.Columns {
					read[column] = true
				}
			}
		})
	}
	return slices.DeleteFunc(Indexes(len(read)), func(column int) bool { return read[column] })
}

// groupsOf returns nil unless a view's rows follow from the groups of an aggregate, and from nothing else.
func groupsOf(s *Stream) *Groups {
	if !s.ReadOnly || s.Inputs() != 1 || len(s.Feeders) != 1 {
		return nil
	}
	varies := func(e *expr.Expr) bool { return !e.Repeatable() || e.ReadsClock() }
	var then []Node
	for n := s.Feeders[0].Root; ; n, then = *n.Inputs()[0], append(then, n) {
		switch n := n.(type) {
		case *Aggregate:
			if n.Window == nil && n.Emit == Changes {
				return &Groups{n, then, isPrompt(n.Input), contentsOf(s)}
			}
		case *Filter:
			if !varies(n.Condition) {
				continue
			}
		case *Project:
			if !slices.ContainsFunc(n.Exprs, varies) {
				continue
			}
		}
		return nil
	}
}

func isPrompt(root Node) bool {
	prompt := true
	Walk(root, func(n Node) {
		prompt = prompt && !n.Updating()
		if scan, ok := n.(*Scan); ok && prompt {
			prompt = !slices.ContainsFunc(scan.Stream.Feeders, func(q *Query) bool { return !isPrompt(q.Root) })
		}
	})
	return prompt
}

func (s *Stream) isExternal() bool { return s.Config != nil && s.Config.Table != nil }

// AwaitsCallers reports whether nothing in the app itself gives the stream any rows, although it should have some.
func (s *Stream) AwaitsCallers() bool { return s.Open && s.Inputs() == 0 && !s.IsSink() }

// contentsOf describes a stream's rows. Where they change, only the very same queries can take them back.
func contentsOf(s *Stream) string {
	var parts []any
	for _, f := range s.Schema {
		parts = append(parts, strings.ToLower(f.Name), f.Type)
	}
	for _, q := range s.Feeders {
		if !q.Root.Updating() {
			continue
		}
		m := meaningOf(q.Root, nil, func(Node, string) {})
		parts = append(parts, m.rows, m.columns)
		Walk(q.Root, func(n Node) {
			if scan, ok := n.(*Scan); ok && scan.Stream.Updating && !scan.Stream.IsTable {
				parts = append(parts, contentsOf(scan.Stream))
			}
		})
	}
	return digest(parts...)
}
