package connector

import "github.com/eventflux-go/eventflux/option"

// Table is an extension that keeps a table's rows in an outside store. Its definitions can be checked
// and shown; no table can be opened in this build.
type Table struct {
	Name    string
	Doc     string
	Options option.Spec
	// Check finds the mistakes that no single option shows, without connecting. It may be nil.
	Check func(Stream) error
}
