package timer

import (
	"slices"
	"testing"
	"time"

	"github.com/eventflux-go/eventflux/clock"
	"github.com/eventflux-go/eventflux/connector"
	ct "github.com/eventflux-go/eventflux/connector/connectortest"
	"github.com/eventflux-go/eventflux/option"
)

func TestOneTickForEachInterval(t *testing.T) {
	manual := clock.NewManual(time.Unix(0, 0))
	ct.SourceSuite{
		Source: Source,
		Setup: func(t *testing.T, _ []string) (connector.SourceConfig, []string) {
			config := ct.SourceConfig(t, option.Values{"timer.interval": "2s"})
			config.Clock = manual
			return config, slices.Repeat([]string{"tick"}, 100)
		},
		Opened: func(*testing.T, []string) { manual.Advance(201 * time.Second) },
	}.Run(t)
}
