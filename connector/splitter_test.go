package connector_test

import (
	"bytes"
	"context"
	"errors"
	"io"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"

	"golang.org/x/text/encoding/unicode"

	"github.com/eventflux-go/eventflux/connector"
	ct "github.com/eventflux-go/eventflux/connector/connectortest"
)

var errLater = errors.New("nothing yet")

// fitful gives a few bytes at a time, and now and then an error that passes.
type fitful struct {
	io.Reader
	dice *rand.Rand
}

func (f fitful) Read(p []byte) (int, error) {
	if f.dice.IntN(5) == 0 {
		return 0, errLater
	}
	return f.Reader.Read(p[:min(len(p), 1+f.dice.IntN(1<<f.dice.IntN(12)))])
}

type split struct {
	records []string // an oversized one starts with !
	marks   map[int]connector.Mark
	line    int64
	layout  connector.Layout
}

func drain(t *testing.T, s *connector.Splitter, size int) split {
	got, long := split{marks: map[int]connector.Mark{}}, "!"
	for first := true; ; {
		chunk := ct.NewChunk(size)
		switch err := s.Read(chunk); {
		case errors.Is(err, io.EOF):
			return got
		case errors.Is(err, errLater):
			continue
		case err != nil || cap(chunk.Data)-len(chunk.Data) < connector.Padding || !first && chunk.Line != 0:
			t.Fatalf("%v: %+v", err, chunk)
		case first:
			got.line, got.layout, first = chunk.Line, chunk.Layout, false
		}
		if !chunk.Oversized {
			got.records = append(got.records, ct.Split(string(chunk.Data))...)
		} else if long += string(chunk.Data); !chunk.More {
			got.records, long = append(got.records, strings.TrimSuffix(long, "\n")), "!"
		}
		got.marks[len(got.records)] = s.Mark()
	}
}

func TestSplitterAgreesWithNaiveSplitting(t *testing.T) {
	encodings := []func(string) (string, error){
		func(s string) (string, error) { return s, nil },
		unicode.UTF8BOM.NewEncoder().String,
		unicode.UTF16(unicode.LittleEndian, unicode.UseBOM).NewEncoder().String,
		unicode.UTF16(unicode.BigEndian, unicode.UseBOM).NewEncoder().String,
	}
	for seed := range uint64(300) {
		dice := rand.New(rand.NewPCG(seed, 0))
		config, skip, header := ct.SourceConfig(t, nil), dice.IntN(3), [...]string{"", "#head"}[dice.IntN(2)]
		config.MaxRecord = 8 << dice.IntN(10)
		lines := slices.Repeat([]string{"# a title"}, skip)
		if header != "" {
			lines = append(lines, header)
		}
		line := int64(len(lines) + 1)
		var want []string
		for range 1 + dice.IntN(40) {
			record := "x" + strings.Repeat([...]string{"a", "é", "😀"}[dice.IntN(3)], dice.IntN(1<<dice.IntN(12)))
			if lines = append(lines, record); len(record) > config.MaxRecord {
				record = "!" + record
			}
			want = append(want, record)
		}
		text, err := encodings[dice.IntN(4)](strings.Join(lines, "\n") + "\n"[:dice.IntN(2)])
		ct.Must(t, err)
		open := func(input io.Reader) *connector.Splitter {
			s := connector.NewSplitter(config, "in", input)
			s.SkipLines = skip
			return s
		}
		got := drain(t, open(fitful{strings.NewReader(text), dice}), 1<<dice.IntN(12))
		if !slices.Equal(got.records, want) || got.line != line || got.layout != ct.Layout(header) {
			t.Fatalf("seed %d: got %+v, want line %d of %q", seed, got, line, want)
		}
		for rows, mark := range got.marks {
			var input io.Reader = strings.NewReader(text)
			if rows%2 == 0 {
				input = struct{ io.Reader }{input} // it cannot seek
			}
			s := open(input)
			ct.Must(t, s.Resume(mark))
			if rest := drain(t, s, 4096); !slices.Equal(rest.records, want[rows:]) || rest.line != 0 && mark.Length > 0 {
				t.Fatalf("seed %d: after row %d came %+v", seed, rows, rest)
			}
		}
	}
}

func TestResumeKnowsAnotherInput(t *testing.T) {
	text := strings.Join(ct.Numbered(0, 9000), "\n") + "\n"
	open := func(text string) *connector.Splitter {
		return connector.NewSplitter(ct.SourceConfig(t, nil), "in", strings.NewReader(text))
	}
	mark := drain(t, open(text), 4096).marks[9000]
	for name, other := range map[string]string{
		"empty": "", "shorter": text[:len(text)-1], "much shorter": text[:20_000],
		"another start": "R" + text[1:], "another end": text[:len(text)-2] + "!\n",
	} {
		if err := open(other).Resume(mark); !errors.Is(err, connector.ErrChanged) {
			t.Errorf("%s: got %v", name, err)
		}
	}
	ct.Must(t, open(text+"more\n").Resume(mark))
}

type endless byte

func (e endless) Read(p []byte) (int, error) {
	return copy(p, bytes.Repeat([]byte{byte(e)}, len(p))), nil
}

func TestEndlessInputTakesBoundedMemory(t *testing.T) {
	config := ct.SourceConfig(t, nil)
	config.MaxRecord = 10_000
	if err := connector.NewSplitter(config, "in", endless('#')).Read(ct.NewChunk(100)); err == nil {
		t.Error("an endless header was accepted")
	}
	s, chunk := connector.NewSplitter(config, "in", endless('x')), ct.NewChunk(100)
	for range 100 {
		if err := s.Read(chunk); err != nil || !chunk.More || cap(chunk.Data) > 2*config.MaxRecord {
			t.Fatalf("got %v, More %v and capacity %d", err, chunk.More, cap(chunk.Data))
		}
	}
}

func TestLiveReadNeitherWaitsNorLoses(t *testing.T) {
	in, out := io.Pipe()
	s, chunk := connector.NewSplitter(ct.SourceConfig(t, nil), "in", in), ct.NewChunk(100)
	ended, cancel := context.WithCancel(t.Context())
	cancel()
	for _, line := range []string{"a\n", "b\n"} {
		if err := s.ReadLive(ended, chunk); !errors.Is(err, context.Canceled) {
			t.Fatalf("got %v", err)
		}
		_, err := io.WriteString(out, line)
		ct.Must(t, errors.Join(err, s.ReadLive(t.Context(), chunk)))
		if string(chunk.Data) != line {
			t.Fatalf("got %q, want %q", chunk.Data, line)
		}
	}
}

func BenchmarkSplitter(b *testing.B) {
	text := strings.Repeat(strings.Repeat("x", 250)+"\n", 1<<16)
	s, chunk := connector.NewSplitter(ct.SourceConfig(b, nil), "in", nil), ct.NewChunk(256<<10)
	b.SetBytes(int64(len(text)))
	b.ReportAllocs()
	for b.Loop() {
		for s.Reset(strings.NewReader(text)); s.Read(chunk) == nil; {
			chunk.Data = chunk.Data[:0]
		}
	}
}
