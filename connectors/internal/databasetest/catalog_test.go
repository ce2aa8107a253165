package databasetest

import (
	"database/sql"
	"fmt"
	"os/exec"
	"strings"
	"testing"
)

// partitioned makes a table with the row 1, and an app that has read that. In statements, @ stands for the table.
func partitioned(t *testing.T, b *backend) (p *project, r *process, exec func(statements string)) {
	table := fmt.Sprint("t", tablesMade.Add(1))
	exec = func(statements string) { b.exec(t, strings.ReplaceAll(statements, "@", table)) }
	exec(`CREATE TABLE @ (id int PRIMARY KEY, n int) PARTITION BY RANGE (id); CREATE TABLE @_0 PARTITION OF @ FOR VALUES FROM (0) TO (10);
		CREATE TABLE @_1 (n int, id int PRIMARY KEY); ALTER TABLE @ ATTACH PARTITION @_1 FOR VALUES FROM (10) TO (20);
		CREATE TABLE @_other (id int PRIMARY KEY, n int); INSERT INTO @ VALUES (1, 0)`)
	p = newProject(t, captured(b, numbers, table, "SELECT id FROM C"))
	r = p.start()
	r.awaitLines(p, 1)
	r.await("a checkpoint has the snapshot", func() bool { return p.read("state/snapshot-"+table+".jsonl") == "" })
	return p, r, exec
}

func capturePartitions(t *testing.T, b *backend) {
	p, r, exec := partitioned(t, b)
	r.stop()
	exec("UPDATE @ SET id = 10; CREATE TABLE @_2 PARTITION OF @ FOR VALUES FROM (20) TO (30); INSERT INTO @ VALUES (20)")
	r = p.start()
	r.awaitLines(p, 4)
	exec("ALTER PUBLICATION @ ADD TABLE @_other; INSERT INTO @_other VALUES (99); TRUNCATE @_other")
	exec("VACUUM FULL @")
	exec("CREATE TABLE @_3 (LIKE @) PARTITION BY HASH (id); CREATE TABLE @_30 PARTITION OF @_3 FOR VALUES WITH (MODULUS 1, REMAINDER 0)")
	exec("ALTER TABLE @ ATTACH PARTITION @_3 DEFAULT; INSERT INTO @ VALUES (30)")
	r.awaitLines(p, 5)
	r.stop()
	expect(t, fmt.Sprintf("%s", p.changes()),
		`[{c null {"id":1}} {d {"id":1} null} {c null {"id":10}} {c null {"id":20}} {c null {"id":30}}]`)

	b.exec(t, `CREATE TABLE whole (id int PRIMARY KEY) PARTITION BY RANGE (id); CREATE TABLE part PARTITION OF whole DEFAULT;
		CREATE PUBLICATION whole FOR TABLE whole WITH (publish_via_partition_root)`)
	newProject(t, captured(b, "id INT PRIMARY KEY", "whole", "SELECT * FROM C")).fails("publish_via_partition_root")
}

// captureCatalog makes the changes whose rows no log has. Each must stop a running app, and the next run too.
func captureCatalog(t *testing.T, b *backend) {
	const (
		load   = "INSERT INTO @_other VALUES (25); "
		attach = "ALTER TABLE @ ATTACH PARTITION @_other FOR VALUES FROM (20) TO (30)"
	)
	var checks []func()
	for statements, reason := range map[string]string{
		"TRUNCATE @_0":                       "emptied by TRUNCATE",
		"ALTER TABLE @ DETACH PARTITION @_0": "detached, dropped",
		"DROP TABLE @_0":                     "detached, dropped",
		"ALTER TABLE @ DETACH PARTITION @_0; DELETE FROM @_0; ALTER TABLE @ ATTACH PARTITION @_0 DEFAULT": "detached, dropped",
		load + attach:              "attached to",
		load + "COMMIT; " + attach: "attached to",
		"CREATE UNLOGGED TABLE @_2 PARTITION OF @ DEFAULT":                                                                     "unlogged",
		"ALTER TABLE @_0 REPLICA IDENTITY NOTHING; INSERT INTO @ VALUES (2)":                                                   "not in the replica identity",
		"ALTER PUBLICATION @ DROP TABLE @; DELETE FROM @; ALTER PUBLICATION @ ADD TABLE @":                                     "has been altered",
		"ALTER PUBLICATION @ SET (publish = 'insert'); ALTER PUBLICATION @ SET (publish = 'insert, update, delete, truncate')": "has been altered",
		"ALTER TABLE @ ALTER n TYPE int USING n + 1":                                                                           "ALTER COLUMN ... TYPE",
		"ALTER TABLE @ DROP n, ADD n int":                                                                                      "column 'n'",
	} {
		p, r, exec := partitioned(t, b)
		exec(statements)
		checks = append(checks, func() {
			r.await("it stops after "+statements, func() bool { return r.said(reason) })
			p.fails(reason)
		})
	}
	for _, check := range checks {
		check()
	}
}

// captureRetyped passes the changes of a table that keep its values, and stops at one that does not.
func captureRetyped(t *testing.T, b *backend) {
	for _, rewrite := range []string{"ALTER n TYPE int8 USING n * 100", "ALTER note TYPE text USING 'x', ALTER note SET DEFAULT 'y'"} {
		table := b.create(t, "id int PRIMARY KEY, n int, at timestamp, unread int")
		exec := func(statements string) { b.exec(t, strings.ReplaceAll(statements, "@", table)) }
		exec("INSERT INTO @ VALUES (0, 1); ALTER TABLE @ ADD note varchar(5) DEFAULT 'a'")
		p := newProject(t, captured(b, "id INT PRIMARY KEY, n BIGINT, at TIMESTAMP, note STRING", table, "SELECT * FROM C"))
		r := p.start()
		harmless := []string{
			"ANALYZE @", "VACUUM FULL @", "ALTER TABLE @ ALTER note TYPE text, ALTER n SET NOT NULL",
			"ALTER TABLE @ ALTER unread TYPE int8",
			"SET LOCAL timezone = 'UTC'; ALTER TABLE @ ALTER at TYPE timestamptz",
		}
		for i, statement := range harmless {
			r.awaitLines(p, i+1)
			exec(statement)
			exec(fmt.Sprintf("INSERT INTO @ VALUES (%d, 1, '2026-03-01 10:00:00+00')", i+1))
		}
		r.awaitLines(p, len(harmless)+1)
		expect(t, string(p.changes()[len(harmless)].After), `{"id":5,"n":1,"at":"2026-03-01T10:00:00","note":"a"}`)
		exec("ALTER TABLE @ " + rewrite + "; INSERT INTO @ VALUES (9, 9)")
		r.await("it stops after "+rewrite, func() bool { return r.said("ALTER COLUMN ... TYPE") })
		p.fails("--fresh")
		expect(t, fmt.Sprint(len(p.changes()) <= len(harmless)+1), "true")
	}
}

// captureRewrite alters the table between the start of a snapshot and its first row.
func captureRewrite(t *testing.T, b *backend) {
	table := b.create(t, numbers)
	b.exec(t, "INSERT INTO "+table+" VALUES (1, 7); CREATE PUBLICATION "+table+" FOR TABLE "+table)
	begin := func(statement string) (tx *sql.Tx, pid string) {
		tx, err := b.db.BeginTx(t.Context(), nil)
		must(t, err)
		_, err = tx.ExecContext(t.Context(), statement)
		must(t, err)
		must(t, tx.QueryRowContext(t.Context(), "SELECT pg_backend_pid()").Scan(&pid))
		return tx, pid
	}
	// Making a slot waits for the open transactions, and then for those that have begun meanwhile, but no later ones.
	open, pid := begin("SELECT txid_current()")
	p := newProject(t, captured(b, numbers, table, "SELECT * FROM C"))
	r := p.start()
	for _, next := range []string{"SELECT txid_current()", "ALTER TABLE " + table + " ALTER n TYPE int8", "SELECT"} {
		r.await("the snapshot waits", func() bool {
			return b.query(t, "SELECT 1 FROM pg_stat_activity WHERE "+pid+" = ANY (pg_blocking_pids(pid))") != ""
		})
		last := open
		open, pid = begin(next)
		must(t, last.Commit())
	}
	must(t, open.Rollback())
	r.awaitLines(p, 1)
	expect(t, fmt.Sprintf("%s %v", p.changes(), r.said("rewritten")), `[{c null {"id":1,"n":7}}] true`)
	r.stop()
}

// captureUnseen moves a row with a large value in a commit that waits for a standby, and so is in the log alone.
func captureUnseen(t *testing.T, b *backend) {
	table := b.create(t, "id int PRIMARY KEY, note text")
	b.exec(t, "ALTER TABLE "+table+" ALTER note SET STORAGE EXTERNAL; INSERT INTO "+table+" VALUES (1, repeat('x', 9000))")
	p := newProject(t, captured(b, "id INT PRIMARY KEY, note STRING", table, "SELECT id, length(note) AS size FROM C"))
	r := p.start()
	r.awaitLines(p, 1)
	b.configure(t, "synchronous_standby_names", "absent")
	b.exec(t, "CHECKPOINT") // it is the checkpointer that tells sessions of the setting
	moved := make(chan error, 1)
	go func() {
		_, err := b.db.ExecContext(t.Context(), "UPDATE "+table+" SET id = 2")
		moved <- err
	}()
	r.await("it has the commit", func() bool {
		return len(p.changes()) > 1 || b.query(t, "SELECT 1 FROM pg_stat_activity WHERE query LIKE 'SELECT 1 FROM pg_locks%'") != ""
	})
	b.configure(t, "synchronous_standby_names", "")
	must(t, <-moved)
	r.awaitLines(p, 3)
	r.stop()
	expect(t, string(p.changes()[2].After), `{"id":2,"size":9000}`)
}

func (b *backend) configure(t *testing.T, setting, value string) {
	b.exec(t, "ALTER SYSTEM SET "+setting+" = '"+value+"'")
	b.exec(t, "SELECT pg_reload_conf()")
	(&process{t: t}).await("the server has the setting", func() bool { return b.query(t, "SHOW "+setting) == value })
}

// captureLostLog puts the server's files back as they were, and then has it give up every slot.
func captureLostLog(t *testing.T, b *backend) {
	p, r, run := partitioned(t, b)
	data := b.query(t, "SHOW data_directory")
	b.down()
	r.kill()
	must(t, exec.Command("cp", "-a", data, data+".old").Run())
	b.up()
	run("SELECT pg_switch_wal(); INSERT INTO @ VALUES (2)")
	r = p.start()
	r.awaitLines(p, 2)
	r.stop()
	b.down()
	must(t, exec.Command("mv", data, data+".new").Run())
	must(t, exec.Command("mv", data+".old", data).Run())
	b.up()
	p.fails("as after a restore")

	b.configure(t, "max_slot_wal_keep_size", "0")
	for range 3 {
		run("INSERT INTO @_other SELECT count(*) FROM @_other; SELECT pg_switch_wal()")
	}
	b.exec(t, "CHECKPOINT")
	p.fails("max_slot_wal_keep_size")
}
