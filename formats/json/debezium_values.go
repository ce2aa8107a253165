package json

import (
	"encoding/base64"
	"errors"
	"fmt"
	"math/big"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"

	"github.com/eventflux-go/eventflux/connector"
	"github.com/eventflux-go/eventflux/formats/json/internal/scan"
	"github.com/eventflux-go/eventflux/vec"
	"github.com/eventflux-go/eventflux/vec/text"
)

// The logical names of decimals.
const (
	connectDecimal  = "org.apache.kafka.connect.data.Decimal"
	variableDecimal = "io.debezium.data.VariableScaleDecimal"
)

const day = 24 * time.Hour

// timeUnits has what a number counts under each logical name.
var timeUnits = map[string]time.Duration{
	"io.debezium.time.Date": day, "org.apache.kafka.connect.data.Date": day,
	"io.debezium.time.Time": time.Millisecond, "org.apache.kafka.connect.data.Time": time.Millisecond,
	"io.debezium.time.Timestamp": time.Millisecond, "org.apache.kafka.connect.data.Timestamp": time.Millisecond,
	"io.debezium.time.MicroTime": time.Microsecond, "io.debezium.time.MicroTimestamp": time.Microsecond,
	"io.debezium.time.NanoTime": time.Nanosecond, "io.debezium.time.NanoTimestamp": time.Nanosecond,
}

func isMoment(k vec.Kind) bool { return k == vec.Date || k == vec.Time || k.IsTimestamp() }

// respelling is the way from Debezium's spelling of a value to that of plain JSON, for the given kinds of cell.
type respelling struct {
	kinds scan.Kind
	do    func(f *changeField, row int32, schema *connectField) error
}

// respell rewrites the cells that plain JSON would misread. The field is the stream's column at index.
func (f *changeField) respell(sel []int32, schemas []*connectSchema, index int) {
	present, _ := f.Survey()
	for len(sel) > 0 {
		n := 1
		for n < len(sel) && schemas[sel[n]] == schemas[sel[0]] {
			n++
		}
		schema := &connectField{}
		if s := schemas[sel[0]]; s != nil && s.fields[index] != nil {
			schema = s.fields[index]
		}
		if way := f.respelling(schema); way.kinds&present != 0 {
			f.other = f.Having(f.other, sel[:n], way.kinds)
			for _, row := range f.other {
				if f.Kinds[row] == scan.Escaped {
					f.unescape(row)
				}
				if err := way.do(f, row, schema); err != nil {
					f.misfit(row, fmt.Errorf("%s %w", text.Quote(f.Texts[row]), err))
					f.Kinds[row] = scan.Null
				}
			}
		}
		sel = sel[n:]
	}
}

func (f *changeField) respelling(schema *connectField) respelling {
	switch kind := f.field.Type.Kind; {
	case kind == vec.Bytes:
		return respelling{scan.String, (*changeField).bytes}
	case schema.Name == connectDecimal || schema.Name == variableDecimal || kind == vec.Decimal:
		return respelling{scan.String | scan.Nested, (*changeField).decimal}
	case kind == vec.JSON:
		return respelling{scan.String, (*changeField).document}
	case isMoment(kind) && (timeUnits[schema.Name] != 0 || f.decoder.spelling.Unit == 0 &&
		(kind == vec.Date || f.decoder.instants == "")):
		return respelling{scan.Number | scan.Word, (*changeField).moment}
	case kind != vec.String:
		return respelling{scan.Nested, (*changeField).nested}
	}
	return respelling{}
}

// spare returns a buffer for a cell's new text, with the room after it that parsers may read.
func (f *changeField) spare() []byte { return f.decoder.Arena.Reserve(connector.Padding * 2) }

func (f *changeField) set(row int32, kind scan.Kind, spelled []byte) {
	f.Kinds[row], f.Texts[row] = kind, f.decoder.Arena.Keep(spelled)
}

func (f *changeField) bytes(row int32, _ *connectField) error {
	if f.Texts[row] == connector.UnavailableValue {
		f.set(row, scan.Verbatim, base64.StdEncoding.AppendEncode(f.spare(), []byte(connector.UnavailableValue)))
	}
	return nil
}

// document reads a JSON column, whose text Debezium puts in a string.
func (f *changeField) document(row int32, _ *connectField) error {
	source := strings.Trim(f.Texts[row], spaces)
	if source != connector.UnavailableValue && !jsontext.Value(vec.ViewBytes(source)).IsValid(jsontext.AllowDuplicateNames(true)) {
		return errors.New("does not hold the text of a JSON value")
	}
	f.Kinds[row], f.Texts[row] = scan.Nested, source
	return nil
}

func (f *changeField) nested(row int32, schema *connectField) error {
	switch {
	case schema.hasDecimals():
		return errors.New("has decimals in base64 inside it; set Debezium's decimal.handling.mode to string")
	case strings.Contains(f.Texts[row], connector.UnavailableValue):
		return errors.New("was left out by Debezium, and only a STRING, BYTES or JSON column can keep its stored value")
	}
	return nil
}

func (f *changeField) moment(row int32, schema *connectField) error {
	kind, unit := f.field.Type.Kind, timeUnits[schema.Name]
	if unit == 0 && kind != vec.Date {
		return fmt.Errorf("is a number, and no schema gives its unit; set '%s' to milli or micro", instantsKey)
	} else if unit == 0 {
		unit = day
	}
	n, err := strconv.ParseInt(f.Texts[row], 10, 64)
	micros := time.Unix(0, n).UnixMicro()
	if unit > time.Nanosecond {
		if micros = n * unit.Microseconds(); micros/unit.Microseconds() != n {
			err = strconv.ErrRange
		}
	}
	// Databases allow a TIME of 24 hours and more, which must not wrap around.
	isTime := strings.HasSuffix(schema.Name, "Time")
	switch year := time.UnixMicro(micros).UTC().Year(); {
	case isTime && kind != vec.Time:
		return fmt.Errorf("is a time of day, not a %v", f.field.Type)
	case err != nil || year < 1 || year > 9999 || isTime && (micros < 0 || micros >= day.Microseconds()):
		return fmt.Errorf("is not a valid %v: it is not a whole number within range", f.field.Type)
	case kind == vec.Date && unit == day:
		f.set(row, scan.Verbatim, text.AppendDate(f.spare(), n))
	default:
		f.set(row, scan.Verbatim, f.printer.AppendTimestamp(f.spare(), micros))
	}
	return nil
}

// maxDecimalBytes and maxScale are far beyond what a DECIMAL holds, and keep a bad record cheap.
const maxDecimalBytes, maxScale = 64, 1000

func (f *changeField) decimal(row int32, schema *connectField) (err error) {
	var number struct {
		Scale *int   `json:"scale"`
		Value []byte `json:"value"`
	}
	switch source := f.Texts[row]; {
	case f.Kinds[row] == scan.Nested:
		err = json.Unmarshal([]byte(source), &number)
	case schema.Name == connectDecimal:
		if scale, err := strconv.Atoi(fmt.Sprint(schema.Parameters.Scale)); err == nil {
			number.Scale = &scale
		}
		number.Value, err = base64.StdEncoding.DecodeString(source)
	case schema.Type == "string" || schema.Type == "" && f.textDecimals:
		return nil
	default:
		return errors.New("may be base64, but no schema gives its scale; if it is the number itself, set '" +
			decimalMode.Def().Key + "' = 'string'")
	}
	switch size := len(number.Value); {
	case err != nil || size == 0 || size > maxDecimalBytes:
		return errors.New("is not a decimal in base64")
	case number.Scale == nil || max(*number.Scale, -*number.Scale) > maxScale:
		return errors.New("is a decimal whose scale is not known")
	}
	unscaled := new(big.Int).SetBytes(number.Value)
	if number.Value[0] >= 0x80 {
		unscaled.Sub(unscaled, new(big.Int).Lsh(big.NewInt(1), uint(8*len(number.Value))))
	}
	f.set(row, scan.Word, appendScaled(f.spare(), unscaled, *number.Scale))
	return nil
}

func appendScaled(dst []byte, unscaled *big.Int, scale int) []byte {
	if unscaled.IsInt64() && scale >= 0 && scale <= vec.MaxDecimalDigits {
		return text.AppendDecimal(dst, vec.Int128From(unscaled.Int64()), scale)
	}
	exact, _ := new(big.Rat).SetString(fmt.Sprintf("%ve%d", unscaled, -scale))
	return slices.Grow(append(dst, exact.FloatString(max(scale, 0))...), connector.Padding)
}
