package operator

import (
	"slices"
	"testing"

	"github.com/eventflux-go/eventflux/internal/plan"
	"github.com/eventflux-go/eventflux/vec"
)

func TestUnnestCutsALongArrayIntoBatches(t *testing.T) {
	const elements, batchRows = 2*vec.MaxRows + 1, 100
	var list vec.Builder
	var want, got []int64
	for n := range int64(elements) {
		list.AddWord(uint64(n))
		want = append(want, n)
	}
	typ := vec.ArrayOf(vec.BigInt.Type())
	input := &plan.Project{Fields: vec.Schema{{Name: "a", Type: typ}}}
	node := &plan.Unnest{Unary: plan.Unary{Input: input}, Parts: []int{0}, Fields: plan.UnnestedFields(typ)}
	op := New(node, Site{Env: &Env{BatchRows: batchRows}, Next: pushFunc(func(b *Batch) {
		if b.Rows > batchRows || b.Seq[b.Rows-1] != 7 || b.Horizon[b.Rows-1] != 9 || b.Changes[b.Rows-1] != vec.Delete {
			t.Fatalf("a batch of %d rows has sequence %v, horizon %v, changes %v", b.Rows, b.Seq, b.Horizon, b.Changes)
		}
		got = append(got, b.Cols[1].Ints...)
	})})
	rows := vec.Batch{Cols: []*vec.Vector{vec.Of(typ, list.Finish(new(vec.Arena)))}, Rows: 1, Sel: vec.All(1)}
	rows.Changes = []vec.Change{vec.UpdateBefore}
	if op.Push(&Batch{Batch: rows, Seq: []int64{7}, Horizon: []int64{9}}); !slices.Equal(got, want) {
		t.Errorf("got %d elements, want all %d in order", len(got), elements)
	}
}
