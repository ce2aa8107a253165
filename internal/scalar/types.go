package scalar

import "github.com/eventflux-go/eventflux/vec"

// Common returns the type that CASE, COALESCE and comparisons widen both a and b to.
func Common(a, b vec.Type) (vec.Type, bool) {
	if a.Kind > b.Kind {
		a, b = b, a
	}
	switch {
	case a == b, a.Kind == vec.Null:
		return b, true
	case alike(a, b):
		return commonNested(a, b)
	case b.Kind == vec.Decimal && a.Kind.Storage() == vec.Floats:
		return vec.Double.Type(), true
	case b.Kind == vec.Decimal && a.Kind.IsNumber():
		a = asDecimal(a)
		return decimalType(max(wholeDigits(a), wholeDigits(b)), int(max(a.Scale, b.Scale))), true
	case a.Kind.IsNumber() && b.Kind.IsNumber():
		return b, true
	case b.Kind.IsTimestamp() && (a.Kind == vec.Date || a.Kind.IsTimestamp()):
		return vec.Type{Kind: b.Kind, Precision: max(a.Precision, b.Precision)}, true
	}
	return vec.Type{}, false
}

// Unify is [Common] over any number of arguments. As an untyped literal does in PostgreSQL, constant
// text takes the others' type if that is one whose values are written as text.
func Unify(args []Arg) (t vec.Type, ok bool) {
	literal := false
	for _, arg := range args {
		if isLiteral(arg) {
			literal = true
		} else if t, ok = Common(t, arg.Type); !ok {
			return t, false
		}
	}
	switch {
	case !literal:
		return t, true
	case spelledAsText(t.Kind):
		return t.Kind.Type(), true // at full precision, so that no digit of the literal is cut
	}
	return Common(t, vec.String.Type())
}

// Assignable reports whether a value may be written to a declared column without CAST.
func Assignable(from, to vec.Type) bool {
	f, t := from.Kind, to.Kind
	if f.IsNested() {
		return allParts(from, to, Assignable)
	}
	return f == t || f == vec.Null || f.IsNumber() && t.IsNumber() ||
		t.IsTimestamp() && (f.IsTimestamp() || f.IsInteger() || f == vec.Date) ||
		f.IsTimestamp() && t == vec.BigInt
}

func isLiteral(arg Arg) bool { return arg.Const != nil && arg.Type.Kind == vec.String }

func spelledAsText(k vec.Kind) bool { return vec.Bytes <= k && k <= vec.IntervalMonths }

// asDecimal returns the DECIMAL that holds every value of an integer or DECIMAL type.
func asDecimal(t vec.Type) vec.Type {
	switch t.Kind {
	case vec.Decimal:
		return t
	case vec.BigInt:
		return decimalType(19, 0)
	}
	return decimalType(10, 0)
}

func wholeDigits(t vec.Type) int { return int(t.Precision) - int(t.Scale) }

// decimalType keeps the whole scale. If there is no room for all the digits before the point, large
// values overflow, which is reported; a shorter scale would round in silence.
func decimalType(whole, scale int) vec.Type {
	precision := min(max(whole+scale, 1), vec.MaxDecimalDigits)
	return vec.Type{Kind: vec.Decimal, Precision: uint8(precision), Scale: uint8(scale)}
}
