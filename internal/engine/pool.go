package engine

import "sync"

// pool reuses values, the latest first, as that is the likeliest to be in cache. Unlike [sync.Pool] it
// never lets go of one: a frame is costly to build, and back-pressure bounds how many there are.
type pool[T any] struct {
	mu   sync.Mutex
	free []*T
}

func (p *pool[T]) get(create func() *T) *T {
	p.mu.Lock()
	last := len(p.free) - 1
	if last < 0 {
		p.mu.Unlock()
		return create()
	}
	defer p.mu.Unlock()
	value := p.free[last]
	p.free = p.free[:last]
	return value
}

func (p *pool[T]) put(values ...*T) {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.free = append(p.free, values...)
}

// queue is first in, first out. Its queues are short, so it moves the rest up and never allocates again.
type queue[T any] []T

func (q *queue[T]) push(value T) { *q = append(*q, value) }

func (q *queue[T]) pop() T {
	first := (*q)[0]
	*q = (*q)[:copy(*q, (*q)[1:])]
	return first
}
