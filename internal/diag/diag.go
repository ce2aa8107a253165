// Package diag collects the mistakes in a user's files, and shows each where it stands.
package diag

import (
	"cmp"
	"fmt"
	"slices"
	"strings"
	"sync"
	"unicode/utf8"
)

// File is a text that mistakes can point into.
type File struct {
	Name string
	Text string
	// Hidden lists the ranges that hold secrets. Quoted lines show stars in their place.
	Hidden []Span

	counting sync.Mutex
	lineEnds []int // how many come before each stretch of Text, as far as they have been counted
}

// Span is a range of bytes in a file. The zero Span points nowhere.
type Span struct {
	File       *File
	Start, End int
}

// To returns the span from the start of s to the end of last.
func (s Span) To(last Span) Span { return Span{s.File, s.Start, last.End} }

// Text returns what the span covers.
func (s Span) Text() string { return s.File.Text[s.Start:s.End] }

// Line returns the line where the span starts, counted from 1. It is quick enough to ask for each row of a script.
func (s Span) Line() int {
	const stretch = 4096
	f := s.File
	f.counting.Lock()
	defer f.counting.Unlock()
	if f.lineEnds == nil {
		f.lineEnds = []int{0}
	}
	for n := len(f.lineEnds); n <= s.Start/stretch; n++ {
		f.lineEnds = append(f.lineEnds, f.lineEnds[n-1]+strings.Count(f.Text[(n-1)*stretch:n*stretch], "\n"))
	}
	return 1 + f.lineEnds[s.Start/stretch] + strings.Count(f.Text[s.Start-s.Start%stretch:s.Start], "\n")
}

// Position returns the line and the column, in characters, where the span starts. Both count from 1.
func (s Span) Position() (line, column int) {
	before := s.File.Text[:s.Start]
	lineStart := strings.LastIndexByte(before, '\n') + 1
	return s.Line(), utf8.RuneCountInString(before[lineStart:]) + 1
}

// String returns file:line:col.
func (s Span) String() string {
	line, column := s.Position()
	return fmt.Sprintf("%s:%d:%d", s.File.Name, line, column)
}

// Problem is one mistake.
type Problem struct {
	Span    Span
	Message string
	Hint    string
}

// Hintf says how to fix the problem.
func (p *Problem) Hintf(format string, args ...any) *Problem {
	p.Hint = fmt.Sprintf(format, args...)
	return p
}

// Suggest hints at the candidate that name is most likely a misspelling of, if there is one.
func (p *Problem) Suggest(name string, candidates []string) *Problem {
	if nearest, ok := Nearest(name, candidates); ok {
		p.Hintf("did you mean '%s'?", nearest)
	}
	return p
}

// List gathers problems, so that all are reported at once. The zero value is empty.
type List struct{ Problems []*Problem }

// Errorf adds a problem.
func (l *List) Errorf(at Span, format string, args ...any) *Problem {
	p := &Problem{Span: at, Message: fmt.Sprintf(format, args...)}
	l.Problems = append(l.Problems, p)
	return p
}

// Again counts the latest problem once more, for code that fails because of an earlier one and whose callers tell
// a failure by the length of the list. Err drops the repeats.
func (l *List) Again() {
	if len(l.Problems) == 0 { // the earlier one is in another list
		l.Errorf(Span{}, "this depends on something that has a mistake")
	} else {
		l.Problems = append(l.Problems, l.Problems[len(l.Problems)-1])
	}
}

// Flooded reports whether there are so many problems that no time should go into finding more, or into hints.
func (l *List) Flooded() bool { return len(l.Problems) > 5*mostShown }

// Err returns l, or nil if it is empty.
func (l *List) Err() error {
	if l.Problems = slices.Compact(l.Problems); len(l.Problems) == 0 {
		return nil
	}
	return l
}

// mostShown keeps a file that is wrong throughout, such as data given as SQL, from flooding the screen.
const mostShown = 100

// Shown returns the first problems in the order of their files and lines, and how many more there are.
func (l *List) Shown() (first []*Problem, more int) {
	rank := map[*File]int{}
	for _, p := range l.Problems {
		if _, seen := rank[p.Span.File]; !seen {
			rank[p.Span.File] = len(rank)
		}
	}
	sorted := slices.SortedStableFunc(slices.Values(l.Problems), func(a, b *Problem) int {
		return cmp.Or(cmp.Compare(rank[a.Span.File], rank[b.Span.File]), cmp.Compare(a.Span.Start, b.Span.Start))
	})
	sorted = slices.CompactFunc(sorted, func(a, b *Problem) bool { return *a == *b })

	return sorted[:min(len(sorted), mostShown)], max(len(sorted)-mostShown, 0)
}

func (l *List) Error() string {
	var out strings.Builder
	first, more := l.Shown()
	for _, p := range first {
		p.render(&out)
	}
	if more > 0 {
		fmt.Fprintf(&out, "and %d more errors\n", more)
	}
	return strings.TrimSuffix(out.String(), "\n")
}
