package file

import (
	"errors"
	"io"
	"maps"
	"os"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/eventflux-go/eventflux/clock"
	"github.com/eventflux-go/eventflux/connector"
	ct "github.com/eventflux-go/eventflux/connector/connectortest"
	"github.com/eventflux-go/eventflux/vec"
	"github.com/eventflux-go/eventflux/vfs"
)

// contents returns the files that match a glob, decompressed, and leaves out journals.
func contents(t testing.TB, fsys vfs.FS, glob string) map[string]string {
	t.Helper()
	paths, err := fsys.Glob(glob)
	ct.Must(t, err)
	files := map[string]string{}
	for _, path := range slices.DeleteFunc(paths, hidden) {
		file, err := fsys.OpenFile(path, os.O_RDONLY, 0)
		ct.Must(t, err)
		data, err := io.ReadAll(content(path, file))
		ct.Must(t, errors.Join(err, file.Close()))
		files[path] = string(data)
	}
	return files
}

func wantFiles(t *testing.T, fsys vfs.FS, glob string, pathsAndContents ...string) {
	t.Helper()
	want := values("", pathsAndContents...)
	delete(want, "file.path")
	if got := contents(t, fsys, glob); !maps.Equal(got, want) {
		t.Fatalf("there are %q, want %q", got, want)
	}
}

func sinkConfig(t testing.TB, path string, options ...string) connector.SinkConfig {
	config := ct.SinkConfig(t, values(path, options...))
	config.Encoding, config.Clock = ct.Lines{Head: "#\n"}, clock.NewManual(time.Date(2026, 1, 2, 0, 0, 0, 0, time.UTC))
	return config
}

// run is a run of an app from no state. It adds its position to config's earlier ones.
func run(t *testing.T, config *connector.SinkConfig, finishes bool, lines ...string) {
	t.Helper()
	w := ct.Start(t, Sink, *config)
	ct.Must(t, w.Write(t.Context(), ct.Records(lines...)))
	config.Earlier = slices.Insert(config.Earlier, 0, ct.Checkpoint(t, w, finishes))
	if !finishes {
		ct.Must(t, w.Write(t.Context(), ct.Records("late")))
	}
	ct.Must(t, w.Close())
}

func refused(t *testing.T, config connector.SinkConfig, parts ...string) {
	t.Helper()
	_, err := Sink.Open(t.Context(), config)
	wantError(t, err, parts...)
}

func TestSinkConforms(t *testing.T) {
	for _, path := range []string{"a/out", "a/out.gz", "a/out.zst", "a/{{_timestamp:yyyy}}"} {
		t.Run(path, ct.SinkSuite{Sink: Sink, Setup: func(t *testing.T) (connector.SinkConfig, func() []string) {
			t.Chdir(t.TempDir())
			config := ct.SinkConfig(t, values(path))
			config.FS = vfs.OS{}
			return config, func() []string {
				return ct.Split(strings.Join(slices.Collect(maps.Values(contents(t, config.FS, "a/*"))), ""))
			}
		}}.Run)
	}
}

func TestOnlyOwnOutputIsReplaced(t *testing.T) {
	config := sinkConfig(t, "out")
	add(t, config.FS, "out", "theirs")
	refused(t, config, "out", "file.mode")
	config.Options = values("out", "file.append", "true")
	run(t, &config, true, "a")
	run(t, &config, true, "b")
	wantFiles(t, config.FS, "*", "out", "theirs\na\nb\n")
	config.Options = values("out")
	refused(t, config, "file.mode")
	config.Options = values("out", "file.mode", "overwrite")
	run(t, &config, true, "c")
	config.Options = values("./out")
	run(t, &config, false, "d")
	run(t, &config, true, "e")
	wantFiles(t, config.FS, "*", "out", "#\ne\n")
	for _, edited := range []string{"#\nE\n", "#\ne\nmore\n", "#\n"} {
		ct.Must(t, vfs.ReplaceFile(config.FS, "out", []byte(edited)))
		refused(t, config, "file.mode")
	}
}

func TestResumeOnAChangedFile(t *testing.T) {
	config := sinkConfig(t, "out")
	run(t, &config, false, "a")
	config.Resume = config.Earlier[0]
	for _, edited := range []string{"#\nb\nlate\n", "#\n"} {
		ct.Must(t, vfs.ReplaceFile(config.FS, "out", []byte(edited)))
		refused(t, config, "out", "--fresh")
	}
	ct.Must(t, config.FS.Remove("out"))
	refused(t, config, "missing", "--fresh")
	config.Options = values("elsewhere")
	run(t, &config, true, "b")
	wantFiles(t, config.FS, "*", "elsewhere", "#\nb\n")
}

func TestWriteIsOneCall(t *testing.T) {
	config := sinkConfig(t, "out")
	w := ct.Start(t, Sink, config)
	var ops []vfs.Op
	config.FS.(*vfs.Mem).SetHook(func(op vfs.Op) error { ops = append(ops, op); return nil })
	ct.Must(t, w.Write(t.Context(), ct.Records("a", "b")))
	if !slices.Equal(ops, []vfs.Op{{Kind: vfs.OpWrite, Name: "out", Size: 4}}) {
		t.Errorf("it did %v", ops)
	}
}

func TestEmptyArchiveIsValid(t *testing.T) {
	for _, path := range []string{"out.gz", "out.zst"} {
		config := ct.SinkConfig(t, values(path))
		run(t, &config, true)
		if data, err := vfs.ReadFile(config.FS, path); len(data) == 0 {
			t.Errorf("%s has no frame: %v", path, err)
		}
		wantFiles(t, config.FS, "*", path, "")
	}
}

func TestDevices(t *testing.T) {
	var out strings.Builder
	for _, path := range []string{"/dev/null", "/dev/stdout"} {
		config := sinkConfig(t, path)
		config.FS, config.Stdout = vfs.OS{}, &out
		run(t, &config, false, "a")
		config.Resume = config.Earlier[0]
		run(t, &config, true, "b")
	}
	if out.String() != "#\na\nlate\nb\n" {
		t.Errorf("got %q", out.String())
	}
}

func TestRotation(t *testing.T) {
	config := sinkConfig(t, "out", "file.rotate.size.bytes", "6", "file.rotate.interval.ms", "1m",
		"file.rotate.compression", "zstd")
	w := ct.Start(t, Sink, config)
	ct.Must(t, w.Write(t.Context(), ct.Records("a", "b", "too long", "c")))
	for range 2 { // the second time there is nothing to roll
		config.Clock.(*clock.Manual).Advance(time.Minute)
		config.Earlier = []connector.Position{ct.Checkpoint(t, w, false)}
	}
	ct.Must(t, w.Close())
	run(t, &config, true, "d")
	run(t, &config, true, "e")
	wantFiles(t, config.FS, "*", "out.20260102T000000Z.zst", "#\na\nb\n", "out.20260102T000001Z.zst", "#\ntoo long\n",
		"out.20260102T000100Z.zst", "#\nc\n", "out", "#\nd\ne\n")
}

func TestRotationThatIsSwitchedOnSparesOlderRolledFiles(t *testing.T) {
	config := sinkConfig(t, "out")
	add(t, config.FS, "out.20250101T000000Z", "old\n")
	run(t, &config, false, "a")
	config.Resume, config.Options = config.Earlier[0], values("out", "file.rotate.size.bytes", "4")
	run(t, &config, true, "b")
	wantFiles(t, config.FS, "*", "out.20250101T000000Z", "old\n", "out.20260102T000000Z", "#\na\n", "out", "#\nb\n")
}

func TestPartitionsReplaceOnlyOwnFiles(t *testing.T) {
	config := sinkConfig(t, "out/{{line}}.csv", "file.max.open.files", "1")
	add(t, config.FS, "out/theirs.csv", "keep\n")
	run(t, &config, false, "a", "b", "a")
	wantFiles(t, config.FS, "out/*", "out/a.csv", "#\na\na\n", "out/b.csv", "#\nb\n", "out/late.csv",
		"#\nlate\n", "out/theirs.csv", "keep\n")
	run(t, &config, true, "b")
	wantFiles(t, config.FS, "out/*", "out/b.csv", "#\nb\n", "out/theirs.csv", "keep\n")

	w := ct.Start(t, Sink, config)
	ct.Must(t, w.Write(t.Context(), ct.Records("a", "b")))
	ct.Checkpoint(t, w, false)
	ct.Must(t, errors.Join(config.FS.Remove("out/a.csv"), w.Write(t.Context(), ct.Records("a"))))
	wantError(t, w.Write(t.Context(), ct.Records("theirs")), "out/theirs.csv", "file.mode")
	wantFiles(t, config.FS, "out/*", "out/a.csv", "#\na\n", "out/b.csv", "#\nb\n", "out/theirs.csv", "keep\n")
}

func TestTemplate(t *testing.T) {
	schema := vec.Schema{{Name: "s", Type: vec.String.Type()}, {Name: "ts", Type: vec.Timestamp.Type()}}
	path, err := parseTemplate("out/{{ S }}/{{ts:yyyy/MM-dd}}.csv", schema)
	ct.Must(t, err)
	for value, want := range map[string]string{
		"eu-west 1é": "eu-west 1é", "..": "%2E.", "../../x": "%2E.%2F..%2Fx", "/": "%2F", "%2F": "%252F",
		"a\x00\n\\": "a%00%0A%5C", "": "__empty__", "NULL": "__null__",
	} {
		batch := &vec.Batch{Cols: []*vec.Vector{vec.Of(schema[0].Type, value), vec.Of(schema[1].Type, int64(86400e6))}}
		if value == "NULL" {
			batch.Cols[0].SetNull(0)
		}
		if got := string(path.append(nil, batch, 0, 0)); got != "out/"+want+"/1970/01-02.csv" {
			t.Errorf("%q gave %s", value, got)
		}
	}
	long := strings.Repeat("é/", 200)
	a, b := appendEscaped(nil, []byte(long+"a")), appendEscaped(nil, []byte(long+"b"))
	if len(a) > longestValue || slices.Equal(a, b) {
		t.Errorf("long values gave %s and %s", a, b)
	}
}

func TestMistakes(t *testing.T) {
	for want, v := range map[string][]string{
		"not one of the columns": {"{{lime}}"},
		"not closed":             {"{{line"},
		"its type is STRING":     {"{{line:yyyy}}"},
		"another date pattern":   {"{{_timestamp}}"},
		"contradicts":            {"out", "file.append", "true", "file.mode", "overwrite"},
		"needs file.rotate":      {"out", "file.rotate.compression", "zstd"},
		"cannot end in .gz":      {"out.gz", "file.rotate.size.bytes", "1"},
	} {
		wantError(t, Sink.Check(sinkConfig(t, v[0], v[1:]...).Stream), want)
	}
	wantError(t, Source.Check(connector.Stream{Options: values("in", "file.start.position", "end")}), "file.follow")
}
