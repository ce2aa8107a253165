package template_test

import (
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/eventflux-go/eventflux/clock"
	"github.com/eventflux-go/eventflux/connector"
	"github.com/eventflux-go/eventflux/internal/template"
	"github.com/eventflux-go/eventflux/vec"
)

var alerts = connector.Stream{Name: "Alerts", Schema: vec.Schema{{Name: "alertId", Type: vec.Int.Type()}}}

func TestVariablesAreBound(t *testing.T) {
	tmpl, err := template.Parse(`{{{ ALERTID }}} {{_timestamp}}{{_streamName}}, {{_eventTime}}}`, alerts)
	if err != nil || !slices.Equal(tmpl.Literals, []string{"{", "} ", "", ", ", "}"}) {
		t.Fatalf("got %q, %v", tmpl.Literals, err)
	}
	ids := vec.Of[int64](vec.Int.Type(), 4, 5)
	v := tmpl.NewBinder(clock.NewManual(time.UnixMicro(7001))).Bind(&vec.Batch{Cols: []*vec.Vector{ids}, Rows: 2})
	if v[0] != ids || v[1].Ints[1] != 7000 || v[2].Strings[1] != "Alerts" || !v[3].IsNull(1) {
		t.Errorf("got %v %v %v %v", v[0], v[1], v[2], v[3])
	}
}

func TestEventTimeIsTheFirstTimestamp(t *testing.T) {
	timed := connector.Stream{Schema: vec.Schema{alerts.Schema[0], {Name: "ts", Type: vec.Timestamp.Type()}}}
	tmpl, err := template.Parse(`{{_eventTime}}`, timed)
	ts := vec.New(vec.Timestamp.Type(), 1)
	if err != nil || tmpl.NewBinder(nil).Bind(&vec.Batch{Cols: []*vec.Vector{nil, ts}, Rows: 1})[0] != ts {
		t.Errorf("_eventTime is not ts: %v", err)
	}
}

func TestAllMistakesAreReported(t *testing.T) {
	_, err := template.Parse(`{{alretId}} {{upper(id)}} {{what}} {{alertId}`, alerts)
	for _, want := range []string{"mean '{{alertId}}'", "'{{upper(id)}}'; a template only", "may use alertId, _timestamp", "never closes"} {
		if err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("got %v, want %q in it", err, want)
		}
	}
}
