package sqltest

import (
	"cmp"
	"fmt"
	"slices"
	"strings"
	"testing"

	"pgregory.net/rapid"
)

// naiveWindow holds rows in a plain list. Kinds with a key use v for it.
type naiveWindow struct {
	kind           string
	n              int
	held           []event
	counts, missed map[int]int
	seen, mark     int
}

var (
	slidingKinds = []string{"length", "externalTime", "sort", "unique", "firstUnique", "frequent", "lossyFrequent"}
	batchKinds   = []string{"lengthBatch", "externalTimeBatch"}
)

func drawWindow(t *rapid.T, kinds []string) naiveWindow {
	return naiveWindow{kind: rapid.SampledFrom(kinds).Draw(t, "kind"), n: rapid.IntRange(1, 6).Draw(t, "n")}
}

func (w *naiveWindow) clause() string {
	args := map[string]string{
		"externalTime": "ts, # SECONDS", "externalTimeBatch": "ts, # SECONDS", "sort": "#, v, 'desc'", "unique": "v", "firstUnique": "v",
		"frequent": "#, v", "lossyFrequent": "0.#5, 0.125, v",
	}
	return fmt.Sprintf("WINDOW('%s', %s)", w.kind, strings.ReplaceAll(cmp.Or(args[w.kind], "#"), "#", fmt.Sprint(w.n)))
}

// in returns the window of a partition.
func (w *naiveWindow) in(windows map[string]*naiveWindow, key string) *naiveWindow {
	if windows[key] == nil {
		windows[key] = &naiveWindow{kind: w.kind, n: w.n, counts: map[int]int{}, missed: map[int]int{}}
	}
	return windows[key]
}

func (w *naiveWindow) evict(leaves func(event) bool) { w.held = slices.DeleteFunc(w.held, leaves) }

// take reports whether an event is admitted, and returns any batch that it closes.
func (w *naiveWindow) take(e event) (admitted bool, closed []event) {
	w.seen++
	admitted = true
	if w.kind == "firstUnique" && slices.ContainsFunc(w.held, func(old event) bool { return old.v == e.v }) {
		return false, nil
	}
	if w.kind == "unique" || strings.HasSuffix(w.kind, "requent") {
		w.evict(func(old event) bool { return old.v == e.v })
	}
	w.held = append(w.held, e)
	switch last := len(w.held) - 1; w.kind {
	case "length":
		w.held = w.held[max(0, len(w.held)-w.n):]
	case "externalTime":
		if w.seen == 1 || e.time > w.mark {
			w.mark = e.time
		}
		w.evict(func(old event) bool { return old.time <= w.mark-w.n })
		admitted = e.time > w.mark-w.n
	case "sort":
		rank := func(e event) int { return cmp.Or(e.v, 99)*1000 - slices.Index(w.held, e) } // NULL is the largest
		if worst := slices.MinFunc(w.held, func(a, b event) int { return rank(a) - rank(b) }); len(w.held) > w.n {
			w.evict(func(old event) bool { return old == worst })
		}
	case "frequent", "lossyFrequent":
		admitted = w.count(e.v)
		w.evict(func(old event) bool { return w.counts[old.v] == 0 || old == e && !admitted })
	case "lengthBatch":
		if len(w.held) == w.n {
			closed, w.held = w.held, nil
		}
	case "externalTimeBatch":
		if w.seen == 1 {
			w.mark = e.time + w.n
		} else if e.time >= w.mark {
			closed, w.held, w.mark = w.held[:last], []event{e}, w.mark+(e.time-w.mark)/w.n*w.n+w.n
		}
	}
	return admitted, closed
}

func (w *naiveWindow) count(key int) (admitted bool) {
	const bucket = 8
	if w.kind == "lossyFrequent" {
		if w.counts[key]++; w.counts[key] == 1 {
			w.missed[key] = (w.seen - 1) / bucket
		}
		admitted = w.counts[key]*1000 >= (w.n*100+50-125)*w.seen
		for other, count := range w.counts {
			if w.seen%bucket == 0 && count+w.missed[other] <= w.seen/bucket {
				delete(w.counts, other)
			}
		}
		return admitted
	}
	if w.counts[key] == 0 && len(w.counts) == w.n {
		for other := range w.counts {
			if w.counts[other]--; w.counts[other] == 0 {
				delete(w.counts, other)
			}
		}
	}
	if admitted = w.counts[key] > 0 || len(w.counts) < w.n; admitted {
		w.counts[key]++
	}
	return admitted
}

// drawPartition may put a query in a partition. It returns the partition of each event.
func drawPartition(t *rapid.T, query string) (string, func(event) string) {
	if rapid.Bool().Draw(t, "partitioned") {
		return "PARTITION WITH (k OF S) BEGIN " + query + "; END", func(e event) string { return e.key }
	}
	return query, func(event) string { return "" }
}

func emitted(t *rapid.T, test *testing.T, events []event, query string) []string {
	lines := drawSettings(t).Outcome(test, eventsCase(events, 0, query).Disk())
	return slices.DeleteFunc(lines, func(line string) bool { return strings.HasPrefix(line, "kept LateEvent") })
}

func TestKeptWindowsMatchNaive(test *testing.T) {
	rapid.Check(test, func(t *rapid.T) {
		events, window := drawEvents(t), drawWindow(t, slices.Concat(slidingKinds, batchKinds))
		query, partitionOf := drawPartition(t,
			fmt.Sprintf("INSERT INTO Out SELECT k, %s AS totals FROM S %s WHERE k <> 'c' GROUP BY k", totalsSQL, window.clause()))

		var want []string
		emit := func(held []event, causes ...event) {
			done := map[string]bool{"c": true}
			for _, e := range causes {
				if group := slices.DeleteFunc(slices.Clone(held), func(old event) bool { return old.key != e.key }); !done[e.key] {
					want, done[e.key] = append(want, fmt.Sprintf(`{"k":%q,"totals":%q}`, e.key, totalsOf(group))), true
				}
			}
		}
		windows := map[string]*naiveWindow{}
		for _, e := range events {
			w := window.in(windows, partitionOf(e))
			admitted, closed := w.take(e)
			if emit(closed, closed...); admitted && slices.Contains(slidingKinds, w.kind) {
				emit(w.held, e)
			}
		}
		for _, e := range events {
			if w := windows[partitionOf(e)]; w.kind == "externalTimeBatch" {
				emit(w.held, w.held...)
				w.held = nil
			}
		}
		mustEqual(t, emitted(t, test, events, query), want)
	})
}

func TestWindowJoinMatchesNaive(test *testing.T) {
	rapid.Check(test, func(t *rapid.T) {
		events, kind := drawEvents(t), rapid.SampledFrom([]string{"INNER", "LEFT", "RIGHT", "FULL"}).Draw(t, "join")
		preserved := [2]bool{kind == "LEFT" || kind == "FULL", kind == "RIGHT" || kind == "FULL"}
		sides := [2]naiveWindow{drawWindow(t, slidingKinds), drawWindow(t, slices.Concat(slidingKinds, batchKinds))}
		query, partitionOf := drawPartition(t, fmt.Sprintf(
			"INSERT INTO Out SELECT coalesce(a.v, 0) AS a, coalesce(b.v, 0) AS b, count(*) AS pairs "+
				"FROM S a %s %s JOIN S b WHERE k <> 'c' %s ON a.v %% 2 = b.v %% 2 AND a.v <= b.v", sides[0].clause(), kind, sides[1].clause()))

		var want []string
		windows, joined := [2]map[string]*naiveWindow{{}, {}}, map[string][][2]event{}
		for _, e := range events {
			key := partitionOf(e)
			both := [2]*naiveWindow{sides[0].in(windows[0], key), sides[1].in(windows[1], key)}
			for side, w := range both {
				if side == 1 && e.key == "c" {
					continue
				}
				admitted, closed := w.take(e)
				held := [2][]event{both[0].held, both[1].held}
				if w.kind == "lengthBatch" && closed != nil {
					held[side] = closed
				}
				var pairs [][2]event
				for _, other := range held[1-side] {
					var pair [2]event
					if pair[side], pair[1-side] = e, other; pair[0].v > 0 && pair[0].v%2 == pair[1].v%2 && pair[0].v <= pair[1].v {
						pairs = append(pairs, pair)
					}
				}
				if pairs == nil && preserved[side] {
					pairs = make([][2]event, 1)
					pairs[0][side] = e
				}
				for i := 0; admitted && i < len(pairs); i++ {
					joined[key] = slices.DeleteFunc(append(joined[key], pairs[i]), func(pair [2]event) bool {
						return pair[0].line > 0 && !slices.Contains(held[0], pair[0]) || pair[1].line > 0 && !slices.Contains(held[1], pair[1])
					})
					want = append(want, fmt.Sprintf(`{"a":%d,"b":%d,"pairs":%d}`, pairs[i][0].v, pairs[i][1].v, len(joined[key])))
				}
			}
		}
		mustEqual(t, emitted(t, test, events, query), want)
	})
}

// BenchmarkKeptWindows times each kind, short and long, beside a plain filter.
func BenchmarkKeptWindows(b *testing.B) {
	events := make([]event, 500_000)
	for i := range events {
		events[i] = event{key: fmt.Sprint(i * 31 % 1000), v: 1 + i*7919%1009, time: i / 10}
	}
	run := func(name, query string) {
		c := eventsCase(events, 0, query)
		b.Run(name, func(b *testing.B) {
			for b.Loop() {
				if _, err := (Settings{Workers: 1}).Run(b.Context(), c.Disk()); err != nil {
					b.Fatal(err)
				}
			}
		})
	}
	run("filter", "INSERT INTO Out SELECT k, v FROM S WHERE v > 0")
	for _, window := range []string{
		"length(#)", "externalTime(ts, # SECONDS)", "sort(#, v)", "frequent(#, k)", "lengthBatch(#)", "timeBatch(# SECONDS)",
		"externalTimeBatch(ts, # SECONDS)", "delay(# SECONDS)", "length(#) a JOIN (SELECT ts AS t, k AS j FROM S) ON ts = t AND k = j",
	} {
		for _, size := range []string{"10", "10000"} {
			clause := strings.Replace(window, "#", size, 1)
			run(clause, "INSERT INTO Out SELECT k, sum(v) FROM S WINDOW "+clause+" GROUP BY k")
		}
	}
	for _, clause := range []string{"unique(k)", "firstUnique(k)", "lossyFrequent(0.0005, k)", "cron('0 * * * * ?')"} {
		run(clause, "INSERT INTO Out SELECT k, sum(v) FROM S WINDOW "+clause+" GROUP BY k")
	}
	run("partition", "PARTITION WITH (k OF S) BEGIN INSERT INTO Out SELECT k, sum(v) FROM S WINDOW length(10); END")
}
