package file

import (
	"fmt"
	"os"
	"strings"
	"testing"

	ct "github.com/eventflux-go/eventflux/connector/connectortest"
	"github.com/eventflux-go/eventflux/vec"
	"github.com/eventflux-go/eventflux/vfs"
)

func BenchmarkSource(b *testing.B) {
	for _, c := range []struct{ files, lines int }{{1, 400_000}, {10_000, 4}} {
		b.Run(fmt.Sprint(c.files, " files"), func(b *testing.B) {
			b.Chdir(b.TempDir())
			text := []byte(strings.Repeat(strings.Repeat("x", 249)+"\n", c.lines))
			for i := range c.files {
				ct.Must(b, os.WriteFile(fmt.Sprint(i), text, 0o600))
			}
			config, chunk := ct.SourceConfig(b, values("*")), ct.NewChunk(256<<10)
			config.FS = vfs.OS{}
			b.SetBytes(int64(c.files * len(text)))
			b.ReportAllocs()
			for b.Loop() {
				input, err := Source.Open(b.Context(), config)
				ct.Must(b, err)
				for _, partition := range input.Partitions {
					reader, err := partition.Open(b.Context(), nil)
					for ct.Must(b, err); reader.Read(b.Context(), chunk) == nil; {
						chunk.Data, chunk.Position = chunk.Data[:0], chunk.Position[:0]
					}
					ct.Must(b, reader.Close())
				}
			}
		})
	}
}

// BenchmarkPartitionedSink writes 2,048 rows of 100 bytes at a time, spread evenly over the files.
func BenchmarkPartitionedSink(b *testing.B) {
	for _, files := range []int{1, 16, 1000} {
		b.Run(fmt.Sprint(files, " files"), func(b *testing.B) {
			b.Chdir(b.TempDir())
			config := sinkConfig(b, "{{line}}.csv")
			config.FS = vfs.OS{}
			var lines, keys []string
			for i := range 2048 {
				lines, keys = append(lines, strings.Repeat("x", 99)), append(keys, fmt.Sprint(i%files))
			}
			records := ct.Records(lines...)
			records.Batch.Cols[0] = vec.Of(vec.String.Type(), keys...)
			w := ct.Start(b, Sink, config)
			ct.Must(b, w.Write(b.Context(), records))
			for b.Loop() {
				ct.Must(b, w.Write(b.Context(), records))
			}
			b.ReportMetric(float64(b.Elapsed())/float64(2048*b.N), "ns/row")
			ct.Must(b, w.Close())
		})
	}
}
