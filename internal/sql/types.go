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
	defer func(depth int) { p.depth = depth }(p.depth)
	var t vec.Type
	switch {
	case p.accept("ARRAY"):
		t = vec.ArrayOf(p.typeParts(1, p.unnamedPart)[0].Type)
	case p.at("MAP"):
		t = p.mapType()
	case p.accept("ROW") || p.accept("STRUCT"):
		t = p.rowType()
	default:
		t = p.simpleType()
	}
	for p.accept("ARRAY") || p.accept("[", "]") {
		p.nest()
		t = vec.ArrayOf(t)
	}
	return t
}

// typeParts parses a list in angle brackets or parentheses. It must have count items, unless that is 0.
func (p *parser) typeParts(count int, part func() vec.Field) (parts vec.Schema) {
	p.nest()
	defer p.unnest()
	closer := ")"
	if !p.accept("(") {
		p.expect("<")
		closer = ">"
	}
	for {
		if parts = append(parts, part()); p.at("NOT", "NULL") {
			p.refuse(p.token.span, "NOT NULL inside an ARRAY, MAP or ROW")
		}
		if len(parts) == count || count == 0 && !p.at(",") {
			p.expect(closer)
			return parts
		}
		p.expect(",")
	}
}

func (p *parser) unnamedPart() vec.Field { return vec.Field{Type: p.dataType()} }

func (p *parser) mapType() vec.Type {
	start := p.advance().span
	parts := p.typeParts(2, p.unnamedPart)
	if key := parts[0].Type; key.Kind.IsNested() || key.Kind == vec.JSON {
		p.fail(p.problems.Errorf(p.since(start), "the keys of a MAP cannot be %v", key))
	}
	return vec.MapOf(parts[0].Type, parts[1].Type)
}

func (p *parser) rowType() vec.Type {
	seen := map[string]bool{}
	return vec.RowOf(p.typeParts(0, func() vec.Field {
		name := p.name("a field name")
		if seen[strings.ToLower(name.Name)] {
			p.fail(p.problems.Errorf(name.Span, "this ROW already has a field '%s'", name.Name))
		}
		seen[strings.ToLower(name.Name)] = true
		return vec.Field{Name: name.Name, Type: p.dataType()}
	}))
}

func (p *parser) simpleType() vec.Type {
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
