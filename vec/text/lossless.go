package text

import (
	"math"
	"strconv"
	"strings"

	"github.com/eventflux-go/eventflux/vec"
)

var (
	errCode = &unsettled{"as a number it would lose a leading 0 or +, or its last digits", "lossless",
		"to false to allow that"}
	errClock = &unsettled{"it would lose its time of day", "lossless", "to false to allow that"}
)

// refuseCodes fails the texts that only look like numbers, and returns the other rows.
func (p *Parser) refuseCodes(in []string, sel []int32, fail func(row int32, err error)) []int32 {
	const exactDigits = 15 // in a DOUBLE
	longest := exactDigits
	if p.typ.Kind.Storage() != vec.Floats {
		longest = math.MaxInt
	}
	p.kept = vec.Resize(p.kept, len(sel))
	n := 0
	for _, row := range sel {
		s := in[row]
		if len(s) > 1 && (s[0] == '0' && isDigit(s[1]) || s[0] == '+' || len(s) > longest && roundsInteger(s)) {
			fail(row, p.explain(s, errCode))
			continue
		}
		p.kept[n] = row
		n++
	}
	return p.kept[:n]
}

// roundsInteger reports whether s is an integer that a DOUBLE cannot hold.
func roundsInteger(s string) bool {
	if strings.Trim(s, "-0123456789") != "" {
		return false
	}
	f, _ := strconv.ParseFloat(s, 64)
	return strconv.FormatFloat(f, 'f', -1, 64) != s
}
