package config

import (
	"errors"
	"fmt"
	"strings"

	"github.com/eventflux-go/eventflux/internal/diag"
	"github.com/eventflux-go/eventflux/option"
)

// verdict is the outcome of checking an entry as one option. It is remembered, so that a value that many
// streams inherit is checked and reported once.
type verdict struct {
	text  string
	valid bool
}

type verdictID struct {
	entry *entry
	def   *option.Def
}

// check returns the value of e as its option reads it, or reports why it is not valid.
func (l *Layers) check(found match, e *entry, owner string, problems *diag.List) (string, bool) {
	id := verdictID{e, found.def}
	if v, ok := l.verdicts[id]; ok {
		return v.text, v.valid
	}
	if l.learn(found, e) && production.Get(l.app.values) {
		problems.Errorf(e.valueAt, "production mode refuses the literal secret in '%s'", found.key()).
			Hintf("use ${VARIABLE} without a default, ${file:path} or ${vault:path#field}, or encrypt the file")
	}
	text, err := found.read(e)
	if err != nil && !e.broken {
		shown := l.secrets.mask(e, e.text)
		message := found.complaint(shown, err)
		if owner != "" {
			message = invalidFor(owner) + message
		}
		problems.Errorf(e.valueAt, "%s", message).Suggest(shown, found.def.Choices)
	}
	l.verdicts[id] = verdict{text, err == nil && !e.broken}
	return text, l.verdicts[id].valid
}

func invalidFor(owner string) string { return "Invalid configuration for " + owner + ": " }

// learn notes the secrets in the value of an option, and reports whether one is written out in plain text.
func (l *Layers) learn(found match, e *entry) (literal bool) {
	whole := found.def.Secret
	// Any header may be given, so its name has to tell.
	switch key := found.def.Key; {
	case strings.HasSuffix(key, ".headers.*"):
		whole = sensitive(found.member)
	case strings.HasSuffix(key, ".headers"):
		whole = false
		for header := range strings.SplitSeq(e.text, ",") {
			if n := strings.IndexAny(header, ":="); n >= 0 && sensitive(header[:n]) {
				whole = true
				l.secrets.add(header[n+1:])
			}
		}
	}
	if whole {
		hide(e.valueAt)
	}
	return l.secrets.learn(e, whole)
}

// read returns the value of e as the option takes it, and why it is not valid.
func (m match) read(e *entry) (string, error) {
	text := e.text
	if convert := m.def.Converts[m.name]; convert != nil {
		text = convert(text)
	}
	if text == "" && m.def.Required {
		return "", errors.New("it is empty")
	}
	return text, m.def.Check(text)
}

func (m match) complaint(shown string, err error) string {
	key := m.name + m.member
	switch {
	case m.def.Choices != nil:
		return fmt.Sprintf("Invalid value '%s' for key '%s'. Allowed values: [%s]",
			shown, key, strings.Join(m.def.Choices, ", "))
	case m.def.Expects == fresh.Def().Expects:
		return fmt.Sprintf("Invalid boolean value '%s' for key '%s'. Use 'true' or 'false'", shown, key)
	case strings.HasPrefix(err.Error(), "expected ") && !strings.Contains(m.def.Expects, "URL"):
		return fmt.Sprintf("Property '%s' has value %q, %v", key, shown, err)
	}
	return fmt.Sprintf("Invalid %s: %v", key, err)
}
