package plan

import (
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/eventflux-go/eventflux/internal/aggregate"
	"github.com/eventflux-go/eventflux/vec"
)

// Frame is the rows of a partition that count for one of them. It ends at that row, or without Rows at the
// last that has the same time.
type Frame struct {
	Rows bool
	// Preceding is how far back it starts, or NoLimit: in rows, or else in the values of Measure.
	Preceding int64
	// Measure has NoColumn for the clock.
	Measure SortKey
}

// Slides reports whether rows leave the frame.
func (f Frame) Slides() bool { return f.Preceding != NoLimit }

// Over takes append-only rows in order, and appends to each what its frame gives: the results of the calls,
// the values of the frame's first row, and the row's places.
type Over struct {
	Unary
	Keys []int
	// Time is the column that orders rows, or NoColumn for their arrival. It is the event time, unless Sorted
	// says that rows already come in its order.
	Time   int
	Sorted bool
	Frame  Frame

	Calls []aggregate.Call
	// Names describes each call.
	Names  []string
	Firsts []int
	// Numberings needs a frame of rows.
	Numberings []Numbering
	// TTL is the time on the clock after which an untouched partition is forgotten; 0 means never.
	TTL time.Duration
}

// Schema implements [Node].
func (o *Over) Schema() vec.Schema {
	schema := slices.Clone(o.Input.Schema())
	for i, call := range o.Calls {
		schema = append(schema, vec.Field{Name: o.Names[i], Type: call.Result})
	}
	for _, column := range o.Firsts {
		schema = append(schema, vec.Field{Name: "first_value(" + schema[column].Name + ")", Type: schema[column].Type})
	}
	for _, numbering := range o.Numberings {
		schema = append(schema, vec.Field{Name: string(numbering), Type: vec.BigInt.Type()})
	}
	return schema
}

// HasPeers reports whether a row's results depend on the later ones that have the same time.
func (o *Over) HasPeers() bool { return !o.Frame.Rows && o.Time != NoColumn }

// Fades reports whether time alone empties a frame.
func (o *Over) Fades() bool { return !o.Frame.Rows && o.Frame.Slides() && !o.Sorted }

// UsesEventTime implements [Stateful].
func (o *Over) UsesEventTime() bool { return o.Time != NoColumn && !o.Sorted }

// Bound implements [Stateful].
func (o *Over) Bound() string {
	held := "an entry"
	if o.Frame.Slides() {
		held = "the frame"
	}
	switch {
	case o.Fades():
		return "the rows of the last " + length(o.Frame.Preceding)
	case len(o.Keys) == 0 && len(o.Calls) == 0 && o.Time != NoColumn:
		return "the rows ahead of the watermark"
	case len(o.Keys) == 0 && !slices.ContainsFunc(o.Calls, func(c aggregate.Call) bool { return c.Distinct }):
		return held
	}
	return eachPartition(held, o.TTL)
}

func (o *Over) String() string {
	results, frame := strings.Join(o.Schema().Names()[len(o.Input.Schema()):], ", "), "all rows so far"
	if f := o.Frame; f.Slides() && f.Rows {
		frame = fmt.Sprintf("the last %d rows", f.Preceding+1)
	} else if f.Slides() {
		frame = "the last " + length(f.Preceding)
	}
	line := fmt.Sprintf("%s over %s%s in order of %s",
		results, frame, describeKeys(o.Input, o.Keys), describeTime(o.Input, o.Time))
	if o.HasPeers() {
		line += ", with peers"
	}
	return strings.TrimSpace(line)
}

func (o *Over) prune(wanted []bool) (moved []int) {
	places := slices.Concat(placesOf(o.Keys), placesOf(o.Firsts), []*int{&o.Time, &o.Frame.Measure.Column})
	for i := range o.Calls {
		places = append(places, o.Calls[i].Columns()...)
	}
	return pruneAppending(o.Input, wanted, places...)
}

func (o *Over) meaning(in []meaning) meaning {
	parts := []any{
		"over", pick(in[0].columns, o.Keys), in[0].column(o.Time), o.Sorted, o.Frame.Rows, o.Frame.Preceding,
		Order{o.Frame.Measure}.digest(in[0]), pick(in[0].columns, o.Firsts), o.Numberings, o.TTL > 0,
	}
	for _, c := range o.Calls {
		parts = append(parts, in[0].call(c))
	}
	if o.Time != NoColumn { // whole rows wait
		return ownMeaning(o, in, append(parts, in[0].columns)...)
	}
	m := ownMeaning(o, in, parts...)
	for i := range m.columns[len(in[0].columns):] {
		m.columns[len(in[0].columns)+i] = digest(m.rows[0], i)
	}
	copy(m.columns, in[0].columns)
	return m
}

// Lead holds each row until Offset more of its partition have arrived, or the input ends. It appends some
// values of the last of those, and then whether there was one.
type Lead struct {
	Unary
	Keys, Values []int
	Offset       int64
}

// Schema implements [Node].
func (l *Lead) Schema() vec.Schema {
	return slices.Concat(l.Input.Schema(), KeyFields(l.Input, l.Values), vec.Schema{{Name: "has_lead", Type: vec.Boolean.Type()}})
}

// UsesEventTime implements [Stateful].
func (*Lead) UsesEventTime() bool { return false }

// Bound implements [Stateful].
func (l *Lead) Bound() string {
	if len(l.Keys) == 0 {
		return fmt.Sprintf("the last %d rows", l.Offset)
	}
	return fmt.Sprintf("unbounded, the last %d rows of each partition", l.Offset)
}

func (l *Lead) String() string {
	values := strings.Join(KeyFields(l.Input, l.Values).Names(), ", ")
	return fmt.Sprintf("lead(%s, %d)%s", values, l.Offset, describeKeys(l.Input, l.Keys))
}

func (l *Lead) prune(wanted []bool) (moved []int) {
	return pruneAppending(l.Input, wanted, append(placesOf(l.Keys), placesOf(l.Values)...)...)
}

func (l *Lead) meaning(in []meaning) meaning {
	return ownMeaning(l, in, "lead", pick(in[0].columns, l.Keys), pick(in[0].columns, l.Values), l.Offset, in[0].columns)
}
