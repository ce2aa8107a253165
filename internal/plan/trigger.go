package plan

import "github.com/eventflux-go/eventflux/internal/cron"

// Trigger makes a row every so many microseconds or on a schedule, or with neither, once at the start.
type Trigger struct {
	Every int64
	Cron  *cron.Schedule
}

// Next returns the first firing after a time, in an app that started at another, or [cron.Never].
func (t *Trigger) Next(start, after int64) int64 {
	switch {
	case t.Cron != nil:
		return t.Cron.Next(max(start, after))
	case t.Every > 0:
		return PeriodEnd(start, max(start, after), t.Every)
	case after < start:
		return start
	}
	return cron.Never
}

func (t *Trigger) String() string {
	switch {
	case t.Cron != nil:
		return "on the schedule " + t.Cron.String()
	case t.Every > 0:
		return "every " + length(t.Every)
	}
	return "at the start"
}
