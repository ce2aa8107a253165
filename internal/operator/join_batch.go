package operator

import (
	"slices"

	"github.com/eventflux-go/eventflux/internal/plan"
	"github.com/eventflux-go/eventflux/internal/state"
	"github.com/eventflux-go/eventflux/vec"
)

// pairBatch is a batch of pairs of stored rows.
type pairBatch struct {
	*output
	cols  [2][]*vec.Vector // by stored column, and nil if it is not wanted
	count int

	ids          [2][vec.MaxRows]state.ID // None where a side is padded
	seq, horizon [vec.MaxRows]int64
	changes      [vec.MaxRows]vec.Change
	unpadded     []int32
}

// newPairBatch returns a batch whose columns are the given ones of a pair. Equal ones share a vector.
func newPairBatch(node *plan.Join, columns []int) *pairBatch {
	both, split := node.Both(), len(node.Sides[plan.Left].Columns)
	p, all := &pairBatch{output: newOutput(nil)}, make([]*vec.Vector, len(both))
	for _, column := range columns {
		if all[column] == nil {
			all[column] = vec.New(both[column].Type, 0)
		}
		p.Cols, p.Origin.Schema = append(p.Cols, all[column]), append(p.Origin.Schema, both[column])
	}
	p.Origin.Cols, p.cols = p.Cols, [2][]*vec.Vector{all[:split], all[split:]}
	return p
}

func (p *pairBatch) add(at *step, own, other state.ID, weight int8) {
	n := p.count
	p.ids[at.side&1][n], p.ids[^at.side&1][n] = own, other
	p.seq[n], p.horizon[n], p.changes[n] = at.seq, at.horizon, vec.Change(weight)
	p.count++
}

func (p *pairBatch) load(sides [2]*joinSide) {
	n := p.count
	p.Seq, p.Horizon, p.Changes, p.count = p.seq[:n], p.horizon[:n], p.changes[:n], 0
	p.reset(n)
	for side, s := range sides {
		if !slices.ContainsFunc(p.cols[side], func(v *vec.Vector) bool { return v != nil }) {
			continue
		}
		ids, at := p.ids[side][:n], p.Sel
		if slices.Contains(ids, state.None) {
			ids, at = p.pad(ids, p.cols[side])
		}
		s.load(ids, p.cols[side], at, &p.arena)
	}
}

// load sets row at[i] of the stored columns that are not nil to the row ids[i].
func (s *joinSide) load(ids []state.ID, cols []*vec.Vector, at []int32, arena *vec.Arena) {
	s.loading = s.loading[:0]
	for i, v := range cols {
		if s.inKeys[i] < 0 {
			s.loading = append(s.loading, v)
		}
	}
	s.rows.Load(ids, s.loading, at, arena)
	for i, v := range cols {
		if v != nil && s.inKeys[i] >= 0 {
			s.loading = vec.Resize(s.loading, len(s.Keys))
			clear(s.loading)
			s.loading[s.inKeys[i]] = v
			s.byKey.LoadKeys(s.keysOf(ids), s.loading, at, arena)
		}
	}
}

// pad makes a side NULL where it has no row, and returns its rows and their places.
func (p *pairBatch) pad(ids []state.ID, cols []*vec.Vector) ([]state.ID, []int32) {
	for _, v := range cols {
		if v != nil {
			nulls := v.NullMask()
			for row, id := range ids {
				nulls[row] = id == state.None
			}
		}
	}
	p.unpadded = vec.Resize(p.unpadded, len(ids))
	n := 0
	for row, id := range ids {
		ids[n], p.unpadded[n] = id, int32(row)
		n += vec.Bit(id != state.None)
	}
	return ids[:n], p.unpadded[:n]
}
