package xml

import (
	stdxml "encoding/xml"
	"strings"
	"testing"

	"github.com/eventflux-go/eventflux/connector"
	"github.com/eventflux-go/eventflux/formats/internal/formattest"
)

// FuzzDecode checks that cuts change nothing, and that accepted records mean what encoding/xml says.
func FuzzDecode(f *testing.F) {
	f.Add("<ps>\n <p k='1&lt;'><a>x&amp;y</a></p>\n <p><a><![CDATA[z]]></a><!--c--></p>\n</ps>")
	f.Add("<p><a>1</a>\n<p k=\"\"/>junk</p><?x?>")
	f.Fuzz(func(t *testing.T, input string) {
		for _, s := range []formattest.Source{sourceOf("a STRING"), sourceOf("a STRING", "xml.record", "p"),
			sourceOf("a STRING", "xml.mapping.a", "a[1]"), sourceOf("a STRING", "xml.mapping.a", "/p/a/text()")} {
			whole, err := s.Read(t, strings.NewReader(input))
			s.Piece, s.Limit = 1+len(input)/100, 1
			if cut, cutErr := s.Read(t, strings.NewReader(input)); (err == nil) != (cutErr == nil) ||
				formattest.Rows(cut) != formattest.Rows(whole) {
				t.Fatalf("%q with %v: got %q, %v whole; %q, %v in pieces", input, s.Stream.Options, whole, err, cut, cutErr)
			}
			for _, o := range whole {
				var want struct {
					A *string `xml:"a"`
				}
				if s.Stream.Options["xml.mapping.a"] != "/p/a/text()" || strings.Contains(o.Raw, ":") ||
					stdxml.Unmarshal([]byte(o.Raw), &want) != nil || want.A == nil || *want.A == "" {
					continue
				}
				if o.Cause == nil && o.Row != *want.A {
					t.Fatalf("%q: got %q, want %q", o.Raw, o.Row, *want.A)
				}
			}
		}
	})
}

func FuzzRoundTrip(f *testing.F) {
	f.Add("a & <b> ]]> \"c\"\r\n\t'é'")
	f.Fuzz(func(t *testing.T, value string) {
		if strings.ToValidUTF8(value, "") != value || value == formattest.Null {
			return
		}
		stream := formattest.Stream("s STRING", "xml.template", "<p k='{{s}}'><a>{{s}}</a><b><![CDATA[{{s}}]]></b></p>")
		file, err := formattest.Write(t, Format, connector.EncodeConfig{Stream: stream}, []string{value})
		var std struct {
			K string `xml:"k,attr"`
			A string `xml:"a"`
			B string `xml:"b"`
		}
		want := strings.Map(func(r rune) rune { return map[bool]rune{true: r, false: '\uFFFD'}[isChar(r)] }, value)
		if err != nil || stdxml.Unmarshal([]byte(file), &std) != nil || std.K != want || std.A != want || std.B != want {
			t.Fatalf("%q was written as %q, %v", value, file, err)
		}
		sourceOf("k STRING, a STRING, b STRING").Expect(t, "<p k='x'/>"+file, "x|NULL|NULL; "+want+"|"+want+"|"+want)
	})
}
