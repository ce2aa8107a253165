// Package cron reads schedules of six fields, second minute hour day month weekday, in UTC.
package cron

import (
	"errors"
	"fmt"
	"math"
	"strings"
	"time"

	"github.com/robfig/cron/v3"
)

// Never is the next time of a schedule that has none.
const Never = math.MaxInt64

// Schedule is a set of instants.
type Schedule struct {
	text string
	spec cron.Schedule
}

// Parse reads a schedule. Fields take * , - and /, a ? is a *, and weekday 0 is Sunday.
func Parse(text string) (Schedule, error) {
	fields := strings.Fields(text)
	if len(fields) != 6 {
		return Schedule{}, fmt.Errorf("a schedule has six fields (second minute hour day month weekday), and this has %d", len(fields))
	}
	text = strings.Join(fields, " ")
	spec, err := cron.NewParser(cron.Second | cron.Minute | cron.Hour | cron.Dom | cron.Month | cron.Dow).Parse("TZ=UTC " + text)
	if err != nil {
		return Schedule{}, fmt.Errorf("this is not a schedule: %w", err)
	}
	s := Schedule{text, spec}
	if s.Next(0) == Never {
		return Schedule{}, errors.New("this schedule never fires")
	}
	return s, nil
}

// Next returns the first instant after a time, both in microseconds since the epoch, or [Never].
func (s Schedule) Next(micros int64) int64 {
	from := time.UnixMicro(micros).UTC()
	// The library looks five years ahead, and leap days can be eight apart.
	for _, start := range []time.Time{from, from.AddDate(4, 0, 0)} {
		if next := s.spec.Next(start); !next.IsZero() {
			return next.UnixMicro()
		}
	}
	return Never
}

func (s Schedule) String() string { return s.text }
