package operator

import (
	"slices"

	"github.com/eventflux-go/eventflux/internal/expr"
	"github.com/eventflux-go/eventflux/internal/plan"
	"github.com/eventflux-go/eventflux/internal/state"
	"github.com/eventflux-go/eventflux/vec"
)

// edited applies inserts and edits to a table one at a time, and emits its changes.
//
// To put them in order, the rows of all inputs are merged as rows of one wide schema: the table's columns, each
// edit's event, and last the input's number.
type edited struct {
	Site
	merge  *Merge
	node   *plan.Edited
	table  *indexedRows
	inputs []*editInput

	// found has, for each row of the merged batch, the row that it inserts or the key that it looks up.
	found      []state.ID
	candidates []state.ID
	matched    []int32
	repeated   []int32
	steps      []editStep

	out           *output
	emitted, gone []state.ID
	seq           int64
	seqs          []int64
}

// editStep replaces a row with another. Either may be None.
type editStep struct{ old, fresh state.ID }

type editInput struct {
	*plan.Edit // nil for one that inserts
	next       Operator
	number     int
	from, to   int // its columns in the wide schema
	blanks     []*vec.Vector
	wide       Batch
	rows       []int32 // its own in the merged batch

	pairs             *output
	condition, values *expr.Program
}

// NewEdited returns the junction that keeps a table which is edited.
func NewEdited(node *plan.Edited, inputs int, site Site) Junction {
	t := &edited{Site: site, node: node, table: newIndexedRows(node, site.State), out: newOutput(node.Schema())}
	wide := node.Schema()
	for i := range inputs {
		in := &editInput{number: i, to: len(node.Schema())}
		if t.inputs = append(t.inputs, in); i >= len(node.Edits) || node.Edits[i] == nil {
			continue
		}
		in.Edit, in.from = node.Edits[i], len(wide)
		wide = append(wide, in.Event...)
		in.to, in.pairs = len(wide), newOutput(slices.Concat(node.Schema(), in.Event))
		in.condition, in.values = expr.Compile(in.Condition), expr.Compile(in.Values...)
	}
	wide = append(wide, vec.Field{Type: vec.Int.Type()})
	t.merge = NewMerge(wide, inputs, Site{Env: site.Env, Next: merged{t}})
	for i, in := range t.inputs {
		in.next = t.merge.Input(i)
		for _, f := range wide {
			in.blanks = append(in.blanks, vec.New(f.Type, 0))
		}
	}
	return t
}

// Input implements [Junction].
func (t *edited) Input(index int) Operator { return t.inputs[index] }

// Drain implements [Junction].
func (t *edited) Drain() { t.merge.Drain() }

// Renumber implements [Junction].
func (t *edited) Renumber(number Renumbering) { t.merge.Renumber(number) }

func (in *editInput) Push(b *Batch) {
	in.wide = Batch{Batch: vec.Batch{Cols: append(in.wide.Cols[:0], in.blanks...), Rows: b.Rows, Sel: b.Sel}, Seq: b.Seq, Marks: b.Marks.end()}
	if number := in.blanks[len(in.blanks)-1]; number.Len() < b.Rows {
		for _, v := range in.blanks {
			*v = *vec.New(v.Type, b.Rows)
		}
		for row := range number.Ints {
			number.Ints[row] = int64(in.number)
		}
	}
	copy(in.wide.Cols[in.from:in.to], b.Cols)
	in.next.Push(&in.wide)
}

// merged takes the rows of all inputs, in order.
type merged struct{ *edited }

func (t merged) Push(b *Batch) {
	if len(b.Sel) > 0 {
		numbers := b.Cols[len(b.Cols)-1].Ints
		t.find(b, numbers)
		for _, row := range b.Sel {
			t.seq = b.Seq[row]
			if in := t.inputs[numbers[row]]; in.Edit == nil {
				t.insert(t.found[row])
			} else {
				t.edit(in, b, row)
			}
		}
		t.flush()
	}
	t.out.sendMarks(t.Site, b.Marks)
}

// find does for a whole batch what does not depend on the order of its rows.
func (t *edited) find(b *Batch, numbers []int64) {
	t.Store.Trim()
	t.found = vec.Resize(t.found, b.Rows)
	for _, row := range b.Sel {
		in := t.inputs[numbers[row]]
		in.rows = append(in.rows, row)
	}
	for _, in := range t.inputs {
		var ids []state.ID
		switch cols := b.Cols[in.from:in.to]; {
		case len(in.rows) == 0:
		case in.Edit == nil:
			ids = t.table.store(cols, in.rows)
		default:
			ids = t.table.use(in.Index, cols, in.Keys, in.rows)
		}
		for _, row := range in.rows {
			t.found[row] = ids[row]
		}
		in.rows = in.rows[:0]
	}
}

// edit applies one event wholly, or not at all if it fails on any row.
func (t *edited) edit(in *editInput, b *Batch, row int32) {
	event := b.Cols[in.from:in.to]
	err := t.plan(in, event, row)
	t.table.release(in.Index, t.found[row])
	if err != nil {
		for _, step := range t.steps {
			if step.fresh != state.None {
				t.table.free(step.fresh)
			}
		}
		t.FailInput(in.number, &Batch{Seq: b.Seq, Origin: Origin{Schema: in.Event, Cols: event}}, row, err)
		return
	}
	// Rows that move to another key all leave before any arrives, since one may take the key of the next.
	for i, step := range t.steps {
		moves := t.node.Keyed && step.old != state.None && step.fresh != state.None &&
			t.table.entry(0, step.old).key != t.table.entry(0, step.fresh).key
		if moves {
			t.replace(step.old, state.None)
		} else if step.old != state.None {
			t.replace(step.old, step.fresh)
			t.steps[i].fresh = state.None
		}
	}
	for _, step := range t.steps {
		if step.fresh != state.None {
			t.insert(step.fresh)
		}
	}
}

// plan lists the steps of an event, and stores their new rows.
func (t *edited) plan(in *editInput, event []*vec.Vector, row int32) error {
	t.steps = t.steps[:0]
	for id := t.table.first(in.Index, t.found[row]); id != state.None; {
		for t.candidates = t.candidates[:0]; id != state.None && len(t.candidates) < t.BatchRows; id = t.table.entry(in.Index, id).next {
			t.candidates = append(t.candidates, id)
		}
		pairs := t.pair(in, event, row, len(t.candidates))
		t.table.Load(t.candidates, pairs.Cols[:len(t.out.Cols)], pairs.Sel, &pairs.arena)
		holds, failures := in.condition.Eval(pairs.Cols, pairs.Rows, pairs.Sel, t.Now)
		if len(failures) > 0 {
			return failures[0].Err
		}
		t.matched = holds[0].True(t.matched, pairs.Sel)
		if err := t.addSteps(in, t.matched); err != nil {
			return err
		}
		if id != state.None {
			t.Store.Trim()
		}
	}
	if !in.Inserts || len(t.steps) > 0 {
		return nil
	}
	t.candidates = append(t.candidates[:0], state.None)
	return t.addSteps(in, t.pair(in, event, row, 1).Sel)
}

// pair readies n rows that each have the event.
func (t *edited) pair(in *editInput, event []*vec.Vector, row int32, n int) *output {
	in.pairs.reset(n)
	t.repeated = vec.Resize(t.repeated, n)
	for i := range t.repeated {
		t.repeated[i] = row
	}
	for i, v := range in.pairs.Cols[len(t.out.Cols):] {
		v.Copy(in.pairs.Sel, event[i], t.repeated)
	}
	return in.pairs
}

func (t *edited) addSteps(in *editInput, matched []int32) error {
	var fresh []state.ID
	if in.Values != nil && len(matched) > 0 {
		values, failures := in.values.Eval(in.pairs.Cols, in.pairs.Rows, matched, t.Now)
		if len(failures) > 0 {
			return failures[0].Err
		}
		fresh = t.table.store(values, matched)
	}
	for _, i := range matched {
		step := editStep{old: t.candidates[i]}
		if fresh != nil {
			step.fresh = fresh[i]
		}
		t.steps = append(t.steps, step)
	}
	return nil
}

// insert adds a stored row to the table, in place of any that has its primary key.
func (t *edited) insert(id state.ID) {
	old := state.None
	if t.node.Keyed {
		old = t.table.first(0, t.table.entry(0, id).key)
	}
	t.replace(old, id)
}

func (t *edited) replace(old, fresh state.ID) {
	leaves, enters := vec.Delete, vec.Insert
	if old != state.None && fresh != state.None {
		leaves, enters = vec.UpdateBefore, vec.UpdateAfter
	}
	if old != state.None {
		t.table.unlink(old)
		t.gone = append(t.gone, old)
		t.emit(old, leaves)
	}
	if fresh != state.None {
		t.table.linkInPlaceOf(old, fresh)
		t.emit(fresh, enters)
	}
	if len(t.emitted) >= t.BatchRows {
		t.flush()
	}
}

func (t *edited) emit(id state.ID, change vec.Change) {
	t.emitted, t.seqs, t.out.Changes = append(t.emitted, id), append(t.seqs, t.seq), append(t.out.Changes, change)
}

func (t *edited) flush() {
	out := t.out
	out.reset(len(t.emitted))
	t.table.Load(t.emitted, out.Cols, out.Sel, &out.arena)
	copy(out.Seq, t.seqs)
	for _, id := range t.gone {
		t.table.free(id)
	}
	out.send(t.Site)
	t.emitted, t.gone, t.seqs, out.Changes = t.emitted[:0], t.gone[:0], t.seqs[:0], out.Changes[:0]
	t.Store.Trim()
}
