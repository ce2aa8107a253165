package operator

import (
	"slices"

	"github.com/eventflux-go/eventflux/vec"
)

// Merge is the [Junction] that passes on the rows of all its inputs. Its watermark is the least of theirs.
// It holds nothing between rounds: after a restart each input announces its watermark again.
type Merge struct {
	site      Site
	schema    vec.Schema
	inputs    []inputMarks
	leaders   []int64 // the watermarks of the inputs whose marks are worked through in this round
	hasTime   bool
	watermark int64
	// turns is nil unless the rows that one event causes are each to get a number.
	turns    *Turns
	makeRoom func()

	copies    []*mergeCopy
	used      int // of copies
	gathering []*mergeCopy
	rows      runs
	marks     runs

	out      *output
	combined Marks
}

// inputMarks is an input's watermark, and its marks in this round as one list, with the ends of each push's.
type inputMarks struct {
	Marks
	ends      []int
	watermark int64
	leader    int
}

func (in *inputMarks) same(other *inputMarks) bool {
	return in.watermark == other.watermark && slices.Equal(in.Time, other.Time) && slices.Equal(in.Seq, other.Seq)
}

// mergeCopy is the rows of one push.
type mergeCopy struct {
	*output
	// to has the places, in the batch that is being built, of its rows from first on.
	first int32
	to    []int32
}

// mergeItem is a row, or a mark.
type mergeItem struct {
	seq   int64
	value int64 // a row's copy above its place in that; a mark's time
	input int
}

// NewMerge returns a merge of the given number of inputs.
func NewMerge(schema vec.Schema, inputs int, site Site) *Merge {
	return &Merge{
		site: site, schema: schema, inputs: slices.Repeat([]inputMarks{{watermark: NoTime}}, inputs), watermark: NoTime, out: newOutput(schema),
		hasTime: inputs == 1 || slices.ContainsFunc(schema, func(f vec.Field) bool { return f.Type.Kind.IsTimestamp() }),
	}
}

// Input returns one of the inputs. It may be pushed several batches whose sequence numbers interleave.
func (m *Merge) Input(index int) Operator { return mergeInput{m, index} }

type mergeInput struct {
	*Merge
	index int
}

func (m mergeInput) Push(b *Batch) {
	marks := b.Marks
	if !m.hasTime {
		marks = marks.end()
	}
	if in := &m.inputs[m.index]; len(marks.Seq) > 0 {
		in.Seq, in.Time = append(in.Seq, marks.Seq...), append(in.Time, marks.Time...)
		in.ends = append(in.ends, len(in.Seq))
	}
	if len(b.Sel) == 0 {
		return
	}

	if m.used++; m.used > len(m.copies) {
		m.copies = append(m.copies, &mergeCopy{output: newOutput(m.schema)})
	}
	held := m.copies[m.used-1]
	held.reset(0)
	for i, v := range held.Cols {
		v.Append(b.Cols[i], b.Sel, &held.arena)
	}
	held.Horizon, held.Changes = vec.Resize(held.Horizon, len(b.Sel)), held.Changes[:0]
	items, horizons, first := m.rows.extend(len(b.Sel)), held.Horizon, int64(m.used-1)<<32
	for i, row := range b.Sel {
		items[i], horizons[i] = mergeItem{b.Seq[row], first + int64(i), m.index}, b.horizon(row)
	}
	if len(b.Changes) > 0 {
		held.Changes = vec.Resize(held.Changes, len(b.Sel))
		vec.Gather(held.Changes, b.Changes, b.Sel)
	}
	m.rows.endRun()
}

// Drain passes on what the inputs were given.
func (m *Merge) Drain() {
	m.combineMarks()
	rows, marks := m.rows.merged(), m.combined
	if m.turns != nil {
		if m.turns.give(rows, marks); m.turns.Added() > 0 {
			m.makeRoom()
		}
	}
	for len(rows) > 0 {
		n := min(len(rows), m.site.BatchRows)
		if n < len(rows) && m.changeOf(rows[n-1]) == vec.UpdateBefore {
			n++
		}
		m.gather(rows[:n])
		if rows = rows[n:]; len(rows) > 0 {
			m.out.Marks, marks = marks.splitAt(rows[0].seq)
		} else {
			m.out.Marks, marks = marks, Marks{}
		}
		m.out.send(m.site)
	}
	m.out.sendMarks(m.site, marks)
	m.used = 0
}

// Renumber implements [Junction].
func (m *Merge) Renumber(number Renumbering) {
	m.rows.renumber(number)
	for input := range m.inputs {
		for i, seq := range m.inputs[input].Seq {
			m.inputs[input].Seq[i] = number(input, seq)
		}
	}
}

// combineMarks works out the least of the inputs' watermarks after each mark. Inputs that come from one source
// all have the same marks, and only the first of those is looked at.
func (m *Merge) combineMarks() {
	m.leaders = m.leaders[:0]
	for i := range m.inputs {
		in := &m.inputs[i]
		if in.leader = len(m.leaders); i > 0 && in.same(&m.inputs[i-1]) {
			in.leader--
			continue
		}
		start := 0
		for _, end := range in.ends {
			m.marks.addMarks(Marks{in.Seq[start:end], in.Time[start:end]}, in.leader)
			start = end
		}
		m.leaders = append(m.leaders, in.watermark)
	}

	m.combined.Reset()
	for _, mark := range m.marks.merged() {
		was := m.leaders[mark.input]
		if m.leaders[mark.input] = max(was, mark.value); was > m.watermark {
			continue // it was not the one that holds the others back
		}
		if least := slices.Min(m.leaders); least > m.watermark {
			m.watermark = least
			m.combined.Add(mark.seq, least)
		}
	}
	for i := range m.inputs {
		in := &m.inputs[i]
		in.watermark, in.ends = m.leaders[in.leader], in.ends[:0]
		in.Reset()
	}
}

func (m *Merge) changeOf(row mergeItem) vec.Change {
	if changes := m.copies[row.value>>32].Changes; len(changes) > 0 {
		return changes[int32(row.value)]
	}
	return vec.Insert
}

func (m *Merge) gather(rows []mergeItem) {
	out := m.out
	out.reset(len(rows))
	out.Horizon, out.Changes = vec.Resize(out.Horizon, len(rows)), out.Changes[:0]
	copies, seqs, horizons := m.copies, out.Seq[:len(rows)], out.Horizon
	for i := range rows {
		held, place := copies[rows[i].value>>32], int32(rows[i].value)
		if len(held.to) == 0 {
			m.gathering, held.first = append(m.gathering, held), place
		}
		held.to, seqs[i], horizons[i] = append(held.to, int32(i)), rows[i].seq, held.Horizon[place]
	}
	for _, v := range out.Cols {
		v.Plain = true
	}
	for _, held := range m.gathering {
		from := vec.All(int(held.first) + len(held.to))[held.first:]
		for i, v := range out.Cols {
			v.Copy(held.to, held.Cols[i], from)
			v.Plain = v.Plain && held.Cols[i].Plain
		}
		held.to = held.to[:0]
		for i := 0; len(held.Changes) > 0 && i < len(rows) && len(out.Changes) < len(rows); i++ {
			out.Changes = append(out.Changes, m.changeOf(rows[i]))
		}
	}
	m.gathering = m.gathering[:0]
}

// runs is a list made of stretches that are each in order.
type runs struct {
	items, spare []mergeItem
	ends         []int
}

// extend returns room for more items of the last run.
func (r *runs) extend(n int) []mergeItem {
	r.items = vec.Resize(r.items, len(r.items)+n)
	return r.items[len(r.items)-n:]
}

func (r *runs) endRun() {
	if n := len(r.ends); len(r.items) > 0 && (n == 0 || r.ends[n-1] < len(r.items)) {
		r.ends = append(r.ends, len(r.items))
	}
}

// addMarks adds, as a run, those marks that move the watermark.
func (r *runs) addMarks(marks Marks, input int) {
	n := len(r.items)
	r.items = vec.Resize(r.items, n+len(marks.Time))
	latest := int64(NoTime)
	for i, time := range marks.Time {
		r.items[n] = mergeItem{marks.Seq[i], time, input}
		n, latest = n+vec.Bit(time > latest), time
	}
	r.items = r.items[:n]
	r.endRun()
}

func (r *runs) renumber(number Renumbering) {
	for i := range r.items {
		item := &r.items[i]
		item.seq = number(item.input, item.seq)
	}
}

// merged empties the list, and returns its items in order. They last until more are added.
func (r *runs) merged() []mergeItem {
	for len(r.ends) > 1 {
		r.spare = r.spare[:0]
		start, ends := 0, r.ends[:0]
		for pair := range slices.Chunk(r.ends, 2) {
			middle, end := pair[0], pair[len(pair)-1]
			r.spare = mergeTwo(r.spare, r.items[start:middle], r.items[middle:end])
			start, ends = end, append(ends, end)
		}
		r.items, r.spare, r.ends = r.spare, r.items, ends
	}
	all := r.items
	r.items, r.ends = r.items[:0], r.ends[:0]
	return all
}

func mergeTwo(dst, a, b []mergeItem) []mergeItem {
	dst = slices.Grow(dst, len(a)+len(b))
	to, i, j := dst[len(dst):][:len(a)+len(b)], 0, 0
	for i < len(a) && j < len(b) {
		if x, y := &a[i], &b[j]; y.seq < x.seq || y.seq == x.seq && y.input < x.input {
			to[i+j] = *y
			j++
		} else {
			to[i+j] = *x
			i++
		}
	}
	return append(append(dst[:len(dst)+i+j], a[i:]...), b[j:]...)
}
