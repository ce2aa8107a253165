package apptest

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"slices"
	"strings"

	"github.com/rogpeppe/go-internal/diff"

	"github.com/eventflux-go/eventflux/internal/plan"
	"github.com/eventflux-go/eventflux/vec"
)

// checker is the observer that gathers the rows for each expectation.
type checker struct {
	expectations []*plan.Expectation
	streams      map[*plan.Stream]*watched
	got          [][]row // for each expectation that has been reached
}

// watched has the rows of a stream since its last expectation, or all that a table holds.
type watched struct {
	*speller
	rows   []row
	copies map[row]int64
}

func isTable(s *plan.Stream) bool { return s.IsTable || s.Updating }

func newChecker(expectations []*plan.Expectation) (*checker, error) {
	c := &checker{expectations: expectations, streams: map[*plan.Stream]*watched{}}
	for _, e := range expectations {
		s, err := newSpeller(e.Stream)
		if err != nil {
			return nil, err
		}
		c.streams[e.Stream] = &watched{speller: s, copies: map[row]int64{}}
	}
	return c, nil
}

// Rows implements [engine.Observer].
func (c *checker) Rows(s *plan.Stream, b *vec.Batch) {
	w := c.streams[s]
	for _, i := range b.Sel {
		switch r := w.row(b, i); {
		case !isTable(s):
			w.rows = append(w.rows, r)
		case len(b.Changes) == 0:
			w.copies[r]++
		default:
			w.copies[r] += b.Changes[i].Weight()
		}
	}
}

// Reached implements [engine.Observer].
func (c *checker) Reached(actions int) {
	for len(c.got) < len(c.expectations) && c.expectations[len(c.got)].After == actions {
		w := c.streams[c.expectations[len(c.got)].Stream]
		for r, copies := range w.copies {
			for range copies {
				w.rows = append(w.rows, r)
			}
		}
		c.got, w.rows = append(c.got, w.rows), nil
	}
}

// judge compares, and either reports or rewrites what differs. It goes backward, so that spans stay right.
func (c *checker) judge(result *Result, update bool) error {
	result.Checked = len(c.expectations)
	texts := map[string]string{}
	for i, e := range slices.Backward(c.expectations) {
		var got []string
		for _, r := range c.got[i] {
			got = append(got, r.as(e))
		}
		want, err := c.wanted(e, got)
		isNew := update && errors.Is(err, fs.ErrNotExist)
		if err != nil && !isNew {
			return fmt.Errorf("%v: %w", e.Span, err)
		}
		if isTable(e.Stream) {
			slices.Sort(got)
			slices.Sort(want)
		}
		file := e.Answer.File
		switch {
		case slices.Equal(got, want) && !isNew:
			continue
		case !update:
			result.Failures = slices.Insert(result.Failures, 0, describe(e, want, got))
			continue
		case e.File != "":
			texts[beside(file.Name, e.File)] = string(asLines(got))
		default:
			text, edited := texts[file.Name]
			if !edited {
				text = file.Text
			}
			texts[file.Name] = text[:e.Answer.Start] + answer(got, lineEnd(file.Text)) + text[e.Answer.End:]
		}
		result.Updated++
	}
	for name, text := range texts {
		if err := os.WriteFile(name, []byte(text), 0o666); err != nil {
			return err
		}
	}
	return nil
}

func (c *checker) wanted(e *plan.Expectation, got []string) (want []string, err error) {
	for rows := range slices.Chunk(e.Rows, vec.MaxRows) {
		b, _ := plan.Evaluate(rows, e.Stream.Schema, 0) // they are constants
		for _, i := range b.Sel {
			want = append(want, c.streams[e.Stream].tuple(b.Cols, i))
		}
	}
	if e.File == "" {
		return want, nil
	}
	return c.streams[e.Stream].readFile(beside(e.Span.File.Name, e.File), got)
}

func lineEnd(text string) string {
	if strings.Contains(text, "\r\n") {
		return "\r\n"
	}
	return "\n"
}

func answer(tuples []string, lineEnd string) string {
	switch len(tuples) {
	case 0:
		return "EMPTY"
	case 1:
		return "VALUES " + tuples[0]
	}
	return "VALUES" + lineEnd + "  " + strings.Join(tuples, ","+lineEnd+"  ")
}

func asLines(lines []string) (text []byte) {
	for _, line := range lines {
		text = append(append(text, line...), '\n')
	}
	return text
}

func describe(e *plan.Expectation, want, got []string) string {
	_, differences, _ := strings.Cut(string(diff.Diff("expected", asLines(want), "actual", asLines(got))), "\n")
	return fmt.Sprintf("%v: %s (%s) has other rows than expected\n%s", e.Span, e.Stream.Name, strings.Join(e.Stream.Schema.Names(), ", "), differences)
}
