// Package protobuf declares the Protocol Buffers format. Its options can be checked and shown; this build
// cannot read or write it.
package protobuf

import (
	"github.com/eventflux-go/eventflux/connector"
	"github.com/eventflux-go/eventflux/formats/internal/schemas"
)

var schema = func() schemas.Options {
	options := schemas.Declare("protobuf")
	options.Message = options.Message.Required()
	return options
}()

// Format is Protocol Buffers.
var Format = &connector.Format{
	Name:          "protobuf",
	Doc:           "Protocol Buffers messages. It needs either the location of a descriptor set or a registry.",
	SourceOptions: schema.Spec(),
	SinkOptions:   schema.Spec(),
	Check:         func(s connector.Stream) error { return schema.Check(s.Options) },
}
