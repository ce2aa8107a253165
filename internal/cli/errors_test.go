package cli_test

import (
	"io"
	"net/http"
	"net/http/httptest"
	"os"
	"regexp"
	"strconv"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/rogpeppe/go-internal/testscript"
)

func TestErrorsScripts(t *testing.T) {
	testscript.Run(t, testscript.Params{
		Dir: "testdata/errors", RequireExplicitExec: true, Setup: startReceiver,
		Cmds: scriptCommands,
	})
}

var scriptCommands = map[string]func(*testscript.TestScript, bool, []string){"await": await, "status": status, "add": add}

// startReceiver serves $RECEIVER. It adds each body to the file "received", except that it refuses one
// with the text of the file "refuse".
func startReceiver(env *testscript.Env) error {
	var mu sync.Mutex
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		mu.Lock()
		defer mu.Unlock()
		body, err := io.ReadAll(r.Body)
		refuse, missing := os.ReadFile(env.WorkDir + "/refuse")
		if err != nil || missing == nil && strings.Contains(string(body), strings.TrimSpace(string(refuse))) {
			w.WriteHeader(http.StatusUnprocessableEntity)
		} else if len(body) > 0 && appendTo(env.WorkDir+"/received", string(body)+"\n") != nil {
			w.WriteHeader(http.StatusInternalServerError)
		}
	}))
	env.Defer(server.Close)
	env.Setenv("RECEIVER", server.URL)
	return nil
}

func appendTo(name, text string) error {
	file, err := os.OpenFile(name, os.O_WRONLY|os.O_CREATE|os.O_APPEND, 0o600)
	if err != nil {
		return err
	}
	if _, err = file.WriteString(text); err != nil {
		return err
	}
	return file.Close()
}

// add FILE TEXT appends to a file. TEXT may have Go's escapes, but for that of a double quote.
func add(ts *testscript.TestScript, _ bool, args []string) {
	text, err := strconv.Unquote(`"` + strings.ReplaceAll(args[1], `"`, `\"`) + `"`)
	ts.Check(err)
	ts.Check(appendTo(ts.MkAbs(args[0]), text))
}

// await PATTERN COMMAND... runs a command until its standard output matches.
func await(ts *testscript.TestScript, _ bool, args []string) {
	for deadline := time.Now().Add(30 * time.Second); time.Now().Before(deadline); time.Sleep(10 * time.Millisecond) {
		if ts.Exec(args[1], args[2:]...) == nil && regexp.MustCompile(args[0]).MatchString(ts.ReadFile("stdout")) {
			return
		}
	}
	ts.Fatalf("never saw %s", args[0])
}

// status N COMMAND... runs a command that must exit with a status other than 0.
func status(ts *testscript.TestScript, _ bool, args []string) {
	if err := ts.Exec(args[1], args[2:]...); err == nil || err.Error() != "exit status "+args[0] {
		ts.Fatalf("got %v, want exit status %s", err, args[0])
	}
}
