// Package vec holds the columnar data that flows through EventFlux: types, vectors and batches.
//
// Batches are lent, not given. A callee may read a batch until it returns, and must copy whatever
// it keeps. That includes strings, which are views of buffers that their owner reuses.
package vec

import (
	"fmt"
	"strings"
)

// Kind is a SQL type without its parameters.
type Kind uint8

// The kinds. All times are in UTC, and count from the Unix epoch or from midnight.
const (
	Null           Kind = iota // the type of a bare NULL
	Boolean                    // true or false
	Int                        // 32-bit range
	BigInt                     // 64-bit range
	Float                      // always exactly a float32
	Double                     // IEEE 754 binary64
	Decimal                    // the value times 10^Scale
	String                     // valid UTF-8
	Bytes                      // any bytes
	JSON                       // the text of one JSON value
	Date                       // days
	Time                       // microseconds
	Timestamp                  // microseconds, cut to Precision digits
	TimestampTZ                // microseconds, cut to Precision digits
	Interval                   // microseconds
	IntervalMonths             // months, which have no fixed length
	Array                      // a [List] of its elements
	Map                        // a [List] of two arrays: its keys, which ascend and are not NULL, and their values
	Row                        // a [List] of its fields
)

// Storage names the slice of a [Vector] that holds a kind's values. Many kinds share few storages,
// so that a kernel is written once for all of them.
type Storage uint8

// The storages.
const (
	Bools Storage = iota
	Ints
	Floats
	Decimals
	Strings
)

var kinds = [...]struct {
	name    string
	storage Storage
}{
	Null:           {"NULL", Bools},
	Boolean:        {"BOOLEAN", Bools},
	Int:            {"INT", Ints},
	BigInt:         {"BIGINT", Ints},
	Float:          {"FLOAT", Floats},
	Double:         {"DOUBLE", Floats},
	Decimal:        {"DECIMAL", Decimals},
	String:         {"STRING", Strings},
	Bytes:          {"BYTES", Strings},
	JSON:           {"JSON", Strings},
	Date:           {"DATE", Ints},
	Time:           {"TIME", Ints},
	Timestamp:      {"TIMESTAMP", Ints},
	TimestampTZ:    {"TIMESTAMPTZ", Ints},
	Interval:       {"INTERVAL", Ints},
	IntervalMonths: {"INTERVAL MONTH", Ints},
	Array:          {"ARRAY", Strings},
	Map:            {"MAP", Strings},
	Row:            {"ROW", Strings},
}

func (k Kind) String() string { return kinds[k].name }

// Storage tells where values of this kind are held.
func (k Kind) Storage() Storage { return kinds[k].storage }

// IsInteger reports whether k is INT or BIGINT.
func (k Kind) IsInteger() bool { return k == Int || k == BigInt }

// IsNumber reports whether k is an integer, a float or DECIMAL.
func (k Kind) IsNumber() bool { return Int <= k && k <= Decimal }

// IsTimestamp reports whether k is TIMESTAMP or TIMESTAMPTZ.
func (k Kind) IsTimestamp() bool { return k == Timestamp || k == TimestampTZ }

// IsNested reports whether k is ARRAY, MAP or ROW. Their values can be equal, but have no order.
func (k Kind) IsNested() bool { return k >= Array }

// Type returns the type of this kind with the widest precision, and no fraction if it is DECIMAL.
// A nested kind gives the type of an empty value; see [ArrayOf], [MapOf] and [RowOf].
func (k Kind) Type() Type {
	switch {
	case k == Decimal:
		return Type{Kind: k, Precision: MaxDecimalDigits}
	case k.IsTimestamp():
		return Type{Kind: k, Precision: MaxTimestampDigits}
	case k == Array:
		return ArrayOf(Type{})
	case k == Map:
		return MapOf(Type{}, Type{})
	}
	return Type{Kind: k}
}

// The largest precisions.
const (
	MaxDecimalDigits   = 38
	MaxTimestampDigits = 6
)

// Type is a SQL type. Types compare with ==.
type Type struct {
	Kind      Kind
	Precision uint8 // all digits of a DECIMAL; digits of a second in a timestamp
	Scale     uint8 // digits of a DECIMAL after the point
	nesting   *nesting
}

func (t Type) String() string {
	switch {
	case t.nesting != nil:
		return t.nesting.name
	case t.Kind == Decimal:
		return fmt.Sprintf("DECIMAL(%d,%d)", t.Precision, t.Scale)
	case t.Kind.IsTimestamp() && t.Precision != MaxTimestampDigits:
		return fmt.Sprintf("%v(%d)", t.Kind, t.Precision)
	}
	return t.Kind.String()
}

// Field describes one column.
type Field struct {
	Name    string
	Type    Type
	NotNull bool
	// EventTime marks the column that a stream declares its watermark for.
	EventTime bool
}

// Schema describes the columns of a batch, in order.
type Schema []Field

// Index returns the position of the field called name in any letter case, or -1.
func (s Schema) Index(name string) int {
	for i, f := range s {
		if strings.EqualFold(f.Name, name) {
			return i
		}
	}
	return -1
}

// Names returns the fields' names.
func (s Schema) Names() []string {
	names := make([]string, len(s))
	for i, f := range s {
		names[i] = f.Name
	}
	return names
}
