package operator

import (
	"sort"
	"time"

	"github.com/eventflux-go/eventflux/internal/datefmt"
	"github.com/eventflux-go/eventflux/internal/plan"
)

// wallClock is the time that windows are laid out in: a zone's, or a count of its months. It never runs back:
// where the zone's clocks do, it stands still until they have caught up. So each instant has one reading, and
// each window is one stretch of time. The zero value reads instants as they are.
type wallClock struct {
	zone   *time.Location
	months bool
	// period, if not zero, is what short windows repeat at. Shifts by a multiple of it move no bound, and are
	// left out, so that an hour that is repeated has windows like any other.
	period int64

	// From from up to to, the clock is ahead by offset, but shows no less than least.
	from, to, offset, least int64
}

func newWallClock(w plan.Windowing) (c wallClock) {
	if !w.FollowsCalendar() {
		return c
	}
	c.zone, c.months = time.UTC, w.Months
	if w.Zone != "" {
		c.zone, _ = datefmt.Zone(w.Zone) // the binder has checked it
	}
	period := w.Slide
	if w.Kind == plan.Cumulate {
		period = w.Size
	}
	if !w.Months && w.Size <= datefmt.Hour && datefmt.Hour%period == 0 {
		c.period = period
	}
	return c
}

// read returns what the clock shows at an instant.
func (c *wallClock) read(instant int64) int64 {
	if c.zone == nil {
		return instant
	}
	return c.readZone(instant)
}

func (c *wallClock) readZone(instant int64) int64 {
	if instant == NoTime || instant == EndOfInput {
		return instant
	}
	local := c.local(instant)
	if !c.months {
		return local
	}
	year, month, _ := datefmt.Civil(floor(local, 0, datefmt.Day) / datefmt.Day)
	return int64((year-1970)*12 + month - 1)
}

func (c *wallClock) local(instant int64) int64 {
	if instant < c.from || instant >= c.to {
		from, to := time.UnixMicro(instant).In(c.zone).ZoneBounds()
		c.from, c.to, c.offset, c.least = NoTime, EndOfInput, c.offsetAt(instant), NoTime
		if !from.IsZero() {
			c.from = from.UnixMicro()
			c.least = c.from - 1 + c.offsetAt(c.from-1)
		}
		if !to.IsZero() {
			c.to = to.UnixMicro()
		}
	}
	return max(instant+c.offset, c.least)
}

func (c *wallClock) offsetAt(instant int64) int64 {
	offset := datefmt.ToZone(instant, c.zone) - instant
	if c.period != 0 {
		offset -= floor(offset, 0, c.period)
	}
	return offset
}

// instant returns the first instant at which the clock shows at least a reading.
func (c *wallClock) instant(reading int64) int64 {
	if c.zone == nil || reading == EndOfInput {
		return reading
	}
	if c.months {
		reading = datefmt.Days(1970, 1+int(reading), 1) * datefmt.Day
	}
	if guess := reading - c.offset; c.local(guess) >= reading && c.local(guess-1) < reading {
		return guess
	}
	earliest := reading - datefmt.Day // no zone is that far from Greenwich
	return earliest + int64(sort.Search(2*datefmt.Day, func(i int) bool { return c.local(earliest+int64(i)) >= reading }))
}
