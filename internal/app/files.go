package app

import (
	"path/filepath"
	"strings"

	"github.com/eventflux-go/eventflux/connector"
	"github.com/eventflux-go/eventflux/internal/diag"
	"github.com/eventflux-go/eventflux/internal/plan"
)

// checkFiles refuses an app whose sinks would write over one another, over its input, or over itself, or
// whose sources would take rows from one another.
func checkFiles(app *plan.App, sqlFiles []string, problems *diag.List) {
	type use struct{ pattern, by string }
	var globs []use
	exact := map[string]string{}
	add := func(path, by string) {
		if exact[resolve(path)] = by; strings.ContainsAny(path, "*?[") {
			globs = append(globs, use{resolve(path), by})
		}
	}
	for _, name := range sqlFiles {
		add(name, "the app itself is written in")
	}
	var readsStdin *plan.Stream
	for _, s := range app.Streams {
		if s.Source != nil && s.Config.Source.Name == "stdin" {
			if readsStdin != nil {
				problems.Errorf(s.Config.Span("extension"), "'%s' already reads stdin, and each row can go to only one source", readsStdin.Name).
					Hintf("declare one source, and fill the other streams from it with INSERT INTO")
			}
			readsStdin = s
		}
		if s.Source != nil && s.Config.Source.Files != nil {
			for _, path := range s.Config.Source.Files(definition(s)) {
				add(path, "the source '"+s.Name+"' reads")
			}
		}
	}
	for _, s := range app.Streams {
		if !s.IsSink() || s.Config.Sink.Files == nil {
			continue
		}
		for _, path := range s.Config.Sink.Files(definition(s)) {
			by := exact[resolve(path)]
			for _, other := range globs {
				if matches, _ := filepath.Match(other.pattern, resolve(path)); matches {
					by = other.by
				}
			}
			if by != "" {
				problems.Errorf(s.Config.Span("file.path"), "the sink '%s' would write to %s, which %s", s.Name, path, by).
					Hintf("give it a path of its own")
				break
			}
		}
		for _, path := range s.Config.Sink.Files(definition(s)) {
			exact[resolve(path)] = "the sink '" + s.Name + "' writes"
		}
	}
}

func definition(s *plan.Stream) connector.Stream {
	return connector.Stream{Name: s.Name, Schema: s.Schema, Options: s.Config.Options}
}

// resolve gives two spellings of a path the same text, as far as that can be told.
func resolve(path string) string {
	if absolute, err := filepath.Abs(path); err == nil {
		path = absolute
	}
	if target, err := filepath.EvalSymlinks(path); err == nil {
		return target
	}
	if parent := filepath.Dir(path); parent != path {
		return filepath.Join(resolve(parent), filepath.Base(path))
	}
	return path
}
