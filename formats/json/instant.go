package json

import (
	"fmt"
	"math"
	"strconv"
	"strings"
	"time"

	"github.com/eventflux-go/eventflux/vec"
	"github.com/eventflux-go/eventflux/vec/text"
)

// instantMode is a way of writing a TIMESTAMPTZ. It is empty unless the user has chosen one.
type instantMode string

const instantsKey = "json.timestamptz.handling.mode"

const (
	utcString        instantMode = "utc_string"
	utcWithoutSuffix instantMode = "utc_without_suffix"
	milli            instantMode = "milli"
	micro            instantMode = "micro"
	guessNumberUnit  instantMode = "guess_number_unit"
)

// epochUnits lists the units from the largest, each with the magnitude below which it is guessed.
var epochUnits = [...]struct {
	unit  time.Duration
	mode  instantMode
	below float64
}{
	{time.Second, "", 1e11},
	{time.Millisecond, milli, 1e14},
	{time.Microsecond, micro, 1e17},
	{time.Nanosecond, "", math.Inf(1)},
}

// specialParser is [text.Options.Special].
func (d *decoding) specialParser(t vec.Type) text.ColumnParser {
	if t.Kind != vec.TimestampTZ || d.instants == "" {
		return nil
	}
	return d.newInstantParser(t)
}

func (d *decoding) newInstantParser(t vec.Type) text.ColumnParser {
	p := &instantParser{mode: d.instants, text: text.NewParser(t, d.spelling)}
	p.needsZone = t.Kind == vec.TimestampTZ && d.instants != utcWithoutSuffix && d.spelling.Pattern == nil
	for i, u := range epochUnits {
		options := d.spelling
		options.Unit = u.unit
		p.numbers[i] = text.NewParser(t, options)
	}
	return p
}

// instantParser sorts values by the parser that their mode calls for.
type instantParser struct {
	mode      instantMode
	needsZone bool
	text      *text.Parser
	numbers   [len(epochUnits)]*text.Parser
}

func (p *instantParser) Parse(out *vec.Vector, in []string, sel []int32, arena *vec.Arena, fail func(int32, error)) {
	for i, row := range sel {
		if parser, cause := p.choose(in[row]); parser != nil {
			parser.Parse(out, in, sel[i:i+1], arena, fail)
		} else {
			fail(row, fmt.Errorf("%s %s, which '%s' = '%s' does not allow", text.Quote(in[row]), cause, instantsKey, p.mode))
		}
	}
}

func (p *instantParser) choose(s string) (_ *text.Parser, cause string) {
	if colon := strings.IndexByte(s, ':'); colon >= 0 {
		if p.needsZone && strings.TrimLeft(s[colon:], "0123456789:., APMapm") == "" {
			return nil, "has no zone"
		}
		return p.text, ""
	}
	n, err := strconv.ParseFloat(s, 64)
	switch {
	case err != nil && p.needsZone:
		return nil, "has no zone"
	case err != nil:
		return p.text, ""
	}
	for i, u := range epochUnits {
		if u.mode == p.mode || p.mode == guessNumberUnit && math.Abs(n) < u.below {
			return p.numbers[i], ""
		}
	}
	return nil, "is a number"
}

func (m instantMode) isText() bool { return m != milli && m != micro }

// newAppender returns what writes instants as a mode other than the default has it, without quotes.
func (m instantMode) newAppender(t vec.Type) text.Appender {
	printer := text.NewPrinter(t, text.ISO)
	if m == utcWithoutSuffix {
		printer = text.NewPrinter(t, text.SQL)
	}
	return func(dst []byte, v *vec.Vector, row int32) []byte { return appendInstant(dst, v.Ints[row], m, printer) }
}

func appendInstant(dst []byte, micros int64, mode instantMode, printer *text.Printer) []byte {
	switch mode {
	case micro:
		return text.AppendInt(dst, micros)
	case milli:
		return text.AppendInt(dst, time.UnixMicro(micros).UnixMilli())
	}
	dst = printer.AppendTimestamp(dst, micros)
	switch dst = dst[:len(dst)-len("Z")]; {
	case micros%1e6 == 0:
		dst = append(dst, ".000000"...)
	case micros%1e3 == 0:
		dst = append(dst, "000"...)
	}
	if mode == utcString {
		dst = append(dst, 'Z')
	}
	return dst
}
