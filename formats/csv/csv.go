// Package csv reads and writes separated values, as RFC 4180 has them and as spreadsheets save them.
package csv

import (
	"errors"
	"strings"

	"github.com/eventflux-go/eventflux/connector"
	"github.com/eventflux-go/eventflux/option"
	"github.com/eventflux-go/eventflux/vec/text"
)

// Format is the format "csv".
var Format = &connector.Format{
	Name:          "csv",
	Doc:           "Separated values, one row a line. An empty field is NULL, and \"\" is the empty string.",
	SourceOptions: spelling.Spec(delimiter, quote, header, mapping, trim, guardFormulas),
	SinkOptions:   option.Spec{delimiter, quote, header, headerNames, rowTemplate, decimalMark, guardFormulas},
	Decoding:      newDecoding,
	Encoding:      newEncoding,
}

var (
	spelling  = text.SourceOptions("csv")
	delimiter = character("csv.delimiter",
		"What separates fields. Without it, a source finds a comma, semicolon, tab or | in its header.").Default(",")
	quote  = character("csv.quote", "What encloses a field that holds a delimiter, a quote or a line break.").Default(`"`)
	header = option.Bool("csv.header",
		"Whether a row of column names comes first. It does in files, and does not in messages.").
		Alias("csv.has-header", "csv.include-header").AliasAs("csv.without_header", option.Not)
	mapping = option.Map("csv.mapping",
		"The field that fills a column: its name in the header, or its position from 0. Map all columns or none.")
	trim = option.Bool("csv.trim",
		"Whether to drop spaces around text that is not quoted. They are dropped if the header has a space after "+
			"each delimiter.")
	guardFormulas = option.Bool("csv.guard-formulas",
		"Whether text that a spreadsheet would run is written after an apostrophe, which reading takes off. "+
			"It is in files, and is not in messages.")
	headerNames = option.String("csv.header-names", "The names to write in the header, separated by commas.")
	rowTemplate = option.String("csv.template", "A row with {{column}} in place of values. Fields are quoted as needed.")
	decimalMark = option.Enum("csv.decimal-mark", "The character before a number's fraction.", ".", ",").Default(".")
)

func character(key, doc string) option.Option[byte] {
	const expects = `one ASCII character, or \t for a tab`
	return option.New(key, doc, expects, func(s string) (byte, error) {
		if s == `\t` || strings.EqualFold(s, "tab") {
			return '\t', nil
		}
		if len(s) != 1 || s[0] >= 0x80 || isLineEnd(s[0]) {
			return 0, errors.New("expected " + expects)
		}
		return s[0], nil
	})
}

// dialect is how rows are written, as far as sources and sinks have options for it in common.
type dialect struct {
	delimiter, quote byte
	header, guard    bool
}

func dialectOf(v option.Values, messages bool) (dialect, error) {
	d := dialect{delimiter.Get(v), quote.Get(v), getOr(header, v, !messages), getOr(guardFormulas, v, !messages)}
	d.guard = d.guard && d.quote != guardMark && d.delimiter != guardMark
	if d.delimiter == d.quote || d.quote == ' ' {
		return d, quote.Errorf("the quote cannot be a space, or the same character as the delimiter")
	}
	return d, nil
}

func getOr(o option.Option[bool], v option.Values, otherwise bool) bool {
	if value, given := o.Lookup(v); given {
		return value
	}
	return otherwise
}

func isLineEnd(c byte) bool { return c == '\n' || c == '\r' }
