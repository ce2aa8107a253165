package bind

import (
	"github.com/eventflux-go/eventflux/internal/datefmt"
	"github.com/eventflux-go/eventflux/internal/plan"
	"github.com/eventflux-go/eventflux/internal/sql"
	"github.com/eventflux-go/eventflux/vec"
)

func isText(e sql.Expr) bool {
	literal, ok := e.(*sql.Literal)
	return ok && literal.Kind == vec.String
}

// windowZone sets the time zone whose wall clock a window follows.
func (s *selection) windowZone(w *plan.Windowing, written sql.Expr) bool {
	if !isText(written) {
		s.problems.Errorf(written.Where(), "expected a time zone in quotes, such as 'Europe/Paris'")
		return false
	}
	w.Zone = written.(*sql.Literal).Text
	_, err := datefmt.Zone(w.Zone)
	if err != nil {
		s.problems.Errorf(written.Where(), "%v", err)
	}
	return err == nil
}

// windowLength binds one of a window's lengths. The first decides whether they are all in months.
func (s *selection) windowLength(w *plan.Windowing, written sql.Expr, least int64, isFirst bool) (length int64, ok bool) {
	const mostMonths = 12 * 1000
	interval, _ := written.(*sql.Interval)
	months := interval != nil && interval.Kind == vec.IntervalMonths && w.Kind != plan.Session
	if isFirst {
		w.Months = months
	}
	switch {
	case months != w.Months:
		s.problems.Errorf(written.Where(), "a window's lengths must be all in months and years, or all in days and shorter units")
	case !months:
		return s.duration(written, least)
	case interval.Length < least:
		s.problems.Errorf(written.Where(), "this length of time must be positive")
	case max(interval.Length, -interval.Length) > mostMonths:
		s.problems.Errorf(written.Where(), "this is longer than 1,000 years, which is the limit")
	default:
		return interval.Length, true
	}
	return 0, false
}
