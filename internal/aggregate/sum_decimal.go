package aggregate

import (
	"math/bits"

	"github.com/eventflux-go/eventflux/internal/state"
	"github.com/eventflux-go/eventflux/vec"
)

type decimalSum struct{ wholeSum }

type decimalTotal struct{ count, low, middle, high uint64 }

func (t *decimalTotal) add(more decimalTotal) {
	var carry uint64
	t.low, carry = bits.Add64(t.low, more.low, 0)
	t.middle, carry = bits.Add64(t.middle, more.middle, carry)
	t.count, t.high = t.count+more.count, t.high+more.high+carry
}

// addValue takes a weight of 1 or -1.
func (t *decimalTotal) addValue(v vec.Int128, weight int64) {
	if weight < 0 {
		v = v.Neg()
	}
	t.add(decimalTotal{uint64(weight), v.Lo, uint64(v.Hi), uint64(v.Hi >> 63)})
}

func (t *decimalTotal) value() (sum vec.Int128, fits bool) {
	sum = vec.Int128{Lo: t.low, Hi: int64(t.middle)}
	return sum, int64(t.high) == sum.Hi>>63
}

func (s *decimalSum) total(record state.Record) *decimalTotal {
	return state.As[decimalTotal](record[s.at:])
}

func (*decimalSum) width() int { return state.WordsOf[decimalTotal]() }

func (s *decimalSum) add(in *input, sel []int32) {
	for _, row := range sel {
		s.total(in.records[row]).addValue(in.arg.Decimals[row], in.weight)
	}
}

func (s *decimalSum) merge(dst, src state.Record) { s.total(dst).add(*s.total(src)) }

func (s *decimalSum) result(out *output, sel []int32) {
	for _, row := range sel {
		t := s.total(out.records[row])
		sum, fits := t.value()
		s.setResult(out, row, int64(t.count), sum, fits)
	}
}

func (s *decimalSum) slide(m *Moves, arg int, out *output) {
	leaving, entering := m.Leaving.Cols[arg], m.Entering.Cols[arg].Decimals
	var done Step
	for _, to := range m.Steps {
		for row := done.Left; row < to.Left; row++ {
			s.total(m.Leaving.Records[row]).addValue(leaving.Decimals[row], -1)
		}
		rows := m.Sel[done.Entered:to.Entered]
		for _, row := range rows {
			s.total(out.records[row]).addValue(entering[row], 1)
		}
		s.result(out, rows)
		done = to
	}
}

type guardedDecimalSum struct{ decimalSum }

func (s *guardedDecimalSum) mayOverflow(in *input, sel []int32) bool {
	if len(sel) == 1 {
		trial := *s.total(in.records[sel[0]])
		trial.addValue(in.arg.Decimals[sel[0]], 1)
		sum, fits := trial.value()
		return !fits || !s.holds(sum)
	}
	var large int64
	for _, row := range sel {
		large |= mayReachTop(int64(s.total(in.records[row]).middle), in.arg.Decimals[row].Hi)
	}
	return large != 0
}
