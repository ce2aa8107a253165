package config

import (
	"slices"
	"strings"

	"github.com/eventflux-go/eventflux/internal/diag"
	"github.com/eventflux-go/eventflux/option"
)

// layer is one of the places that a value can come from. A higher one wins.
type layer uint8

const (
	defaultLayer layer = iota
	applicationLayer
	streamLayer
	sqlLayer
)

// medium is the kind of text that a value was written in.
type medium uint8

const (
	plainFile medium = iota
	encryptedFile
	environment
	commandLine
)

// entry is one key and value as a user wrote them.
type entry struct {
	key            string // without its section; in the environment, the tail of the variable's name
	text           string // with references replaced
	keyAt, valueAt diag.Span
	layer          layer
	medium         medium
	template       template
	// broken says that the value could not be had, which has been reported.
	broken bool
}

func (e *entry) fromEnv() bool { return e.medium == environment }

// merged is the outcome of laying entries over each other.
type merged struct {
	scope *scope
	owner string // as in "stream 'Orders'"; empty for the app
	// values has the winning entries that passed their checks, and entries has them all.
	values  option.Values
	entries map[string]*entry
	// idle has the inherited entries that are for the other direction.
	idle map[string]*entry
}

func newMerged(s *scope) *merged {
	return &merged{scope: s, values: option.Values{}, entries: map[string]*entry{}, idle: map[string]*entry{}}
}

// sound reports whether, of an extension's or format's options, the required ones are given and all are valid.
func (m *merged) sound(name string) bool {
	for key := range m.entries {
		if _, ok := m.values[key]; !ok && strings.HasPrefix(key, name+".") {
			return false
		}
	}
	return !slices.ContainsFunc(m.missing(), func(def *option.Def) bool { return strings.HasPrefix(def.Key, name+".") })
}

func (m *merged) missing() (defs []*option.Def) {
	for _, def := range m.scope.defs {
		if def.Required && m.entries[def.Key] == nil {
			defs = append(defs, def)
		}
	}
	return defs
}

// set lays e over what is there, and reports what is wrong with it.
func (l *Layers) set(m *merged, found match, e *entry, problems *diag.List) {
	key := found.key()
	if found.member != "" {
		key = m.memberKey(key, e.fromEnv())
	}
	if old := m.entries[key]; old != nil && old.layer == e.layer && old.sharesTextWith(e) {
		repeated(problems, e, old)
	}
	m.entries[key] = e
	delete(m.values, key)
	if text, ok := l.check(found, e, m.owner, problems); ok {
		m.values[key] = text
	}
}

func (e *entry) sharesTextWith(other *entry) bool {
	return e.keyAt.File == other.keyAt.File || e.fromEnv() && other.fromEnv()
}

// memberKey returns the spelling that a lower layer gave to the same member of a family, if any did.
func (m *merged) memberKey(key string, env bool) string {
	for old := range m.entries {
		if strings.EqualFold(old, key) || env && envName(old) == envName(key) {
			return old
		}
	}
	return key
}
