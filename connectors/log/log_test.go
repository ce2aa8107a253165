package log

import (
	"log/slog"
	"regexp"
	"strings"
	"testing"

	"github.com/eventflux-go/eventflux/connector"
	ct "github.com/eventflux-go/eventflux/connector/connectortest"
	"github.com/eventflux-go/eventflux/option"
)

func TestSink(t *testing.T) {
	ct.SinkSuite{Sink: Sink, Setup: func(t *testing.T) (connector.SinkConfig, func() []string) {
		var out strings.Builder
		config := ct.SinkConfig(t, option.Values{"log.level": "warn", "log.prefix": "alert:"})
		config.Log = slog.New(slog.NewTextHandler(&out, nil))
		return config, func() []string {
			return ct.Split(regexp.MustCompile(`.* level=WARN msg="alert: (.*)"`).ReplaceAllString(out.String(), "$1"))
		}
	}}.Run(t)
}
