package connectortest

import (
	"context"
	"errors"
	"fmt"
	"io"
	"slices"
	"strings"
	"testing"

	"github.com/eventflux-go/eventflux/connector"
	"github.com/eventflux-go/eventflux/option"
)

// Must fails the test on an error.
func Must(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

// Numbered returns the lines "row from" up to but not including "row to".
func Numbered(from, to int) (lines []string) {
	for i := from; i < to; i++ {
		lines = append(lines, fmt.Sprint("row ", i))
	}
	return lines
}

// NewChunk returns an empty chunk with room for size bytes.
func NewChunk(size int) *connector.Chunk {
	return &connector.Chunk{Data: make([]byte, 0, size+connector.Padding)}
}

// checkDeclaration checks what the configuration system and the reference pages rely on.
func checkDeclaration(
	t *testing.T, name, doc string, spec option.Spec, check func(connector.Stream) error, s connector.Stream,
) {
	declared := map[string]*option.Def{}
	for _, o := range spec {
		def := o.Def()
		for _, key := range append([]string{def.Key}, def.Aliases...) {
			if declared[key] != nil || !strings.HasSuffix(def.Doc, ".") {
				t.Errorf("option %s is declared twice, or has no sentence of documentation", key)
			}
			declared[key] = def
		}
	}
	if name == "" || !strings.HasSuffix(doc, ".") {
		t.Errorf("extension %q needs a name and a sentence of documentation", name)
	}
	if check != nil {
		Must(t, check(s))
	}
}

// SourceSuite checks a source against the contract of [connector.Source].
type SourceSuite struct {
	Source *connector.Source
	// Setup arranges for the source to yield some records, which may be those offered. It returns the
	// configuration to open it with, and those records, in the order of its partitions.
	Setup func(t *testing.T, offered []string) (connector.SourceConfig, []string)
	// Opened, if not nil, is called once the partitions are open, to send what had to wait for that.
	Opened func(t *testing.T, offered []string)
}

// Run reads all the records. If the source is exactly-once, it then resumes from each position.
func (s SourceSuite) Run(t *testing.T) {
	offered := Numbered(0, 300)
	config, want := s.Setup(t, offered)
	checkDeclaration(t, s.Source.Name, s.Source.Doc, s.Source.Options, s.Source.Check, config.Stream)
	stops := s.read(t, config, stop{}, want, offered)
	if s.Source.Delivery != connector.ExactlyOnce {
		return
	}
	config.Resuming = true
	for _, from := range stops {
		s.read(t, config, from, want[from.rows:], nil)
	}
}

// stop is where a reading could be resumed.
type stop struct {
	partition, rows int
	position        connector.Position
}

func (s SourceSuite) read(t *testing.T, config connector.SourceConfig, at stop, want, offered []string) (stops []stop) {
	input, err := s.Source.Open(t.Context(), config)
	Must(t, err)
	var got []string
	for ; at.partition < len(input.Partitions); at.partition, at.position = at.partition+1, nil {
		partition := input.Partitions[at.partition]
		reader, err := partition.Open(t.Context(), at.position)
		Must(t, err)
		if s.Opened != nil && offered != nil {
			s.Opened(t, offered)
		}
		for !partition.Live || len(got) < len(want) {
			chunk := NewChunk(200)
			if err = reader.Read(t.Context(), chunk); errors.Is(err, io.EOF) && len(chunk.Data) == 0 {
				break
			}
			Must(t, err)
			if len(chunk.Data) > 0 && (cap(chunk.Data)-len(chunk.Data) < connector.Padding ||
				chunk.Layout == nil || chunk.Origin == "") {
				t.Fatalf("a chunk lacks padding, a layout or an origin: %+v", chunk)
			}
			lines := Split(string(chunk.Data))
			got, at.rows, at.position = append(got, lines...), at.rows+len(lines), chunk.Position
			stops = append(stops, at)
			if committer, ok := reader.(connector.Committer); ok {
				Must(t, committer.Commit(t.Context(), chunk.Position))
			}
		}
		if partition.Live {
			checkInterrupt(t, reader)
		}
		Must(t, reader.Close())
	}
	if input.Close != nil {
		Must(t, input.Close())
	}
	if !slices.Equal(got, want) {
		t.Fatalf("read %q, want %q", got, want)
	}
	return stops
}

// checkInterrupt checks that a reader with nothing more to give returns when its context ends.
func checkInterrupt(t *testing.T, reader connector.Reader) {
	ctx, cancel := context.WithCancel(t.Context())
	go cancel()
	for {
		chunk := NewChunk(200)
		if err := reader.Read(ctx, chunk); errors.Is(err, context.Canceled) || errors.Is(err, io.EOF) {
			return
		} else if err != nil || len(chunk.Data) > 0 {
			t.Fatalf("after the last record came %q, %v", chunk.Data, err)
		}
	}
}
