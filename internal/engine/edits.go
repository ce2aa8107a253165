package engine

import (
	"crypto/sha256"
	"fmt"
	"maps"
	"path/filepath"
	"slices"
	"strings"

	"github.com/eventflux-go/eventflux/connector"
	"github.com/eventflux-go/eventflux/internal/checkpoint"
	"github.com/eventflux-go/eventflux/internal/diag"
	"github.com/eventflux-go/eventflux/internal/plan"
)

// Fate is what a start would do with one part of an app's saved state.
type Fate string

// The fates.
const (
	Kept  Fate = "kept"
	Added Fate = "new"
	// Removed is a part that has gone, and takes nothing of worth with it.
	Removed Fate = "removed"
	// Lost stops a start, unless that is told to drop the state.
	Lost Fate = "lost"
	// Misfit stops any start but a fresh one.
	Misfit Fate = "misfit"
)

// Change is the fate of a query's state, or of a source's or a sink's position.
type Change struct {
	Fate Fate   `json:"fate"`
	Part string `json:"part"` // query, source or sink
	// Name is the stream, which for a query is its target.
	Name string `json:"name"`
	// At is its file and line, or where it was if it has gone.
	At     string `json:"at"`
	Detail string `json:"detail"`
	Bytes  int64  `json:"bytes,omitempty"`
}

// Subject names the part as a user would.
func (c Change) Subject() string {
	if c.Part == "query" {
		return "query into " + c.Name
	}
	return c.Part + " " + c.Name
}

// Changes is the fate of every part of an app.
type Changes []Change

// LostState is why an edited app does not start: it would lose saved state, or misread it.
type LostState struct{ Changes }

func (l *LostState) Error() string {
	text, remedy := "the app has changed in ways that its saved state does not fit:\n", "--drop-state to lose only that, or with "
	for _, c := range l.Changes {
		if text += fmt.Sprintf("  %s: %s: %s\n", c.At, c.Subject(), c.Detail); c.Fate == Misfit {
			remedy = ""
		}
	}
	return text + "see `eventflux state plan`; then undo the edit, or run with " + remedy + "--fresh to start again"
}

func (all Changes) refusal(dropState bool) *LostState {
	grave := slices.DeleteFunc(slices.Clone(all), func(c Change) bool { return c.Fate != Misfit && (c.Fate != Lost || dropState) })
	if len(grave) == 0 {
		return nil
	}
	return &LostState{grave}
}

// Start is what running an app would do.
type Start string

// The starts.
const (
	Afresh Start = "afresh"
	// AfreshUnlessRepeat does nothing if the input is the same too; see [ErrRepeat].
	AfreshUnlessRepeat Start = "afresh-unless-same-input"
	Resume             Start = "resume"
	NeedsDropState     Start = "needs-drop-state"
	NeedsFresh         Start = "needs-fresh"
)

// Plan says what Run would do with a checkpoint, and takes its place. It connects to nothing.
func (e *Engine) Plan(last *checkpoint.Manifest) (Start, Changes) {
	e.outline = outline(e.app)
	if !e.resumes(last) {
		changes := e.compare(&checkpoint.Manifest{})
		if e.mayRepeat(last) {
			return AfreshUnlessRepeat, changes
		}
		return Afresh, changes
	}
	switch changes := e.compare(last); {
	case changes.refusal(true) != nil:
		return NeedsFresh, changes
	case changes.refusal(false) != nil:
		return NeedsDropState, changes
	default:
		return Resume, changes
	}
}

func outline(app *plan.App) checkpoint.Outline {
	o := checkpoint.Outline{
		Operators: map[string]checkpoint.Operator{}, Sources: map[string]checkpoint.Stream{}, Sinks: map[string]checkpoint.Stream{},
	}
	streams, queries := map[string]*plan.Stream{}, map[plan.Node]*plan.Query{}
	for _, s := range app.Streams {
		streams[savedName(s)] = s
	}
	for _, q := range app.Queries {
		plan.Walk(q.Root, func(node plan.Node) { queries[node] = q })
	}
	for node, name := range plan.StateNames(app) {
		target := streams[name[:strings.LastIndexByte(name, '/')]]
		span := target.Span
		if q := queries[node]; q != nil {
			span = q.Span
		}
		o.Operators[name] = checkpoint.Operator{Target: target.Name, At: lineOf(span), Does: app.Config.Redact(node.String())}
	}
	for _, s := range app.Streams {
		if s.Source == nil && !s.IsSink() {
			continue
		}
		c, stream := s.Config, checkpoint.Stream{Name: s.Name, At: lineOf(s.Span), Format: s.Config.Format.Name}
		if s.Source != nil {
			if stream.Extension, stream.Files = c.Source.Name, filesOf(app, s, c.Source.Files); s.EventTime != plan.NoColumn {
				stream.EventTime = strings.ToLower(s.Schema[s.EventTime].Name)
			}
			o.Sources[savedName(s)] = stream
			continue
		}
		spelling := maps.Clone(c.Options)
		maps.DeleteFunc(spelling, func(key, _ string) bool { return !strings.HasPrefix(key, c.Format.Name+".") })
		stream.Extension, stream.Files = c.Sink.Name, filesOf(app, s, c.Sink.Files)
		stream.Envelope, stream.Columns = string(c.Envelope), strings.Join(s.Schema.Names(), ", ")
		stream.Spelling = fmt.Sprintf("%.8x", sha256.Sum256([]byte(app.Config.Redact(fmt.Sprint(spelling)))))
		o.Sinks[savedName(s)] = stream
	}
	return o
}

func filesOf(app *plan.App, s *plan.Stream, files func(connector.Stream) []string) string {
	if files == nil {
		return ""
	}
	paths := files(connector.Stream{Name: s.Name, Schema: s.Schema, Options: s.Config.Options})
	if len(paths) == 0 {
		return ""
	}
	return app.Config.Redact(paths[0]) // any others follow from the first
}

func lineOf(span diag.Span) string {
	if span.File == nil {
		return ""
	}
	line, _ := span.Position()
	return place(span.File.Name, int64(line))
}

// compare works out what going on from a checkpoint does with each part of it.
func (e *Engine) compare(last *checkpoint.Manifest) Changes {
	was, now := last.Outline, e.outline
	if !last.Resumable { // only its sinks can be added to
		was.Sources, was.Operators = nil, nil
	}
	return slices.Concat(
		compareSources(was.Sources, now.Sources, last), compareQueries(e.app, was, now, last), compareSinks(was.Sinks, now.Sinks))
}

// names returns the keys of what there is now, and then of what there only was.
func names[T any](was, now map[string]T) []string {
	gone := slices.DeleteFunc(slices.Sorted(maps.Keys(was)), func(name string) bool { return has(now, name) })
	return append(slices.Sorted(maps.Keys(now)), gone...)
}

func has[T any](all map[string]T, name string) bool {
	_, found := all[name]
	return found
}

func compareQueries(app *plan.App, was, now checkpoint.Outline, last *checkpoint.Manifest) (changes Changes) {
	sizes, needsHeldRows := last.State.Sizes(), needingHeldRows(app, last)
	for _, name := range names(was.Operators, now.Operators) {
		o, present := now.Operators[name]
		fate, note := Kept, ""
		switch {
		case !present && sizes[name] > 0:
			o, fate, note = was.Operators[name], Lost, " (the query has gone, or means something else now)"
		case !present:
			o, fate, note = was.Operators[name], Removed, " (it held nothing)"
		case !has(was.Operators, name) && needsHeldRows[name]:
			fate, note = Misfit, " (it is new, and would miss the rows that a table or changing result before it already has)"
		case !has(was.Operators, name):
			fate, note = Added, " (starts empty)"
		}
		changes = append(changes, Change{fate, "query", o.Target, o.At, o.Does + note, sizes[name]})
	}
	return changes
}

func compareSources(was, now map[string]checkpoint.Stream, last *checkpoint.Manifest) (changes Changes) {
	for _, name := range names(was, now) {
		begun, midway := progressOf(last.Sources[name])
		old, s := was[name], now[name]
		fate, detail := Kept, "goes on where it stopped"
		switch {
		case !has(was, name):
			fate, detail = Added, "is read from its start"
		case !has(now, name):
			s, fate, detail = old, Removed, "is no longer read"
			if heir := heirOf(was, now, func(s checkpoint.Stream) bool { return s.Extension == old.Extension }); begun && heir != "" {
				fate, detail = Lost, fmt.Sprintf("its position is lost: if %s is its new name, all its input is read again", heir)
			}
		case !begun:
		case s.Extension != old.Extension:
			fate, detail = Misfit, fmt.Sprintf("its position is one of the extension %s, not %s", old.Extension, s.Extension)
		case s.Files != old.Files:
			fate = Lost
			detail = fmt.Sprintf("it read %s and now reads %s: a file under a new name is read from its start", old.Files, s.Files)
		case midway && s.Files != "" && s.Format != old.Format:
			fate, detail = Misfit, fmt.Sprintf("it stopped partway through reading %s as %s, not %s", s.Files, old.Format, s.Format)
		}
		changes = append(changes, Change{Fate: fate, Part: "source", Name: s.Name, At: s.At, Detail: detail})
	}
	return changes
}

// progressOf reports whether any of a source's partitions has been read from, and whether one of those is unfinished.
func progressOf(partitions map[string]checkpoint.Progress) (begun, midway bool) {
	for _, at := range partitions {
		read := len(at.Position) > 0 || at.Skip > 0
		begun, midway = begun || read, midway || read && !at.Done
	}
	return begun, midway
}

// heirOf names a new stream that may be an old one, renamed.
func heirOf(was, now map[string]checkpoint.Stream, resembles func(checkpoint.Stream) bool) string {
	for _, name := range slices.Sorted(maps.Keys(now)) {
		if !has(was, name) && resembles(now[name]) {
			return now[name].Name
		}
	}
	return ""
}

func compareSinks(was, now map[string]checkpoint.Stream) (changes Changes) {
	writers := map[string]string{}
	for name, old := range was {
		writers[filepath.Clean(old.Files)] = name
	}
	for _, name := range names(was, now) {
		old, s := was[name], now[name]
		writer, written := writers[filepath.Clean(s.Files)]
		fate, detail := Misfit, ""
		misfit := func(how string) string { return fmt.Sprintf("%s is %s; give it another file.path", s.Files, how) }
		switch {
		case !has(now, name):
			s, fate, detail = old, Removed, "is no longer written"
		case s.Files == "" && s.Extension == old.Extension && old.Files == "":
			fate, detail = Kept, "goes on where it stopped"
		case s.Files == "" || !written:
			fate, detail = Added, "gets the rows from now on"
		case writer != name:
			detail = misfit("the output so far of the sink " + was[writer].Name)
		case s.Format != old.Format:
			detail = misfit(fmt.Sprintf("begun as %s, not %s", old.Format, s.Format))
		case s.Envelope != old.Envelope:
			detail = misfit(fmt.Sprintf("begun with the envelope %s, not %s", old.Envelope, s.Envelope))
		case s.Columns != old.Columns:
			detail = misfit(fmt.Sprintf("begun with the columns (%s), not (%s)", old.Columns, s.Columns))
		case s.Spelling != old.Spelling:
			detail = misfit(fmt.Sprintf("begun with other %s.* options", s.Format))
		default:
			fate, detail = Kept, "adds to "+s.Files
		}
		changes = append(changes, Change{Fate: fate, Part: "sink", Name: s.Name, At: s.At, Detail: detail})
	}
	return changes
}
