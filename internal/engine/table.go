package engine

import (
	"crypto/rand"
	"errors"
	"fmt"
	"math"
	"slices"
	"strings"
	"sync/atomic"

	"github.com/eventflux-go/eventflux/connector"
	"github.com/eventflux-go/eventflux/internal/checkpoint"
	"github.com/eventflux-go/eventflux/internal/operator"
	"github.com/eventflux-go/eventflux/internal/plan"
	"github.com/eventflux-go/eventflux/internal/state"
	"github.com/eventflux-go/eventflux/vec"
)

// outside is the stepper's record of the tables in outside stores.
type outside struct {
	tables []*table
	// tablesFull holds the sources back until the checkpoint under way is over.
	tablesFull atomic.Bool
}

// table is an opened table in an outside store.
type table struct {
	*operator.Outside
	store  connector.Store
	vertex *vertex // that takes its writes
	// last is the latest commit, without its changes.
	last checkpoint.Table
	// scratch holds the rows that a batch of edits works on.
	scratch *state.Store
	// A lookup holds up the stepper, and a commit the next checkpoint.
	lookingUp, committing storeCall
}

func (e *Engine) openTable(s *plan.Stream) (err error) {
	t := &table{Outside: &operator.Outside{Stream: s}}
	if s.IsStored() {
		t.last = checkpoint.Table{Writer: rand.Text(), Shape: shapeOf(s)}
		if e.folder != nil && e.folder.Last.Tables[savedName(s)].Shape == t.last.Shape {
			saved := e.folder.Last.Tables[savedName(s)]
			t.last.Writer, t.last.Number = saved.Writer, saved.Number
		}
	}
	t.store, err = s.Outside.Open(e.reading, connector.TableConfig{
		Env: e.envFor(s), Stream: connector.Stream{Name: s.Name, Schema: s.Schema, Options: s.Config.Options},
		Key: s.Outside.Key, Writer: t.last.Writer,
	})
	if err != nil {
		return err
	}
	t.Wrote = func() { e.unsaved, e.urgent = true, true }
	t.Lookup = func(columns []int, keys []*vec.Vector, found func(*connector.Found)) bool {
		err := e.persist(t, &t.lookingUp, func() error { return t.store.Lookup(e.work, columns, keys, found) })
		if err != nil {
			e.abort(err)
		}
		return err == nil
	}
	if e.env.Tables == nil {
		e.env.Tables = operator.Tables{}
	}
	e.tables, e.env.Tables[s] = append(e.tables, t), t.Outside
	return nil
}

func shapeOf(s *plan.Stream) string {
	var columns []string
	for _, f := range s.Schema {
		columns = append(columns, fmt.Sprintf("%s %v", strings.ToLower(f.Name), f.Type))
	}
	return fmt.Sprintf("%s (%s) key %v", s.Outside.Name, strings.Join(columns, ", "), s.Outside.Key)
}

func (e *Engine) tableOf(s *plan.Stream) *table {
	return e.tables[slices.IndexFunc(e.tables, func(t *table) bool { return t.Stream == s })]
}

// addTable leads a stream's rows to its store. It returns the vertex for its readers, which no row passes, since
// they ask the table itself.
func (e *Engine) addTable(s *plan.Stream, rows *vertex) *vertex {
	t := e.tableOf(s)
	t.vertex = e.graph.add(&vertex{make: func(operator.Site) operator.Operator { return t.Outside }}, rows)
	return t.vertex
}

func (t *table) newEdits(inputs int, site operator.Site) operator.Junction {
	t.scratch = state.NewStore(nil, math.MaxInt64, nil)
	site.State = t.scratch.Scope("")
	return operator.NewStoreEdits(t.Outside, inputs, site)
}

// accumulates reports whether running the app again would add to what it has written to a store, and not replace it.
func accumulates(s *plan.Stream) bool {
	return s.IsStored() && (s.Outside.Key == nil || s.Edited != nil)
}

func (e *Engine) closeTables() (err error) {
	for _, t := range e.tables {
		if err = errors.Join(err, t.store.Close()); t.scratch != nil {
			err = errors.Join(err, t.scratch.Close())
		}
	}
	return err
}
