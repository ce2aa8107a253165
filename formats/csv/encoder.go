package csv

import (
	"bytes"
	"encoding/binary"
	"strings"

	"github.com/eventflux-go/eventflux/connector"
	"github.com/eventflux-go/eventflux/formats/internal/encode"
	"github.com/eventflux-go/eventflux/vec"
)

// writer knows how the fields of one sink are written.
type writer struct {
	dialect
	decimalComma bool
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
	w := &writer{dialect, decimalMark.Get(v) == ","}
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
	w.layOut(e, fields)
	if names, given := headerNames.Lookup(v); given {
		err = w.rename(fields, strings.Split(names, ","))
	}
	if w.header {
		for _, f := range fields {
			e.Head = append(w.appendField(e.Head, f.name, false), w.delimiter)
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

// layOut gives e a cell for each field that varies.
func (w *writer) layOut(e *encode.Encoding, fields []field) {
	var fixed string
	for i, f := range fields {
		if i > 0 {
			fixed += string(w.delimiter)
		}
		if f.constant != nil {
			fixed += *f.constant
			continue
		}
		cell := encode.Cell{Type: f.typ, Before: fixed, Null: fixed, Escape: w.escape(f)}
		if len(fields) == 1 { // a blank line would be no row at all
			cell.Null = string([]byte{w.quote, w.quote})
		}
		e.Cells, fixed = append(e.Cells, cell), ""
	}
	e.End = fixed + "\n"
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
		return func(dst []byte, s string, _ bool) []byte {
			start := len(dst)
			dst = escape(dst, s, false)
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
func (w *writer) appendField(dst []byte, s string, plain bool) []byte {
	if w.needsQuotes(s, plain) {
		return w.appendQuoted(dst, s, plain)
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
func (w *writer) needsQuotes(s string, plain bool) bool {
	switch {
	case s == "" || s[0] == ' ' || s[0] == '\t' || s[len(s)-1] == ' ':
		return true
	case plain && w.quote == '"':
		return strings.IndexByte(s, w.delimiter) >= 0
	case len(s) >= 8 && !w.mayHoldSpecial(vec.ViewBytes(s)):
		return false
	}
	for i := range len(s) {
		if c := s[i]; c == w.delimiter || c == w.quote || isLineEnd(c) {
			return true
		}
	}
	return false
}

// mayHoldSpecial looks for a delimiter, a quote or a control byte in eight or more bytes, eight at a time.
func (w *writer) mayHoldSpecial(b []byte) bool {
	const ones = 0x0101010101010101
	delimiters, quotes := uint64(w.delimiter)*ones, uint64(w.quote)*ones
	var found uint64
	for at := 0; at < len(b); at += 8 {
		word := binary.LittleEndian.Uint64(b[min(at, len(b)-8):])
		found |= ((word ^ delimiters - ones) | (word ^ quotes - ones) | (word - ('\r'+1)*ones)) &^ word
	}
	return found&(0x80*ones) != 0
}

func (w *writer) appendQuoted(dst []byte, s string, _ bool) []byte {
	dst = w.appendGuard(append(dst, w.quote), s)
	for next := strings.IndexByte(s, w.quote); next >= 0; next = strings.IndexByte(s, w.quote) {
		dst, s = append(append(dst, s[:next+1]...), w.quote), s[next+1:]
	}
	return append(append(dst, s...), w.quote)
}
