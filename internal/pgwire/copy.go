package pgwire

import (
	"bytes"
	"context"
	"fmt"
	"io"
	"slices"
	"strings"

	"github.com/jackc/pgx/v5/pgproto3"

	"github.com/eventflux-go/eventflux/connector"
	"github.com/eventflux-go/eventflux/internal/session"
	"github.com/eventflux-go/eventflux/internal/sql"
	"github.com/eventflux-go/eventflux/vec"
)

// dialect is how a COPY spells its rows.
type dialect struct {
	csv, binary, header bool
	delimiter, quote    byte
	null                string
	// atomic says that all rows are checked before any enters the app.
	atomic bool
}

const (
	binarySignature = "PGCOPY\n\xff\r\n\x00"
	// endMarker is a line that older clients send after the rows.
	endMarker = `\.`
	// marks has what may be a delimiter or a quote.
	marks = "\t !\"#$%&'()*+,-/:;<=>?@[]^_`{|}~\x01\x1f"
)

func dialectOf(options []*sql.Option, inward bool) (d dialect, err error) {
	given := map[string]*sql.Option{}
	for _, o := range options {
		given[o.Key] = o
	}
	take := func(key, otherwise string, valid func(string) bool) string {
		o := given[key]
		if delete(given, key); o == nil {
			return otherwise
		} else if !valid(o.Value) {
			err = session.ErrorAt(session.Unsupported, o.ValueSpan, "this %s is not supported", strings.ToUpper(key))
			return otherwise
		}
		return o.Value
	}
	oneOf := func(choices ...string) func(string) bool {
		return func(value string) bool { return slices.Contains(choices, strings.ToLower(value)) }
	}
	flag := func(key, otherwise string) bool {
		return oneOf("true", "on", "1")(take(key, otherwise, oneOf("true", "on", "1", "false", "off", "0")))
	}
	isMark := func(value string) bool { return len(value) == 1 && strings.Contains(marks, value) }

	format := strings.ToLower(take("format", "text", oneOf("text", "csv", "binary")))
	d = dialect{csv: format == "csv", binary: format == "binary", delimiter: '\t', null: `\N`}
	take("encoding", "", oneOf("utf8", "utf-8"))
	d.atomic = inward && flag("atomic", "on")
	if d.csv {
		d.delimiter, d.null, d.quote = ',', "", take("quote", `"`, isMark)[0]
		take("escape", "", oneOf(string(d.quote)))
	}
	if !d.binary {
		d.delimiter = take("delimiter", string(d.delimiter), func(v string) bool { return isMark(v) && v[0] != d.quote })[0]
		d.null = take("null", d.null, func(v string) bool { return !strings.ContainsAny(v, "\r\n"+string(d.delimiter)) })
		d.header = flag("header", "off")
	}
	for _, o := range options {
		if given[o.Key] != nil {
			return d, session.ErrorAt(session.Unsupported, o.KeySpan, "the option %s is not supported with FORMAT %s", strings.ToUpper(o.Key), format)
		}
	}
	return d, err
}

func (d dialect) formatCodes(columns int) (overall byte, each []uint16) {
	return byte(vec.Bit(d.binary)), slices.Repeat([]uint16{uint16(vec.Bit(d.binary))}, columns)
}

// copyChunk is how much is decoded at once: as in the engine, what shares a cache with its columns.
const copyChunk = 256 << 10

func (c *conn) copyIn(ctx context.Context, statement *sql.Copy) (tag string, err error) {
	d, err := dialectOf(statement.Options, true)
	if err != nil {
		return "", err
	}
	loader, err := c.session.Load(statement.Target, statement.Columns)
	if err != nil {
		return "", err
	}
	defer loader.Close()
	loader.Streaming = !d.atomic
	a, _ := c.server.Host.Current()
	in, err := newCopyReader(d, loader.Columns, loader.Unread, func(b *vec.Batch) error { return loader.Add(ctx, b) })
	if err != nil {
		return "", err
	} else if in.decoder != nil {
		loader.Fill = in.decoder.Complete
	}
	overall, each := d.formatCodes(len(loader.Columns))
	c.send(&pgproto3.CopyInResponse{OverallFormat: overall, ColumnFormatCodes: each})
	c.flush()
	if err = c.receiveCopy(ctx, in, a.Config.App.MaxRecord); err == nil {
		err = loader.Finish(ctx)
	}
	if err != nil {
		c.changed = c.inTransaction && (c.changed || loader.Sent > 0)
		return "", loader.Explain(err)
	}
	return fmt.Sprint("COPY ", loader.Sent), nil
}

func (c *conn) receiveCopy(ctx context.Context, in *copyReader, maxRecord int) error {
	var data []byte
	for due := copyChunk; c.broken == nil && ctx.Err() == nil; {
		if size, ok := c.beginCopyData(); ok {
			data = slices.Grow(data, size+connector.Padding)[:len(data)+size]
			if _, err := io.ReadFull(c.in, data[len(data)-size:]); err != nil {
				c.broken = errHungUp
			}
			if c.broken != nil || len(data) < due {
				continue
			}
			n, err := in.read(data, false)
			if data = data[:copy(data, data[n:])]; err != nil {
				return err
			} else if len(data) > maxRecord {
				return session.Errorf(overLimit, "row %d is longer than limits.record-size, or has a quote that never ends", in.rows+1)
			}
			due = min(copyChunk+2*len(data), maxRecord+1) // so that a long row is not looked through again and again
			continue
		}
		switch m := c.receive().(type) {
		case *pgproto3.CopyDone:
			_, err := in.read(slices.Grow(data, connector.Padding), true)
			return err
		case *pgproto3.CopyFail:
			return session.Errorf(session.Canceled, "the client gave up the COPY: %s", m.Message)
		case nil, *pgproto3.Flush, *pgproto3.Sync:
		default:
			c.broken = session.Errorf(protocolViolation, "this kind of message is not expected during COPY")
		}
	}
	return context.Canceled
}

// beginCopyData takes the header of the next message if that is a CopyData within the limit, so that its body can be
// read straight to where it is decoded.
func (c *conn) beginCopyData() (size int, ok bool) {
	header, err := c.in.Peek(headerSize)
	if err != nil || header[0] != 'd' {
		return 0, false
	}
	if size = int(int32(be.Uint32(header[1:]))) - lengthSize; size < 0 || size > c.server.MaxMessage {
		return 0, false
	}
	_, _ = c.in.Discard(headerSize) // it is in the buffer
	return size, true
}

// copyWriter is the [session.Output] that sends rows as CopyData messages.
type copyWriter struct {
	rowWriter
	dialect
	field []byte
}

func (c *conn) copyOut(ctx context.Context, request *sql.Request, values []*vec.Vector) (tag string, err error) {
	w := &copyWriter{rowWriter: rowWriter{conn: c}}
	if w.dialect, err = dialectOf(request.Statement.(*sql.Copy).Options, false); err != nil {
		return "", err
	}
	if tag, err = c.session.Execute(ctx, request, values, w); err != nil {
		return "", err
	}
	if w.binary {
		c.send(&pgproto3.CopyData{Data: append(w.field, 0xff, 0xff)})
	}
	c.send(&pgproto3.CopyDone{})
	return tag, nil
}

func (w *copyWriter) Columns(columns vec.Schema) error {
	overall, each := w.formatCodes(len(columns))
	w.send(&pgproto3.CopyOutResponse{OverallFormat: overall, ColumnFormatCodes: each})
	w.formats = formats{int16(overall)}
	w.prepareFor(columns)
	if w.binary {
		w.field = append([]byte(binarySignature), make([]byte, 8)...) // clients expect it in one message with a row
	}
	if !w.header {
		return w.broken
	}
	start := w.begin('d')
	for _, f := range columns {
		w.out = append(w.appendField(w.out, []byte(f.Name)), w.delimiter)
	}
	w.out[len(w.out)-1] = '\n'
	return w.end(start)
}

func (w *copyWriter) Rows(b *vec.Batch) error {
	for _, row := range b.Sel {
		start := w.begin('d')
		if w.binary {
			w.out, w.field = append(w.out, w.field...), nil
			w.appendFields(b, row)
		} else {
			w.appendLine(b, row)
		}
		if err := w.end(start); err != nil {
			return err
		}
	}
	return nil
}

func (w *copyWriter) appendLine(b *vec.Batch, row int32) {
	out := w.out
	for i, v := range b.Cols {
		if v.IsNull(row) {
			out = append(out, w.null...)
		} else {
			w.field = w.appenders[i](w.field[:0], v, row)
			out = w.appendField(out, w.field)
		}
		out = append(out, w.delimiter)
	}
	out[len(out)-1], w.out = '\n', out
}

// The bytes that the text format writes as a backslash and a letter.
const escaped, escapes = "\b\f\n\r\t\v", "bfnrtv"

func (d dialect) appendField(dst, field []byte) []byte {
	if d.csv {
		isSpecial := func(c byte) bool { return c == d.delimiter || c == d.quote || c == '\n' || c == '\r' }
		if s := vec.View(field); s != d.null && s != endMarker && !slices.ContainsFunc(field, isSpecial) {
			return append(dst, field...)
		}
		doubled := bytes.ReplaceAll(field, []byte{d.quote}, []byte{d.quote, d.quote})
		return append(append(append(dst, d.quote), doubled...), d.quote)
	}
	for _, c := range field {
		switch {
		case '\b' <= c && c <= '\r':
			dst = append(dst, '\\', escapes[strings.IndexByte(escaped, c)])
		case c == '\\' || c == d.delimiter:
			dst = append(dst, '\\', c)
		default:
			dst = append(dst, c)
		}
	}
	return dst
}
