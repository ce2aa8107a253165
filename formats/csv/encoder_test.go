package csv

import (
	"strings"
	"testing"

	"github.com/eventflux-go/eventflux/connector"
	"github.com/eventflux-go/eventflux/formats/internal/formattest"
)

func TestEncoding(t *testing.T) {
	for _, c := range []struct {
		columns string
		options []string
		rows    string // values joined by ~ and rows by ;
		want    string // or, after a !, part of an error
	}{
		{people, nil, `1~plain;2~a,b;3~a "b" c;4~;NULL~ x;6~NULL`,
			"id,name\n1,plain\n2,\"a,b\"\n3,\"a \"\"b\"\" c\"\n4,\"\"\n,\" x\"\n6,\n"},
		{"s STRING", nil, `=1+1;@SUM(A1);-2+3;'=x;=a,b;-5;+44 (20) 79;@ann;- item;=;NULL`,
			"s\n'=1+1\n'@SUM(A1)\n'-2+3\n''=x\n\"'=a,b\"\n-5\n+44 (20) 79\n@ann\n- item\n=\n\"\"\n"},
		{"s STRING", []string{"csv.guard-formulas", "false", "csv.header", "false"}, `=1+1`, "=1+1\n"},
		{"x DOUBLE, ts TIMESTAMP, j JSON", nil, `-1e30~2026-03-01 10:00:00.25~[1,2]`, "x,ts,j\n-1e+30,2026-03-01T10:00:00.250,\"[1,2]\"\n"},
		{"x DOUBLE, t TIME", []string{"csv.delimiter", ":", "csv.decimal-mark", ","}, `1.5~10:00`, "x:t\n1,5:\"10:00:00\"\n"},
		{"x DOUBLE", []string{"csv.decimal-mark", ",", "csv.header-names", " Price "}, `1.5`, "Price\n\"1,5\"\n"},
		{people, []string{"csv.header-names", "a"}, ``, "!1 name for rows of 2 fields"},
		{people, []string{"csv.delimiter", "|", "csv.template", "{{name}}|ALERT|{{id}}\n"}, `1~a|b;2~NULL`,
			"name|ALERT|id\n\"a|b\"|ALERT|1\n|ALERT|2\n"},
		{people, []string{"csv.header", "false", "csv.template", `"{{id}}",#{{id}}: {{name}},"x,y",{{_timestamp}}`}, `1~a,"b"`,
			"\"1\",\"#1: a,\"\"b\"\"\",\"x,y\",1970-01-01T00:00:00Z\n"},
		{people, []string{"csv.template", `"{{id}}`}, ``, "!not one well-formed CSV row"},
		{people, []string{"csv.template", `{{names}}`}, ``, "!did you mean"},
	} {
		var rows [][]string
		for row := range strings.FieldsFuncSeq(c.rows, func(r rune) bool { return r == ';' }) {
			rows = append(rows, strings.Split(row, "~"))
		}
		got, err := formattest.Write(t, Format, connector.EncodeConfig{Stream: formattest.Stream(c.columns, c.options...)}, rows...)
		if !formattest.Matches(got, err, c.want) {
			t.Errorf("%s %q: got %q, %v; want %q", c.columns, c.options, got, err, c.want)
		}
	}
}
