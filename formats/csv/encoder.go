package csv

import (
	"bytes"
	"strings"

	"github.com/eventflux-go/eventflux/connector"
	"github.com/eventflux-go/eventflux/formats/internal/encode"
	"github.com/eventflux-go/eventflux/vec"
	"github.com/eventflux-go/eventflux/vec/text"
)

// writer knows how the fields of one sink are written.
type writer struct {
	dialect
	decimalComma bool
	special      *text.ByteSet // the bytes that call for quotes wherever they are
}

// field is one field of each row that is written.
type field struct {
	name     string
	typ      vec.Type
	constant *string // what is written, if that never changes
	quoted   bool    // even if it need not be
}

func newEncoding(config connector.EncodeConfig) (connector.Encoding, error) {
	v := config.Options
	dialect, err := dialectOf(v, config.Messages)
	if err != nil {
		return nil, err
	}
	w := &writer{dialect: dialect, decimalComma: decimalMark.Get(v) == ","}
	w.special = text.NewByteSet(w.isSpecial)
	e := &encode.Encoding{Media: "text/csv; charset=utf-8"}
	var fields []field
	if source, given := rowTemplate.Lookup(v); given {
		if fields, e.NewValues, err = w.compile(source, config.Stream); err != nil {
			return nil, rowTemplate.Errorf("%w", err)
		}
	} else {
		for _, column := range config.Schema {
			fields = append(fields, field{name: column.Name, typ: column.Type})
		}
	}
	e.Form = w.form(fields)
	if names, given := headerNames.Lookup(v); given {
		err = w.rename(fields, strings.Split(names, ","))
	}
	if w.header {
		for _, f := range fields {
			e.Head = append(w.appendField(e.Head, f.name), w.delimiter)
		}
		e.Head = append(e.Head[:max(0, len(e.Head)-1)], '\n')
	}
	return e, err
}

func (w *writer) rename(fields []field, names []string) error {
	if !w.header {
		return headerNames.Errorf("no header is written; set 'csv.header' to true")
	}
	if len(names) != len(fields) {
		return headerNames.Errorf("%s for rows of %s", count(len(names), "name"), count(len(fields), "field"))
	}
	for i, name := range names {
		fields[i].name = strings.TrimSpace(name)
	}
	return nil
}

// form has a cell for each field that varies.
func (w *writer) form(fields []field) encode.Form {
	var cells []encode.Cell
	var fixed string
	for i, f := range fields {
		if i > 0 {
			fixed += string(w.delimiter)
		}
		if f.constant != nil {
			fixed += *f.constant
			continue
		}
		cell := encode.Cell{Column: len(cells), Type: f.typ, Before: fixed, Null: fixed, Escape: w.escape(f)}
		if !f.quoted {
			cell.Suspects = w.suspects
		}
		if len(fields) == 1 { // a blank line would be no row at all
			cell.Null = string([]byte{w.quote, w.quote})
		}
		cells, fixed = append(cells, cell), ""
	}
	return encode.Form{Cells: cells, End: fixed + "\n"}
}

func (w *writer) escape(f field) encode.Escape {
	own, kind := *w, f.typ.Kind
	own.guard = w.guard && kind == vec.String
	escape := own.appendField
	if f.quoted {
		escape = own.appendQuoted
	}
	switch {
	case w.decimalComma && kind.IsNumber() && !kind.IsInteger():
		if w.delimiter == ',' {
			escape = own.appendQuoted
		}
		return func(dst []byte, s string) []byte {
			start := len(dst)
			dst = escape(dst, s)
			if point := bytes.IndexByte(dst[start:], '.'); point >= 0 {
				dst[start+point] = ','
			}
			return dst
		}
	case f.quoted || kind.Storage() == vec.Strings || !strings.Contains(usualDelimiters, string(w.delimiter)) || w.quote != '"':
		return escape
	}
	return nil
}

// appendField appends s, with the quotes and the guard that it needs.
func (w *writer) appendField(dst []byte, s string) []byte {
	if w.needsQuotes(s) {
		return w.appendQuoted(dst, s)
	}
	if mayNeedGuard[s[0]] {
		dst = w.appendGuard(dst, s)
	}
	return append(dst, s...)
}

func (w *writer) appendGuard(dst []byte, s string) []byte {
	if w.guard && s != "" && mayNeedGuard[s[0]] && needsGuard(s) {
		return append(dst, guardMark)
	}
	return dst
}

// needsQuotes reports whether s would not read back as itself without them. Many readers drop outer spaces.
func (w *writer) needsQuotes(s string) bool {
	for i := range len(s) {
		if w.isSpecial(s[i]) {
			return true
		}
	}
	return s == "" || s[0] == ' ' || s[0] == '\t' || s[len(s)-1] == ' '
}

func (w *writer) isSpecial(c byte) bool { return c == w.delimiter || c == w.quote || isLineEnd(c) }

// suspects lists the rows that may need quotes or a guard.
func (w *writer) suspects(dst []int32, v *vec.Vector, rows []int32) []int32 {
	texts := v.Strings
	dst = w.special.Find(dst, texts, rows)
	for _, row := range rows {
		if s := texts[row]; s == "" || mayNeedGuard[s[0]] || s[len(s)-1] == ' ' { // spaces are among the former
			dst = append(dst, row)
		}
	}
	return dst
}

func (w *writer) appendQuoted(dst []byte, s string) []byte {
	dst = w.appendGuard(append(dst, w.quote), s)
	for next := strings.IndexByte(s, w.quote); next >= 0; next = strings.IndexByte(s, w.quote) {
		dst, s = append(append(dst, s[:next+1]...), w.quote), s[next+1:]
	}
	return append(append(dst, s...), w.quote)
}
