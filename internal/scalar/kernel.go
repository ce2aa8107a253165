package scalar

import (
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/eventflux-go/eventflux/vec"
)

// each1 is the loop of a hot kernel. The compiler inlines it together with a literal f, provided that
// the kernel is a declared function or method and not itself a closure.
func each1[A, R any](sel []int32, out []R, a []A, f func(A) R) {
	a = a[:len(out)]
	for _, row := range sel {
		out[row] = f(a[row])
	}
}

// each2 is [each1] for two arguments.
func each2[A, B, R any](sel []int32, out []R, a []A, b []B, f func(A, B) R) {
	a, b = a[:len(out)], b[:len(out)]
	for _, row := range sel {
		out[row] = f(a[row], b[row])
	}
}

// runs implements a function by a kernel that keeps no state.
func runs(k Kernel) impl {
	return func(b *binding) error { return b.use(k) }
}

func (b *binding) use(k Kernel) error {
	b.New = func() Kernel { return k }
	return nil
}

// then runs k after the kernel that the binding has so far.
func (b *binding) then(k Kernel) {
	first := b.New
	b.New = func() Kernel {
		before := first()
		return func(c *Call) {
			before(c)
			k(c)
		}
	}
}

// with returns an impl that runs first and then adjusts its binding.
func (first impl) with(adjust func(b *binding)) impl {
	return func(b *binding) error {
		err := first(b)
		if err == nil {
			adjust(b)
		}
		return err
	}
}

func fallible(b *binding)   { b.Fallible = true }
func seesNulls(b *binding)  { b.SeesNulls = true }
func volatile(b *binding)   { b.Volatile = true }
func readsClock(b *binding) { b.ReadsClock = true }

// plain marks a function whose results are all plain text.
func plain(b *binding) { b.then(func(c *Call) { c.Out.Plain = true }) }

// plainIfArgs marks a function whose results have only characters of its arguments, or plain ones.
func plainIfArgs(b *binding) {
	b.then(func(c *Call) {
		c.Out.Plain = !slices.ContainsFunc(c.Args, func(v *vec.Vector) bool {
			return v.Type.Kind.Storage() == vec.Strings && !v.Plain
		})
	})
}

// plainIfFirst marks a function whose results have only characters of its first argument.
func plainIfFirst(b *binding) { b.then(func(c *Call) { c.Out.Plain = c.Args[0].Plain }) }

// row is one row of a call. Functions that are not hot are written a row at a time, at the price of an
// indirect call.
type row struct {
	*Call
	at int32
}

func (r row) has(i int) bool           { return i < len(r.Args) }
func (r row) text(i int) string        { return r.Args[i].Strings[r.at] }
func (r row) int(i int) int64          { return r.Args[i].Ints[r.at] }
func (r row) float(i int) float64      { return r.Args[i].Floats[r.at] }
func (r row) decimal(i int) vec.Int128 { return r.Args[i].Decimals[r.at] }
func (r row) setNull()                 { r.Out.SetNull(r.at) }

func (r row) textOr(i int, absent string) string {
	if r.has(i) {
		return r.text(i)
	}
	return absent
}

func (r row) intOr(i int, absent int64) int64 {
	if r.has(i) {
		return r.int(i)
	}
	return absent
}

// orNull returns s, and makes the result NULL unless it was found.
func (r row) orNull(s string, found bool) string {
	if !found {
		r.setNull()
	}
	return s
}

// computes implements a function that cannot fail.
func computes[R vec.Value](f func(r row) R) impl {
	return runs(func(c *Call) {
		out := vec.Values[R](c.Out)
		for _, at := range c.Sel {
			out[at] = f(row{c, at})
		}
	})
}

// tries implements a function that can fail.
func tries[R vec.Value](f func(r row) (R, error)) impl {
	return runs(func(c *Call) {
		out := vec.Values[R](c.Out)
		for _, at := range c.Sel {
			var err error
			if out[at], err = f(row{c, at}); err != nil {
				c.Fail(at, err)
			}
		}
	}).with(fallible)
}

// writes implements a function that appends its text to dst, and cannot fail.
func writes(f func(dst []byte, r row) []byte) impl {
	return writer(func(dst []byte, r row) ([]byte, error) { return f(dst, r), nil })
}

// triesWriting is [writes] for a function that can fail.
func triesWriting(f func(dst []byte, r row) ([]byte, error)) impl { return writer(f).with(fallible) }

func writer(f func(dst []byte, r row) ([]byte, error)) impl {
	return fresh(func() Kernel { return writingKernel(f) })
}

func writingKernel(f func(dst []byte, r row) ([]byte, error)) Kernel {
	var scratch []byte
	return func(c *Call) {
		for _, at := range c.Sel {
			if text, err := f(scratch[:0], row{c, at}); err != nil {
				c.Fail(at, err)
			} else {
				scratch, c.Out.Strings[at] = text, c.Arena.Clone(vec.View(text))
			}
		}
	}
}

// fresh implements a function by a kernel that has state of its own.
func fresh(create func() Kernel) impl {
	return func(b *binding) error {
		b.New = create
		return nil
	}
}

// maxText bounds the results of the functions that can multiply the length of a text.
const maxText = 16 << 20

var errTooLong = fmt.Errorf("the result would be longer than %d MiB", maxText>>20)

// compiles implements a function that is compiled for the values of some text arguments, such as a
// pattern or a unit. Those of the positions that the call lacks are left out. Constants are compiled
// at once, so that their mistakes stop the start; other values when they are first met.
func compiles(compile func(texts []string) (impl, error), positions ...int) impl {
	return func(b *binding) error {
		given := slices.DeleteFunc(slices.Clone(positions), func(i int) bool { return i >= len(b.args) })
		texts := make([]string, len(given))
		for n, i := range given {
			var known bool
			if texts[n], known = constant[string](b, i); !known {
				open := *b
				b.Fallible = true
				b.New = func() Kernel { return (&recompiler{open: open, compile: compile, positions: given}).run }
				return nil
			}
		}
		complete, err := compile(texts)
		if err != nil {
			return err
		}
		return complete(b)
	}
}

// recompiler hands each run of rows that agree in some arguments to a kernel compiled for them.
type recompiler struct {
	open      binding // as it was before any text was known
	compile   func(texts []string) (impl, error)
	positions []int
	kernels   map[string]Kernel
	key       []byte
	part      Call
}

func (r *recompiler) run(c *Call) {
	r.part = *c
	for sel := c.Sel; len(sel) > 0; sel = sel[len(r.part.Sel):] {
		n := 1
		differs := func(i int) bool { return !c.Args[i].Same(sel[0], sel[n]) }
		for n < len(sel) && !slices.ContainsFunc(r.positions, differs) {
			n++
		}
		r.part.Sel = sel[:n]
		r.kernel(row{c, sel[0]})(&r.part)
	}
	c.Out.Plain = false // each run spoke only for its own rows
}

func (r *recompiler) kernel(first row) Kernel {
	r.key = r.key[:0]
	for _, i := range r.positions {
		r.key = append(append(r.key, first.text(i)...), 0xFF) // never a part of UTF-8
	}
	if k, ok := r.kernels[string(r.key)]; ok {
		return k
	}
	const mostKept = 1024
	if len(r.kernels) == 0 || len(r.kernels) == mostKept {
		r.kernels = map[string]Kernel{}
	}
	key, b := string(r.key), r.open
	complete, err := r.compile(strings.Split(key[:len(key)-1], "\xFF"))
	if err == nil {
		err = complete(&b)
	}
	if err != nil {
		b.New = func() Kernel { return func(c *Call) { failWhere(c, func(row) error { return err }) } }
	}
	r.kernels[key] = b.New()
	return r.kernels[key]
}

// failWhere finds the culprits once a kernel's flags have shown that there may be some.
func failWhere(c *Call, check func(r row) error) {
	for _, at := range c.Sel {
		if c.Out.IsNull(at) { // it has failed already
			continue
		}
		if err := check(row{c, at}); err != nil {
			c.Fail(at, err)
		}
	}
}

// oneOf looks up a word that is written in any letter case.
func oneOf[T any](what, word string, choices map[string]T) (T, error) {
	choice, ok := choices[strings.ToLower(word)]
	if !ok {
		return choice, fmt.Errorf("unknown %s %.40q; use one of %s", what, word,
			strings.Join(slices.Sorted(maps.Keys(choices)), ", "))
	}
	return choice, nil
}
