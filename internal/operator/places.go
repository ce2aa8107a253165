package operator

// Places numbers the rows of a stream that several queries read, so that a [Merge] of those queries can restore the
// order of rows that one event caused. It must be pushed each batch before they are.
type Places struct {
	first, next int64
	// picked has, for each row that a router has copied and is passing on, its row in that batch.
	picked []int32
}

// Push implements [Operator].
func (p *Places) Push(b *Batch) { p.first, p.next = p.next, p.next+int64(b.Rows) }

func (p *Places) of(row int32) int64 {
	if p.picked != nil {
		row = p.picked[row]
	}
	return p.first + int64(row)
}

const (
	inputBits, placeBits = 15, 32
	// MostAligned is the most inputs that a merge can have if any is aligned.
	MostAligned = 1 << inputBits
)

// alignment puts the rows that one event gives an input among those of the others that come of the same stream.
type alignment struct {
	places *Places
	leader int   // the first of those inputs
	start  int64 // where places stood as the round began
	last   int64
}

// Align says that an input has the rows that places numbers, at the same positions. So has leader.
func (m *Merge) Align(input, leader int, places *Places) {
	m.inputs[input].alignment = alignment{places: places, leader: leader}
	m.rankShift = inputBits + placeBits
}

// align ranks the items of some rows by leader, place and input. They keep their own order whatever their places.
func (a *alignment) align(items []mergeItem, sel []int32, input int) {
	for i, row := range sel {
		a.last = max(a.last, min(a.places.of(row)-a.start, 1<<placeBits-1))
		items[i].input = a.leader<<(inputBits+placeBits) | int(a.last)<<inputBits | input
	}
}

func (a *alignment) endRound() {
	if a.places != nil {
		a.start, a.last = a.places.next, 0
	}
}
