package xml

import (
	"errors"
	"io"
	"strings"
	"testing"
	"testing/iotest"

	"github.com/eventflux-go/eventflux/connector"
	"github.com/eventflux-go/eventflux/formats/internal/formattest"
)

const people = "id INT, name STRING"

func sourceOf(columns string, options ...string) formattest.Source {
	return formattest.Source{Format: Format, Stream: formattest.Stream(columns, options...), Need: connector.NeedNow}
}

func TestRecordsAreFound(t *testing.T) {
	const a, b = "<p><id>1</id><name>a</name></p>", `<p id="2" name='b'/>`
	for _, input := range []string{
		a + b,
		"\uFEFF" + a + "\r\n\r\n<!-- <p> -->" + b + "\r\n",
		`<?xml version="1.0"?><!DOCTYPE all [<!ENTITY x SYSTEM "x.txt">]><all>` + a + b + "</all>",
		"<ps id='9'>\n <made>today</made>\n " + a + "\n " + b + "\n</ps>\n",
		"<feed><id>9</id><day>" + a + "</day><day>" + b + "</day></feed>",
		"<all>" + a + "</all><?xml version='1.0'?><all>" + b + "</all>",
		"<x:p xmlns:x='u'><x:ID> 1 </x:ID><Name>a</Name><p><id>7</id></p></x:p>" + b,
		"<bossOrder><boss><id>8</id></boss><id>1</id><name>a</name></bossOrder>" + b,
		"<p id='7'><boss><id>8</id><name>c</name></boss><NAME>z</NAME><id>1</id><name>a</name></p>" + b,
	} {
		sourceOf(people).Expect(t, input, "1|a; 2|b")
	}
	sourceOf(people).Expect(t, "<all>"+a+"</all>", "1|a")
	sourceOf(people).Expect(t, "<?xml version='1.0'?>\n<all>\n</all>\n", "")
	sourceOf(people).Expect(t, "", "")
	for _, truncated := range []string{"", "\n", "</day>", "<p><i"} {
		sourceOf(people).Expect(t, "<all><day>"+a+b+truncated, "1|a; 2|b; malformed")
	}
	sourceOf(people).Expect(t, "<ps>"+a+"<total>1</total></ps>", "1|a; misfit")
	sourceOf(people, "xml.record", "p").Expect(t, "<ps>"+a+"<total>1</total>"+b+"</ps>", "1|a; 2|b")
	sourceOf(people, "xml.record", "q").Expect(t, "<ps>"+a+"</ps>", "!the columns are in <p>")
	sourceOf(people).Expect(t, "<p><key>1</key></p>", "!none of the columns id, name")
}

func TestValuesAndMistakes(t *testing.T) {
	for content, want := range map[string]string{
		"<id/><name/>":                                         "NULL|",
		"<name>A &amp; &#233;&#x41;\r\n</name>":                "NULL|A & éA\n",
		"<name>a<![CDATA[</p>&]]><!-- c -->b</name>":           "NULL|a</p>&b",
		"<name><first>A</first></name>":                        "NULL|<first>A</first>",
		"<id>1</id><name xsi:nil='true'/>":                     "1|NULL",
		"<id>x</id>":                                           "misfit",
		"<id>1</id><id>2</id>":                                 "misfit",
		"<id>1</ID>":                                           "malformed",
		"<id>1</id><other>A & B</other>":                       "malformed",
		"<name>&x;</name>":                                     "malformed",
		"<name>\xe9</name>":                                    "malformed",
		"<name>\x01</name>":                                    "malformed",
		"<name a=1>x</name>":                                   "malformed",
		"<name a='>x</name>":                                   "malformed",
		strings.Repeat("<a>", 16) + strings.Repeat("</a>", 16): "malformed",
	} {
		sourceOf(people).Expect(t, "<p>"+content+"</p>\n<p id='3'/>", want+"; 3|NULL")
		sourceOf(people).Expect(t, "<ps><p>"+content+"</p><p id='3'/></ps>", want+"; 3|NULL")
	}
	sourceOf(people).Expect(t, "<p id='1'/>\n<p><id>2</i\n<p id='3'/>\njunk\n</q><p><id>4", "1|NULL; malformed; 3|NULL; malformed; malformed; malformed")
	sourceOf("id INT!, name STRING").Expect(t, "<p name='a'/>", "!NOT NULL")
}

func TestXPath(t *testing.T) {
	const order = `<order n="7"><who kind="firm">A <b>&amp;</b> B</who><none/><x:at>9</x:at>` +
		`<item sku="a"><qty>2</qty></item><item sku="b"><qty>3</qty></item></order>`
	for path, want := range map[string]string{
		"/order/who":                "A & B",
		"/order/who/text()":         "A  B",
		"who/@kind":                 "firm",
		"/order/none":               "",
		"/order/none/text()":        "NULL",
		"/order/x:at":               "9",
		"/other/who":                "NULL",
		"/order/item/qty":           "!matches more than once",
		"/order/item[2]/@sku":       "b",
		"item[@sku='a']/qty/text()": "2",
		"//x:at":                    "9",
		"//qty":                     "!matches more than once",
		"sum(/order/item/qty)":      "5",
		"count(item) > 1":           "true",
		"concat(@n, '-', who/b)":    "7-&",
		"number(who)":               "NULL",
		"/order/[":                  "!invalid XPath",
	} {
		if !strings.HasPrefix(want, "!") {
			want = "7|" + want + "; 7|" + want
		}
		s := sourceOf(people, "xml.mapping.id", "/order/@n", "xml.mapping.name", path)
		s.Expect(t, order+order, want)
		s.Expect(t, "<export xmlns:x='u'>"+order+order+"</export>", want)
	}
	sourceOf(people, "xml.mapping.id", "@n", "xml.mapping.name", "who/b").Expect(t, "<all>"+order+"</all>", "7|&")
	sourceOf("id INT", "xml.mapping.id", "//@n").Expect(t, order, "7")
	sourceOf("id INT", "xml.mapping.id", "/all/order/@n", "xml.record", "order").Expect(t, "", "!must start at the record's element")
	sourceOf(people, "xml.mapping.id", "@n").Expect(t, "", "!Cannot mix auto-mapping")
}

func TestALoneRecordDoesNotWait(t *testing.T) {
	waiting := errors.New("waiting")
	for _, input := range []string{"<p><id>1</id></p>", "<p id='1'/>", "<orders><order id='1'/>"} {
		got, err := sourceOf(people).Read(t, io.MultiReader(strings.NewReader(input), iotest.ErrReader(waiting)))
		if formattest.Rows(got) != "1|NULL" || !errors.Is(err, waiting) {
			t.Errorf("%q: got %v, %v", input, got, err)
		}
	}
}

func TestOversizedRecord(t *testing.T) {
	s := sourceOf(people)
	s.MaxRecord = 40
	s.Expect(t, "<p id='1'/><p><name><![CDATA["+strings.Repeat("</p>", 30)+"]]></name></p><p id='3'/>", "1|NULL; oversized; 3|NULL")
}

func TestEncoding(t *testing.T) {
	for template, want := range map[string]string{
		"":                                   "<event><name>a &amp; &lt;b&gt;&quot;]]&gt;&#10;\uFFFD</name></event>\n",
		"<a n='{{id}}' m=\"{{name}}\"/>\n":   "<a n='' m=\"a &amp; &lt;b&gt;&quot;]]&gt;&#10;\uFFFD\"/>\n",
		"<a><![CDATA[{{_streamName}}]]></a>": "<a><![CDATA[S]]></a>\n",
		"<a><![CDATA[{{name}}]]></a>":        "<a><![CDATA[]]>a &amp; &lt;b&gt;&quot;]]&gt;&#10;\uFFFD<![CDATA[]]></a>\n",
		"<{{name}}/>":                        `!the tag "<{{...}}/>" is malformed`,
		"<a><!-- {{name}} --></a>":           "!may stand only in",
		"<a>{{name}}</b>":                    "!<a> is closed by </b>",
		"<a>&{{name}};</a>":                  "!no known reference",
		"{{name}}":                           "!outside any element",
		"<a>{{nam}}</a>":                     "!did you mean",
	} {
		stream := formattest.Stream(people)
		if template != "" {
			stream.Options["xml.template"] = template
		}
		got, err := formattest.Write(t, Format, connector.EncodeConfig{Stream: stream}, []string{formattest.Null, "a & <b>\"]]>\n\x01"})
		if !formattest.Matches(got, err, want) {
			t.Errorf("%q: got %q, %v; want %q", template, got, err, want)
		}
	}
}

func BenchmarkBids(b *testing.B) {
	stream := formattest.Stream(formattest.Bids)
	file, err := formattest.Write(b, Format, connector.EncodeConfig{Stream: stream}, formattest.BidRows()...)
	if err != nil {
		b.Fatal(err)
	}
	for name, prefix := range map[string]string{"names": "", "paths": "/event/", "xpath": "/event[1]/"} {
		stream := formattest.Stream(formattest.Bids)
		for _, column := range stream.Schema.Names()[:min(len(prefix), len(stream.Schema))] {
			stream.Options["xml.mapping."+column] = prefix + column + "/text()"
		}
		b.Run(name, func(b *testing.B) { formattest.Bench(b, Format, stream, file) })
	}
}
