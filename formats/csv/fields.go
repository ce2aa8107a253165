package csv

import (
	"strings"
	"unsafe"

	"github.com/eventflux-go/eventflux/formats/internal/decode"
	"github.com/eventflux-go/eventflux/vec"
	"github.com/eventflux-go/eventflux/vec/text"
)

// opening is what a field's first byte tells of it. Each is a bit, so that it can also be a set of them.
type opening uint8

const (
	opensQuoted opening = 1 << iota
	opensOddly          // it may be padded or guarded
)

// read fills the given rows of a column from the field at a position. Each pass after the first is made
// only for a column that needs it, and none branches on what is a toss-up: being empty, or being quoted.
func (d *decoder) read(c *decode.Column, position int, sel []int32) {
	if position == absent {
		for _, row := range sel {
			c.SetNull(row)
		}
		return
	}
	openings, gaps := d.cut(c.Texts, position, sel)
	if gaps {
		c.SetEmptyToNull(sel)
	}
	if d.odd = d.odd[:0]; openings&opensOddly != 0 {
		for _, row := range sel {
			if s := c.Texts[row]; s != "" && d.layout.openings[s[0]] == opensOddly {
				d.odd = append(d.odd, row)
			}
		}
	}
	if openings&opensQuoted != 0 {
		d.dropQuotes(c.Texts, sel)
	}
	for _, row := range d.odd {
		mark := int(d.firsts[row]) + position
		d.readAny(c, row, vec.View(d.data[d.marks[mark]+1:d.marks[mark+1]]))
	}
	if c.Convert(sel); c.Values.Plain && (d.unplain != 0 || len(d.intricate) > 0) {
		c.Values.Plain = text.ArePlain(c.Texts, sel)
	}
}

// view is a string that is made without the checks of slicing.
type view struct {
	data unsafe.Pointer
	size int
}

func views(texts []string) []view { return *(*[]view)(unsafe.Pointer(&texts)) }

// cut sets texts to the fields as they are written. It returns how they may open, and whether any is empty.
func (d *decoder) cut(texts []string, position int, sel []int32) (seen opening, gaps bool) {
	data := unsafe.Pointer(unsafe.SliceData(d.data))
	marks := unsafe.Pointer(unsafe.SliceData(d.marks[min(position, len(d.marks)):]))
	firsts, fields, openings := d.firsts, views(texts)[:len(d.firsts)], &d.layout.openings
	var short int32
	for _, row := range sel {
		around := (*[2]int32)(unsafe.Add(marks, 4*int(firsts[row])))
		start := around[0] + 1
		field := view{unsafe.Add(data, start), int(around[1] - start)}
		fields[row], seen, short = field, seen|openings[*(*byte)(field.data)], short|int32(field.size-1)
	}
	return seen, short < 0
}

// dropQuotes takes the quotes off the fields that have them, and notes those that need more as odd.
func (d *decoder) dropQuotes(texts []string, sel []int32) {
	fields, quote := views(texts), d.layout.quote
	for _, row := range sel {
		field := &fields[row]
		head := (*[2]byte)(field.data) // which is padding at worst
		quoted := vec.Bit(head[0] == quote) & int(uint(-field.size)>>63)
		field.data, field.size = unsafe.Add(field.data, quoted), field.size-2*quoted
		if quoted&(vec.Bit(field.size == 0)|vec.Bit(head[1] == guardMark)) != 0 {
			d.odd = append(d.odd, row)
		}
	}
	// Spaces may follow the closing quote too, and then it is among what is left.
	i := 0
	for _, row := range d.intricate {
		for i < len(sel) && sel[i] < row {
			i++
		}
		if i < len(sel) && sel[i] == row && strings.IndexByte(texts[row], quote) >= 0 {
			d.odd = append(d.odd, row)
		}
	}
}

func (d *decoder) readAny(c *decode.Column, row int32, field string) {
	kind := c.Type.Kind
	s, wasQuoted := unquote(field, d.layout.quote, &d.Arena)
	if !wasQuoted && (d.layout.trim || kind != vec.String) {
		s = strings.Trim(s, " ")
	}
	if d.layout.guard && s != "" && s[0] == guardMark && needsGuard(s) {
		s = s[1:]
	}
	if c.Texts[row] = s; s == "" && (!wasQuoted || kind != vec.String && kind != vec.Bytes) {
		c.SetNull(row)
	}
}
