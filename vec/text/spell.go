package text

import "github.com/eventflux-go/eventflux/vec"

// spellWidth is the most values that the assembly spells at once.
const spellWidth = 8

// Spell sets texts[i] to the text of row rows[i] of v, which is not NULL. It keeps them at the end of buffer, and
// returns both. Integers and timestamps cost far less than by [Printer.Append].
func (p *Printer) Spell(texts []string, buffer []byte, v *vec.Vector, rows []int32) ([]string, []byte) {
	texts = vec.Resize(texts, len(rows)+spellWidth)
	for i := 0; i < len(rows); {
		retry := len(rows)
		if kind := p.typ.Kind; useAVX2 && len(rows)-i > 1 && (kind.IsInteger() || kind.IsTimestamp()) {
			had, slot := len(buffer), 16+16*vec.Bit(kind.IsTimestamp())
			buffer = vec.Resize(buffer, had+slot*(len(rows)-i+spellWidth))
			job, n := spelling{&texts[i], &buffer[had], &v.Ints[0], rows[i:]}, 0
			switch {
			case useAVX512 && kind.IsInteger():
				n = spellIntsAVX512(&job)
			case useAVX512:
				n = spellTimestampsAVX512(&job, p)
			case kind.IsInteger():
				n = spellIntsAVX2(&job)
			default:
				n = spellTimestampsAVX2(&job, p)
			}
			i, buffer = i+n, buffer[:had+slot*n]
			retry = min(i+1+15*vec.Bit(n < spellWidth), len(rows))
		}
		for ; i < retry; i++ {
			had := len(buffer)
			buffer = p.appender(buffer, v, rows[i])
			texts[i] = vec.View(buffer)[had:]
		}
	}
	return texts[:len(rows)], buffer
}

// spelling is what the assembly works on. It writes each value in a slot of its own, from room on.
type spelling struct {
	texts  *string
	room   *byte
	values *int64
	rows   []int32
}
