package plan

import (
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/eventflux-go/eventflux/connector"
	"github.com/eventflux-go/eventflux/internal/expr"
)

// Explain describes an app: its connectors, and each query with its plan and what bounds its state.
func Explain(app *App) string {
	var out strings.Builder
	for _, s := range app.Streams {
		if s.Source != nil {
			explainSource(&out, s)
		}
	}
	for _, q := range app.Queries {
		kind := "append-only"
		if IsUpdating(q.Root) {
			kind = "updating"
		}
		fmt.Fprintf(&out, "query %v into %s: %s\n  state: %s\n", q.Span, q.Target.Name, kind, stateBounds(q.Root))
		explainNode(&out, q.Root, 1)
	}
	for _, s := range app.Streams {
		if s.IsSink() {
			fmt.Fprintf(&out, "sink %s: %s, %s, %s", s.Name, s.Config.Sink.Name, s.Config.Format.Name, s.Config.Sink.Delivery)
			if s.Config.Envelope != connector.Plain {
				fmt.Fprintf(&out, ", envelope %s", s.Config.Envelope)
			}
			fmt.Fprintln(&out)
		}
	}
	return out.String()
}

// IsUpdating reports whether a node yields a changelog.
func IsUpdating(n Node) bool {
	switch n := n.(type) {
	case *Scan:
		return n.Stream.Updating
	case *NewRows:
		return false
	case *Slide:
		return !n.ArrivalsOnly
	case *Aggregate:
		return n.Emit == Changes
	}
	return IsUpdating(*n.Inputs()[0])
}

func explainSource(out *strings.Builder, s *Stream) {
	fmt.Fprintf(out, "source %s: %s, %s, %s\n", s.Name, s.Config.Source.Name, s.Config.Format.Name, s.Config.Source.Delivery)
	labels := [...]string{
		connector.NeedNow: "decodes", connector.NeedLater: "decodes after the filter", connector.NeedNever: "only checks",
	}
	for need, label := range slices.Backward(labels[:]) {
		var names []string
		for i, f := range s.Source.Stored {
			if s.Source.Needs[i] == connector.Need(need) {
				names = append(names, f.Name)
			}
		}
		if names != nil {
			fmt.Fprintf(out, "  %s: %s\n", label, strings.Join(names, ", "))
		}
	}
	if s.Source.Timed {
		fmt.Fprintf(out, "  watermark: %s - %v\n", s.Schema[s.EventTime].Name, length(s.Watermark.Delay))
	}
}

func length(micros int64) string {
	const day = 24 * 60 * 60 * 1e6
	if micros != 0 && micros%day == 0 {
		return fmt.Sprintf("%dd", micros/day)
	}
	return (time.Duration(micros) * time.Microsecond).String()
}

func stateBounds(root Node) string {
	var bounds []string
	Walk(root, func(n Node) {
		switch n := n.(type) {
		case *Hold:
			bounds = append(bounds, "the rows of open windows")
		case *Slide:
			if !n.ArrivalsOnly {
				bounds = append(bounds, "the rows of the last "+length(n.Length))
			}
		case *Aggregate:
			bounds = append(bounds, aggregateBound(n))
		}
	})
	if bounds == nil {
		return "none"
	}
	return strings.Join(bounds, "; ")
}

func aggregateBound(a *Aggregate) string {
	var entries []string
	if len(a.Keys) > 0 {
		entries = append(entries, "group")
	}
	outlivesRows := !a.Retracts
	for _, c := range a.Calls {
		outlivesRows = outlivesRows || c.Func.Forever != nil
		if c.Distinct && !slices.Contains(entries, "distinct value") {
			entries = append(entries, "distinct value")
		}
	}
	each := "an entry for each " + strings.Join(entries, " and ")
	switch {
	case a.Window != nil:
		return "the groups of open windows"
	case !outlivesRows:
		return "the groups of the rows that its input holds"
	case entries == nil:
		return "one row"
	case a.TTL > 0:
		return fmt.Sprintf("%s, until its group is untouched for %v", each, a.TTL)
	}
	return "unbounded, " + each + " (state.ttl on the target sets a bound)"
}

func explainNode(out *strings.Builder, n Node, depth int) {
	fmt.Fprintf(out, "%s%s\n", strings.Repeat("  ", depth), Describe(n))
	for _, input := range n.Inputs() {
		explainNode(out, *input, depth+1)
	}
}

// Describe says in one line what a node does.
func Describe(n Node) string {
	switch n := n.(type) {
	case *Scan:
		line := fmt.Sprintf("scan %s (%s)", n.Stream.Name, strings.Join(n.Schema().Names(), ", "))
		if len(n.Filters) > 0 {
			line += " where " + expr.Join(n.Filters)
		}
		return line
	case *Filter:
		return "filter " + n.Condition.String()
	case *NewRows:
		return "keep new rows"
	case *Project:
		return strings.TrimSpace("project " + expr.Join(n.Exprs))
	case *Assign:
		return "assign to " + describeWindow(&n.Windowing, n.Input)
	case *Hold:
		return "hold" + describeKeys(n.Input, n.Keys) + " in " + describeWindow(&n.Windowing, n.Input)
	case *Slide:
		return fmt.Sprintf("slide %v of %s", length(n.Length), describeTime(n.Input, n.Time))
	case *Aggregate:
		line := strings.TrimSpace("aggregate "+strings.Join(n.Names, ", ")) + describeKeys(n.Input, n.Keys)
		if n.Window != nil {
			return line + " in " + describeWindow(n.Window, n.Input)
		}
		return fmt.Sprintf("%s, emitting %s", line, n.Emit)
	}
	panic(fmt.Sprintf("plan: no description of %T", n))
}

func describeKeys(input Node, keys []int) string {
	if len(keys) == 0 {
		return ""
	}
	return " by " + strings.Join(KeyFields(input, keys).Names(), ", ")
}

func describeTime(input Node, column int) string {
	if column == NoColumn {
		return "arrival time"
	}
	return input.Schema()[column].Name
}

func describeWindow(w *Windowing, input Node) string {
	args := []string{describeTime(input, w.Time)}
	if w.Kind == Given {
		return "the window of " + args[0]
	}
	if w.Kind == Hop || w.Kind == Cumulate {
		args = append(args, "every "+length(w.Slide))
	}
	if args = append(args, length(w.Size)); w.Offset != 0 {
		args = append(args, "offset "+length(w.Offset))
	}
	return fmt.Sprintf("%s(%s)", w.Kind, strings.Join(args, ", "))
}
