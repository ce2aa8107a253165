package engine

import (
	"fmt"
	"hash/crc32"
	"reflect"
	"strings"
	"sync/atomic"
	"time"

	"github.com/eventflux-go/eventflux/internal/checkpoint"
	"github.com/eventflux-go/eventflux/internal/operator"
	"github.com/eventflux-go/eventflux/internal/plan"
	"github.com/eventflux-go/eventflux/vec"
)

// accounts counts, a batch at a time, the rows that enter and leave each operator of each query.
//
// Invariant: between rounds, the meters have counted just the rows that the stepper has taken, so a checkpoint's
// tallies agree with its positions and its state.
type accounts struct {
	metered       []*vertex
	queryAccounts map[*plan.Query]*queryAccount
	streamMeters  map[*plan.Stream]*meter
	// books has the meters that are saved together, by the name that they are saved under.
	books map[string][]*meter
	watch stopwatch

	sinkWatches []*sinkWatch
	started     time.Time
	latest      atomic.Pointer[reading]
}

// meter counts for one operator, or for one stream. It is the stepper's.
type meter struct {
	checkpoint.Tally
	index int    // in accounts.metered
	scope string // of the rows that a table keeps
	busy  time.Duration
	// watermark is the latest that it was sent, and heard is when it last got a row.
	watermark, heard int64
	// last says that it ends its query, whose time what follows is no part of.
	last bool
}

// queryAccount has the vertices of a query's nodes, each after its inputs.
type queryAccount struct {
	of       *plan.Query
	name     string // as failures know it
	vertices []*vertex
}

func (q *queryAccount) add(v *vertex) *vertex {
	q.vertices = append(q.vertices, v)
	return v
}

// QueryIDs names each query after its target, with a number if it is not the first to write to that.
func QueryIDs(app *plan.App) map[*plan.Query]string {
	ids, uses := map[*plan.Query]string{}, map[*plan.Stream]int{}
	for _, q := range app.Queries {
		ids[q] = q.Target.Name
		if uses[q.Target]++; uses[q.Target] > 1 {
			ids[q] += fmt.Sprintf("#%d", uses[q.Target])
		}
	}
	return ids
}

func (e *Engine) addMeter(v *vertex) *meter {
	v.meter = &meter{index: len(e.metered), watermark: operator.NoTime}
	e.metered, v.blame.meter = append(e.metered, v), v.meter
	return v.meter
}

// meterStream counts a stream's rows on a branch of their own, which leads nowhere.
func (e *Engine) meterStream(s *plan.Stream, rows *vertex) {
	e.streamMeters[s] = e.addMeter(e.graph.add(&vertex{parallel: true}, rows))
	if rows.node == plan.Node(s.Keyed) || s.Edited != nil {
		e.streamMeters[s].scope = rows.scope
	}
	e.books[savedName(s)] = []*meter{e.streamMeters[s]}
}

// meterQueries gives the vertices of each query their meters. The counts go on from those of the run that this one
// resumes, unless an edit has given the query other kinds of operator.
func (e *Engine) meterQueries() {
	ids := QueryIDs(e.app)
	for _, q := range e.app.Queries {
		var book []*meter
		var kinds []byte
		for _, v := range e.queryAccounts[q].vertices {
			book, kinds = append(book, e.addMeter(v)), append(kinds, reflect.TypeOf(v.node).Elem().Name()...)
			for i := range v.inputBlames {
				v.inputBlames[i].meter = v.meter
			}
		}
		book[len(book)-1].last = true
		e.books[fmt.Sprintf("%s/%08x", strings.ToLower(ids[q]), crc32.ChecksumIEEE(kinds))] = book
	}
	for name, saved := range e.resumed.Accounts {
		for i := 0; len(e.books[name]) == len(saved) && i < len(saved); i++ {
			e.books[name][i].Tally = saved[i]
		}
	}
}

// tallies returns the accounts' part of a checkpoint.
func (e *Engine) tallies() map[string][]checkpoint.Tally {
	all := make(map[string][]checkpoint.Tally, len(e.books))
	for name, book := range e.books {
		tallies := make([]checkpoint.Tally, len(book))
		for i, m := range book {
			tallies[i] = m.Tally
		}
		all[name] = tallies
	}
	return all
}

// countFailure charges a row that failed to its operator or, if it has none, to its stream.
func (e *Engine) countFailure(m *meter, s *plan.Stream, late bool) *meter {
	if m == nil && e.replaying == nil { // an entry that fails again is still one record of its stream
		m = e.streamMeters[s]
	}
	if m != nil {
		m.Late, m.Failed = m.Late+int64(vec.Bit(late)), m.Failed+int64(vec.Bit(!late))
	}
	return m
}

// entering returns the stepper's way into an operator of a vertex.
func (e *Engine) entering(v *vertex, op operator.Operator) operator.Operator {
	if v.meter == nil {
		return op
	}
	return &entryGate{v.meter, &e.watch, &e.env, op}
}

// leaving returns the way out of one.
func (e *Engine) leaving(v *vertex, next operator.Operator) operator.Operator {
	if v.meter == nil || v.node == nil {
		return next
	}
	return &exitGate{v.meter, &e.watch, next}
}

type entryGate struct {
	*meter
	watch *stopwatch
	env   *operator.Env
	next  operator.Operator
}

func (g *entryGate) Push(b *operator.Batch) {
	g.hear(len(b.Sel), g.env.Now)
	g.watermark = max(g.watermark, b.Marks.Latest())
	was := g.watch.charge(&g.busy)
	g.next.Push(b)
	g.watch.charge(was)
}

func (m *meter) hear(rows int, now int64) {
	if rows > 0 {
		m.In, m.heard = m.In+int64(rows), now
	}
}

type exitGate struct {
	*meter
	watch *stopwatch
	next  operator.Operator
}

func (g *exitGate) Push(b *operator.Batch) {
	if g.Out += int64(len(b.Sel)); !g.last {
		g.next.Push(b)
		return
	}
	was := g.watch.charge(nil)
	g.next.Push(b)
	g.watch.charge(was)
}

// probe notes which rows of a frame enter and leave a vertex of its front. They are counted only as the stepper takes
// them, which may be in parts, or never.
type probe struct {
	meter   *meter
	in, out []int32
	busy    time.Duration
}

// probed builds a frame's instance of a vertex that has a meter.
func (f *frame) probed(v *vertex, next operator.Operator) operator.Operator {
	p := &probe{meter: v.meter}
	if f.probes = append(f.probes, p); v.make == nil {
		return operatorFunc(func(b *operator.Batch) { p.in = b.Sel })
	}
	op := v.make(f.site(&v.blame, operatorFunc(func(b *operator.Batch) {
		p.out = b.Sel
		next.Push(b)
	})))
	return operatorFunc(func(b *operator.Batch) {
		p.in, p.busy = b.Sel, 0
		was := f.watch.charge(&p.busy)
		op.Push(b)
		f.watch.charge(was)
	})
}

// countSlice counts what the front did with the rows of a slice.
func (e *Engine) countSlice(taken slice) {
	whole := taken.to-taken.from == taken.frame.decoded.Rows
	count := func(sel []int32) int {
		if whole {
			return len(sel)
		}
		return len(rowsWithin(&vec.Batch{Sel: sel}, taken.from, taken.to))
	}
	for _, p := range taken.frame.probes {
		p.meter.hear(count(p.in), e.env.Now)
		p.meter.Out, p.meter.busy, p.busy = p.meter.Out+int64(count(p.out)), p.meter.busy+p.busy, 0
	}
}

// countingRouted has each scan that a router feeds count all rows of its stream, as it would without the index.
func countingRouted(router operator.Operator, scans []edge) operator.Operator {
	counts, totals := make([]*int64, len(scans)), make([]int64, len(scans))
	for i, scan := range scans {
		counts[i] = &scan.to.meter.In
	}
	return operatorFunc(func(b *operator.Batch) {
		for i, count := range counts {
			totals[i] = *count + int64(len(b.Sel))
		}
		router.Push(b)
		for i, count := range counts {
			*count = totals[i]
		}
	})
}
