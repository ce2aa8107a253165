package operator

import "github.com/eventflux-go/eventflux/vec"

// watermark gives the rows that queries and the script send to a stream the watermark that it declares,
// as if they were one partition of a source. Of its input's marks it keeps only the end.
type watermark struct {
	Site
	column  int
	delay   int64
	current savedTime
	out     Batch
	marks   Marks
	horizon []int64
}

// NewWatermark returns an operator whose watermark is delay behind the latest time in a column.
func NewWatermark(column int, delay int64, site Site) Operator {
	return &watermark{Site: site, column: column, delay: delay, current: savedTime{&site.State.Numbers("watermark")[0]}}
}

func (w *watermark) Push(b *Batch) {
	current := w.current.get()
	w.marks.Reset()
	w.horizon = vec.Resize(w.horizon, b.Rows)
	for _, row := range b.Sel {
		w.horizon[row] = current
		current = max(current, b.Cols[w.column].Ints[row]-w.delay)
		w.marks.Add(b.Seq[row], current)
	}
	w.current.raise(current)
	if end := b.Marks.end(); end.Seq != nil {
		w.marks.Add(end.Seq[0], EndOfInput)
	} else if len(b.Sel) == 0 && len(b.Marks.Seq) > 0 {
		w.marks.Add(b.Marks.Seq[0], current) // after a restart, this is how the saved one is announced
	}
	w.out = *b
	w.out.Horizon, w.out.Marks = w.horizon, w.marks
	w.Next.Push(&w.out)
}
