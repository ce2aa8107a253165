package file

import (
	"context"
	"encoding/json"
	"errors"
	"os"
	"sync"

	"github.com/eventflux-go/eventflux/connector"
	"github.com/eventflux-go/eventflux/vfs"
)

// device is a FIFO or the like. It opens in the background, since that waits for the other end.
type device struct {
	opened chan struct{}
	file   vfs.File
	err    error
	closed sync.Once
}

func openDevice(fsys vfs.FS, path string, flag int) *device {
	d := &device{opened: make(chan struct{})}
	go func() {
		defer close(d.opened)
		d.file, d.err = fsys.OpenFile(path, flag, 0)
	}()
	return d
}

func (d *device) wait(ctx context.Context) error {
	select {
	case <-d.opened:
		return d.err
	case <-ctx.Done():
		return context.Cause(ctx)
	}
}

func (d *device) Read(p []byte) (int, error)  { return d.file.Read(p) }
func (d *device) Write(p []byte) (int, error) { return d.file.Write(p) }

// Close also ends a read or write that is blocked.
func (d *device) Close() (err error) {
	closeFile := func() error {
		if <-d.opened; d.err != nil {
			return nil
		}
		return d.file.Close()
	}
	d.closed.Do(func() {
		select {
		case <-d.opened:
			err = closeFile()
		default:
			go func() { _ = closeFile() }() // nothing will have gone through it
		}
	})
	return err
}

func (s *source) device(path string) connector.Partition {
	open := func(context.Context, connector.Position) (connector.Reader, error) {
		d := openDevice(s.FS, path, os.O_RDONLY)
		return &deviceReader{d, path, s.splitter(path, codecOf(path).reader(d))}, nil
	}
	return connector.Partition{Name: path, Live: true, Open: open}
}

type deviceReader struct {
	*device
	path     string
	splitter *connector.Splitter
}

func (r *deviceReader) Read(ctx context.Context, chunk *connector.Chunk) error {
	if err := r.wait(ctx); err != nil {
		return err
	}
	return about(r.path, r.splitter.ReadLive(ctx, chunk))
}

// deviceWriter can take nothing back, so rows since the last checkpoint repeat after a crash.
type deviceWriter struct {
	connector.SinkConfig
	state  sinkState
	device *device // nil for standard output
	packer *packer
}

func (w *deviceWriter) Start(ctx context.Context) error {
	out := w.Stdout
	if path := w.state.Path; path != "/dev/stdout" { // opening that again fails if it is a socket
		w.device = openDevice(w.FS, path, os.O_WRONLY|os.O_APPEND)
		if err := w.device.wait(ctx); err != nil {
			return err
		}
		out = w.device
	}
	w.packer = codecOf(w.state.Path).packer(out)
	if w.state.Started {
		return nil
	}
	w.state.Started = true
	return w.Write(ctx, &connector.Records{Data: w.Encoding.Header()})
}

func (w *deviceWriter) Write(ctx context.Context, records *connector.Records) error {
	if w.device != nil {
		defer context.AfterFunc(ctx, func() { _ = w.device.Close() })() // the write reports it
	}
	_, err := w.packer.Write(records.Data)
	return err
}

func (w *deviceWriter) Cut(context.Context, bool) (connector.Position, error) {
	position, err := json.Marshal(w.state)
	if w.packer != nil {
		err = errors.Join(err, w.packer.endFrame())
	}
	return position, err
}

func (*deviceWriter) Sync(context.Context) error { return nil }

func (w *deviceWriter) Close() error {
	if w.device == nil {
		return nil
	}
	return w.device.Close()
}
