package file

import (
	"bytes"
	"context"
	"errors"
	"io"
	"io/fs"
	"os"
	"slices"

	"github.com/eventflux-go/eventflux/connector"
)

// follower reads the files that bear one path, one after another, as rotation replaces them.
//
// Invariant: at is just past the last record given out, in the file that has that content, whatever it
// is called by now. A file is left only when a later one has content, since its writer may lag the rename.
type follower struct {
	*source
	path     string
	history  []found // rolled copies to begin with, if there is no position
	at, told place
	current  *growing // nil until the file that at means has been found
	line     int64    // of the next record, if the engine cannot know it
	skipping fs.FileInfo
	loading  bool
}

// followed returns a partition that follows path. With no position it begins with the rolled copies
// in history, or else passes over what the file held when it was as skipped describes.
func (s *source) followed(path string, history []found, skipped fs.FileInfo) connector.Partition {
	open := func(_ context.Context, position connector.Position) (connector.Reader, error) {
		at, err := parsePlace(position)
		if err != nil {
			return nil, about(path, err)
		}
		f := &follower{source: s, path: path, at: at, told: at, loading: s.Loading}
		if len(position) == 0 {
			f.history, f.skipping = oldestFirst(history), skipped
		}
		return f, nil
	}
	return connector.Partition{Name: path, Live: true, CatchesUp: s.Loading, Open: open}
}

func (f *follower) Read(ctx context.Context, chunk *connector.Chunk) error {
	for ctx.Err() == nil {
		got, err := f.step(chunk)
		switch {
		case err != nil:
			return about(f.path, err)
		case got == records && f.skipping != nil:
			f.line = max(f.line, chunk.Line) + int64(bytes.Count(chunk.Data, []byte{'\n'}))
			continue
		case got == progress:
			continue
		case got == nothing && f.skipping != nil && f.current != nil:
			f.skipping, f.current.limit = nil, noLimit
			fallthrough
		case got == nothing && (f.at != f.told || f.loading): // saved, so that a restart finds this file even if it is rolled
			*chunk = connector.Chunk{Data: chunk.Data[:0], Position: chunk.Position, Origin: f.path, Line: f.line, CaughtUp: f.loading}
			f.loading = false
		case got == nothing:
			f.skipping = nil
			if err := f.pause(ctx); err != nil {
				return err
			}
			continue
		case chunk.Line == 0:
			chunk.Line = f.line
			fallthrough
		default:
			f.line = 0
		}
		chunk.Position, f.told = f.at.appendTo(chunk.Position), f.at
		return nil
	}
	return context.Cause(ctx)
}

// result is what one step came to.
type result uint8

const (
	nothing  result = iota // there is no more to read for now
	progress               // there are no records yet, but another step may find some
	records
)

func (f *follower) step(chunk *connector.Chunk) (result, error) {
	if f.current == nil {
		return f.find()
	}
	switch err := f.current.splitter.Read(chunk); {
	case err == nil:
		f.at.mark = f.current.splitter.Mark()
		return records, nil
	case errors.Is(err, connector.ErrChanged): // truncated; a copy may hold the rest
		return progress, f.Close()
	case errors.Is(err, errCaughtUp), errors.Is(err, io.EOF), errors.Is(err, io.ErrUnexpectedEOF) && !f.current.final:
		return f.moveOn()
	default:
		return nothing, err
	}
}

// moveOn goes to the file after the current one, if there is one.
func (f *follower) moveOn() (result, error) {
	if info, err := f.FS.Stat(f.path); err == nil && (found{f.path, info}).inode() == f.at.inode {
		if codecOf(f.path) != plain && info.Size() != f.current.Size() { // a decompressor cannot go on from its end
			return progress, f.Close()
		}
		if f.at.mark.Length == 0 { // nothing read would show a truncation, so find has to look out for it
			return nothing, f.Close()
		}
		return nothing, nil
	}
	family, err := f.family()
	later, listed := f.later(family)
	switch {
	case err != nil || len(later) == 0 && (len(family) > 0 || !f.current.deleted()):
		return nothing, err
	case !f.current.final:
		f.current.final = true // it is read once more, to its real end and with its unfinished line
		return progress, nil
	case len(later) == 0: // nothing is left to tell a new file from
		f.at = place{}
		return progress, f.Close()
	case !listed: // the next may be this one again, compressed or saved anew
		if ok, err := f.try(later[0], f.at.mark); ok || err != nil {
			return progress, err
		}
	}
	_, err = f.try(later[0], connector.Mark{})
	return progress, err
}

// family returns the rolled copies, oldest first, and then the file that has the path now.
func (f *follower) family() ([]found, error) {
	// The path is looked at first, so that a rotation in between lists a file twice rather than never.
	info, err := f.FS.Stat(f.path)
	if unlessMissing(err) != nil {
		return nil, err
	}
	files, listErr := beside(f.FS, f.path, func(path string) bool { return parseRolled(path).from == f.path })
	files = oldestFirst(files)
	live := found{f.path, info}
	if err == nil && !slices.ContainsFunc(files, func(file found) bool { return file.inode() == live.inode() }) {
		files = append(files, live)
	}
	return files, listErr
}

// later returns the files of the family that come after the one being read and have content, and
// whether that one is still among them.
func (f *follower) later(family []found) (later []found, listed bool) {
	i := slices.IndexFunc(family, func(file found) bool { return f.current != nil && file.inode() == f.at.inode })
	return slices.DeleteFunc(family[i+1:], func(file found) bool {
		return file.Size() == 0 || i < 0 && file.path != f.path && file.modified() <= f.at.modified
	}), i >= 0
}

// find opens the file that the position means, or failing that the first that came after it.
func (f *follower) find() (result, error) {
	info, err := f.FS.Stat(f.path)
	live := found{f.path, info}
	switch first := f.at == (place{}); {
	case unlessMissing(err) != nil:
		return nothing, err
	case first && len(f.history) > 0:
		oldest := f.history[0]
		f.history = f.history[1:]
		_, err := f.try(oldest, connector.Mark{})
		return progress, err
	case first && err != nil:
		return nothing, nil
	case first || err == nil && live.inode() == f.at.inode && (f.at.mark.Length > 0 || live.modified() == f.at.modified):
		if ok, err := f.try(live, f.at.mark); ok || first || err != nil {
			return progress, err
		}
	}
	return f.search()
}

// search is find for a file that has been rolled, or may have been.
func (f *follower) search() (result, error) {
	family, err := f.family()
	if err != nil {
		return nothing, err
	}
	candidates, err := beside(f.FS, f.path, func(string) bool { return true })
	if err != nil {
		return nothing, err
	}
	candidates = slices.DeleteFunc(candidates, func(file found) bool { return file.inode() != f.at.inode })
	later, _ := f.later(slices.Clone(family))
	if f.at.mark.Length > 0 { // content can tell a copy
		slices.Reverse(family)
		candidates = append(candidates, family...)
	} else if len(later) > 0 && codecOf(later[0].path) == plain && len(candidates) > 0 && candidates[0].path == f.path {
		candidates = later[:1] // it may have been filled, copied and truncated since it was seen empty
	}
	for _, file := range candidates {
		if ok, err := f.try(file, f.at.mark); ok || err != nil {
			return progress, err
		}
	}
	if len(later) == 0 {
		return nothing, nil
	}
	f.Log.Warn("the followed file was truncated or replaced, and no copy is beside it to give any unread lines",
		"path", f.path)
	_, err = f.try(later[0], connector.Mark{})
	return progress, err
}

// try makes file the current one, at mark. It reports false if the file has been renamed since it was
// found, or is not what mark was made in.
func (f *follower) try(file found, mark connector.Mark) (ok bool, err error) {
	opened, err := f.FS.OpenFile(file.path, os.O_RDONLY, 0)
	if err != nil {
		return false, unlessMissing(err)
	}
	g := &growing{file: opened, limit: noLimit}
	if g.FileInfo, err = opened.Stat(); err != nil || (found{file.path, g.FileInfo}).inode() != file.inode() {
		return false, errors.Join(err, opened.Close())
	}
	if f.skipping != nil && (found{f.path, f.skipping}).inode() == file.inode() {
		g.limit = f.skipping.Size()
	} else {
		f.skipping = nil
	}
	var input io.Reader = g
	if codecOf(file.path) != plain {
		input = content(file.path, opened)
	}
	g.splitter = f.splitter(file.path, input)
	if err := g.splitter.Resume(mark); err != nil {
		if _, failedRead := errors.AsType[*fs.PathError](err); !failedRead {
			err = nil
		}
		return false, errors.Join(err, opened.Close())
	}
	err = f.Close()
	f.current, f.at = g, place{mark: mark, inode: file.inode(), modified: file.modified()}
	return true, err
}

// Close closes the current file. A further step would find it again.
func (f *follower) Close() error {
	g := f.current
	if f.current = nil; g == nil {
		return nil
	}
	return g.file.Close()
}
