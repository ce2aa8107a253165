package file

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"hash/crc32"
	"os"
	"path/filepath"

	"github.com/eventflux-go/eventflux/connector"
	"github.com/eventflux-go/eventflux/vfs"
)

const stateVersion = 1

// sinkState is a sink's position.
type sinkState struct {
	Version  int     `json:"version"`
	Path     string  `json:"path"`
	Run      string  `json:"run,omitempty"`  // differs for each start, to tell its journal from another's
	Cuts     int64   `json:"cuts,omitempty"` // since that start
	Rotates  bool    `json:"rotates,omitempty"`
	Started  bool    `json:"started,omitempty"`
	Finished bool    `json:"finished,omitempty"`
	Files    []claim `json:"files,omitempty"`
}

// claim says that a file is the sink's to write past a mark, and to cut back to it.
type claim struct {
	Path string `json:"path"`
	connector.Mark
	// Kept is the length that the file had when the sink began to append to it.
	Kept int64 `json:"kept,omitempty"`
	// Foreign says that the kept bytes are not the app's own.
	Foreign bool `json:"foreign,omitempty"`
	// Begun is the time of the file's first row, in Unix milliseconds, or 0 if it has none.
	Begun int64 `json:"begun,omitempty"`
	// Rolled is the time in the name of its latest rolled file, in Unix seconds.
	Rolled int64 `json:"rolled,omitempty"`
}

// note is a line of the journal. A partitioned sink meets its files between checkpoints, so it claims
// each there before it touches it.
type note struct {
	Run  string `json:"run"`
	Cuts int64  `json:"cuts"`
	claim
}

func journalPath(template string) string {
	return filepath.Join(rootOf(template), fmt.Sprintf(".eventflux-%08x", crc32.ChecksumIEEE([]byte(template))))
}

// loadState reads a position, and adds the claims that its run made after it.
func loadState(fsys vfs.FS, position connector.Position) (sinkState, map[string]claim, error) {
	var state sinkState
	if json.Unmarshal(position, &state) != nil || state.Version != stateVersion {
		return state, nil, connector.ErrPosition
	}
	claims := map[string]claim{}
	for _, c := range state.Files {
		claims[c.Path] = c
	}
	if state.Files = nil; !partitioned(state.Path) {
		return state, claims, nil
	}
	journal, err := vfs.ReadFile(fsys, journalPath(state.Path))
	noted := map[string]bool{}
	for line := range bytes.Lines(journal) {
		var n note // a torn line does not parse, and was never acted on
		if json.Unmarshal(line, &n) == nil && n.Run == state.Run && n.Cuts >= state.Cuts && !noted[n.Path] {
			claims[n.Path], noted[n.Path] = n.claim, true
		}
	}
	return state, claims, unlessMissing(err)
}

// writeNotes durably claims files.
func (w *writer) writeNotes(outputs []*output) error {
	var lines bytes.Buffer
	for _, o := range outputs {
		if err := json.NewEncoder(&lines).Encode(note{w.state.Run, w.state.Cuts, o.claim}); err != nil {
			return err
		}
	}
	path := journalPath(w.state.Path)
	first := w.journal == nil
	if first {
		var err error
		if w.journal, err = w.create(path, os.O_WRONLY|os.O_TRUNC); err != nil {
			return err
		}
	}
	if _, err := w.journal.Write(lines.Bytes()); err != nil {
		return err
	}
	if first { // its name must last too
		return errors.Join(w.journal.Sync(), w.unsynced.sync(w.FS))
	}
	return w.journal.Sync()
}

// earlierClaim is the latest claim that an earlier run had on a path.
type earlierClaim struct {
	claim
	finished bool
	template string
}

func (w *writer) loadEarlier() error {
	for _, position := range w.Earlier {
		state, claims, err := loadState(w.FS, position)
		if err != nil && !errors.Is(err, connector.ErrPosition) { // what cannot be read vouches for no file
			return err
		}
		for path, c := range claims {
			if _, newer := w.earlier[path]; !newer {
				w.earlier[path] = earlierClaim{c, state.Finished, state.Path}
			}
		}
	}
	return nil
}

// own reports whether a file of the given size holds nothing but the output of an earlier run. One that
// did not finish may have written past its last position.
func (w *writer) own(path string, size int64) (bool, error) {
	c, ok := w.earlier[path]
	if !ok || c.Foreign || c.finished && size != c.Length {
		return false, nil
	}
	err := w.verify(c.claim)
	if errors.Is(err, connector.ErrChanged) {
		return false, nil
	}
	return err == nil, err
}

func (w *writer) verify(c claim) error {
	return w.reading(c.Path, func(file vfs.File) error {
		_, err := trailOf(file, c.Mark)
		return err
	})
}

func (w *writer) reading(path string, use func(vfs.File) error) error {
	file, err := w.FS.OpenFile(path, os.O_RDONLY, 0)
	if err != nil {
		return err
	}
	return errors.Join(use(file), file.Close())
}

// newClaim decides what becomes of a file that this run has not written. It changes nothing.
func (w *writer) newClaim(path string) (c claim, err error) {
	c.Path = path
	if err := w.spareRolled(&c); err != nil {
		return c, err
	}
	info, err := w.FS.Stat(path)
	switch {
	case err != nil:
		return c, unlessMissing(err)
	case !info.Mode().IsRegular():
		return c, fmt.Errorf("%s is a folder or a device, where file.path needs a file", path)
	case info.Size() == 0 || w.mode == overwriting:
		return c, nil
	}
	own, err := w.own(path, info.Size())
	switch {
	case err != nil, own && !w.keeps():
		return c, err
	case !own && w.mode != appending:
		return c, fmt.Errorf("%s already has content that this app did not write; "+
			"set 'file.mode' to 'append' or 'overwrite', or choose another file.path", path)
	}
	c.Kept, c.Foreign, c.Begun = info.Size(), !own, w.Clock.Now().UnixMilli()
	w.unsynced.add(path, false)
	err = w.reading(path, func(file vfs.File) error {
		trail, err := connector.TrailAt(file, c.Kept)
		c.Mark = trail.Mark()
		return err
	})
	return c, err
}

// keeps reports whether the output of earlier runs stays. Rolled files are an archive, so it does with them.
func (w *writer) keeps() bool { return w.mode == appending || w.state.Rotates }

// claimAfresh claims the file of a new run, or what a partitioned run before it wrote and it replaces.
func (w *writer) claimAfresh() error {
	if w.template == nil {
		c, err := w.newClaim(w.state.Path)
		w.outputs[c.Path] = &output{claim: c}
		return err
	}
	for path, c := range w.earlier {
		info, err := w.FS.Stat(path)
		if err != nil || c.template != w.state.Path || w.keeps() {
			continue // newClaim will judge it, if a row needs it
		}
		if own, err := w.own(path, info.Size()); err != nil {
			return err
		} else if own {
			w.outputs[path] = &output{claim: claim{Path: path}}
		}
	}
	return nil
}

// reclaim takes up the claims of the run that is resumed, if their files are as it left them.
func (w *writer) reclaim(claims map[string]claim, rotated bool) error {
	for path, c := range claims {
		if !rotated { // then that run rolled nothing
			if err := w.spareRolled(&c); err != nil {
				return err
			}
		}
		rolled, err := w.rolledAfter(c)
		if err == nil && len(rolled) == 0 && c.Length > 0 { // else it is checked once it has been unrolled
			err = w.verify(c)
		}
		switch {
		case errors.Is(err, os.ErrNotExist) && w.template != nil: // finished partitions get moved away
		case errors.Is(err, os.ErrNotExist):
			return fmt.Errorf("%s is missing, and with it the output so far; run with --fresh to start again", path)
		case err != nil:
			return about(path, err)
		default:
			w.outputs[path] = &output{claim: c}
		}
	}
	return nil
}
