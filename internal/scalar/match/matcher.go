package match

import (
	"regexp/syntax"
	"strings"
	"unicode/utf8"
)

type op uint8

const (
	accept  op = iota
	literal    // text
	run        // least characters of class, and up to extra more
	save       // the position, in slot
	assert     // context
	branch     // to next, and failing that to other
)

// step is a node of a pattern's graph, which has no cycles.
type step struct {
	op           op
	context      syntax.EmptyOp
	lazy         bool
	text         string
	class        *class
	least, extra int
	slot         int
	next, other  *step
}

// Matcher searches for a [Regexp]. It reuses its memory, so it serves one goroutine.
type Matcher struct {
	re    *Regexp
	width int   // of a match: a start and an end for the whole and for each group
	found []int // the matches so far
	slots []int // the one that is being tried

	// fuel bounds backtracking, which can take quadratic time or worse. When it has run out, the
	// search is left to the engine, whose time is linear.
	fuel int
}

// NewMatcher returns a matcher for re.
func (re *Regexp) NewMatcher() *Matcher { return &Matcher{re: re, width: 2 * (re.Groups() + 1)} }

// Match reports whether s holds a match.
func (m *Matcher) Match(s string) bool {
	if m.backtrack(s, 1) {
		return len(m.found) > 0
	}
	from := m.engineStart(s)
	return from >= 0 && m.re.engine.MatchString(s[from:])
}

// Find returns up to n matches that do not overlap, or all if n is negative, one after the other. Each is
// laid out as by [regexp.Regexp.FindStringSubmatchIndex]. The result is valid until the next search.
func (m *Matcher) Find(s string, n int) []int {
	if m.backtrack(s, n) {
		return m.found
	}
	m.found = m.found[:0]
	from := m.engineStart(s)
	if from < 0 {
		return nil
	}
	for _, match := range m.re.engine.FindAllStringSubmatchIndex(s[from:], n) {
		for _, at := range match {
			if at >= 0 {
				at += from
			}
			m.found = append(m.found, at)
		}
	}
	return m.found
}

// engineStart returns a position before which no match starts, or -1 if there is no match.
func (m *Matcher) engineStart(s string) int {
	at := m.re.required.Index(s)
	if at < 0 || m.re.looksOut {
		return min(at, 0)
	}
	return characterStart(s, max(at-m.re.reach, 0))
}

func characterStart(s string, i int) int {
	for i < len(s) && !utf8.RuneStart(s[i]) {
		i--
	}
	return i
}

// backtrack fills m.found, and reports false if the engine is needed instead.
func (m *Matcher) backtrack(s string, n int) bool {
	if m.re.first == nil {
		return false
	}
	const fuelPerByte = 16 // about what the engine would spend
	m.found, m.fuel = m.found[:0], fuelPerByte*(len(s)+16)
	for from, lastEnd := 0, -1; n != 0 && from <= len(s); {
		had := len(m.found)
		for range m.width {
			m.found = append(m.found, -1)
		}
		if m.slots = m.found[had:]; !m.search(s, from) {
			m.found = m.found[:had]
			break
		}
		start, end := m.slots[0], m.slots[1]
		if end == lastEnd { // an empty match that touches the one before does not count
			m.found = m.found[:had]
		} else {
			n--
		}
		if from, lastEnd = end, end; start == end {
			from++
		}
	}
	return m.fuel >= 0
}

// search puts the leftmost match that starts at or after from in m.slots.
func (m *Matcher) search(s string, from int) bool {
	re := m.re
	if re.anchored {
		m.slots[0] = 0
		return from == 0 && m.try(re.first, s, 0)
	}
	required := -1 // where the literal next occurs
	if re.required.text == "" {
		required = len(s)
	}
	for start := from; start <= len(s) && m.fuel >= 0; start++ {
		if required < start {
			skip := re.required.Index(s[start:])
			if skip < 0 {
				return false
			}
			required = start + skip
			start = max(start, required-re.reach)
		}
		if (start == len(s) || re.starts[s[start]]) && m.try(re.first, s, start) {
			m.slots[0] = start
			return true
		}
	}
	return false
}

// try reports whether the steps from st on match at position i.
func (m *Matcher) try(st *step, s string, i int) bool {
	for ; ; st = st.next {
		if m.fuel--; m.fuel < 0 {
			return false
		}
		switch st.op {
		case accept:
			m.slots[1] = i
			return true
		case literal:
			if len(s)-i < len(st.text) || s[i] != st.text[0] || s[i:i+len(st.text)] != st.text {
				return false
			}
			i += len(st.text)
		case assert:
			if st.context&syntax.EmptyOpContext(byteAt(s, i-1), byteAt(s, i)) == 0 {
				return false
			}
		case branch:
			if m.try(st.next, s, i) {
				return true
			}
			return m.try(st.other, s, i)
		case save:
			was := m.slots[st.slot]
			if m.slots[st.slot] = i; m.re.branches { // otherwise any later attempt sets the slot again
				ok := m.try(st.next, s, i)
				if !ok {
					m.slots[st.slot] = was
				}
				return ok
			}
		case run:
			var n int
			i, n = st.class.span(s, i, st.least)
			if m.fuel -= n; n < st.least {
				return false
			}
			if st.extra > 0 {
				return m.tryLengths(st, s, i)
			}
		}
	}
}

// tryLengths tries each length of a run, which has its least number of characters before i.
func (m *Matcher) tryLengths(st *step, s string, i int) bool {
	if st.lazy {
		for left, n := st.extra, 1; n == 1 && left >= 0 && m.fuel >= 0; left-- {
			if m.try(st.next, s, i) {
				return true
			}
			i, n = st.class.span(s, i, 1)
		}
		return false
	}
	end := len(s)
	if st.class.allBut < 0 || st.extra != unbounded {
		end, _ = st.class.span(s, i, st.extra)
	} else if n := strings.IndexByte(s[i:], byte(st.class.allBut)); n >= 0 {
		end = i + n
	}
	for m.fuel -= end - i; !m.try(st.next, s, end); end = characterStart(s, end-1) {
		if end == i || m.fuel < 0 {
			return false
		}
	}
	return true
}

// byteAt returns -1 outside s. Assertions tell apart only ASCII characters, so a byte will do.
func byteAt(s string, i int) rune {
	if uint(i) < uint(len(s)) {
		return rune(s[i])
	}
	return -1
}

// span passes over at most limit characters of the class, and returns where it stopped and their number.
func (c *class) span(s string, i, limit int) (end, n int) {
	for ; n < limit && i < len(s); n++ {
		if b := s[i]; b < utf8.RuneSelf {
			if !c.ascii[b] {
				break
			}
			i++
			continue
		}
		r, size := utf8.DecodeRuneInString(s[i:])
		if !c.has(r) {
			break
		}
		i += size
	}
	return i, n
}
