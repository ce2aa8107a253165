package json

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"strings"

	"github.com/go-json-experiment/json/jsontext"

	"github.com/eventflux-go/eventflux/vec"
)

var (
	errCutShort = errors.New("invalid JSON: the record is cut short")
	errUnclosed = errors.New("invalid JSON: the array is not closed, so the input may be truncated")
	errBracket  = errors.New("invalid JSON: a bracket alone; records may span lines only if it is the input's first line")
	errReturn   = errors.New("invalid JSON: records are separated by a lone CR; end the lines with LF or CRLF")
)

// syntaxError says what is wrong with a record that the walker refused.
func (d *decoder) syntaxError(record string) error {
	switch strings.Trim(record, spaces) {
	case "":
		return errUnclosed
	case "[", "{":
		return errBracket
	}
	d.critic.Reset(bytes.NewBuffer(vec.ViewBytes(record)), jsontext.AllowDuplicateNames(true))
	var err error
	for done := false; !done && err == nil; done = d.critic.StackDepth() == 0 {
		if _, err = d.critic.ReadToken(); d.critic.StackDepth() > d.maxDepth {
			return fmt.Errorf("the record is nested more than %d levels deep", d.maxDepth)
		}
	}
	at, cause := d.critic.InputOffset(), "more text follows the record"
	switch syntax, found := errors.AsType[*jsontext.SyntacticError](err); {
	case errors.Is(err, io.ErrUnexpectedEOF):
		return errCutShort
	case found:
		at, cause = syntax.ByteOffset, syntax.Err.Error()
	case strings.HasPrefix(record[at:], "\r{"):
		return errReturn
	}
	return fmt.Errorf("invalid JSON at byte %d, %.16q: %s", at+1, record[at:], cause)
}
