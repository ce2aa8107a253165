package cli_test

import (
	"testing"

	"github.com/rogpeppe/go-internal/testscript"
)

func TestTest(t *testing.T) {
	testscript.Run(t, testscript.Params{Dir: "testdata/test", RequireExplicitExec: true})
}
