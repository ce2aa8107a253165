package csv

import (
	"errors"
	"fmt"
	"slices"
	"strconv"
	"strings"
	"unicode"

	"github.com/eventflux-go/eventflux/vec"
	"github.com/eventflux-go/eventflux/vec/text"
)

// locate returns the position of each column's field among a header's names.
func (d *decoding) locate(names []string) ([]int, error) {
	var mistakes []error
	positions, unclaimed := make([]int, len(d.sources)), slices.Clone(names)
	for i, source := range d.sources {
		found := []int{source.position}
		if source.name != "" {
			found = find(source.name, names)
		} else if name := names[source.position]; d.unsure && isValue(name, d.schema[i].Type.Kind) {
			return nil, fmt.Errorf("the first row has %s for column '%s', so it may not be a header; "+
				"set 'csv.header' to false or true", text.Quote(name), d.schema[i].Name)
		}
		if len(found) > 1 {
			mistakes = append(mistakes, fmt.Errorf("the header has '%s' more than once, at positions %d and %d from 0; "+
				"rename one, or choose by position with 'csv.mapping.<column>'", source.name, found[0], found[1]))
		}
		if positions[i] = absent; len(found) > 0 {
			positions[i], unclaimed[found[0]] = found[0], ""
		}
	}
	for i, source := range d.sources {
		if positions[i] != absent {
			continue
		}
		err := nearMiss(source.name, unclaimed)
		if err == nil && (d.mapped || d.schema[i].NotNull) {
			err = fmt.Errorf("column '%s' needs the field '%s', which is not in the header %s",
				d.schema[i].Name, source.name, text.Quote(strings.Join(names, ",")))
		}
		mistakes = append(mistakes, err)
	}
	return positions, errors.Join(mistakes...)
}

// isValue reports whether a supposed name looks like a number or a date in a column of those.
func isValue(name string, kind vec.Kind) bool {
	name = strings.TrimLeft(name, " -")
	return kind != vec.String && name != "" && unicode.IsDigit(rune(name[0]))
}

// find returns the positions of the names that are most like name: the same, the same but for case and
// outer spaces, or the same letters and digits.
func find(name string, names []string) (found []int) {
	for _, form := range []func(string) string{func(s string) string { return s }, folded, letters} {
		wanted := form(name)
		for i, candidate := range names {
			if wanted != "" && form(candidate) == wanted {
				found = append(found, i)
			}
		}
		if found != nil {
			break
		}
	}
	return found
}

func folded(s string) string { return strings.ToLower(strings.TrimSpace(s)) }

// letters drops what only separates words, so that "Order ID", order_id and orderId are one name.
func letters(s string) string {
	return strings.Map(func(r rune) rune {
		if unicode.IsSpace(r) || strings.ContainsRune("_-.#"+byteOrderMark, r) {
			return -1
		}
		return unicode.ToLower(r)
	}, s)
}

// nearMiss returns an error if one of names was surely meant to be name.
func nearMiss(name string, names []string) error {
	for _, candidate := range names {
		bare := candidate
		if remark := strings.IndexAny(bare, "([:*?"); remark > 0 {
			bare = bare[:remark]
		}
		if meant, written := letters(name), letters(bare); written != "" && (meant == written || isSlip(meant, written)) {
			return fmt.Errorf("the header has no '%s', but it has %s; use one spelling for both, "+
				"or name each column's field with 'csv.mapping.<column>'", name, strconv.Quote(candidate))
		}
	}
	return nil
}

// isSlip reports whether two words differ by one letter or one swap. Short words and numbers that do so
// are usually different things: date and rate, line1 and line2.
func isSlip(meant, written string) bool {
	a, b := []rune(meant), []rune(written)
	length := max(len(a), len(b))
	for len(a) > 0 && len(b) > 0 && a[0] == b[0] {
		a, b = a[1:], b[1:]
	}
	for len(a) > 0 && len(b) > 0 && a[len(a)-1] == b[len(b)-1] {
		a, b = a[:len(a)-1], b[:len(b)-1]
	}
	if slices.ContainsFunc(a, unicode.IsDigit) || slices.ContainsFunc(b, unicode.IsDigit) {
		return false
	}
	swapped := len(a) == 2 && len(b) == 2 && a[0] == b[1] && a[1] == b[0]
	return swapped && length >= 4 || len(a) <= 1 && len(b) <= 1 && length >= 5
}
