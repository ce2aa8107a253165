package databasetest

import (
	"context"
	"fmt"
	"log/slog"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"

	"github.com/eventflux-go/eventflux/clock"
	"github.com/eventflux-go/eventflux/connector"
	"github.com/eventflux-go/eventflux/connector/connectortest"
	"github.com/eventflux-go/eventflux/internal/engine"
	"github.com/eventflux-go/eventflux/internal/errstore"
	"github.com/eventflux-go/eventflux/internal/plan"
	"github.com/eventflux-go/eventflux/vec"
	"github.com/eventflux-go/eventflux/vfs"
)

type check struct {
	name string
	run  func(*testing.T, *backend)
}

func runAll(t *testing.T, start func(*testing.T) *backend, own ...check) {
	t.Parallel()
	b := start(t)
	t.Run("conformance", connectortest.TableSuite{Table: b.Table, Setup: b.setup}.Run)
	for _, c := range append([]check{
		{"likeMemory", likeMemory}, {"refusedRows", refusedRows}, {"start", checksAtStart}, {"crashes", crashes},
	}, own...) {
		t.Run(c.name, func(t *testing.T) { c.run(t, b) })
	}
}

func TestPostgres(t *testing.T) {
	runAll(t, startPostgres, check{"types", postgresTypes}, check{"keys", postgresKeys}, check{"deferred", deferredConstraints},
		check{"policy", postgresPolicy}, check{"idle", idleSessions}, check{"captureValues", captureValues},
		check{"capturePartitions", capturePartitions}, check{"captureCatalog", captureCatalog},
		check{"captureRetyped", captureRetyped}, check{"captureRewrite", captureRewrite}, check{"captureUnseen", captureUnseen},
		check{"captureRefusals", captureRefusals}, check{"captureCrashes", captureCrashes}, check{"example", example},
		check{"captureLostLog", captureLostLog})
}

func TestMySQL(t *testing.T) {
	runAll(t, startMariaDB, check{"limits", mysqlLimits}, check{"keys", mysqlKeys}, check{"signal", mysqlSignal},
		check{"idle", idleSessions})
}

func TestRedis(t *testing.T) {
	runAll(t, startRedis, check{"user", redisUser}, check{"settings", redisSettings}, check{"sessions", redisSessions})
}

func TestSQLite(t *testing.T) {
	runAll(t, startSQLite, check{"cache", caching}, check{"withoutCheckpoints", withoutCheckpoints}, check{"served", served},
		check{"keys", sqliteKeys}, check{"deferred", deferredConstraints}, check{"rules", sqliteRules})
}

// likeMemory runs random events through lookups and every kind of write, with an embedded table as the reference.
func likeMemory(t *testing.T, b *backend) {
	const columns = "id INT PRIMARY KEY, tag VARCHAR(8), n BIGINT"
	queries := `
		INSERT INTO Out SELECT seq, 'before', t.n FROM E LEFT JOIN T t ON t.id = E.id AND t.n <> E.n;
		INSERT INTO T SELECT id, tag, n FROM E WHERE op < 3 AND id IS NOT NULL;
		UPDATE T SET n = T.n + E.n FROM E WHERE T.id = E.id AND op = 3;
		UPDATE T SET id = T.id + 1 FROM E WHERE T.id = E.id AND op = 4;
		DELETE FROM T USING E WHERE T.id = E.id AND op = 5;
		UPSERT INTO T SELECT id, tag, n FROM E WHERE op = 6 AND id IS NOT NULL ON T.id = E.id AND T.n > 2;
		INSERT INTO Out SELECT seq, 'after', t.n FROM T t JOIN E ON t.id = E.id AND t.tag = E.tag WHERE t.n > 0;
		INSERT INTO Out SELECT seq, 'in', n FROM E WHERE id + 1 IN (SELECT id FROM T WHERE n > 1);
		INSERT INTO Out SELECT seq, 'none', n FROM E WHERE NOT EXISTS (SELECT 1 FROM T WHERE T.id = E.n);
		INSERT INTO Out SELECT seq, 'mark', n FROM E WHERE op = 0 OR EXISTS (SELECT 1 FROM T WHERE T.id = E.id AND T.n < E.n);
		INSERT INTO Out SELECT seq, 'window', sum(t.n) FROM E WINDOW('length', 3) JOIN T t ON t.id = E.id;
		INSERT INTO Out SELECT seq, 'now', t.n FROM E JOIN T FOR SYSTEM_TIME AS OF PROCTIME() t ON t.id = E.id;
		PARTITION WITH (tag OF E) BEGIN INSERT INTO Out SELECT seq, 'part', sum(t.n) FROM E JOIN T t ON t.id = E.id; END;
		INSERT INTO Sums SELECT id, sum(n) FROM E WHERE id IS NOT NULL GROUP BY id HAVING sum(n) % 3 > 0;
		INSERT INTO Out SELECT seq, 'sum', s.n FROM E JOIN Sums s ON s.id = E.id;`
	tables := [][2]string{{"T", columns}, {"Sums", "id INT PRIMARY KEY, n BIGINT"}}
	if !b.ByKeyOnly {
		tables = append(tables, [2]string{"Log", "id INT, n BIGINT"})
		queries += `
			DELETE FROM T USING E WHERE T.tag = E.tag AND op = 7 AND T.n < 3;
			INSERT INTO Out SELECT seq, 'tag', t.n FROM E JOIN T t ON t.tag = E.tag;
			INSERT INTO Log SELECT id, n FROM E WHERE op = 8;
			INSERT INTO Out SELECT seq, 'log', l.n FROM E JOIN Log l ON l.id = E.id;`
	}
	seed := rand.Uint64()
	random, events := rand.New(rand.NewPCG(seed, 0)), ""
	for seq := range 300 {
		id := strings.Replace(fmt.Sprint(random.IntN(10)), "9", "null", 1)
		events += fmt.Sprintf(`{"seq":%d,"op":%d,"id":%s,"tag":"%c","n":%d}`+"\n", seq, random.IntN(10), id, "abA"[random.IntN(3)], random.IntN(6))
	}
	const fields = "seq INT, op INT, id INT, tag STRING, n BIGINT"
	singly := source("E", fields, "events")
	inBatches := source("Raw", fields, "events") + "INSERT INTO E SELECT * FROM Raw WINDOW lengthBatch(5);"
	answer := func(options engine.Options, input string, declare func(name, columns string) string) string {
		p := newProject(t, input+"CREATE STREAM Out (seq INT, what STRING, n BIGINT);"+queries+"SELECT * FROM Out;")
		for _, table := range tables {
			p.write("app.sql", declare(table[0], table[1]))
		}
		p.write("events", events)
		printed, err := p.run(options)
		must(t, err)
		return strings.Join(slices.Sorted(strings.Lines(printed)), "")
	}
	want := answer(engine.Options{}, singly, func(name, columns string) string { return "CREATE TABLE " + name + " (" + columns + ");" })
	t.Log("seed", seed)
	for i, options := range []engine.Options{{}, {ChunkBytes: 300, BatchRows: 3}, {ChunkBytes: 1, BatchRows: 1}, {ChunkBytes: 900}} {
		expect(t, answer(options, []string{singly, inBatches}[i/3], func(name, columns string) string {
			return b.declare(name, columns, b.create(t, columns), "cache.enabled", fmt.Sprint(i == 1))
		}), want)
	}
}

func refusedRows(t *testing.T, b *backend) {
	table := b.create(t, "id INT PRIMARY KEY, n INT UNIQUE CHECK (n < 100)")
	rows, refused, mend := "(1, 1), (2, 2), (2, 200), (3, 3), (4, 3), (5, 10)", []string{`{"id":2,"n":200}`, `{"id":4,"n":3}`}, func() {
		b.exec(t, "DELETE FROM "+table+" WHERE id = 3")
	}
	if b.redis != nil {
		must(t, b.redis.Set(t.Context(), table+":4", "not a hash", 0).Err())
		rows, refused, mend = "(1, 1), (2, 2), (4, 3), (5, 10)", refused[1:], func() { must(t, b.redis.Del(t.Context(), table+":4").Err()) }
	}
	p := newProject(t, b.declare("T", "id INT PRIMARY KEY, n INT", table)+"INSERT INTO T VALUES "+rows)
	p.mustRun()
	kept := p.kept()
	if !slices.EqualFunc(kept, refused, strings.HasPrefix) {
		t.Fatalf("kept %q, want %q", kept, refused)
	}

	mend()
	e, err := p.engine(t.Context(), engine.Options{})
	must(t, err)
	_, err = e.ReplayStopped(t.Context(), errstore.Filter{})
	must(t, err)
	expect(t, fmt.Sprint(b.sum(t, table), len(p.kept())), fmt.Sprint(16, len(refused)-1))
}

func checksAtStart(t *testing.T, b *backend) {
	table := b.create(t, "id INT PRIMARY KEY, n INT NOT NULL, price DECIMAL(8,2)")
	app := func(columns, table, values string, more ...string) *project {
		return newProject(t, b.declare("T", columns, table, more...)+"INSERT INTO T VALUES "+values)
	}
	const columns = "ID INT PRIMARY KEY, n INT"
	if b.secure != nil {
		app(columns, table, "(1, 1)", "password", "zq7-marker wrong").fails("table 'T'",
			map[string]string{"postgres": "password authentication failed", "mysql": "Access denied", "redis": "WRONGPASS"}[b.Name])
		var secure []string
		for key, value := range b.secure {
			secure = append(secure, key, value)
		}
		app(columns, table, "(1, 7)", secure...).mustRun()
		expect(t, fmt.Sprint(b.sum(t, table)), "7")
		app(columns, table, "(1, 1)", append(secure, "ssl.ca.location", "")...).fails("certificate")
	} else {
		app(columns, table, "(1, 1)", "path", t.TempDir()+"/absent.db").fails("absent.db")
	}
	if b.db == nil {
		return
	}
	app(columns, "absent", "(1, 1)").fails("no table 'absent'")
	app("id INT PRIMARY KEY, m INT, price DATE", table, "(1, 1, NULL)").fails("no column 'm'", "'price' is declared DATE")
	app("id INT, price DECIMAL(20,4) PRIMARY KEY", table, "(1, 1)").fails("would round", "'n' of", "unique index on exactly price")

	e, err := app(columns, "absent", "(1, 1)").engine(t.Context(), engine.Options{})
	if must(t, err); e.Check(t.Context()) == nil {
		t.Error("a check of the connections passed over a missing table")
	}
}

// crashes kills the app, and takes the store away from under it, while rows are flowing. Each row must count once.
func crashes(t *testing.T, b *backend) {
	const keyed, perPhase = "id INT PRIMARY KEY, n BIGINT", 10_000
	tables := []string{b.create(t, keyed), b.create(t, keyed)}
	sql := source("E", "id INT, n BIGINT", "events", "file.follow = true", "file.poll.interval.ms = 5") +
		b.declare("Sums", keyed, tables[0]) + b.declare("Edited", keyed, tables[1]) + `
		INSERT INTO Sums SELECT id, sum(n) FROM E GROUP BY id;
		INSERT INTO Edited VALUES (0, 0), (1, 0), (2, 0);
		UPDATE Edited SET n = Edited.n + E.n FROM E WHERE Edited.id = E.id % 3;`
	if b.Delivery == connector.ExactlyOnce {
		tables = append(tables, b.create(t, "id INT, n BIGINT, CHECK (id <> 7)"))
		sql += b.declare("Log", "id INT, n BIGINT", tables[2]) + "INSERT INTO Log SELECT * FROM E;"
	}
	p, sent, phases := newProject(t, sql), 0, 0
	send := func() {
		var events strings.Builder
		for i := range perPhase {
			fmt.Fprintf(&events, `{"id":%d,"n":1}`+"\n", 10+i%20)
		}
		p.write("events", events.String()+`{"id":7,"n":0}`+"\n")
		sent, phases = sent+perPhase, phases+1
	}
	a, err := p.compile(t.Context())
	if must(t, err); !strings.Contains(plan.Explain(a.App), fmt.Sprintf("table Sums: %s, %s", b.Name, b.Delivery)) {
		t.Error(plan.Explain(a.App))
	}

	for range 4 {
		send()
		r, before := p.start(), b.sum(t, tables[1])
		r.await("rows are written", func() bool { return b.sum(t, tables[1]) > before })
		send()
		r.kill()
	}
	r, before := p.start(), b.sum(t, tables[1])
	send()
	r.await("rows are written", func() bool { return b.sum(t, tables[1]) > before })
	b.down()
	send()
	r.await("it misses the store", func() bool { return r.said("trying again") })
	b.up()
	for _, table := range tables {
		r.await("all is written", func() bool { return b.sum(t, table) >= sent })
	}
	r.await("the last row is kept", func() bool { return len(tables) == 2 || len(p.kept()) >= phases })
	r.stop()
	for _, table := range tables {
		expect(t, fmt.Sprint(b.sum(t, table)), fmt.Sprint(sent))
	}
	if len(tables) > 2 {
		expect(t, fmt.Sprint(len(p.kept())), fmt.Sprint(phases))
	}
}

// caching counts the keys that the store is asked for.
func caching(t *testing.T, b *backend) {
	table := b.create(t, "id INT PRIMARY KEY, n INT")
	b.exec(t, "INSERT INTO "+table+" VALUES (1, 10), (3, 'three')")
	for size, want := range map[string]string{"1MiB": "1 2 3 4 1", "0": "1 2 3 1 2 4 1"} {
		p := newProject(t, b.declare("T", "id INT, n INT", table, "cache.enabled", "true", "cache.ttl", "1m", "cache.size", size)+`
			CREATE STREAM E (id INT); SELECT n FROM E JOIN T ON T.id = E.id;
			INSERT INTO E VALUES (1), (2), (1), (3); ADVANCE CLOCK BY 59 SECONDS;
			INSERT INTO E VALUES (1), (2), (4); ADVANCE CLOCK BY 1 SECOND;
			INSERT INTO E VALUES (1);`)
		p.flags["clock"] = "virtual"
		counted, watched := *b.Table, &watchedStore{}
		counted.Open = func(ctx context.Context, config connector.TableConfig) (_ connector.Store, err error) {
			watched.Store, err = b.Open(ctx, config)
			return watched, err
		}
		p.table = &counted
		expect(t, p.mustRun(), strings.Repeat(`{"n":10}`+"\n", 4))
		expect(t, strings.Trim(fmt.Sprint(watched.asked), "[]"), want)
		expect(t, fmt.Sprint(p.kept()), `[{"id":3} a row of table 'T' cannot be read: column 'n': "three" is not a valid INT]`)
	}
}

type watchedStore struct {
	connector.Store
	asked []int64
}

func (w *watchedStore) Lookup(ctx context.Context, columns []int, keys []*vec.Vector, found func(*connector.Found)) error {
	w.asked = append(w.asked, keys[0].Ints...)
	return w.Store.Lookup(ctx, columns, keys, found)
}

func withoutCheckpoints(t *testing.T, b *backend) {
	table := b.create(t, "n INT CHECK (n > 0)")
	p := newProject(t, "CREATE STREAM E (n INT) WITH (type = source, extension = stdin, format = json);"+
		b.declare("T", "n INT", table)+"INSERT INTO T SELECT n FROM E;")
	p.stdin = `{"n":1}` + "\n" + `{"n":0}` + "\n" + `{"n":2}` + "\n"
	ledger := b.query(t, "SELECT count(*) FROM eventflux_commits_1")
	_, err := p.run(engine.Options{Once: true})
	must(t, err)
	expect(t, fmt.Sprint(b.sum(t, table), len(p.kept())), "3 1")
	expect(t, b.query(t, "SELECT count(*) FROM eventflux_commits_1"), ledger)
}

// served sends rows as a program that embeds the app does.
func served(t *testing.T, b *backend) {
	table := b.create(t, "n INT")
	p := newProject(t, "CREATE STREAM E (n INT);"+b.declare("T", "n INT", table)+"INSERT INTO T SELECT n FROM E;")
	a, err := p.compile(t.Context())
	must(t, err)
	plan.Serve(a.App)
	e := a.Engine(engine.Options{Serve: true, Env: connector.Env{FS: vfs.OS{}, Clock: clock.Wall{}, Log: slog.New(slog.DiscardHandler)}})
	ctx, stop := context.WithCancel(t.Context())
	ended := make(chan error)
	go func() {
		_, err := e.Run(ctx)
		ended <- err
	}()
	rows := &vec.Batch{Cols: []*vec.Vector{vec.Of[int64](vec.Int.Type(), 3, 4)}, Rows: 2, Sel: vec.All(2)}
	must(t, e.Send(ctx, a.Streams[0], rows))
	must(t, e.Checkpoint(ctx))
	expect(t, fmt.Sprint(b.sum(t, table)), "7")
	expect(t, fmt.Sprint(e.Send(ctx, a.Streams[1], rows)), "'T' is a sqlite table; send to a stream, and insert into the table from there")
	stop()
	must(t, <-ended)
}

func mysqlLimits(t *testing.T, b *backend) {
	table := b.create(t, "id INT PRIMARY KEY AUTO_INCREMENT, n INT UNIQUE, short CHAR(2) CHARACTER SET latin1, `long` LONGTEXT")
	p := newProject(t, b.declare("T", "id INT PRIMARY KEY, n INT, short STRING, long STRING", table)+`
		INSERT INTO T VALUES (0, 1, 'ab', repeat('x', 3000000)), (1, 2, 'abc', ''), (2, 4, '🙂', ''), (3, 8, '', repeat('x', 5000000)),
			(4, 1, '', ''), (5, 16, 'cd', '');`)
	p.mustRun()
	expect(t, b.query(t, "SELECT id, n, short FROM "+table+" ORDER BY id"), "0 1 ab\n5 16 cd")
	expect(t, fmt.Sprint(len(p.kept())), "4")
	expect(t, newProject(t, b.declare("T", "id INT, short STRING", table)+`CREATE STREAM E (s STRING);
		SELECT id FROM E JOIN T ON short = s; INSERT INTO E VALUES ('🙂'), ('AB'), ('cd');`).mustRun(), `{"id":5}`)

	b.exec(t, "CREATE TABLE loose (n INT) ENGINE = MyISAM")
	newProject(t, b.declare("T", "n INT", "loose")+"INSERT INTO T VALUES (1)").fails("no transactions")
}

func redisUser(t *testing.T, b *backend) {
	must(t, b.redis.Do(t.Context(), "acl", "setuser", "open", "on", "nopass", "~*", "+@all").Err())
	table := b.create(t, "")
	newProject(t, b.declare("T", "id INT PRIMARY KEY, n INT", table, "username", "open", "password", "")+"INSERT INTO T VALUES (1, 7)").mustRun()
	expect(t, fmt.Sprint(b.sum(t, table)), "7")
}

func postgresTypes(t *testing.T, b *backend) {
	b.exec(t, `CREATE SCHEMA other; CREATE DOMAIN short AS varchar(2); CREATE TYPE mood AS ENUM ('calm');
		CREATE TABLE other.users (id uuid PRIMARY KEY, code char(3), s short, m mood, ns int[], flags bool[], d float8,
			serial int GENERATED ALWAYS AS IDENTITY, parent uuid REFERENCES other.users DEFERRABLE INITIALLY DEFERRED)`)
	const id, other = "'a0eebc99-9c0b-4ef8-bb6d-6bb9bd380a11'", "'b0eebc99-9c0b-4ef8-bb6d-6bb9bd380a11'"
	declared := b.declare("Users", "id STRING PRIMARY KEY, code STRING, s STRING, m STRING, ns ARRAY<INT>, flags ARRAY<BOOLEAN>, "+
		"d DOUBLE, parent STRING", "Users", "schema", "other")
	p := newProject(t, declared+`INSERT INTO Users VALUES (`+id+`, 'a', 'ok', 'calm', ARRAY[1, NULL], ARRAY[true], sqrt(-1), NULL);
		INSERT INTO Users (id, s) VALUES (`+other+`, 'long'), (`+other+`, chr(0)), ('no uuid', 'ok');
		INSERT INTO Users (id, parent) VALUES (`+other+`, 'c0eebc99-9c0b-4ef8-bb6d-6bb9bd380a11');`)
	p.mustRun()
	expect(t, fmt.Sprint(len(p.kept())), "4")
	expect(t, newProject(t, declared+`CREATE STREAM E (id STRING); SELECT code, s, m, ns, flags, d FROM E JOIN Users USING (id);
		INSERT INTO E VALUES ('no uuid'), (`+id+`), (`+other+`);`).mustRun(),
		`{"code":"a","s":"ok","m":"calm","ns":[1,null],"flags":[true],"d":"NaN"}`)
}

func TestWhatAStoreCannotDoStopsTheStart(t *testing.T) {
	const head = `CREATE STREAM E (id INT, n INT);
		CREATE TABLE Keyed (id INT PRIMARY KEY, n INT) WITH (extension = sqlite, sqlite.path = 'unused');
		CREATE TABLE Bare (id INT, n INT) WITH (extension = sqlite, sqlite.path = 'unused');
		CREATE TABLE Hashes (id INT PRIMARY KEY, n INT) WITH (extension = redis);
`
	for sql, reason := range map[string]string{
		"SELECT * FROM Keyed": "app.sql:5:15: error: the sqlite table 'Keyed' can only be looked up",
		"CREATE VIEW V AS SELECT Bare.n FROM Keyed JOIN Bare ON Keyed.id = Bare.id":                       "'Bare' can only be looked up",
		"SELECT * FROM E JOIN Keyed ON Keyed.id > E.id":                                                   "must equate one of its columns",
		"SELECT * FROM E JOIN Keyed ON Keyed.id + 1 = E.id":                                               "must equate one of its columns",
		"SELECT * FROM E JOIN Hashes ON Hashes.n = E.n":                                                   "each column of its primary key",
		"DELETE FROM Hashes USING E WHERE Hashes.n = E.n":                                                 "each column of its primary key",
		"DELETE FROM Keyed USING E WHERE Keyed.n > E.n":                                                   "must equate one of its columns",
		"DELETE FROM Bare USING E WHERE Bare.id = E.id":                                                   "DELETE needs a PRIMARY KEY",
		"INSERT INTO Bare SELECT id, sum(n) FROM E GROUP BY id":                                           "needs a PRIMARY KEY",
		"CREATE TABLE H (id INT) WITH (extension = redis)":                                                "needs a PRIMARY KEY",
		"CREATE TABLE H (id INT PRIMARY KEY, m AS id) WITH (extension = redis)":                           "computed columns",
		"CREATE SOURCE S (id INT) WITH (connector = 'postgres', database = 'd') FORMAT PLAIN ENCODE JSON": "gives changes",
	} {
		_, err := newProject(t, head+sql).compile(t.Context())
		if err == nil || !strings.Contains(err.Error(), reason) {
			t.Errorf("%s: got %v, want %q", sql, err, reason)
		}
	}
}
