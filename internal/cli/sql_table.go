package cli

import (
	"fmt"
	"os"
	"slices"
	"strconv"
	"strings"
	"sync"
	"time"
	"unicode"

	"github.com/dustin/go-humanize"
	"github.com/dustin/go-humanize/english"
	"github.com/jedib0t/go-pretty/v6/table"
	pretty "github.com/jedib0t/go-pretty/v6/text"
	"golang.org/x/term"

	"github.com/eventflux-go/eventflux/clock"
	"github.com/eventflux-go/eventflux/connector"
	"github.com/eventflux-go/eventflux/vec"
	"github.com/eventflux-go/eventflux/vec/text"
)

// cellFormat writes each row as a line of its cells, with a tab after each.
var cellFormat = &connector.Format{Name: "table", Encoding: func(c connector.EncodeConfig) (connector.Encoding, error) {
	return cellEncoding(c.Schema), nil
}}

type cellEncoding vec.Schema

func (cellEncoding) Header() []byte      { return nil }
func (cellEncoding) ContentType() string { return "text/tab-separated-values" }

func (schema cellEncoding) NewEncoder(clock.Clock) connector.Encoder {
	var e cellEncoder
	for _, f := range schema {
		e = append(e, text.NewPrinter(f.Type, text.SQL))
	}
	return e
}

type cellEncoder []*text.Printer

func (printers cellEncoder) Encode(r *connector.Records) {
	r.Data, r.Ends = r.Data[:0], r.Ends[:0]
	var value []byte
	for _, row := range r.Batch.Sel {
		for i, v := range r.Batch.Cols {
			if value = append(value[:0], "NULL"...); !v.IsNull(row) {
				value = printers[i].Append(value[:0], v, row)
			}
			r.Data = append(appendCell(r.Data, vec.View(value)), '\t')
		}
		r.Data = append(r.Data, '\n')
		r.Ends = append(r.Ends, len(r.Data))
	}
}

// appendCell spells out the characters that would move the cursor or turn the line around.
func appendCell(dst []byte, s string) []byte {
	for _, r := range s {
		if unicode.In(r, unicode.Cc, unicode.Bidi_Control, unicode.Zl, unicode.Zp) {
			dst = append(dst, strings.Trim(strconv.QuoteRuneToASCII(r), "'")...)
		} else {
			dst = append(dst, string(r)...)
		}
	}
	return dst
}

// A table is drawn a block of rows at a time, so that it never holds many and none waits long.
const (
	blockRows   = 1000
	blockWait   = 100 * time.Millisecond
	leastWidth  = 8 // to which a column is cut
	cellPadding = len(" | ")
)

// tableWriter draws the lines of a [cellEncoding]. Its columns only ever widen, and when they do the header comes again.
type tableWriter struct {
	schema vec.Schema

	mu      sync.Mutex
	waiting []table.Row
	timer   *time.Timer
	widths  []int // of the longest values so far
	shown   []int // as last drawn
	rows    int
	cut     bool // some value was too wide for the terminal
	err     error
}

func newTableWriter(schema vec.Schema) *tableWriter {
	return &tableWriter{schema: schema, widths: make([]int, len(schema))}
}

func (t *tableWriter) Write(lines []byte) (int, error) {
	t.mu.Lock()
	defer t.mu.Unlock()
	for line := range strings.Lines(string(lines)) {
		if t.waiting = append(t.waiting, t.row(strings.Split(line, "\t"))); len(t.waiting) == blockRows {
			t.draw()
		}
	}
	if t.timer == nil {
		t.timer = time.AfterFunc(blockWait, func() {
			t.mu.Lock()
			defer t.mu.Unlock()
			if t.timer = nil; len(t.waiting) > 0 {
				t.draw()
			}
		})
	}
	return len(lines), t.err
}

func (t *tableWriter) row(cells []string) (row table.Row) {
	for i, cell := range cells[:len(t.widths)] {
		row, t.widths[i] = append(row, cell), max(t.widths[i], pretty.StringWidthWithoutEscSequences(cell))
	}
	return row
}

func (t *tableWriter) draw() {
	var names []string
	for _, f := range t.schema {
		names = append(names, string(appendCell(nil, f.Name)))
	}
	header, widths := t.row(names), t.fit()
	block := table.NewWriter()
	style := table.StyleLight
	style.Format.Header, style.Options.DrawBorder = pretty.FormatDefault, false
	block.SetStyle(style)
	block.SuppressTrailingSpaces()
	var columns []table.ColumnConfig
	for i, width := range widths {
		column := table.ColumnConfig{Number: i + 1, WidthMin: width, WidthMax: width, Align: pretty.AlignLeft}
		column.WidthMaxEnforcer = func(cell string, width int) string { return pretty.Snip(cell, width, "…") }
		if t.schema[i].Type.Kind.IsNumber() {
			column.Align, column.AlignHeader = pretty.AlignRight, pretty.AlignRight
		}
		columns = append(columns, column)
	}
	if block.SetColumnConfigs(columns); !slices.Equal(t.shown, widths) {
		block.AppendHeader(header)
	}
	block.AppendRows(t.waiting)
	gap := strings.Repeat("\n", vec.Bit(t.shown != nil && !slices.Equal(t.shown, widths)))
	t.rows, t.waiting, t.shown = t.rows+len(t.waiting), nil, widths
	if t.err == nil {
		_, t.err = fmt.Println(gap + block.Render())
	}
}

// fit narrows the widest columns until a row fits the terminal, if there is one. It cuts no number or time.
func (t *tableWriter) fit() []int {
	widths := slices.Clone(t.widths)
	room, _, err := term.GetSize(int(os.Stdout.Fd()))
	if err != nil || room == 0 {
		return widths
	}
	for i, width := range widths {
		widths[i] = min(width, room)
	}
	excess := -room
	for _, width := range widths {
		excess += width + cellPadding
	}
	for ; excess > 0; excess-- {
		widest, most := -1, leastWidth
		for i, width := range widths {
			if width > most && t.schema[i].Type.Kind.Storage() == vec.Strings {
				widest, most = i, width
			}
		}
		if widest < 0 {
			break
		}
		widths[widest]--
	}
	t.cut = t.cut || !slices.Equal(widths, t.widths)
	return widths
}

func (t *tableWriter) close() error {
	t.mu.Lock()
	defer t.mu.Unlock()
	if len(t.waiting) > 0 || t.shown == nil {
		t.draw()
	}
	footer := humanize.Comma(int64(t.rows)) + " " + english.PluralWord(t.rows, "row", "")
	if t.cut {
		footer += "; --output json shows long values whole"
	}
	if t.err == nil {
		_, t.err = fmt.Printf("(%s)\n", footer)
	}
	return t.err
}
