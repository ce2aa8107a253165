package eventflux_test

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"maps"
	"math"
	"slices"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"pgregory.net/rapid"

	"github.com/eventflux-go/eventflux"
	"github.com/eventflux-go/eventflux/vec"
	"github.com/eventflux-go/eventflux/vfs"
)

func TestEveryType(t *testing.T) {
	type place struct {
		City string
		Zip  *int
	}
	type label string
	type base struct{ UserID int64 }
	type row struct {
		base
		Flag    bool
		Small   int32
		Ratio   float32
		Wide    float64
		Price   string
		Rough   float64
		Name    label `json:"title,omitempty"`
		Blob    []byte
		Doc     json.RawMessage
		Day     time.Time
		At      *time.Time
		Took    time.Duration
		Tags    []*string
		Scores  map[string][]int
		Home    *place
		Ignored chan int `eventflux:"-"`
	}
	app := start(t, `CREATE STREAM S (user_id BIGINT, flag BOOLEAN, small INT, ratio FLOAT, wide DOUBLE, price DECIMAL(30, 2),
		rough DECIMAL(5, 1), title STRING, blob BYTES, doc JSON, day DATE, at TIMESTAMP(3), took INTERVAL, tags ARRAY<STRING>,
		scores MAP<STRING, ARRAY<INT>>, home ROW<city STRING, zip INT>, unsent STRING);`, eventflux.Config{})
	received := must(eventflux.Subscribe[row](t.Context(), app, "S"))
	day, at := time.Date(1960, time.March, 4, 0, 0, 0, 0, time.UTC), time.Date(1960, time.March, 4, 1, 2, 3, 4e6, time.UTC)
	full := row{
		base{-7}, true, math.MinInt32, 0.1, 1e300, "1234567890123456789012345678.90", 2.5, "né", []byte{0xff}, []byte(`{"a":[1]}`),
		day, &at, time.Minute, []*string{new("x"), nil}, map[string][]int{"b": {1, 2}, "a": {}}, &place{"Oslo", new(150)}, nil,
	}
	bare := row{Price: "0.00", Blob: []byte{}, Doc: []byte("1"), Tags: []*string{}, Scores: map[string][]int{}}
	finer := full
	finer.At, finer.Day = new(at.Add(999*time.Microsecond)), time.Date(1960, time.March, 4, 23, 0, 0, 0, time.FixedZone("", -5*3600))
	check(send(app, "S", full, bare, finer))
	check(app.EndInput(t.Context()))
	equal(t, rest(received), []row{full, bare, full})
}

func TestMisfits(t *testing.T) {
	app := start(t, `CREATE STREAM S (id INT NOT NULL, name STRING, big BIGINT, price DECIMAL(3, 1), at TIMESTAMP);
		CREATE VIEW V AS SELECT id, COUNT(*) AS n FROM S GROUP BY id;`, eventflux.Config{})
	mentions(t, errOf(eventflux.NewSender[struct{ ID, Names int }](app, "S")), "for 'name'")
	mentions(t, errOf(eventflux.NewSender[struct{ ID float64 }](app, "S")), "a Go float64 does not fit INT")
	mentions(t, errOf(eventflux.NewSender[struct{ Name string }](app, "S")), "no field for the column 'id'")
	mentions(t, errOf(eventflux.NewSender[int](app, "S")), "a row is a struct")
	mentions(t, errOf(eventflux.NewSender[count](app, "V")), "can only be read")
	mentions(t, errOf(eventflux.NewSender[count](app, "W")), "there is no stream 'W'")
	mentions(t, errOf(eventflux.Subscribe[struct{ Big int32 }](t.Context(), app, "S")), "cannot hold every BIGINT")
	mentions(t, errOf(eventflux.Subscribe[count](t.Context(), app, "V")), "Watch")
	mentions(t, errOf(eventflux.NewTable[struct{ ID int }](app, "S")), "keeps no rows")

	type row struct {
		ID    *int
		Name  string
		Big   uint64
		Price float64
		At    time.Time
	}
	id := new(1)
	for cause, bad := range map[string]row{
		"'id': it cannot be NULL": {}, "'id': the value is out": {ID: new(1 << 31)}, "UTF-8": {ID: id, Name: "\xff"},
		"'big'": {ID: id, Big: 1 << 63}, "'price'": {ID: id, Price: 100}, "'at'": {ID: id, At: time.Unix(1<<38, 0)},
	} {
		rows := slices.Repeat([]row{{ID: id}}, 3000)
		rows[2500], rows[2600] = bad, row{}
		err := must(eventflux.NewSender[row](app, "S")).SendAll(t.Context(), slices.Values(rows))
		mentions(t, err, cause)
		failure, _ := errors.AsType[*eventflux.SendError](err)
		equal(t, failure.Sent, 2500)
	}
	equal(t, rowsOf[count](app, "V"), []count{{6 * 2500}})
}

func TestBatches(t *testing.T) {
	app := start(t, `CREATE TABLE T (id INT, twice AS id * 2, PRIMARY KEY (id));`, eventflux.Config{FS: vfs.NewMem()})
	batches := must(app.SubscribeBatches(t.Context(), "T"))
	ids := func(sel []int32, values ...int64) *vec.Batch {
		return &vec.Batch{Cols: []*vec.Vector{vec.Of(vec.Int.Type(), values...)}, Rows: len(values), Sel: sel}
	}
	check(app.SendBatch(t.Context(), "T", ids([]int32{0, 2}, 1, 1<<40, 3)))
	equal(t, must(batches.Next(t.Context())).Cols[1].Ints, []int64{2, 6})
	check(app.ReadBatches(t.Context(), "T", func(b *vec.Batch) bool {
		equal(t, b.Cols[0].Ints, []int64{1, 3})
		return true
	}))
	mentions(t, app.SendBatch(t.Context(), "T", ids(vec.All(1), 1<<40)), "out of range")
	mentions(t, app.SendBatch(t.Context(), "T", ids(vec.All(2), 1)), "within its rows")
	mentions(t, app.SendBatch(t.Context(), "T", ids(nil, 1)), "vec.All")
	mentions(t, app.SendBatch(t.Context(), "T", &vec.Batch{Cols: []*vec.Vector{nil}}), "needs a vector")
	stream := app.Streams()[0]
	equal(t, [][]string{stream.Columns.Names(), stream.Given.Names(), stream.Key}, [][]string{{"id", "twice"}, {"id"}, {"id"}})
}

func TestTableFromAFileTakesRows(t *testing.T) {
	app := start(t, `CREATE TABLE Limits (customer STRING, amount BIGINT, PRIMARY KEY (customer))
			WITH (connector = file, file.path = 'limits.jsonl') FORMAT PLAIN ENCODE JSON;
		CREATE STREAM Orders (customer STRING, amount BIGINT);
		CREATE VIEW Excess AS SELECT o.* FROM Orders o JOIN Limits l ON o.customer = l.customer WHERE o.amount > l.amount;`,
		eventflux.Config{FS: diskWith("limits.jsonl", `{"customer":"a","amount":10}`), Extensions: files})
	var excess []order
	must(eventflux.Handle(app, "Excess", func(o order) { excess = append(excess, o) }))
	check(send(app, "Orders", order{"a", 11}))
	check(send(app, "Limits", order{"a", 20}))
	check(send(app, "Orders", order{"a", 12}, order{"a", 21}))
	equal(t, excess, []order{{"a", 11}, {"a", 21}})
}

func TestSentRowsGetToQueriesInTurn(t *testing.T) {
	app := start(t, `CREATE STREAM Orders (customer STRING, amount BIGINT);
		INSERT INTO Aside SELECT 'first' AS customer, amount FROM Orders;
		INSERT INTO Seen SELECT 'second' AS customer, amount FROM Orders;
		INSERT INTO Aside SELECT 'third', amount FROM Orders;
		INSERT INTO Seen SELECT * FROM Aside;`, eventflux.Config{})
	seen := must(eventflux.Subscribe[order](t.Context(), app, "Seen"))
	check(send(app, "Orders", order{"a", 1}, order{"b", 2}))
	check(app.EndInput(t.Context()))
	equal(t, rest(seen), []order{{"first", 1}, {"second", 1}, {"third", 1}, {"first", 2}, {"second", 2}, {"third", 2}})
}

func TestBackPressure(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		app := start(t, shop, eventflux.Config{})
		slow := must(eventflux.Subscribe[order](t.Context(), app, "Orders", eventflux.Buffer(2)))
		check(send(app, "Orders", order{"a", 1}, order{"a", 2}))
		sent := make(chan error, 1)
		go func() { sent <- send(app, "Orders", order{"a", 3}) }()
		synctest.Wait()
		equal(t, rowsOf[total](app, "Totals"), []total{{"a", 3}}) // reads go on, and the sender waits

		ctx, cancel := context.WithTimeout(t.Context(), time.Minute)
		defer cancel()
		is(t, must(eventflux.NewSender[order](app, "Orders")).Send(ctx, order{"a", 9}), context.DeadlineExceeded)
		equal(t, must(slow.Next(t.Context())), order{"a", 1})
		check(<-sent)
		check(send(app, "Orders", order{"a", 4}))
		slow.Close()
		check(send(app, "Orders", order{"a", 5}))
		equal(t, rowsOf[total](app, "Totals"), []total{{"a", 15}})
	})
}

func TestLossy(t *testing.T) {
	app := start(t, shop, eventflux.Config{})
	lossy := must(eventflux.Subscribe[order](t.Context(), app, "Orders", eventflux.Buffer(2), eventflux.Lossy()))
	check(send(app, "Orders", order{"a", 1}, order{"a", 2}, order{"a", 3}))
	check(send(app, "Orders", order{"a", 4}))
	equal(t, must(lossy.Next(t.Context())), order{"a", 1})
	check(send(app, "Orders", order{"a", 5}, order{"a", 6}, order{"a", 7}))
	check(app.Close())
	var got []int64
	for o, err := range lossy.All(t.Context()) {
		if missed, ok := errors.AsType[*eventflux.MissedError](err); ok {
			o.Amount = -missed.Rows
		}
		got = append(got, o.Amount)
	}
	equal(t, got, []int64{2, -2, 5, 6, -1})
}

// Under load, each read is of a moment between two sends, and a snapshot joins up with the changes after it.
func TestReadsAreConsistent(t *testing.T) {
	app := start(t, shop, eventflux.Config{})
	var senders sync.WaitGroup
	for range 3 {
		senders.Go(func() {
			orders := must(eventflux.NewSender[order](app, "Orders"))
			for range 1000 {
				check(orders.Send(t.Context(), order{"a", 1}, order{"b", -1}))
			}
		})
	}
	for range 100 {
		if rows := rowsOf[total](app, "Totals"); len(rows) > 0 && rows[0].Total+rows[1].Total != 0 {
			t.Fatal(rows)
		}
	}
	changes, copied := must(eventflux.Watch[total](t.Context(), app, "Totals", eventflux.Snapshot())), map[string]int64{}
	go func() {
		senders.Wait()
		check(app.EndInput(t.Context()))
	}()
	for _, change := range rest(changes) {
		equal(t, change.Old.Total, copied[change.New.Customer])
		copied[change.New.Customer] = change.New.Total
	}
	equal(t, copied, map[string]int64{"a": 3000, "b": -3000})
}

func TestReadsMatchAModel(t *testing.T) {
	const sql = shop + `
		CREATE VIEW Sums AS SELECT '' AS customer, SUM(amount) AS total FROM Orders GROUP BY customer;
		CREATE VIEW Top AS SELECT customer, amount AS total FROM Orders
			QUALIFY ROW_NUMBER() OVER (PARTITION BY customer ORDER BY amount DESC) <= 2;
		CREATE TABLE Latest (customer STRING PRIMARY KEY, total BIGINT); INSERT INTO Latest SELECT * FROM Orders;
		CREATE TABLE Log (customer STRING, total BIGINT); INSERT INTO Log SELECT * FROM Orders;
		CREATE TABLE Live (customer STRING PRIMARY KEY, total BIGINT); INSERT INTO Live SELECT * FROM Orders WHERE amount > 0;
		DELETE FROM Live USING Orders o WHERE o.amount = 0 AND Live.customer = o.customer;`
	customers := []string{"", "a", "b", "a name that is too long to lie in its record"}
	orders := rapid.SliceOf(rapid.Custom(func(t *rapid.T) order {
		return order{rapid.SampledFrom(customers).Draw(t, "customer"), rapid.Int64Range(0, 4).Draw(t, "amount")}
	}))
	sorted := func(rows []total) []total {
		return slices.SortedFunc(slices.Values(rows), func(a, b total) int {
			return cmp.Or(cmp.Compare(a.Customer, b.Customer), cmp.Compare(a.Total, b.Total))
		})
	}
	rapid.Check(t, func(r *rapid.T) {
		c, amounts := eventflux.Config{FS: vfs.NewMem(), StateDir: "state"}, map[string][]int64{}
		for range 2 {
			app := start(t, sql, c)
			for _, rows := range rapid.SliceOfN(orders, 1, 3).Draw(r, "sends") {
				check(send(app, "Orders", rows...))
				for _, o := range rows {
					amounts[o.Customer] = append(amounts[o.Customer], o.Amount)
				}
				for name, want := range model(amounts) {
					table := must(eventflux.NewTable[total](app, name))
					got := must(table.Rows(t.Context()))
					var byKey []total
					for i := 0; i < len(customers) && name != "Sums" && name != "Log"; i++ {
						byKey = append(byKey, must(table.Lookup(t.Context(), customers[i]))...)
					}
					if want = sorted(want); !slices.Equal(sorted(got), want) || name != "Sums" && name != "Log" && !slices.Equal(sorted(byKey), want) {
						r.Fatalf("%s has %v, and by key %v; want %v", name, got, byKey, want)
					}
				}
			}
			check(app.Close())
		}
	})
}

func model(amounts map[string][]int64) map[string][]total {
	want := map[string][]total{"Totals": nil, "Live": nil}
	for _, customer := range slices.Sorted(maps.Keys(amounts)) {
		add := func(name string, amount int64) { want[name] = append(want[name], total{customer, amount}) }
		all, sum := amounts[customer], int64(0)
		for i, amount := range slices.Sorted(slices.Values(all)) {
			if add("Log", amount); i >= len(all)-2 {
				add("Top", amount)
			}
			sum += amount
		}
		add("Totals", sum)
		want["Sums"] = append(want["Sums"], total{"", sum})
		if add("Latest", all[len(all)-1]); all[len(all)-1] > 0 {
			add("Live", all[len(all)-1])
		}
	}
	return want
}
