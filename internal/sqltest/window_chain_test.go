package sqltest

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strings"
	"testing"

	"pgregory.net/rapid"
)

var timedKinds = []string{"time", "tumbling", "cron", "timeBatch", "sliding", "session", "keyed session"}

// chainLink is S with a window, or without one the table T. A stream takes the events whose line skip does not divide.
type chainLink struct {
	naiveWindow
	join, on string
	skip     int
	partner  int // the link that ON reads
}

func (l *chainLink) isTable() bool { return l.kind == "" }
func (l *chainLink) isTimed() bool { return slices.Contains(timedKinds, l.kind) }
func (l *chainLink) isBatch() bool {
	return l.isTimed() && l.kind != "time" || slices.Contains(batchKinds, l.kind)
}

func (l *chainLink) source(name int) string {
	var clause string
	switch gap := l.n*1000 - 1; { // just short, since outside a join, sessions in event time merge if they touch
	case l.isTable():
		return fmt.Sprint("T s", name)
	case !l.isTimed():
		clause = l.clause()
	default:
		clause = "WINDOW " + cmp.Or(map[string]string{
			"cron": fmt.Sprintf("cron('0/%d * * * * ?')", l.n), "sliding": fmt.Sprintf("sliding(%d s, %d s)", 2*l.n, l.n),
			"session": fmt.Sprintf("session(%d)", gap), "keyed session": fmt.Sprintf("session(%d, k)", gap),
		}[l.kind], fmt.Sprintf("%s(%d s)", l.kind, l.n))
	}
	if l.skip > 0 {
		clause = fmt.Sprintf("WHERE line %% %d <> 0 %s", l.skip, clause)
	}
	return fmt.Sprintf("S s%d %s", name, clause)
}

var chainConditions = map[string]func(a, b event, now int) bool{
	"a.k = b.k":                        func(a, b event, _ int) bool { return a.key == b.key },
	"a.v % 2 = b.v % 2 AND a.v <= b.v": func(a, b event, _ int) bool { return a.v > 0 && a.v%2 == b.v%2 && a.v <= b.v },
	"a.v < b.v":                        func(a, b event, _ int) bool { return a.v > 0 && a.v < b.v },
	clockCondition:                     func(a, b event, now int) bool { return a.key == b.key && now%2 == 0 },
}

const clockCondition = "a.k = b.k AND currentTimeMillis() % 2000 = 0"

// joinedRow has an event for each link so far, whose line is 0 if it is padding.
type joinedRow struct {
	events []event
	stamp  int
}

// naiveChain is one partition of a chain of joins. It looks through all rows for everything.
type naiveChain struct {
	links   []chainLink
	windows []*naiveWindow
	joined  [][]joinedRow // that have come to each link; the last are the results
	came    map[int]int   // the time of each line
	*chainRun
}

// chainRun is what partitions share.
type chainRun struct {
	table      []event
	now, stamp int
	aggregates bool
	want       []string
}

func (c *naiveChain) isHeld(row joinedRow) bool {
	for i, e := range row.events {
		if e.line > 0 && !c.links[i].isTable() && !slices.Contains(c.windows[i].held, e) {
			return false
		}
	}
	return true
}

// pair passes on a row with an event, if they match.
func (c *naiveChain) pair(row joinedRow, e event) bool {
	l := c.links[len(row.events)]
	matches := row.events[l.partner].line > 0 && chainConditions[l.on](row.events[l.partner], e, c.now)
	if matches {
		c.pass(row.events, e)
	}
	return matches
}

// pass gives a new row to the next link.
func (c *naiveChain) pass(before []event, last event) {
	row, at := joinedRow{append(slices.Clip(before), last), c.stamp}, len(before)+1
	if at == len(c.links) && row.events[0].v == 3 { // WHERE
		return
	}
	if c.joined[at] = append(c.joined[at], row); at == len(c.links) {
		if !c.aggregates {
			c.emit(row)
		} else if !c.links[0].isBatch() {
			c.emit(slices.DeleteFunc(slices.Clone(c.joined[at]), func(r joinedRow) bool { return !c.isHeld(r) })...)
		}
		return
	}
	partners, matched := c.windows[at].held, false
	if c.links[at].isTable() {
		partners = c.table
	}
	for _, e := range partners {
		matched = c.pair(row, e) || matched
	}
	if join := c.links[at].join; !matched && (join == "LEFT" || join == "FULL") {
		c.pass(row.events, event{})
	}
}

func (c *naiveChain) emit(rows ...joinedRow) {
	if len(rows) == 0 {
		c.want = append(c.want, "0")
		return
	}
	var lines, stamps, first int
	for n, row := range rows {
		for i, e := range row.events {
			lines += e.line * (i*100 + 1)
		}
		if stamps += row.stamp; n == 0 {
			first = lines
		}
	}
	c.want = append(c.want, fmt.Sprintf("%d %d %d %d", len(rows), lines, stamps, first))
}

// closeBatch emits the results so far of some events of the first window, and then any that lack one.
func (c *naiveChain) closeBatch(has func(event) bool) {
	for _, isTaken := range []func(event) bool{has, func(e event) bool { return e.line == 0 }} {
		results := &c.joined[len(c.links)]
		batch := slices.DeleteFunc(slices.Clone(*results), func(r joinedRow) bool { return !isTaken(r.events[0]) })
		if *results = slices.DeleteFunc(*results, func(r joinedRow) bool { return isTaken(r.events[0]) }); len(batch) > 0 && c.aggregates {
			c.emit(batch...)
		}
	}
}

func anyEvent(event) bool { return true }

func (c *naiveChain) arrive(e event) {
	c.came[e.line] = c.now
	for i, l := range c.links {
		if l.isTable() || l.skip > 0 && e.line%l.skip == 0 {
			continue
		}
		w := c.windows[i]
		if l.kind == "timeBatch" && w.seen == 0 {
			w.mark = c.now
		}
		admitted, closed := w.take(e)
		if l.kind == "lengthBatch" && closed != nil {
			w.held = closed
		} else if i == 0 && closed != nil {
			c.closeBatch(anyEvent)
		}
		matched := false
		for _, row := range c.joined[i] {
			matched = admitted && c.isHeld(row) && c.pair(row, e) || matched
		}
		if admitted && (i == 0 || !matched && (l.join == "RIGHT" || l.join == "FULL")) {
			c.pass(make([]event, i), e)
		}
		if l.kind == "lengthBatch" && closed != nil {
			if w.held = nil; i == 0 {
				c.closeBatch(anyEvent)
			}
		}
	}
}

// tick evicts what leaves in this second.
func (c *naiveChain) tick() {
	for i, w := range c.windows {
		closes := func(has func(event) bool, age int) {
			if i == 0 && w.kind != "time" {
				c.closeBatch(has)
			}
			w.evict(func(e event) bool { return has(e) && c.now-c.came[e.line] >= age })
		}
		switch w.kind {
		case "time":
			closes(anyEvent, w.n)
		case "tumbling", "cron", "timeBatch":
			if (c.now-w.mark)%w.n == 0 && (w.kind != "timeBatch" || w.seen > 0) {
				closes(anyEvent, 0)
			}
		case "sliding":
			if c.now%w.n == 0 {
				closes(anyEvent, w.n+1)
			}
		case "session", "keyed session":
			for _, e := range slices.Clone(w.held) {
				has := func(other event) bool { return w.kind == "session" || other.line > 0 && other.key == e.key }
				if slices.Contains(w.held, e) && !slices.ContainsFunc(w.held, func(o event) bool { return has(o) && c.now-c.came[o.line] < w.n }) {
					closes(has, 0)
				}
			}
		}
	}
}

func drawLinks(t *rapid.T, byClock bool) (links []chainLink, from string) {
	conditions := slices.DeleteFunc(slices.Sorted(maps.Keys(chainConditions)), func(on string) bool { return on == clockCondition && !byClock })
	for i := range rapid.IntRange(2, 4).Draw(t, "links") {
		l := chainLink{
			join: rapid.SampledFrom([]string{"INNER", "LEFT", "RIGHT", "FULL"}).Draw(t, "join"), on: rapid.SampledFrom(conditions).Draw(t, "on"),
			skip: rapid.SampledFrom([]int{0, 2, 3}).Draw(t, "skip"), partner: rapid.IntRange(0, max(i-1, 0)).Draw(t, "partner"),
		}
		if i == 0 || rapid.IntRange(0, 2).Draw(t, "stream") > 0 {
			l.naiveWindow = drawWindow(t, rapid.SampledFrom([][]string{timedKinds, slices.Concat(slidingKinds, batchKinds)}).Draw(t, "kinds"))
		}
		on := strings.NewReplacer("a.", fmt.Sprintf("s%d.", l.partner), "b.", fmt.Sprintf("s%d.", i)).Replace(l.on)
		switch links = append(links, l); {
		case i == 0:
			from = l.source(i)
		case i == 1 && l.isTable() && rapid.Bool().Draw(t, "table first"):
			mirrored := strings.NewReplacer("LEFT", "RIGHT", "RIGHT", "LEFT").Replace(l.join)
			from = fmt.Sprintf("%s %s JOIN %s ON %s", l.source(i), mirrored, from, on)
		default:
			from += fmt.Sprintf(" %s JOIN %s ON %s", l.join, l.source(i), on)
		}
	}
	return links, from
}

// The script moves the clock and adds to the table between events. In event time, those come out of order.
func TestChainsOfJoinsMatchNaive(test *testing.T) {
	rapid.Check(test, func(t *rapid.T) {
		byClock, events := rapid.Bool().Draw(t, "by clock"), drawEvents(t)
		events = events[:min(len(events), 25)]
		links, from := drawLinks(t, byClock)
		run := &chainRun{aggregates: rapid.IntRange(0, 3).Draw(t, "aggregates") > 0}
		isLone := !slices.ContainsFunc(links[1:], func(l chainLink) bool { return !l.isTable() })
		if isLone && links[0].kind == "sliding" {
			t.Skip("with only tables, an event is in several batches")
		}
		waits := !byClock && slices.ContainsFunc(links, func(l chainLink) bool { return l.isTimed() }) && (!isLone || run.aggregates || !links[0].isBatch())

		var terms []string
		for i := range links {
			terms = append(terms, fmt.Sprintf("coalesce(s%d.line, 0) * %d", i, i*100+1))
		}
		lines := strings.Join(terms, " + ")
		totals := []string{"1", lines, "eventTimestamp() / 1000 % 3600", lines}
		if run.aggregates {
			totals = []string{"count(*)", "sum(" + lines + ")", "sum(" + totals[2] + ")", "first(" + lines + ")"}
		}
		shown := rapid.IntRange(2, 4).Draw(t, "totals") // the last two make a join store its rows
		if isLone && waits && links[0].isBatch() {
			shown = min(shown, 3) // first goes by arrival
		}
		query, partitionOf := drawPartition(t, fmt.Sprintf(
			"INSERT INTO Out SELECT concat_ws(' ', %s) AS t FROM %s WHERE coalesce(s0.v, 0) <> 3", strings.Join(totals[:shown], ", "), from))
		watermark := map[bool]string{false: ", WATERMARK FOR ts AS ts - INTERVAL '12' SECOND"}[byClock]
		script := fmt.Sprintf("CREATE STREAM S (k STRING, v INT, line INT, ts TIMESTAMP(3)%s); CREATE TABLE T (k STRING, v INT, line INT);\n%s;\n", watermark, query)

		var chains []*naiveChain
		byKey := map[string]*naiveChain{}
		advance := func(to int) {
			for run.now < to {
				run.now++
				for _, c := range chains {
					c.tick()
				}
			}
		}
		take := func(e event) {
			if byKey[partitionOf(e)] == nil {
				c := &naiveChain{links: links, joined: make([][]joinedRow, len(links)+1), came: map[int]int{}, chainRun: run}
				for _, l := range links {
					c.windows = append(c.windows, l.in(map[string]*naiveWindow{}, ""))
				}
				byKey[partitionOf(e)], chains = c, append(chains, c)
			}
			byKey[partitionOf(e)].arrive(e)
		}
		addRow := func() {
			row := event{key: rapid.SampledFrom([]string{"a", "b"}).Draw(t, "key"), v: rapid.IntRange(1, 6).Draw(t, "v"), line: len(run.table) + 1}
			run.table, script = append(run.table, row), script+fmt.Sprintf("INSERT INTO T VALUES ('%s', %d, %d);\n", row.key, row.v, row.line)
		}
		addRow()
		addRow()
		for i := range events {
			e := &events[i]
			if e.time += 60; !waits && rapid.IntRange(0, 5).Draw(t, "table changes") == 0 {
				addRow()
			}
			if run.stamp = e.time; byClock {
				if e.time-28 > run.now {
					script += fmt.Sprintf("ADVANCE CLOCK BY %d SECONDS;\n", e.time-28-run.now)
					advance(e.time - 28)
				}
				run.stamp = run.now
			}
			insert := "INSERT INTO S VALUES "
			if strings.HasSuffix(script, "000);\n") { // one statement makes one batch
				script, insert = strings.TrimSuffix(script, ";\n"), ", "
			}
			script += insert + fmt.Sprintf("('%s', nullif(%d, 0), %d, %d);\n", e.key, e.v, e.line, e.time*1000)
			if !waits {
				take(*e)
			}
		}
		slices.SortStableFunc(events, func(a, b event) int { return a.time - b.time })
		for i := 0; waits && i < len(events); i++ {
			advance(events[i].time)
			run.stamp = run.now
			take(events[i])
		}
		advance(run.now + 6)
		for i := 0; links[0].isBatch() && links[0].kind != "lengthBatch" && i < len(chains); i++ {
			chains[i].closeBatch(anyEvent)
		}

		for i, totals := range run.want {
			fields := strings.Fields(totals)
			run.want[i] = fmt.Sprintf(`{"t":%q}`, strings.Join(fields[:min(shown, len(fields))], " "))
		}
		t.Log(script)
		got := drawSettings(t).Outcome(test, Case{SQL: script}.Disk())
		got = slices.DeleteFunc(got, func(line string) bool { return strings.HasPrefix(line, "kept LateEvent") })
		if links[0].isBatch() && run.aggregates { // of batches that close together, any may go first
			slices.Sort(got)
			slices.Sort(run.want)
		}
		mustEqual(t, got, run.want)
	})
}
