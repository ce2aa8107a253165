package errstore

import (
	"errors"
	"fmt"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"

	"github.com/eventflux-go/eventflux/vfs"
)

func must[T any](value T, err error) T {
	check(err)
	return value
}

func check(err error) {
	if err != nil {
		panic(err)
	}
}

func describe(v *View) (all []string, err error) {
	for e := range v.Entries(&err) {
		line := fmt.Appendf(nil, "%d %s %s ", e.ID, e.Stream, e.Preamble)
		for piece := range v.Pieces(e, &err) {
			line = append(line, piece.Bytes...)
		}
		all = append(all, string(line))
	}
	return all, err
}

// sample returns a store's file, which has an oversized record with another entry between its pieces.
func sample() (data []byte, at Position, want []string) {
	disk := vfs.NewMem()
	s := must(Open(disk, ".", Position{}))
	long := &Entry{Stream: "B", Bytes: []byte("lo"), More: true}
	check(errors.Join(
		s.Keep(&Entry{Stream: "A", Preamble: []byte("id"), Bytes: []byte("\xff")}), s.Keep(long),
		s.Keep(&Entry{Stream: "A", Preamble: []byte("id"), Bytes: []byte("2")}),
	))
	check(errors.Join(s.Continue(&Entry{ID: long.ID, Bytes: []byte("ng")}), s.Flush()))
	return must(vfs.ReadFile(disk, s.path)), s.Position, []string{"1 A id \xff", "2 B  long", "3 A id 2"}
}

func diskWith(data []byte) *vfs.Mem {
	disk := vfs.NewMem()
	check(vfs.ReplaceFile(disk, pathOf(".", 0), data))
	return disk
}

func TestEveryFlippedBitIsAnError(t *testing.T) {
	data, at, want := sample()
	if got, err := describe(must(OpenView(diskWith(data), ".", at))); err != nil || !slices.Equal(got, want) {
		t.Fatalf("got %q, %v", got, err)
	}
	if n := strings.Count(string(data), "id"); n != 1 {
		t.Errorf("the preamble is stored %d times", n)
	}
	for bit := range 8 * len(data) {
		flipped := slices.Clone(data)
		flipped[bit/8] ^= 1 << (bit % 8)
		s := must(Open(diskWith(flipped), ".", at))
		if got, err := describe(&s.View); !errors.Is(err, ErrDamaged) {
			t.Fatalf("bit %d: got %q, %v", bit, got, err)
		}
		if _, err := s.Purge(Filter{Limit: 1}); !errors.Is(err, ErrDamaged) || s.Position != at {
			t.Fatalf("bit %d: a purge gave %v, and left %+v", bit, err, s.Position)
		}
		if n, err := s.Purge(Filter{}); n != 3 || err != nil || s.Size() != 0 {
			t.Fatalf("bit %d: purging all gave %d, %v", bit, n, err)
		}
	}
}

func TestTornTail(t *testing.T) {
	data, at, want := sample()
	for length := range data {
		if s := must(Open(diskWith(data[:length]), ".", at)); !errors.Is(s.Damage, ErrDamaged) {
			t.Fatalf("%d of the bytes that were committed: %v", length, s.Damage)
		}
		s := must(Open(diskWith(data[:length]), ".", Position{Open: true}))
		check(errors.Join(s.Keep(&Entry{Stream: "A", Bytes: []byte("next")}), s.Flush()))
		got := must(describe(&s.View))
		last := len(got) - 1
		if int(s.Count) != len(got) || got[last] != fmt.Sprint(len(got), " A  next") ||
			!slices.EqualFunc(want[:last], got[:last], strings.HasPrefix) {
			t.Fatalf("%d bytes of an open store: %q", length, got)
		}
	}
}

// TestAgainstList holds runs, purges and rollbacks to a plain list.
func TestAgainstList(t *testing.T) {
	type item struct {
		id, run int64
		text    string
	}
	for seed := range uint64(200) {
		dice, disk := rand.New(rand.NewPCG(seed, 0)), vfs.NewMem()
		s := must(Open(disk, ".", Position{}))
		var list, committedList []item
		var committed Position
		for range 60 {
			switch dice.IntN(12) {
			case 0:
				check(s.BeginRun())
			case 1:
				id := dice.Int64N(s.LastID + 1)
				must(s.Purge(Filter{IDs: []IDRange{{id, id + 2}}}))
				list = slices.DeleteFunc(list, func(x item) bool { return id <= x.id && x.id <= id+2 })
			case 2:
				check(errors.Join(s.Sync(committed, s.Position), s.Sweep(s.Position)))
				committed, committedList = s.Position, slices.Clone(list)
			case 3:
				disk = disk.Crash(dice.Uint64())
				s, list = must(Open(disk, ".", committed)), slices.Clone(committedList)
			default:
				x := item{s.LastID + 1, s.Run, fmt.Sprint(dice.IntN(6))}
				for _, old := range list {
					if old.run < x.run && old.text == x.text {
						x.id = min(x.id, old.id)
					}
				}
				list = append(slices.DeleteFunc(list, func(old item) bool { return old.id == x.id }), x)
				check(errors.Join(s.Keep(&Entry{Stream: "S", Bytes: []byte(x.text)}), s.Flush()))
			}
			var want []string
			for _, x := range list {
				want = append(want, fmt.Sprintf("%d S  %s", x.id, x.text))
			}
			if got := must(describe(&s.View)); !slices.Equal(got, want) || int(s.Count) != len(want) {
				t.Fatalf("seed %d: got %d, %q\nwant %q", seed, s.Count, got, want)
			}
		}
	}
}

func FuzzFrame(f *testing.F) {
	f.Add(preambles{}.appendFrame(nil, &Entry{Stream: "S", Kind: SinkError, Bytes: []byte("x")})[frameBytes:])
	f.Fuzz(func(t *testing.T, body []byte) {
		var e, again Entry
		if (preambles{}).parse(body, &e) &&
			(!(preambles{}).parse(preambles{}.appendFrame(nil, &e)[frameBytes:], &again) || fmt.Sprint(e) != fmt.Sprint(again)) {
			t.Fatalf("%+v came back as %+v", e, again)
		}
	})
}
