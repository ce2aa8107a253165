package text

import (
	"time"

	"github.com/eventflux-go/eventflux/internal/datefmt"
	"github.com/eventflux-go/eventflux/option"
)

// Settings are the options by which a user tells a format how values are spelled.
type Settings struct {
	format  string
	unit    option.Option[string]
	pattern option.Option[*datefmt.Pattern]
	mark    option.Option[string]
	exact   option.Option[bool]
}

var epochUnits = map[string]time.Duration{
	"s": time.Second, "ms": time.Millisecond, "us": time.Microsecond, "ns": time.Nanosecond,
}

// SourceOptions declares the settings for the named format, such as "csv".
func SourceOptions(format string) Settings {
	return Settings{
		format: format,
		unit: option.Enum(format+".timestamp-unit",
			"What a number in a date or timestamp column counts since 1970. Without it, numbers do not fit there.",
			"s", "ms", "us", "ns"),
		pattern: option.New(format+".date-format",
			"How dates and timestamps are written. With it they also fit a BIGINT, as epoch milliseconds.",
			"a Java date pattern such as dd/MM/yyyy HH:mm", datefmt.Compile).Alias(format + ".timestamp-format"),
		mark: option.Enum(format+".decimal-mark",
			"The character before a number's fraction. Without it that is a point, or a comma that cannot "+
				"be grouping thousands.", ".", ","),
		exact: option.Bool(format+".lossless",
			"Refuse a value that its column would change: 007 or +47 in a number, a long integer in a DOUBLE, or "+
				"a time of day in a DATE.").Default("false"),
	}
}

// Spec lists the options, followed by the format's others.
func (s Settings) Spec(others ...option.Declared) option.Spec {
	return append(option.Spec{s.unit, s.pattern, s.mark, s.exact}, others...)
}

// Get returns what the user chose.
func (s Settings) Get(v option.Values) Options {
	o := Options{Format: s.format, Unit: epochUnits[s.unit.Get(v)], Lossless: s.exact.Get(v)}
	if pattern, given := s.pattern.Lookup(v); given {
		o.Pattern = pattern
	}
	if mark, given := s.mark.Lookup(v); given {
		o.DecimalMark = mark[0]
	}
	return o
}
