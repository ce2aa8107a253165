package stdio

import (
	"errors"
	"os"
	"strings"
	"testing"

	"github.com/eventflux-go/eventflux/connector"
	ct "github.com/eventflux-go/eventflux/connector/connectortest"
)

func TestSource(t *testing.T) {
	ct.SourceSuite{Source: Source, Setup: func(t *testing.T, lines []string) (connector.SourceConfig, []string) {
		in, out, err := os.Pipe()
		ct.Must(t, err)
		t.Cleanup(func() { ct.Must(t, errors.Join(in.Close(), out.Close())) })
		_, err = out.WriteString(strings.Join(lines, "\n") + "\n")
		ct.Must(t, err)
		config := ct.SourceConfig(t, nil)
		config.Stdin = in
		return config, lines
	}}.Run(t)
}

func TestSinkWritesOneHeader(t *testing.T) {
	var out strings.Builder
	ct.SinkSuite{Sink: Sink, Setup: func(t *testing.T) (connector.SinkConfig, func() []string) {
		config := ct.SinkConfig(t, nil)
		config.Stdout, config.Encoding = &out, ct.Lines{Head: "#head\n"}
		return config, func() []string { return ct.Split(strings.TrimPrefix(out.String(), "#head\n")) }
	}}.Run(t)
	if !strings.HasPrefix(out.String(), "#head\n") {
		t.Errorf("got %q", out.String())
	}
}
