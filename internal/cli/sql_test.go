package cli_test

import (
	"bufio"
	"io"
	"os"
	"os/exec"
	"strings"
	"testing"

	"github.com/rogpeppe/go-internal/testscript"
)

func TestSQLScripts(t *testing.T) {
	testscript.Run(t, testscript.Params{Dir: "testdata/sql", RequireExplicitExec: true})
}

// TestSQLOnALivePipe never closes the pipe, so each answer shows that the command did not wait for its end.
func TestSQLOnALivePipe(t *testing.T) {
	const windows = "SELECT count(*) AS n FROM TUMBLE(TABLE stdin, DESCRIPTOR(at), INTERVAL '1' MINUTE) GROUP BY window_start, window_end"
	for name, c := range map[string]struct {
		args []string
		// dialogue has what is sent and then awaited, in turn. Sending nothing is an interrupt.
		dialogue []string
	}{
		"rows":  {[]string{"SELECT n FROM stdin"}, []string{"{\"n\":1}\n{\"n\"", `{"n":1}`, ":2}\n", `{"n":2}`, "", ""}},
		"table": {[]string{"-o", "table", "SELECT * FROM stdin"}, []string{"who\nAnn\n", " Ann", "Bo\n", " Bo", "", "(2 rows)"}},
		"limit": {[]string{"SELECT n FROM stdin LIMIT 1"}, []string{"{\"n\":1}\n", `{"n":1}`}},
		"over": {[]string{"SELECT sum(n) OVER (ORDER BY at) AS s FROM stdin"}, []string{
			"at,n\n2026-03-01 10:00:00,1\n2026-03-01 10:00:09,2\n", `{"s":1}`, "", `{"s":3}`,
		}},
		"windows": {[]string{windows}, []string{
			"at\n2026-03-01 10:00:00\n2026-03-01 10:00:01\n2026-03-01 10:01:06\n", `{"n":2}`, "", `{"n":1}`,
		}},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			command := exec.CommandContext(t.Context(), "eventflux", append([]string{"sql"}, c.args...)...)
			command.Stderr = t.Output()
			stdin, _ := command.StdinPipe()
			stdout, _ := command.StdoutPipe()
			if err := command.Start(); err != nil {
				t.Fatal(err)
			}
			lines := bufio.NewScanner(stdout)
			for i := 0; i < len(c.dialogue); i += 2 {
				send, want := c.dialogue[i], c.dialogue[i+1]
				_, err := io.Copy(stdin, strings.NewReader(send))
				if send == "" {
					err = command.Process.Signal(os.Interrupt)
				}
				for err == nil && lines.Scan() && lines.Text() != want {
					t.Log(lines.Text())
				}
				if lines.Text() != want {
					t.Fatalf("after %q there was no line %q: %v", send, want, err)
				}
			}
			if err := command.Wait(); err != nil {
				t.Error(err)
			}
		})
	}
}
