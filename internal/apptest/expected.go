package apptest

import (
	"bytes"
	stdjson "encoding/json"
	"errors"
	"fmt"
	"io"
	"os"
	"slices"

	"github.com/eventflux-go/eventflux/connector"
	"github.com/eventflux-go/eventflux/formats/json"
)

const (
	longestRecord, deepestRecord = 16 << 20, 128
	chunkSize                    = 64 << 10
)

// readFile returns the records of a JSON file in our own spelling. One that could not be a row stays as it is, and so
// does one that is among the actual rows, since a JSON column is written as a string and would be read as one.
func (s *speller) readFile(path string, actual []string) (records []string, err error) {
	isActual := map[string]bool{}
	for _, record := range actual {
		isActual[record] = true
	}
	content, err := os.ReadFile(path)
	if err != nil {
		return nil, err
	}
	decoding, err := json.Format.Decoding(connector.DecodeConfig{
		Stream: connector.Stream{Schema: s.schema}, MaxDepth: deepestRecord, Envelope: connector.Plain,
	})
	if err != nil {
		return nil, err
	}
	splitter := connector.NewSplitter(connector.SourceConfig{Decoding: decoding, MaxRecord: longestRecord}, path, bytes.NewReader(content))
	decoder := decoding.NewDecoder(slices.Repeat([]connector.Need{connector.NeedNow}, len(s.schema)))
	for {
		chunk := connector.Chunk{Data: make([]byte, 0, chunkSize)}
		if err := splitter.Read(&chunk); errors.Is(err, io.EOF) {
			return records, nil
		} else if err != nil {
			return nil, err
		} else if chunk.Oversized {
			return nil, fmt.Errorf("record %d of %s is longer than %d MiB", len(records)+1, path, longestRecord>>20)
		}
		for data := chunk.Data; len(data) > 0; {
			d := decoder.Decode(data, chunk.Layout, 1)
			for _, span := range d.Spans {
				switch record := data[span.Start:span.End]; {
				case len(d.Rejects) > 0 && d.Rejects[0].Malformed:
					return nil, fmt.Errorf("record %d of %s is not JSON: %w", len(records)+1, path, d.Rejects[0].Cause)
				case len(d.Rejects) > 0 || isActual[string(record)] || !s.knowsKeysOf(record):
					records = append(records, string(record))
				default:
					records = append(records, s.row(&d.Batch, 0).json)
				}
			}
			data = data[d.Consumed:]
		}
	}
}

// knowsKeysOf reports whether each key of a record is a column. A source would pass over the others.
func (s *speller) knowsKeysOf(record []byte) bool {
	var fields map[string]stdjson.RawMessage
	err := stdjson.Unmarshal(record, &fields)
	for key := range fields {
		if s.schema.Index(key) < 0 {
			return false
		}
	}
	return err == nil
}
