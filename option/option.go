// Package option declares the settings of connectors and formats. An option is declared once;
// merging, validation, suggestions, redaction and the reference pages all follow from that.
package option

import "fmt"

// Def is what the configuration system knows of an option.
type Def struct {
	Key      string   // the documented name, with its prefix; that of a Map ends in ".*"
	Aliases  []string // other names for the same option
	Doc      string   // a sentence or two for the reference
	Expects  string   // what a valid value is, as in "a duration"
	Choices  []string // the values of an Enum
	Default  string   // as a user would write it; empty if there is none
	Required bool
	Secret   bool
	// PerStream says that {stream_name}, in a value or the default, stands for the stream's name.
	PerStream bool
	// Converts holds, for each alias that says the same thing in another way, what turns its value
	// into the option's.
	Converts map[string]func(text string) string
	// Check says why a text is not a valid value.
	Check func(text string) error
}

// Declared is an [Option] of any type.
type Declared interface{ Def() *Def }

// Spec lists the options of a connector or format.
type Spec []Declared

// Values maps documented keys to texts that have passed their checks. Defaults are left out.
type Values map[string]string

// Option is a setting whose value is a T.
type Option[T any] struct {
	def   *Def
	parse func(string) (T, error)
}

// New declares an option with a syntax of its own. Expects describes it, as in "a JSON path".
func New[T any](key, doc, expects string, parse func(string) (T, error)) Option[T] {
	check := func(text string) error {
		_, err := parse(text)
		return err
	}
	return Option[T]{&Def{Key: key, Doc: doc, Expects: expects, Check: check}, parse}
}

// Def implements [Declared].
func (o Option[T]) Def() *Def { return o.def }

// Default sets the value that applies when none is given, written as a user would write it.
func (o Option[T]) Default(text string) Option[T] {
	if err := o.def.Check(text); err != nil {
		panic(fmt.Sprintf("option %s: bad default: %v", o.def.Key, err))
	}
	o.def.Default = text
	return o
}

// Required makes it a mistake to give no value.
func (o Option[T]) Required() Option[T] {
	o.def.Required = true
	return o
}

// Secret keeps the value out of listings, logs and errors, and makes production mode refuse a literal.
func (o Option[T]) Secret() Option[T] {
	o.def.Secret = true
	return o
}

// Alias adds other names for the option.
func (o Option[T]) Alias(keys ...string) Option[T] {
	o.def.Aliases = append(o.def.Aliases, keys...)
	return o
}

// AliasAs adds another name for the option, under which a value must first be converted.
func (o Option[T]) AliasAs(key string, convert func(text string) string) Option[T] {
	if o.def.Converts == nil {
		o.def.Converts = map[string]func(string) string{}
	}
	o.def.Converts[key] = convert
	return o.Alias(key)
}

// PerStream makes {stream_name}, in a value or the default, stand for the name of the stream.
func (o Option[T]) PerStream() Option[T] {
	o.def.PerStream = true
	return o
}

// Lookup returns the option's value or else its default, and whether the user gave a value.
func (o Option[T]) Lookup(v Values) (value T, given bool) {
	text, given := v[o.def.Key]
	if !given {
		if text = o.def.Default; text == "" {
			return value, false
		}
	}
	value, err := o.parse(text)
	if err != nil {
		panic(fmt.Sprintf("option %s: value was not checked: %v", o.def.Key, err))
	}
	return value, given
}

// Get returns the option's value, or else its default, or else the zero T.
func (o Option[T]) Get(v Values) T {
	value, _ := o.Lookup(v)
	return value
}

// Errorf returns a mistake that is reported where the option's value was written.
func (o Option[T]) Errorf(format string, args ...any) error {
	return &Error{Key: o.def.Key, Err: fmt.Errorf(format, args...)}
}

// Error is a mistake in the value of one option. Use [errors.Join] to report several.
type Error struct {
	Key string
	Err error
}

func (e *Error) Error() string { return e.Err.Error() }
func (e *Error) Unwrap() error { return e.Err }
