package csv

import (
	"errors"
	"strings"

	"github.com/eventflux-go/eventflux/clock"
	"github.com/eventflux-go/eventflux/connector"
	"github.com/eventflux-go/eventflux/formats/internal/encode"
	"github.com/eventflux-go/eventflux/internal/template"
	"github.com/eventflux-go/eventflux/vec"
	"github.com/eventflux-go/eventflux/vec/text"
)

// hole stands for a variable while a template is read as a record.
const hole = "\x00"

// compile splits a template into fields, so that each is quoted as a whole.
func (w *writer) compile(source string, stream connector.Stream) ([]field, func(clock.Clock) encode.Values, error) {
	t, err := template.Parse(strings.Trim(source, "\r\n"), stream)
	if err != nil {
		return nil, nil, err
	}
	record := strings.Join(t.Literals, hole)
	var s scanner
	end := s.whole(&layout{delimiter: w.delimiter, quote: w.quote, most: len(record) + 1}, []byte(record))
	if s.fault != nil || end < len(record) || strings.Contains(source, hole) {
		return nil, nil, errors.New("the template is not one well-formed CSV row")
	}
	var fields []field
	var patterns [][]string // the literals of each field that varies
	start, variables := 0, t.Variables
	for _, mark := range append(s.marks, int32(end)) {
		written := record[start:mark]
		content, quoted := unquote(written, w.quote, new(vec.Arena))
		f, literals := field{name: content, typ: vec.String.Type(), quoted: quoted}, strings.Split(content, hole)
		if len(literals) == 1 {
			f.constant = &written
		} else {
			if f.name = variables[0].Name; content == hole {
				f.typ = variables[0].Type
			}
			patterns, variables = append(patterns, literals), variables[len(literals)-1:]
		}
		fields, start = append(fields, f), int(mark)+1
	}
	return fields, func(c clock.Clock) encode.Values { return newJoiner(t, patterns, c).values }, nil
}

// joiner computes the fields of a template that are more than one variable.
type joiner struct {
	binder   *template.Binder
	printers []*text.Printer // of each variable
	patterns [][]string
	fields   []*vec.Vector
	arena    vec.Arena
	scratch  []byte
}

func newJoiner(t *template.Template, patterns [][]string, c clock.Clock) *joiner {
	j := &joiner{binder: t.NewBinder(c), patterns: patterns}
	for _, v := range t.Variables {
		j.printers = append(j.printers, text.NewPrinter(v.Type, text.ISO))
	}
	for range patterns {
		j.fields = append(j.fields, vec.New(vec.String.Type(), 0))
	}
	return j
}

func (j *joiner) values(batch *vec.Batch) []*vec.Vector {
	j.arena.Reset()
	variables, printers := j.binder.Bind(batch), j.printers
	for i, literals := range j.patterns {
		n := len(literals) - 1
		if n == 1 && literals[0] == "" && literals[1] == "" {
			j.fields[i] = variables[0]
		} else {
			j.fields[i].Reset(batch.Rows)
			for _, row := range batch.Sel {
				j.fields[i].Strings[row] = j.join(literals, variables[:n], printers, row)
			}
		}
		variables, printers = variables[n:], printers[n:]
	}
	return j.fields
}

func (j *joiner) join(literals []string, variables []*vec.Vector, printers []*text.Printer, row int32) string {
	buf := j.scratch[:0]
	buf = append(buf, literals[0]...)
	for i, v := range variables {
		if !v.IsNull(row) {
			buf = printers[i].Append(buf, v, row)
		}
		buf = append(buf, literals[i+1]...)
	}
	j.scratch = buf
	return j.arena.Clone(vec.View(buf))
}
