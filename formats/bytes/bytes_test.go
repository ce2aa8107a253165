package bytes

import (
	"strings"
	"testing"

	"github.com/eventflux-go/eventflux/connector"
	"github.com/eventflux-go/eventflux/formats/internal/formattest"
)

func TestDecoding(t *testing.T) {
	for _, c := range []struct {
		column      string
		messages    bool
		input, want string
	}{
		{"raw BYTES", true, "\x00\xff\r\n\n", "AP8NCgo="},
		{"raw BYTES", true, "\xff\xfeA\x00", "//5BAA=="},
		{"raw STRING", true, "a\nb", "a\nb"},
		{"raw STRING", false, " a\r\n\n\xff\nb", " a; misfit; b"},
		{"raw STRING", false, "a\n" + strings.Repeat("x", 99) + "\nb\n", "a; oversized; b"},
		{"n INT", false, "1\nx\n", "1; misfit"},
	} {
		for _, piece := range []int{0, 1} {
			s := formattest.Source{Format: Format, Stream: formattest.Stream(c.column), Messages: c.messages,
				Need: connector.NeedNow, Piece: piece, MaxRecord: 20}
			if got, err := s.Read(t, strings.NewReader(c.input)); err != nil || formattest.Rows(got) != c.want {
				t.Errorf("%q: got %q, %v; want %q", c.input, got, err, c.want)
			}
		}
	}
	if _, err := Format.Decoding(connector.DecodeConfig{Stream: formattest.Stream("a BYTES, b BYTES")}); err == nil {
		t.Error("two columns were accepted")
	}
}

func TestEncoding(t *testing.T) {
	for messages, want := range map[bool]string{true: "\x00\xff", false: "\x00\xff\n"} {
		stream := formattest.Stream("n INT, raw BYTES", "bytes.field-index", "1")
		got, err := formattest.Write(t, Format, connector.EncodeConfig{Stream: stream, Messages: messages}, []string{"1", "AP8="})
		if err != nil || got != want {
			t.Errorf("got %q, %v; want %q", got, err, want)
		}
	}
	if _, err := Format.Encoding(connector.EncodeConfig{Stream: formattest.Stream("a BYTES", "bytes.field-index", "1")}); err == nil {
		t.Error("a column that does not exist was accepted")
	}
}
