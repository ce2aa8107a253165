package connector

import (
	"encoding/binary"
	"errors"
	"hash/crc32"
	"io"
)

// sampleSize is how much of each end a [Mark] vouches for. It is part of stored positions.
const sampleSize = 1024

var castagnoli = crc32.MakeTable(crc32.Castagnoli)

// Mark is a place in a stream of bytes, with enough of a checksum to know the stream again. The zero
// Mark is the start of any stream.
type Mark struct {
	Length int64 `json:"length"`
	// Sum is the CRC-32C of the first and then the last 1,024 bytes before the place.
	Sum uint32 `json:"sum"`
}

// Trail follows a stream of bytes in constant memory, to give its [Mark]. The zero value is at the start.
type Trail struct {
	length     int64
	head, tail []byte
}

// TrailAt returns the trail of a file's first length bytes, or [ErrChanged] if it has fewer.
func TrailAt(file io.ReaderAt, length int64) (Trail, error) {
	size := min(length, sampleSize)
	t := Trail{length, make([]byte, size), make([]byte, size)}
	_, err := file.ReadAt(t.head, 0)
	if err == nil {
		_, err = file.ReadAt(t.tail, length-size)
	}
	if errors.Is(err, io.EOF) {
		err = ErrChanged
	}
	return t, err
}

// Add moves the trail past p.
func (t *Trail) Add(p []byte) {
	t.length += int64(len(p))
	t.head = append(t.head, p[:min(len(p), sampleSize-len(t.head))]...)
	p = p[max(0, len(p)-sampleSize):]
	kept := copy(t.tail, t.tail[max(0, len(t.tail)+len(p)-sampleSize):])
	t.tail = append(t.tail[:kept], p...)
}

// Mark returns the place that the trail has reached.
func (t *Trail) Mark() Mark {
	return Mark{t.length, crc32.Update(crc32.Checksum(t.head, castagnoli), castagnoli, t.tail)}
}

// ErrChanged says that an input does not hold the bytes that a [Mark] was made from.
var ErrChanged = errors.New("it has been replaced or shortened")

// ErrPosition is the error for a position that is damaged, or that a later release wrote.
var ErrPosition = errors.New("the saved position is not in a format that this release knows")

// AppendNumbers appends a position that is a version byte and then big-endian 64-bit numbers.
func (p Position) AppendNumbers(version byte, numbers ...uint64) Position {
	p = append(p, version)
	for _, n := range numbers {
		p = binary.BigEndian.AppendUint64(p, n)
	}
	return p
}

// Numbers reads what [Position.AppendNumbers] wrote. An empty position leaves the numbers alone.
func (p Position) Numbers(version byte, numbers ...*uint64) error {
	if len(p) == 0 {
		return nil
	}
	if p[0] != version || len(p) != 1+8*len(numbers) {
		return ErrPosition
	}
	for i, n := range numbers {
		*n = binary.BigEndian.Uint64(p[1+8*i:])
	}
	return nil
}
