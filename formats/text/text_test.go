package text

import (
	"testing"

	"github.com/eventflux-go/eventflux/connector"
	"github.com/eventflux-go/eventflux/formats/internal/formattest"
)

func TestEachRowIsOneLine(t *testing.T) {
	config := connector.EncodeConfig{Stream: formattest.Stream("id INT, note STRING")}
	got, err := formattest.Write(t, Format, config,
		[]string{"1", "crème"}, []string{"2", "a b\n\x1b[2J"}, []string{formattest.Null, ""})
	if want := "id=1 note=crème\nid=2 note=\"a b\\n\\x1b[2J\"\nid=NULL note=\"\"\n"; err != nil || got != want {
		t.Errorf("got %q, %v; want %q", got, err, want)
	}
}
