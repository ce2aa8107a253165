package plan

import (
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/eventflux-go/eventflux/vec"
)

// WindowKind is a way to cut time into windows.
type WindowKind string

// The kinds. Their names are part of those of saved state.
const (
	Tumble   WindowKind = "tumble"
	Hop      WindowKind = "hop"
	Cumulate WindowKind = "cumulate"
	Session  WindowKind = "session"
	// Given is for rows that already carry their window, which ends Size after their Time.
	Given WindowKind = "given"
)

// Windowing says which windows a row is in, and what closes them. Lengths are in microseconds.
type Windowing struct {
	Kind WindowKind
	// Time is the column that places a row, or NoColumn for its arrival time.
	Time int
	// ByClock says that the clock closes windows, not the watermark.
	ByClock bool
	// Size is a session's gap, and the longest window of Cumulate.
	Size int64
	// Slide is the time between the ends of windows. Their starts are Offset from a multiple of it, or of
	// Size for Cumulate.
	Slide, Offset int64
	// Months says that those three count calendar months instead.
	Months bool
	// Zone, if not empty, names the time zone whose wall clock the lengths are measured on.
	Zone string
	// Stamp is the type of a window's bounds.
	Stamp vec.Type
}

// The columns that describe a row's window, which follow all others.
const (
	WindowStart = iota
	WindowEnd
	WindowTime // its last instant, which can be the event time of further windows
	WindowColumns
)

// Fields returns the columns that describe a window.
func (w *Windowing) Fields() vec.Schema {
	return vec.Schema{{Name: "window_start", Type: w.Stamp}, {Name: "window_end", Type: w.Stamp}, {Name: "window_time", Type: w.Stamp}}
}

// SameWindows reports whether two windowings cut time alike.
func (w *Windowing) SameWindows(other *Windowing) bool {
	same := *other
	same.Time = w.Time
	return *w == same
}

// FollowsCalendar reports whether windows may differ in length.
func (w *Windowing) FollowsCalendar() bool { return w.Months || w.Zone != "" }

// Instant returns the time from a window's last instant to its end.
func (w *Windowing) Instant() int64 {
	if w.Stamp.Precision > 3 {
		return 1
	}
	return time.Millisecond.Microseconds()
}

func (w *Windowing) describe(input Node) string {
	args := []string{describeTime(input, w.Time)}
	if w.Kind == Given {
		return "the window of " + args[0]
	}
	spell := length
	if w.Months {
		spell = func(months int64) string { return fmt.Sprintf("%dmo", months) }
	}
	if w.Kind == Hop || w.Kind == Cumulate {
		args = append(args, "every "+spell(w.Slide))
	}
	if args = append(args, spell(w.Size)); w.Offset != 0 {
		args = append(args, "offset "+spell(w.Offset))
	}
	if w.Zone != "" {
		args = append(args, "in "+w.Zone)
	}
	return fmt.Sprintf("%s(%s)", w.Kind, strings.Join(args, ", "))
}

func describeTime(input Node, column int) string {
	if column == NoColumn {
		return "arrival time"
	}
	return input.Schema()[column].Name
}

func (w *Windowing) digest(in meaning) string {
	return digest(w.Kind, in.column(w.Time), w.ByClock, w.Size, w.Slide, w.Offset, w.Months, w.Zone)
}

// Assign repeats a row at once for each of its windows, and appends that window.
type Assign struct {
	Unary
	Windowing
}

// Schema implements [Node].
func (a *Assign) Schema() vec.Schema { return slices.Concat(a.Input.Schema(), a.Fields()) }

func (a *Assign) String() string                    { return "assign to " + a.describe(a.Input) }
func (a *Assign) prune(wanted []bool) (moved []int) { return pruneAppending(a.Input, wanted, &a.Time) }

func (a *Assign) meaning(in []meaning) meaning {
	window := a.digest(in[0])
	m := in[0].narrowed(window)
	m.columns = slices.Concat(m.columns, []string{window + "s", window + "e", window + "t"})
	return m
}

// Hold keeps rows until their window closes, then emits them in order of arrival with that window
// appended. A row is in one window: the kind is Session, kept apart by Keys, or Given.
type Hold struct {
	Unary
	Windowing
	Keys []int
}

// Schema implements [Node].
func (h *Hold) Schema() vec.Schema { return slices.Concat(h.Input.Schema(), h.Fields()) }

// Bound implements [Stateful].
func (*Hold) Bound() string { return "the rows of open windows" }

// UsesEventTime implements [Stateful].
func (h *Hold) UsesEventTime() bool { return !h.ByClock }

func (h *Hold) String() string {
	return "hold" + describeKeys(h.Input, h.Keys) + " in " + h.describe(h.Input)
}

func (h *Hold) prune(wanted []bool) (moved []int) {
	return pruneAppending(h.Input, wanted, append(placesOf(h.Keys), &h.Time)...)
}

func (h *Hold) meaning(in []meaning) meaning {
	return ownMeaning(h, in, "hold", h.digest(in[0]), pick(in[0].columns, h.Keys), in[0].columns)
}

// Slide is a changelog of the rows that are younger than Length, in microseconds, with a column
// appended that numbers them. Before each arrival come the deletes of the rows that it finds too old.
type Slide struct {
	Unary
	Time   int // or NoColumn for arrival time
	Length int64
	// ArrivalsOnly leaves out the deletes, and so keeps no rows.
	ArrivalsOnly bool
	// Prompt has rows leave by the clock even when none arrives.
	Prompt bool
}

// Schema implements [Node].
func (s *Slide) Schema() vec.Schema {
	return slices.Concat(s.Input.Schema(), vec.Schema{{Name: "arrival", Type: vec.BigInt.Type()}})
}

// Updating implements [Node].
func (s *Slide) Updating() bool { return !s.ArrivalsOnly }

// Bound implements [Stateful].
func (s *Slide) Bound() string {
	if s.ArrivalsOnly {
		return "the rows that wait for the watermark"
	}
	return "the rows of the last " + length(s.Length)
}

// UsesEventTime implements [Stateful].
func (s *Slide) UsesEventTime() bool { return s.Time != NoColumn }

func (s *Slide) String() string {
	return "slide " + length(s.Length) + " of " + describeTime(s.Input, s.Time)
}

func (s *Slide) prune(wanted []bool) (moved []int) { return pruneAppending(s.Input, wanted, &s.Time) }

func (s *Slide) meaning(in []meaning) meaning {
	return ownMeaning(s, in, "slide", in[0].column(s.Time), s.Length, s.ArrivalsOnly, in[0].columns)
}
