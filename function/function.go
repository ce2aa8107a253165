// Package function adds a program's own functions to SQL. List them among the extensions of an app or a command.
//
// [Of1], [Of2] and [Of3] make a scalar function of a plain Go one, and [NewAggregate] an aggregate. Their Go types give
// the SQL types: bool, int32 (INT), int and int64 (BIGINT), float32, float64, string, []byte, [encoding/json.RawMessage],
// [time.Time] (TIMESTAMP), [time.Duration], and slices, maps and structs of those. A pointer may be nil for NULL.
//
// A [Scalar] or an [Aggregate] that is filled in by hand works on whole columns and may take any type, as the built-in
// functions do. Package functiontest checks either kind. A [Language] runs the bodies of CREATE FUNCTION.
//
// A function may be called from several goroutines at once, again for the same row after a restart, and while the
// app is compiled if its arguments are constants. So it should have no effect besides its result.
package function

import (
	"context"

	"github.com/eventflux-go/eventflux/option"
	"github.com/eventflux-go/eventflux/vec"
	"github.com/eventflux-go/eventflux/vfs"
)

// Function is a [*Scalar] or an [*Aggregate].
type Function interface{ function() }

func (*Scalar) function()    {}
func (*Aggregate) function() {}

// Scalar is a function that gives a value for each row.
type Scalar struct {
	// Name is matched in any letter case. It must not be that of a built-in function.
	Name string
	// Bind says what the function takes and gives, for the arguments of one call. It need not check them against the
	// Params that it returns.
	Bind func(args []Arg) (*Bound, error)
}

// Volatile returns the same function, marked as one that may give another result for the same arguments.
func (s *Scalar) Volatile() *Scalar {
	return &Scalar{Name: s.Name, Bind: func(args []Arg) (*Bound, error) {
		bound, err := s.Bind(args)
		if err != nil {
			return nil, err
		}
		marked := *bound
		marked.Volatile = true
		return &marked, nil
	}}
}

// Arg is what is known of an argument before any row arrives.
type Arg struct {
	Type vec.Type
	// Const holds the value in its only row, if the argument is a constant.
	Const *vec.Vector
}

// Bound is a function applied to known types.
type Bound struct {
	// Params has the type that each argument is cast to before the call.
	Params []vec.Type
	Result vec.Type
	// New returns a kernel. Each is used by one goroutine at a time, so it may keep scratch state.
	New func() Kernel
	// Fallible says that the kernel may call [Call.Fail].
	Fallible bool
	// SeesNulls gives the kernel rows with NULL arguments too. Otherwise their result is NULL.
	SeesNulls bool
	// Volatile says that equal arguments may give different results.
	Volatile bool
	// ReadsClock says that the kernel uses [Call.Now].
	ReadsClock bool
	// Identity says that a cast changes no stored value, so that its kernel need not be run.
	Identity bool
	// Reads lists the arguments that the kernel looks at, if it has taken the rest in as constants.
	Reads []int
}

// Kernel computes the selected rows of the call's result.
type Kernel func(c *Call)

// Call is one use of a kernel on a batch.
type Call struct {
	Args []*vec.Vector
	Sel  []int32
	// Out has the batch's length. Plain is false, and the rows of Sel are not NULL until the kernel says so.
	Out *vec.Vector
	// Arena holds computed strings. A result may also be a part of an argument. If they come to many megabytes, the
	// arena ends the call with a panic, and a new kernel is given the rows a few at a time.
	Arena *vec.Arena
	// Now is the engine's clock, in microseconds.
	Now int64
	// OnError receives each failure.
	OnError func(row int32, err error)
}

// Fail makes err the result of a row. The error must not point into the batch's strings.
func (c *Call) Fail(row int32, err error) {
	c.Out.SetNull(row) // so that no kernel further on sees what is left in its place
	c.OnError(row, err)
}

// Language runs the functions of CREATE FUNCTION ... LANGUAGE name AS 'body' WITH (options).
type Language struct {
	Name    string
	Options option.Spec
	// New returns the compiler for one app, whose functions may share its work.
	New func() Compiler
}

// Compiler makes a definition ready to call, or says what is wrong with it. It reports a mistake in an option as an
// [option.Error].
type Compiler func(context.Context, Definition) (*Bound, error)

// Definition is what CREATE FUNCTION says.
type Definition struct {
	Name    string
	Params  []vec.Type
	Result  vec.Type
	Body    string
	Options option.Values
	// FS has the files that the body may name.
	FS vfs.FS
}
