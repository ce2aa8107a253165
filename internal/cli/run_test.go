package cli_test

import (
	"os"
	"path/filepath"
	"regexp"
	"testing"

	"github.com/rogpeppe/go-internal/testscript"
)

func TestRunScripts(t *testing.T) {
	testscript.Run(t, testscript.Params{Dir: "testdata/run", RequireExplicitExec: true, Cmds: scriptCommands})
}

func TestReadmeExample(t *testing.T) {
	readme, err := os.ReadFile("../../README.md")
	if err != nil {
		t.Fatal(err)
	}
	shown := regexp.MustCompile(`(?s)go run \./cmd/(eventflux run [^\n]*)\n(.*?)finished in`).FindSubmatch(readme)
	if shown == nil {
		t.Fatal("the README shows no run")
	}
	stdout, stderr := shell(t, "../..", string(shown[1])+" --state-dir "+filepath.Join(t.TempDir(), "state"))
	if stdout != string(shown[2]) {
		t.Errorf("it prints:\n%s%s", stdout, stderr)
	}
}
