package scan

import (
	"unicode"
	"unicode/utf8"
)

// Step is one step of a path: into an object by key, or into an array by index.
type Step struct {
	Key   string
	Index int // counts only if Array is set
	Array bool
}

func (s Step) opener() byte {
	if s.Array {
		return '['
	}
	return '{'
}

// node is a place where a record may have a value. The nodes form a tree, in the shape of the wanted
// paths, and a graph, in the order that records have been seen to pass through them.
type node struct {
	parent *node
	depth  int    // the objects and arrays around the value
	cells  *Cells // where the value goes

	// These are set if wanted paths lead through the value.
	opener   byte
	members  map[string]*node // by exact key
	folded   map[string]*node // by folded key, for keys that match in another letter case
	elements []*node
	other    *node  // stands for all the children that have no node of their own
	visited  []bool // the rows that have had this value

	index   int // among the parent's elements
	edges   []*edge
	misses  int      // rows that fitted no edge since one was last replaced
	waiting []cursor // rows that have just read this value
}

// maxStrangers bounds the nodes for keys that no path names. Each spares its followers a search
// among all the edges of [node.other], but records may bring new keys for ever.
const maxStrangers = 256

// Add makes the walker fill cells from the value at path. It reports false, and changes nothing, if
// that clashes with an earlier path: if one is the start of the other, or they take one value as both
// an object and an array. With anyCase, the last key also matches in other letter cases, in the records
// that lack its exact spelling.
func (w *Walker) Add(path []Step, cells *Cells, anyCase bool) bool {
	n := w.root
	for _, step := range path {
		if n.cells != &w.unwanted || n.opener != 0 && n.opener != step.opener() {
			return false
		}
		if n.opener == 0 {
			n.opener, n.members, n.other = step.opener(), map[string]*node{}, w.child(n)
			w.containers = append(w.containers, n)
		}
		n = w.descend(n, step)
	}
	if n.cells != &w.unwanted || n.opener != 0 {
		return false
	}
	n.cells, w.wanted = cells, append(w.wanted, cells)
	if anyCase {
		if n.parent.folded == nil {
			n.parent.folded = map[string]*node{}
		}
		n.parent.folded[string(fold(nil, path[len(path)-1].Key))] = n
	}
	return true
}

func (w *Walker) child(parent *node) *node {
	return &node{parent: parent, depth: parent.depth + 1, cells: &w.unwanted, index: len(parent.elements)}
}

func (w *Walker) descend(n *node, step Step) *node {
	if !step.Array {
		if n.members[step.Key] == nil {
			n.members[step.Key] = w.child(n)
		}
		return n.members[step.Key]
	}
	for len(n.elements) <= step.Index {
		n.elements = append(n.elements, w.child(n))
	}
	n.other.index = len(n.elements)
	return n.elements[step.Index]
}

// element returns the node for an element of n.
func (n *node) element(index int) *node {
	if index < len(n.elements) {
		return n.elements[index]
	}
	return n.other
}

// member returns the node for a member of n.
func (w *Walker) member(n *node, key string) *node {
	if child := n.members[key]; child != nil {
		return child
	}
	child := n.other
	if n.folded != nil {
		w.foldedKey = fold(w.foldedKey[:0], key)
		if exact := n.folded[string(w.foldedKey)]; exact != nil {
			child = w.understudy(exact)
		}
	}
	if w.strangers < maxStrangers && len(key) < maxLiteral {
		if child == n.other {
			child = w.child(n)
		}
		n.members[string([]byte(key))] = child
		w.strangers++
	}
	return child
}

// understudy returns the node for the other spellings of a key. It has cells of its own, because the
// exact spelling wins whether it comes earlier or later.
func (w *Walker) understudy(exact *node) *node {
	if w.understudies[exact] == nil {
		n := w.child(exact.parent)
		n.cells = new(Cells)
		n.cells.reset(len(w.spans))
		w.understudies[exact], w.wanted = n, append(w.wanted, n.cells)
	}
	return w.understudies[exact]
}

func fold(dst []byte, key string) []byte {
	for _, r := range key {
		dst = utf8.AppendRune(dst, unicode.ToLower(unicode.ToUpper(r)))
	}
	return dst
}

// visit notes that rows have reached the value of n. Where a key comes twice the last one wins, so
// they lose all that was found inside an earlier one.
func (n *node) visit(rows []cursor) {
	for _, c := range rows {
		if n.visited[c.row] {
			n.forget(c.row)
		}
		n.visited[c.row] = true
	}
}

func (n *node) forget(row int32) {
	n.cells.Kinds[row] = Missing
	for _, child := range n.members {
		child.forget(row)
	}
	for _, child := range n.elements {
		child.forget(row)
	}
}
