package cli

import (
	"context"
	"errors"
	"io"
	"os"
	"slices"
	"syscall"

	"github.com/eventflux-go/eventflux/connector"
	"github.com/eventflux-go/eventflux/formats/csv"
	"github.com/eventflux-go/eventflux/formats/json"
	"github.com/eventflux-go/eventflux/internal/app"
	"github.com/eventflux-go/eventflux/internal/config"
	"github.com/eventflux-go/eventflux/internal/plan"
	"github.com/eventflux-go/eventflux/option"
	"github.com/eventflux-go/eventflux/vec"
)

func defaultOutput() string {
	if isTerminal(os.Stdout) {
		return "table"
	}
	return "json"
}

// resultWriter is the sink of a query. It takes rows up to a limit, and then ends the run.
type resultWriter struct {
	skip, left   int // rows
	enough       func()
	hideProgress func()

	out        io.Writer
	onTerminal bool
	header     []byte
	table      *tableWriter // if out is one
}

// attach makes the app send its bare SELECT here.
func (w *resultWriter) attach(a *app.App, output string) (err error) {
	s := a.Streams[slices.IndexFunc(a.Streams, func(s *plan.Stream) bool { return s.Printed })]
	encode := connector.EncodeConfig{Stream: connector.Stream{Name: s.Name, Schema: s.Schema}, Envelope: connector.Plain}
	sink := &config.Stream{Name: s.Name, Role: config.Sink, Envelope: connector.Plain, Sink: &connector.Sink{
		Name: "result", Open: func(context.Context, connector.SinkConfig) (connector.Writer, error) { return w, nil },
	}}
	w.out, w.onTerminal = os.Stdout, isTerminal(os.Stdout)
	switch output {
	case "table":
		w.table = newTableWriter(s.Schema)
		sink.Format, w.out = cellFormat, w.table
	case "csv":
		sink.Format = csv.Format
	default:
		sink.Format, encode.Options = json.Format, option.Values{"json.jsonb.handling.mode": "dynamic"}
	}
	if sink.Encoding, err = sink.Format.Encoding(encode); err == nil {
		s.Printed, s.Config, w.header = false, sink, sink.Encoding.Header()
	}
	return err
}

func (w *resultWriter) Start(context.Context) error {
	if w.left == 0 {
		w.enough()
	}
	return w.write(w.header)
}

func (w *resultWriter) Write(_ context.Context, records *connector.Records) error {
	first := min(w.skip, len(records.Ends))
	n := min(w.left, len(records.Ends)-first)
	if w.skip, w.left = w.skip-first, w.left-n; n == 0 {
		return nil
	}
	if w.left == 0 {
		w.enough()
	}
	start := records.Ends[first] - len(records.Record(first))
	return w.write(records.Data[start:records.Ends[first+n-1]])
}

func (w *resultWriter) write(data []byte) error {
	if len(data) == 0 {
		return nil
	}
	if w.onTerminal {
		w.hideProgress()
		data = vec.ViewBytes(printable(vec.View(data)))
	}
	_, err := w.out.Write(data)
	if errors.Is(err, syscall.EPIPE) { // as after `| head`
		w.left = 0
		w.enough()
		return nil
	}
	return err
}

func (*resultWriter) Cut(context.Context, bool) (connector.Position, error) { return nil, nil }
func (*resultWriter) Sync(context.Context) error                            { return nil }

func (w *resultWriter) Close() error {
	if w.table == nil {
		return nil
	}
	w.hideProgress()
	if err := w.table.close(); !errors.Is(err, syscall.EPIPE) {
		return err
	}
	return nil
}
