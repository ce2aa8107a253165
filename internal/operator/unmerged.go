package operator

// Merger is an operator that merges its changes within a step.
type Merger interface {
	Operator
	Ticker
}

// Unmerged ends a step after each input event, so that a lookup can see a table as of its own row.
type Unmerged struct {
	Merger
	part Batch
}

// Push implements [Operator].
func (u *Unmerged) Push(b *Batch) {
	u.part = *b
	u.part.Marks = Marks{}
	for sel := b.Sel; len(sel) > 0; {
		n, seq := 1, b.Seq[sel[0]]
		for n < len(sel) && b.Seq[sel[n]] == seq {
			n++
		}
		u.part.Sel, sel = sel[:n], sel[n:]
		u.Merger.Push(&u.part)
		u.Tick(seq, true)
	}
	u.part.Sel, u.part.Marks = nil, b.Marks
	u.Merger.Push(&u.part)
}
