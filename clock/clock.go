// Package clock lets the engine and its connectors be given their time, so that a test or a replay
// can move it by hand.
package clock

import (
	"context"
	"time"
)

// Clock tells the time and runs timers. It is safe for concurrent use.
type Clock interface {
	Now() time.Time
	// AfterFunc calls f once d has passed, never from within AfterFunc itself. Calling stop first
	// prevents that.
	AfterFunc(d time.Duration, f func()) (stop func())
}

// Wall is the machine's clock.
type Wall struct{}

// Now implements [Clock].
func (Wall) Now() time.Time { return time.Now() }

// AfterFunc implements [Clock].
func (Wall) AfterFunc(d time.Duration, f func()) func() {
	timer := time.AfterFunc(d, f)
	return func() { timer.Stop() }
}

// Sleep waits until d has passed on c, or returns the cause of ctx's end.
func Sleep(ctx context.Context, c Clock, d time.Duration) error {
	passed := make(chan struct{})
	defer c.AfterFunc(d, func() { close(passed) })()
	select {
	case <-passed:
		return nil
	case <-ctx.Done():
		return context.Cause(ctx)
	}
}
