package connectortest

import (
	"slices"
	"testing"

	"github.com/eventflux-go/eventflux/connector"
)

// SinkSuite checks a sink against the contract of [connector.Sink].
type SinkSuite struct {
	Sink *connector.Sink
	// Setup makes an empty destination. It returns the configuration that writes there, and a function
	// that lists the records which have arrived.
	Setup func(t *testing.T) (config connector.SinkConfig, delivered func() []string)
}

// Run writes, cuts, abandons the writer past its checkpoint as a crash would, and recovers.
func (s SinkSuite) Run(t *testing.T) {
	config, delivered := s.Setup(t)
	checkDeclaration(t, s.Sink.Name, s.Sink.Doc, s.Sink.Options, s.Sink.Check, config.Stream)
	expect := func(when string, want []string) {
		t.Helper()
		got := delivered()
		if seen := map[string]bool{}; s.Sink.Delivery != connector.ExactlyOnce {
			got = slices.DeleteFunc(got, func(line string) bool {
				defer func() { seen[line] = true }()
				return seen[line]
			})
		}
		if !slices.Equal(got, want) {
			t.Fatalf("%s, the destination has %q, want %q", when, got, want)
		}
	}
	write := func(w connector.Writer, from, to int) {
		records := Records(Numbered(from, to)...)
		Must(t, w.Write(t.Context(), records))
		clear(records.Data) // they were only lent
	}

	w, err := s.Sink.Open(t.Context(), config)
	Must(t, err)
	Checkpoint(t, w, false)
	expect("before Start", nil)
	Must(t, w.Start(t.Context()))
	write(w, 0, 1)
	write(w, 1, 1)
	write(w, 1, 20)
	config.Resume = Checkpoint(t, w, false)
	expect("after a checkpoint", Numbered(0, 20))
	write(w, 20, 30)
	Must(t, w.Close())

	w = Start(t, s.Sink, config)
	write(w, 20, 40)
	Checkpoint(t, w, true)
	Must(t, w.Close())
	expect("after recovery", Numbered(0, 40))
}

// Start opens a sink, lets it claim its destination and starts it, as the engine does.
func Start(t testing.TB, sink *connector.Sink, config connector.SinkConfig) connector.Writer {
	t.Helper()
	w, err := sink.Open(t.Context(), config)
	Must(t, err)
	Checkpoint(t, w, false)
	Must(t, w.Start(t.Context()))
	return w
}

// Checkpoint cuts and syncs.
func Checkpoint(t testing.TB, w connector.Writer, last bool) connector.Position {
	t.Helper()
	position, err := w.Cut(t.Context(), last)
	Must(t, err)
	Must(t, w.Sync(t.Context()))
	return position
}
