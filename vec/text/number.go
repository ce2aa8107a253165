package text

import (
	"errors"
	"math"
	"math/bits"
	"strconv"
	"strings"
	"unicode/utf8"

	"github.com/eventflux-go/eventflux/vec"
)

func (p *Parser) usualIntegers(out []int64, in []string, sel []int32, largest int64) int {
	padded := p.options.Padded
	for i, row := range sel {
		s := in[row]
		if s == "" {
			return i
		}
		minus := vec.Bit(s[0] == '-')
		var digits, n uint64
		switch size := len(s) - minus; {
		case size == 0 || size > 19:
			return i
		case len(s) <= 8:
			if padded {
				digits = word(s, 0)
			} else {
				digits = shortWord(s)
			}
			digits = firstDigits(digits^uint64(minus)*('-'^'0'), len(s))
			n = pack(digits)
			digits = nonDigits(digits)
		default:
			n, digits = longInteger(s, minus)
		}
		if digits != 0 || n > uint64(largest) {
			return i
		}
		out[row] = int64(n) ^ int64(-minus) + int64(minus)
	}
	return len(sel)
}

// longInteger reads 9 to 20 characters, of which the first may be a sign. Bad is zero if they are digits.
func longInteger(s string, minus int) (n, bad uint64) {
	first := (len(s)-1)%8 + 1
	w := firstDigits(word(s, 0)^uint64(minus)*('-'^'0'), first)
	n, bad = pack(w), nonDigits(w)
	for at := first; at < len(s); at += 8 {
		w = word(s, at) ^ zeros
		n, bad = n*1e8+pack(w), bad|nonDigits(w)
	}
	return n, bad
}

var errFraction = errors.New("it has a fraction")

func (p *Parser) parseInteger(s string) (int64, error) {
	d, err := p.numeral(s)
	if err != nil {
		if p.typ.Kind != vec.BigInt || p.options.Pattern == nil {
			return 0, err
		}
		micros, err := p.options.Pattern.Parse(s)
		return floorDiv(micros, 1000), err
	}
	if o := &p.options; o.PointsMayGroup && o.DecimalMark == 0 && d.text == s && d.mayBeTwoGroups() {
		return 0, errPoint
	}
	magnitude, rest, err := d.scaled(0)
	n, fits := d.signed(magnitude).Int64()
	switch {
	case err != nil || !fits || n > p.largest || n < -p.largest-1:
		return 0, errRange
	case rest != nothing:
		return 0, errFraction
	}
	return n, nil
}

func (p *Parser) parseDecimal(s string) (vec.Int128, error) {
	d, err := p.numeral(s)
	if err != nil {
		return vec.Int128{}, err
	}
	magnitude, rest, err := d.scaled(int(p.typ.Scale))
	if rest == halfOrMore {
		magnitude = magnitude.Add(vec.Int128From(1))
	}
	if err != nil || magnitude.Compare(p.limit) >= 0 {
		return vec.Int128{}, errRange
	}
	return d.signed(magnitude), nil
}

func (p *Parser) parseFloat(s string) (float64, error) {
	d, err := p.numeral(s)
	if err != nil {
		switch negative, name := cutSign(s); {
		case isOneOf(s, "nan"):
			return math.NaN(), nil
		case isOneOf(name, "inf", "infinity"):
			return math.Inf(-vec.Bit(negative)), nil
		}
		return 0, err
	}
	f, err := strconv.ParseFloat(d.text, floatBits(p.typ.Kind))
	if err != nil {
		return 0, errRange
	}
	return f, nil
}

func floatBits(k vec.Kind) int {
	if k == vec.Float {
		return 32
	}
	return 64
}

// numeral is a number in the notation of programs, taken apart.
type numeral struct {
	text            string
	negative        bool
	whole, fraction string
	exponent        int64
}

func scanNumeral(s string) (d numeral, ok bool) {
	d.text = s
	d.negative, s = cutSign(s)
	d.whole, s = cutDigits(s)
	if rest, ok := strings.CutPrefix(s, "."); ok {
		d.fraction, s = cutDigits(rest)
	}
	if s != "" && s[0]|0x20 == 'e' {
		negative, rest := cutSign(s[1:])
		if digits, rest := cutDigits(rest); digits != "" {
			d.exponent, s = valueOf(digits)*int64(1-2*vec.Bit(negative)), rest
		}
	}
	return d, s == "" && len(d.whole)+len(d.fraction) > 0
}

// mayBeTwoGroups reports whether d's point could as well be grouping thousands.
func (d numeral) mayBeTwoGroups() bool {
	return len(d.fraction) == 3 && d.whole != "" && len(d.whole) <= 3 && d.whole[0] != '0' && d.exponent == 0
}

// remainder is the part of a unit that scaling cuts off.
type remainder uint8

const (
	nothing remainder = iota
	belowHalf
	halfOrMore
)

// scaled returns the whole part of d's magnitude times 10^scale, if that has at most 38 digits.
func (d numeral) scaled(scale int) (n vec.Int128, rest remainder, err error) {
	keep := int64(len(d.whole)+scale) + d.exponent
	significant := 0
	push := func(digit byte) {
		n = appendDigit(n, digit)
		significant += vec.Bit(significant > 0 || digit > 0)
	}
	for _, part := range [...]string{d.whole, d.fraction} {
		for i := range len(part) {
			switch digit := part[i] - '0'; {
			case keep > 0:
				push(digit)
			case keep == 0 && digit >= 5:
				rest = halfOrMore
			case digit > 0:
				rest = max(rest, belowHalf)
			}
			keep--
		}
	}
	for ; keep > 0 && 0 < significant && significant <= vec.MaxDecimalDigits; keep-- {
		push(0)
	}
	if significant > vec.MaxDecimalDigits {
		return vec.Int128{}, nothing, errRange
	}
	return n, rest, nil
}

func (d numeral) signed(magnitude vec.Int128) vec.Int128 {
	if d.negative {
		return magnitude.Neg()
	}
	return magnitude
}

// appendDigit returns 10n + digit.
func appendDigit(n vec.Int128, digit byte) vec.Int128 {
	hi, lo := bits.Mul64(n.Lo, 10)
	return vec.Int128{Lo: lo, Hi: n.Hi*10 + int64(hi)}.Add(vec.Int128{Lo: uint64(digit)})
}

var (
	errComma = &unsettled{"the comma may group thousands or mark decimals", "decimal-mark", "to '.' or ','"}
	errPoint = &unsettled{"the point may group thousands or mark decimals", "decimal-mark", "to '.' or ','"}
)

// numeral reads s as a program writes numbers or, in a format, as a person does.
func (p *Parser) numeral(s string) (numeral, error) {
	mark := p.options.DecimalMark
	if d, ok := scanNumeral(s); ok && (mark != ',' || !strings.Contains(s, ".")) {
		return d, nil
	}
	if p.options.Format == "" {
		return numeral{}, errSyntax
	}
	if mark != 0 {
		return p.ungroup(s, mark)
	}
	if _, err := p.ungroup(s, '.'); err != nil {
		return p.ungroup(s, ',')
	}
	if strings.Contains(s, ",") {
		if _, err := p.ungroup(s, ','); err == nil {
			return numeral{}, errComma
		}
	}
	return p.ungroup(s, '.')
}

// ungroup reads a number that has the given decimal mark, and perhaps its digits in groups of three.
func (p *Parser) ungroup(s string, mark byte) (numeral, error) {
	plain := p.scratch[:0]
	negative, s := cutSign(s)
	if rest, ok := strings.CutPrefix(s, "−"); ok && !negative {
		negative, s = true, rest
	}
	if negative {
		plain = append(plain, '-')
	}
	group, s := cutDigits(s)
	plain = append(plain, group...)
	separator, size := utf8.DecodeRuneInString(s)
	if group != "" && len(group) <= 3 && group[0] != '0' &&
		separator != rune(mark) && strings.ContainsRune(".,'’ \u00a0\u202f", separator) {
		for between := s[:size]; strings.HasPrefix(s, between); plain = append(plain, group...) {
			if group, s = cutDigits(s[size:]); len(group) != 3 {
				return numeral{}, errSyntax
			}
		}
	}
	if s != "" && s[0] == mark {
		plain, s = append(plain, '.'), s[1:]
	} else if s != "" && s[0]|0x20 != 'e' {
		return numeral{}, errSyntax
	}
	p.scratch = append(plain, s...) //nolint:gocritic // plain is the scratch buffer.
	if d, ok := scanNumeral(vec.View(p.scratch)); ok {
		return d, nil
	}
	return numeral{}, errSyntax
}
