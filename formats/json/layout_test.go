package json

import (
	"math/rand/v2"
	"slices"
	"strings"
	"testing"

	"github.com/eventflux-go/eventflux/formats/internal/formattest"
)

func TestLayouts(t *testing.T) {
	long := strings.Repeat("x", 300)
	for _, c := range []struct {
		name, input, want string
		message           bool
	}{
		{name: "empty"},
		{name: "lines", input: "\uFEFF{\"n\":1}\r\n\r\n  \n {\"n\":2} \n{\"n\":3}", want: "1 2 3"},
		{name: "broken line", input: "{\"n\":1}\n{\"n\":2,\"s\":\"ab\n{\"n\":3}\n", want: "1 malformed 3"},
		{name: "broken first line", input: "{\"n\":1,\n{\"n\":3}\n", want: "malformed 3"},
		{name: "oversized line", input: "{\"n\":1}\n{\"s\":\"" + long + "\"}\n{\"n\":3}\n", want: "1 oversized 3"},
		{name: "array", input: ` [{"n":1,"s":"]\\"},{"s":["\"}"],"n":2}]`, want: "1 2"},
		{name: "empty array", input: "[ ]\n"},
		{name: "pretty array", input: "[\n  {\n    \"n\": 1\n  }, {\n    \"n\": 2\n  }\n]\n", want: "1 2"},
		{name: "pages", input: "[{\"n\":1}]\n[]\n[{\"n\":2}]\n", want: "1 2"},
		{name: "other elements", input: `[1,"a,]",[{"n":9}],{"n":2},null]`, want: "misfit misfit misfit 2 misfit"},
		{name: "cut at the bracket", input: "[", want: "malformed"},
		{name: "cut after a record", input: `[{"n":1},{"n":2}`, want: "1 2 malformed"},
		{name: "cut after a comma", input: "[{\"n\":1},\n", want: "1 malformed"},
		{name: "cut in a record", input: `[{"n":1},{"n":2`, want: "1 malformed"},
		{name: "open string", input: "[\n{\"n\":1},\n{\"s\":\"a},\n{\"n\":3}\n]", want: "1 malformed 3"},
		{name: "open object", input: "[{\"n\":1,\n {\"n\":2},\n {\"n\":3}]", want: "malformed 2 3"},
		{name: "open array", input: "[\n{\"t\":[1,\n{\"n\":2},\n{\"n\":3}\n]", want: "malformed 2 3"},
		{name: "oversized element", input: `[{"n":1},{"s":["` + long + `\"}"]},{"n":3}]`, want: "1 oversized 3"},
		{name: "objects", input: "{\r\n  \"n\": 5\r\n}\r\n{\n  \"n\": 6\n}{\"n\":7}", want: "5 6 7"},
		{name: "unindented", input: "{\n\"a\":\n{\n\"n\":9\n},\n\"b\":[\n{\n},\n{\n}],\"n\":1\n}\n", want: "1"},
		{name: "no value", input: "{\n  \"n\":\n{\n  \"n\": 2\n}\n{\n  \"n\": 3\n}\n", want: "malformed 2 3"},
		{name: "stray bracket", input: "{\n  \"a\": [1]],\n  \"b\":\n  {\"n\":9}\n}\n{\"n\":2}", want: "malformed 2"},
		{name: "text between", input: "{\n}\nnote: {\"n\":9}\n{\"n\":2}", want: "misfit malformed 2"},
		{name: "message over lines", input: "{\"a\":{}\n,\"b\":\n{\"n\":9},\"n\":\n1}\n", want: "1", message: true},
		{name: "message of lines", input: "{\"n\":\"\n{\"n\":1}\n{\"n\":2}", want: "malformed 1 2", message: true},
		{name: "message of one line", input: `{"n":1}`, want: "1", message: true},
	} {
		t.Run(c.name, func(t *testing.T) {
			source := sourceOf("n INT", nil)
			source.Messages, source.MaxRecord = c.message, 200
			for source.Piece = range len(c.input) + 1 {
				source.Limit = source.Piece % 3
				if got := read(t, source, c.input); formattest.Rows(got) != strings.ReplaceAll(c.want, " ", "; ") {
					t.Fatalf("in pieces of %d: got %q, want %s", source.Piece, got, c.want)
				}
			}
		})
	}
}

func TestALoneRecordDoesNotWait(t *testing.T) {
	for _, input := range []string{"{\"n\":1}\n", `[{"n":1}`, "{\n\"n\":1\n}"} {
		l, preamble, err := decodingOf(t, streamOf("n INT", nil)).Sniff([]byte(input), false)
		if err != nil || preamble+l.NewFramer().Frame([]byte(input[preamble:])) != len(input) {
			t.Errorf("%q is not framed at once (%v)", input, err)
		}
	}
}

func checkCutsDoNotMatter(t *testing.T, input string, piece int) {
	source := sourceOf("n INT", nil)
	whole := read(t, source, input)
	source.Piece, source.Limit = piece, piece%3
	cut := read(t, source, input)
	if !slices.EqualFunc(whole, cut, func(a, b formattest.Outcome) bool { return a.Raw == b.Raw && a.Row == b.Row }) {
		t.Fatalf("%q\nwhole: %v\nin pieces of %d: %v", input, whole, piece, cut)
	}
}

func TestCutsDoNotMatter(t *testing.T) {
	parts := []string{`{"n":1}`, "\n{\"n\":2}", "\n", "\n", " ", ",", "{", "}", "[", "]", `"`, `\`, `"a":`, "7",
		strings.Repeat(" ", 20), `"key":"some [text]",`}
	r := rand.New(rand.NewPCG(1, 2))
	for range 5000 {
		input := []string{pick(r, "[", "{\n", "")}
		for range r.IntN(24) {
			input = append(input, pick(r, parts...))
		}
		checkCutsDoNotMatter(t, strings.Join(input, ""), 1+r.IntN(9))
	}
}

func FuzzLayouts(f *testing.F) {
	f.Add("[\n{\"t\":[1,\n{\"n\":2},\n{\"n\":\"\\\"\"}\n]", byte(2))
	f.Add("{\n  \"n\":\n{\n  \"n\": 2\n}\n{\n}\n", byte(0))
	f.Fuzz(func(t *testing.T, input string, piece byte) { checkCutsDoNotMatter(t, input, 1+int(piece)) })
}
