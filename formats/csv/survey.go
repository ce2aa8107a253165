package csv

import (
	"slices"
	"strings"

	"github.com/eventflux-go/eventflux/connector"
	"github.com/eventflux-go/eventflux/option"
	"github.com/eventflux-go/eventflux/vec"
)

// Table is how a file whose columns nobody has declared begins.
type Table struct {
	Delimiter byte
	// Rows has the fields of its first rows, less any titles above them.
	Rows [][]string
}

// Survey finds the table in the start of a file. It has the delimiter under which most rows agree on a width of
// several fields, and starts at the first row that is about that wide and is not a title padded to it.
func Survey(options option.Values, head []byte) (best Table, err error) {
	decoded, err := newDecoding(connector.DecodeConfig{Stream: connector.Stream{Options: options}})
	if err != nil {
		return best, err
	}
	d, bestVotes, bestWidth := decoded.(*decoding), -1, 0
	for _, delimiter := range []byte(d.delimiters) {
		rows, hint := d.firstRows(head, delimiter)
		if hint != "" && len(d.delimiters) > 1 && hint[0] != delimiter {
			continue
		}
		width, votes := usualWidth(rows)
		if first := tableStart(rows, width); first > 1 && first == len(rows)-1 || width == 1 {
			votes = 0 // one odd row does not make titles of all the others
		}
		if votes > bestVotes || votes == bestVotes && votes > 0 && width > bestWidth {
			titles := tableStart(rows, width) * vec.Bit(votes > 0)
			best, bestVotes, bestWidth = Table{delimiter, rows[titles:]}, votes, width
		}
	}
	return best, nil
}

// firstRows also returns what a spreadsheet's sep= line names.
func (d *decoding) firstRows(head []byte, delimiter byte) (rows [][]string, hint string) {
	for at := 0; at < len(head) && len(rows) < 2*maxTitleRows; {
		h, _ := d.read(head, at, delimiter, true)
		at = h.end + 1
		if named, ok := strings.CutPrefix(strings.Trim(h.line, `"`), "sep="); ok && rows == nil {
			hint = named
		} else if h.names != nil && strings.Trim(h.line, " "+usualDelimiters) != "" {
			rows = append(rows, h.names)
		}
	}
	return rows, hint
}

// usualWidth returns the width that most rows have, the greatest among equals, and how many have it.
func usualWidth(rows [][]string) (width, votes int) {
	counts := map[int]int{}
	for _, row := range rows {
		counts[len(row)]++
		if n := counts[len(row)]; n > votes || n == votes && len(row) > width {
			width, votes = len(row), n
		}
	}
	return width, votes
}

func tableStart(rows [][]string, width int) int {
	filled := func(row []string) (n int) {
		for _, field := range row {
			n += vec.Bit(strings.TrimSpace(field) != "")
		}
		return n
	}
	fullest := 0
	for _, row := range rows {
		fullest = max(fullest, min(filled(row), width))
	}
	return max(0, slices.IndexFunc(rows, func(row []string) bool {
		unnamedIndex := row[0] == "" && filled(row) == width-1 // as data frames are saved
		return 2*filled(row) > fullest || unnamedIndex
	}))
}

// Header returns the names in the header of an input that has the given layout, if it has one.
func Header(l connector.Layout) []string { return l.(*layout).names }
