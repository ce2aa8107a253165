package state

import (
	"math/bits"

	"github.com/eventflux-go/eventflux/vfs"
)

// noSlot is the slot of a page that has never been written. Real slots count from 1.
const noSlot = 0

// pageFile is an array of page-sized slots that checkpoints and spilling share. A slot that a
// checkpoint refers to is never overwritten, so a crash cannot tear it; it is reused once a later
// checkpoint is durable. So the file needs no compaction beyond cutting off its free end.
type pageFile struct {
	open    func() (vfs.File, error)
	file    vfs.File
	taken   []uint64 // a bit for each slot
	lowest  int      // no word of taken below this has a free slot
	retired []uint32 // slots that only past checkpoints refer to
}

func (f *pageFile) reserve(image Image) {
	f.taken = []uint64{1 << noSlot}
	for _, seg := range image {
		for _, at := range seg.Pages {
			for int(at.Slot/64) >= len(f.taken) {
				f.taken = append(f.taken, 0)
			}
			f.taken[at.Slot/64] |= 1 << (at.Slot % 64)
		}
	}
}

// allocate takes the lowest free slot, which keeps the file short and writes in runs.
func (f *pageFile) allocate() uint32 {
	for f.lowest < len(f.taken) && ^f.taken[f.lowest] == 0 {
		f.lowest++
	}
	if f.lowest == len(f.taken) {
		f.taken = append(f.taken, 0)
	}
	bit := bits.TrailingZeros64(^f.taken[f.lowest])
	f.taken[f.lowest] |= 1 << bit
	return uint32(f.lowest*64 + bit)
}

func (f *pageFile) retire(slot uint32) { f.retired = append(f.retired, slot) }

// release frees slots, and gives the file's free end back to the disk once that is most of it.
func (f *pageFile) release(slots []uint32) error {
	for _, slot := range slots {
		f.taken[slot/64] &^= 1 << (slot % 64)
		f.lowest = min(f.lowest, int(slot/64))
	}
	words := len(f.taken)
	for f.taken[words-1] == 0 {
		words--
	}
	if words > len(f.taken)/4 || f.file == nil {
		return nil
	}
	f.taken, f.lowest = f.taken[:words], min(f.lowest, words)
	return f.file.Truncate(offsetOf(uint32(words * 64)))
}

func offsetOf(slot uint32) int64 { return int64(slot-1) * PageSize }

func (f *pageFile) ready() (err error) {
	if f.file == nil {
		f.file, err = f.open()
	}
	return err
}

func (f *pageFile) read(slot uint32, data []byte) error {
	if err := f.ready(); err != nil {
		return err
	}
	_, err := f.file.ReadAt(data, offsetOf(slot))
	return err
}

func (f *pageFile) write(slot uint32, data []byte) error {
	if err := f.ready(); err != nil {
		return err
	}
	_, err := f.file.WriteAt(data, offsetOf(slot))
	return err
}

func (f *pageFile) close() error {
	if f.file == nil {
		return nil
	}
	return f.file.Close()
}
