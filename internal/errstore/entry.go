// Package errstore keeps the rows that failed, with their bytes, their place and the cause.
package errstore

import "time"

// Kind says at which stage a row failed.
type Kind string

// The kinds, as a dead letter's errorType spells them.
const (
	ParseError      Kind = "ParseError"
	MappingError    Kind = "MappingError"
	ProcessingError Kind = "ProcessingError"
	LateEvent       Kind = "LateEvent"
	SinkError       Kind = "SinkError"
)

// Form says what an entry's bytes are.
type Form string

// The forms.
const (
	// Record is a source's record, as it was read.
	Record Form = "record"
	// Row is a row of the entry's stream, as a JSON object.
	Row Form = "row"
	// Partial is a row from within a query, as a JSON object, or the text of a row of VALUES.
	Partial Form = "partial"
	// Encoded is what a sink was to deliver.
	Encoded Form = "encoded"
)

// Entry is one failure.
type Entry struct {
	// ID is given by the store, and is never used again.
	ID     int64     `json:"id"`
	Time   time.Time `json:"time"`
	Kind   Kind      `json:"kind"`
	Stream string    `json:"stream"`
	// Query names the query that failed, if one did.
	Query    string `json:"query,omitempty"`
	Origin   string `json:"origin,omitempty"`
	Line     int64  `json:"line,omitempty"`
	Cause    string `json:"cause"`
	Attempts int    `json:"attempts"`
	Form     Form   `json:"form"`
	// More says that the bytes go on in a later entry with the same ID, as those of an oversized record do.
	More  bool   `json:"more,omitempty"`
	Bytes []byte `json:"-"`
}
