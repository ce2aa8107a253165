package state

// Forest holds many ordered sets of records. Each is a treap, whose root its owner keeps in one word.
// The caller orders records, and has the first words of each.
type Forest struct {
	nodes    *Table
	children int // where the links to the left and right child are
}

// Sides of a tree.
const (
	Lowest  = 0
	Highest = 1
)

// NewForest returns a forest whose records have spare words for the caller.
func NewForest(in Scope, spare int) *Forest { return &Forest{NewTable(in, "nodes", spare+2), spare} }

// Probe says whether what is sought comes before (-1), at (0) or after (1) a record.
type Probe func(Record) int

// priority scatters IDs, which is as good as a random number and needs no room.
func priority(id uint64) uint32 { return spread(mix(0, 0, id, 0)) }

// Upsert returns the sought record for writing, after adding one of zeros if there was none.
func (f *Forest) Upsert(root *uint64, probe Probe) (record Record, added bool) {
	if *root == uint64(None) {
		id, node := f.nodes.Add()
		*root = uint64(id)
		return node, true
	}
	node := f.nodes.Edit(ID(*root))
	order := probe(node)
	if order == 0 {
		return node, false
	}
	side := max(order, 0)
	record, added = f.Upsert(&node[f.children+side], probe)
	if added && priority(node[f.children+side]) > priority(*root) {
		f.raise(root, side)
	}
	return record, added
}

// Link puts a record without children in a tree, after any that probe finds equal to it.
func (f *Forest) Link(root *uint64, id ID, probe Probe) {
	if *root == uint64(None) {
		*root = uint64(id)
		return
	}
	node := f.nodes.Edit(ID(*root))
	side := min(probe(node)+1, Highest)
	child := &node[f.children+side]
	if f.Link(child, id, probe); *child == uint64(id) && priority(*child) > priority(*root) {
		f.raise(root, side)
	}
}

// raise rotates a child into its parent's place, and returns the link that then leads to the parent.
func (f *Forest) raise(link *uint64, side int) *uint64 {
	parent := f.nodes.Edit(ID(*link))[f.children:]
	child := f.nodes.Edit(ID(parent[side]))[f.children:]
	*link, parent[side], child[1-side] = parent[side], child[1-side], *link
	return &child[1-side]
}

// Remove deletes the sought record, which must exist.
func (f *Forest) Remove(root *uint64, probe Probe) { f.nodes.Remove(f.Unlink(root, probe)) }

// Unlink takes the sought record, which must exist, out of a tree and returns it.
func (f *Forest) Unlink(root *uint64, probe Probe) ID {
	link := root
	node := f.nodes.Edit(ID(*link))
	for order := probe(node); order != 0; order = probe(node) {
		link = &node[f.children+max(order, 0)]
		node = f.nodes.Edit(ID(*link))
	}
	children := node[f.children:]
	for children[Lowest] != uint64(None) && children[Highest] != uint64(None) {
		side := Lowest
		if priority(children[Highest]) > priority(children[Lowest]) {
			side = Highest
		}
		link = f.raise(link, side)
	}
	id := ID(*link)
	*link = children[Lowest] | children[Highest]
	return id
}

// End returns the [Lowest] or [Highest] record of a tree for reading, or nil if it is empty.
func (f *Forest) End(root uint64, side int) (node Record) {
	for id := root; id != uint64(None); id = node[f.children+side] {
		node = f.nodes.Get(ID(id))
	}
	return node
}

// Clear deletes a whole tree, and first shows each of its records to visit.
func (f *Forest) Clear(root uint64, visit func(Record)) {
	if root == uint64(None) {
		return
	}
	node := f.nodes.Edit(ID(root))
	f.Clear(node[f.children+Lowest], visit)
	f.Clear(node[f.children+Highest], visit)
	visit(node)
	f.nodes.Remove(ID(root))
}
