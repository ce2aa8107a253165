package session

import (
	"context"
	"fmt"
	"slices"

	"github.com/eventflux-go/eventflux/internal/engine"
	"github.com/eventflux-go/eventflux/internal/plan"
	"github.com/eventflux-go/eventflux/internal/sql"
	"github.com/eventflux-go/eventflux/vec"
)

// Loader sends any number of rows to a stream. It holds them back until [Loader.Finish], so that a load which is
// given up before then has no effect. It must be closed.
type Loader struct {
	// Columns has those that rows are added with.
	Columns vec.Schema
	// Unread has those of them that no query reads.
	Unread []int
	// Fill, if it is set, says that rows are added without the values of those, and fills them in as [engine.Bulk] does.
	Fill func(sel []int32)
	// Streaming has rows go as they come instead.
	Streaming bool
	// Sent counts the rows that the app has taken.
	Sent int64

	session *Session
	to      *plan.Stream
	places  []int
	whole   vec.Batch
	held    stash
}

// Load starts sending rows to some columns of a stream, or to all if none are listed. The others are NULL.
func (s *Session) Load(target sql.Ident, columns []sql.Ident) (*Loader, error) {
	to, places, err := s.host.current.Load().target(target, columns)
	if err != nil {
		return nil, s.host.explain(err, target.Span.File)
	}
	return s.newLoader(to, places), nil
}

func (s *Session) newLoader(to *plan.Stream, places []int) *Loader {
	l := &Loader{session: s, to: to, places: places, held: stash{host: s.host}}
	for i, place := range places {
		f := to.Given[place]
		if l.Columns = append(l.Columns, f); !f.NotNull && slices.Contains(to.Unread, place) {
			l.Unread = append(l.Unread, i)
		}
	}
	for _, f := range to.Given {
		l.whole.Cols = append(l.whole.Cols, vec.New(f.Type, 0))
	}
	return l
}

// Add is lent some rows, whose values fit their types.
func (l *Loader) Add(ctx context.Context, b *vec.Batch) error {
	l.whole.Rows, l.whole.Sel = b.Rows, b.Sel
	for place, v := range l.whole.Cols {
		if i := slices.Index(l.places, place); i >= 0 {
			l.whole.Cols[place] = b.Cols[i]
			continue
		}
		v.Reset(b.Rows)
		for _, row := range b.Sel {
			v.SetNull(row)
		}
	}
	if err := engine.CheckBatch(l.to, &l.whole); err != nil {
		return RowError(err)
	}
	if l.Streaming {
		return l.send(ctx, &l.whole, engine.Bulk{Unfilled: l.to.Unread, Fill: l.Fill})
	} else if l.Fill != nil {
		l.Fill(b.Sel)
	}
	if err := l.held.add(&l.whole); err != nil {
		return Errorf(Exhausted, "cannot hold the rows until all have come: %v", err)
	}
	return nil
}

// Finish sends the rows that are held back. They are durable after [Session.Settle]. Once the first have gone it
// cannot be canceled, and only the end of the app or of their stream cuts it short.
func (l *Loader) Finish(ctx context.Context) error {
	return l.held.takeAll(func(b *vec.Batch, last bool) error {
		err := l.send(ctx, b, engine.Bulk{Backlog: !last})
		ctx = context.WithoutCancel(ctx)
		return err
	})
}

func (l *Loader) send(ctx context.Context, b *vec.Batch, bulk engine.Bulk) error {
	s := l.session
	return s.host.explain(s.host.retry(ctx, func(g *generation) error {
		to := g.stream(l.to.Name)
		if to == nil || !slices.Equal(to.Given, l.to.Given) {
			return Errorf(Unavailable, "'%s' has been dropped or changed", l.to.Name)
		}
		if err := g.engine.SendBulk(ctx, to, b, bulk); err != nil {
			return err
		}
		if l.Sent += int64(len(b.Sel)); !slices.Contains(s.unsettled, g) {
			s.unsettled = append(s.unsettled, g)
		}
		return nil
	}), nil)
}

// Close frees the rows.
func (l *Loader) Close() { l.held.close() }

// Explain adds to the error of a load how many of its rows were taken.
func (l *Loader) Explain(err error) error {
	e := *l.session.host.explain(err, nil).(*Error) //nolint:errorlint // explain wraps nothing
	if l.Sent > 0 {
		first := *e.Problems[0]
		first.Message += fmt.Sprintf("; the first %d rows were taken", l.Sent)
		e.Problems = append(e.Problems[:0:0], &first)
	}
	return &e
}

// beginInsert works out all the rows of an INSERT before it sends any.
func (s *Session) beginInsert(ctx context.Context, g *generation, p *prepared) (func() (int64, error), error) {
	held := snapshot{now: g.engine.Clock.Now().UnixMicro()}
	if g.app.Config.App.VirtualClock {
		if err := g.engine.AtOnce(ctx, func(m engine.Moment) error { held.now = m.Now(); return nil }); err != nil {
			return nil, err
		}
	}
	return func() (_ int64, err error) {
		l := s.newLoader(p.into, plan.Indexes(len(p.into.Given)))
		defer l.Close()
		if p.answer != nil {
			_, err = held.answer(ctx, g, p.answer, func(b *vec.Batch) error { return l.Add(ctx, b) })
		}
		for rows := range slices.Chunk(p.rows, g.engine.BatchRows) {
			b, failures := plan.Evaluate(rows, p.into.Given, held.now)
			if len(failures) > 0 {
				err := RowError(failures[0].Err)
				err.Problems[0].Span = rows[failures[0].Row].Span
				return 0, err
			}
			l.held.first = append(l.held.first, &b)
		}
		if err == nil {
			err = l.Finish(ctx)
		}
		if err != nil {
			return 0, l.Explain(err)
		}
		return l.Sent, nil
	}, nil
}
