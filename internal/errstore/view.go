package errstore

import (
	"bufio"
	"encoding/binary"
	"errors"
	"fmt"
	"hash/crc32"
	"io"
	"iter"
	"os"
	"path/filepath"
	"slices"

	"github.com/eventflux-go/eventflux/vfs"
)

// Position is how far a store had come. A checkpoint holds one, and recovery cuts the store back to it.
type Position struct {
	Generation int64 `json:"generation"`
	Length     int64 `json:"length"`
	// Dead is the part of Length that is entries which a later run has replaced.
	Dead   int64 `json:"dead,omitempty"`
	Count  int64 `json:"count"`
	LastID int64 `json:"lastID"`
	Run    int64 `json:"run"`
	// Open says that entries past Length are to be kept, because their input cannot be read again.
	Open bool `json:"open,omitempty"`
}

// Size returns the bytes that the entries take.
func (p Position) Size() int64 { return p.Length - p.Dead }

func (p *Position) pass(e *Entry) {
	p.Length, p.Dead, p.LastID, p.Run = e.end, p.Dead+e.replaces, max(p.LastID, e.ID), max(p.Run, e.Run)
	if !e.piece && e.replaces == 0 {
		p.Count++
	}
}

const filePrefix = "errors-"

func pathOf(dir string, generation int64) string {
	return filepath.Join(dir, fmt.Sprint(filePrefix, generation))
}

// View reads a store up to a position.
type View struct {
	Position
	path string
	file vfs.File // nil if the store is empty
}

// OpenView opens a store for reading. It needs no lock, since what lies before a position never changes.
func OpenView(fsys vfs.FS, dir string, at Position) (*View, error) {
	v := &View{Position: at, path: pathOf(dir, at.Generation)}
	return v, v.open(fsys, os.O_RDONLY)
}

func (v *View) open(fsys vfs.FS, flag int) (err error) {
	extend := v.Open
	v.Open = false
	if v.file, err = fsys.OpenFile(v.path, flag, 0); errors.Is(err, os.ErrNotExist) && v.Length == 0 {
		return nil
	} else if errors.Is(err, os.ErrNotExist) {
		return v.damaged("is missing")
	} else if err != nil {
		return err
	}
	info, err := v.file.Stat()
	if err == nil && info.Size() < v.Length {
		err = v.damaged("is shorter than its checkpoint says")
	} else if err == nil && extend {
		for e := range v.frames(v.Length, info.Size(), &err) {
			v.pass(e)
		}
		if errors.Is(err, ErrDamaged) { // a crash leaves a torn end
			err = nil
		}
	}
	if err != nil {
		return errors.Join(err, v.Close())
	}
	return nil
}

// ErrDamaged is the error of a store that is not as it was written.
var ErrDamaged = errors.New("restore the state folder from a copy, or give up what the store holds with " +
	"`eventflux errors purge --all`")

func (v *View) damaged(how string) error {
	return fmt.Errorf("the error store %s %s: %w", v.path, how, ErrDamaged)
}

// Close closes the file.
func (v *View) Close() error {
	file := v.file
	if v.file = nil; file == nil {
		return nil
	}
	return file.Close()
}

// IsEarlier reports whether the app has started afresh since an entry was kept.
func (v *View) IsEarlier(e *Entry) bool { return e.Run < v.Run }

// Entries yields the entries in the order that they were kept, and sets err if it cannot go on. Each entry,
// and its bytes, last until the next.
func (v *View) Entries(err *error) iter.Seq[*Entry] {
	return func(yield func(*Entry) bool) {
		var replaced []int64
		if v.Dead > 0 {
			for e := range v.frames(0, v.Length, new(error)) { // the second pass reports any failure
				if e.replaces > 0 {
					replaced = append(replaced, e.ID)
				}
			}
		}
		slices.Sort(replaced)
		for e := range v.frames(0, v.Length, err) {
			if _, twice := slices.BinarySearch(replaced, e.ID); !e.piece && (e.replaces > 0 || !twice) && !yield(e) {
				return
			}
		}
	}
}

// Pieces yields an entry, and then each piece that its bytes go on in.
func (v *View) Pieces(first *Entry, err *error) iter.Seq[*Entry] {
	return func(yield func(*Entry) bool) {
		if !yield(first) || !first.More {
			return
		}
		for e := range v.frames(first.end, v.Length, err) {
			if e.piece && e.ID == first.ID && e.Run == first.Run && (!yield(e) || !e.More) {
				return
			}
		}
	}
}

// frames yields the frames between two offsets.
func (v *View) frames(offset, end int64, failure *error) iter.Seq[*Entry] {
	return func(yield func(*Entry) bool) {
		in := bufio.NewReaderSize(io.NewSectionReader(v.file, offset, end-offset), int(min(end-offset, 64<<10)))
		var data []byte
		var err error
		read := func(n int64) bool {
			if n > end-offset { // so that a damaged length allocates no more than the file holds
				return false
			}
			data = slices.Grow(data[:0], int(n))[:n]
			_, err = io.ReadFull(in, data)
			offset += n
			return err == nil
		}
		start, e, seen := offset, &Entry{}, preambles{}
		sound := offset > 0 || end == 0 || read(int64(len(header))) && string(data) == header
		for sound && offset < end {
			if start, sound = offset, read(frameBytes); !sound {
				break
			}
			length, sum := binary.LittleEndian.Uint32(data), binary.LittleEndian.Uint32(data[4:])
			sound = read(int64(length)) && crc32.Checksum(data, castagnoli) == sum && seen.parse(data, e)
			if e.end = offset; sound && !yield(e) {
				return
			}
		}
		if err != nil {
			*failure = fmt.Errorf("cannot read the error store %s: %w", v.path, err)
		} else if !sound {
			*failure = v.damaged(fmt.Sprintf("is damaged at byte %d", start))
		}
	}
}
