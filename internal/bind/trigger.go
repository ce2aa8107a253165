package bind

import (
	"time"

	"github.com/eventflux-go/eventflux/internal/cron"
	"github.com/eventflux-go/eventflux/internal/plan"
	"github.com/eventflux-go/eventflux/internal/sql"
)

func (b *binder) trigger(written *sql.Trigger) *plan.Trigger {
	t := &plan.Trigger{}
	switch {
	case written == nil:
		return nil
	case written.Every != nil:
		var ok bool
		if t.Every, ok = b.duration(written.Every, 1); ok && t.Every < time.Millisecond.Microseconds() {
			b.problems.Errorf(written.Every.Where(), "a trigger can fire at most once a millisecond")
		}
	case written.Cron.Name != "":
		schedule, err := cron.Parse(written.Cron.Name)
		if t.Cron = &schedule; err != nil {
			b.problems.Errorf(written.Cron.Span, "%v", err)
		}
	}
	return t
}
