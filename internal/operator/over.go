package operator

import (
	"slices"

	"github.com/eventflux-go/eventflux/internal/aggregate"
	"github.com/eventflux-go/eventflux/internal/plan"
	"github.com/eventflux-go/eventflux/internal/state"
	"github.com/eventflux-go/eventflux/vec"
)

// over gives rows, which come in order, the results of their frames.
//
// Invariant: a partition's accumulators hold the rows of its latest frame, whose words follow them.
type over struct {
	Site
	*partitions
	node   *plan.Over
	width  int // of the input
	set    *aggregate.Set
	frames frames // nil if no row is needed again
	// framedColumns lists what it keeps. The column after the input's numbers the rows.
	framedColumns []int
	ordinals      *int64

	out        *output
	moves      aggregate.Moves
	departures departures
	cols       []*vec.Vector
	refused    []int32
	accepted   []int32
	loaded     *output       // the framed columns of the rows that leave
	firsts     []*vec.Vector // by framed column
}

// overRanks follows a partition's frame if rows are ranked, and then comes their number if they are numbered at all.
type overRanks struct{ rank, runs, time int64 }

func (o *over) placeWords() int {
	if slices.ContainsFunc(o.node.Numberings, func(n plan.Numbering) bool { return n != plan.RowNumber }) {
		return state.WordsOf[overRanks]() + 1
	}
	return min(len(o.node.Numberings), 1)
}

func newOver(node *plan.Over, site Site) Operator {
	input := node.Input.Schema()
	o := &over{Site: site, node: node, width: len(input), out: newOutput(node.Schema()), ordinals: &site.State.Numbers("over")[0]}
	o.newSet()
	o.moves.Entering.Cols, o.moves.Leaving.Cols = make([]*vec.Vector, o.width+1), make([]*vec.Vector, o.width+1)
	o.moves.Entering.Cols[o.width] = vec.New(integerField.Type, 0)
	o.moves.Entering.Fail = func(row int32, err error) {
		o.fail(&o.out.Batch, row, err)
		o.refused = append(o.refused, row)
	}
	life, words := node.TTL.Microseconds(), o.set.Width()+o.placeWords()
	if len(node.Firsts) > 0 || len(node.Calls) > 0 && node.Frame.Slides() {
		o.keepFrames(append(plan.Nullable(input), integerField))
		words += o.frames.width()
	}
	if node.Fades() {
		life = node.Frame.Preceding + 1
	}
	o.partitions = newPartitions(site, node.Input, node.Keys, words, life)
	if node.UsesEventTime() || node.HasPeers() {
		return newTimedOver(o)
	}
	return o
}

// newSet makes the accumulators, and lists the framed columns.
func (o *over) newSet() {
	calls, rows := slices.Clone(o.node.Calls), aggregate.Never
	o.framedColumns = slices.Clone(o.node.Firsts)
	for i := 0; i < len(calls) && o.node.Frame.Slides(); i++ {
		if rows = aggregate.OldestFirst; calls[i].Func.ByArrival {
			calls[i].Order = o.width
		}
		for _, column := range calls[i].Columns() {
			if *column != plan.NoColumn && !slices.Contains(o.framedColumns, *column) {
				o.framedColumns = append(o.framedColumns, *column)
			}
		}
	}
	o.set = aggregate.NewSliding(o.State, calls, 0, rows)
}

func (o *over) keepFrames(fields vec.Schema) {
	var kept vec.Schema
	for _, column := range o.framedColumns {
		kept = append(kept, fields[column])
	}
	o.frames, o.loaded = newFrames(o, kept), newOutput(kept)
	for i, column := range o.framedColumns {
		o.moves.Leaving.Cols[column] = o.loaded.Cols[i]
	}
	o.firsts = make([]*vec.Vector, len(kept))
	copy(o.firsts, o.out.Cols[o.width+len(o.node.Calls):][:len(o.node.Firsts)])
}

// Push takes rows that need not wait, and leaves them where they are.
func (o *over) Push(b *Batch) {
	if len(b.Sel) > 0 {
		o.compute(b, true, true)
		o.out.send(o.Site)
	}
	o.out.sendMarks(o.Site, b.Marks)
}

// compute adds rows to their frames, reads their results into out, or does both. It deselects any that are refused.
func (o *over) compute(b *Batch, adds, reads bool) {
	o.Store.Trim()
	out := o.out
	out.arena.Reset()
	copy(out.Cols[:o.width], b.Cols)
	for _, result := range out.Cols[o.width:] {
		result.Reset(b.Rows)
	}
	out.Rows, out.Sel, out.Seq, out.Horizon, out.Origin, out.Releasing = b.Rows, b.Sel, b.Seq, b.Horizon, b.Origin, b.Releasing
	if len(out.Cols) == o.width { // it only puts rows in order
		return
	}
	o.find(b, b.Sel)
	o.touch(b.Sel, o.lifeTime)
	if results := out.Cols[o.width:]; adds && reads {
		o.enter(results)
	} else if adds {
		o.enter(nil)
	} else {
		o.set.Results(results, o.groups.Records, b.Sel, &out.arena, out.noteFailure)
	}
	if len(o.node.Firsts) > 0 {
		o.frames.loadFirsts(o.firsts, adds && o.node.Frame.Slides())
	}
	if o.frames != nil {
		o.frames.release()
	}
	if len(o.node.Numberings) > 0 {
		o.number()
	}
}

// lifeTime returns the time from which a row's partition lives on.
func (o *over) lifeTime(row int32) int64 {
	if o.fadesByEventTime() {
		return o.out.Cols[o.node.Time].Ints[row]
	}
	return o.Now
}

func (o *over) fadesByEventTime() bool { return o.node.Fades() && o.node.UsesEventTime() }

// enter moves frames on to the rows of out, and sets their results unless those are nil.
func (o *over) enter(results []*vec.Vector) {
	out, m, d := o.out, &o.moves, &o.departures
	copy(m.Entering.Cols, out.Cols[:o.width])
	m.Entering.Groups, m.Entering.FirstOrdinal = o.groups, *o.ordinals
	*o.ordinals += int64(out.Rows)
	if d.begin(out.Sel); o.frames != nil && o.node.Frame.Slides() {
		o.frames.move()
	}
	if len(o.node.Calls) == 0 {
		return
	}
	if o.node.HasPeers() {
		d.joinPeers(out.Cols[o.node.Time].Ints)
	}
	o.refused = o.refused[:0]
	for more := true; more; {
		from, to := d.next(m, o.BatchRows)
		if more = to < len(d.groups); from < to {
			o.loaded.reset(to - from)
			o.frames.loadLeaving(from, to, o.loaded)
			m.Leaving.Records = o.byKey.EditAll(m.Leaving.Records, m.Leaving.IDs)
		}
		o.set.Slide(m, results, &out.arena, out.noteFailure)
	}
	if len(o.refused) > 0 {
		o.accepted = slices.DeleteFunc(append(o.accepted[:0], out.Sel...), func(row int32) bool {
			_, found := slices.BinarySearch(o.refused, row)
			return found
		})
		out.Sel = o.accepted
	}
}

// framedValues returns the framed columns, for some rows at hand.
func (o *over) framedValues(sel []int32) []*vec.Vector {
	entering := &o.moves.Entering
	o.cols = o.cols[:0]
	for _, column := range o.framedColumns {
		if o.cols = append(o.cols, entering.Cols[column]); column == o.width {
			entering.Cols[column].Reset(o.out.Rows)
			for _, row := range sel {
				entering.Cols[column].Ints[row] = entering.FirstOrdinal + int64(row)
			}
		}
	}
	return o.cols
}

func (o *over) number() {
	out, words := o.out, o.placeWords()
	results := out.Cols[len(out.Cols)-len(o.node.Numberings):]
	if records, count := o.groups.Records, o.touchedAt-1; len(results) == 1 && words == 1 {
		numbers := results[0].Ints
		for _, row := range out.Sel {
			records[row][count]++
			numbers[row] = int64(records[row][count])
		}
		return
	}
	for _, row := range out.Sel {
		own := o.groups.Records[row][o.touchedAt-words:]
		own[words-1]++
		rows := int64(own[words-1])
		var p *overRanks
		if time := rows; words > 1 {
			if p = state.As[overRanks](own); o.node.Time != plan.NoColumn {
				time = out.Cols[o.node.Time].Ints[row]
			}
			if rows == 1 || time != p.time {
				*p = overRanks{rows, p.runs + 1, time}
			}
		}
		for i, numbering := range o.node.Numberings {
			switch numbering {
			case plan.RowNumber:
				results[i].Ints[row] = rows
			case plan.GapRank:
				results[i].Ints[row] = p.rank
			case plan.DenseRank:
				results[i].Ints[row] = p.runs
			}
		}
	}
}

// Deadline implements [Ticker].
func (o *over) Deadline() int64 {
	if o.fadesByEventTime() {
		return state.Never
	}
	return o.timers.Next()
}

// Tick implements [Ticker].
func (o *over) Tick(int64, bool) {
	if !o.fadesByEventTime() {
		o.expire(o.Now)
	}
}

func (o *over) expire(now int64) {
	for id := o.nextExpired(now); id != state.None; id = o.nextExpired(now) {
		record := o.byKey.Edit(id)
		if o.frames != nil {
			o.frames.free(record)
		}
		o.set.Free(record)
		o.byKey.Remove(id)
	}
}
