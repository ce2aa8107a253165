package plan

import (
	"fmt"
	"slices"
	"strings"

	"github.com/eventflux-go/eventflux/internal/expr"
	"github.com/eventflux-go/eventflux/vec"
)

// Scan reads some columns of a stream.
type Scan struct {
	Stream  *Stream
	Columns []int
	// Filters run before the decoder has filled the columns that they do not use.
	Filters []*expr.Expr
}

// Inputs implements [Node].
func (*Scan) Inputs() []*Node { return nil }

// Schema implements [Node].
func (s *Scan) Schema() vec.Schema { return pick(s.Stream.Schema, s.Columns) }

// Updating implements [Node].
func (s *Scan) Updating() bool { return s.Stream.Updating }

func (s *Scan) String() string {
	line := fmt.Sprintf("scan %s (%s)", s.Stream.Name, strings.Join(s.Schema().Names(), ", "))
	if len(s.Filters) > 0 {
		line += " where " + expr.Join(s.Filters)
	}
	return line
}

func (s *Scan) prune(wanted []bool) (moved []int) {
	markUsed(wanted, s.Filters...)
	moved = compact(wanted)
	s.Columns, s.Filters = keep(s.Columns, wanted), renumber(moved, s.Filters...)
	return moved
}

func (s *Scan) meaning(revisers []meaning) (m meaning) {
	for i, f := range s.Schema() {
		parts := []any{strings.ToLower(f.Name), f.Type}
		for _, reviser := range revisers {
			parts = append(parts, reviser.columns[s.Columns[i]])
		}
		m.columns = append(m.columns, digest(parts...))
	}
	m.rows = append(m.ofAll(s.Filters), strings.ToLower(s.Stream.Name))
	for _, reviser := range revisers {
		m.rows = append(m.rows, digest(slices.Sorted(slices.Values(reviser.rows))))
	}
	return m
}
