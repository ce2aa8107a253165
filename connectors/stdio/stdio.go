// Package stdio connects streams to standard input and standard output.
package stdio

import (
	"context"
	"io"

	"github.com/eventflux-go/eventflux/connector"
)

var formats = []string{"json", "csv", "xml", "bytes"}

// Source reads standard input.
var Source = &connector.Source{
	Name:     "stdin",
	Doc:      "Reads standard input until it ends.",
	Formats:  formats,
	Unframed: true,
	Delivery: connector.BestEffort,
	Open: func(_ context.Context, config connector.SourceConfig) (*connector.Input, error) {
		open := func(context.Context, connector.Position) (connector.Reader, error) {
			enlargePipe(config.Stdin)
			return reader{connector.NewSplitter(config, "stdin", config.Stdin)}, nil
		}
		return &connector.Input{Partitions: []connector.Partition{{Name: "stdin", Live: true, Open: open}}}, nil
	},
}

// reader needs no loop to fill a chunk: one read of a pipe or file takes all that is at hand.
type reader struct{ splitter *connector.Splitter }

func (r reader) Read(ctx context.Context, chunk *connector.Chunk) error {
	return r.splitter.ReadLive(ctx, chunk)
}

func (reader) Close() error { return nil }

// Sink writes standard output.
var Sink = &connector.Sink{
	Name:     "stdout",
	Doc:      "Writes each row to standard output at once. Rows since the last checkpoint repeat after a crash.",
	Formats:  formats,
	Unframed: true,
	Delivery: connector.AtLeastOnce,
	Open: func(_ context.Context, config connector.SinkConfig) (connector.Writer, error) {
		w := &writer{out: config.Stdout, header: config.Encoding.Header()}
		return w, config.Resume.Numbers(version, &w.started)
	},
}

const version = 1

type writer struct {
	out     io.Writer
	header  []byte
	started uint64 // 1 once the header is out
}

func (w *writer) Start(context.Context) (err error) {
	enlargePipe(w.out)
	if w.started == 0 && len(w.header) > 0 {
		_, err = w.out.Write(w.header)
	}
	w.started = 1
	return err
}

func (w *writer) Write(_ context.Context, records *connector.Records) error {
	_, err := w.out.Write(records.Data)
	return err
}

func (w *writer) Cut(context.Context, bool) (connector.Position, error) {
	return connector.Position{}.AppendNumbers(version, w.started), nil
}

func (*writer) Sync(context.Context) error { return nil }
func (*writer) Close() error               { return nil }
