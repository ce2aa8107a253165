package cli

import (
	"cmp"
	"errors"
	"fmt"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/eventflux-go/eventflux/internal/errstore"
)

// filterFlags pick entries of the error store.
type filterFlags struct {
	ID      []string `name:"id" group:"Filters" placeholder:"N|N-M" help:"These IDs, as in 3,7,20-29."`
	Stream  []string `group:"Filters" placeholder:"NAME" help:"These streams."`
	Query   []string `group:"Filters" placeholder:"TARGET" help:"The queries that write to these streams."`
	Kind    []string `group:"Filters" placeholder:"KIND" help:"These kinds: parse, mapping, processing, late or sink."`
	Since   string   `group:"Filters" placeholder:"WHEN" help:"Kept since a time (2026-01-31T09:00) or an age (90m, 7d)."`
	Until   string   `group:"Filters" placeholder:"WHEN" help:"Kept before a time."`
	Origin  string   `group:"Filters" placeholder:"TEXT" help:"From a file or URL whose name has this text."`
	Cause   string   `group:"Filters" placeholder:"TEXT" help:"With this text in the cause."`
	Earlier bool     `group:"Filters" help:"Kept before the app last started afresh."`
	Limit   *int64   `group:"Filters" placeholder:"N" help:"Only the first N that the other filters pick."`
}

func (f *filterFlags) filter() (errstore.Filter, error) {
	filter := errstore.Filter{Streams: f.Stream, Queries: f.Query, Origin: f.Origin, Cause: f.Cause, Earlier: f.Earlier}
	var problems []error
	for _, text := range f.ID {
		first, last, isRange := strings.Cut(text, "-")
		if !isRange {
			last = first
		}
		from, fromErr := strconv.ParseInt(first, 10, 64)
		to, toErr := strconv.ParseInt(last, 10, 64)
		if cmp.Or(fromErr, toErr) != nil || from > to {
			problems = append(problems, fmt.Errorf("--id takes a number or a range such as 20-29, not %q", text))
		}
		filter.IDs = append(filter.IDs, errstore.IDRange{From: from, To: to})
	}
	for _, text := range f.Kind {
		i := slices.IndexFunc(errstore.Kinds, func(kind errstore.Kind) bool {
			return strings.EqualFold(text, string(kind)) || strings.EqualFold(text+"Error", string(kind)) ||
				strings.EqualFold(text+"Event", string(kind))
		})
		if i < 0 {
			problems = append(problems, fmt.Errorf("--kind takes parse, mapping, processing, late or sink, not %q", text))
			continue
		}
		filter.Kinds = append(filter.Kinds, errstore.Kinds[i])
	}
	if f.Limit != nil {
		if filter.Limit = *f.Limit; filter.Limit < 1 {
			problems = append(problems, errors.New("--limit must be at least 1"))
		}
	}
	var sinceErr, untilErr error
	filter.Since, sinceErr = parseWhen("--since", f.Since)
	filter.Until, untilErr = parseWhen("--until", f.Until)
	if err := errors.Join(append(problems, sinceErr, untilErr)...); err != nil {
		return filter, usageError{err}
	}
	return filter, nil
}

// parseWhen reads a time, which is in UTC unless it says otherwise, or how long ago that was.
func parseWhen(flag, text string) (time.Time, error) {
	if text == "" {
		return time.Time{}, nil
	}
	if number, inDays := strings.CutSuffix(text, "d"); inDays {
		if days, err := strconv.ParseUint(number, 10, 16); err == nil {
			return time.Now().UTC().AddDate(0, 0, -int(days)), nil
		}
	}
	if ago, err := time.ParseDuration(text); err == nil && ago >= 0 {
		return time.Now().Add(-ago), nil
	}
	for _, layout := range []string{time.RFC3339, "2006-01-02T15:04:05", "2006-01-02T15:04", time.DateOnly} {
		if when, err := time.Parse(layout, strings.Replace(text, " ", "T", 1)); err == nil {
			return when, nil
		}
	}
	return time.Time{}, fmt.Errorf("%s takes a time such as 2026-01-31T09:00:00Z, or an age such as 90m or 7d, not %q", flag, text)
}
