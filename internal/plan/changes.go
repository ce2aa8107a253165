package plan

import (
	"slices"

	"github.com/eventflux-go/eventflux/vec"
)

// Flatten makes a row of each change of a changelog, and appends whether it is one that leaves.
type Flatten struct{ Unary }

// Schema implements [Node].
func (f *Flatten) Schema() vec.Schema {
	return append(slices.Clip(f.Input.Schema()), vec.Field{Name: "leaves", Type: vec.Boolean.Type()})
}

// Updating implements [Node].
func (*Flatten) Updating() bool { return false }

func (*Flatten) String() string                      { return "make rows of changes" }
func (f *Flatten) prune(wanted []bool) (moved []int) { return pruneAppending(f.Input, wanted) }
func (f *Flatten) meaning(in []meaning) meaning      { return ownMeaning(f, in, "flatten", in[0].columns) }

// OnTime fails the rows that are behind the watermark of their partition. What follows a union would too, but could
// no longer report them as rows of their stream.
type OnTime struct {
	Unary
	Time int
}

// Schema implements [Node].
func (o *OnTime) Schema() vec.Schema { return o.Input.Schema() }

func (o *OnTime) String() string                    { return "refuse late rows" + describeKeys(o.Input, []int{o.Time}) }
func (o *OnTime) prune(wanted []bool) (moved []int) { return pruneInput(o.Input, wanted, &o.Time) }
func (*OnTime) meaning(in []meaning) meaning        { return in[0] }
