package option

import (
	"errors"
	"fmt"
	"strconv"
	"strings"
	"time"

	"github.com/dustin/go-humanize"
)

// String declares an option that takes any text.
func String(key, doc string) Option[string] {
	return New(key, doc, "text", func(text string) (string, error) { return text, nil })
}

// Bool declares an option that takes true or false, in any letter case.
func Bool(key, doc string) Option[bool] {
	return New(key, doc, "true or false", func(text string) (bool, error) {
		if value := strings.EqualFold(text, "true"); value || strings.EqualFold(text, "false") {
			return value, nil
		}
		return false, errors.New("expected true or false")
	})
}

// Not converts the value of an alias that says the opposite of its [Bool].
func Not(text string) string {
	switch strings.ToLower(text) {
	case "true":
		return "false"
	case "false":
		return "true"
	}
	return text
}

// Int declares an option that takes a whole number from low to high.
func Int(key, doc string, low, high int) Option[int] {
	expects := fmt.Sprintf("a whole number from %d to %d", low, high)
	return New(key, doc, expects, func(text string) (int, error) {
		n, err := strconv.Atoi(text)
		if err != nil || n < low || n > high {
			return 0, errors.New("expected " + expects)
		}
		return n, nil
	})
}

// Enum declares an option that takes one of choices, in any letter case, and yields it as listed.
func Enum[T ~string](key, doc string, choices ...T) Option[T] {
	names := make([]string, len(choices))
	for i, choice := range choices {
		names[i] = string(choice)
	}
	expects := "one of " + strings.Join(names, ", ")
	o := New(key, doc, expects, func(text string) (T, error) {
		for _, choice := range choices {
			if strings.EqualFold(text, string(choice)) {
				return choice, nil
			}
		}
		return "", errors.New("expected " + expects)
	})
	o.def.Choices = names
	return o
}

// Duration declares an option that takes a length of time: 30s, 1h30m, or bare milliseconds.
func Duration(key, doc string) Option[time.Duration] {
	const expects = "a duration such as 30s, or a number of milliseconds"
	return New(key, doc, expects, func(text string) (time.Duration, error) {
		if _, err := strconv.ParseUint(text, 10, 64); err == nil {
			text += "ms"
		}
		d, err := time.ParseDuration(text)
		if err != nil || d < 0 {
			return 0, errors.New("expected " + expects)
		}
		return d, nil
	})
}

// Size declares an option that takes a number of bytes: 1048576, 16MiB or 1GB.
func Size(key, doc string) Option[int64] {
	const expects = "a size such as 16MiB, or a number of bytes"
	return New(key, doc, expects, func(text string) (int64, error) {
		n, err := humanize.ParseBytes(text)
		if err != nil || int64(n) < 0 {
			return 0, errors.New("expected " + expects)
		}
		return int64(n), nil
	})
}

// List declares an option that takes one or more texts, separated by commas.
func List(key, doc string) Option[[]string] {
	const expects = "a list separated by commas"
	return New(key, doc, expects, func(text string) ([]string, error) {
		items := strings.Split(text, ",")
		for i, item := range items {
			if items[i] = strings.TrimSpace(item); items[i] == "" {
				return nil, errors.New("expected " + expects + ", with no empty item")
			}
		}
		return items, nil
	})
}

// Family is a set of options that share a prefix, with a last part that the user chooses.
type Family struct{ def *Def }

// Map declares the options prefix.<name>, for any name.
func Map(prefix, doc string) Family { return Family{String(prefix+".*", doc).def} }

// Def implements [Declared].
func (f Family) Def() *Def { return f.def }

// Get returns the given values by name.
func (f Family) Get(v Values) map[string]string {
	members := map[string]string{}
	for key, text := range v {
		if name, ok := strings.CutPrefix(key, f.prefix()); ok {
			members[name] = text
		}
	}
	return members
}

// Errorf returns a mistake that is reported where the named member was written.
func (f Family) Errorf(name, format string, args ...any) error {
	return &Error{Key: f.prefix() + name, Err: fmt.Errorf(format, args...)}
}

func (f Family) prefix() string { return strings.TrimSuffix(f.def.Key, "*") }
