package errstore

import (
	"bufio"
	"encoding/binary"
	"encoding/json"
	"errors"
	"fmt"
	"hash/crc32"
	"io"
	"iter"
	"math"
	"os"
	"path/filepath"

	"github.com/eventflux-go/eventflux/vfs"
)

// The store is one file that only grows: the header, and then for each entry the length of its JSON, the
// length of its bytes and the CRC-32C of both, as little-endian 32-bit numbers, followed by those two.
const (
	fileName   = "errors"
	header     = "eventflux errors 1\n"
	frameBytes = 12
)

var castagnoli = crc32.MakeTable(crc32.Castagnoli)

// Position is how far a store had come. A checkpoint holds one, and recovery cuts the store back to it.
type Position struct {
	Length int64 `json:"length"`
	LastID int64 `json:"lastID"`
	// Open says that entries past Length are to be kept, because their input cannot be read again.
	Open bool `json:"open,omitempty"`
}

// Store appends entries. Only Sync may overlap with its other methods.
type Store struct {
	fs     vfs.FS
	dir    string
	file   vfs.File
	writer *bufio.Writer
	at     Position
}

// Open opens the store in a state folder, and rolls it back to a position.
func Open(fsys vfs.FS, dir string, at Position) (_ *Store, err error) {
	file, err := fsys.OpenFile(filepath.Join(dir, fileName), os.O_RDWR|os.O_CREATE, 0o600)
	if err != nil {
		return nil, err
	}
	s := &Store{fs: fsys, dir: dir, file: file, writer: bufio.NewWriterSize(file, 64<<10), at: at}
	if err := s.rollBack(); err != nil {
		return nil, errors.Join(err, file.Close())
	}
	return s, nil
}

func (s *Store) rollBack() error {
	if s.at.Open {
		for entry, end := range s.scan(math.MaxInt64, new(error)) { // a torn end is expected after a crash
			s.at.Length, s.at.LastID = max(s.at.Length, end), max(s.at.LastID, entry.ID)
		}
		s.at.Open = false
	}
	info, err := s.file.Stat()
	if err != nil {
		return err
	}
	if info.Size() < s.at.Length {
		return fmt.Errorf("the error store %s is shorter than its checkpoint says: restore it, or remove the state folder", s.Path())
	}
	if err := s.file.Truncate(s.at.Length); err != nil {
		return err
	}
	_, err = s.file.Seek(s.at.Length, io.SeekStart)
	return err
}

// Path returns the name of the store's file.
func (s *Store) Path() string { return filepath.Join(s.dir, fileName) }

// Position returns how far the store has come.
func (s *Store) Position() Position { return s.at }

// Add appends an entry, and gives it an ID unless it goes on from an earlier one.
func (s *Store) Add(e *Entry) error {
	if e.ID == 0 {
		s.at.LastID++
		e.ID = s.at.LastID
	}
	meta, err := json.Marshal(e)
	if err != nil {
		return err
	}
	var frame []byte
	if s.at.Length == 0 {
		frame = []byte(header)
	}
	frame = binary.LittleEndian.AppendUint32(frame, uint32(len(meta)))
	frame = binary.LittleEndian.AppendUint32(frame, uint32(len(e.Bytes)))
	frame = binary.LittleEndian.AppendUint32(frame, crc32.Update(crc32.Checksum(meta, castagnoli), castagnoli, e.Bytes))
	for _, part := range [][]byte{frame, meta, e.Bytes} {
		if _, err := s.writer.Write(part); err != nil {
			return err
		}
		s.at.Length += int64(len(part))
	}
	return nil
}

// Flush hands all entries to the operating system.
func (s *Store) Flush() error { return s.writer.Flush() }

// Sync makes the entries that were flushed durable.
func (s *Store) Sync() error { return s.file.Sync() }

// Close closes the store.
func (s *Store) Close() error { return errors.Join(s.Flush(), s.file.Close()) }

// Entries yields the entries that were flushed, oldest first, and then sets err.
func (s *Store) Entries(err *error) iter.Seq[*Entry] {
	return func(yield func(*Entry) bool) {
		for entry := range s.scan(s.at.Length, err) {
			if !yield(entry) {
				return
			}
		}
	}
}

// scan yields the entries in the first length bytes, each with the offset of its end.
func (s *Store) scan(length int64, failure *error) iter.Seq2[*Entry, int64] {
	return func(yield func(*Entry, int64) bool) {
		in, offset := bufio.NewReader(io.NewSectionReader(s.file, 0, length)), int64(0)
		read := func(n uint32) []byte {
			data, err := io.ReadAll(io.LimitReader(in, int64(n))) // not allocated at once, as n may be damaged
			if offset += int64(len(data)); err == nil && len(data) < int(n) {
				err = io.ErrUnexpectedEOF
			}
			*failure = errors.Join(*failure, err)
			return data
		}
		damaged := func() { *failure = fmt.Errorf("the error store %s is damaged near byte %d", s.Path(), offset) }
		if length > 0 && string(read(uint32(len(header)))) != header {
			damaged()
			return
		}
		for offset < length {
			frame := read(frameBytes)
			if *failure != nil {
				return
			}
			meta, entry := read(binary.LittleEndian.Uint32(frame)), &Entry{}
			entry.Bytes = read(binary.LittleEndian.Uint32(frame[4:]))
			sum := crc32.Update(crc32.Checksum(meta, castagnoli), castagnoli, entry.Bytes)
			if *failure != nil || sum != binary.LittleEndian.Uint32(frame[8:]) || json.Unmarshal(meta, entry) != nil {
				damaged()
				return
			}
			if !yield(entry, offset) {
				return
			}
		}
	}
}
