package aggregate

import (
	"math/bits"

	"github.com/eventflux-go/eventflux/internal/state"
	"github.com/eventflux-go/eventflux/vec"
)

// intSum adds integers or intervals.
type intSum struct{ wholeSum }

type intTotal struct{ count, low, high uint64 }

func (t *intTotal) add(value int64) {
	low, carry := bits.Add64(t.low, uint64(value), 0)
	t.count, t.low, t.high = t.count+1, low, t.high+uint64(value>>63)+carry
}

func (t *intTotal) subtract(value int64) {
	low, borrow := bits.Sub64(t.low, uint64(value), 0)
	t.count, t.low, t.high = t.count-1, low, t.high-uint64(value>>63)-borrow
}

// isWord reports whether it has rows and fits a word, which is the usual case.
func (t *intTotal) isWord() bool { return t.count != 0 && int64(t.high) == int64(t.low)>>63 }

func intTotalAt(record state.Record, at int) *intTotal { return state.As[intTotal](record[at:]) }

func (*intSum) width() int { return state.WordsOf[intTotal]() }

func (s *intSum) add(in *input, sel []int32) {
	records, values, at := in.records, in.arg.Ints, s.at
	if in.weight < 0 {
		for _, row := range sel {
			intTotalAt(records[row], at).subtract(values[row])
		}
		return
	}
	for _, row := range sel {
		intTotalAt(records[row], at).add(values[row])
	}
}

func (s *intSum) merge(dst, src state.Record) {
	t, more := intTotalAt(dst, s.at), intTotalAt(src, s.at)
	low, carry := bits.Add64(t.low, more.low, 0)
	*t = intTotal{t.count + more.count, low, t.high + more.high + carry}
}

func (s *intSum) result(out *output, sel []int32) {
	for _, row := range sel {
		if t := intTotalAt(out.records[row], s.at); !s.mean && t.isWord() {
			out.values.Ints[row] = int64(t.low)
		} else {
			s.setResult(out, row, int64(t.count), vec.Int128{Lo: t.low, Hi: int64(t.high)}, true)
		}
	}
}

func (s *intSum) slide(m *Moves, arg int, out *output) {
	leaving, entering, at := m.Leaving.Cols[arg], m.Entering.Cols[arg].Ints, s.at
	var done Step
	for _, to := range m.Steps {
		for ; done.Left < to.Left; done.Left++ {
			intTotalAt(m.Leaving.Records[done.Left], at).subtract(leaving.Ints[done.Left])
		}
		var t *intTotal
		rows := m.Sel[done.Entered:to.Entered]
		for _, row := range rows {
			t = intTotalAt(out.records[row], at)
			t.add(entering[row])
		}
		if done = to; len(rows) == 1 && !s.mean && t.isWord() {
			out.values.Ints[rows[0]] = int64(t.low)
		} else {
			s.result(out, rows)
		}
	}
}

type guardedIntSum struct{ intSum }

func (s *guardedIntSum) mayOverflow(in *input, sel []int32) bool {
	records, values, at := in.records, in.arg.Ints, s.at
	if len(sel) == 1 {
		trial := *intTotalAt(records[sel[0]], at)
		trial.add(values[sel[0]])
		return !trial.isWord()
	}
	var large int64
	for _, row := range sel {
		large |= mayReachTop(int64(intTotalAt(records[row], at).low), values[row])
	}
	return large != 0
}
