package main

import (
	"fmt"
	"io"
	"os"
	"regexp"
	"runtime"
	"strconv"
	"strings"
	"time"

	"github.com/dustin/go-humanize"
)

// report prints Markdown, and gathers what went wrong.
type report struct {
	out      io.Writer
	judged   bool // whether targets count
	failures []error
}

// table starts a section that holds one table.
func (r *report) table(title, method string, columns ...any) {
	fmt.Fprintf(r.out, "\n### %s\n\n%s\n\n", title, method)
	r.row(columns...)
	fmt.Fprintf(r.out, "|---|%s\n", strings.Repeat("--:|", len(columns)-1))
}

func (r *report) row(cells ...any) {
	for _, cell := range cells {
		fmt.Fprintf(r.out, "| %v ", cell)
	}
	fmt.Fprintln(r.out, "|")
}

// target gives the cell for a figure that has a target, and records a miss.
func (r *report) target(what, figure string, met bool) string {
	if met || !r.judged {
		return figure
	}
	r.fail(what, fmt.Errorf("%s misses the target", figure))
	return "**" + figure + " (missed)**"
}

// fail records err, if there is one, and says whether there was.
func (r *report) fail(what string, err error) bool {
	if err != nil {
		r.failures = append(r.failures, fmt.Errorf("%s: %w", what, err))
	}
	return err != nil
}

func (b *bench) describeMachine() error {
	ours, err := b.output(b.eventflux, "version")
	if err != nil {
		return err
	}
	theirs, err := b.output(b.duckdb, "--version")
	if err != nil {
		return err
	}
	kibibytes, _ := strconv.ParseFloat(procField("meminfo", `MemTotal:\s*(\d+)`), 64) // zero if unknown
	fmt.Fprintf(b.out, "%s (%s), %d cores, %.1f GiB of memory, Linux %s.\n%s built by %s; DuckDB %s.\n",
		procField("cpuinfo", `model name\s*: (.*)`), runtime.GOARCH, runtime.NumCPU(),
		kibibytes/(1<<20), procField("version", `version (\S+)`), ours, runtime.Version(), theirs)
	fmt.Fprintf(b.out, "Scale %g, seed %d, best of %d runs. CPU is user and system time; memory is peak RSS.\n",
		b.scale, b.seed, b.runs)
	return nil
}

func procField(file, pattern string) string {
	text, _ := os.ReadFile("/proc/" + file)
	if match := regexp.MustCompile(pattern).FindSubmatch(text); match != nil {
		return string(match[1])
	}
	return "unknown"
}

const mebibyte = 1 << 20

func count(n int) string             { return humanize.Comma(int64(n)) }
func mib(bytes int64) string         { return count(int(bytes/mebibyte)) + " MiB" }
func seconds(d time.Duration) string { return fmt.Sprintf("%.2f s", d.Seconds()) }
func millis(d time.Duration) string  { return fmt.Sprintf("%.2f ms", 1000*d.Seconds()) }
func times(ratio float64) string     { return fmt.Sprintf("%.2fx", ratio) }

func ratio(a, b time.Duration) float64 { return float64(a) / float64(b) }
