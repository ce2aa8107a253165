package vec

// Vector is one column of a batch. Only the slice that its type's [Storage] names is in use, and
// only the rows that the batch selects and that are not NULL hold meaningful values.
type Vector struct {
	Type Type

	Bools    []bool
	Ints     []int64
	Floats   []float64
	Decimals []Int128
	Strings  []string

	// Nulls is empty when no row is NULL, so that kernels decide once for each batch. It is a byte
	// for each row, not a bit, because rows are reached through a selection, where bits cost more.
	Nulls []bool

	// Plain promises that every string is printable ASCII without '"' or '\'. Then a character is a
	// byte, and JSON needs no escapes. It is always safe to leave it false.
	Plain bool
}

// Value is the set of Go types that vectors hold.
type Value interface {
	bool | int64 | float64 | Int128 | string
}

// Values returns the slice of v that holds values of type T.
func Values[T Value](v *Vector) []T { return *storage[T](v) }

func storage[T Value](v *Vector) *[]T {
	var slice any
	switch any((*T)(nil)).(type) {
	case *bool:
		slice = &v.Bools
	case *int64:
		slice = &v.Ints
	case *float64:
		slice = &v.Floats
	case *Int128:
		slice = &v.Decimals
	case *string:
		slice = &v.Strings
	}
	return slice.(*[]T)
}

// New returns a vector of n rows, none of them NULL.
func New(t Type, n int) *Vector {
	v := &Vector{Type: t}
	v.Reset(n)
	return v
}

// Of returns a vector of the given values, which must suit t's storage.
func Of[T Value](t Type, values ...T) *Vector {
	v := &Vector{Type: t}
	*storage[T](v) = values
	return v
}

// Len returns the number of rows, selected or not.
func (v *Vector) Len() int {
	return len(v.Bools) + len(v.Ints) + len(v.Floats) + len(v.Decimals) + len(v.Strings)
}

// Reset readies v to be filled with n rows. None is NULL, and their values are unspecified.
func (v *Vector) Reset(n int) {
	v.Nulls, v.Plain = v.Nulls[:0], false
	v.Resize(n)
}

// Resize changes the number of rows, and keeps those that remain. New rows are not NULL.
func (v *Vector) Resize(n int) {
	switch v.Type.Kind.Storage() {
	case Bools:
		v.Bools = Resize(v.Bools, n)
	case Ints:
		v.Ints = Resize(v.Ints, n)
	case Floats:
		v.Floats = Resize(v.Floats, n)
	case Decimals:
		v.Decimals = Resize(v.Decimals, n)
	case Strings:
		v.Strings = Resize(v.Strings, n)
	}
	if had := len(v.Nulls); had > 0 {
		v.Nulls = Resize(v.Nulls, n)
		clear(v.Nulls[min(had, n):])
	}
}

// HasNulls reports whether any row may be NULL.
func (v *Vector) HasNulls() bool { return len(v.Nulls) > 0 }

// IsNull reports whether a row is NULL.
func (v *Vector) IsNull(row int32) bool { return len(v.Nulls) > 0 && v.Nulls[row] }

// SetNull makes a row NULL.
func (v *Vector) SetNull(row int32) { v.NullMask()[row] = true }

// NullMask returns Nulls for writing, first giving it an entry for each row if it had none.
func (v *Vector) NullMask() []bool {
	if len(v.Nulls) == 0 {
		v.Nulls = Resize(v.Nulls, v.Len())
		clear(v.Nulls)
	}
	return v.Nulls
}

// Resize returns s with length n, reusing its array when that is large enough. Elements past the old
// length are unspecified.
func Resize[T any](s []T, n int) []T {
	if n <= cap(s) {
		return s[:n]
	}
	return append(s[:cap(s)], make([]T, n-cap(s))...)
}
