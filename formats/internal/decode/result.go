// Package decode holds what the decoders of text formats have in common: turning the texts that they
// find into columns, keeping the account of rejected records, and reading mappings.
package decode

import (
	"cmp"
	"errors"
	"fmt"
	"slices"

	"github.com/eventflux-go/eventflux/connector"
	"github.com/eventflux-go/eventflux/vec"
	"github.com/eventflux-go/eventflux/vec/text"
)

// Result builds the result of a Decode. A decoder calls Begin, appends to Spans, fills the columns for
// the rows that Select gives, and calls Finish. It may call Reject at any point between.
type Result struct {
	connector.Decoded
	Columns []*Column
	Arena   vec.Arena

	validUTF8 bool
	rejected  []bool
	sel       []int32
}

// NewResult returns a result with the given columns, whose texts are spelled as the options say.
func NewResult(schema vec.Schema, needs []connector.Need, spelling text.Options) *Result {
	r := &Result{validUTF8: spelling.ValidUTF8}
	r.Cols = make([]*vec.Vector, len(schema))
	for i, field := range schema {
		c := &Column{Field: field, Need: needs[i], result: r, parser: text.NewParser(field.Type, spelling)}
		c.Values.Type = field.Type
		c.misfit = func(row int32, cause error) { r.Reject(row, false, Misfit(field.Name, cause)) }
		if r.Columns = append(r.Columns, c); needs[i] != connector.NeedNever {
			r.Cols[i] = &c.Values
		}
	}
	return r
}

// Misfit names the column, and the place inside it, whose value does not fit.
func Misfit(column string, cause error) error {
	if inside, ok := errors.AsType[*text.PathError](cause); ok {
		column, cause = column+inside.Path, inside.Cause
	}
	return fmt.Errorf("column '%s': %w", column, cause)
}

// Begin starts a batch of at most limit rows.
func (r *Result) Begin(limit int) {
	r.Spans, r.Rejects, r.Consumed, r.Lines = r.Spans[:0], r.Rejects[:0], 0, 0
	r.rejected = vec.Resize(r.rejected, limit)
	clear(r.rejected)
	r.Arena.Reset()
}

// Reject records why a row is bad, unless that is known already.
func (r *Result) Reject(row int32, malformed bool, cause error) {
	if !r.rejected[row] {
		r.rejected[row] = true
		r.Rejects = append(r.Rejects, connector.Reject{Row: row, Malformed: malformed, Cause: cause})
	}
}

// Select returns the rows that have not been rejected so far.
func (r *Result) Select() []int32 {
	r.Rows = len(r.Spans)
	if r.Sel = vec.All(r.Rows); len(r.Rejects) > 0 {
		r.sel = vec.Where(r.sel, r.Sel, r.rejected, false)
		r.Sel = r.sel
	}
	return r.Sel
}

// Finish returns the batch.
func (r *Result) Finish() *connector.Decoded {
	r.Select()
	slices.SortFunc(r.Rejects, func(a, b connector.Reject) int { return cmp.Compare(a.Row, b.Row) })
	return &r.Decoded
}

// Column turns the texts that were found for one field into a vector.
type Column struct {
	vec.Field
	Need   connector.Need
	Values vec.Vector
	// Texts is for the decoder to fill.
	Texts []string

	result  *Result
	parser  *text.Parser
	misfit  func(row int32, cause error)
	present []int32
}

// Infallible reports whether every record fits the column, which then need not be read until it is wanted.
func (c *Column) Infallible() bool {
	return c.Type.Kind == vec.String && c.result.validUTF8 && !c.NotNull
}

// Reset readies the column for a number of rows.
func (c *Column) Reset(rows int) {
	if c.Values.Reset(rows); c.Type.Kind == vec.String {
		c.Texts = c.Values.Strings
	} else {
		c.Texts = vec.Resize(c.Texts, rows)
	}
}

var errNoValue = errors.New("it is NOT NULL, but the record has no value for it")

// SetNull notes that a row has no text.
func (c *Column) SetNull(row int32) {
	if c.Values.SetNull(row); c.NotNull {
		c.misfit(row, errNoValue)
	}
}

// SetEmptyToNull is [Column.SetNull] for those of the given rows whose text is empty.
func (c *Column) SetEmptyToNull(sel []int32) {
	nulls, texts := c.Values.NullMask(), c.Texts
	for _, row := range sel {
		if nulls[row] = texts[row] == ""; c.NotNull && nulls[row] {
			c.misfit(row, errNoValue)
		}
	}
}

// Convert turns the texts of the given rows into values, and rejects the rows where that fails.
func (c *Column) Convert(sel []int32) {
	if c.Type.Kind == vec.String && c.result.validUTF8 {
		return
	}
	if c.Values.HasNulls() {
		c.present = vec.Where(c.present, sel, c.Values.Nulls, false)
		sel = c.present
	}
	c.parser.Parse(&c.Values, c.Texts, sel, &c.result.Arena, c.misfit)
	if c.NotNull && c.Values.HasNulls() { // the JSON text of a nested value may be null
		for _, row := range sel {
			if c.Values.Nulls[row] {
				c.misfit(row, errNoValue)
			}
		}
	}
}
