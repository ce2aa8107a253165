package csv

import (
	"errors"
	"slices"
	"strconv"
	"strings"

	"github.com/eventflux-go/eventflux/connector"
	"github.com/eventflux-go/eventflux/formats/internal/decode"
	"github.com/eventflux-go/eventflux/vec"
	"github.com/eventflux-go/eventflux/vec/text"
)

// decoding is the format made ready for one source.
type decoding struct {
	dialect
	schema     vec.Schema
	spelling   text.Options
	sources    []source // of each column
	mapped     bool
	delimiters string // those that a header may use
	trim       *bool  // nil leaves it to the header
	unsure     bool   // nobody has said that there is a header
	headless   *layout
}

// source is the field that fills a column: the one with a name, or else the one at a position.
type source struct {
	name     string
	position int
}

const (
	absent          = -1
	usualDelimiters = ",;\t|"
	maxPosition     = 1 << 16
)

func newDecoding(config connector.DecodeConfig) (connector.Decoding, error) {
	v := config.Options
	dialect, dialectErr := dialectOf(v, config.Messages)
	d := &decoding{dialect: dialect, schema: config.Schema, spelling: spelling.Get(v), delimiters: usualDelimiters}
	d.spelling.Padded, d.spelling.ValidUTF8, d.spelling.PointsMayGroup = true, true, true
	if _, given := delimiter.Lookup(v); given {
		d.delimiters = string(d.delimiter)
	}
	if value, given := trim.Lookup(v); given {
		d.trim = &value
	}
	_, given := header.Lookup(v)
	sources, err := decode.Mapping(mapping, config.Stream, d.parseSource)
	if err := errors.Join(dialectErr, err); err != nil {
		return nil, err
	}
	d.sources, d.mapped, d.unsure = sources, sources != nil, !given
	positions := make([]int, len(d.schema))
	for i, field := range d.schema {
		if !d.mapped {
			d.sources = append(d.sources, source{field.Name, i})
		}
		positions[i] = d.sources[i].position
	}
	d.headless = d.newLayout(d.delimiter, positions, false)
	if d.mapped {
		const unmapped = 1024 // bounds the search for the end of a record that spans lines
		d.headless.fewest = slices.Max(positions) + 1
		d.headless.most = d.headless.fewest + unmapped
	}
	return d, nil
}

func (d *decoding) parseSource(s string) (source, error) {
	position, err := strconv.Atoi(s)
	switch {
	case s == "" || err == nil && (position < 0 || position > maxPosition):
		return source{}, errors.New("expected a name in the header, or a position from 0")
	case err == nil:
		return source{position: position}, nil
	case !d.header:
		return source{}, errors.New("there is no header to find this name in; give a position from 0, or set 'csv.header'")
	}
	return source{name: s}, nil
}

// layout is how one input arranges its fields.
type layout struct {
	delimiter, quote byte
	guard, trim      bool
	fewest, most     int    // fields in a record
	positions        []int  // of each column's field
	header           string // a line that is no record if it comes again
	names            []string

	// By first byte: the records that may be no rows, and the fields that may not be their own text.
	mayBeFiller [256]bool
	openings    [256]opening
}

func (d *decoding) newLayout(delimiter byte, positions []int, padded bool) *layout {
	l := &layout{delimiter: delimiter, quote: d.quote, guard: d.guard, trim: padded, positions: positions}
	l.fewest, l.most = len(positions), len(positions)
	if d.trim != nil {
		l.trim = *d.trim
	}
	for c := range l.openings {
		l.openings[c] = opensOddly * opening(vec.Bit(l.trim || c == ' ' || c == guardMark))
		l.mayBeFiller[c] = l.isBlank(byte(c))
	}
	l.openings[l.quote] = opensQuoted
	return l
}

func (l *layout) fits(fields int) bool { return l.fewest <= fields && fields <= l.most }

func (l *layout) isBlank(c byte) bool { return c == l.delimiter || c == ' ' || c == '\t' }

// byteOrderMark may come with a repeated header, where files were joined.
const byteOrderMark = "\uFEFF"

// isFiller reports whether a record is only delimiters and spaces, or is the header again.
func (l *layout) isFiller(record string) bool {
	for i := range len(record) {
		if !l.isBlank(record[i]) {
			return l.header != "" && strings.TrimPrefix(record, byteOrderMark) == l.header
		}
	}
	return true
}
