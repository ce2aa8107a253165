package http

import (
	"bytes"
	"cmp"
	"context"
	"crypto/subtle"
	"errors"
	"fmt"
	"io"
	"log/slog"
	"net"
	"net/http"
	"reflect"
	"strconv"
	"sync"
	"time"

	"github.com/klauspost/compress/gzip"

	"github.com/eventflux-go/eventflux/connector"
)

const (
	webhookVersion = 1
	stopGrace      = 2 * time.Second
)

// webhook answers each request once a checkpoint covers it. Its position counts the requests that have
// been read whole. A request goes from its handler to queue, then through Read to taken, and is answered
// by Commit or else by Close.
type webhook struct {
	path, authHeader string
	token            []byte
	maxBody          int64
	server           *http.Server
	origins          http.CrossOriginProtection
	splitters        sync.Pool
	slots            chan struct{} // one for each request whose body is held
	queue            chan *delivery
	stopping         chan struct{}
	stop             func() error

	next *delivery // out of the queue, with pieces still to read

	mu        sync.Mutex
	taken     []*delivery // read whole; the first is number committed+1
	committed uint64
}

type delivery struct {
	pieces []connector.Chunk
	// joins says that the request is one piece that ends between records, so another can follow it in a chunk.
	joins  bool
	answer chan int
}

func openWebhook(ctx context.Context, config connector.SourceConfig) (*connector.Input, error) {
	v := config.Options
	listener, err := new(net.ListenConfig).Listen(ctx, "tcp", net.JoinHostPort(host.Get(v), strconv.Itoa(port.Get(v))))
	if err != nil {
		return nil, fmt.Errorf("the webhook cannot listen: %w", err)
	}
	h := &webhook{
		path: path.Get(v), authHeader: authHeader.Get(v), token: []byte(authToken.Get(v)),
		maxBody: cmp.Or(maxBody.Get(v), 1<<20), stopping: make(chan struct{}),
		slots: make(chan struct{}, maxWaiting.Get(v)), queue: make(chan *delivery, maxWaiting.Get(v)),
	}
	h.splitters.New = func() any { return newBodySplitter(config, "POST "+h.path) }
	h.server = &http.Server{
		Handler: h, ReadTimeout: timeout.Get(v), IdleTimeout: 2 * time.Minute, MaxHeaderBytes: 64 << 10,
		ErrorLog: slog.NewLogLogger(config.Log.Handler(), slog.LevelWarn),
	}
	served := make(chan error, 1)
	go func() { served <- h.server.Serve(listener) }()
	h.stop = sync.OnceValue(func() error {
		h.shutDown()
		if err := <-served; !errors.Is(err, http.ErrServerClosed) {
			return err
		}
		return nil
	})
	open := func(_ context.Context, position connector.Position) (connector.Reader, error) {
		return h, position.Numbers(webhookVersion, &h.committed)
	}
	return &connector.Input{Partitions: []connector.Partition{{Name: "webhook", Live: true, Open: open}}, Close: h.stop}, nil
}

func (h *webhook) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	status, why := h.accept(w, r)
	if status != http.StatusOK {
		http.Error(w, cmp.Or(why, http.StatusText(status)), status)
	}
}

func (h *webhook) accept(w http.ResponseWriter, r *http.Request) (status int, why string) {
	switch {
	case r.URL.Path != h.path:
		return http.StatusNotFound, ""
	case r.Method != http.MethodPost:
		w.Header().Set("Allow", http.MethodPost)
		return http.StatusMethodNotAllowed, ""
	case len(h.token) > 0 && subtle.ConstantTimeCompare([]byte(r.Header.Get(h.authHeader)), h.token) == 0:
		return http.StatusUnauthorized, ""
	case len(h.token) == 0 && h.origins.Check(r) != nil: // any web page can post to loopback
		return http.StatusForbidden, "a web page on another site may not send events"
	case r.ContentLength > h.maxBody:
		return h.tooLarge()
	}
	select {
	case h.slots <- struct{}{}:
		defer func() { <-h.slots }()
	case <-h.stopping:
		return http.StatusServiceUnavailable, ""
	}
	body, err := h.readBody(r)
	if int64(len(body)) > h.maxBody {
		return h.tooLarge()
	}
	d := &delivery{answer: make(chan int, 1)}
	if err == nil {
		err = h.split(d, body)
	}
	if err != nil {
		return http.StatusBadRequest, err.Error()
	}
	if len(d.pieces) == 0 {
		return http.StatusOK, ""
	}
	return h.await(d), ""
}

// await queues a request and returns its answer.
func (h *webhook) await(d *delivery) int {
	select {
	case h.queue <- d:
	case <-h.stopping:
	}
	select {
	case status := <-d.answer:
		return status
	case <-h.stopping: // which comes after the last answer
		if len(d.answer) > 0 {
			return <-d.answer
		}
		return http.StatusServiceUnavailable
	}
}

func (h *webhook) tooLarge() (int, string) {
	return http.StatusRequestEntityTooLarge, fmt.Sprintf("the body is over http.max.body.bytes, which is %d", h.maxBody)
}

// readBody reads no more than one byte past the limit.
func (h *webhook) readBody(r *http.Request) (_ []byte, err error) {
	var body io.Reader = r.Body
	switch r.Header.Get("Content-Encoding") {
	case "", "identity":
	case "gzip":
		if body, err = gzip.NewReader(body); err != nil {
			return nil, err
		}
	default:
		return nil, errors.New("the only Content-Encoding that is understood is gzip")
	}
	return io.ReadAll(io.LimitReader(body, h.maxBody+1))
}

func (h *webhook) split(d *delivery, body []byte) (err error) {
	splitter := h.splitters.Get().(*bodySplitter)
	defer h.splitters.Put(splitter)
	if d.pieces, err = splitter.split(body); len(d.pieces) != 1 || d.pieces[0].Oversized {
		return err
	}
	line, framer := d.pieces[0].Data, d.pieces[0].Layout.NewFramer()
	if !bytes.HasSuffix(line, []byte{'\n'}) {
		line = append(line, '\n')
	}
	if _, bracketed := framer.(connector.Bracketed); !bracketed && framer.Frame(line) == len(line) {
		d.pieces[0].Data, d.joins = line, true
	}
	return nil
}

// Read gathers the requests that wait, so that one checkpoint answers them all.
func (h *webhook) Read(ctx context.Context, chunk *connector.Chunk) error {
	if h.next == nil {
		select {
		case h.next = <-h.queue:
		case <-ctx.Done():
			return context.Cause(ctx)
		}
	}
	room := cap(chunk.Data) - connector.Padding
	load(chunk, h.next.pieces[0])
	h.next.pieces = h.next.pieces[1:]
	h.mu.Lock()
	defer h.mu.Unlock()
	for joins := h.next.joins; h.next != nil && len(h.next.pieces) == 0; {
		h.taken, h.next, chunk.Urgent = append(h.taken, h.next), nil, true
		select {
		case h.next = <-h.queue:
			if piece := h.next.pieces[0]; joins && h.next.joins && len(chunk.Data)+len(piece.Data) <= room &&
				reflect.DeepEqual(piece.Layout, chunk.Layout) {
				chunk.Append(piece.Data)
				h.next.pieces = nil
			}
		default:
		}
	}
	chunk.Position = chunk.Position.AppendNumbers(webhookVersion, h.committed+uint64(len(h.taken)))
	return nil
}

// Commit implements [connector.Committer].
func (h *webhook) Commit(_ context.Context, position connector.Position) error {
	var durable uint64
	err := position.Numbers(webhookVersion, &durable)
	h.mu.Lock()
	defer h.mu.Unlock()
	for ; h.committed < durable && len(h.taken) > 0; h.committed++ {
		h.taken[0].answer <- http.StatusOK
		h.taken = h.taken[1:]
	}
	return err
}

func (h *webhook) Close() error { return h.stop() }

// shutDown answers every request that waits, and gives the answers a moment to get out.
func (h *webhook) shutDown() {
	h.mu.Lock()
	for _, d := range h.taken {
		d.answer <- http.StatusInternalServerError
	}
	h.taken = nil
	h.mu.Unlock()
	close(h.stopping)
	ctx, cancel := context.WithTimeout(context.Background(), stopGrace)
	defer cancel()
	if h.server.Shutdown(ctx) != nil {
		_ = h.server.Close() // only senders that stall are left
	}
}
