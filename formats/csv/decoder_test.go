package csv

import (
	"errors"
	"io"
	"slices"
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

func TestUntidyFilesReadAsTheCleanOne(t *testing.T) {
	for _, input := range []string{
		"id,name\n1,a\n2,b\n",
		"id,name\r\n1,a\r\n2,b",
		"id,name\r1,a\r2,b\r",
		"\uFEFF\"id\",\"name\"\r\n\"1\",\"a\"\n\"2\",\"b\"",
		"Name ;skip; ID\na;x,y;1\nb;;2\n",
		"id\tname\n1\ta\n2\tb\n",
		"id|name\n 1 |a\n2|b\n",
		"id, name\n1, a\n2, \"b\" \n",
		"sep=:\nid:name\n1:a\n2:b\n",
		"Report, March\n\nname,weekly\n,,\nid,name\n1,a\n2,b\n",
		"\n\nid,name\n\n1,a\n,\n  \n2,b\n,,,\n\n",
		"id,name\n1,a\nid,name\n\uFEFFid,name\n2,b\n",
		"id,name,\n1,a,\n2,b\n",
	} {
		sourceOf(people).Expect(t, input, "1|a; 2|b")
	}
	sourceOf(people).Expect(t, "", "")
	sourceOf(people).Expect(t, "id,name", "")
}

func TestValues(t *testing.T) {
	for input, want := range map[string]string{
		"1,\n2,\"\"\n,x\n\"\",x":                  "1|NULL; 2|; NULL|x; NULL|x",
		"1,\"a, b\"\n2,\"say \"\"hi\"\"\"":        `1|a, b; 2|say "hi"`,
		"1,\"two\r\nlines\"\n2, é \n":             "1|two\r\nlines; 2| é ",
		"1,'=2+2\n2,''=2\n3,'tis\n4,\"'=1,2\"":    "1|=2+2; 2|'=2; 3|'tis; 4|=1,2",
		"1,a\nx,b\n3,c":                           "1|a; misfit; 3|c",
		"1,a,b\n2\n3,c":                           "malformed; malformed; 3|c",
		"1,5\" pipe\n2,\"a\"b\n3,c":               "malformed; malformed; 3|c",
		"1,\"open\n2,b\n3,c\n":                    "malformed; 2|b; 3|c",
		"1,\"open\n2,\"\"\n3,\"c\"\n4,\"d\ne\"\n": "malformed; 2|; 3|c; 4|d\ne",
		"1,caf\xe9\n2,café":                       "malformed; 2|café",
	} {
		sourceOf(people).Expect(t, "id,name\n"+input, want)
	}
	sourceOf(people).Expect(t, "id;name\n12.000;a", "!'csv.decimal-mark'")
	sourceOf(people).Expect(t, "id;name\n12.0;a\n1.234.000;b\n0.000;c", "12|a; 1234000|b; 0|c")
	sourceOf(people, "csv.decimal-mark", ",").Expect(t, "id;name\n12.000;a", "12000|a")
	sourceOf("name STRING").Expect(t, "name\nname\n\"\"\n", "name; ")
	sourceOf("id INT, name STRING!").Expect(t, "id,name\n1,\n2,b", "misfit; 2|b")
	sourceOf("price DOUBLE, day DATE").Expect(t, "price;day\n1.234,5;25.03.2026", "1234.5|2026-03-25")
	sourceOf(people, "csv.trim", "true", "csv.quote", "'").Expect(t, "id,name\n1, a\" \n2,'it''s'", `1|a"; 2|it's`)
	sourceOf(people, "csv.guard-formulas", "false").Expect(t, "id,name\n1,'=2", "1|'=2")
}

func TestAColumnThatNothingReadsIsStillChecked(t *testing.T) {
	s := sourceOf("id INT, name STRING!")
	s.Need = connector.NeedNever
	if got, err := s.Read(t, strings.NewReader("id,name\nx,a\n1,\n2,b\n")); formattest.Rows(got) != "misfit; misfit; " {
		t.Errorf("got %v, %v", got, err)
	}
}

func TestHeaders(t *testing.T) {
	const orders = "order_id INT, total DOUBLE, line1 STRING"
	for input, want := range map[string]string{
		"Order ID,TOTAL,line2\n1,2,x":              "1|2.0|NULL",
		"total,Total\n1,2":                         "NULL|1.0|NULL",
		"total,5,EUR,net\n\norder_id,total\n1,2\n": "1|2.0|NULL",
		"order_id,total,total\n1,2,3":              "!'total' more than once",
		"order_id,totla\n1,2":                      `!no 'total', but it has "totla"`,
		"Total (EUR)\n1":                           `!it has "Total (EUR)"`,
		"1,2,x\n3,4,total\n5,6,y":                  "!set 'csv.header' to false",
		"order_id:total\n1:2":                      "!no 'order_id'",
	} {
		sourceOf(orders).Expect(t, input, want)
	}
	sourceOf("id INT, name STRING!").Expect(t, "id\n1", "!column 'name' needs the field 'name'")
	sourceOf(people, "csv.delimiter", ",").Expect(t, "id;name\n1;a", "!csv.delimiter")
	sourceOf(people, "csv.header", "false").Expect(t, "1;a", "!if ';' separates them")
}

func TestMappings(t *testing.T) {
	byPosition := []string{"csv.mapping.id", "2", "csv.mapping.NAME", "0"}
	sourceOf(people, append(byPosition, "csv.header", "false")...).Expect(t, "a,x,1\nb,x,2,y\nc,x", "1|a; 2|b; malformed")
	sourceOf(people, byPosition...).Expect(t, "Title\nwho;what;key\na;x;1", "1|a")
	sourceOf(people, byPosition...).Expect(t, "a,x,1\nb,x,2", "!may not be a header")
	byName := []string{"csv.mapping.id", "No.", "csv.mapping.name", "Who (full)"}
	sourceOf(people, byName...).Expect(t, "Who (full),No.\na,1", "1|a")
	sourceOf(people, byName...).Expect(t, "x,No.\na,1", "!needs the field 'Who (full)'")
	sourceOf(people, append(byName, "csv.header", "false")...).Expect(t, "", "!no header to find this name in")
	sourceOf(people, "csv.mapping.id", "0").Expect(t, "", "!Cannot mix auto-mapping with explicit mappings: add a mapping for name")
	sourceOf(people, "csv.mapping.names", "0").Expect(t, "", "!did you mean 'name'")
}

func TestLinesAreCountedWhateverEndsThem(t *testing.T) {
	stream := formattest.Stream(people, "csv.header", "false")
	decoding, err := Format.Decoding(connector.DecodeConfig{Stream: stream})
	if err != nil {
		t.Fatal(err)
	}
	l, _, _ := decoding.Sniff(nil, true)
	for _, input := range []string{"1,a\r\n\r\n2,b\r3,c\n", "1,\"a\r\nb\"\r2,x\"\r\n\n"} {
		for _, limit := range []int{1, 9} {
			decoder, lines := decoding.NewDecoder(make([]connector.Need, 2)), 0
			for data := slices.Grow([]byte(input), connector.Padding); len(data) > 0; {
				out := decoder.Decode(data, l, limit)
				lines, data = lines+out.Lines, data[out.Consumed:]
			}
			if lines != 4 {
				t.Errorf("%q, %d at a time: got %d lines, want 4", input, limit, lines)
			}
		}
	}
}

func TestMessagesHaveNoHeader(t *testing.T) {
	s := sourceOf(people)
	s.Messages = true
	s.Expect(t, "1,'=a", "1|'=a")
}

func TestALoneRowDoesNotWait(t *testing.T) {
	waiting := errors.New("waiting")
	for _, input := range []string{"id,name\n1,a\n", "id,name\r1,a\r", "id\n1\n", "Title\nid;name\r\n1;\"a\nb\"\r\n"} {
		got, err := sourceOf(people).Read(t, io.MultiReader(strings.NewReader(input), iotest.ErrReader(waiting)))
		if len(got) != 1 || got[0].Cause != nil || !errors.Is(err, waiting) {
			t.Errorf("%q: got %v, %v", input, got, err)
		}
	}
}

func TestOversizedRecords(t *testing.T) {
	s := sourceOf(people)
	s.MaxRecord = 40
	long := strings.Repeat("x", 100)
	s.Expect(t, "id,name\n1,"+long+"\n2,b\n", "oversized; 2|b")
	s.Expect(t, "id,name\n1,\"a\nb\n"+long+"\n9,inner\n\"\n2,b\n", "oversized; 2|b")
	s.Expect(t, "id,name\n1,\"open\n"+strings.Repeat("2,b\n", 20), "oversized"+strings.Repeat("; 2|b", 20))
}
