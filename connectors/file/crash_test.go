package file

import (
	"errors"
	"maps"
	"slices"
	"strings"
	"syscall"
	"testing"

	"github.com/eventflux-go/eventflux/connector"
	ct "github.com/eventflux-go/eventflux/connector/connectortest"
	"github.com/eventflux-go/eventflux/vfs"
)

var script = [][]string{{"a", "b", "a"}, {"c"}, {"a", "a", "d", "a", "a"}, {"b"}, {"e", "b", "b", "c"}, {"a", "f"}}

// saved is what an engine's checkpoint would hold.
type saved struct {
	position connector.Position
	batches  int
}

// play runs the rest of the script, with a checkpoint after every second batch. Like the engine, it
// writes on before a checkpoint is durable.
func play(t *testing.T, config connector.SinkConfig, checkpoint *saved) error {
	ctx, from := t.Context(), checkpoint.batches
	config.Resume = checkpoint.position
	w, err := Sink.Open(ctx, config)
	if err != nil {
		return err
	}
	defer func() { ct.Must(t, w.Close()) }()
	var cut *saved
	cutAt := func(batches int, last bool) func() error {
		return func() error {
			position, err := w.Cut(ctx, last)
			cut = &saved{position, batches}
			return err
		}
	}
	save := func() error {
		err := w.Sync(ctx)
		if err == nil {
			*checkpoint = *cut
		}
		return err
	}
	steps := []func() error{cutAt(from, false), save, func() error { return w.Start(ctx) }}
	for i := from; i < len(script); i++ {
		write := func() error { return w.Write(ctx, ct.Records(script[i]...)) }
		if i%2 == 0 && i > from {
			steps = append(steps, cutAt(i, false), write, save)
		} else {
			steps = append(steps, write)
		}
	}
	return inOrder(append(steps, cutAt(len(script), true), save)...)
}

func TestCrashOrFaultAtEveryWrite(t *testing.T) {
	const size, open = "file.rotate.size.bytes", "file.max.open.files"
	for _, options := range [][]string{
		{"o/u/t"}, {"o/u/t.gz"}, {"o/u/t.zst"}, {"o/u/old", "file.mode", "append"}, {"o/u/old", "file.mode", "overwrite"},
		{"o/u/t", size, "6"}, {"o/u/t", size, "8", "file.rotate.compression", "zstd"},
		{"o/{{line}}/t", open, "2"}, {"o/{{line}}/t.gz", open, "3"}, {"o/{{line}}/t", size, "6", open, "2"},
		{"o/{{line}}/old", "file.mode", "append"}, {"o/{{line}}/old", "file.mode", "overwrite"},
	} {
		t.Run(strings.Join(options, " "), func(t *testing.T) {
			config := sinkConfig(t, options[0], options[1:]...)
			add(t, config.FS, "o/u/old", "theirs")
			add(t, config.FS, "o/b/old", "theirs")
			start := config.FS.(*vfs.Mem).Crash(1)
			ct.Must(t, play(t, config, &saved{}))
			want := contents(t, config.FS, "o/*/*")
			if rows := strings.Join(slices.Collect(maps.Values(want)), ""); strings.Count(rows, "a\n") != 7 {
				t.Fatalf("an undisturbed run gave %q", want)
			}

			// attempt fails the nth change to the disk, and returns what a crash would leave just then, or
			// else, for odd seeds, after the sink has met the fault. It reports whether the script ended first.
			attempt := func(disk *vfs.Mem, checkpoint *saved, n int, seed uint64) (left *vfs.Mem, ended bool) {
				disk.SetHook(func(op vfs.Op) error {
					if op.Mutates() {
						if n--; n == -1 {
							left = disk.Crash(seed)
							return syscall.ENOSPC
						}
					}
					return nil
				})
				config.FS = disk
				err := play(t, config, checkpoint)
				if ended = n >= 0; ended && err != nil || !ended && !errors.Is(err, syscall.ENOSPC) {
					t.Fatalf("seed %d: got %v", seed, err)
				}
				if ended || seed%2 == 1 {
					left = disk.Crash(seed)
				}
				return left, ended
			}
			for n, last := 0, false; !last; n++ {
				for _, seed := range []uint64{0, 1, uint64(2 + 2*n), uint64(3 + 2*n)} {
					var checkpoint saved
					var disk *vfs.Mem
					disk, last = attempt(start.Crash(1), &checkpoint, n, seed)
					disk, _ = attempt(disk, &checkpoint, int(seed*7+uint64(n))%12, seed) // during recovery
					disk, _ = attempt(disk, &checkpoint, 1<<30, 0)
					if got := contents(t, disk, "o/*/*"); !maps.Equal(got, want) {
						t.Fatalf("change %d, seed %d: got %q, want %q", n, seed, got, want)
					}
				}
			}
		})
	}
}
