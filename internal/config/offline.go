package config

import (
	"context"
	"slices"
	"strings"
)

// shapesResults has the first words of the keys that an app's results depend on, even when it connects to nothing.
var shapesResults = []string{"type", "extension", "connector", "format", "envelope", "primary", "state", "error", "watermark", "limits"}

// dereferenceFor is dereference for one entry. Offline, a reference that only a connector needs is let go of
// if it cannot be resolved, and Vault is not asked.
func (l *Layers) dereferenceFor(ctx context.Context, e *entry, reference string) (piece, error) {
	words := wordsOf(strings.ToLower(e.key))
	if !l.offline || len(words) > 0 && slices.Contains(shapesResults, words[0]) {
		return l.dereference(ctx, reference)
	}
	if !strings.HasPrefix(reference, "vault:") {
		if p, err := l.dereference(ctx, reference); err == nil {
			return p, nil
		}
	}
	e.broken = true
	return piece{reference: true}, nil
}
