// Package xml reads and writes rows as XML elements. It reads no document type, so an input can
// neither define an entity nor make it fetch one.
package xml

import (
	"errors"

	"github.com/eventflux-go/eventflux/connector"
	"github.com/eventflux-go/eventflux/option"
	"github.com/eventflux-go/eventflux/vec/text"
)

// Format is the format "xml".
var Format = &connector.Format{
	Name:          "xml",
	Doc:           "An XML element for each row. Columns are its children and attributes, or are found by XPath.",
	SourceOptions: spelling.Spec(recordName, mapping),
	SinkOptions:   option.Spec{recordName, rowTemplate},
	Decoding:      newDecoding,
	Encoding:      newEncoding,
}

var (
	spelling   = text.SourceOptions("xml")
	recordName = option.New("xml.record",
		"The name of the element that is a row. Without it, a source takes the element that holds the columns, "+
			"and a sink writes <event>.", "an element's name", func(s string) (string, error) {
			if !isName(s) {
				return "", errors.New("expected an element's name, such as order")
			}
			return s, nil
		})
	mapping = option.Map("xml.mapping",
		"The XPath of a column's value, in which the row's element is the root. Map all columns or none.")
	rowTemplate = option.String("xml.template", "An element with {{column}} in place of values, which are escaped.")
)
