package state

import (
	"cmp"
	"encoding/json"
	"fmt"
	"maps"
	"math/rand/v2"
	"os"
	"slices"
	"strings"
	"testing"

	"github.com/eventflux-go/eventflux/vec"
	"github.com/eventflux-go/eventflux/vfs"
)

func must(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func open(t testing.TB, disk vfs.FS, image Image, memory int64) *Store {
	s := NewStore(image, memory, func() (vfs.File, error) { return disk.OpenFile("pages", os.O_RDWR|os.O_CREATE, 0o600) })
	t.Cleanup(func() { must(t, s.Close()) })
	return s
}

var testKey = vec.Schema{{Type: vec.BigInt.Type()}, {Type: vec.String.Type()}}

type key struct {
	n    int64 // 0 is NULL
	text string
}

func randomKey(dice *rand.Rand) key {
	n := dice.Int64N(3000)
	length := []int64{0, 3, 7, 8, 15, 16, 21, 90}[n%8]
	if n%500 == 1 {
		length = 3000 + n // a chain of blocks
	}
	return key{n % 1500, strings.Repeat(fmt.Sprint(n, "é"), int(length))[:length]}
}

func keyColumns(keys []key) []*vec.Vector {
	cols := []*vec.Vector{vec.New(testKey[0].Type, len(keys)), vec.New(testKey[1].Type, len(keys))}
	for i, k := range keys {
		if cols[0].Ints[i], cols[1].Strings[i] = k.n, k.text; k.n == 0 {
			cols[0].SetNull(int32(i))
			cols[0].Ints[i] = int64(i) // what a NULL holds must not matter
		}
	}
	return cols
}

// counter counts keys in a Map, and beside it in a Go map.
type counter struct {
	*Map
	model map[key]uint64
}

func (c counter) step(t *testing.T, dice *rand.Rand) {
	keys := make([]key, dice.IntN(300))
	for i := range keys {
		keys[i] = randomKey(dice)
	}
	ids, records := make([]ID, len(keys)), make([]Record, len(keys))
	added := c.Upsert(keyColumns(keys), vec.All(len(keys)), ids, records)
	for i, k := range keys {
		if _, known := c.model[k]; records[i][0] != c.model[k] || known == slices.Contains(added, int32(i)) {
			t.Fatalf("%v has count %d, want %d", k, records[i][0], c.model[k])
		}
		records[i][0]++
		c.model[k]++
	}

	loaded := keyColumns(make([]key, len(keys)))
	loaded[0].Reset(len(keys))
	c.LoadKeys(ids, loaded, vec.All(len(keys)), &vec.Arena{})
	for i, k := range keys {
		if loaded[0].IsNull(int32(i)) != (k.n == 0) || k.n != 0 && loaded[0].Ints[i] != k.n || loaded[1].Strings[i] != k.text {
			t.Fatalf("%v came back as %d, %q", k, loaded[0].Ints[i], loaded[1].Strings[i])
		}
		if _, present := c.model[k]; present && dice.IntN(5) == 0 {
			c.Remove(ids[i])
			delete(c.model, k)
		}
	}
	if c.Len() != len(c.model) {
		t.Fatalf("%d keys, want %d", c.Len(), len(c.model))
	}
}

// assemblySwitch turns on or off whichever kernels the processor has, until the test ends.
func assemblySwitch(t *testing.T) func(on bool) {
	hasAVX2, hasAVX512 := useAVX2, useAVX512
	set := func(on bool) { useAVX2, useAVX512 = on && hasAVX2, on && hasAVX512 }
	t.Cleanup(func() { set(true) })
	return set
}

// A snapshot holds the store as it was when frozen, whatever is changed or spilled while it is saved and
// for as long as it is the latest.
func TestMapThroughSpillsAndRestarts(t *testing.T) {
	useAssembly := assemblySwitch(t)
	for seed, memory := range []int64{1 << 30, 40 * PageSize, 0} {
		dice, disk := rand.New(rand.NewPCG(uint64(seed), 0)), vfs.NewMem()
		store := open(t, disk, nil, memory)
		c := counter{NewMap(store.Scope("counts"), testKey, 1), map[key]uint64{}}
		steps := func() {
			for range dice.IntN(4) {
				useAssembly(dice.IntN(4) > 0) // either must take up what the other left
				c.step(t, dice)
				store.Trim()
			}
		}
		for range 25 {
			steps()
			snap, err := store.Freeze()
			must(t, err)
			frozen := maps.Clone(c.model)
			steps()
			must(t, snap.Save())
			steps()
			must(t, store.Release(snap))
			if steps(); dice.IntN(3) > 0 {
				continue
			}
			var image Image
			stored, err := json.Marshal(snap.Image)
			must(t, cmp.Or(err, json.Unmarshal(stored, &image)))
			store = open(t, disk, image, memory)
			c = counter{NewMap(store.Scope("counts"), testKey, 1), frozen}
		}
		if store.Trim(); store.Resident() > memory {
			t.Errorf("%d bytes in memory, with a limit of %d", store.Resident(), memory)
		}
	}
}

func TestOnlyChangedPagesAreSavedAndTheFileIsReused(t *testing.T) {
	disk := vfs.NewMem()
	store := open(t, disk, nil, 1<<30)
	words := NewArray(store.Scope(""), "words")
	words.Set(100*pageWords-1, 1)
	for round := range 200 {
		words.Set(round%100*pageWords, uint64(round))
		unsaved := store.Unsaved()
		snap, err := store.Freeze()
		must(t, cmp.Or(err, snap.Save(), store.Release(snap)))
		if round > 0 && (unsaved != PageSize || len(snap.changed) != 1) {
			t.Fatalf("one word changed; %d bytes were unsaved, and %d pages were saved", unsaved, len(snap.changed))
		}
	}
	if info, _ := disk.Stat("pages"); info.Size() > 102*PageSize {
		t.Errorf("100 pages take %d bytes", info.Size())
	}
}

func TestTimersFireInOrder(t *testing.T) {
	dice := rand.New(rand.NewPCG(5, 0))
	timers := NewTimers(open(t, vfs.NewMem(), nil, 1<<30).Scope(""))
	var model []Timer
	for now := range int64(3000) {
		added := Timer{Time: now + []int64{5, 5, dice.Int64N(2000)}[dice.IntN(3)], Order: dice.Int64(), ID: ID(now)}
		timers.Add(added)
		at, _ := slices.BinarySearchFunc(model, added, func(a, b Timer) int { return cmp.Or(cmp.Compare(a.Time, b.Time), cmp.Compare(a.Order, b.Order)) })
		model = slices.Insert(model, at, added)
		for timer, due := timers.Pop(now); due; timer, due = timers.Pop(now) {
			if timer != model[0] {
				t.Fatalf("got %+v, want %+v", timer, model[0])
			}
			model = model[1:]
		}
		if len(model) > 0 && (timers.Next() != model[0].Time || model[0].Time <= now) {
			t.Fatalf("at %d the next is %d, want %d", now, timers.Next(), model[0].Time)
		}
	}
}

func TestForestKeepsItsOrder(t *testing.T) {
	dice, rows := rand.New(rand.NewPCG(6, 0)), NewRows(open(t, vfs.NewMem(), nil, 1<<30).Scope(""), nil, 3)
	forest := rows.Forest()
	var root uint64
	var model []uint64
	for range 5000 {
		value := dice.Uint64N(400)
		probe := func(r Record) int { return cmp.Compare(value, r[2]) }
		if at, found := slices.BinarySearch(model, value); found {
			rows.Remove(forest.Unlink(&root, probe))
			model = slices.Delete(model, at, at+1)
		} else {
			id, record := rows.Reserve()
			record[2], model = value, slices.Insert(model, at, value)
			forest.Link(&root, id, probe)
		}
		if len(model) > 0 && (forest.End(root, Lowest)[2] != model[0] || forest.End(root, Highest)[2] != model[len(model)-1]) {
			t.Fatalf("the ends are wrong for %v", model)
		}
	}
}

func BenchmarkUpsert(b *testing.B) {
	for _, distinct := range []int64{1e3, 1e5, 1e7} {
		b.Run(fmt.Sprint(distinct), func(b *testing.B) {
			const rows = 1024
			m := NewMap(open(b, vfs.NewMem(), nil, 1<<40).Scope(""), testKey[:1], 2)
			keys, ids, records := []*vec.Vector{vec.New(testKey[0].Type, rows)}, make([]ID, rows), make([]Record, rows)
			dice := rand.NewPCG(1, 1)
			for b.Loop() {
				for i := range keys[0].Ints {
					keys[0].Ints[i] = int64(dice.Uint64()>>32) * distinct >> 32
				}
				m.Upsert(keys, vec.All(rows), ids, records)
			}
			b.ReportMetric(float64(b.Elapsed())/float64(b.N*rows), "ns/row")
		})
	}
}

func TestARecordThatIsTooWideNamesItsQuery(t *testing.T) {
	var err error
	func() {
		defer Recover(&err)
		NewTable(NewStore(nil, 1<<20, nil).Scope("totals/0a1b"), "groups", widestRecord+1)
	}()
	if err == nil || !strings.Contains(err.Error(), "into 'totals'") {
		t.Errorf("got %v", err)
	}
}
