package file

import (
	"context"
	"errors"
	"fmt"
	"io"
	"math/rand/v2"
	"os"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/eventflux-go/eventflux/clock"
	"github.com/eventflux-go/eventflux/connector"
	ct "github.com/eventflux-go/eventflux/connector/connectortest"
	"github.com/eventflux-go/eventflux/option"
	"github.com/eventflux-go/eventflux/vfs"
)

// impatient is a clock that ends a context when anything would wait.
type impatient struct {
	clock.Wall
	cancel func()
}

func (c *impatient) AfterFunc(time.Duration, func()) func() {
	c.cancel()
	return func() {}
}

// tail follows one path, as the engine would.
type tail struct {
	*testing.T
	connector.SourceConfig
	reader   connector.Reader
	position connector.Position
	line     int64
}

func newTail(t *testing.T, path string, options ...string) *tail {
	f := &tail{T: t, SourceConfig: ct.SourceConfig(t, values(path, append(options, "file.follow", "true")...))}
	f.Clock = &impatient{}
	return f
}

func values(path string, pairs ...string) option.Values {
	v := option.Values{"file.path": path}
	for pair := range slices.Chunk(pairs, 2) {
		v[pair[0]] = pair[1]
	}
	return v
}

// read returns what there is for now, first starting the app if it is down.
func (f *tail) read() (text string) {
	f.Helper()
	ctx, cancel := context.WithCancel(f.Context())
	f.Clock.(*impatient).cancel = cancel
	if f.reader == nil {
		input, err := Source.Open(ctx, f.SourceConfig)
		if ct.Must(f.T, err); len(input.Partitions) != 1 {
			f.Fatalf("there are %d partitions", len(input.Partitions))
		}
		f.reader, err = input.Partitions[0].Open(ctx, f.position)
		ct.Must(f.T, err)
	}
	for {
		chunk := ct.NewChunk(64)
		err := f.reader.Read(ctx, chunk)
		if errors.Is(err, context.Canceled) {
			return text
		}
		ct.Must(f.T, err)
		text, f.position, f.line = text+string(chunk.Data), chunk.Position, chunk.Line
	}
}

func (f *tail) expect(want string) {
	f.Helper()
	if got := f.read(); got != want {
		f.Fatalf("read %q, want %q", got, want)
	}
}

func (f *tail) stop() {
	if f.reader != nil {
		ct.Must(f.T, f.reader.Close())
	}
	f.reader, f.Resuming = nil, true
}

func (f *tail) add(path, text string) { add(f.T, f.FS, path, text) }

func (f *tail) copy(from, to string) {
	data, err := vfs.ReadFile(f.FS, from)
	ct.Must(f.T, err)
	f.add(to, string(data))
}

func (f *tail) truncate(path string) {
	file, err := f.FS.OpenFile(path, os.O_WRONLY|os.O_TRUNC, 0)
	ct.Must(f.T, errors.Join(err, file.Close()))
}

func TestFollowAcrossRotation(t *testing.T) {
	for _, rolled := range []string{"app.log.1", "old.txt"} {
		for _, down := range []bool{false, true} {
			f := newTail(t, "app.log")
			f.FS = vfs.OS{}
			t.Chdir(t.TempDir())
			f.add("app.log", "1\n2\n3")
			f.expect("1\n2\n")
			if down {
				f.stop()
			}
			ct.Must(t, f.FS.Rename("app.log", rolled))
			f.add("app.log", "")
			f.add(rolled, "\n") // the writer has not yet noticed
			f.expect("3\n")
			f.add(rolled, "unfinished")
			f.add("app.log", "4\n5\n6\n7\n8\n9\n")
			f.expect("unfinished4\n5\n6\n7\n8\n9\n")
			f.stop()
		}
	}
}

func TestFollowAcrossTruncation(t *testing.T) {
	f := newTail(t, "app.log")
	f.add("app.log", "1\n2\n")
	f.expect("1\n2\n")
	for _, content := range []string{"3\n", "4\n5\n6\n", "", "7\n"} {
		f.truncate("app.log")
		f.add("app.log", content)
		f.expect(content)
	}
}

// Each way of rotating, at any moment and however often between two reads, gives every line once, in order.
func TestFollowGivesEachLineOnce(t *testing.T) {
	shift := func(f *tail, n int) {
		for ; n > 0; n-- {
			ct.Must(f.T, unlessMissing(f.FS.Rename(fmt.Sprint("app.log.", n), fmt.Sprint("app.log.", n+1))))
		}
	}
	for name, rotate := range map[string]func(f *tail, n int){
		"numbered": func(f *tail, n int) { shift(f, n); ct.Must(f.T, f.FS.Rename("app.log", "app.log.1")) },
		"copied":   func(f *tail, n int) { shift(f, n); f.copy("app.log", "app.log.1"); f.truncate("app.log") },
		"dated": func(f *tail, n int) {
			ct.Must(f.T, f.FS.Rename("app.log", fmt.Sprintf("app-2026-01-01T00-00-%02d.000.log", n)))
		},
		"compressed": func(f *tail, n int) {
			f.copy("app.log", fmt.Sprintf("app.log.20260101T0000%02dZ.zst", n))
			ct.Must(f.T, f.FS.Remove("app.log"))
		},
	} {
		t.Run(name, func(t *testing.T) {
			for seed := range uint64(60) {
				dice := rand.New(rand.NewPCG(seed, 0))
				f := newTail(t, [...]string{"app.log", "app*"}[seed%2])
				f.add("app.log", "#head\n")
				got, lines := f.read(), 0
				for step := range 40 {
					switch dice.IntN(6) {
					case 0:
						rotate(f, step)
						f.add("app.log", "#head\n")
					case 1:
						f.stop()
					case 2:
						got += f.read()
					default:
						more := 1 << dice.IntN(8)
						f.add("app.log", joined(ct.Numbered(lines, lines+more)))
						lines += more
					}
				}
				if got += f.read(); !slices.Equal(ct.Split(got), ct.Numbered(0, lines)) {
					t.Fatalf("seed %d: of %d lines, read %d", seed, lines, strings.Count(got, "\n"))
				}
			}
		})
	}
}

func TestFollowLetsGoOfADeletedFile(t *testing.T) {
	f := newTail(t, "app.log")
	f.add("app.log", "1\n2")
	f.expect("1\n")
	ct.Must(t, f.FS.Remove("app.log"))
	if f.expect("2"); f.reader.(*follower).current != nil {
		t.Error("the file is still open, so its space is not freed")
	}
	f.add("app.log", "3\n")
	f.expect("3\n")
}

func TestFollowFromTheEnd(t *testing.T) {
	f := newTail(t, "app.log", "file.start.position", "end")
	f.add("app.log", "#head\nold\nold\nha")
	f.expect("")
	f.add("app.log", "lf\n")
	if f.expect("half\n"); f.line != 4 {
		t.Errorf("the line was %d", f.line)
	}
	f.stop()
	f.position, f.Resuming = nil, false
	f.expect("")
	f.stop()
	f.add("app.log", "while down\n")
	f.expect("while down\n")
}

func TestFollowAnArchiveAsItArrives(t *testing.T) {
	f := newTail(t, "in.gz")
	f.add("whole.gz", "a\n")
	f.add("whole.gz", "b\nc\n")
	data, err := vfs.ReadFile(f.FS, "whole.gz")
	ct.Must(t, err)
	file, err := f.FS.OpenFile("in.gz", os.O_WRONLY|os.O_CREATE, 0o666)
	ct.Must(t, err)
	got := []string{f.read()}
	for piece := range slices.Chunk(data, 3) {
		_, err := file.Write(piece)
		ct.Must(t, err)
		got = append(got, f.read())
	}
	if strings.Join(got, "") != "a\nb\nc\n" {
		t.Errorf("read %q", got)
	}
}

func TestDiscover(t *testing.T) {
	for _, follows := range []string{"true", "false"} {
		config := ct.SourceConfig(t, values("in/*", "file.follow", follows, "file.require.exists", "false",
			"file.poll.interval.ms", "1"))
		input, err := Source.Open(t.Context(), config)
		ct.Must(t, err)
		discover := func(want string, created ...string) {
			for _, path := range created {
				add(t, config.FS, path, "x\n")
			}
			if added, err := input.Discover(t.Context()); len(added) != 1 || added[0].Name != want {
				t.Fatalf("found %v, %v; want %s", added, err, want)
			}
		}
		if discover("in/a.log", "in/a.log"); follows == "true" {
			discover("in/b.log", "in/a.log.1", "in/b.log")
		} else if _, err := input.Discover(t.Context()); !errors.Is(err, io.EOF) {
			t.Errorf("once a file had come, got %v", err)
		}
	}
}
