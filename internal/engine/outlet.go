package engine

import (
	"context"
	"fmt"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"github.com/eventflux-go/eventflux/internal/operator"
	"github.com/eventflux-go/eventflux/internal/plan"
	"github.com/eventflux-go/eventflux/vec"
)

// Subscriber follows a stream. Its methods are called one at a time.
type Subscriber interface {
	// Rows is lent each batch, by whichever goroutine is stepping. The app waits meanwhile, so Rows must not
	// call the engine, except to detach. A [Feed] has neither limit.
	Rows(*vec.Batch)
	// End says that there are no more rows, and why if the run failed.
	End(error)
}

// outlet is where callers follow and read one stream.
type outlet struct {
	engine *Engine
	stream *plan.Stream

	// mu orders changes to subscribers, which are never made in place, so that a step reads it without a lock.
	mu          sync.Mutex
	subscribers atomic.Pointer[[]*subscription]
	over        bool
	why         error

	// The stepper's part.
	ended   bool
	deliver operator.Operator
	holder  *vertex
	reader  *operator.Reader
	whole   *wholeRows
	// sampling has the only subscribers that may see the next batch, if just the rows that they take are whole.
	sampling []*subscription
}

type subscription struct {
	Subscriber
	tap      operator.Operator // takes its place, if not nil
	detached atomic.Bool
}

// addOutlet adds the vertices that give callers the rows of a stream.
func (e *Engine) addOutlet(s *plan.Stream, rows *vertex) {
	o := e.outlets[s]
	tell := operatorFunc(func(b *operator.Batch) { o.tell(o.current(), b) })
	o.deliver, o.holder = operator.NewRealChanges(operator.Site{Next: tell}), rows
	e.graph.add(&vertex{make: func(operator.Site) operator.Operator { return o }}, rows)
	if kept := e.addCopy(s, rows); kept != nil {
		o.holder = kept
	}
}

// Push implements [operator.Operator].
func (o *outlet) Push(b *operator.Batch) {
	b = o.engine.renumbered.leaving(b)
	o.ended = o.ended || b.Marks.Latest() == operator.EndOfInput
	if o.sampling != nil {
		o.tell(o.sampling, b)
		o.sampling = nil
		return
	} else if len(o.current()) == 0 {
		return
	}
	if len(o.stream.Unread) > 0 {
		o.engine.sending.complete()
	}
	if o.tellTaps(b); len(b.Sel) > 0 {
		o.deliver.Push(b)
	}
}

func (o *outlet) current() []*subscription {
	if all := o.subscribers.Load(); all != nil {
		return *all
	}
	return nil
}

func (o *outlet) tell(all []*subscription, b *operator.Batch) {
	for e := o.engine; e.halted != nil && len(b.Sel) > 0 && b.Seq[b.Sel[len(b.Sel)-1]] >= e.haltedAt; {
		b.Sel = b.Sel[:len(b.Sel)-1]
	}
	for _, s := range all {
		if len(b.Sel) > 0 && !s.detached.Load() {
			s.Rows(&b.Batch)
		}
	}
}

// Subscribe has a subscriber follow a stream from now on, or from the start if Run has not been called. A view's or
// a table's rows come as changes; with snapshot, those that it already has come first, as inserts, with no gap or
// overlap. After detach, at most the call that is under way is completed.
func (e *Engine) Subscribe(ctx context.Context, s *plan.Stream, to Subscriber, snapshot bool) (detach func(), err error) {
	if !e.Serve {
		return nil, ErrNotServed
	}
	o, sub := e.outlets[s], &subscription{Subscriber: to}
	detach = func() { o.detach(sub) }
	if !snapshot {
		o.attach(sub)
		return detach, nil
	}
	if err := e.CanRead(s); err != nil {
		return nil, err
	}
	catchUp := func() error {
		e.catchingUp = true
		defer func() { e.catchingUp = false }()
		err := o.read(nil, func(b *vec.Batch) bool {
			if !sub.detached.Load() {
				to.Rows(b)
			}
			return true
		})
		if err == nil {
			o.attach(sub)
		}
		return err
	}

	e.mu.Lock()
	early := !e.built
	if early {
		e.early = append(e.early, func(err error) {
			if err == nil {
				err = catchUp()
			}
			if err != nil {
				to.End(err)
			}
		})
	}
	e.mu.Unlock()
	if !early {
		err = e.Between(ctx, catchUp)
	}
	return detach, err
}

// attachEarly gives their snapshots to those who subscribed before the run, or else the reason why it cannot.
func (e *Engine) attachEarly(failure error) {
	var early []func(error)
	e.locked(func() { early, e.early, e.built = e.early, nil, true })
	for _, attach := range early {
		attach(failure)
	}
}

func (o *outlet) attach(sub *subscription) {
	o.mu.Lock()
	over := o.over
	if !over && !sub.detached.Load() {
		o.subscribers.Store(new(append(slices.Clip(o.current()), sub)))
		o.engine.audience.Add(1)
	}
	o.mu.Unlock()
	if over {
		sub.End(o.why)
	}
}

func (o *outlet) detach(sub *subscription) {
	o.mu.Lock()
	defer o.mu.Unlock()
	sub.detached.Store(true)
	if i := slices.Index(o.current(), sub); i >= 0 {
		o.subscribers.Store(new(slices.Delete(slices.Clone(o.current()), i, i+1)))
		o.engine.audience.Add(-1)
	}
}

func (e *Engine) endSubscribers(why error) {
	for _, o := range e.outlets {
		o.mu.Lock()
		all := o.current()
		if o.subscribers.Store(nil); !o.over {
			o.over, o.why = true, why
		}
		o.mu.Unlock()
		for _, s := range all {
			s.End(why)
		}
	}
}

// CanRead returns why a stream's rows are not kept for callers to read, or nil.
func (e *Engine) CanRead(s *plan.Stream) error {
	switch {
	case !e.Serve:
		return ErrNotServed
	case s.Readable:
		return nil
	case s.IsTable:
		return fmt.Errorf("the rows of '%s' are in another database; read them there", s.Name)
	}
	return fmt.Errorf("'%s' keeps no rows; subscribe to it, or read a table or a MATERIALIZED VIEW", s.Name)
}

// Read lends yield the rows of a table or view as they are between two steps, until it returns false. If key is not
// nil it has a vector for each column of [plan.Access.Key], and only the rows with the values of its first row are
// read, without a scan. The app waits meanwhile, so yield should copy what it needs and must not call the engine.
func (e *Engine) Read(ctx context.Context, s *plan.Stream, key []*vec.Vector, yield func(*vec.Batch) bool) error {
	if err := e.CanRead(s); err != nil {
		return err
	}
	if key != nil && (len(key) == 0 || !slices.EqualFunc(key, s.Key, func(v *vec.Vector, column int) bool {
		return v.Type == s.Schema[column].Type && v.Len() > 0
	})) {
		return fmt.Errorf("these values are not a key of '%s'", s.Name)
	}
	if s.Groups != nil && s.Groups.Prompt { // which need not wait while the step's changes are emitted
		return e.borrowAmid(ctx, true, func(time.Time) error { return e.outlets[s].read(key, yield) })
	}
	return e.Between(ctx, func() error { return e.outlets[s].read(key, yield) })
}

func (o *outlet) read(key []*vec.Vector, yield func(*vec.Batch) bool) error {
	if err := o.engine.checkComplete(o.stream); err != nil {
		return err
	}
	if groups := o.stream.Groups; o.reader == nil && groups != nil {
		all := o.engine.queryAccounts[o.stream.Feeders[0]].vertices
		o.reader = operator.NewGroupsReader(all[len(all)-1-len(groups.Then)].instance, groups)
	} else if o.reader == nil {
		holder, ok := o.holder.junction.(operator.Holder)
		if !ok {
			holder = o.holder.instance.(operator.Holder)
		}
		o.reader = holder.Reader()
	}
	o.reader.Read(key, yield)
	return nil
}
