package aggregate

import (
	"github.com/eventflux-go/eventflux/internal/state"
	"github.com/eventflux-go/eventflux/vec"
)

// mostlyInTurn is a minimum or maximum that pays for keeping values in order only where rows come out of turn.
type mostlyInTurn struct {
	retractsOnly
	inTurn *candidates
	others sortedEnd
	part   []int32
}

func newMostlyInTurn(s site, side int) *mostlyInTurn {
	m := &mostlyInTurn{inTurn: newCandidates(s, side)}
	s.at, s.scope = s.at+m.inTurn.width(), s.scope.In("others")
	m.others = sortedEnd{newSortedValues(s), side}
	return m
}

func (m *mostlyInTurn) width() int { return m.inTurn.width() + m.others.width() }

func (m *mostlyInTurn) add(in *input, sel []int32) {
	m.part = vec.Where(m.part, sel, in.outOfTurn, false)
	if m.inTurn.add(in, m.part); len(m.part) < len(sel) {
		m.part = vec.Where(m.part, sel, in.outOfTurn, true)
		m.others.add(in, m.part)
	}
}

func (m *mostlyInTurn) result(out *output, sel []int32) {
	m.part = m.part[:0]
	for i, row := range sel {
		if record := out.records[row]; m.others.count(record) > 0 {
			m.others.result(out, sel[i:i+1])
			if first := record[m.inTurn.at:]; state.As[candidate](first).rows == 0 || !m.inTurn.outlasts(first, out.values, row) {
				continue
			}
		}
		m.part = append(m.part, row)
	}
	m.inTurn.result(out, m.part)
}

func (m *mostlyInTurn) free(record state.Record) {
	m.inTurn.free(record)
	m.others.free(record)
}
