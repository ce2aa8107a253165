// Package scalar holds SQL's operators, casts and scalar functions, each as a kernel over vectors.
package scalar

import "github.com/eventflux-go/eventflux/vec"

// Function is an operator or a function, with all of its overloads.
type Function struct {
	// Name is in lower case. That of an operator is its symbol.
	Name    string
	Aliases []string
	// Bind picks the overload for the arguments, or says what the function takes instead.
	Bind func(args []Arg) (*Bound, error)

	// Group is the heading under which the reference lists it.
	Group string
	// Signatures shows each overload, as in "left(s STRING, n BIGINT) -> STRING".
	Signatures []string
	Doc        string
	// Example is a SQL expression, and Result is its value cast to STRING.
	Example, Result string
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
	// Arena holds computed strings. A result may also be a part of an argument.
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
