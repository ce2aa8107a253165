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
// Invariant: a partition's accumulators hold the rows of its latest frame. Its queue has their arguments, or
// if none ever leaves just those of the first.
type over struct {
	Site
	*partitions
	node    *plan.Over
	width   int // of the input
	set     *aggregate.Set
	results []*vec.Vector // of set
	choices []*slidingChoice
	framed  *state.Rows // nil if no row is needed again
	// framedColumns lists what it keeps. The column after the input's numbers the rows.
	framedColumns []int
	ordinals      *int64
	turn          *int64

	out      *output
	entering aggregate.Rows
	stored   aggregate.Groups
	cols     []*vec.Vector
	refused  []int32
	accepted []int32
	rounds   rounds

	leaving   aggregate.Rows
	loaded    *output // the framed columns of leaving
	leaverIDs []state.ID
	firsts    []*vec.Vector // by framed column
}

// overPartition is the words of a partition, after its accumulators.
type overPartition struct {
	rowQueue
	time int64 // of its latest row
	// In the batch that has this turn, its latest row is in this round.
	turn, round int64
}

// overPlaces follows that and a word for each choice, if rows are numbered.
type overPlaces struct{ rows, rank, runs, time int64 }

// The spare words of a framed row. A frame of rows needs only the first.
const (
	framedNext = iota
	framedMeasure
	framedWords
)

func newOver(node *plan.Over, site Site) Operator {
	numbers, input := site.State.Numbers("over"), node.Input.Schema()
	o := &over{Site: site, node: node, width: len(input), out: newOutput(node.Schema()), ordinals: &numbers[0], turn: &numbers[1]}
	o.set = aggregate.NewSet(site.State, o.divideCalls(), node.Frame.Slides())
	o.entering.Cols, o.leaving.Cols = make([]*vec.Vector, o.width+1), make([]*vec.Vector, o.width+1)
	o.entering.Cols[o.width] = vec.New(vec.BigInt.Type(), 0)
	o.entering.Fail = func(row int32, err error) {
		o.fail(&o.out.Batch, row, err)
		o.refused = append(o.refused, row)
	}
	if len(node.Firsts) > 0 || len(node.Calls) > 0 && node.Frame.Slides() {
		o.keepFrames(append(plan.Nullable(input), vec.Field{Type: vec.BigInt.Type()}))
	}

	life, words := node.TTL.Microseconds(), state.WordsOf[overPlaces]()*min(len(node.Numberings), 1)
	if node.Fades() {
		life = node.Frame.Preceding + 1
	}
	if len(node.Calls)+len(node.Firsts) > 0 { // deduplication, with its many partitions, has neither
		words += o.set.Width() + state.WordsOf[overPartition]() + len(o.choices)
	}
	o.partitions = newPartitions(site, node.Input, node.Keys, words, life)
	o.out.Origin.Schema = input
	if node.UsesEventTime() || node.HasPeers() {
		return newTimeOrder(o)
	}
	return o
}

// divideCalls lists the choices and the framed columns, and returns the calls that are left for accumulators.
func (o *over) divideCalls() (calls []aggregate.Call) {
	slides := o.node.Frame.Slides()
	o.framedColumns = slices.Clone(o.node.Firsts)
	for i, call := range o.node.Calls {
		if result := o.out.Cols[o.width+i]; slides && outlasts[call.Func.Name] != nil && !call.Distinct {
			o.choices = append(o.choices, &slidingChoice{Call: call, outlasts: outlasts[call.Func.Name], result: result})
			call.Filter = plan.NoColumn
		} else {
			if slides && call.Func.ByArrival {
				call.Order = o.width
			}
			calls, o.results = append(calls, call), append(o.results, result)
		}
		for _, column := range call.Columns() {
			if slides && *column != plan.NoColumn && !slices.Contains(o.framedColumns, *column) {
				o.framedColumns = append(o.framedColumns, *column)
			}
		}
	}
	return calls
}

func (o *over) keepFrames(fields vec.Schema) {
	var kept vec.Schema
	for _, column := range o.framedColumns {
		kept = append(kept, fields[column])
	}
	spare := framedWords - vec.Bit(o.node.Frame.Rows)
	o.framed, o.loaded = state.NewRows(o.State.In("framed"), kept, spare+len(o.choices)), newOutput(kept)
	for i, column := range o.framedColumns {
		o.leaving.Cols[column] = o.loaded.Cols[i]
	}
	o.firsts = make([]*vec.Vector, len(kept))
	copy(o.firsts, o.out.Cols[o.width+len(o.node.Calls):][:len(o.node.Firsts)])
	for i, c := range o.choices {
		c.rows, c.linksWord, c.listWord = o.framed, spare+i, o.set.Width()+state.WordsOf[overPartition]()+i
		c.column, c.loadedInto = slices.Index(o.framedColumns, c.Arg), make([]*vec.Vector, len(kept))
		c.loadedInto[c.column] = c.result
	}
}

func (o *over) partitionOf(record state.Record) *overPartition {
	return state.As[overPartition](record[o.set.Width():])
}

// Push takes rows that need not wait, and leaves them where they are.
func (o *over) Push(b *Batch) {
	if out := o.out; len(b.Sel) > 0 {
		out.arena.Reset()
		copy(out.Cols[:o.width], b.Cols)
		for _, result := range out.Cols[o.width:] {
			result.Reset(b.Rows)
		}
		out.Rows, out.Sel, out.Seq, out.Horizon, out.Origin = b.Rows, b.Sel, b.Seq, b.Horizon, b.Origin
		out.Releasing = b.Releasing
		o.compute(true, true)
		out.send(o.Site)
	}
	o.out.sendMarks(o.Site, b.Marks)
}

// compute adds the rows of out to their frames, reads their results, or does both. It deselects any that are refused.
func (o *over) compute(adds, reads bool) {
	o.Store.Trim()
	out := o.out
	if o.refused = o.refused[:0]; len(out.Cols) == o.width { // it only puts rows in order
		return
	}
	o.find(&out.Batch, out.Sel)
	o.touch(out.Sel, o.lifeTime)
	if len(o.node.Calls)+len(o.node.Firsts) > 0 {
		if adds {
			o.prepare()
		}
		for sel := range o.inRounds() {
			if adds {
				sel = o.enter(sel)
			}
			if reads {
				o.read(sel)
			}
		}
	}
	if len(o.refused) > 0 {
		slices.Sort(o.refused)
		o.accepted = slices.DeleteFunc(append(o.accepted[:0], out.Sel...), func(row int32) bool {
			_, found := slices.BinarySearch(o.refused, row)
			return found
		})
		out.Sel = o.accepted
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

// rounds sorts the rows of a batch by how many of their partition come before them, peers aside. The rows of one
// round can then be added and read as a vector.
type rounds struct {
	of, ends, rows []int32
}

func (o *over) inRounds() func(yield func([]int32) bool) {
	r, sel, hasPeers := &o.rounds, o.out.Sel, o.node.HasPeers()
	*o.turn++
	r.of, r.rows, r.ends = vec.Resize(r.of, len(sel)), vec.Resize(r.rows, len(sel)), vec.Resize(r.ends, len(sel))
	clear(r.ends)
	for i, row := range sel {
		p, step := o.partitionOf(o.groups.Records[row]), 1
		if hasPeers {
			time := o.out.Cols[o.node.Time].Ints[row]
			step, p.time = vec.Bit(time != p.time), time
		}
		p.round, p.turn = (p.round+int64(step))*int64(vec.Bit(p.turn == *o.turn)), *o.turn
		r.of[i] = int32(p.round)
		r.ends[p.round]++
	}
	for round, start := 0, int32(0); round < len(sel); round++ {
		r.ends[round], start = start, start+r.ends[round]
	}
	for i, row := range sel {
		r.rows[r.ends[r.of[i]]] = row
		r.ends[r.of[i]]++
	}
	return r.each
}

func (r *rounds) each(yield func([]int32) bool) {
	for round, start := 0, int32(0); int(start) < len(r.rows) && yield(r.rows[start:r.ends[round]]); round++ {
		start = r.ends[round]
	}
}

// prepare stores the rows that will be needed again.
func (o *over) prepare() {
	out, ordinals := o.out, o.entering.Cols[o.width]
	copy(o.entering.Cols, out.Cols[:o.width])
	o.entering.Groups, o.entering.FirstOrdinal = o.groups, *o.ordinals
	if *o.ordinals += int64(out.Rows); o.framed == nil {
		return
	}
	ordinals.Reset(out.Rows)
	for _, row := range out.Sel {
		ordinals.Ints[row] = o.entering.FirstOrdinal + int64(row)
	}
	o.cols = o.cols[:0]
	for _, column := range o.framedColumns {
		o.cols = append(o.cols, o.entering.Cols[column])
	}
	o.stored.Resize(out.Rows)
	o.framed.Add(o.cols, out.Sel, o.stored.IDs, o.stored.Records)
	for i := 0; i < len(out.Sel) && !o.node.Frame.Rows; i++ {
		row, measure := out.Sel[i], o.node.Frame.Measure
		if o.stored.Records[row][framedMeasure] = uint64(o.Now); measure.Column != plan.NoColumn {
			o.stored.Records[row][framedMeasure], _ = sortWord(measure, out.Cols[measure.Column], row, 0)
		}
	}
}

// enter moves frames on to the rows of a round, and returns those that it accepted.
func (o *over) enter(sel []int32) (accepted []int32) {
	frame, known := o.node.Frame, len(o.refused)
	if o.framed == nil {
		return o.set.Add(&o.entering, sel)
	}
	for i := 0; i < len(sel) && frame.Slides(); i++ {
		row := sel[i]
		p, record := o.partitionOf(o.groups.Records[row]), o.stored.Records[row]
		for frame.Rows && p.count > frame.Preceding ||
			!frame.Rows && p.count > 0 && record[framedMeasure]-o.framed.Get(p.first)[framedMeasure] > uint64(frame.Preceding) {
			for _, c := range o.choices {
				c.leave(o.groups.Records[row], p.first)
			}
			o.leaverIDs = append(o.leaverIDs, p.pop(o.framed))
			o.leaving.IDs = append(o.leaving.IDs, o.groups.IDs[row])
			o.leaving.Records = append(o.leaving.Records, o.groups.Records[row])
			if len(o.leaverIDs) == o.BatchRows {
				o.leave()
			}
		}
	}
	o.leave()
	accepted = o.set.Add(&o.entering, sel)
	for _, row := range accepted {
		if p := o.partitionOf(o.groups.Records[row]); frame.Slides() || p.count == 0 {
			p.push(o.framed, o.stored.IDs[row])
			for _, c := range o.choices {
				c.enter(o.groups.Records[row], o.stored.IDs[row], o.out.Cols, row)
			}
		} else {
			o.framed.Remove(o.stored.IDs[row])
		}
	}
	for _, row := range o.refused[known:] {
		o.framed.Remove(o.stored.IDs[row])
	}
	return accepted
}

func (o *over) leave() {
	if len(o.leaverIDs) > 0 && len(o.results) > 0 {
		o.loaded.reset(len(o.leaverIDs))
		o.framed.Load(o.leaverIDs, o.loaded.Cols, o.loaded.Sel, &o.loaded.arena)
		o.set.Retract(&o.leaving, o.loaded.Sel)
	}
	for _, id := range o.leaverIDs {
		o.framed.Remove(id)
	}
	o.leaverIDs, o.leaving.IDs, o.leaving.Records = o.leaverIDs[:0], o.leaving.IDs[:0], o.leaving.Records[:0]
}

func (o *over) read(sel []int32) {
	out := o.out
	o.set.Results(o.results, o.groups.Records, sel, &out.arena, out.noteFailure)
	for _, c := range o.choices {
		c.read(o.groups.Records, sel, &out.arena)
	}
	if len(o.node.Firsts) > 0 {
		ids := o.leaverIDs
		for _, row := range sel {
			ids = append(ids, o.partitionOf(o.groups.Records[row]).first)
		}
		o.framed.Load(ids, o.firsts, sel, &out.arena)
		o.leaverIDs = ids[:0]
	}
}

func (o *over) number() {
	out, at := o.out, o.touchedAt-state.WordsOf[overPlaces]()
	results := out.Cols[len(out.Cols)-len(o.node.Numberings):]
	for _, row := range out.Sel {
		p := state.As[overPlaces](o.groups.Records[row][at:])
		time := p.rows
		if o.node.Time != plan.NoColumn {
			time = out.Cols[o.node.Time].Ints[row]
		}
		if p.rows++; p.rows == 1 || time != p.time {
			p.rank, p.runs, p.time = p.rows, p.runs+1, time
		}
		for i, numbering := range o.node.Numberings {
			switch numbering {
			case plan.RowNumber:
				results[i].Ints[row] = p.rows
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
		for o.framed != nil && o.partitionOf(record).count > 0 {
			o.framed.Remove(o.partitionOf(record).pop(o.framed))
		}
		o.set.Free(record)
		o.byKey.Remove(id)
	}
}
