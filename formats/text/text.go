// Package text writes each row as one line for people to read: id=7 name="Ann Lee" note=NULL.
package text

import (
	"strconv"
	"strings"
	"unicode"

	"github.com/eventflux-go/eventflux/connector"
	"github.com/eventflux-go/eventflux/formats/internal/encode"
	"github.com/eventflux-go/eventflux/vec"
)

// Format is the format "text", which only sinks can use.
var Format = &connector.Format{
	Name:     "text",
	Doc:      "One readable line a row, as name=value pairs. For sinks only.",
	Encoding: newEncoding,
}

const null = "NULL"

func newEncoding(config connector.EncodeConfig) (connector.Encoding, error) {
	e := &encode.Encoding{Media: "text/plain; charset=utf-8", Form: encode.Form{End: "\n"}}
	for i, field := range config.Schema {
		label := " "[:min(i, 1)] + string(appendWord(nil, field.Name)) + "="
		cell := encode.Cell{Column: i, Type: field.Type, Before: label, Null: label + null}
		if kind := field.Type.Kind; kind == vec.String || kind >= vec.Interval || kind == vec.JSON {
			cell.Escape = appendWord
		}
		e.Form.Cells = append(e.Form.Cells, cell)
	}
	return e, nil
}

// appendWord quotes a text that could be taken for another value or another line, or could steer a terminal.
func appendWord(dst []byte, s string) []byte {
	unsafe := func(r rune) bool { return r == ' ' || r == '"' || r == '=' || !unicode.IsPrint(r) }
	if s == "" || s == null || strings.ContainsFunc(s, unsafe) {
		return strconv.AppendQuote(dst, s)
	}
	return append(dst, s...)
}
