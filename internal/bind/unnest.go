package bind

import "github.com/eventflux-go/eventflux/internal/sql"

func (s *selection) unnest(_ *relation, j *sql.Join) *relation {
	s.problems.Errorf(j.Span, "UNNEST is not supported")
	return nil
}
