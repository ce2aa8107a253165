package json

import (
	"slices"

	"github.com/eventflux-go/eventflux/connector"
	"github.com/eventflux-go/eventflux/formats/json/internal/scan"
	"github.com/eventflux-go/eventflux/vec"
	"github.com/eventflux-go/eventflux/vec/text"
)

// A ROW is read as fast as flat fields are: the walker enters its object, each field is a column of its
// own, and their values are packed at the end. Arrays and maps are converted as the walker comes to them.
// Whatever it leaves as text, such as a value that does not fit or whose key is in another letter case,
// goes to the column's parser.

// enter readies a nested column that w fills from path. A ROW gets a column for each of its fields.
func (d *decoder) enter(w *scan.Walker, c *column, path []scan.Step, need connector.Need) {
	if t := c.field.Type; t.Kind != vec.Row || len(path) == 0 {
		if t.Kind.IsNested() {
			p, arena := text.NewParser(t, d.spelling), &d.Arena
			if need == connector.NeedNever {
				arena = nil
			}
			c.Digest = func(rest string, depth int) (string, int) { return p.ParseFront(rest, depth, arena) }
		}
		return
	}
	c.need = need // its fields find their own misfits, so it can wait
	for _, field := range c.field.Type.Parts() {
		key := field.Name
		field.Name = c.field.Name + "." + key
		part := d.newColumn(field, need)
		c.parts, c.partValues = append(c.parts, part), append(c.partValues, &part.values)
		w.AddInside(path, key, &part.Cells)
		d.enter(w, part, append(slices.Clip(path), scan.Step{Key: key}), need)
	}
}

// loadParts is [column.load] for a ROW that has parts.
func (c *column) loadParts(rows int, sel []int32) {
	c.entered, c.other = c.entered[:0], c.other[:0]
	for _, row := range sel {
		if c.Entered(row) {
			c.entered = append(c.entered, row)
		} else {
			c.other = append(c.other, row)
		}
	}
	c.parser.Parse(&c.values, c.Texts, c.other, &c.decoder.Arena, c.misfit)
	for _, part := range c.parts {
		part.load(rows, c.entered)
	}
	if c.need == connector.NeedNow {
		c.pack(c.entered)
	}
}

// complete converts the rows that were not needed until now.
func (c *column) complete(sel []int32) {
	switch {
	case c.need != connector.NeedLater:
	case c.parts == nil:
		c.convert(c.present(sel))
	default:
		c.entered = slices.DeleteFunc(append(c.entered[:0], sel...), func(row int32) bool { return !c.Entered(row) })
		for _, part := range c.parts {
			part.complete(c.entered)
		}
		c.pack(c.entered)
	}
}

func (c *column) pack(rows []int32) { c.values.PackRows(c.partValues, rows, &c.decoder.Arena) }
