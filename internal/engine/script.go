package engine

import (
	"slices"
	"time"

	"github.com/eventflux-go/eventflux/internal/errstore"
	"github.com/eventflux-go/eventflux/internal/operator"
	"github.com/eventflux-go/eventflux/internal/plan"
)

// runScript sends the rows of VALUES and moves the virtual clock, once in the life of the state.
func (e *Engine) runScript() {
	e.tickClock()
	e.startTriggers()
	e.reached(0)
	for i, action := range e.app.Script {
		switch {
		case e.resumed.ScriptDone || e.halted != nil || e.work.Err() != nil:
		case action.Target == nil:
			e.advanceClock(action.Advance)
		default:
			for rows := range slices.Chunk(action.Rows, e.BatchRows) {
				e.tickClock()
				e.sendRows(action.Target, rows)
			}
			e.settle(true)
		}
		e.reached(i + 1)
	}
	if e.halted != nil {
		return
	}
	e.scriptDone, e.unsaved = true, true
	e.endScripted()
}

// endScripted ends the streams that the script sends to, but for those that stay open to callers.
func (e *Engine) endScripted() {
	seq := e.nextSeq()
	for _, s := range e.app.Streams {
		if v := e.graph.scripted[s]; v != nil && s.Open && e.isOpen() {
			v.instance.Push(marksOnly(seq, operator.NoTime)) // which has a saved watermark announced
		} else if v != nil {
			v.instance.Push(marksOnly(seq, operator.EndOfInput))
		}
	}
	e.settle(true)
}

// settle ends a round of Run's own, for which no worker is awake.
func (e *Engine) settle(flush bool) {
	e.endRound(flush)
	e.wakeAll()
	e.relieve()
}

func (e *Engine) advanceClock(micros int64) {
	end := e.env.Now + micros
	for e.env.Now < end && e.halted == nil {
		next := min(e.deadline(), end)
		for e.virtual.Now().UnixMicro() < next { // in steps, since a Duration spans only 292 years
			e.virtual.Advance(time.UnixMicro(next).Sub(e.virtual.Now()))
		}
		e.tickClock()
		e.settle(true)
	}
}

func (e *Engine) sendRows(to *plan.Stream, rows []plan.Row) {
	batch, failures := plan.Evaluate(rows, to.Schema, e.env.Now)
	b := &operator.Batch{Batch: batch}
	for range rows {
		b.Seq = append(b.Seq, e.nextSeq())
	}
	for _, x := range failures {
		at := rows[x.Row].Span
		e.fail(&failure{stream: to, seq: b.Seq[x.Row], Entry: errstore.Entry{
			Kind: errstore.ProcessingError, Cause: x.Err.Error(), Origin: at.File.Name, Line: int64(at.Line()),
			Form: errstore.Partial, Bytes: []byte(at.Text()),
		}})
	}
	e.Account.RowsIn.Add(int64(len(rows)))
	e.scriptRows, e.scriptSeq = rows, b.Seq[0]
	e.graph.scripted[to].instance.Push(b)
	e.settle(false)
	e.scriptRows = nil
}
