package operator

import (
	"slices"

	"github.com/eventflux-go/eventflux/internal/expr"
	"github.com/eventflux-go/eventflux/internal/state"
	"github.com/eventflux-go/eventflux/vec"
)

// changelog emits at most one change for each group in each step.
//
// Invariant: downstream holds each group as it was at the last flush. A group that has changed since is
// stamped with this turn, and listed in a block with its totals as they were then.
type changelog struct {
	*running
	blocks  []*changeBlock
	used    int // of blocks
	records []state.Record
}

// changeBlock has two rows for each group: before and after.
type changeBlock struct {
	*output
	ids []state.ID
}

// The states of a block's rows that are not selected, and the count of rows of a group that has expired.
const (
	absent  vec.Change = 0
	expired            = ^uint64(0)
)

// mostChangedGroups ends a step early, so that the old totals of a backlog take bounded memory.
const mostChangedGroups = 1 << 17

func (c *changelog) Push(b *Batch) {
	if len(b.Sel) > 0 {
		c.find(b)
		c.noteChanged(b.Sel)
		if c.node.Retracts {
			c.count(b, b.Sel)
		}
		c.apply(b, b.Sel, 1) // first, since a row may come and go within the batch
		c.apply(b, b.Sel, -1)
		*c.ordinals += int64(b.Rows)
		if c.used*c.blockGroups() > mostChangedGroups {
			c.flush(b.Seq[b.Sel[len(b.Sel)-1]])
		}
	}
	// The rows have no event time, so only the end matters to what follows.
	if end := b.Marks.end(); end.Seq != nil {
		c.flush(end.Seq[0])
		if totals := c.missingTotals(end); totals != nil {
			c.noteChanged(totals.Sel)
			c.flush(end.Seq[0])
		}
		c.marks.sendMarks(c.Site, end)
	}
}

func (c *changelog) blockGroups() int { return max(c.BatchRows/2, 1) }

// noteChanged lists the groups of rows that are about to change them.
func (c *changelog) noteChanged(sel []int32) {
	records, stamp, turn := c.groups.Records, c.own+runningStamp, uint64(*c.turn+1)
	var block *changeBlock
	for _, row := range sel {
		record := records[row]
		if record[stamp] == turn {
			continue
		}
		if block == nil || len(block.ids) == c.blockGroups() {
			c.readBefore(block)
			block = c.openBlock()
		}
		before := absent
		if record[stamp] != 0 {
			before, c.scratch = vec.UpdateBefore, append(c.scratch, int32(len(block.Changes)))
		}
		record[stamp], block.ids, block.Changes = turn, append(block.ids, c.groups.IDs[row]), append(block.Changes, before, vec.UpdateAfter)
		c.records = append(c.records, record, nil)
	}
	c.readBefore(block)
}

// openBlock returns a block with room, and starts a list in scratch of the rows to read for it.
func (c *changelog) openBlock() *changeBlock {
	if c.used == 0 || len(c.blocks[c.used-1].ids) == c.blockGroups() {
		if c.used++; c.used > len(c.blocks) {
			c.blocks = append(c.blocks, &changeBlock{output: newOutput(c.node.Schema())})
		}
		block := c.blocks[c.used-1]
		block.reset(0)
		block.ids, block.Changes = block.ids[:0], block.Changes[:0]
	}
	block := c.blocks[c.used-1]
	c.scratch, c.records = c.scratch[:0], vec.Resize(c.records, len(block.Changes))
	return block
}

func (c *changelog) readBefore(block *changeBlock) {
	if block == nil {
		return
	}
	for _, v := range block.Cols {
		v.Resize(len(block.Changes))
	}
	// A row that had no result was never emitted.
	c.set.Results(block.Cols[len(c.node.Keys):], c.records, c.scratch, &block.arena, func(row int32, _ error) { block.Changes[row] = absent })
}

// Tick implements [Ticker].
func (c *changelog) Tick(seq int64, flush bool) {
	for id := c.nextExpired(); id != state.None; id = c.nextExpired() {
		c.groups.Resize(1)
		c.groups.IDs[0], c.groups.Records[0] = id, c.byKey.Edit(id)
		c.noteChanged(vec.All(1))
		c.groups.Records[0][c.own+runningRows], flush = expired, true
	}
	if flush {
		c.flush(seq)
	}
}

func (c *changelog) flush(seq int64) {
	if c.used == 0 {
		return
	}
	for _, block := range c.blocks[:c.used] {
		c.Store.Trim()
		c.readAfter(block)
		block.Rows, block.Seq, block.selected = len(block.Changes), vec.Resize(block.Seq, len(block.Changes)), block.selected[:0]
		for row, change := range block.Changes {
			if block.Seq[row] = seq; change != absent {
				block.selected = append(block.selected, int32(row))
			}
		}
		block.Sel = block.selected
		if len(block.failures) > 0 {
			block.Sel = c.drop(block.selected, &block.Batch, expr.FirstOfEachRow(block.failures))
		}
		block.Changes, block.failures = mendUpdates(block.Changes, &block.Batch), block.failures[:0]
		c.Next.Push(&block.Batch)
	}
	c.used = 0
	*c.turn++
}

// readAfter fills a block's keys and new totals, and removes the groups that are gone.
func (c *changelog) readAfter(block *changeBlock) {
	keys, n := block.Cols[:len(c.node.Keys)], len(block.ids)
	c.byKey.LoadKeys(block.ids, keys, evenRows[:n], &block.arena)
	for _, key := range keys {
		key.Copy(oddRows[:n], key, evenRows[:n])
	}
	c.scratch, c.records = c.scratch[:0], vec.Resize(c.records, 2*n)
	for i, id := range block.ids {
		if record := c.byKey.Get(id); c.isGone(record) || record[c.own+runningRows] == expired {
			block.Changes[oddRows[i]] = absent
			c.remove(id)
		} else {
			c.scratch = append(c.scratch, oddRows[i])
		}
	}
	for _, row := range c.scratch {
		c.records[row] = c.byKey.Get(block.ids[row/2])
	}
	c.set.Results(block.Cols[len(keys):], c.records, c.scratch, &block.arena, block.noteFailure)
}

var evenRows, oddRows = everyOtherRow(0), everyOtherRow(1)

func everyOtherRow(parity int32) []int32 {
	return slices.DeleteFunc(slices.Clone(vec.All(vec.MaxRows)), func(row int32) bool { return row%2 != parity })
}
