package infer

import (
	"log/slog"
	"strings"
	"testing"

	"github.com/eventflux-go/eventflux/clock"
	"github.com/eventflux-go/eventflux/connector"
)

func columnsOf(t testing.TB, input string) (string, error) {
	in := &Input{Path: Stdin, Settings: &Settings{MaxRecord: 1 << 20, MaxDepth: 128, Env: connector.Env{
		Stdin: strings.NewReader(input), Clock: clock.Wall{}, Log: slog.New(slog.DiscardHandler),
	}}}
	err := in.survey(t.Context())
	var columns []string
	for _, f := range in.schema {
		columns = append(columns, f.Name+" "+f.Type.String())
	}
	return strings.Join(columns, ", "), err
}

func TestTypesOfText(t *testing.T) {
	for values, want := range map[string]string{
		"1|-20|0|":                       "BIGINT",
		"1|2.0":                          "DOUBLE",
		"1,5|1.234,50":                   "DOUBLE",
		"1,234|1,234,567":                "BIGINT",
		"1,234":                          "STRING",
		"1|007":                          "STRING",
		"+4712345678":                    "STRING",
		"555 123 456":                    "STRING",
		"192.168.100.200":                "STRING",
		"12345678901234567890":           "STRING",
		"9007199254740993|0.5":           "STRING",
		"true|FALSE":                     "BOOLEAN",
		"no|y":                           "STRING",
		"20260301":                       "BIGINT",
		"2026-03-01|1 March 2026":        "DATE",
		"01/03/2026":                     "STRING",
		"2026-03-01|2026-03-01 00:00:00": "TIMESTAMP",
		"2026-03-01 10:00|2026-03-01T10:00:00+01": "TIMESTAMPTZ",
		"|": "STRING",
	} {
		input := "k;v\nx;" + strings.ReplaceAll(values, "|", "\nx;") + "\n"
		if got, err := columnsOf(t, input); got != "k STRING, v "+want {
			t.Errorf("%s: got %s, %v; want %s", values, got, err, want)
		}
	}
}

var layouts = map[string]string{
	"\uFEFFa\tb\r\n1\tx\r\n":                 "a BIGINT, b STRING",
	"Report, March\n\na;b;c\n1;2;3\n4;5;6\n": "a BIGINT, b BIGINT, c BIGINT",
	"Report,,\na,b,c\n1,2,3\n":               "a BIGINT, b BIGINT, c BIGINT",
	"Report\na,b\n1,2\n":                     "a BIGINT, b BIGINT",
	"sep=|\na|b,c\n1|2\n":                    "a BIGINT, b,c BIGINT",
	"a,b,\n1,2,\n":                           "a BIGINT, b BIGINT",
	",a\n0,x\n1,y\n":                         "column1 BIGINT, a STRING",
	"a,A,2024\n1,x,2.5\n":                    "a BIGINT, A_2 STRING, 2024 DOUBLE",
	"Ann,1\nBo,2\n":                          "column1 STRING, column2 BIGINT",
	"note\none\ntwo; three\n":                "note STRING",
	"a,b\n1,x\n2,y,z\n":                      "a BIGINT, b STRING",
	`{"a":1,"s":"2"}` + "\nnot JSON\n" + `{"a":1e3,"b":null}`:                          "a DOUBLE, s STRING, b JSON",
	`[{"a":[1,2.5],"m":1},{"a":[],"m":"x","o":{}}]`:                                    "a ARRAY<DOUBLE>, m JSON, o JSON",
	"{\n \"r\": {\"at\": \"2026-03-01\", \"l\": [{\"k\": true}]}\n}":                   "r ROW<at DATE, l ARRAY<ROW<k BOOLEAN>>>",
	`{"id":1,"ID":2,"r":{"x":1,"X":2}}`:                                                "id BIGINT, ID_2 BIGINT, r JSON",
	`<feed><title>t</title><e id="1"><i><k>1</k></i></e><e id="2"><n>2</n></e></feed>`: "id BIGINT, i STRING, n BIGINT",
	`<orders><order><id>1</id><who>Ann</who></order></orders>`:                         "id BIGINT, who STRING",
	`<order><id>1</id><to><town>Oslo</town></to></order>`:                              "id BIGINT, to STRING",
	"<e n=\"1\"/>\n<e n=\"2\"/>\n":                                                     "n BIGINT",
}

func TestLayouts(t *testing.T) {
	for input, want := range layouts {
		if got, err := columnsOf(t, input); got != want {
			t.Errorf("%q: got %s, %v; want %s", input, got, err, want)
		}
	}
}

func FuzzColumnsAreAlwaysTheSame(f *testing.F) {
	for input := range layouts {
		f.Add(input)
	}
	f.Fuzz(func(t *testing.T, input string) {
		first, _ := columnsOf(t, input)
		if again, _ := columnsOf(t, input); again != first {
			t.Errorf("first %s, then %s", first, again)
		}
	})
}
