package file

import (
	"errors"
	"io/fs"
	"slices"

	"github.com/eventflux-go/eventflux/connector"
	"github.com/eventflux-go/eventflux/vec"
)

// scatter sorts records into their files, and then writes each file once.
func (w *writer) scatter(records *connector.Records) error {
	batch, now, next := records.Batch, w.Clock.Now().UnixMicro(), 0
	var unclaimed []*output
	var o *output
	for _, row := range batch.Sel {
		if len(batch.Changes) > 0 && batch.Changes[row] == vec.UpdateBefore {
			continue
		}
		if w.path = w.template.append(w.path[:0], batch, row, now); o == nil || o.Path != string(w.path) {
			o = w.outputs[string(w.path)]
		}
		if o == nil || len(o.waiting.Ends) == 0 {
			if o == nil || w.vanished(o) {
				c, err := w.newClaim(string(w.path))
				if err != nil {
					return err
				}
				o = &output{claim: c}
				w.outputs[c.Path], unclaimed = o, append(unclaimed, o)
			}
			w.touched = append(w.touched, o)
		}
		o.waiting.Data = append(o.waiting.Data, records.Record(next)...)
		o.waiting.Ends = append(o.waiting.Ends, len(o.waiting.Data))
		next++
	}
	if len(unclaimed) > 0 {
		if err := w.writeNotes(unclaimed); err != nil {
			return err
		}
	}
	// Under a backlog spread over more files than may be open, each is opened once for many batches.
	if w.held += len(records.Data); min(len(w.touched), len(records.Ends)) > w.maxOpen && w.held < maxHeld {
		return nil
	}
	return w.drain()
}

const maxHeld = 16 << 20

// drain writes the rows that wait.
func (w *writer) drain() error {
	// Those that are open go first, or else with more files than may be open each would be closed just before its turn.
	slices.SortStableFunc(w.touched, func(a, b *output) int { return vec.Bit(a.file == nil) - vec.Bit(b.file == nil) })
	for _, o := range w.touched {
		if err := w.write(o, &o.waiting); err != nil {
			return err
		}
		o.waiting.Data, o.waiting.Ends = o.waiting.Data[:0], o.waiting.Ends[:0]
	}
	w.touched, w.held = w.touched[:0], 0
	return nil
}

// vanished reports whether a file that the sink closed has since been moved away.
func (w *writer) vanished(o *output) bool {
	if o.file != nil || o.Length == 0 {
		return false
	}
	_, err := w.FS.Stat(o.Path)
	return errors.Is(err, fs.ErrNotExist)
}
