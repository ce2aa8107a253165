package errstore

import (
	"cmp"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"

	"github.com/zeebo/xxh3"

	"github.com/eventflux-go/eventflux/vfs"
)

// Store is a view that can be added to, of a folder that is locked. What was added can be read once it has
// been flushed. Only Sync and Sweep may overlap with other methods, and not with a rewrite.
type Store struct {
	View
	// Damage says why the store cannot be used, until all of it has been purged.
	Damage error

	fs        vfs.FS
	dir       string
	unwritten []byte
	preambles preambles
	earlier   []earlierEntry // by key; nil until it is needed
	key       []byte
}

// earlierEntry is an entry of an earlier run, which this one may meet again.
type earlierEntry struct {
	key      xxh3.Uint128
	id, size int64
	taken    int // in the first of those with one key, how many of them have been replaced
}

// Open opens the store in a state folder, and rolls it back to a position.
func Open(fsys vfs.FS, dir string, at Position) (*Store, error) {
	s := &Store{View: View{Position: at, path: pathOf(dir, at.Generation)}, fs: fsys, dir: dir, preambles: preambles{}}
	err := s.open(fsys, os.O_RDWR)
	if errors.Is(err, ErrDamaged) {
		s.Damage = err
		return s, nil
	}
	if err == nil && s.file != nil {
		// Synced, or else a crash could bring back what was cut off, after the entries of an open position.
		err = errors.Join(s.file.Truncate(s.Length), s.file.Sync())
	}
	if err != nil {
		return nil, errors.Join(err, s.Close())
	}
	return s, nil
}

// Unclaimed returns the position of the store in a folder that has no checkpoint, which keeps all there is.
func Unclaimed(fsys vfs.FS, dir string) Position {
	at := Position{Open: true}
	if found := generations(fsys, dir); len(found) > 0 {
		at.Generation = slices.Min(found)
	}
	return at
}

func generations(fsys vfs.FS, dir string) (found []int64) {
	files, _ := fsys.ReadDir(dir) // a folder that cannot be read fails whatever comes next
	for _, file := range files {
		number, ours := strings.CutPrefix(file.Name(), filePrefix)
		if generation, err := strconv.ParseInt(number, 10, 64); ours && err == nil {
			found = append(found, generation)
		}
	}
	return found
}

// Sweep removes the files of all generations but the one that the checkpoint names.
func (s *Store) Sweep(committed Position) (err error) {
	for _, generation := range generations(s.fs, s.dir) {
		if generation != committed.Generation {
			err = errors.Join(err, s.fs.Remove(pathOf(s.dir, generation)))
		}
	}
	return err
}

// BeginRun makes all entries earlier ones.
func (s *Store) BeginRun() error {
	if s.Dead > 0 {
		if _, err := s.removeIf(func(*View) func(*Entry) bool { return func(*Entry) bool { return false } }); err != nil {
			return err
		}
	}
	s.Run, s.earlier = s.Run+1, nil
	return nil
}

// Keep adds a new failure. If an earlier run failed on the same bytes from the same place, this entry takes
// the place and the ID of that one.
func (s *Store) Keep(e *Entry) error {
	if s.earlier == nil {
		if err := s.indexEarlier(); err != nil {
			return err
		}
	}
	e.ID, e.Run, e.replaces = 0, s.Run, 0
	if len(s.earlier) > 0 {
		wanted := earlierEntry{key: s.keyOf(e)}
		if first, found := slices.BinarySearchFunc(s.earlier, wanted, byKey); found {
			if next := first + s.earlier[first].taken; next < len(s.earlier) && s.earlier[next].key == wanted.key {
				e.ID, e.replaces = s.earlier[next].id, s.earlier[next].size
				s.earlier[first].taken++
			}
		}
	}
	return s.add(e)
}

func byKey(a, b earlierEntry) int {
	return cmp.Or(cmp.Compare(a.key.Hi, b.key.Hi), cmp.Compare(a.key.Lo, b.key.Lo))
}

func (s *Store) keyOf(e *Entry) xxh3.Uint128 {
	s.key = s.key[:0]
	for _, text := range [...]string{e.Stream, e.Query, e.Origin} {
		s.key = append(append(s.key, text...), 0)
	}
	return xxh3.Hash128Seed(e.Bytes, xxh3.Hash(s.key))
}

func (s *Store) indexEarlier() error {
	earlier, scratch, seen := make([]earlierEntry, 0, s.Count), []byte(nil), preambles{}
	err := s.Flush()
	for e := range s.Entries(&err) {
		if !s.IsEarlier(e) {
			continue
		}
		found := earlierEntry{key: s.keyOf(e), id: e.ID}
		for piece := range s.Pieces(e, &err) {
			scratch = seen.appendFrame(scratch[:0], piece)
			found.size += int64(len(scratch))
		}
		earlier = append(earlier, found)
	}
	if err == nil {
		slices.SortFunc(earlier, func(a, b earlierEntry) int { return cmp.Or(byKey(a, b), cmp.Compare(a.id, b.id)) })
		s.earlier = earlier
	}
	return err
}

// Continue adds the next piece of an entry's bytes.
func (s *Store) Continue(piece *Entry) error {
	return s.add(&Entry{ID: piece.ID, Run: piece.Run, Bytes: piece.Bytes, Masked: piece.Masked, More: piece.More, piece: true})
}

// Put adds an entry during a rewrite. One without an ID gets the next.
func (s *Store) Put(e Entry) error {
	e.replaces = 0
	return s.add(&e)
}

// Copy puts one of old's entries, with all its pieces.
func (s *Store) Copy(old *View, e *Entry) (err error) {
	for piece := range old.Pieces(e, &err) {
		if err := s.Put(*piece); err != nil {
			return err
		}
	}
	return err
}

func (s *Store) add(e *Entry) error {
	if e.ID == 0 {
		e.ID = s.LastID + 1
	}
	before := len(s.unwritten)
	if s.Length == 0 {
		s.unwritten = append(s.unwritten, header...)
	}
	s.unwritten = s.preambles.appendFrame(s.unwritten, e)
	e.end = s.Length + int64(len(s.unwritten)-before)
	if s.pass(e); len(s.unwritten) >= 256<<10 {
		return s.Flush()
	}
	return nil
}

// Flush hands all entries to the operating system.
func (s *Store) Flush() (err error) {
	if len(s.unwritten) == 0 {
		return nil
	}
	if s.file == nil {
		if s.file, err = s.fs.OpenFile(s.path, os.O_RDWR|os.O_CREATE|os.O_TRUNC, 0o600); err != nil {
			return err
		}
	}
	if _, err = s.file.WriteAt(s.unwritten, s.Length-int64(len(s.unwritten))); err == nil {
		s.unwritten = s.unwritten[:0]
	}
	return err
}

// Sync makes the store durable up to a position that has been flushed, given that it is up to another.
func (s *Store) Sync(durable, at Position) error {
	newFile := durable.Generation != at.Generation || durable.Length == 0
	if at.Length == 0 || !newFile && at.Length == durable.Length {
		return nil
	}
	if err := s.file.Sync(); err != nil || !newFile {
		return err
	}
	return s.fs.SyncDir(filepath.Dir(s.path))
}

// Rewrite moves on to a generation that holds only what fill puts there. If it fails, nothing has changed.
func (s *Store) Rewrite(fill func(old *View) error) error {
	if err := s.Flush(); err != nil {
		return err
	}
	old, next := *s, Position{Generation: s.Generation + 1, LastID: s.LastID, Run: s.Run}
	*s = Store{View: View{Position: next, path: pathOf(s.dir, next.Generation)}, fs: s.fs, dir: s.dir, preambles: preambles{}}
	err := fill(&old.View)
	if err == nil {
		err = s.Flush()
	}
	if err == nil {
		return old.Close()
	}
	if s.file != nil {
		err = errors.Join(err, s.Close(), s.fs.Remove(s.path))
	}
	*s = old
	return err
}

// Purge removes the entries that a filter picks, and counts them.
func (s *Store) Purge(f Filter) (removed int64, err error) {
	if f.PicksAll() { // without reading, so that it also mends a damaged store
		removed = s.Count
		err = s.Rewrite(func(*View) error { return nil })
	} else if err = s.Damage; err == nil {
		removed, err = s.removeIf(f.Picker)
	}
	if err != nil {
		return 0, fmt.Errorf("nothing was purged: %w", err)
	}
	return removed, nil
}

func (s *Store) removeIf(picker func(*View) func(*Entry) bool) (removed int64, _ error) {
	err := s.Rewrite(func(old *View) (err error) {
		picks := picker(old)
		for e := range old.Entries(&err) {
			if picks(e) {
				removed++
			} else if err := s.Copy(old, e); err != nil {
				return err
			}
		}
		return err
	})
	return removed, err
}
