package operator

import (
	"github.com/eventflux-go/eventflux/internal/plan"
	"github.com/eventflux-go/eventflux/internal/state"
)

// keyCounter is a key of a window, and the row that is held for it, if any.
type keyCounter struct {
	row, next state.ID
	count     int64
	// missed is the buckets of lossy counting that had ended before the key was counted.
	missed int64
}

func (k *keeper) counter(id state.ID) *keyCounter { return state.As[keyCounter](k.counters.Edit(id)) }

// count offers a row to a window that holds one for each key.
func (k *keeper) count(w *keptWindow, key, id state.ID) fate {
	c := k.counter(key)
	switch k.Kind {
	case plan.KeepFirstUnique:
		if c.count > 0 {
			return fateRefused
		}
	case plan.KeepFrequent:
		if c.count == 0 && w.size == k.Size { // each step of the sweep undoes one row's count, so it is paid for
			k.sweep(w, func(other *keyCounter) bool { other.count--; return other.count == 0 })
			if w.size == k.Size {
				k.idle = append(k.idle, key)
				return fateRefused
			}
		}
		listCounter(w, key, c)
	case plan.KeepLossyFrequent:
		return k.countLossily(w, key, id)
	default:
	}
	c.count++
	k.replace(c, id)
	return fateHeld
}

func (k *keeper) countLossily(w *keptWindow, key, id state.ID) (f fate) {
	c := k.counter(key)
	if listCounter(w, key, c); c.count == 0 {
		c.missed = w.mark / k.Size
	}
	c.count++
	w.mark++
	k.replace(c, state.None)
	admitted := float64(c.count)*plan.WholeShare >= float64(k.Share)*float64(w.mark)
	if w.mark%k.Size == 0 {
		k.sweep(w, func(other *keyCounter) bool { return other.count+other.missed <= w.mark/k.Size })
	}
	switch {
	case !admitted:
		return fateRefused
	case c.count == 0:
		return fatePassing
	}
	c.row = id
	return fateHeld
}

// listCounter adds a key to its window's list, unless it is being counted.
func listCounter(w *keptWindow, key state.ID, c *keyCounter) {
	if c.count == 0 {
		c.next, w.head = w.head, key
		w.size++
	}
}

func (k *keeper) replace(c *keyCounter, id state.ID) {
	if c.row != state.None {
		k.left = append(k.left, c.row)
	}
	c.row = id
}

// sweep forgets some of a window's keys.
func (k *keeper) sweep(w *keptWindow, forgets func(*keyCounter) bool) {
	for link := &w.head; *link != state.None; {
		c := k.counter(*link)
		if !forgets(c) {
			link = &c.next
			continue
		}
		k.forget(*link)
		*link = c.next
		w.size--
	}
}

// forget stops counting a key, and evicts its row.
func (k *keeper) forget(key state.ID) {
	c := k.counter(key)
	k.replace(c, state.None)
	k.idle, c.count = append(k.idle, key), 0
}

// takeFound lists a joined row under the pair that it comes of. One that says its pair leaves evicts that list.
func (k *keeper) takeFound(key, id state.ID, leaves bool) fate {
	c := k.counter(key)
	if !leaves {
		k.row(id).next, c.row, c.count = c.row, id, 1
		return fateHeld
	}
	for ; c.row != state.None; c.row = k.peek(c.row).next {
		k.left = append(k.left, c.row)
	}
	k.idle, c.count = append(k.idle, key), 0
	return fateRefused
}
