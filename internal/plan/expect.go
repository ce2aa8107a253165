package plan

import (
	"github.com/eventflux-go/eventflux/internal/diag"
)

// Test is what a test file adds to its app.
type Test struct {
	Expectations []*Expectation
	// Replays has the files that stand in for each source that is left.
	Replays map[*Stream]string
}

// Expectation says which rows a stream has by some point of the script.
type Expectation struct {
	Span   diag.Span
	Stream *Stream
	// After is the number of the script's actions that come before it, or [AfterInput].
	After int
	// The rows are constants, or else in a file of JSON lines. Answer is where that is written.
	Rows   []Row
	File   string
	Answer diag.Span
}

// AfterInput is the point at which all input has ended.
const AfterInput = -1
