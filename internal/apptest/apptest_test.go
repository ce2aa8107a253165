package apptest

import (
	"strings"
	"testing"

	"github.com/eventflux-go/eventflux/internal/builtin"
	"github.com/eventflux-go/eventflux/internal/config"
	"github.com/eventflux-go/eventflux/vfs"
)

func TestExamples(t *testing.T) {
	tests, err := Find([]string{"../../examples"})
	if err != nil {
		t.Fatal(err)
	}
	runner := Runner{Inputs: config.Inputs{FS: vfs.OS{}}, Registry: builtin.Registry()}
	for _, test := range tests {
		if r := runner.Run(t.Context(), test); !r.Passed() {
			t.Errorf("%s: %v\n%s", test, r.Err, strings.Join(r.Failures, "\n"))
		}
	}
}
