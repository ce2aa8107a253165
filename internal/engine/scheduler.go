package engine

import (
	"runtime"
	"slices"
	"sync"
	"sync/atomic"

	"github.com/eventflux-go/eventflux/connector"
	"github.com/eventflux-go/eventflux/internal/checkpoint"
)

// scheduler is the work that waits for a worker.
type scheduler struct {
	mu sync.Mutex
	// Idle workers wait on workReady, and all others on changed.
	workReady, changed sync.Cond
	idle               int
	spunFor            int64
	readsEnded         atomic.Int64

	wanted      []*partition // bounded ones that are being read
	live        []*partition
	liveReaders int
	committers  map[*partition]connector.Committer
	queued      int // chunks that wait for the stepper
	undecoded   queue[*chunk]

	stepping bool
	requests int // that wait for the role of stepper
	// stepOwed lets one step go before those, so that callers cannot starve the sources.
	stepOwed bool
	// Reasons to step, besides input.
	alarmed    bool
	discovered []discovery
	rejected   []checkpoint.Rejected
	saved      *cut

	unencoded  queue[*parcel]
	writable   queue[*output]
	unsentRows int
	congested  int // outputs that have as many parcels as they may
	behind     int // feeds that are full, and hold the app back
}

// tasksPerYield has a busy worker yield every few milliseconds. Go's monitor takes the processor from a goroutine
// that has run for ten and is in a system call, and then polls so often that it costs a tenth of the CPU.
const tasksPerYield = 32

func (e *Engine) runWorker() {
	e.mu.Lock()
	defer e.mu.Unlock()
	for tasks := 1; e.work.Err() == nil; tasks++ {
		if tasks%tasksPerYield == 0 {
			e.unlocked(runtime.Gosched)
			continue // the run may have ended meanwhile
		}
		// Stepping comes first, as only one worker at a time can. The rest is in the order that frees memory.
		if !e.tryStep() && !e.write() && !e.encode() && !e.decodeLive() && !e.readBounded() && !e.awaitRead() {
			e.idle++
			e.workReady.Wait()
			e.idle--
		}
	}
}

// awaitRead spins, once for each read, while another worker reads the partition that this one would. A read
// from the page cache takes less time than going to sleep and being woken.
func (e *Engine) awaitRead() (spun bool) {
	const spins = 1 << 16 // some tens of microseconds
	next := e.readsEnded.Load() + 1
	if e.spunFor == next || !slices.ContainsFunc(e.wanted, func(p *partition) bool { return p.busy }) {
		return false
	}
	e.spunFor = next
	e.mu.Unlock()
	defer e.mu.Lock()
	for range spins {
		if e.readsEnded.Load() >= next {
			break
		}
	}
	return true
}

// unlocked does the work that the caller, who holds mu, has just taken. It wakes another worker only if
// there is more, so a lone event goes all the way on one.
func (e *Engine) unlocked(work func()) {
	if e.idle > 0 && (len(e.undecoded) > 0 || e.outputWaits() || e.canStep() || e.runsLow()) {
		e.workReady.Signal()
	}
	e.mu.Unlock()
	defer e.mu.Lock()
	work()
}

// outputWaits reports whether there is output to wake a worker for. While only files are read, a little can wait for
// the one that is woken to read more: waking costs several times what it does. The caller holds mu.
func (e *Engine) outputWaits() bool {
	const little = 512 // rows
	canWait := e.unsentRows < little && len(e.wanted) > 0 && len(e.live) == 0 && !e.Serve
	return len(e.writable)+len(e.unencoded) > 0 && !canWait
}

// locked makes a change from outside the workers, and tells whoever may be waiting for it.
func (e *Engine) locked(change func()) {
	e.mu.Lock()
	defer e.mu.Unlock()
	change()
	e.workReady.Signal()
	e.changed.Broadcast()
}

func (e *Engine) wakeAll() { e.locked(e.workReady.Broadcast) }

func (e *Engine) decodeLive() bool {
	if len(e.undecoded) == 0 {
		return false
	}
	e.decodeChunk(e.undecoded.pop())
	return true
}

func (e *Engine) decodeChunk(c *chunk) {
	e.unlocked(func() { e.decode(c) })
	c.decoded = true
}

// runSources lets the workers step, and takes that role back when there is no more for them to do.
func (e *Engine) runSources(sources []*source) {
	e.active = sources
	e.announce()
	e.mu.Lock()
	defer e.mu.Unlock()
	for _, s := range sources {
		if !s.live || s.started {
			continue
		}
		s.started = true
		for _, p := range s.partitions {
			e.startLive(p)
		}
		if s.discovering {
			e.goroutines.Go(func() { e.discover(s) })
		}
	}
	e.stepping, e.alarmed = false, true
	e.changed.Broadcast()
	e.workReady.Signal()
	for e.stepping || e.work.Err() == nil && !e.over() {
		e.changed.Wait()
	}
	e.stepping = true
}

// over reports whether there are no more steps to take. After a stop that is once the chunks which cannot
// be read again have been taken. The caller holds mu, and nobody is stepping.
func (e *Engine) over() bool {
	if e.halted != nil || (e.loading || !e.Serve) && e.inputEnded() {
		return true
	}
	if e.reading.Err() == nil || e.liveReaders > 0 {
		return false
	}
	for _, p := range e.live {
		if len(p.queue) > 0 && !e.storeFull {
			return false
		}
	}
	return e.openOversized == 0 || len(e.live) > 0
}
