package state

// Bags holds many ordered multisets, each of whose roots its owner keeps in one word. Unlike a [Forest] it
// counts the copies on the low side of each node, so that finding the nth is as quick as finding the first.
type Bags struct{ nodes *Table }

// The words of a node, after the links to its two children. The caller's follow.
const (
	bagCopies = iota + 2
	bagBelow
	bagWords
)

// NewBags returns bags of records that have the given number of words.
func NewBags(in Scope, width int) *Bags { return &Bags{NewTable(in, "bags", bagWords+width)} }

// Add adds copies of the sought record, or removes some that are there, and returns how many it had before.
// A new record is zeros, for the caller to fill. One that loses its last copy lasts until the next Add.
func (b *Bags) Add(root *uint64, copies int64, probe Probe) (record Record, before int64) {
	if *root == uint64(None) {
		id, node := b.nodes.Add()
		*root, node[bagCopies] = uint64(id), uint64(copies)
		return node[bagWords:], 0
	}
	id := *root
	node := b.nodes.Edit(ID(id))
	order := probe(node[bagWords:])
	if order == 0 {
		before = int64(node[bagCopies])
		if node[bagCopies] += uint64(copies); node[bagCopies] == 0 {
			*root = b.join(node[Lowest], node[Highest], node[bagBelow])
			b.nodes.Remove(ID(id))
		}
		return node[bagWords:], before
	}
	side := max(order, 0)
	node[bagBelow] += uint64(copies * int64(1-side))
	if record, before = b.Add(&node[side], copies, probe); before == 0 && priority(node[side]) > priority(id) {
		child := b.nodes.Edit(ID(node[side]))
		if side == Lowest {
			node[bagBelow] -= child[bagBelow] + child[bagCopies]
		} else {
			child[bagBelow] += node[bagBelow] + node[bagCopies]
		}
		*root, node[side], child[1-side] = node[side], child[1-side], id
	}
	return record, before
}

// join makes one tree of two, the first of which comes wholly before the second.
func (b *Bags) join(low, high, copiesInLow uint64) uint64 {
	switch {
	case low == uint64(None) || high == uint64(None):
		return low | high
	case priority(low) > priority(high):
		node := b.nodes.Edit(ID(low))
		node[Highest] = b.join(node[Highest], high, copiesInLow-node[bagBelow]-node[bagCopies])
		return low
	}
	node := b.nodes.Edit(ID(high))
	node[bagBelow] += copiesInLow
	node[Lowest] = b.join(low, node[Lowest], copiesInLow)
	return high
}

// At returns, for reading, the record of the copy that has rank others before it. There must be one.
func (b *Bags) At(root uint64, rank int64) Record {
	for {
		node := b.nodes.Get(ID(root))
		switch below := int64(node[bagBelow]); {
		case rank < below:
			root = node[Lowest]
		case rank < below+int64(node[bagCopies]):
			return node[bagWords:]
		default:
			root, rank = node[Highest], rank-below-int64(node[bagCopies])
		}
	}
}

// After returns, for reading, the first record that comes after what is sought, or nil.
func (b *Bags) After(root uint64, probe Probe) (record Record) {
	for root != uint64(None) {
		node := b.nodes.Get(ID(root))
		if root = node[Highest]; probe(node[bagWords:]) < 0 {
			root, record = node[Lowest], node[bagWords:]
		}
	}
	return record
}

// Each shows a bag's records in order, for reading. The visitor may change other bags.
func (b *Bags) Each(root uint64, visit func(record Record, copies int64)) {
	for root != uint64(None) {
		node := b.nodes.Get(ID(root))
		b.Each(node[Lowest], visit)
		visit(node[bagWords:], int64(node[bagCopies]))
		root = node[Highest]
	}
}

// Clear deletes a bag, and first shows each of its records to visit.
func (b *Bags) Clear(root uint64, visit func(Record)) {
	for root != uint64(None) {
		id, node := ID(root), b.nodes.Edit(ID(root))
		b.Clear(node[Lowest], visit)
		visit(node[bagWords:])
		root = node[Highest]
		b.nodes.Remove(id)
	}
}
