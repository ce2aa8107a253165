package main

import (
	"errors"
	"fmt"
	"io"
	"io/fs"
	"path/filepath"
	"slices"
	"time"
)

// accountsPerGiB is how many accounts of the app "balances" make a little over 1 GiB of state, which is checked.
const accountsPerGiB = 8_500_000

// churn is what it costs to change a large state.
type churn struct {
	cpu   time.Duration   // for a backlog
	trips []time.Duration // under a steady feed
}

const (
	// backlogRows outlasts the default interval. A shorter backlog would be charged for a whole checkpoint or for none.
	backlogRows = 200_000_000
	rowsPerTick = 200

	// Feeds, in ticks of a millisecond. The long one outlasts the default interval, which 1 GiB stretches to over 20 s.
	shortFeed, longFeed = 5_000, 30_000
)

// checkpoints changes 1 GiB of state without checkpoints, with one a second and by default, and then restarts with it.
func checkpoints(b *bench) error {
	_, p, without, err := b.churnState(shortFeed, "--checkpoint-interval", "24h")
	if err != nil {
		return err
	}
	used, err := p.stop()
	size, sizeErr := folderSize(b.stateDir()) // of one checkpoint, and so of the state
	if err = errors.Join(err, sizeErr); err != nil {
		return err
	}
	_, p, everySecond, err := b.churnState(shortFeed, "--checkpoint-interval", "1s")
	if err != nil {
		return err
	}
	if _, err := p.kill(); err != nil {
		return err
	}
	l, p, byDefault, err := b.churnState(longFeed)
	if err != nil {
		return err
	}

	feedTime := func(ticks int) string { return seconds(time.Duration(b.scaled(ticks)) * time.Millisecond) }
	b.table("Checkpoints", fmt.Sprintf("Running balances of %s accounts, through standard input; one run.\n"+
		"The state is %s as saved, and without checkpoints the process takes %s.\n"+
		"CPU is for a backlog of %s postings, and round trips are under a feed of %s a second, which lasts\n"+
		"%s for the default interval and %s for the others.\n"+
		"Recent keys are mostly the newest 2%%. The default interval stretches while much state changes, and its\n"+
		"targets are under 10%% more CPU and no round trip over 20 ms. An explicit `1s` is kept, and has no target.",
		count(l.accounts), b.target("size of the state", mib(size), size >= 1<<30), mib(used.rss),
		count(b.scaled(backlogRows)), count(1000*rowsPerTick), feedTime(longFeed), feedTime(shortFeed)),
		"Keys", "Interval", "CPU", "Cost", "p99 round trip", "Longest")
	for i, keys := range []string{"Recent", "Uniformly random"} {
		row := func(interval string, c churn, limited bool) {
			cost, longest := 100*(ratio(c.cpu, without[i].cpu)-1), percentile(c.trips, 100)
			b.row(keys, interval, seconds(c.cpu),
				b.target(keys+" keys, checkpoint CPU", fmt.Sprintf("%.1f%%", cost), !limited || cost < 10),
				millis(percentile(c.trips, 99)),
				b.target(keys+" keys, stall", millis(longest), !limited || longest <= 20*time.Millisecond))
		}
		row("none", without[i], false)
		row("default", byDefault[i], true)
		row("`1s`", everySecond[i], false)
	}
	return b.restarts(l, p)
}

// churnState builds the state and changes it, by recent keys and then by uniform ones. It leaves the app running.
func (b *bench) churnState(ticks int, flags ...string) (l *ledger, p *process, costs [2]churn, err error) {
	if err = b.writeApp(b.Apps["balances"], stdin, stdout); err != nil {
		return nil, nil, costs, err
	}
	if p, err = b.start(b.eventflux, b.runArgs(flags...)...); err != nil {
		return nil, nil, costs, err
	}
	l = newLedger(b.seed)
	err = l.post(p.stdin, b.scaled(accountsPerGiB), l.opened)
	for i, pick := range []func() int{l.recent, l.uniform} {
		if err == nil {
			costs[i], err = b.churn(l, p, ticks, pick)
		}
	}
	if err != nil {
		return nil, nil, costs, p.abandon(err)
	}
	return l, p, costs, nil
}

func (b *bench) churn(l *ledger, p *process, ticks int, pick func() int) (cost churn, err error) {
	// The feed comes first, so that the backlog is not charged for saving what an earlier one changed.
	if cost.trips, err = b.feed(l, p, ticks, pick); err != nil {
		return cost, err
	}
	before, beforeErr := p.cpu()
	err = errors.Join(l.post(p.stdin, b.scaled(backlogRows), pick), l.audit(p, l.balances))
	after, afterErr := p.cpu()
	cost.cpu = after - before
	return cost, errors.Join(err, beforeErr, afterErr)
}

// feed posts at a steady rate, and times a question behind each tick's postings.
func (b *bench) feed(l *ledger, p *process, ticks int, pick func() int) (trips []time.Duration, err error) {
	if _, err := l.ask(p, 0, l.balances[0]); err != nil { // any backlog is now done
		return nil, err
	}
	clock := time.Tick(time.Millisecond)
	for range b.scaled(ticks) {
		<-clock
		if err := l.post(p.stdin, rowsPerTick, pick); err != nil {
			return nil, err
		}
		i := pick() / auditEvery
		took, err := l.ask(p, i, l.balances[i])
		if err != nil {
			return nil, err
		}
		trips = append(trips, took)
	}
	return trips, nil
}

// restarts stops a running app in both ways, and times each return to service.
func (b *bench) restarts(l *ledger, p *process) error {
	b.table("Restarts", "The same state, with the disk's cache warm, from the start of the process to its first answer.\n"+
		"The target is under 2 s.", "After", "Memory before", "State folder", "Stopping", "First answer",
		"One account in 1,024 read")
	var saved []int
	for _, signal := range []string{"SIGTERM", "SIGKILL"} {
		end := p.stop
		if signal == "SIGTERM" {
			saved = slices.Clone(l.balances)
		} else {
			// Standard input is not replayed, so any of these postings may be lost, but none from before.
			end = p.kill
			if err := l.post(p.stdin, b.scaled(backlogRows/20), l.uniform); err != nil {
				return p.abandon(err)
			}
		}
		signalled := time.Now()
		used, err := end()
		stopping := time.Since(signalled)
		size, sizeErr := folderSize(b.stateDir())
		if err = errors.Join(err, sizeErr); err != nil {
			return err
		}
		if p, err = b.start(b.eventflux, b.runArgs()...); err != nil {
			return err
		}
		_, err = l.ask(p, 0, saved[0])
		took := time.Since(p.started)
		if err = errors.Join(err, l.audit(p, saved)); err != nil {
			return p.abandon(fmt.Errorf("after %s: %w", signal, err))
		}
		b.row(signal, mib(used.rss), mib(size), seconds(stopping),
			b.target("restart after "+signal, seconds(took), took < 2*time.Second), seconds(time.Since(p.started)))
	}
	_, err := p.kill()
	return err
}

func folderSize(dir string) (size int64, err error) {
	err = filepath.Walk(dir, func(_ string, info fs.FileInfo, err error) error {
		if err == nil && !info.IsDir() {
			size += info.Size()
		}
		return err
	})
	return size, err
}

// spill runs an aggregate whose state is ten times the memory that it is given.
func spill(b *bench) error {
	q, l := b.Apps["balances"], newLedger(b.seed)
	accounts, limit := b.scaled(accountsPerGiB*5/2), int64(max(b.scaled(256*mebibyte), 64*mebibyte))
	err := b.create(b.input(q).File, func(w io.Writer) {
		_ = l.post(w, accounts, l.opened)
		_ = l.post(w, accounts/10, l.uniform)
		for account := 0; account < accounts; account += 50 {
			_, _ = w.Write(appendPosting(nil, account, 0))
		}
	})
	if err != nil {
		return err
	}
	free, err := b.measure(q, 1)
	if err != nil {
		return err
	}
	b.table("State beyond memory", fmt.Sprintf("Balances of %s accounts: each is opened, a tenth as many postings\n"+
		"go to random ones, and one in fifty is read; one run. The target is at most 1.5x the memory given.", count(accounts)),
		"`--memory`", "CPU", "Wall", "Memory", "Slowdown")
	b.row("default", seconds(free.cpu), seconds(free.wall), mib(free.rss), "")
	tight, err := b.ours(q, "--memory", fmt.Sprint(limit/mebibyte, "MiB"))
	if err != nil {
		return err
	}
	b.row(mib(limit), seconds(tight.cpu), seconds(tight.wall),
		b.target("memory when spilling", mib(tight.rss), tight.rss <= limit*3/2), times(ratio(tight.wall, free.wall)))
	return b.check(q)
}
