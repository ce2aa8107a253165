package main

import (
	"bytes"
	"errors"
	"time"
)

// stateless shows that memory does not grow with the input, and what a second worker gains.
func stateless(b *bench) error {
	q, small := b.Apps["stateless"], b.scaled(500_000)
	b.table("A stateless query", "A filter and a projection over JSON. The targets are under 100 MiB at any size,\n"+
		"and for two workers at most 0.65 of the wall time of one.", "Rows", "Workers", "CPU", "Wall", "Memory", "Wall ratio")
	for _, rows := range []int{small, 10 * small} {
		if err := b.generate(rows); err != nil {
			return err
		}
		one, err := b.measure(q, b.runs, "--workers", "1")
		if err != nil {
			return err
		}
		two, err := b.measure(q, b.runs, "--workers", "2")
		if err != nil {
			return err
		}
		row := func(workers int, used usage, share string) {
			b.row(count(rows), workers, seconds(used.cpu), seconds(used.wall),
				b.target("stateless memory", mib(used.rss), used.rss < 100*mebibyte), share)
		}
		share := ratio(two.wall, one.wall)
		row(1, one, "")
		row(2, two, b.target("two workers", times(share), share <= 0.65))
	}
	return nil
}

func startup(b *bench) error {
	if err := b.generate(10); err != nil {
		return err
	}
	used, err := b.measure(b.Apps["stateless"], b.runs*b.scaled(5))
	if err != nil {
		return err
	}
	b.table("A small file", "From the start of the process to its exit, with a new state folder on disk.\n"+
		"The target is under 30 ms.", "Rows", "CPU", "Wall", "Memory")
	b.row(10, millis(used.cpu), b.target("ten rows", millis(used.wall), used.wall < 30*time.Millisecond), mib(used.rss))
	return nil
}

// loneEvent times events that each find the app idle.
func loneEvent(b *bench) error {
	q, events := b.Apps["echo"], b.scaled(5000)
	if err := b.writeApp(q, stdin, stdout); err != nil {
		return err
	}
	p, err := b.start(b.eventflux, b.runArgs()...)
	if err != nil {
		return err
	}
	var (
		g       = newPayments(b.seed)
		replies bytes.Buffer
		trips   []time.Duration
	)
	for range 1 + events {
		reply, took, err := p.roundTrip(g.line())
		if err != nil {
			return p.abandon(err)
		}
		replies.Write(reply)
		trips = append(trips, took)
		time.Sleep(time.Millisecond)
	}
	if _, err := p.stop(); err != nil {
		return err
	}
	if err := errors.Join(b.write(ourAnswer, replies.String()), b.generate(len(trips)), b.verify(q)); err != nil {
		return err
	}

	trips = trips[1:] // the first waited for the process to start
	p99 := percentile(trips, 99)
	b.table("A lone event", "The round trip through standard input and output, with checkpoints on and a pause of 1 ms\n"+
		"between events. The target is 1 ms at p99.", "Events", "p50", "p99", "Longest")
	b.row(count(events), millis(percentile(trips, 50)), b.target("lone event", millis(p99), p99 <= time.Millisecond),
		millis(percentile(trips, 100)))
	return nil
}
