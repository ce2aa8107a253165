// Package file reads and writes files, exactly once.
package file

import (
	"errors"
	"math"
	"strings"

	"github.com/eventflux-go/eventflux/option"
)

var formats = []string{"json", "csv", "xml", "bytes", "avro", "parquet"}

func pathOption(doc string) option.Option[string] {
	return option.New("file.path", doc, "a path", func(text string) (string, error) {
		if text == "" {
			return "", errors.New("expected a path")
		}
		return text, nil
	}).Required()
}

// Options of the source.
var (
	readPath = pathOption("The file to read, or a glob. Names that end in .gz or .zst are decompressed.")

	skipLines = option.Int("file.skip.lines", "Lines to pass over at the top of each file, before any header.",
		0, math.MaxInt32).Default("0")
	follow = option.Bool("file.follow",
		"Read without end: as files grow, across rotation and truncation, and as new ones match the glob.").
		Default("false")
	startPosition = option.Enum("file.start.position",
		"Where a first run starts in the files that exist. The end needs file.follow.", "beginning", "end").
		Default("beginning")
	pollInterval = option.Duration("file.poll.interval.ms", "How often to look for more lines and files.").
			Default("500")
	requireExists = option.Bool("file.require.exists", "Stop the start if no file matches. False waits for one.").
			Default("true")
)

type writeMode string

const (
	appending   writeMode = "append"
	overwriting writeMode = "overwrite"
)

// Options of the sink.
var (
	writePath = pathOption("The file to write. A name that ends in .gz or .zst is compressed. " +
		"{{column}}, {{column:yyyy-MM-dd}} and {{_timestamp:yyyy-MM-dd}} choose a file for each row.")

	mode = option.Enum("file.mode", "What to do with a file that already has content. With no mode, "+
		"the app's own earlier output is replaced and any other file is refused.", appending, overwriting)
	appendFlag = option.Bool("file.append", "True means the same as file.mode = append.")

	rotateSize = option.Size("file.rotate.size.bytes", "Roll the file before a row takes it past this size. 0 is off.").
			Default("0")
	rotateInterval = option.Duration("file.rotate.interval.ms", "Roll the file this long after its first row. 0 is off.").
			Default("0")
	rotateCompression = option.Enum("file.rotate.compression", "How rolled files are compressed.", "none", "zstd").
				Default("none")
	maxOpen = option.Int("file.max.open.files", "The most files that a path with {{...}} keeps open.", 1, 1<<16).
		Default("64")
)

func modeOf(v option.Values) writeMode {
	if appendFlag.Get(v) {
		return appending
	}
	return mode.Get(v)
}

func rotates(v option.Values) bool { return rotateSize.Get(v) > 0 || rotateInterval.Get(v) > 0 }

// namesDevice reports whether a path is a stream even if, like /dev/stdout, it may lead to a regular file.
func namesDevice(path string) bool {
	return strings.HasPrefix(path, "/dev/") && !strings.HasPrefix(path, "/dev/shm/") ||
		strings.HasPrefix(path, "/proc/self/fd/")
}
