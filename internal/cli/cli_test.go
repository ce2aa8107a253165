package cli_test

import (
	"os"
	"testing"

	"github.com/rogpeppe/go-internal/testscript"

	"github.com/eventflux-go/eventflux/internal/cli"
)

// TestMain puts this test binary on the PATH as eventflux.
func TestMain(m *testing.M) {
	testscript.Main(m, map[string]func(){"eventflux": func() { os.Exit(cli.Main()) }})
}
