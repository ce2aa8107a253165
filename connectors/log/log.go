// Package log is a sink that writes rows to the app's log.
package log

import (
	"bytes"
	"context"
	"log/slog"
	"strings"

	"github.com/eventflux-go/eventflux/connector"
	"github.com/eventflux-go/eventflux/option"
)

var (
	prefix = option.String("log.prefix", "What comes before each row.").Default("[LOG]")
	level  = option.Enum("log.level", "The level of the messages.", "debug", "info", "warn", "error").Default("info")
)

// Sink logs rows.
var Sink = &connector.Sink{
	Name:     "log",
	Doc:      "Writes each row to the log, on standard error.",
	Options:  option.Spec{prefix, level},
	Formats:  []string{"json", "text", "csv", "bytes"},
	Delivery: connector.AtLeastOnce,
	Open: func(_ context.Context, config connector.SinkConfig) (connector.Writer, error) {
		w := &writer{log: config.Log, prefix: strings.TrimLeft(prefix.Get(config.Options)+" ", " ")}
		return w, w.level.UnmarshalText([]byte(level.Get(config.Options)))
	},
}

type writer struct {
	log    *slog.Logger
	level  slog.Level
	prefix string
}

func (w *writer) Write(ctx context.Context, records *connector.Records) error {
	for i := range records.Ends {
		w.log.Log(ctx, w.level, w.prefix+string(bytes.TrimRight(records.Record(i), "\r\n")))
	}
	return nil
}

func (*writer) Start(context.Context) error                           { return nil }
func (*writer) Cut(context.Context, bool) (connector.Position, error) { return nil, nil }
func (*writer) Sync(context.Context) error                            { return nil }
func (*writer) Close() error                                          { return nil }
