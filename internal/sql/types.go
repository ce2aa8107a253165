package sql

import (
	"maps"
	"slices"
	"strconv"
	"strings"

	"github.com/eventflux-go/eventflux/vec"
)

var typeNames = map[string]vec.Kind{
	"BOOLEAN": vec.Boolean, "BOOL": vec.Boolean,
	"INT": vec.Int, "INTEGER": vec.Int, "INT4": vec.Int, "SMALLINT": vec.Int, "TINYINT": vec.Int, "INT2": vec.Int,
	"BIGINT": vec.BigInt, "LONG": vec.BigInt, "INT8": vec.BigInt,
	"FLOAT": vec.Float, "REAL": vec.Float, "FLOAT4": vec.Float,
	"DOUBLE": vec.Double, "FLOAT8": vec.Double,
	"DECIMAL": vec.Decimal, "NUMERIC": vec.Decimal, "DEC": vec.Decimal,
	"STRING": vec.String, "VARCHAR": vec.String, "TEXT": vec.String, "CHAR": vec.String, "CHARACTER": vec.String,
	"BYTES": vec.Bytes, "BYTEA": vec.Bytes, "BINARY": vec.Bytes, "VARBINARY": vec.Bytes, "OBJECT": vec.Bytes,
	"JSON": vec.JSON, "JSONB": vec.JSON,
	"DATE": vec.Date, "TIME": vec.Time, "TIMESTAMP": vec.Timestamp, "DATETIME": vec.Timestamp,
	"TIMESTAMPTZ": vec.TimestampTZ, "TIMESTAMP_LTZ": vec.TimestampTZ,
	"INTERVAL": vec.Interval,
}

// bareDecimal is DECIMAL without a precision. It has room for a fraction, so that none is rounded away
// behind the user's back.
var bareDecimal = vec.Type{Kind: vec.Decimal, Precision: vec.MaxDecimalDigits, Scale: 9}

func (p *parser) dataType() vec.Type {
	if isOneOf(p.token, "ARRAY", "MAP", "ROW") {
		p.refuse(p.token.span, "the type "+strings.ToUpper(p.token.value))
	}
	kind, known := typeNames[strings.ToUpper(p.token.value)]
	if p.token.kind != word || !known {
		p.expected("a type, such as INT or STRING", slices.Sorted(maps.Keys(typeNames))...)
	}
	name := p.advance()
	_ = kind == vec.Double && p.accept("PRECISION") || kind == vec.String && p.accept("VARYING")
	var sizes []int
	if p.at("(") {
		sizes = inParens(p, p.wholeNumber)
	}
	t, valid := sized(kind, sizes)
	if !valid {
		p.fail(p.problems.Errorf(p.since(name.span), "%v cannot have this size", kind).
			Hintf("DECIMAL(p,s) has 1 to %d digits, s of them after the point; TIMESTAMP(p) has 0 to 9", vec.MaxDecimalDigits))
	}

	switch {
	case kind == vec.Timestamp && (p.accept("WITH", "TIME", "ZONE") || p.accept("WITH", "LOCAL", "TIME", "ZONE")):
		t.Kind = vec.TimestampTZ
	case kind == vec.Timestamp || kind == vec.Time:
		p.accept("WITHOUT", "TIME", "ZONE")
	case kind == vec.Interval && unitOf(p.token) >= 0 && !isOneOf(p.token, "D", "H", "M", "S"):
		if t.Kind = units[p.unit()].kind; p.accept("TO") {
			p.unit()
		}
	}
	return t
}

func sized(kind vec.Kind, sizes []int) (t vec.Type, valid bool) {
	const floatBits, nanosecondDigits = 24, 9
	t = kind.Type()
	switch {
	case len(sizes) == 0 && kind == vec.Decimal:
		return bareDecimal, true
	case len(sizes) == 0:
		return t, true
	case kind == vec.Decimal:
		precision, scale := sizes[0], append(sizes, 0)[1]
		t.Precision, t.Scale = uint8(precision), uint8(scale)
		return t, len(sizes) <= 2 && 1 <= precision && precision <= vec.MaxDecimalDigits && scale <= precision
	case len(sizes) > 1:
		return t, false
	case kind.IsTimestamp():
		t.Precision = uint8(min(sizes[0], vec.MaxTimestampDigits))
		return t, sizes[0] <= nanosecondDigits
	case kind == vec.Float && sizes[0] > floatBits:
		return vec.Double.Type(), true
	}
	// A length is accepted so that definitions carry over, but no value is ever cut to it.
	return t, kind == vec.String || kind == vec.Bytes || kind == vec.Time || kind == vec.Float
}

func (p *parser) wholeNumber() int {
	n, err := strconv.Atoi(p.token.value)
	if p.token.kind != number || err != nil {
		p.expected("a whole number")
	}
	p.advance()
	return n
}
