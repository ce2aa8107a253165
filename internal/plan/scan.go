package plan

import (
	"fmt"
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

func (s *Scan) meaning([]meaning) (m meaning) {
	for _, f := range s.Schema() {
		m.columns = append(m.columns, digest(strings.ToLower(f.Name), f.Type))
	}
	m.rows = append(m.ofAll(s.Filters), strings.ToLower(s.Stream.Name))
	return m
}
