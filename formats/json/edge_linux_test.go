package json

import (
	"os"
	"strings"
	"testing"

	"golang.org/x/sys/unix"

	"github.com/eventflux-go/eventflux/connector"
	"github.com/eventflux-go/eventflux/vec"
	"github.com/eventflux-go/eventflux/vec/text"
)

// The wide loads of the encoder and the parser must stay within the pages that a text lies in.
func TestTextsAtTheEdgesOfMemory(t *testing.T) {
	size := os.Getpagesize()
	mapped, err := unix.Mmap(-1, 0, 3*size, unix.PROT_NONE, unix.MAP_ANON|unix.MAP_PRIVATE)
	if err != nil {
		t.Fatal(err)
	}
	defer func() { _ = unix.Munmap(mapped) }()
	page := mapped[size : 2*size]
	if err := unix.Mprotect(page, unix.PROT_READ|unix.PROT_WRITE); err != nil {
		t.Fatal(err)
	}
	copy(page, strings.Repeat("0", size))
	e, p := encoderOf(t, streamOf("s STRING", nil), connector.Plain), text.NewParser(vec.Double.Type(), text.Options{})
	for n := range 300 {
		for gap := 0; gap < 140; gap += 1 + gap/4 {
			for _, s := range []string{vec.View(page[gap:][:n]), vec.View(page[size-gap-n : size-gap])} {
				v, number := vec.Of(vec.String.Type(), s), vec.Of(vec.Double.Type(), 1.0)
				p.Parse(number, v.Strings, vec.All(1), nil, func(int32, error) {})
				got := encoded(e, &vec.Batch{Cols: []*vec.Vector{v}, Rows: 1, Sel: vec.All(1)})
				if got != `{"s":"`+s+`"};` || n > 0 && number.Floats[0] != 0 {
					t.Fatalf("%d zeros gave %s and %v", n, got, number.Floats[0])
				}
			}
		}
	}
}
