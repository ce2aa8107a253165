package http

import (
	"bytes"
	"context"
	"errors"
	"io"
	"log/slog"
	"net"
	"net/http"
	"net/http/httptest"
	"slices"
	"strconv"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/klauspost/compress/gzip"
	"go.uber.org/goleak"

	"github.com/eventflux-go/eventflux/clock"
	"github.com/eventflux-go/eventflux/connector"
	ct "github.com/eventflux-go/eventflux/connector/connectortest"
	"github.com/eventflux-go/eventflux/option"
)

func TestMain(m *testing.M) { goleak.VerifyTestMain(m) }

// hasty is a clock that jumps over each wait, and notes it.
type hasty struct {
	mu    sync.Mutex
	now   time.Time
	waits []time.Duration
}

func (c *hasty) Now() time.Time {
	c.mu.Lock()
	defer c.mu.Unlock()
	return c.now
}

func (c *hasty) AfterFunc(d time.Duration, f func()) func() {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.now, c.waits = c.now.Add(d), append(c.waits, d)
	return clock.Wall{}.AfterFunc(0, f)
}

func serve(t testing.TB, handler http.HandlerFunc) string {
	server := httptest.NewServer(handler)
	t.Cleanup(server.Close)
	return server.URL
}

func freePort(t testing.TB) string {
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	ct.Must(t, err)
	ct.Must(t, listener.Close())
	return strconv.Itoa(listener.Addr().(*net.TCPAddr).Port)
}

func wantError(t *testing.T, err error, part string) {
	t.Helper()
	if err == nil || !strings.Contains(err.Error(), part) || strings.Contains(err.Error(), "zq7") {
		t.Fatalf("got %v, want an error with %q and no secret", err, part)
	}
}

func openReader(t testing.TB, config connector.SourceConfig, from connector.Position) connector.Reader {
	input, err := Source.Open(t.Context(), config)
	ct.Must(t, err)
	t.Cleanup(func() { ct.Must(t, input.Close()) })
	reader, err := input.Partitions[0].Open(t.Context(), from)
	ct.Must(t, err)
	return reader
}

func read(t *testing.T, reader connector.Reader, want string) *connector.Chunk {
	t.Helper()
	chunk := ct.NewChunk(4096)
	if err := reader.Read(t.Context(), chunk); err != nil || string(chunk.Data) != want {
		t.Fatalf("read %q, %v; want %q", chunk.Data, err, want)
	}
	return chunk
}

func TestSourceConforms(t *testing.T) {
	t.Run("poll", ct.SourceSuite{Source: Source, Setup: func(t *testing.T, lines []string) (connector.SourceConfig, []string) {
		url := serve(t, func(w http.ResponseWriter, _ *http.Request) { _, _ = w.Write(ct.Records(lines...).Data) })
		return ct.SourceConfig(t, option.Values{"http.url": url}), lines
	}}.Run)
	port := freePort(t)
	var answer <-chan int
	t.Run("webhook", ct.SourceSuite{
		Source: Source,
		Setup: func(t *testing.T, lines []string) (connector.SourceConfig, []string) {
			return ct.SourceConfig(t, option.Values{"http.mode": "webhook", "http.port": port}), lines
		},
		Opened: func(t *testing.T, lines []string) { answer = send(t, "POST", port+"/", strings.Join(lines, "\n")) },
	}.Run)
	if status := <-answer; status != http.StatusOK {
		t.Errorf("the sender got %d", status)
	}
}

func TestPoll(t *testing.T) {
	var seen []string
	replies := []func(http.ResponseWriter){
		func(w http.ResponseWriter) { w.WriteHeader(503) },
		func(w http.ResponseWriter) { w.Header().Set("ETag", `"1"`); _, _ = io.WriteString(w, "one") },
		func(w http.ResponseWriter) { w.WriteHeader(304) },
		func(w http.ResponseWriter) { w.WriteHeader(500) },
		func(w http.ResponseWriter) { _, _ = io.WriteString(w, "far too long") },
		func(w http.ResponseWriter) { w.Header().Set("Retry-After", "7"); w.WriteHeader(429) },
		func(w http.ResponseWriter) { w.WriteHeader(204) },
		func(w http.ResponseWriter) { w.Header().Set("ETag", `"2"`); _, _ = io.WriteString(w, "two") },
		func(w http.ResponseWriter) { w.Header().Set("ETag", `"2"`); _, _ = io.WriteString(w, "two") },
		func(w http.ResponseWriter) { _, _ = io.WriteString(w, "three") },
		func(w http.ResponseWriter) { w.WriteHeader(404) },
	}
	url := serve(t, func(w http.ResponseWriter, r *http.Request) {
		seen = append(seen, r.Header.Get("Accept")+r.Header.Get("If-None-Match"))
		replies[len(seen)-1](w)
	})
	var log strings.Builder
	config := ct.SourceConfig(t, option.Values{
		"http.url": url + "/zq7?k=zq7", "http.headers": "X-A: 1, Accept: a, b", "http.max.body.bytes": "9",
	})
	config.Clock, config.Log = &hasty{}, slog.New(slog.NewTextHandler(&log, nil))
	reader := openReader(t, config, nil)
	read(t, reader, "one")
	read(t, openReader(t, config, read(t, reader, "two").Position), "three")
	const s = time.Second
	waits := config.Clock.(*hasty).waits
	if !slices.Equal(waits, []time.Duration{s, 60 * s, 60 * s, s, 2 * s, 7 * s, 60 * s, 60 * s}) {
		t.Errorf("it waited %v", waits)
	}
	if seen[1] != "a, b" || seen[2] != `a, b"1"` || strings.Count(log.String(), "poll failed") != 4 ||
		strings.Contains(log.String(), "zq7") {
		t.Errorf("the server saw %q, and the log has %s", seen, &log)
	}
	_, err := Source.Open(t.Context(), config)
	wantError(t, err, "HTTP initial request failed with status 404")
}

// send makes a request to a port and path on loopback, and yields its status.
func send(t *testing.T, method, target, body string, header ...string) <-chan int {
	request, err := http.NewRequest(method, "http://127.0.0.1:"+target, strings.NewReader(body))
	ct.Must(t, err)
	for pair := range slices.Chunk(header, 2) {
		request.Header.Set(pair[0], pair[1])
	}
	request.Close = true
	status := make(chan int, 1)
	go func() {
		defer close(status)
		if response, err := http.DefaultClient.Do(request); err == nil && response.Body.Close() == nil {
			status <- response.StatusCode
		}
	}()
	return status
}

func zipped(t *testing.T, text string) string {
	var out bytes.Buffer
	w := gzip.NewWriter(&out)
	_, err := io.WriteString(w, text)
	ct.Must(t, errors.Join(err, w.Close()))
	return out.String()
}

func TestWebhookStatuses(t *testing.T) {
	open := freePort(t)
	reader := openReader(t, ct.SourceConfig(t, option.Values{
		"http.mode": "webhook", "http.port": open, "http.max.body.bytes": "99",
	}), nil)
	guarded := freePort(t)
	config := ct.SourceConfig(t, option.Values{
		"http.mode": "webhook", "http.port": guarded, "http.path": "/in", "http.auth.header": "X-Key",
		"http.auth.token": "zq7",
	})
	openReader(t, config, nil)
	long := strings.Repeat("x", 100)
	for i, c := range []struct {
		want   int
		status <-chan int
	}{
		{404, send(t, "POST", guarded+"/", "a")},
		{405, send(t, "GET", guarded+"/in", "")},
		{401, send(t, "POST", guarded+"/in", "a")},
		{401, send(t, "POST", guarded+"/in", "a", "X-Key", "zq")},
		{200, send(t, "POST", guarded+"/in", "", "X-Key", "zq7")},
		{403, send(t, "POST", open+"/", "a", "Sec-Fetch-Site", "cross-site")},
		{413, send(t, "POST", open+"/", long)},
		{413, send(t, "POST", open+"/", zipped(t, long), "Content-Encoding", "gzip")},
		{400, send(t, "POST", open+"/", "a", "Content-Encoding", "gzip")},
	} {
		if got := <-c.status; got != c.want {
			t.Errorf("request %d got %d, want %d", i, got, c.want)
		}
	}
	send(t, "POST", open+"/", zipped(t, "a"), "Content-Encoding", "gzip")
	read(t, reader, "a\n")
	_, err := Source.Open(t.Context(), config)
	wantError(t, err, "cannot listen")
}

func TestWebhookAnswersOnlyWhatIsDurable(t *testing.T) {
	port := freePort(t)
	h := openReader(t, ct.SourceConfig(t, option.Values{"http.mode": "webhook", "http.port": port}), nil).(*webhook)
	var statuses []<-chan int
	var arrived []*delivery
	for _, body := range []string{"a", "b\nc\n", "#head\nd", "#other\ne"} {
		statuses = append(statuses, send(t, "POST", port+"/", body))
		arrived = append(arrived, <-h.queue) // taken out to know that it has come, and in what order
	}
	for _, d := range arrived {
		h.queue <- d
	}
	first := read(t, h, "a\nb\nc\n")
	read(t, h, "d\n")
	ct.Must(t, errors.Join(h.Commit(t.Context(), first.Position), h.Close()))
	for i, want := range []int{200, 200, 500, 503} {
		if got := <-statuses[i]; got != want || !first.Urgent {
			t.Errorf("request %d got %d, want %d; urgent: %v", i, got, want, first.Urgent)
		}
	}
}

func TestMistakes(t *testing.T) {
	for want, pairs := range map[string][]string{
		"Missing required parameter 'http.url'":  {},
		"Missing required parameter 'http.port'": {"http.mode", "webhook"},
		"http.port needs http.mode = webhook":    {"http.port", "1"},
		"http.headers.A needs http.mode = poll":  {"http.mode", "webhook", "http.headers.A", "zq7"},
		"http.insecure":                          {"http.mode", "webhook", "http.host", "0.0.0.0"},
		"needs http.auth.header":                 {"http.mode", "webhook", "http.auth.token", "zq7"},
		"line end":                               {"http.headers.A", "zq7\r\nB: 1"},
	} {
		wantError(t, Source.Check(connector.Stream{Options: with(option.Values{}, pairs...)}), want)
	}
	for text, want := range map[string]string{"/zq7": "relative URL", "ftp://u:zq7@h": "http://",
		"http://u:zq7/@h": "percent"} {
		wantError(t, sinkURL.Def().Check(text), want)
	}
}

func with(v option.Values, pairs ...string) option.Values {
	for pair := range slices.Chunk(pairs, 2) {
		v[pair[0]] = pair[1]
	}
	return v
}

// BenchmarkWebhook includes its 256 clients. A sleep stands for the syncs of a checkpoint.
func BenchmarkWebhook(b *testing.B) {
	port := freePort(b)
	h := openReader(b, ct.SourceConfig(b, option.Values{"http.mode": "webhook", "http.port": port}), nil).(*webhook)
	ctx, cancel := context.WithCancel(b.Context())
	defer cancel()
	go func() {
		for chunk := ct.NewChunk(256 << 10); h.Read(ctx, chunk) == nil; chunk.Data, chunk.Position = chunk.Data[:0], nil {
			time.Sleep(2 * time.Millisecond)
			_ = h.Commit(ctx, chunk.Position)
		}
	}()
	var sent atomic.Int64
	var clients sync.WaitGroup
	for range 256 {
		conn, err := net.Dial("tcp", "127.0.0.1:"+port)
		ct.Must(b, err)
		clients.Go(func() {
			for answer := make([]byte, 512); sent.Add(1) <= int64(b.N); {
				_, _ = io.WriteString(conn, "POST / HTTP/1.1\r\nHost: x\r\nContent-Length: 7\r\n\r\n{\"n\":1}")
				if _, err := conn.Read(answer); !bytes.HasPrefix(answer, []byte("HTTP/1.1 200")) {
					b.Errorf("got %q, %v", answer, err)
				}
			}
			_ = conn.Close()
		})
	}
	clients.Wait()
}
