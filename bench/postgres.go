package main

import (
	"context"
	"errors"
	"fmt"
	"io"
	"math/rand/v2"
	"os"
	"strconv"
	"time"

	"github.com/jackc/pgx/v5"
)

const (
	copiedRows       = 2_000_000
	postgresViewRows = 1_000_000
	postgresReads    = 20_000
	// steadyLoad is in rows a second.
	steadyLoad = 1_000_000
)

// withPostgres runs app.sql with a PostgreSQL port for as long as use needs it.
func (b *bench) withPostgres(use func(connect func() (*pgx.Conn, error)) error) (usage, error) {
	address, err := freeAddress()
	if err != nil {
		return usage{}, err
	}
	p, err := b.start(b.eventflux, b.runArgs("--postgres", address.String())...)
	if err == nil {
		err = p.awaitListening(address)
	}
	if err != nil {
		return usage{}, err
	}
	var all []*pgx.Conn
	err = use(func() (*pgx.Conn, error) {
		conn, err := pgx.Connect(b.ctx, "postgres://bench@"+address.String()+"?sslmode=disable")
		if err == nil {
			all = append(all, conn)
		}
		return conn, err
	})
	for _, conn := range all {
		err = errors.Join(err, conn.Close(b.ctx))
	}
	if err != nil {
		return usage{}, p.abandon(err)
	}
	return p.stop()
}

// postgresCopy runs one query over the same CSV from a file, and from COPY.
func postgresCopy(b *bench) error {
	if !b.chosen("COPY") {
		return nil
	}
	q, rows := b.Apps["Filter"], b.scaled(copiedRows)
	q.Input = "csv"
	if err := errors.Join(b.generate(rows), b.derive("csv")); err != nil {
		return err
	}
	fromFile, err := b.measure(q, b.runs)
	if err != nil {
		return err
	}
	payments := b.Streams["Payments"]
	app := fmt.Sprintf("CREATE STREAM Payments (%s%s);\nCREATE STREAM Answer (%s) WITH ('type' = 'sink', %s, 'format' = 'json');\nINSERT INTO Answer %s;",
		payments.Columns, payments.Constraints, q.Columns, file(ourAnswer), q.SQL)
	copyWith := func(options string) (usage, error) {
		if err := errors.Join(b.write("app.sql", app), os.RemoveAll(b.path(ourAnswer)), os.RemoveAll(b.stateDir())); err != nil {
			return usage{}, err
		}
		return b.withPostgres(func(connect func() (*pgx.Conn, error)) error {
			conn, err := connect()
			if err != nil {
				return err
			}
			data, err := os.Open(b.path(b.input(q).File))
			if err != nil {
				return err
			}
			_, err = conn.PgConn().CopyFrom(b.ctx, data, "COPY Payments FROM STDIN (FORMAT csv, HEADER"+options+")")
			return errors.Join(err, data.Close())
		})
	}
	b.table("COPY", fmt.Sprintf("%s payments as CSV through the query Filter. The target is at most twice the CPU of the file.\n"+
		"With ATOMIC false, which does not hold rows until all are checked, there is none.", count(rows)),
		"Input", "CPU", "Wall", "Memory", "CPU over the file's")
	b.row("File", seconds(fromFile.cpu), seconds(fromFile.wall), mib(fromFile.rss), "")
	for _, options := range []string{"", ", ATOMIC false"} {
		copied, err := best(b.runs, func() (usage, error) { return copyWith(options) })
		if err != nil {
			return err
		}
		cost := b.target("COPY", times(ratio(copied.cpu, fromFile.cpu)), options != "" || copied.cpu <= 2*fromFile.cpu)
		b.row("COPY"+options, seconds(copied.cpu), seconds(copied.wall), mib(copied.rss), cost)
		if err := b.check(q); err != nil {
			return err
		}
	}
	return nil
}

// postgresKeys reads one key at a time of a large view, while another client changes its rows.
func postgresKeys(b *bench) error {
	const app = `CREATE STREAM Postings (account BIGINT, cents BIGINT);
		CREATE VIEW Balances AS SELECT account, count(*) AS postings, sum(cents) AS cents FROM Postings GROUP BY account;`
	if err := errors.Join(b.write("app.sql", app), os.RemoveAll(b.stateDir())); err != nil {
		return err
	}
	keys, random := b.scaled(postgresViewRows), rand.New(rand.NewPCG(b.seed, 0))
	b.table("Reading a key", fmt.Sprintf("A prepared SELECT by pgx of one random key of a view of %s rows, from sending it to its answer,\n"+
		"while another client sends rows for random keys by COPY. The clients share the cores; one run. The target is\n"+
		"1 ms at p99 under load. An empty statement, which never reaches the app, shows what the machine adds.", count(keys)), "Rows a second", "Reads", "Median", "p99", "Empty statement, p99")
	_, err := b.withPostgres(func(connect func() (*pgx.Conn, error)) error {
		reader, readerErr := connect()
		writer, writerErr := connect()
		if err := errors.Join(readerErr, writerErr); err != nil {
			return err
		}
		total, err := writer.CopyFrom(b.ctx, pgx.Identifier{"Postings"}, []string{"account", "cents"},
			pgx.CopyFromSlice(keys, func(i int) ([]any, error) { return []any{i, 3}, nil }))
		for _, rate := range []int{0, steadyLoad} {
			if err != nil {
				return err
			}
			loading, stop := context.WithCancel(b.ctx)
			loaded, started := make(chan error), time.Now()
			var sent int64
			go func() {
				tag, err := writer.PgConn().CopyFrom(b.ctx, &postings{loading, rand.New(rand.NewPCG(b.seed, 1)), keys, rate, started, 0},
					"COPY Postings FROM STDIN (FORMAT csv, ATOMIC false)")
				sent = tag.RowsAffected()
				loaded <- err
			}()
			took, empty, readErr := readKeys(b.ctx, reader, b.scaled(postgresReads), func() int { return random.IntN(keys) })
			elapsed := time.Since(started)
			stop()
			if err = errors.Join(readErr, <-loaded); err == nil {
				total += sent
				slow := percentile(took, 99)
				b.row(count(int(float64(sent)/elapsed.Seconds())), count(len(took)), percentile(took, 50).Round(time.Microsecond),
					b.target("reading a key", slow.Round(time.Microsecond).String(), slow < time.Millisecond),
					percentile(empty, 99).Round(time.Microsecond))
			}
		}
		var got int64
		if err = errors.Join(err, reader.QueryRow(b.ctx, "SELECT sum(postings) FROM Balances").Scan(&got)); err == nil && got != total {
			return fmt.Errorf("wrong answer: the view has %d postings, not %d", got, total)
		}
		return err
	})
	return err
}

func readKeys(ctx context.Context, conn *pgx.Conn, reads int, key func() int) (took, empty []time.Duration, err error) {
	for range reads {
		var postings, cents int64
		pinged := time.Now()
		if err := conn.Ping(ctx); err != nil {
			return nil, nil, err
		}
		asked := time.Now()
		empty = append(empty, asked.Sub(pinged))
		if err := conn.QueryRow(ctx, "SELECT postings, cents FROM Balances WHERE account = $1", key()).Scan(&postings, &cents); err != nil {
			return nil, nil, err
		}
		if took = append(took, time.Since(asked)); cents != 3*postings {
			return nil, nil, fmt.Errorf("wrong answer: %d postings of 3 cents make %d", postings, cents)
		}
	}
	return took, empty, nil
}

// postings is CSV that comes at a steady rate until its context ends.
type postings struct {
	ctx        context.Context
	random     *rand.Rand
	keys, rate int
	started    time.Time
	sent       int
}

func (p *postings) Read(into []byte) (int, error) {
	const rows, longestRow = 1000, 24
	var due <-chan time.Time
	if p.rate > 0 {
		due = time.After(time.Until(p.started.Add(time.Duration(p.sent) * time.Second / time.Duration(p.rate))))
	}
	select {
	case <-p.ctx.Done():
		return 0, io.EOF
	case <-due:
	}
	out := into[:0]
	for range min(rows, len(into)/longestRow) {
		out, p.sent = append(strconv.AppendInt(out, p.random.Int64N(int64(p.keys)), 10), ",3\n"...), p.sent+1
	}
	return len(out), nil
}
