package checkpoint

// Outline is as much of an app as it takes to tell what an edit does to its saved state.
type Outline struct {
	// Operators has those with state, by the name of their scope in the image.
	Operators map[string]Operator `json:"operators,omitempty"`
	Sources   map[string]Stream   `json:"sources,omitempty"`
	Sinks     map[string]Stream   `json:"sinks,omitempty"`
}

// Operator is a part of a query that has state.
type Operator struct {
	// Target is the stream that the query writes to, and At the query's file and line.
	Target string `json:"target"`
	At     string `json:"at"`
	Does   string `json:"does"`
}

// Stream is a source or a sink.
type Stream struct {
	Name      string `json:"name"`
	At        string `json:"at"`
	Extension string `json:"extension"`
	// Files has the paths or globs that it reads or writes, if any.
	Files  string `json:"files,omitempty"`
	Format string `json:"format"`

	// EventTime is the column that a source's watermark is about.
	EventTime string `json:"eventTime,omitempty"`

	// The rest is a sink's. Spelling is a digest of the options of its format.
	Envelope string `json:"envelope,omitempty"`
	Columns  string `json:"columns,omitempty"`
	Spelling string `json:"spelling,omitempty"`
}
